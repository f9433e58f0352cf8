//! Text tables of every record, and the arrays of a conditions folder.

#![no_main]

use hitforge_fuzz::record;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((kind, contents)) = record::split(bytes) {
        record::read_file(kind, contents);
    }
});

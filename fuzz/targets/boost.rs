//! The Boost archives of every record: binary payloads, which so pass no hash, and XML dumps.

#![no_main]

use hitforge_conditions::conddb::Binding;
use hitforge_fuzz::record;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match record::split(bytes) {
        Some((kind, dump @ [b'<', ..])) => record::read_file(kind, dump),
        Some((kind, payload)) => drop(Binding::of_kind(kind).map(|binding| binding.read(payload))),
        None => {}
    }
});

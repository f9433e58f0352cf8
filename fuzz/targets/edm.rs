//! ROOT files in the EDM format. The seeds choose the format.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hitforge_fuzz::file::read(bytes));

//! Fragments of HCAL's VME crates.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hitforge_fuzz::hcal::unpack(bytes, false));

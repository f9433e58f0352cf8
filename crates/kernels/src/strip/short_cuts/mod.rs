//! Short cuts for ordinary data, beside the general code that every back end has.
//!
//! Each takes the cases that it knows, and leaves the rest to the general code. `runs`, `sieve` and `amplitudes` are for
//! SIMD lanes, and [`quads`] is for the threads of a GPU. The tests compare all of them with the general code in every bit.

pub(super) mod amplitudes;
pub mod quads;
pub(super) mod runs;
pub(super) mod samples;
pub(super) mod sieve;

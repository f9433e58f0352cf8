//! The CPU's short cuts, beside the general code that every back end has.
//!
//! Each takes the ordinary cases with a lane for each strip, and leaves the rest to the general code. The tests compare the
//! two in every bit.

pub(super) mod runs;
pub(super) mod sieve;

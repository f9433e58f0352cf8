//! The clocks that an event is timed by: the LHC's, and that of CMSSW's time stamps.
//!
//! See `DataFormats/Luminosity/interface/LumiConstants.h` and `DataFormats/Provenance/interface/Timestamp.h`
//! (francescobrivio/BeamSpot 55ed5498ff47).

/// The time from one bunch crossing to the next, in ns.
pub const CROSSING_NS: f32 = 25.0;
pub const CROSSINGS_PER_ORBIT: u16 = 3564;

/// The time stamp of `[seconds, microseconds]` since 1970, which sorts like the pair. The conditions join a run and
/// a luminosity block in the same way.
///
/// ```
/// use hitforge_kernels::clock::{join, split};
///
/// assert_eq!(join([3, 250]), 0x3_0000_00fa);
/// assert_eq!(split(0x3_0000_00fa), [3, 250]);
/// ```
#[inline]
pub const fn join([high, low]: [u32; 2]) -> u64 {
    (high as u64) << 32 | low as u64
}

/// The inverse of [`join`].
#[inline]
pub const fn split(joined: u64) -> [u32; 2] {
    [(joined >> 32) as u32, joined as u32]
}

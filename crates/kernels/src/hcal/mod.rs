//! The hadron calorimeter.

pub mod fault;
#[cfg(not(target_arch = "nvptx64"))]
pub mod pulse;
pub mod qie;
pub mod slew;

/// The time from one sample to the next, which is that between two bunch crossings of the LHC.
pub const SAMPLE_NS: f32 = 25.0;

//! The silicon-strip tracker.
//!
//! A module has 512 or 768 strips, read by four or six APV25 chips of 128 strips. Each pair of APVs shares an optical
//! fibre to one of a FED's 96 channels, and the FED sends on the strips that pass its zero suppression. The steps are:
//!
//! 1. [`index`] checks each FED's [`buffer`], and files its channels in the order of the modules;
//! 2. [`unpack`] decodes each [`channel`] into [`digi`]s;
//! 3. [`whole_apvs`] does the FED's [`suppression`] for the APVs that it sent whole;
//! 4. [`shots`] takes the common mode off APVs that fired as a whole;
//! 5. [`clusterizer`] finds groups of strips by three thresholds on the signal-to-noise ratio;
//! 6. [`cluster`] applies the gains, and writes the clusters' columns.

pub mod apv;
pub mod buffer;
pub mod calibration;
pub mod channel;
pub mod cluster;
pub mod clusterizer;
pub mod common_modes;
pub mod digi;
pub mod digi_columns;
pub mod fault;
pub mod found;
pub mod header;
mod id;
pub mod index;
pub mod median;
pub mod mode;
pub mod pedestals;
pub mod short_cuts;
pub mod shots;
pub mod suppression;
pub mod unpack;
pub mod whole_apvs;

pub use id::{ElectronicsId, ModuleId, Partition};

pub const APV_STRIPS: usize = 128;
/// The strips of a pair of APVs, and so of a FED channel.
pub const PAIR_STRIPS: usize = 2 * APV_STRIPS;
pub const MAX_PAIRS: usize = 3;
pub const MAX_APVS: usize = 2 * MAX_PAIRS;
pub const MAX_STRIPS: usize = MAX_PAIRS * PAIR_STRIPS;
pub const UNITS: usize = 8;
pub const UNIT_CHANNELS: usize = 12;
pub const FED_CHANNELS: usize = UNITS * UNIT_CHANNELS;

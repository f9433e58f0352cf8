//! Local reconstruction of the CMS calorimeters and strip tracker.

pub mod chain;
pub mod columns;
pub mod config;
pub mod device;
pub mod ecal;
mod error;
pub mod hcal;
pub mod log;
pub mod strip;

pub use device::Device;
pub use error::{Error, Result};
pub use {hitforge_conditions as conditions, hitforge_kernels as kernels, hitforge_raw as raw};

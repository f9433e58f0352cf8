//! The detectors: each one's settings, its tables of constants, and the steps that launch its kernels.

mod chain;
pub mod config;
mod detector;
pub mod ecal;
mod error;
pub mod hcal;
pub mod strip;
pub mod wiring;

pub use chain::{Chain, Keep, Raw, StoredDigis};
pub use config::{Config, Preset};
pub use detector::DetectorId;
pub use error::{Error, Result};

//! The detectors: each one's settings, its tables of constants, and the steps that launch its kernels.
//!
//! Each implements [`Detector`], and has a line in `table.rs`. A [`Chain`] runs any of them.

mod chain;
pub mod config;
mod detector;
pub mod ecal;
mod error;
pub mod hcal;
mod in_turn;
pub mod pedestals;
mod schedule;
pub mod strip;
mod table;
pub mod wiring;

pub use chain::{Chain, Keep, Raw, Start, StoredDigis, moment};
pub use config::Preset;
pub use detector::Detector;
pub use error::{Error, Result};
pub use table::{Config, Description, DetectorId, field, schemas};

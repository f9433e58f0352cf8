//! The hadron calorimeter, from fragments to hits.
//!
//! [`Hcal`] does all of it: [`unpack()`] makes [`Digis`], and a [`Reconstructor`] makes hits of those. The second step
//! also works alone, on a [`DigiList`] and the plain values of a [`Calibration`].

mod cabling;
mod calibration;
mod charges;
mod config;
pub mod containment;
mod detector;
mod digi_columns;
mod digis;
mod hardware;
mod hits;
mod pedestals;
mod reconstructor;
mod records;
mod tables;
mod unmapped;
mod unpack;
mod windows;

pub use cabling::Cabling;
pub use calibration::Calibration;
pub use config::{Config, HbheConfig, HfConfig, HfNoiseConfig, HoConfig, MahiConfig, TimeMethod};
pub use detector::Hcal;
pub use digis::{Collection, DigiList, Digis};
pub use hits::{HbheHits, HfHits, Hits};
pub(crate) use pedestals::PedestalMeter;
pub use reconstructor::Reconstructor;
pub use unmapped::unpack_without_map;
pub use unpack::{UnpackConfig, unpack};

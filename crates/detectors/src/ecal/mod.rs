//! The electromagnetic calorimeter, from fragments to hits.
//!
//! [`Ecal`] runs four steps, each of which can also be used alone: [`unpack()`], the [`multifit`], a method for the
//! [`time`], and the builder of [`hits`].

mod collections;
mod config;
mod detector;
mod digis;
pub mod hits;
pub mod multifit;
mod pedestals;
pub mod time;
mod unpack;

pub use config::Config;
pub use detector::Ecal;
pub use digis::{DigiOrder, Digis};
pub(crate) use pedestals::PedestalMeter;
pub use unpack::{Blocks, Cabling, Trigger, Unpacked, unpack};

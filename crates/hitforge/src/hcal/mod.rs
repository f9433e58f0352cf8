//! The hadron calorimeter, from fragments to hits.

mod cabling;
mod digi_columns;
mod digis;
mod unpack;

pub use cabling::Cabling;
pub use digis::{Collection, DigiList, Digis};
pub use unpack::{UnpackConfig, unpack};

//! The electromagnetic calorimeter, from fragments to hits.

mod digis;
pub mod multifit;
mod unpack;

pub use digis::{DigiOrder, Digis};
pub use unpack::{Blocks, Cabling, Trigger, Unpacked, unpack};

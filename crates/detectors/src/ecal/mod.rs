//! The electromagnetic calorimeter, from fragments to hits.
//!
//! The [`Chain`] runs four steps, each of which can also be used alone: [`unpack`], the [`multifit`], a method for the
//! [`time`], and the builder of [`hits`].

mod chain;
mod config;
mod coordinates;
mod digis;
pub mod hits;
pub mod multifit;
pub mod time;
mod unpack;

pub use chain::Chain;
pub use config::Config;
pub use digis::{DigiOrder, Digis};
pub use unpack::{Blocks, Cabling, Trigger, Unpacked, unpack};

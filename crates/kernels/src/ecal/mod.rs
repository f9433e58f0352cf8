//! The electromagnetic calorimeter.

pub mod fault;

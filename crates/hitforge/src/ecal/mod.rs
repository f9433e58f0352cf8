//! The electromagnetic calorimeter.

pub mod multifit;

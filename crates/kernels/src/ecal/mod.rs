//! The electromagnetic calorimeter.

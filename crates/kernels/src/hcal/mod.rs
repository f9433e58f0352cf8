//! The hadron calorimeter.

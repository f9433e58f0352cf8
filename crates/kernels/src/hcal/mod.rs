//! The hadron calorimeter.

pub mod fault;

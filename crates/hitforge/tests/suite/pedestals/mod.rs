//! Pedestals, noise and flagged channels, measured from pedestal runs.

pub mod cases;
pub mod closure;
mod stand;

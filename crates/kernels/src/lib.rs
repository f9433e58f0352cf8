//! The physics and bit formats of hitforge, written once for CPU and GPU.

#![no_std]
#![forbid(unsafe_code)]

pub mod ecal;
pub mod fed;
pub mod hcal;
pub mod strip;

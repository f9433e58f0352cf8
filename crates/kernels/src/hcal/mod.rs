//! The hadron calorimeter.

pub mod channel;
pub mod charge;
pub mod collect;
pub mod containment;
pub mod digi;
pub mod digi_charges;
pub mod digi_columns;
mod electronics;
pub mod fault;
pub mod frame;
mod geometry;
pub mod hb_minus;
pub mod hbhe;
pub mod hf;
pub mod hf_window;
pub mod hit;
mod id;
pub mod mahi;
mod method0;
pub mod pedestals;
#[cfg(not(target_arch = "nvptx64"))]
mod position;
#[cfg(not(target_arch = "nvptx64"))]
pub mod pulse;
pub mod qie;
pub mod readout;
pub mod slew;
pub mod sum;
pub mod summed_pulse;
pub mod unpack;

pub use digi::{Digi, DigiView, Format};
pub use electronics::ElectronicsId;
pub use id::{HcalId, Subdetector, TriggerTowerId};
#[cfg(not(target_arch = "nvptx64"))]
pub use position::Segmentation;

/// The time from one sample to the next, which is that between two bunch crossings of the LHC.
pub const SAMPLE_NS: f32 = crate::clock::CROSSING_NS;

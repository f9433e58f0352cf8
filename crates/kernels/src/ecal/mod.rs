//! The electromagnetic calorimeter.

pub mod columns;
pub mod dcc;
mod electronics;
pub mod fault;
pub mod flags;
#[cfg(not(target_arch = "nvptx64"))]
mod geometry;
pub mod hit;
mod id;
mod lookup;
pub mod multifit;
mod outline;
pub mod pedestals;
pub mod quality;
mod sample;
pub mod time;
mod tower;
mod trigger;

pub use electronics::{
    CHANNELS_PER_TOWER, DCCS, Dcc, ElectronicsId, READOUT_CHANNELS, READOUT_TOWERS, TOWERS_PER_DCC,
};
pub use id::{BARREL_CRYSTALS, CRYSTALS, ENDCAP_CRYSTALS, EcalId, LASER_REGIONS, Place};
pub use lookup::{DigiLayout, DigiLookup};
pub use sample::{Frame, Gain, SAMPLES, Sample};
pub use tower::{SUPERCRYSTAL_CELLS, SupercrystalId, TOWERS, TowerId};
pub use trigger::{READOUT_UNITS, ReadoutUnit, SrFlag, TriggerPrimitive};

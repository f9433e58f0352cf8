//! The records of the HCAL, which are read from the text formats of CMSSW's `HcalDbASCIIIO`.
//!
//! A row names a cell by `ieta iphi depth subdetector`. Rows of channels that are never reconstructed, such as those of
//! the ZDC, are passed over, and so are the columns after those that a record needs.

mod cell;
mod edge;
pub(crate) mod for_cmssw;
mod hf_windows;
mod map;
mod nominal;
mod pedestal;
mod reco_param;
mod tables;

pub use edge::Edge;
pub use hf_windows::{HfWindows, Tube, TubeWindows};
pub use map::{ElectronicsMap, Map, Target};
pub use nominal::{HPD, chips_of};
pub use pedestal::{
    Covariances, EffectivePedestalWidths, EffectivePedestals, Pedestal, PedestalCovariances, PedestalWidths,
    Pedestals,
};
pub use reco_param::{RecoParam, RecoParams};
pub use tables::{
    ChannelQuality, Gains, QieData, QieType, QieTypes, ResponseCorrections, SipmCharacteristic,
    SipmCharacteristics, SipmParameter, SipmParameters, SipmType, TimeCorrections,
};

use crate::Kind;

/// Constants by cell.
pub type Cells<V> = crate::Table<hitforge_kernels::hcal::HcalId, V>;

pub const RECORDS: &[Kind] = &[
    Kind::of::<ElectronicsMap>(),
    Kind::of::<QieTypes>(),
    Kind::of::<QieData>(),
    Kind::of::<Pedestals>(),
    Kind::of::<EffectivePedestals>(),
    Kind::of::<PedestalWidths>(),
    Kind::of::<EffectivePedestalWidths>(),
    Kind::of::<PedestalCovariances>(),
    Kind::of::<Gains>(),
    Kind::of::<ResponseCorrections>(),
    Kind::of::<TimeCorrections>(),
    Kind::of::<ChannelQuality>(),
    Kind::of::<SipmParameters>(),
    Kind::of::<SipmCharacteristics>(),
    Kind::of::<RecoParams>(),
    Kind::of::<HfWindows>(),
];

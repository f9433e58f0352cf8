//! The records of the ECAL.

mod channels;
mod electronics_map;
mod energy;
mod gains;
mod laser;
pub mod nominal;
mod pulse;
mod timing;
mod trigger;
pub(crate) mod xml;

pub use channels::Part;
pub use electronics_map::{ElectronicsMap, Wiring};
pub use energy::{AdcToGev, ChannelStatus, Intercalibration};
pub use gains::NOT_MEASURED;
pub use laser::{Drift, LaserAlpha, LaserRatios, LaserReference, LinearCorrections};
pub use pulse::{
    GainRatio, GainRatios, Pedestal, Pedestals, PulseCovariances, PulseShapes, SamplesCorrelation,
    is_correlation,
};
pub use timing::{
    BiasCurve, BiasCurves, SampleMask, TimeBias, TimeCalibration, TimeCalibrationCc, TimeOffset, TimeOffsetCc,
};
pub use trigger::{LutGroup, TriggerLutGroups, TriggerLuts, TriggerSaturation, trigger_scale};

use crate::Kind;

pub const RECORDS: &[Kind] = &[
    Kind::of::<ElectronicsMap>(),
    Kind::of::<Pedestals>(),
    Kind::of::<GainRatios>(),
    Kind::of::<PulseShapes>(),
    Kind::of::<PulseCovariances>(),
    Kind::of::<SamplesCorrelation>(),
    Kind::of::<SampleMask>(),
    Kind::of::<TimeBias>(),
    Kind::of::<TimeCalibration>(),
    Kind::of::<TimeOffset>(),
    Kind::of::<TimeCalibrationCc>(),
    Kind::of::<TimeOffsetCc>(),
    Kind::of::<AdcToGev>(),
    Kind::of::<Intercalibration>(),
    Kind::of::<ChannelStatus>(),
    Kind::of::<LaserRatios>(),
    Kind::of::<LaserReference>(),
    Kind::of::<LaserAlpha>(),
    Kind::of::<LinearCorrections>(),
    Kind::of::<TriggerSaturation>(),
    Kind::of::<TriggerLutGroups>(),
    Kind::of::<TriggerLuts>(),
];

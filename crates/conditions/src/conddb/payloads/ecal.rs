//! The classes of CMSSW's `CondFormats/EcalObjects`.
//!
//! Layouts: `CondFormats/EcalObjects/interface/*.h` and `CondFormats/External/interface/{EcalDetID,Timestamp}.h`. Records
//! and types: `CondCore/EcalPlugins`. All at CMSSW 55ed5498ff47. The label `CC`: cms-sw/cmssw #42928 and #42958.

use hitforge_kernels::bits::Field;
use hitforge_kernels::ecal::{BARREL_CRYSTALS, ENDCAP_CRYSTALS, EcalId, LASER_REGIONS, TowerId};

use super::{Binding, stored};
use crate::conddb::archive::{Map, Numbered};
use crate::ecal::*;
use crate::error::invalid;
use crate::{Channel, Invalid, Table, payload_class};

const FLOATS: &str = "EcalCondObjectContainer<float>";

pub(super) const BINDINGS: &[Binding] = &[
    Binding::of::<ElectronicsMap>("EcalMappingElectronicsRcd", "EcalCondObjectContainer<EcalMappingElement>"),
    Binding::of::<Pedestals>("EcalPedestalsRcd", "EcalCondObjectContainer<EcalPedestal>"),
    Binding::of::<GainRatios>("EcalGainRatiosRcd", "EcalCondObjectContainer<EcalMGPAGainRatio>"),
    Binding::of::<PulseShapes>("EcalPulseShapesRcd", "EcalCondObjectContainer<EcalPulseShape>"),
    Binding::of::<PulseCovariances>(
        "EcalPulseCovariancesRcd",
        "EcalCondObjectContainer<EcalPulseCovariance>",
    ),
    Binding::of::<SamplesCorrelation>("EcalSamplesCorrelationRcd", "EcalSamplesCorrelation"),
    Binding::of::<SampleMask>("EcalSampleMaskRcd", "EcalSampleMask"),
    Binding::of::<TimeBias>("EcalTimeBiasCorrectionsRcd", "EcalTimeBiasCorrections"),
    Binding::of::<TimeCalibrationCc>("EcalTimeCalibConstantsRcd", FLOATS)
        .labelled("CC")
        .named(&["timecalibconstants_", "_cc"]),
    Binding::of::<TimeCalibration>("EcalTimeCalibConstantsRcd", FLOATS).named(&["timecalibconstants_"]),
    Binding::of::<TimeOffsetCc>("EcalTimeOffsetConstantRcd", "EcalTimeOffsetConstant")
        .labelled("CC")
        .named(&["_cc"]),
    Binding::of::<TimeOffset>("EcalTimeOffsetConstantRcd", "EcalTimeOffsetConstant"),
    Binding::of::<AdcToGev>("EcalADCToGeVConstantRcd", "EcalADCToGeVConstant"),
    Binding::of::<Intercalibration>("EcalIntercalibConstantsRcd", FLOATS).named(&["intercalibconstants_"]),
    Binding::of::<ChannelStatus>("EcalChannelStatusRcd", "EcalCondObjectContainer<EcalChannelStatusCode>"),
    Binding::of::<LaserRatios>("EcalLaserAPDPNRatiosRcd", "EcalLaserAPDPNRatios"),
    Binding::of::<LaserReference>("EcalLaserAPDPNRatiosRefRcd", FLOATS).named(&["apdpnratiosref_"]),
    Binding::of::<LaserAlpha>("EcalLaserAlphasRcd", FLOATS).named(&["laseralphas_"]),
    Binding::of::<LinearCorrections>("EcalLinearCorrectionsRcd", "EcalTimeDependentCorrections"),
    Binding::of::<TriggerSaturation>("EcalTPGPhysicsConstRcd", "EcalTPGPhysicsConst"),
    Binding::of::<TriggerLutGroups>("EcalTPGLutGroupRcd", "EcalTPGLutGroup"),
    Binding::of::<TriggerLuts>("EcalTPGLutIdMapRcd", "EcalTPGLutIdMap"),
];

payload_class! {
    /// `EcalCondObjectContainer`: an item for each crystal, by hashed index.
    pub(super) struct Crystals<T> { eb: Barrel<T>, ee: Endcaps<T> }
    struct Barrel<T> { m_items: Vec<T> }
    struct Endcaps<T> { m_items: Vec<T> }

    pub(super) struct EcalMappingElement { electronicsid: u32, triggerid: u32 }
    pub(super) struct EcalPedestal { mean_x12: f32, rms_x12: f32, mean_x6: f32, rms_x6: f32, mean_x1: f32, rms_x1: f32 }
    pub(super) struct EcalMgpaGainRatio { gain12_over6: f32, gain6_over1: f32 }
    pub(super) struct EcalPulseShape { pdfval: [f32; 12] }
    pub(super) struct EcalPulseCovariance { covval: [[f32; 12]; 12] }
    pub(super) struct EcalChannelStatusCode { status: u16 }
    pub(super) struct EcalSamplesCorrelation {
        eb_g12_samples_correlation: Vec<f64>,
        eb_g6_samples_correlation: Vec<f64>,
        eb_g1_samples_correlation: Vec<f64>,
        ee_g12_samples_correlation: Vec<f64>,
        ee_g6_samples_correlation: Vec<f64>,
        ee_g1_samples_correlation: Vec<f64>,
    }
    pub(super) struct EcalSampleMask { sample_mask_eb: u16, sample_mask_ee: u16 }
    pub(super) struct EcalTimeBiasCorrections {
        eb_time_corr_amplitude_bins: Vec<f32>,
        eb_time_corr_shift_bins: Vec<f32>,
        ee_time_corr_amplitude_bins: Vec<f32>,
        ee_time_corr_shift_bins: Vec<f32>,
    }
    /// `EcalADCToGeVConstant` or `EcalTimeOffsetConstant`.
    pub(super) struct PartValues { eb_value: f32, ee_value: f32 }

    pub(super) struct EcalLaserApdpnRatios { laser_map: Crystals<Points>, time_map: Vec<Times> }
    pub(super) struct EcalTimeDependentCorrections { value_map: Crystals<Points>, time_map: Vec<Times> }
    struct Points { p: Numbered<f32, 3> }
    struct Times { t1: Timestamp, t2: Timestamp, t3: Timestamp }
    struct Timestamp { time: u64 }

    pub(super) struct EcalTpgPhysicsConst { map: Map<u32, PhysicsItem> }
    struct PhysicsItem {
        et_sat: f64,
        ttf_threshold_low: f64,
        ttf_threshold_high: f64,
        fg_low_threshold: f64,
        fg_high_threshold: f64,
        fg_low_ratio: f64,
        fg_high_ratio: f64,
    }
    pub(super) struct EcalTpgLutGroup { base: EcalTpgGroups }
    struct EcalTpgGroups { map: Map<u32, u32> }
    pub(super) struct EcalTpgLutIdMap { map: Map<u32, EcalTpgLut> }
    struct EcalTpgLut { lut: [u32; 1024] }
}

/// The fields in `DataFormats/EcalDetId/interface/Ecal{,Trigger}ElectronicsId.h`.
const CARD: Field = Field::new(13, 7);
const TOWER: Field = Field::new(6, 7);
const STRIP: Field = Field::new(3, 3);
const CHANNEL: Field = Field::new(0, 3);
const SUBDETECTOR: Field = Field::new(25, 3);

stored! {
    ElectronicsMap: Crystals<EcalMappingElement> => |mut payload| {
        payload.eb.m_items.clear();
        payload.table(|EcalMappingElement { electronicsid, triggerid }| {
            let [dcc, tower, strip, xtal] = [CARD, TOWER, STRIP, CHANNEL].map(|field| field.get(electronicsid) as u8);
            let [tcc, tcc_tower] = [CARD, TOWER].map(|field| field.get(triggerid) as u8);
            Wiring { dcc, tower, strip, xtal, tcc, tcc_tower }
        })
    };
    Pedestals: Crystals<EcalPedestal> => |payload| payload.table(|p| {
        [(p.mean_x12, p.rms_x12), (p.mean_x6, p.rms_x6), (p.mean_x1, p.rms_x1)].map(|(mean, rms)| Pedestal { mean, rms })
    });
    GainRatios: Crystals<EcalMgpaGainRatio> => |payload| {
        payload.table(|r| GainRatio { gain12_over6: r.gain12_over6, gain6_over1: r.gain6_over1 })
    };
    PulseShapes: Crystals<EcalPulseShape> => |payload| payload.table(|shape| shape.pdfval);
    PulseCovariances: Crystals<EcalPulseCovariance> => |payload| payload.table(|covariance| covariance.covval);
    SamplesCorrelation: EcalSamplesCorrelation => |c| {
        let row = |values: Vec<f64>| match <[f64; 10]>::try_from(values) {
            Ok(values) => Ok(values.map(|value| value as f32)),
            Err(values) => Err(invalid!("a gain has {} correlations, not 10", values.len())),
        };
        Ok(Table::of_parts([
            [row(c.eb_g12_samples_correlation)?, row(c.eb_g6_samples_correlation)?, row(c.eb_g1_samples_correlation)?],
            [row(c.ee_g12_samples_correlation)?, row(c.ee_g6_samples_correlation)?, row(c.ee_g1_samples_correlation)?],
        ]))
    };
    SampleMask: EcalSampleMask => |masks| Ok(Table::of_parts([masks.sample_mask_eb, masks.sample_mask_ee]));
    TimeBias: EcalTimeBiasCorrections => |bias| Ok(BiasCurves([
        BiasCurve { amplitudes: bias.eb_time_corr_amplitude_bins, shifts: bias.eb_time_corr_shift_bins },
        BiasCurve { amplitudes: bias.ee_time_corr_amplitude_bins, shifts: bias.ee_time_corr_shift_bins },
    ]));
    TimeCalibration, TimeCalibrationCc, Intercalibration, LaserReference, LaserAlpha: Crystals<f32> => |payload| {
        payload.table(|value| value)
    };
    TimeOffset, TimeOffsetCc, AdcToGev: PartValues => |values| Ok(Table::of_parts([values.eb_value, values.ee_value]));
    ChannelStatus: Crystals<EcalChannelStatusCode> => |payload| payload.table(|code| code.status);
    LaserRatios: EcalLaserApdpnRatios => |payload| drift(payload.laser_map, &payload.time_map);
    LinearCorrections: EcalTimeDependentCorrections => |payload| drift(payload.value_map, &payload.time_map);
    TriggerSaturation: EcalTpgPhysicsConst => |payload| {
        let part = |(id, item): (u32, PhysicsItem)| Some((Part::from_raw(SUBDETECTOR.get(id))?, item.et_sat));
        Ok(payload.map.0.into_iter().filter_map(part).collect())
    };
    TriggerLutGroups: EcalTpgLutGroup => |payload| {
        let tower = |(id, group)| Some((TowerId::from_raw(id)?, group));
        let groups: Table<TowerId, u32> = payload.base.map.0.into_iter().filter_map(tower).collect();
        if groups.is_empty() { Err(invalid!("it has no trigger tower")) } else { Ok(groups) }
    };
    TriggerLuts: EcalTpgLutIdMap => |payload| {
        Ok(payload.map.0.into_iter().map(|(group, table)| (LutGroup(group), table.lut)).collect())
    };
}

impl<T> Crystals<T> {
    /// A part that was never filled has no items.
    fn table<V>(self, convert: impl FnMut(T) -> V) -> Result<Table<EcalId, V>, Invalid> {
        let (mut items, endcaps) = (self.eb.m_items, self.ee.m_items);
        let counts = (items.len(), endcaps.len());
        let hashed = match counts {
            (BARREL_CRYSTALS, 0 | ENDCAP_CRYSTALS) => 0..counts.0 + counts.1,
            (0, ENDCAP_CRYSTALS) => BARREL_CRYSTALS..BARREL_CRYSTALS + ENDCAP_CRYSTALS,
            (barrel, endcaps) => {
                return Err(invalid!(
                    "it has {barrel} barrel and {endcaps} endcap crystals, not {BARREL_CRYSTALS} and {ENDCAP_CRYSTALS}"
                ));
            }
        };
        items.reserve_exact(endcaps.len());
        items.extend(endcaps);
        Ok(Table::shared(
            items.into_iter().map(convert).collect(),
            hashed.filter_map(EcalId::from_hashed_index).zip(0..),
        ))
    }
}

fn drift(points: Crystals<Points>, times: &[Times]) -> Result<Drift, Invalid> {
    let values = points.table(|points| points.p.0)?;
    let times: Vec<_> = times.iter().map(|times| [times.t1.time, times.t2.time, times.t3.time]).collect();
    let wrong_count = |times: Vec<_>| invalid!("it has {} laser regions, not {LASER_REGIONS}", times.len());
    Ok(Drift { values, times: times.try_into().map_err(wrong_count)? })
}

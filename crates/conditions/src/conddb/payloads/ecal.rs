//! The classes of CMSSW's `CondFormats/EcalObjects`.
//!
//! Layouts: `CondFormats/EcalObjects/interface/*.h` and `CondFormats/External/interface/{EcalDetID,Timestamp}.h`. Records
//! and types: `CondCore/EcalPlugins`. All at CMSSW 55ed5498ff47. The label `CC`: cms-sw/cmssw #42928 and #42958.

use bytemuck::Pod;
use hitforge_kernels::bits::Field;
use hitforge_kernels::ecal::{BARREL_CRYSTALS, ENDCAP_CRYSTALS, EcalId, LASER_REGIONS, TowerId};

use super::{Binding, stored, written};
use crate::conddb::archive::{Map, Numbered};
use crate::ecal::*;
use crate::error::invalid;
use crate::{Channel, Invalid, Table, payload_class};

const FLOATS: &str = "EcalCondObjectContainer<float>";

pub(super) const BINDINGS: &[Binding] = &[
    Binding::of::<ElectronicsMap>("EcalMappingElectronicsRcd", "EcalCondObjectContainer<EcalMappingElement>"),
    Binding::written::<Pedestals>("EcalPedestalsRcd", "EcalCondObjectContainer<EcalPedestal>"),
    Binding::written::<GainRatios>("EcalGainRatiosRcd", "EcalCondObjectContainer<EcalMGPAGainRatio>"),
    Binding::written::<PulseShapes>("EcalPulseShapesRcd", "EcalCondObjectContainer<EcalPulseShape>"),
    Binding::written::<PulseCovariances>(
        "EcalPulseCovariancesRcd",
        "EcalCondObjectContainer<EcalPulseCovariance>",
    ),
    Binding::written::<SamplesCorrelation>("EcalSamplesCorrelationRcd", "EcalSamplesCorrelation"),
    Binding::written::<SampleMask>("EcalSampleMaskRcd", "EcalSampleMask"),
    Binding::written::<TimeBias>("EcalTimeBiasCorrectionsRcd", "EcalTimeBiasCorrections"),
    Binding::written::<TimeCalibrationCc>("EcalTimeCalibConstantsRcd", FLOATS)
        .labelled("CC")
        .named(&["timecalibconstants_", "_cc"]),
    Binding::written::<TimeCalibration>("EcalTimeCalibConstantsRcd", FLOATS).named(&["timecalibconstants_"]),
    Binding::written::<TimeOffsetCc>("EcalTimeOffsetConstantRcd", "EcalTimeOffsetConstant")
        .labelled("CC")
        .named(&["_cc"]),
    Binding::written::<TimeOffset>("EcalTimeOffsetConstantRcd", "EcalTimeOffsetConstant"),
    Binding::written::<AdcToGev>("EcalADCToGeVConstantRcd", "EcalADCToGeVConstant"),
    Binding::written::<Intercalibration>("EcalIntercalibConstantsRcd", FLOATS)
        .named(&["intercalibconstants_"]),
    Binding::written::<ChannelStatus>(
        "EcalChannelStatusRcd",
        "EcalCondObjectContainer<EcalChannelStatusCode>",
    ),
    Binding::written::<LaserRatios>("EcalLaserAPDPNRatiosRcd", "EcalLaserAPDPNRatios"),
    Binding::written::<LaserReference>("EcalLaserAPDPNRatiosRefRcd", FLOATS).named(&["apdpnratiosref_"]),
    Binding::written::<LaserAlpha>("EcalLaserAlphasRcd", FLOATS).named(&["laseralphas_"]),
    Binding::written::<LinearCorrections>("EcalLinearCorrectionsRcd", "EcalTimeDependentCorrections"),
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

written! {
    Pedestals => |table| Ok(Crystals::of(table, |[x12, x6, x1]| EcalPedestal {
        mean_x12: x12.mean, rms_x12: x12.rms, mean_x6: x6.mean, rms_x6: x6.rms, mean_x1: x1.mean, rms_x1: x1.rms,
    }));
    GainRatios => |table| {
        Ok(Crystals::of(table, |GainRatio { gain12_over6, gain6_over1 }| EcalMgpaGainRatio { gain12_over6, gain6_over1 }))
    };
    PulseShapes => |table| Ok(Crystals::of(table, |pdfval| EcalPulseShape { pdfval }));
    PulseCovariances => |table| Ok(Crystals::of(table, |covval| EcalPulseCovariance { covval }));
    SamplesCorrelation => |table| {
        let widen = |row: [f32; 10]| row.map(f64::from).to_vec();
        let [[eb_g12, eb_g6, eb_g1], [ee_g12, ee_g6, ee_g1]] = table.parts().map(|gains| gains.map(widen));
        Ok(EcalSamplesCorrelation {
            eb_g12_samples_correlation: eb_g12,
            eb_g6_samples_correlation: eb_g6,
            eb_g1_samples_correlation: eb_g1,
            ee_g12_samples_correlation: ee_g12,
            ee_g6_samples_correlation: ee_g6,
            ee_g1_samples_correlation: ee_g1,
        })
    };
    SampleMask => |table| {
        let [sample_mask_eb, sample_mask_ee] = table.parts();
        Ok(EcalSampleMask { sample_mask_eb, sample_mask_ee })
    };
    TimeBias => |BiasCurves([barrel, endcap])| Ok(EcalTimeBiasCorrections {
        eb_time_corr_amplitude_bins: barrel.amplitudes.clone(),
        eb_time_corr_shift_bins: barrel.shifts.clone(),
        ee_time_corr_amplitude_bins: endcap.amplitudes.clone(),
        ee_time_corr_shift_bins: endcap.shifts.clone(),
    });
    TimeCalibration, TimeCalibrationCc, Intercalibration, LaserReference, LaserAlpha => |table| {
        Ok(Crystals::of(table, |value| value))
    };
    TimeOffset, TimeOffsetCc, AdcToGev => |table| {
        let [eb_value, ee_value] = table.parts();
        Ok(PartValues { eb_value, ee_value })
    };
    ChannelStatus => |table| Ok(Crystals::of(table, |status| EcalChannelStatusCode { status }));
    LaserRatios => |drift| Ok(EcalLaserApdpnRatios { laser_map: points_of(drift), time_map: times_of(drift) });
    LinearCorrections => |drift| Ok(EcalTimeDependentCorrections { value_map: points_of(drift), time_map: times_of(drift) });
}

impl<T> Crystals<T> {
    /// A crystal that the table lacks gets zeros.
    fn of<V: Pod>(table: &Table<EcalId, V>, convert: impl Fn(V) -> T) -> Self {
        let items = |hashed: std::ops::Range<usize>| {
            let crystals = hashed.filter_map(EcalId::from_hashed_index);
            crystals.map(|crystal| convert(table.get(crystal).copied().unwrap_or_else(V::zeroed))).collect()
        };
        Self {
            eb: Barrel { m_items: items(0..BARREL_CRYSTALS) },
            ee: Endcaps { m_items: items(BARREL_CRYSTALS..BARREL_CRYSTALS + ENDCAP_CRYSTALS) },
        }
    }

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

fn points_of(drift: &Drift) -> Crystals<Points> {
    Crystals::of(&drift.values, |points| Points { p: Numbered(points) })
}

fn times_of(drift: &Drift) -> Vec<Times> {
    let stamps = drift.times.iter().map(|times| times.map(|time| Timestamp { time }));
    stamps.map(|[t1, t2, t3]| Times { t1, t2, t3 }).collect()
}

//! The nominal constants: those of CMSSW's `HcalDbHardcode` for a detector with no radiation damage.
//!
//! They are made for the cells of the electronics map, and depend on each cell's chip. Unless `hcal.qie_types` says which
//! that is, the map tells: the upgraded chips came with finer segmentation. HO has kept its chips, and there
//! the run tells the photodetector.
//!
//! The values are those of `CalibCalorimetry/HcalPlugins/python/Hcal_Conditions_forGlobalTag_cff.py` (cms-sw/cmssw
//! 26aee513968f), and the rules those of `CalibCalorimetry/HcalAlgos/src/HcalDbHardcode.cc` (iarspider-cmssw/cmssw 2266b15d3f21).

use std::collections::HashSet;
use std::ops::RangeInclusive;

use hitforge_kernels::hcal::qie::Coder;
use hitforge_kernels::hcal::{HcalId, SAMPLE_NS, Subdetector};

use super::{
    Cells, ElectronicsMap, Map, Pedestal, PedestalWidths, Pedestals, QieType, QieTypes, RecoParam,
    SipmCharacteristic, SipmCharacteristics, SipmParameter, SipmParameters, SipmType,
};
use crate::{Result, Snapshot, Table};

/// The runs of 2008 to February 2013. In the shutdown after them, SiPMs replaced HO's hybrid photodiodes
/// (cms-sw/cmssw #1056, #1595).
const RUNS_WITH_HPDS_IN_HO: RangeInclusive<u32> = 50_000..=212_000;

/// The later runs of CMS itself, as opposed to those of simulations and test stands.
const RUNS_WITH_SIPMS: RangeInclusive<u32> = 212_001..=499_999;

/// CMSSW's number of a hybrid photodiode's pulse shape.
const HPD_SHAPE: u32 = 105;

/// A hybrid photodiode, as all of HB and HE had before `hcal.sipm_parameters` existed.
pub const HPD: SipmParameter = SipmParameter {
    sipm_type: SipmType::HPD,
    fc_by_pe: 0.3305,
    dark_current: 0.0,
    auxiliary: 0,
    noise_correlation: 0.0,
};

/// The constants of one subdetector with one chip.
struct Typical {
    pedestal_fc: f32,
    width_fc: f32,
    /// In GeV/fC: for HF the long and the short fibres, for HO the central ring and the outer ones.
    gains: [f32; 2],
    /// By range.
    offsets: [f32; 4],
    slopes: [f32; 4],
    pulse_shape: u32,
    fc_by_pe: f32,
}

#[rustfmt::skip]
fn typical(cell: HcalId, chip: QieType) -> Typical {
    let (pedestal_fc, width_fc, gains, offsets, slopes, pulse_shape, fc_by_pe) = match (cell.subdetector(), chip) {
        (Subdetector::Hb | Subdetector::He, QieType::QIE11) =>
            (17.3, 1.5, [0.000_625_2; 2], [0.0; 4], [0.05376; 4], 208, 40.0),
        (Subdetector::Hb, _) =>
            (3.285, 0.809, [0.19; 2], [-0.49, 1.8, 7.2, 37.9], [0.912, 0.917, 0.922, 0.923], HPD_SHAPE, HPD.fc_by_pe),
        (Subdetector::He, _) =>
            (3.163, 0.9698, [0.23; 2], [-0.38, 2.0, 7.6, 39.6], [0.912, 0.916, 0.920, 0.922], HPD_SHAPE, HPD.fc_by_pe),
        (Subdetector::Ho, _) =>
            (12.06, 0.6285, [0.006, 0.0087], [-0.44, 1.4, 7.1, 38.5], [0.907, 0.915, 0.920, 0.921], 201, 4.0),
        (Subdetector::Hf, QieType::QIE10) =>
            (13.33, 3.33, [0.14, 0.135], [0.0697, -0.7405, 12.38, -671.9], [0.297, 0.298, 0.298, 0.313], 301, 0.0),
        (Subdetector::Hf, _) =>
            (9.354, 2.516, [0.14, 0.135], [-0.87, 1.4, 7.8, -29.6], [0.359, 0.358, 0.360, 0.367], 301, 0.0),
    };
    Typical { pedestal_fc, width_fc, gains, offsets, slopes, pulse_shape, fc_by_pe }
}

/// HO with hybrid photodiodes, which today's `HcalDbHardcode` lacks. The pedestal is that of HB's photodiodes: 3.0 counts, as
/// in CMS's tables of 2008 for HO. The width and the gain are the medians of those, in `CondFormats/HcalObjects/data`
/// (cms-cvs-history): `hcal_widths_fC_v5` at 70a9f8cfdb22, and `Gains080208/hcal_gains_v2_physics_50` at 67cbc1e84aa4.
fn with_hpd(outer: Typical) -> Typical {
    Typical {
        pedestal_fc: 3.285,
        width_fc: 0.63,
        gains: [0.13; 2],
        pulse_shape: HPD_SHAPE,
        fc_by_pe: HPD.fc_by_pe,
        ..outer
    }
}

/// HB or HE as CMS runs them, with pedestals of 5 to 8 counts, where `HcalDbHardcode` has less than one. These are the medians
/// of a table of Run 3, `Pedestal/test.txt` of nuri9812/HcalPedestalTable bdf1c7223288.
fn with_real_pedestal(cell: HcalId, sipm: Typical) -> Typical {
    match cell.subdetector() {
        Subdetector::Hb => Typical { pedestal_fc: 147.0, ..sipm },
        _ => Typical { pedestal_fc: 113.0, ..sipm },
    }
}

pub(super) fn qie_types(snapshot: &Snapshot) -> Result<Cells<QieType>> {
    Ok(chips_of(&*snapshot.get::<ElectronicsMap>()?))
}

/// The chip of each cell of a map, as its segmentation tells.
///
/// HB and HE were upgraded by 20° wedges, which then had depths that they had not had before. HF was upgraded at once,
/// after a test of a few second anodes in 2016.
pub fn chips_of(map: &Map) -> Cells<QieType> {
    let cells = map.cells();
    let wedge = |cell: &HcalId| (cell.subdetector(), cell.zside(), (cell.iphi() + 1) / 4 % 18);
    let is_new = |cell: &&HcalId| cell.depth() > if cell.subdetector() == Subdetector::Hb { 2 } else { 3 };
    let upgraded: HashSet<_> = cells.iter().filter(is_new).map(wedge).collect();
    let anodes = cells.iter().filter(|cell| cell.subdetector() == Subdetector::Hf);
    let hf_is_upgraded = 4 * anodes.clone().filter(|cell| cell.is_second_anode()).count() > anodes.count();
    let chip = |cell: &HcalId| match cell.subdetector() {
        Subdetector::Hb | Subdetector::He if upgraded.contains(&wedge(cell)) => QieType::QIE11,
        Subdetector::Hf if hf_is_upgraded || cell.is_second_anode() => QieType::QIE10,
        _ => QieType::QIE8,
    };
    cells.iter().map(|cell| (*cell, chip(cell))).collect()
}

fn by_chip<V>(snapshot: &Snapshot, value: impl Fn(HcalId, QieType, Typical) -> V) -> Result<Cells<V>> {
    let chips = snapshot.get::<QieTypes>()?;
    let is_outer = |cell: HcalId| cell.subdetector() == Subdetector::Ho;
    let has_hpds = chips.iter().any(|(cell, _)| is_outer(cell)) && snapshot.is_in_runs(RUNS_WITH_HPDS_IN_HO);
    let has_real_sipms =
        chips.iter().any(|(_, &chip)| chip == QieType::QIE11) && snapshot.is_in_runs(RUNS_WITH_SIPMS);
    let row = |(cell, &chip)| {
        let typical = match typical(cell, chip) {
            outer if has_hpds && is_outer(cell) => with_hpd(outer),
            sipm if has_real_sipms && chip == QieType::QIE11 => with_real_pedestal(cell, sipm),
            typical => typical,
        };
        (cell, value(cell, chip, typical))
    };
    Ok(chips.iter().map(row).collect())
}

pub(super) fn uniform<V>(snapshot: &Snapshot, value: V) -> Result<Cells<V>> {
    Ok(Cells::uniform(value, snapshot.get::<ElectronicsMap>()?.cells()))
}

pub(super) fn qie_data(snapshot: &Snapshot) -> Result<Cells<Coder>> {
    let for_each_capacitor = |ranges: [f32; 4]| std::array::from_fn(|i| ranges[i % 4]);
    let coder = |Typical { offsets, slopes, .. }| Coder {
        offsets: for_each_capacitor(offsets),
        slopes: for_each_capacitor(slopes),
    };
    Ok(snapshot.get::<QieTypes>()?.iter().map(|(cell, &chip)| (cell, coder(typical(cell, chip)))).collect())
}

pub(super) fn pedestals(snapshot: &Snapshot) -> Result<Cells<Pedestal>> {
    by_chip(snapshot, |_, _, typical| Pedestal::new([typical.pedestal_fc; 4], false))
}

pub(super) fn widths(snapshot: &Snapshot) -> Result<Cells<Pedestal>> {
    by_chip(snapshot, |_, _, typical| Pedestal::new([typical.width_fc; 4], false))
}

/// The `plain` table, with `add(value, mean, variance)` for the dark current's charge in a sample. Rows in ADC counts
/// are measured ones, and stay as they are.
fn with_dark_current(
    snapshot: &Snapshot,
    plain: &Cells<Pedestal>,
    add: fn(f32, f32, f32) -> f32,
) -> Result<Cells<Pedestal>> {
    let (sipms, types) = (snapshot.get::<SipmParameters>()?, snapshot.get::<SipmCharacteristics>()?);
    let effective = |cell, row: &Pedestal| {
        let sipm = sipms.get(cell).filter(|_| !row.is_adc())?;
        let survival = 1.0 - types.get(sipm.sipm_type)?.crosstalk;
        let mean = sipm.dark_current * SAMPLE_NS / survival;
        let variance = mean * sipm.fc_by_pe / (survival * survival);
        Some(Pedestal::new(row.values.map(|value| add(value, mean, variance)), false))
    };
    Ok(plain.iter().map(|(cell, row)| (cell, effective(cell, row).unwrap_or(*row))).collect())
}

pub(super) fn effective_pedestals(snapshot: &Snapshot) -> Result<Cells<Pedestal>> {
    with_dark_current(snapshot, &*snapshot.get::<Pedestals>()?, |pedestal, mean, _| pedestal + mean)
}

pub(super) fn effective_widths(snapshot: &Snapshot) -> Result<Cells<Pedestal>> {
    with_dark_current(snapshot, &*snapshot.get::<PedestalWidths>()?, |width, _, variance| {
        (width * width + variance).sqrt()
    })
}

pub(super) fn gains(snapshot: &Snapshot) -> Result<Cells<[f32; 4]>> {
    by_chip(snapshot, |cell, _, typical| {
        let second =
            if cell.subdetector() == Subdetector::Ho { cell.ieta().abs() > 4 } else { cell.depth() % 2 == 0 };
        [typical.gains[usize::from(second)]; 4]
    })
}

/// CMSSW takes the larger SiPM for cells of more than four layers. A map does not tell layers, so all get the smaller.
pub(super) fn sipm_parameters(snapshot: &Snapshot) -> Result<Cells<SipmParameter>> {
    by_chip(snapshot, |cell, chip, typical| {
        let (sipm_type, dark_current, noise_correlation) = match (cell.subdetector(), chip) {
            (Subdetector::Hb, QieType::QIE11) => (SipmType::HB_SMALL, 0.01, 0.26),
            (Subdetector::He, QieType::QIE11) => (SipmType::HE_SMALL, 0.01, 0.26),
            _ if typical.pulse_shape == HPD_SHAPE => return HPD,
            (Subdetector::Ho, _) => (SipmType::HO, 0.0, 0.0),
            _ => (SipmType::NONE, 0.0, 0.0),
        };
        SipmParameter { sipm_type, fc_by_pe: typical.fc_by_pe, dark_current, auxiliary: 0, noise_correlation }
    })
}

pub(super) fn sipm_characteristics() -> Table<SipmType, SipmCharacteristic> {
    let linear = |pixels| SipmCharacteristic { pixels, nonlinearity: [1.0, 0.0, 0.0], crosstalk: 0.0 };
    let small = SipmCharacteristic {
        pixels: 27370,
        nonlinearity: [1.00985, 7.84089e-6, 2.86282e-10],
        crosstalk: 0.17,
    };
    let large = SipmCharacteristic {
        pixels: 38018,
        nonlinearity: [1.00546, 6.40239e-6, 1.27011e-10],
        crosstalk: 0.196,
    };
    (1..).map(SipmType).zip([linear(36000), linear(2500), small, large, small, large, linear(0)]).collect()
}

pub(super) fn reco_params(snapshot: &Snapshot) -> Result<Cells<RecoParam>> {
    by_chip(snapshot, |cell, _, typical| match cell.subdetector() {
        Subdetector::Hb | Subdetector::He => RecoParam::new(typical.pulse_shape, 4, 2, Some(6.0), true),
        Subdetector::Ho => RecoParam::new(typical.pulse_shape, 4, 4, Some(13.0), true),
        Subdetector::Hf => RecoParam::new(typical.pulse_shape, 2, 1, None, false),
    })
}

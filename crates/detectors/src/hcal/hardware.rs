//! Which chips a run has, and so which records its reconstruction needs.
//!
//! The records of chips and SiPMs came with the upgrade of 2016 and later. A global tag from before lacks them, or its
//! intervals of them begin after the run. That is no loss while every cell has a QIE8.

use std::sync::Arc;

use hitforge_conditions::hcal::{
    Cells, ChannelQuality, EffectivePedestalWidths, EffectivePedestals, ElectronicsMap, Gains, HfWindows,
    PedestalWidths, Pedestals, QieData, QieType, QieTypes, RecoParams, ResponseCorrections,
    SipmCharacteristics, SipmParameters, TimeCorrections, chips_of,
};
use hitforge_conditions::{Error, Kind, Record, Result, Snapshot};
use hitforge_kernels::hcal::Subdetector;
use hitforge_kernels::hcal::hf::Cuts;

use super::Config;

/// The records that every run needs.
const ALWAYS: &[Kind] = &[
    Kind::of::<QieData>(),
    Kind::of::<Pedestals>(),
    Kind::of::<PedestalWidths>(),
    Kind::of::<Gains>(),
    Kind::of::<ResponseCorrections>(),
    Kind::of::<TimeCorrections>(),
    Kind::of::<ChannelQuality>(),
    Kind::of::<RecoParams>(),
];

/// The records that the reconstruction cannot do without. If the chips are not known, those are all.
pub(super) fn needed(config: &Config, snapshot: &Snapshot) -> Vec<Kind> {
    let chips = chips(snapshot).ok();
    let mut kinds = Vec::from_iter(chips.is_none().then_some(Kind::of::<QieTypes>()));
    kinds.extend(ALWAYS);
    if chips.as_ref().is_some_and(|chips| reads_windows(config, snapshot, chips)) {
        kinds.push(Kind::of::<HfWindows>());
    }
    if chips.is_none_or(|chips| has(&chips, QieType::QIE11)) {
        kinds.extend([Kind::of::<SipmParameters>(), Kind::of::<SipmCharacteristics>()]);
        if config.hbhe.effective_pedestals {
            kinds.extend([Kind::of::<EffectivePedestals>(), Kind::of::<EffectivePedestalWidths>()]);
        }
    }
    kinds
}

/// The chip of each cell. Without `hcal.qie_types`, a map that has no upgraded cell tells that all are QIE8.
pub(super) fn chips(snapshot: &Snapshot) -> Result<Arc<Cells<QieType>>> {
    match snapshot.get::<QieTypes>() {
        Err(error) if is_absence::<QieTypes>(&error) => {
            let chips = snapshot.get::<ElectronicsMap>().ok().map(|map| Arc::new(chips_of(&map)));
            chips.filter(|chips| chips.iter().all(|(_, &chip)| chip == QieType::QIE8)).ok_or(error)
        }
        found => found,
    }
}

/// Whether HF's windows come from `hcal.hf_windows`. Other sources may leave that out, but a global tag stands for
/// CMSSW's hits, and those have windows.
pub(super) fn reads_windows(config: &Config, snapshot: &Snapshot, chips: &Cells<QieType>) -> bool {
    let sources = snapshot.sources();
    let is_expected = sources.global_tag().is_some() && config.hf.cuts() == Cuts::OPEN;
    // A few phototubes had a QIE10 as a test in 2016, before the record existed.
    let tubes =
        || chips.iter().filter(|(cell, _)| cell.subdetector() == Subdetector::Hf && !cell.is_second_anode());
    let is_upgraded = 2 * tubes().filter(|&(_, &chip)| chip == QieType::QIE10).count() > tubes().count();
    is_upgraded && (is_expected || sources.supplies(Kind::of::<HfWindows>()))
}

pub(super) fn has(chips: &Cells<QieType>, chip: QieType) -> bool {
    chips.iter().any(|(_, &own)| own == chip)
}

/// Whether `error` says no more than that no source has the record for this run.
pub(super) fn is_absence<R: Record>(error: &Error) -> bool {
    match error {
        Error::Missing { records, .. } => records == &[R::NAME],
        Error::OutsideIntervals { record, .. } => *record == R::NAME,
        _ => false,
    }
}

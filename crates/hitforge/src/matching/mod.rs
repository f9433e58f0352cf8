//! Whether the conditions fit the data, judged run by run.
//!
//! A few channels without a place in the map or without constants are normal. A subdetector or a FED that is lost is not.

mod constants;
mod maps;

use std::collections::BTreeMap;

use hitforge_kernels::fault::{Kind, Origin, Severity};
use hitforge_runtime::{Channels, Findings};

pub(crate) use self::constants::Holes;
pub(crate) use self::maps::Readout;
use crate::DetectorId;
use crate::error::Refusal;

/// While a job goes on, fewer lost channels than this may be chance.
pub(crate) const EVIDENCE: u64 = 50;

/// What the events of a run showed of one detector.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    feds: BTreeMap<u16, (Readout, Channels)>,
    /// The channels that are in the map, and those of them without constants.
    cabled: Channels,
    holes: Holes,
}

impl Tally {
    /// What a batch showed. The conditions are searched for holes only if channels were lost.
    pub fn new(
        detector: DetectorId,
        findings: &Findings,
        readout: impl Fn(u16) -> Readout,
        holes: impl FnOnce() -> Holes,
    ) -> Self {
        let origin = Origin::ALL.into_iter().find(|origin| origin.name() == detector.name());
        let kinds = Kind::all().filter(|kind| Some(kind.kind.origin()) == origin);
        let mut all = Channels::default();
        let mut uncabled = 0;
        for (kind, count) in kinds.map(|kind| (kind, findings.count(kind.kind))) {
            match (kind.severity, kind.name) {
                (Severity::Seen, _) => all.seen += count,
                (Severity::Unmatched, "Uncabled") => uncabled += count,
                (Severity::Unmatched, _) => all.unknown += count,
                _ => {}
            }
        }
        // A FED that is no other detector's is one of HCAL's extra ones.
        let owner = |fed| DetectorId::ALL.into_iter().find(|own| own.reads(fed)).unwrap_or(DetectorId::Hcal);
        let feds = findings.feds.iter().filter(|(fed, _)| owner(*fed) == detector);
        let feds: BTreeMap<_, _> = feds.map(|&(fed, channels)| (fed, (readout(fed), channels))).collect();
        let is_losing = all.unknown > 0 || feds.values().any(|(_, channels)| channels.unknown > 0);
        Self {
            feds,
            cabled: Channels { seen: all.seen.saturating_sub(uncabled), unknown: all.unknown },
            holes: if is_losing { holes() } else { Holes::default() },
        }
    }

    fn merge(&mut self, other: Self) {
        for (fed, (readout, channels)) in other.feds {
            self.feds.entry(fed).or_insert((readout, Channels::default())).1 += channels;
        }
        self.cabled += other.cabled;
        self.holes.merge(other.holes);
    }

    /// What does not fit, if it has cost at least `evidence` channels.
    fn mismatch(&self, evidence: u64) -> Option<String> {
        maps::mismatch(&self.feds, &self.holes.unmapped, evidence)
            .or_else(|| self.holes.mismatch(self.cabled, evidence))
    }
}

/// What some events showed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Matching {
    runs: BTreeMap<(u32, DetectorId), Tally>,
    /// Whether any had data of each detector, be it reconstructed or not.
    has_data: [bool; DetectorId::ALL.len()],
}

impl Matching {
    pub fn of_run(
        run: u32,
        has_data: [bool; DetectorId::ALL.len()],
        tallies: impl Iterator<Item = (DetectorId, Tally)>,
    ) -> Self {
        Self { runs: tallies.map(|(detector, tally)| ((run, detector), tally)).collect(), has_data }
    }

    pub fn has_data(&self, detector: DetectorId) -> bool {
        self.has_data[detector as usize]
    }

    /// Adds other events, and tells what in their runs has now been shown not to fit.
    pub fn merge(&mut self, other: Self) -> Option<Refusal> {
        let mut mismatch = None;
        for (key, tally) in other.runs {
            let own = self.runs.entry(key).or_default();
            own.merge(tally);
            mismatch = mismatch.or_else(|| own.mismatch(EVIDENCE).map(|cause| unmatched(key, cause)));
        }
        for (own, other) in self.has_data.iter_mut().zip(other.has_data) {
            *own |= other;
        }
        mismatch
    }

    /// What does not fit, when there will be no more events: the first such run of each detector.
    pub fn mismatches(&self) -> Vec<Refusal> {
        let first = |detector| {
            let mut runs = self.runs.iter().filter(|((_, own), _)| *own == detector);
            runs.find_map(|(&key, tally)| Some(unmatched(key, tally.mismatch(1)?)))
        };
        DetectorId::ALL.into_iter().filter_map(first).collect()
    }

    /// The FEDs that sent data, and of which the map knew nothing.
    pub fn unmapped_feds(&self) -> Vec<u16> {
        let feds = self.runs.values().flat_map(|tally| &tally.feds);
        let unmapped = feds.filter(|(_, (_, channels))| channels.unknown == channels.seen);
        let mut feds: Vec<_> = unmapped.map(|(&fed, _)| fed).collect();
        feds.sort_unstable();
        feds.dedup();
        feds
    }
}

fn unmatched((run, detector): (u32, DetectorId), cause: String) -> Refusal {
    Refusal::Unmatched { detector, run, cause }
}

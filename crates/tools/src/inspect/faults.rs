//! Counts the faults by kind, and keeps the first of them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hitforge_kernels::fault::Severity;
use hitforge_raw::EventId;

use super::checks::Found;
use super::kind::Kind;
use super::{FaultKind, FaultPlace};

/// What names an event in the list of faults.
#[derive(Clone)]
pub(super) struct Label {
    /// How many events were inspected before it.
    pub ordinal: u64,
    pub id: EventId,
    pub path: PathBuf,
    pub entry: u64,
}

pub(super) struct Faults {
    kinds: BTreeMap<Kind, FaultKind>,
    /// By severity, event, and order of arrival.
    listed: BTreeMap<(Severity, u64, u64), FaultPlace>,
    most_listed: usize,
    arrivals: u64,
}

impl Faults {
    pub fn new(most_listed: usize) -> Self {
        Self { kinds: BTreeMap::new(), listed: BTreeMap::new(), most_listed, arrivals: 0 }
    }

    /// Counts and lists the faults of one event.
    pub fn add(&mut self, event: &Label, faults: &[Found]) {
        let mut kinds = Vec::new();
        for fault in faults {
            self.count(fault.kind, fault.fed, 1);
            self.list(event, fault);
            if !kinds.contains(&fault.kind) {
                kinds.push(fault.kind);
            }
        }
        kinds.into_iter().for_each(|kind| self.count_events(kind, 1));
    }

    pub fn count(&mut self, kind: Kind, fed: Option<u16>, faults: u64) {
        let totals = self.totals(kind);
        totals.count += faults;
        if let Some(fed) = fed {
            *totals.feds.entry(fed).or_default() += faults;
        }
    }

    /// Counts events that have faults of a kind.
    pub fn count_events(&mut self, kind: Kind, events: u64) {
        self.totals(kind).events += events;
    }

    /// Lists a fault if it is among the first, and tells whether it is.
    pub fn list(&mut self, event: &Label, fault: &Found) -> bool {
        self.arrivals += 1;
        let key = (fault.kind.severity, event.ordinal, self.arrivals);
        if self.listed.len() == self.most_listed {
            let Some(last) = self.listed.last_entry().filter(|last| *last.key() > key) else { return false };
            last.remove();
        }
        self.listed.insert(key, place(event, fault));
        true
    }

    /// The totals of each kind, and the faults that are listed. Errors come first in both.
    pub fn finish(self) -> (Vec<FaultKind>, Vec<FaultPlace>) {
        (self.kinds.into_values().collect(), self.listed.into_values().collect())
    }

    fn totals(&mut self, kind: Kind) -> &mut FaultKind {
        self.kinds.entry(kind).or_insert_with(|| FaultKind {
            detector: kind.detector.name(),
            kind: kind.name,
            severity: kind.severity.name(),
            cause: kind.cause,
            count: 0,
            events: 0,
            feds: BTreeMap::new(),
        })
    }
}

fn place(event: &Label, fault: &Found) -> FaultPlace {
    FaultPlace {
        run: event.id.run,
        lumi: event.id.lumi,
        event: event.id.event,
        fed: fault.fed,
        byte: fault.byte,
        file: event.path.display().to_string(),
        entry: event.entry,
        file_offset: fault.file_offset,
        detector: fault.kind.detector.name(),
        kind: fault.kind.name,
        severity: fault.kind.severity.name(),
        cause: fault.kind.cause,
    }
}

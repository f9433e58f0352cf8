//! Adds checked batches up to a report, in memory that does not grow with the events.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::StructArray;
use hitforge::{Hits, Summary};
use hitforge_kernels::clock;
use hitforge_kernels::fault::{Fault, Severity};
use hitforge_kernels::fed::{self, FedId};
use hitforge_raw::{EventId, Reader};

use super::checks::Checked;
use super::{FaultKind, FaultPlace, File, Report, Run, Subdetector};

#[derive(Default)]
pub(super) struct Tally {
    runs: BTreeMap<u32, (Run, BTreeSet<u32>)>,
    /// Whether each id has been seen.
    feds: Vec<bool>,
    subdetectors: BTreeMap<fed::Subdetector, Subdetector>,
    summary: Summary,
    errors: Vec<FaultPlace>,
    warnings: Vec<FaultPlace>,
    max_faults: usize,
    lost: Vec<String>,
}

impl Tally {
    pub fn new(max_faults: usize) -> Self {
        Self { feds: vec![false; FedId::COUNT], max_faults, ..Self::default() }
    }

    pub fn events(&self) -> u64 {
        self.summary.events
    }

    pub fn add(&mut self, Checked { events, fragments, findings }: Checked, lost: Vec<String>) {
        self.lost.extend(lost);
        events.iter().for_each(|&id| self.add_event(id));
        for (fragment, mode) in fragments {
            let own = self.subdetectors.entry(fed::Subdetector::of(fragment.fed)).or_default();
            let bytes = 8 * u64::from(fragment.len);
            own.fragments += 1;
            own.bytes += bytes;
            own.largest_fragment = own.largest_fragment.max(bytes);
            mode.into_iter().for_each(|mode| *own.modes.entry(mode).or_default() += 1);
            self.feds[usize::from(fragment.fed)] = true;
        }
        for fault in &findings.faults {
            let is_error = fault.kind.describe().severity == Severity::Error;
            let listed = if is_error { &mut self.errors } else { &mut self.warnings };
            if listed.len() < self.max_faults {
                listed.push(place(events[fault.event as usize], fault));
            }
        }
        let table = StructArray::new_empty_fields(events.len(), None).into();
        self.summary.add(&Hits::new(table, findings));
    }

    fn add_event(&mut self, id: EventId) {
        let first =
            || Run { run: id.run, events: 0, lumis: Vec::new(), event_numbers: [id.event; 2], times: None };
        let (run, lumis) = self.runs.entry(id.run).or_insert_with(|| (first(), BTreeSet::new()));
        run.events += 1;
        lumis.insert(id.lumi);
        widen(&mut run.event_numbers, id.event);
        if let Some([seconds, _]) = id.time.map(clock::split) {
            widen(run.times.get_or_insert([seconds; 2]), seconds);
        }
    }

    pub fn report(self, reader: &Reader) -> Report {
        let feds: Vec<u16> = (0..).zip(self.feds).filter_map(|(fed, seen)| seen.then_some(fed)).collect();
        let subdetectors = self.subdetectors.into_iter().map(|(which, counts)| {
            let feds = feds.iter().copied().filter(|&fed| fed::Subdetector::of(fed) == which).collect();
            Subdetector { name: which.name(), feds, ..counts }
        });
        let subdetectors: Vec<_> = subdetectors.collect();

        let mut groups: Vec<_> = self.summary.faults.into_iter().collect();
        groups.sort_by_key(|(kind, _)| kind.describe().severity);
        let fault_kinds = groups.into_iter().map(|(kind, mut group)| {
            group.feds.remove(&Fault::NO_FED);
            FaultKind {
                detector: kind.origin().name(),
                kind: kind.describe().name,
                severity: kind.describe().severity.name(),
                cause: kind.describe().meaning,
                count: self.summary.counts[&kind],
                events: group.events,
                feds: group.feds,
            }
        });
        let fault_kinds: Vec<_> = fault_kinds.collect();

        let file = |(input, format): (&hitforge_raw::Input, _)| File {
            path: input.path.display().to_string(),
            format,
            bytes: input.size,
            history: hitforge_raw::Process::history(input).unwrap_or_default(),
        };
        let picks = reader.selection().picks.iter().flat_map(|picks| picks.missing());
        Report {
            files: reader.formats().map(file).collect(),
            events: self.summary.events,
            runs: self.runs.into_values().map(|(run, lumis)| Run { lumis: ranges(lumis), ..run }).collect(),
            fed_bytes: subdetectors.iter().map(|subdetector| subdetector.bytes).sum(),
            feds,
            subdetectors,
            fault_count: fault_kinds.iter().map(|kind| kind.count).sum(),
            fault_kinds,
            faults: self.errors.into_iter().chain(self.warnings).take(self.max_faults).collect(),
            lost: self.lost,
            missing_picks: picks.map(|pick| pick.to_string()).collect(),
        }
    }
}

fn place(id: EventId, fault: &Fault) -> FaultPlace {
    let kind = fault.kind.describe();
    FaultPlace {
        run: id.run,
        lumi: id.lumi,
        event: id.event,
        fed: FedId::new(fault.fed).map(FedId::get),
        byte: fault.byte,
        detector: fault.kind.origin().name(),
        kind: kind.name,
        severity: kind.severity.name(),
        cause: kind.meaning,
    }
}

fn widen<T: Copy + Ord>([low, high]: &mut [T; 2], value: T) {
    (*low, *high) = (value.min(*low), value.max(*high));
}

/// Rising numbers as ranges that include both ends.
pub(super) fn ranges(numbers: impl IntoIterator<Item = u32>) -> Vec<[u32; 2]> {
    let numbers: Vec<_> = numbers.into_iter().collect();
    numbers.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[run.len() - 1]]).collect()
}

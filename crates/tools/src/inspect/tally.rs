//! Adds checked events up to a report, in memory that does not grow with their number.

use std::collections::{BTreeMap, BTreeSet};

use hitforge_kernels::{clock, fed};
use hitforge_raw::{EventId, Feds, Input};

use super::attendance::Attendance;
use super::checks::{Checked, Seen};
use super::faults::{Faults, Label};
use super::{File, Report, Run, Subdetector};
use crate::ranges::ranges;
use crate::reading::Finished;

pub(super) struct Tally {
    pub events: u64,
    pub lost: Vec<String>,
    runs: BTreeMap<u32, RunTally>,
    subdetectors: BTreeMap<fed::Subdetector, (Subdetector, Feds)>,
    faults: Faults,
}

struct RunTally {
    run: Run,
    lumis: BTreeSet<u32>,
    attendance: Attendance,
}

impl RunTally {
    fn new(first: EventId) -> Self {
        let run = Run {
            run: first.run,
            events: 0,
            lumis: Vec::new(),
            event_numbers: [first.event; 2],
            times: None,
        };
        Self { run, lumis: BTreeSet::new(), attendance: Attendance::default() }
    }

    fn add(&mut self, id: EventId) {
        self.run.events += 1;
        self.lumis.insert(id.lumi);
        widen(&mut self.run.event_numbers, id.event);
        if let Some([seconds, _]) = id.time.map(clock::split) {
            widen(self.run.times.get_or_insert([seconds; 2]), seconds);
        }
    }
}

impl Tally {
    pub fn new(max_faults: usize) -> Self {
        let (events, lost, runs, subdetectors) = Default::default();
        Self { events, lost, runs, subdetectors, faults: Faults::new(max_faults) }
    }

    pub fn add(&mut self, Checked { id, whereabouts, fragments, senders, faults }: Checked) {
        let label = Label { ordinal: self.events, id, path: whereabouts.path, entry: whereabouts.entry };
        self.events += 1;
        self.faults.add(&label, &faults);
        let run = self.runs.entry(id.run).or_insert_with(|| RunTally::new(id));
        run.add(id);
        run.attendance.add(&label, &senders, &mut self.faults);
        fragments.into_iter().for_each(|fragment| self.add_fragment(fragment));
    }

    fn add_fragment(&mut self, Seen { fed, bytes, subdetector, readout_mode }: Seen) {
        let (own, feds) = self.subdetectors.entry(subdetector).or_default();
        own.fragments += 1;
        own.bytes += bytes;
        own.largest_fragment = own.largest_fragment.max(bytes);
        readout_mode.into_iter().for_each(|mode| *own.modes.entry(mode).or_default() += 1);
        feds.extend([fed]);
    }

    pub fn report(mut self, finished: Finished) -> Report {
        let mut feds = Feds::default();
        let mut subdetectors = Vec::new();
        for (which, (counts, own)) in self.subdetectors {
            feds.join(&own);
            subdetectors.push(Subdetector { name: which.name(), feds: own.iter().collect(), ..counts });
        }
        let mut runs = Vec::new();
        for RunTally { run, lumis, attendance } in self.runs.into_values() {
            attendance.finish(&mut self.faults);
            runs.push(Run { lumis: ranges(lumis), ..run });
        }
        let (fault_kinds, faults) = self.faults.finish();

        let file = |(input, format): (Input, _)| File {
            path: input.path.display().to_string(),
            format,
            bytes: input.size,
            history: hitforge_raw::Process::history(&input).unwrap_or_default(),
        };
        let picks = finished.selection.picks.iter().flat_map(|picks| picks.missing());
        Report {
            files: finished.formats.into_iter().map(file).collect(),
            events: self.events,
            runs,
            feds: feds.iter().collect(),
            fed_bytes: subdetectors.iter().map(|subdetector| subdetector.bytes).sum(),
            subdetectors,
            fault_count: fault_kinds.iter().map(|kind| kind.count).sum(),
            fault_kinds,
            faults,
            lost: self.lost,
            missing_picks: picks.map(|pick| pick.to_string()).collect(),
        }
    }
}

fn widen<T: Copy + Ord>([low, high]: &mut [T; 2], value: T) {
    (*low, *high) = (value.min(*low), value.max(*high));
}

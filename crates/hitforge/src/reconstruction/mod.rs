//! Reconstructs batches: chooses each event's preset and conditions, and runs the detectors' chains.

mod events;
mod setting;
mod side_by_side;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch};
use hitforge_conditions::{Moment, Sources, Validity};
use hitforge_raw::{Batch, EventId};

use self::events::Events;
use self::setting::Setting;
use crate::chain::{Chain, Keep};
use crate::columns::Collections;
use crate::config::{Changes, Config};
use crate::device::Queue;
use crate::log::Findings;
use crate::metadata::Metadata;
use crate::stored::{Stored, check_unpacking};
use crate::{Detector, Error, Result, table};

/// The intervals whose chains are kept. Threads work on neighbouring batches, which seldom span more.
const RECENT_INTERVALS: usize = 4;

/// What to reconstruct, and how.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The detectors to reconstruct. All three by default.
    pub detectors: Vec<Detector>,
    /// The collections to write besides the hits.
    pub keep: Keep,
    /// The preset, and the keys that override it.
    pub changes: Changes,
    /// The time of events that have none, as `seconds << 32 | microseconds` since 1970.
    pub time: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            detectors: Detector::ALL.into(),
            keep: Keep::default(),
            changes: Changes::default(),
            time: None,
        }
    }
}

/// Some reconstructed events.
#[derive(Clone, Debug)]
pub struct Hits {
    /// A row per event.
    pub table: RecordBatch,
    /// Their faults, which are in the table too, and the counts of what is normal.
    pub findings: Findings,
}

/// The chains for the events that share a preset and conditions.
struct Interval {
    setting: Setting,
    config: Config,
    keep: Keep,
    validity: Validity,
    chains: Vec<Box<dyn Chain>>,
}

#[derive(Default)]
struct Known {
    /// The latest last.
    recent: Vec<Arc<Interval>>,
    configs: BTreeMap<Setting, Config>,
}

/// Settings and conditions, ready for batches from any number of threads.
pub struct Reconstruction {
    settings: Settings,
    sources: Sources,
    known: Mutex<Known>,
}

impl Reconstruction {
    /// Checks the settings. Conditions are read when the first event needs them.
    pub fn new(mut settings: Settings, sources: Sources) -> Result<Self> {
        settings.detectors.sort();
        settings.detectors.dedup();
        if let Some(preset) = settings.changes.preset {
            settings.changes.apply(preset)?;
        }
        Ok(Self { settings, sources, known: Mutex::default() })
    }

    /// Its settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Its conditions.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// Reconstructs a batch on `queue`. The events come back in order: in one piece, or in several if the conditions
    /// change among them or the device has too little memory for all.
    pub fn run(&self, queue: &Queue, batch: &mut Batch) -> Result<Vec<Hits>> {
        self.set_missing_times(batch);
        self.settings.detectors.iter().for_each(|detector| batch.check_crc(detector.feds()));
        self.run_by_interval(queue, batch, |_| Ok(()))
    }

    fn set_missing_times(&self, batch: &mut Batch) {
        if let Some(time) = self.settings.time {
            batch.set_missing_times(time);
        }
    }

    /// Does the same from the digis of an `earlier` job. With its conditions and settings, the hits are the same.
    pub fn run_stored(&self, queue: &Queue, mut stored: Stored, earlier: &Metadata) -> Result<Vec<Hits>> {
        stored.ids.iter_mut().for_each(|id| id.time = id.time.or(self.settings.time));
        self.run_by_interval(queue, &stored, |config| {
            check_unpacking(earlier, config, &self.settings.detectors)
        })
    }

    fn run_by_interval(
        &self,
        queue: &Queue,
        events: &impl Events,
        check: impl Fn(&Config) -> Result<()>,
    ) -> Result<Vec<Hits>> {
        let (ids, mut pieces, mut first) = (events.ids(), Vec::new(), 0);
        while let Some(id) = ids.get(first) {
            let interval = self.interval(id)?;
            check(&interval.config)?;
            let end = first + 1 + ids[first + 1..].iter().take_while(|id| self.holds(&interval, id)).count();
            if end - first == ids.len() {
                interval.run_what_fits(queue, events, &mut pieces)?;
            } else {
                interval.run_what_fits(queue, &events.part(first..end), &mut pieces)?;
            }
            first = end;
        }
        Ok(pieces)
    }

    /// The configuration and the conditions that were used so far.
    pub fn metadata(&self) -> Metadata {
        let known = crate::lock(&self.known);
        Metadata::new(&self.settings, setting::by_name(&known.configs), self.sources.provenance())
    }

    /// Where a preset that was asked for met real data of another era.
    pub fn alerts(&self) -> Vec<String> {
        let alerts: BTreeSet<_> =
            crate::lock(&self.known).configs.keys().filter_map(|own| own.alert()).collect();
        alerts.into_iter().collect()
    }

    fn setting(&self, id: &EventId) -> Result<Setting> {
        Setting::of(id, &self.settings.changes, &self.sources)
    }

    fn holds(&self, interval: &Interval, id: &EventId) -> bool {
        self.setting(id).is_ok_and(|setting| setting == interval.setting)
            && interval.validity.contains(moment(id))
    }

    fn interval(&self, id: &EventId) -> Result<Arc<Interval>> {
        let mut known = crate::lock(&self.known);
        if let Some(interval) = known.recent.iter().find(|interval| self.holds(interval, id)) {
            return Ok(interval.clone());
        }
        let setting = self.setting(id)?;
        let config = setting.config(&self.settings.changes)?;
        let snapshot = self.sources.at(moment(id));
        let chains = Detector::chains(&self.settings.detectors, &config, self.settings.keep, &snapshot)?;
        let interval = Arc::new(Interval {
            setting,
            config: config.clone(),
            keep: self.settings.keep,
            validity: snapshot.validity(),
            chains,
        });
        known.configs.insert(setting, config);
        if known.recent.len() == RECENT_INTERVALS {
            known.recent.remove(0);
        }
        known.recent.push(interval.clone());
        Ok(interval)
    }
}

/// Intervals of time are chosen by the start of the luminosity block, as in `FWCore/Framework/src/EventProcessor.cc`.
/// Where the file does not tell that, the event's own time serves.
fn moment(id: &EventId) -> Moment {
    Moment { run: id.run, lumi: id.lumi, time: id.lumi_time.or(id.time) }
}

impl Interval {
    fn table(&self, ids: &[EventId], collections: Vec<(&str, ArrayRef)>, findings: &Findings) -> RecordBatch {
        table::events(ids, self.keep, collections, &findings.faults)
    }

    /// Runs the events, or their halves if memory runs out.
    fn run_what_fits(&self, queue: &Queue, events: &impl Events, pieces: &mut Vec<Hits>) -> Result<()> {
        let ids = events.ids();
        let done = Collections::record(queue, |log, out| events.run(&self.chains, queue, log, out));
        match done {
            Err(Error::OutOfMemory { .. } | Error::Gpu(hitforge_cuda::Error::OutOfMemory))
                if ids.len() > 1 =>
            {
                let halves = [0..ids.len() / 2, ids.len() / 2..ids.len()];
                halves.into_iter().try_for_each(|half| self.run_what_fits(queue, &events.part(half), pieces))
            }
            done => done.map(|(collections, findings)| {
                pieces.push(Hits { table: self.table(ids, collections, &findings), findings });
            }),
        }
    }
}

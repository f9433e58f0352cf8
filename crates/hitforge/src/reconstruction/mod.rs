//! Reconstructs batches: chooses each event's preset and conditions, and runs the detectors' chains.

mod absent;
mod delivery;
mod events;
mod interval;
mod setting;
mod side_by_side;
mod unmapped;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use hitforge_conditions::Sources;
use hitforge_detectors::config::Changes;
use hitforge_detectors::pedestals::Measurement;
use hitforge_detectors::{Config, Keep, Preset, moment};
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::{Choice, Findings, Queue};

pub(crate) use self::delivery::{Delivered, Delivery, OnDevice, Piece};
use self::events::Events;
use self::interval::Interval;
use self::setting::Setting;
use crate::matching::Matching;
use crate::metadata::Metadata;
use crate::stored::{Stored, check_unpacking};
use crate::{DetectorId, Remedy, Result, choice};

/// The intervals whose chains are kept. Threads work on neighbouring batches, which seldom span more.
const RECENT_INTERVALS: usize = 4;

/// What to reconstruct, and how.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The detectors to reconstruct. All three by default.
    pub detectors: Vec<DetectorId>,
    /// The collections to write besides the hits.
    pub keep: Keep,
    /// The only columns to give, such as `RecHitEB.energy`. A collection's name stands for its default fields, and no name
    /// for those of all. A detector without a column is not reconstructed.
    pub columns: Vec<String>,
    /// What a row must pass, such as `RecHitEB.energy>0.5`.
    pub cuts: Vec<String>,
    /// The preset, and the keys that override it.
    pub changes: Changes,
    /// The time of events that have none, as `seconds << 32 | microseconds` since 1970.
    pub time: Option<u64>,
    /// The run that chooses the conditions and the era, in place of each event's own. The events keep their numbers.
    pub run: Option<NonZeroU32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            detectors: DetectorId::ALL.into(),
            keep: Keep::default(),
            columns: Vec::new(),
            cuts: Vec::new(),
            changes: Changes::default(),
            time: None,
            run: None,
        }
    }
}

impl Settings {
    /// An event as its conditions and its preset are to see it.
    pub(crate) fn in_run(&self, id: &EventId) -> EventId {
        EventId { run: self.run.map_or(id.run, NonZeroU32::get), ..*id }
    }
}

/// Some reconstructed events.
#[derive(Clone, Debug)]
pub struct Hits {
    /// A row per event.
    pub table: RecordBatch,
    /// Their faults, which are in the table too, and the counts of what is normal.
    pub findings: Findings,
    pub(crate) matching: Matching,
}

impl Hits {
    /// What a step gave on its own, for a [`Summary`](crate::Summary) to count.
    pub fn new(table: RecordBatch, findings: Findings) -> Self {
        Self { table, findings, matching: Matching::default() }
    }
}

#[derive(Default)]
struct Known {
    /// The latest last.
    recent: Vec<Arc<Interval>>,
    configs: BTreeMap<Setting, Config>,
    most_unpowered_modules: usize,
    /// Whether HCAL data have been unpacked without a map.
    has_unmapped_data: bool,
}

/// Settings and conditions, ready for batches from any number of threads.
pub struct Reconstruction {
    settings: Settings,
    choice: Arc<Choice>,
    sources: Sources,
    /// If there are any, the batches are added to them, and give no hits.
    measurements: Vec<Measurement>,
    extra_hcal_feds: Vec<u16>,
    /// Whether HCAL goes without a map.
    is_unmapped: bool,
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
        let choice = Arc::new(choice::resolve(&mut settings)?);
        let extra_hcal_feds = settings.changes.extra_hcal_feds()?;
        let is_unmapped = settings.detectors.contains(&DetectorId::Hcal)
            && unmapped::is_unmapped(&settings, &choice, &sources);
        Ok(Self {
            settings,
            choice,
            sources,
            measurements: Vec::new(),
            extra_hcal_feds,
            is_unmapped,
            known: Mutex::default(),
        })
    }

    /// One with the same settings and conditions that takes the detectors of some measurements, and adds to those.
    pub(crate) fn measuring(&self, measurements: &[Measurement], choice: Arc<Choice>) -> Self {
        let detectors = measurements.iter().map(|own| own.detector).collect();
        Self {
            settings: Settings { detectors, ..self.settings.clone() },
            choice,
            sources: self.sources.clone(),
            measurements: measurements.to_vec(),
            extra_hcal_feds: self.extra_hcal_feds.clone(),
            is_unmapped: false,
            known: Mutex::default(),
        }
    }

    /// Its settings, with the detectors and the kept collections that its columns need.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Its conditions.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// Reconstructs a batch on `queue`. The events come back in order: in one piece, or in several if the run or the
    /// conditions change among them or the device has too little memory for all.
    pub fn run(&self, queue: &Queue, batch: &mut Batch) -> Result<Vec<Hits>> {
        let pieces = self.deliver(queue, batch, &self.to_host())?;
        Ok(pieces.into_iter().map(|(hits, _)| hits).collect())
    }

    /// Its own columns and cuts, as Arrow tables.
    pub(crate) fn to_host(&self) -> Delivery {
        Delivery { choice: self.choice.clone(), stays_on_device: false }
    }

    pub(crate) fn deliver(
        &self,
        queue: &Queue,
        batch: &mut Batch,
        delivery: &Delivery,
    ) -> Result<Vec<Delivered>> {
        self.prepare(batch);
        self.settings.detectors.iter().for_each(|detector| batch.check_crc(detector.feds()));
        self.run_by_interval(queue, batch, delivery, |_| Ok(()))
    }

    /// Whether one of its detectors has a fragment in `batch`.
    pub(crate) fn has_data_in(&self, batch: &mut Batch) -> bool {
        batch.give_to_hcal(&self.extra_hcal_feds);
        self.settings.detectors.iter().any(|detector| batch.fragments_of(detector.feds()).next().is_some())
    }

    /// Does what is to be done on the host before the chains run, but for the CRCs.
    fn prepare(&self, batch: &mut Batch) {
        batch.give_to_hcal(&self.extra_hcal_feds);
        batch.check_sync(&self.settings.detectors.iter().map(|detector| detector.feds()).collect::<Vec<_>>());
        if let Some(time) = self.settings.time {
            batch.set_missing_times(time);
        }
    }

    /// Does the same from the digis of an `earlier` job. With its conditions and settings, the hits are the same.
    pub(crate) fn run_stored(
        &self,
        queue: &Queue,
        mut stored: Stored,
        earlier: &Metadata,
        delivery: &Delivery,
    ) -> Result<Vec<Delivered>> {
        stored.ids.iter_mut().for_each(|id| id.time = id.time.or(self.settings.time));
        self.run_by_interval(queue, &stored, delivery, |config| {
            check_unpacking(earlier, config, &self.settings.detectors)
        })
    }

    fn run_by_interval(
        &self,
        queue: &Queue,
        events: &impl Events,
        delivery: &Delivery,
        check: impl Fn(&Config) -> Result<()>,
    ) -> Result<Vec<Delivered>> {
        let (ids, mut pieces, mut first) = (events.ids(), Vec::new(), 0);
        while first < ids.len() {
            let interval = self.interval(events, first)?;
            check(&interval.config)?;
            let end = self.end_of_piece(&interval, events, first);
            if end - first == ids.len() {
                interval.run_what_fits(queue, events, delivery, &mut pieces)?;
            } else {
                interval.run_what_fits(queue, &events.part(first..end), delivery, &mut pieces)?;
            }
            first = end;
        }
        Ok(pieces)
    }

    /// The configuration and the conditions that were used so far.
    pub fn metadata(&self) -> Metadata {
        let known = crate::lock(&self.known);
        Metadata::new(
            &self.settings,
            &self.choice,
            setting::by_name(&known.configs),
            self.sources.provenance(),
        )
    }

    /// The configurations so far, each named after all that it depends on.
    pub(crate) fn configurations(&self) -> BTreeMap<String, toml::Table> {
        setting::by_full_name(&crate::lock(&self.known).configs)
    }

    /// Where a preset that was asked for met real data of another era, and hits that a map would have given.
    pub(crate) fn alerts(&self) -> Vec<String> {
        let alerts: BTreeSet<_> =
            crate::lock(&self.known).configs.keys().filter_map(|own| own.alert()).collect();
        alerts.into_iter().chain(self.lack_of_map().filter(|_| unmapped::gives_hits(&self.choice))).collect()
    }

    /// That lack of a map, in a job that asks for no hits.
    pub(crate) fn warning(&self) -> Option<String> {
        self.lack_of_map().filter(|_| !unmapped::gives_hits(&self.choice))
    }

    fn lack_of_map(&self) -> Option<String> {
        crate::lock(&self.known).has_unmapped_data.then(|| unmapped::NOTE.into())
    }

    /// The most strip modules that had no power at one time.
    pub(crate) fn most_unpowered_modules(&self) -> usize {
        crate::lock(&self.known).most_unpowered_modules
    }

    /// Whether an event takes a preset that none has taken so far.
    pub(crate) fn takes_new_preset(&self, id: &EventId) -> bool {
        let known = crate::lock(&self.known);
        self.setting(id).is_ok_and(|new| known.configs.keys().all(|setting| setting.preset != new.preset))
    }

    fn setting(&self, id: &EventId) -> Result<Setting> {
        let id = &self.settings.in_run(id);
        let only_unpacks = self.is_unmapped && self.sources.is_empty();
        match Setting::of(id, &self.settings.changes, &self.sources, only_unpacks) {
            // Pedestals are measured alike in all eras, so a test stand's run needs none.
            Err(error) if !self.measurements.is_empty() && error.remedies() == [Remedy::Preset] => {
                let mut changes = self.settings.changes.clone();
                changes.preset = Some(Preset::Run3);
                Setting::of(id, &changes, &self.sources, false)
            }
            setting => setting,
        }
    }

    fn holds(&self, interval: &Interval, events: &impl Events, event: usize) -> bool {
        let id = &events.ids()[event];
        self.setting(id).is_ok_and(|setting| setting == interval.setting)
            && interval.validity.contains(moment(&self.settings.in_run(id)))
            && interval.has_data == events.has_data(event)
    }

    /// The first event after `first` that is of another run, or that the interval does not hold.
    fn end_of_piece(&self, interval: &Interval, events: &impl Events, first: usize) -> usize {
        let ids = events.ids();
        let is_alike = |event: usize| ids[event].run == ids[first].run && self.holds(interval, events, event);
        (first + 1..ids.len()).find(|&event| !is_alike(event)).unwrap_or(ids.len())
    }

    fn interval(&self, events: &impl Events, event: usize) -> Result<Arc<Interval>> {
        let mut known = crate::lock(&self.known);
        if let Some(interval) = known.recent.iter().find(|interval| self.holds(interval, events, event)) {
            return Ok(interval.clone());
        }
        let id = &events.ids()[event];
        let snapshot = self.sources.at(moment(&self.settings.in_run(id)));
        let (setting, has_data) = (self.setting(id)?, events.has_data(event));
        let interval =
            Interval::new(&self.settings, &self.measurements, setting, has_data, self.is_unmapped, &snapshot);
        let interval = Arc::new(interval?);
        known.has_unmapped_data |= self.is_unmapped && has_data[DetectorId::Hcal as usize];
        known.configs.insert(interval.setting, interval.config.clone());
        known.most_unpowered_modules = known.most_unpowered_modules.max(interval.unpowered_modules);
        if known.recent.len() == RECENT_INTERVALS {
            known.recent.remove(0);
        }
        known.recent.push(interval.clone());
        Ok(interval)
    }
}

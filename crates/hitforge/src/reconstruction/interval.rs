//! The chains for the events that share their settings and conditions.

use std::sync::{Arc, OnceLock};

use hitforge_conditions::{Snapshot, Validity};
use hitforge_detectors::pedestals::Measurement;
use hitforge_detectors::{Chain, Config, Description, Keep};
use hitforge_kernels::fault::Fault;
use hitforge_raw::EventId;
use hitforge_runtime::{Collections, Findings, NamedArrays, Queue, Settled};

use super::delivery::{Delivered, Delivery, OnDevice};
use super::events::{Events, HasData};
use super::setting::Setting;
use super::{Hits, Settings, absent, unmapped};
use crate::choice::catalogue;
use crate::error::Refusal;
use crate::matching::{Holes, Matching, Readout, Tally};
use crate::{DetectorId, Error, IN_DOUBT, Result, doubt, table};

pub(super) struct Interval {
    pub setting: Setting,
    pub has_data: HasData,
    pub config: Config,
    pub validity: Validity,
    /// One for each detector of the job.
    pub chains: Vec<Chain>,
    pub unpowered_modules: usize,
    detectors: Vec<DetectorId>,
    active: Vec<Active>,
    keep: Keep,
    /// Whether its chains add to measurements, and so must not run twice on an event.
    is_measuring: bool,
}

struct Active {
    detector: DetectorId,
    /// Its place among the chains.
    chain: usize,
    holes: OnceLock<Holes>,
}

impl Interval {
    /// Reads the conditions of the detectors that have data, but for an HCAL that `is_unmapped`.
    pub fn new(
        settings: &Settings,
        measurements: &[Measurement],
        setting: Setting,
        has_data: HasData,
        is_unmapped: bool,
        snapshot: &Snapshot,
    ) -> Result<Self> {
        let config = setting.config(&settings.changes)?;
        let is_active = |detector: DetectorId| has_data[detector as usize];
        let chains = chains(&settings.detectors, |detector| {
            if detector == DetectorId::Hcal && is_unmapped {
                return unmapped::chain(&config, settings.keep);
            }
            if let Some(own) = measurements.iter().find(|own| own.detector == detector && is_active(detector))
            {
                return Ok(own.chain(&config, snapshot)?);
            }
            let own = if is_active(detector) { snapshot } else { &absent::snapshot() };
            Ok((Description::get(detector).chain)(&config, settings.keep, own)?)
        })?;
        let active = settings.detectors.iter().enumerate().filter(|(_, own)| is_active(**own));
        let active =
            active.map(|(chain, &detector)| Active { detector, chain, holes: OnceLock::new() }).collect();
        let unpowered_modules = chains.iter().map(Chain::unpowered_modules).sum();
        if setting.is_real {
            snapshot.check_real_event()?;
        }
        let validity = snapshot.validity();
        Ok(Self {
            setting,
            has_data,
            config,
            validity,
            chains,
            unpowered_modules,
            detectors: settings.detectors.clone(),
            active,
            keep: settings.keep,
            is_measuring: !measurements.is_empty(),
        })
    }

    /// Runs events of one run, or their halves if memory runs out.
    pub fn run_what_fits(
        &self,
        queue: &Queue,
        events: &impl Events,
        delivery: &Delivery,
        pieces: &mut Vec<Delivered>,
    ) -> Result<()> {
        let count = events.ids().len();
        match self.run(queue, events, delivery) {
            Err(Error::Device(cause)) if cause.is_out_of_memory() && count > 1 && !self.is_measuring => {
                let mut halves = [0..count / 2, count / 2..count].into_iter();
                halves.try_for_each(|half| self.run_what_fits(queue, &events.part(half), delivery, pieces))
            }
            done => done.map(|piece| pieces.push(piece)),
        }
    }

    fn run(&self, queue: &Queue, events: &impl Events, delivery: &Delivery) -> Result<Delivered> {
        let (mut collections, findings) = Collections::settle(queue, &delivery.choice, |log, out| {
            events.run(&self.chains, queue, log, out)
        })?;
        self.select(queue, &mut collections, events.ids(), findings.faults.iter().copied())?;
        if !delivery.stays_on_device {
            return Ok((self.hits(events, collections.download(queue)?, findings), None));
        }
        queue.wait()?;
        let ids = collections.collections().map(|own| self.ids(own.name())).collect();
        Ok((self.hits(events, Vec::new(), findings), Some(OnDevice { collections, ids })))
    }

    /// Marks the hits that are in doubt, so that a cut sees the mark, and keeps what was chosen.
    pub fn select(
        &self,
        queue: &Queue,
        collections: &mut Settled,
        events: &[EventId],
        faults: impl Iterator<Item = Fault>,
    ) -> Result<()> {
        let wirings = self.active.iter().map(|own| self.chains[own.chain].wiring());
        collections.mark(queue, doubt::hits(events, faults, wirings), IN_DOUBT)?;
        Ok(collections.select(queue)?)
    }

    fn ids(&self, collection: &str) -> Arc<[u32]> {
        let entry = catalogue().iter().find(|entry| entry.name == collection);
        let place = self.detectors.iter().position(|&own| entry.is_some_and(|entry| entry.detector == own));
        self.chains[place.expect("a chain made the collection")].ids(collection)
    }

    /// Completes what the chains gave for events of one run.
    pub fn hits(&self, events: &impl Events, collections: NamedArrays, findings: Findings) -> Hits {
        let ids = events.ids();
        let tallies = self.active.iter().map(|Active { detector, chain, holes }| {
            let readout = |fed| Readout::of(fed, events.words_of(fed));
            let holes = || holes.get_or_init(|| Holes::find(*detector, &self.chains[*chain])).clone();
            (*detector, Tally::new(*detector, &findings, readout, holes))
        });
        let matching = Matching::of_run(ids[0].run, self.has_data, tallies);
        Hits { table: table::events(ids, self.keep, collections, &findings.faults), findings, matching }
    }
}

/// The chains of some detectors, whose conditions are loaded side by side. If records are missing, one message
/// names all of them.
fn chains(
    detectors: &[DetectorId],
    chain: impl Fn(DetectorId) -> Result<Chain> + Sync,
) -> Result<Vec<Chain>> {
    // The caller holds a lock. A thread pool's wait would take up other work, which may need that lock.
    let built: Vec<_> = std::thread::scope(|scope| {
        let chain = &chain;
        let spawn = |&detector| std::thread::Builder::new().spawn_scoped(scope, move || chain(detector));
        let threads: Vec<_> = detectors.iter().map(spawn).collect();
        let join = |thread: std::io::Result<std::thread::ScopedJoinHandle<_>>| {
            thread.map_err(Error::Thread)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect()
    });
    let (mut chains, mut complete) = (Vec::new(), Vec::new());
    let (mut records, mut without_nominal) = (Vec::new(), Vec::new());
    for (detector, chain) in detectors.iter().zip(built) {
        match chain {
            Err(Error::Conditions(hitforge_conditions::Error::Missing {
                records: all,
                without_nominal: some,
            })) => {
                records.extend(all);
                without_nominal.extend(some);
            }
            chain => {
                chains.push(chain?);
                complete.push(*detector);
            }
        }
    }
    let missing = hitforge_conditions::Error::Missing { records, without_nominal };
    match complete.len() {
        all if all == detectors.len() => Ok(chains),
        0 => Err(missing.into()),
        _ => Err(Refusal::Incomplete { missing, complete }.into()),
    }
}

//! The chains for the events that share their settings and conditions.

use std::sync::OnceLock;

use arrow_array::ArrayRef;
use hitforge_conditions::{Snapshot, Validity};
use hitforge_detectors::{Chain, Config, Description, Keep};
use hitforge_runtime::{Collections, Findings, Queue};

use super::events::{Events, HasData};
use super::setting::Setting;
use super::{Hits, Settings, absent};
use crate::error::Refusal;
use crate::matching::{Holes, Matching, Readout, Tally};
use crate::{DetectorId, Error, Result, doubt, table};

pub(super) struct Interval {
    pub setting: Setting,
    pub has_data: HasData,
    pub config: Config,
    pub validity: Validity,
    /// One for each detector of the job.
    pub chains: Vec<Chain>,
    pub unpowered_modules: usize,
    active: Vec<Active>,
    keep: Keep,
}

struct Active {
    detector: DetectorId,
    /// Its place among the chains.
    chain: usize,
    holes: OnceLock<Holes>,
}

impl Interval {
    /// Reads the conditions of the detectors that have data.
    pub fn new(
        settings: &Settings,
        setting: Setting,
        has_data: HasData,
        snapshot: &Snapshot,
    ) -> Result<Self> {
        let config = setting.config(&settings.changes)?;
        let is_active = |detector: DetectorId| has_data[detector as usize];
        let chains = chains(&settings.detectors, |detector| {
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
            active,
            keep: settings.keep,
        })
    }

    /// Runs events of one run, or their halves if memory runs out.
    pub fn run_what_fits(&self, queue: &Queue, events: &impl Events, pieces: &mut Vec<Hits>) -> Result<()> {
        let count = events.ids().len();
        match Collections::record(queue, |log, out| events.run(&self.chains, queue, log, out)) {
            Err(Error::Device(cause)) if cause.is_out_of_memory() && count > 1 => {
                let halves = [0..count / 2, count / 2..count];
                halves.into_iter().try_for_each(|half| self.run_what_fits(queue, &events.part(half), pieces))
            }
            done => done.map(|(collections, findings)| pieces.push(self.hits(events, collections, findings))),
        }
    }

    /// Completes what the chains gave for events of one run.
    pub fn hits(
        &self,
        events: &impl Events,
        mut collections: Vec<(&str, ArrayRef)>,
        findings: Findings,
    ) -> Hits {
        let ids = events.ids();
        doubt::mark(
            &mut collections,
            ids,
            &findings.faults,
            self.active.iter().map(|own| self.chains[own.chain].wiring()),
        );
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

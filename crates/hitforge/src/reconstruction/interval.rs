//! The chains for the events that share their settings and conditions.

use std::sync::{Arc, OnceLock};

use arrow_array::ArrayRef;
use hitforge_conditions::strip::UnpoweredModules;
use hitforge_conditions::{Snapshot, Validity};

use super::events::{Events, HasData};
use super::setting::Setting;
use super::{Hits, Settings, absent};
use crate::chain::{Chain, Keep};
use crate::columns::Collections;
use crate::config::Config;
use crate::device::Queue;
use crate::log::Findings;
use crate::matching::{Holes, Matching, Readout, Tally};
use crate::wiring::Wiring;
use crate::{Detector, Error, Result, doubt, table};

pub(super) struct Interval {
    pub setting: Setting,
    pub has_data: HasData,
    pub config: Config,
    pub validity: Validity,
    /// One for each detector of the job.
    pub chains: Vec<Box<dyn Chain>>,
    pub unpowered_modules: usize,
    /// The detectors that have data.
    active: Vec<Active>,
    keep: Keep,
}

struct Active {
    detector: Detector,
    /// Its place among the chains.
    chain: usize,
    wiring: Arc<Wiring>,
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
        let is_active = |detector: Detector| has_data[detector as usize];
        let chains = Detector::chains(&settings.detectors, |detector| match is_active(detector) {
            true => detector.chain(&config, settings.keep, snapshot),
            false => detector.chain(&config, settings.keep, &absent::snapshot()),
        })?;
        let mut active = Vec::new();
        let mut unpowered_modules = 0;
        for (chain, &detector) in settings.detectors.iter().enumerate().filter(|(_, own)| is_active(**own)) {
            active.push(Active {
                detector,
                chain,
                wiring: Wiring::new(detector, snapshot)?,
                holes: OnceLock::new(),
            });
            if detector == Detector::Strip {
                unpowered_modules = UnpoweredModules::count(snapshot)?;
            }
        }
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
            Err(Error::OutOfMemory { .. } | Error::Gpu(hitforge_cuda::Error::OutOfMemory)) if count > 1 => {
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
        doubt::mark(&mut collections, ids, &findings.faults, self.active.iter().map(|own| &*own.wiring));
        let tallies = self.active.iter().map(|Active { detector, chain, wiring, holes }| {
            let readout = |fed| Readout::of(fed, events.words_of(fed));
            let holes =
                || holes.get_or_init(|| Holes::find(*detector, wiring, &*self.chains[*chain])).clone();
            (*detector, Tally::new(*detector, &findings, readout, holes))
        });
        let matching = Matching::of_run(ids[0].run, self.has_data, tallies);
        Hits { table: table::events(ids, self.keep, collections, &findings.faults), findings, matching }
    }
}

//! Simulated events with their conditions and their truth, for the demo, round trips and benchmarks.
//!
//! A [`Simulation`] draws constants for every channel from a seed, and then makes any [`Event`] from its number
//! alone. So events can be made in any order and on any number of threads, and are the same on every machine.
//!
//! ```
//! use hitforge_sim::{Occupancy, Options, Simulation};
//!
//! let simulation = Simulation::new(Options { hcal: false, strip: false, ..Options::new(Occupancy::Standard) });
//! let (batch, truth) = simulation.batch(0..2);
//! assert_eq!((batch.len(), batch.fragments().len()), (2, 2 * 54));
//! assert!(truth[0].ecal.iter().any(|deposit| deposit.energy > 1.0));
//! ```
//!
//! The events have the sizes, noise and pile-up of real ones. They come from simple spectra, not from collisions.

mod closure;
pub mod ecal;
mod files;
pub mod hcal;
mod options;
mod random;
pub mod strip;
mod truth;

use std::ops::Range;

pub use closure::Closure;
pub use files::{CONDITIONS_FOLDER, EVENTS_FILE, TRUTH_FILE};
use hitforge_conditions::RecordSet;
use hitforge_kernels::clock::{self, CROSSINGS_PER_ORBIT};
use hitforge_kernels::fed::Header;
use hitforge_raw::{Batch, EventId};
pub use options::{Occupancy, Options, StripMode};
pub use random::Random;
use rayon::prelude::*;
pub use truth::{Crossing, Deposit, Truth};

/// When event 0 is taken: 1 July 2024, in seconds since 1970.
const START_SECONDS: u32 = 1_719_792_000;
const EVENTS_PER_SECOND: u64 = 1000;
const EVENTS_PER_LUMI: u64 = 23_310;

trait Detector: Send + Sync {
    fn add_conditions(&self, records: &mut RecordSet);

    /// Adds its fragments and its truth to `event`.
    fn add_event(&self, random: &mut Random, event: &mut Event);
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Its run, number, bunch crossing and time.
    pub id: EventId,
    /// Each FED's words, from its header to its trailer.
    pub fragments: Vec<Vec<u64>>,
    /// What the triggered crossing left in the detectors.
    pub truth: Truth,
}

impl Event {
    pub fn push_to(&self, batch: &mut Batch) {
        batch.push_event(self.id, self.fragments.iter().map(|words| (Header(words[0]).source_id(), words)));
    }
}

pub struct Simulation {
    seed: u64,
    /// Each has a name for its random numbers, which so do not depend on the other detectors.
    detectors: Vec<(&'static str, Box<dyn Detector>)>,
}

impl Simulation {
    /// Draws the constants of the chosen detectors.
    pub fn new(options: Options) -> Self {
        type Build = fn(Options, &mut Random) -> Box<dyn Detector>;
        let all: &[(&str, bool, Build)] = &[
            ("ecal", options.ecal, |options, random| Box::new(ecal::Ecal::new(options.occupancy, random))),
            ("hcal", options.hcal, |options, random| Box::new(hcal::Hcal::new(options.occupancy, random))),
            ("strip", options.strip, |options, random| Box::new(strip::Tracker::new(options, random))),
        ];
        let chosen = all.par_iter().filter(|(_, chosen, _)| *chosen);
        let detectors = chosen
            .map(|&(name, _, build)| (name, build(options, &mut Random::new(options.seed, name, 0))))
            .collect();
        Self { seed: options.seed, detectors }
    }

    /// The constants that the events are made with, valid for all of them.
    pub fn conditions(&self) -> RecordSet {
        let mut records = RecordSet::new("simulation");
        records.set_preset("run3");
        self.detectors.iter().for_each(|(_, detector)| detector.add_conditions(&mut records));
        records
    }

    /// The event with this index, from 0. Its event number is one more.
    pub fn event(&self, index: u64) -> Event {
        let number = index + 1;
        let seconds = START_SECONDS + (index / EVENTS_PER_SECOND) as u32;
        let microseconds = index % EVENTS_PER_SECOND * (1_000_000 / EVENTS_PER_SECOND);
        let id = EventId {
            bunch_crossing: 1 + Random::new(self.seed, "trigger", number).below(CROSSINGS_PER_ORBIT.into())
                as u16,
            time: Some(clock::join([seconds, microseconds as u32])),
            ..EventId::new(1, 1 + (index / EVENTS_PER_LUMI) as u32, number)
        };
        let mut event = Event { id, fragments: Vec::new(), truth: Truth::default() };
        for (name, detector) in &self.detectors {
            detector.add_event(&mut Random::new(self.seed, name, number), &mut event);
        }
        event
    }

    /// The events with these indices, made in parallel.
    pub fn events(&self, indices: Range<u64>) -> Vec<Event> {
        indices.into_par_iter().map(|index| self.event(index)).collect()
    }

    /// The same as a batch, and each event's truth.
    pub fn batch(&self, indices: Range<u64>) -> (Batch, Vec<Truth>) {
        let mut batch = Batch::new();
        let events = self.events(indices);
        events.iter().for_each(|event| event.push_to(&mut batch));
        (batch, events.into_iter().map(|event| event.truth).collect())
    }
}

pub fn fed_header(fed: u16, id: EventId) -> Header {
    let header = Header::new(hitforge_kernels::fed::FedId::from_bits(fed));
    header.with_l1_id(id.event as u32).with_bunch_crossing(id.bunch_crossing)
}

//! What some event files hold, and which FEDs in them are damaged.
//!
//! It needs no conditions. The checks are the unpackers' own, run without an electronics map, so they reach as far as
//! the data describe themselves: every ECAL block, every HCAL board and every strip channel.
//!
//! ```no_run
//! use hitforge_tools::inspect::Inspection;
//! use hitforge_raw::Input;
//!
//! let report = Inspection::new(Input::resolve(["RAW.root"])?).run(|_| std::ops::ControlFlow::Continue(()))?;
//! println!("{} events from {} FEDs", report.events, report.feds.len());
//! # Ok::<_, hitforge::Error>(())
//! ```

mod checks;
mod report;
mod tally;
mod text;

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hitforge::job::{Progress, default_threads};
use hitforge::{Device, Error, Result};
use hitforge_raw::{Batch, Input, Load, Loader, Options, Reader};
use hitforge_runtime::ordered;
pub use report::{FaultKind, FaultPlace, File, Report, Run, Subdetector};
use tally::Tally;

/// The fragments that a thread checks at a time. More would push them out of the cache.
const BATCH_BYTES: u64 = 2 << 20;

#[derive(Clone, Debug)]
pub struct Inspection {
    pub inputs: Vec<Input>,
    /// Which of their events to take. Damage in a file is always passed, and goes in [`Report::lost`].
    pub reading: Options,
    /// The threads that read and check. One for each available core by default.
    pub threads: NonZeroUsize,
    /// How many faults to list one by one, errors before warnings. All are counted.
    pub max_faults: usize,
}

impl Inspection {
    pub fn new(inputs: Vec<Input>) -> Self {
        let threads = default_threads();
        Self { inputs, reading: Options::default(), threads, max_faults: 100_000 }
    }

    /// Reads and checks the events. `watch` is called as they are done, and can stop the inspection.
    pub fn run(&self, mut watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Report> {
        let reader = Reader::new(self.inputs.clone(), Options { salvage: true, ..self.reading.clone() })?;
        let loader = Arc::new(Mutex::new(Loader::new(reader)));
        let shared = loader.clone();
        let loads = std::iter::from_fn(move || lock(&shared).load(BATCH_BYTES));
        let worker = |_| {
            let queue = Device::cpu().queue()?;
            let mut batch = Batch::new();
            Ok(move |load: Load| {
                let mut lost = Vec::new();
                load.read(&mut batch, &mut lost)?;
                Ok::<_, Error>((checks::run(&queue, &mut batch)?, lost))
            })
        };
        let workers = (0..self.threads.get()).map(worker).collect::<Result<_>>()?;

        let mut tally = Tally::new(self.max_faults);
        for done in ordered::map(loads, workers).map_err(Error::Thread)? {
            let (checked, lost) = done?;
            tally.add(checked, lost);
            let progress =
                Progress { events: tally.events(), expected_events: lock(&loader).estimated_events() };
            if watch(progress).is_break() {
                return Err(Error::Interrupted);
            }
        }
        Ok(tally.report(&lock(&loader).reader()))
    }
}

fn lock(loader: &Mutex<Loader>) -> MutexGuard<'_, Loader> {
    loader.lock().unwrap_or_else(PoisonError::into_inner)
}

//! What some event files hold, and which FEDs in them are damaged.
//!
//! It needs no conditions. The checks are the unpackers' own, run without an electronics map, so they reach as far as
//! the data describe themselves: every ECAL block, every HCAL board and every strip channel.
//!
//! ```no_run
//! use hitforge::inspect::Inspection;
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
use std::sync::{Arc, Mutex};

use checks::Checks;
use hitforge_raw::{Batch, Input, Options, Reader};
pub use report::{FaultKind, FaultPlace, File, Report, Run, Subdetector};
use tally::Tally;

use crate::job::feed::{RawFeed, RawLoad};
use crate::job::{CPU_BATCH_BYTES, Progress, ordered};
use crate::{Device, Error, Result, lock};

/// What to inspect.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// The event files.
    pub inputs: Vec<Input>,
    /// Which of their events to take. Damage in a file is always passed, and goes in [`Report::lost`].
    pub reading: Options,
    /// The threads that read and check. One for each available core by default.
    pub threads: NonZeroUsize,
    /// How many faults to list one by one, errors before warnings. All are counted.
    pub max_faults: usize,
}

impl Inspection {
    /// An inspection of all events of `inputs`.
    pub fn new(inputs: Vec<Input>) -> Self {
        let threads = crate::job::default_threads();
        Self { inputs, reading: Options::default(), threads, max_faults: 100_000 }
    }

    /// Reads and checks the events. `watch` is called as they are done, and can stop the inspection.
    pub fn run(&self, mut watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Report> {
        let reader = Reader::new(self.inputs.clone(), Options { salvage: true, ..self.reading.clone() })?;
        let feed = Arc::new(Mutex::new(RawFeed::new(reader)));
        let shared = feed.clone();
        let loads = std::iter::from_fn(move || lock(&shared).load(CPU_BATCH_BYTES));
        let checks = Arc::new(Checks::new()?);
        let worker = |_| {
            let (checks, queue, mut batch) = (checks.clone(), Device::cpu().queue()?, Batch::new());
            Ok(move |load: RawLoad| {
                let mut lost = Vec::new();
                load.read(&mut batch, &mut lost)?;
                Ok((checks.run(&queue, &mut batch)?, lost))
            })
        };
        let workers = (0..self.threads.get()).map(worker).collect::<Result<_>>()?;

        let mut tally = Tally::new(self.max_faults);
        for done in ordered::map(loads, workers)? {
            let (checked, lost) = done?;
            tally.add(checked, lost);
            let progress =
                Progress { events: tally.events(), expected_events: lock(&feed).reader.estimated_events() };
            if watch(progress).is_break() {
                return Err(Error::Interrupted);
            }
        }
        Ok(tally.report(&lock(&feed).reader))
    }
}

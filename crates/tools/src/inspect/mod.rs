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

mod attendance;
mod checks;
mod dump;
mod faults;
mod kind;
mod report;
mod tally;
mod text;

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use hitforge::job::{Progress, default_threads};
use hitforge::{Device, Result};
pub use hitforge_kernels::fed::FedId;
use hitforge_raw::{Batch, Input, Load, Options, Reader};
pub use report::{FaultKind, FaultPlace, File, Report, Run, Subdetector};
use tally::Tally;

use crate::reading;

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
    pub fn run(&self, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Report> {
        self.inspect(None, |_| Ok(()), watch)
    }

    /// The same, and gives `print` the words that each event has of one FED, with its header and trailer decoded.
    pub fn dump(&self, fed: FedId, print: impl FnMut(String) -> Result<()>) -> Result<Report> {
        self.inspect(Some(fed), print, |_| ControlFlow::Continue(()))
    }

    fn inspect(
        &self,
        dumped: Option<FedId>,
        mut print: impl FnMut(String) -> Result<()>,
        watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Report> {
        let reader = Reader::new(self.inputs.clone(), Options { salvage: true, ..self.reading.clone() })?;
        let worker = || {
            let queue = Device::cpu().queue()?;
            let mut batch = Batch::new();
            Ok(move |load: Load| {
                let mut lost = Vec::new();
                let whereabouts = load.examine(&mut batch, &mut lost)?;
                let events = checks::run(&queue, &mut batch, whereabouts)?;
                let dump = |(event, checked)| Some(dump::text(&batch, event, checked, dumped?));
                let dumps = events.iter().enumerate().filter_map(dump).collect();
                Ok(Done { events, dumps, lost })
            })
        };
        let mut tally = Tally::new(self.max_faults);
        let take = |done: Done| {
            done.dumps.into_iter().try_for_each(&mut print)?;
            done.events.into_iter().for_each(|event| tally.add(event));
            tally.lost.extend(done.lost);
            Ok(tally.events)
        };
        let finished = reading::in_order(reader, self.threads, worker, take, watch)?;
        Ok(tally.report(finished))
    }
}

/// What a thread makes of a batch.
struct Done {
    events: Vec<checks::Checked>,
    dumps: Vec<String>,
    lost: Vec<String>,
}

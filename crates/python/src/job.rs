//! Whole jobs: streamed, written, and simulated.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use hitforge::Detector;
use hitforge::job::Progress;
use hitforge::raw::{Input, Options, Pick, Selection};
use hitforge_sim::Simulation;
use pyo3::prelude::*;

use crate::error::{Failure, Result, usage};
use crate::outcome::describe;
use crate::settings::{Device, Reconstruction, parse_detectors};
use crate::table::Table;

/// The fields of `hitforge.Job` that say which events to take, and how to run.
#[derive(FromPyObject)]
struct Fields {
    inputs: Vec<PathBuf>,
    skip: u64,
    events: Option<u64>,
    pick: Option<Vec<String>>,
    pick_file: Option<PathBuf>,
    lumi_mask: Option<PathBuf>,
    raw_label: Option<String>,
    salvage: bool,
    strict: bool,
    threads: Option<NonZeroUsize>,
    batch_size: Option<u32>,
}

impl Fields {
    fn selection(&self) -> Result<Selection> {
        let parse = |text: &String| text.parse::<Pick>().map_err(usage);
        let picks = self.pick.as_ref().map(|texts| texts.iter().map(parse).collect()).transpose()?;
        let filters = Selection::read(self.lumi_mask.as_deref(), picks, self.pick_file.as_deref())?;
        Ok(Selection { skip: self.skip, limit: self.events, ..filters })
    }
}

/// A job whose inputs have been found.
#[pyclass(frozen)]
pub struct Job(hitforge::Job);

#[pymethods]
impl Job {
    /// `entries` limits each input to a range of its events.
    #[new]
    fn new(
        py: Python<'_>,
        fields: Fields,
        reconstruction: &Reconstruction,
        device: &Device,
        entries: Option<(u64, u64)>,
    ) -> Result<Self> {
        py.detach(|| {
            let mut job = hitforge::Job::new(
                Input::resolve(&fields.inputs)?,
                reconstruction.0.clone(),
                device.0.clone(),
            );
            job.reading = Options {
                selection: fields.selection()?,
                entries: entries.map(|(first, end)| first..end),
                raw_label: fields.raw_label,
                salvage: fields.salvage,
                ..Options::default()
            };
            job.strict = fields.strict;
            job.threads = fields.threads.unwrap_or(job.threads);
            job.batch_bytes = fields.batch_size.map(|mebibytes| u64::from(mebibytes) << 20);
            job.root = Some(crate::root::UPROOT);
            Ok(Self(job))
        })
    }

    /// Starts it.
    fn stream(&self, py: Python<'_>) -> Result<Stream> {
        Ok(Stream(Mutex::new(py.detach(|| self.0.stream())?)))
    }

    /// Runs it into a file, and returns the outcome.
    fn write(&self, py: Python<'_>, path: PathBuf, progress: Py<PyAny>) -> Result<String> {
        Ok(describe(&watched(py, &progress, |watch| self.0.write(&path, watch))?))
    }
}

/// Does `work` without the GIL. It reports to `progress`, and stops at an exception from that or from a signal.
fn watched<T: Send, E: Into<Failure> + Send>(
    py: Python<'_>,
    progress: &Py<PyAny>,
    work: impl FnOnce(&mut dyn FnMut(Progress) -> ControlFlow<()>) -> std::result::Result<T, E> + Send,
) -> Result<T> {
    let mut raised = None;
    let done = py.detach(|| {
        work(&mut |Progress { events, expected_events }| {
            let call = |py: Python<'_>| {
                py.check_signals().and_then(|()| progress.call1(py, (events, expected_events)).map(drop))
            };
            raised = raised.take().or_else(|| Python::attach(call).err());
            if raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    });
    raised.map_or_else(|| done.map_err(Into::into), |exception| Err(exception.into()))
}

/// A running job. Dropping it stops the job.
#[pyclass(frozen)]
pub struct Stream(Mutex<hitforge::job::Stream>);

impl Stream {
    fn lock(&self) -> MutexGuard<'_, hitforge::job::Stream> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Stream {
    /// A table with the columns and no event.
    fn empty(&self, py: Python<'_>) -> Table {
        py.detach(|| Table(RecordBatch::new_empty(self.lock().schema())))
    }

    /// The next events, and about how many there will be in all.
    fn advance(&self, py: Python<'_>) -> Result<Option<(Table, u64)>> {
        py.detach(|| {
            let mut stream = self.lock();
            Ok(stream.next().transpose()?.map(|table| (Table(table), stream.progress().expected_events)))
        })
    }

    /// The outcome so far.
    fn outcome(&self, py: Python<'_>) -> String {
        py.detach(|| describe(&self.lock().outcome()))
    }
}

/// The event files that a name stands for, each with the reason if it cannot be read.
#[pyfunction]
pub fn resolve(py: Python<'_>, name: PathBuf) -> Vec<(PathBuf, Option<String>)> {
    let found = py.detach(|| Input::survey(&name));
    found.into_iter().map(|(path, input)| (path, input.err().map(|error| error.to_string()))).collect()
}

/// The number of events in the files that a name stands for.
#[pyfunction]
pub fn count_events(py: Python<'_>, name: PathBuf, raw_label: Option<&str>) -> Result<u64> {
    py.detach(|| {
        Input::resolve([name])?.iter().map(|input| Ok(hitforge::job::count_events(input, raw_label)?)).sum()
    })
}

/// Writes simulated events, with their conditions and their truth.
#[pyfunction]
pub fn simulate(
    py: Python<'_>,
    folder: PathBuf,
    expected_events: u64,
    seed: Option<u64>,
    occupancy: &str,
    detectors: Vec<String>,
    progress: Py<PyAny>,
) -> Result<()> {
    let detectors = parse_detectors(&detectors)?;
    let [ecal, hcal, strip] = Detector::ALL.map(|detector| detectors.contains(&detector));
    let seed = seed.unwrap_or(hitforge_sim::Options::default().seed);
    let options =
        hitforge_sim::Options { seed, occupancy: occupancy.parse().map_err(usage)?, ecal, hcal, strip };
    watched(py, &progress, |watch| {
        Simulation::new(options)
            .write(&folder, expected_events, |events| watch(Progress { events, expected_events }))
    })
}

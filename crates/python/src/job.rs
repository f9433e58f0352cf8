//! Whole jobs: streamed, written, and simulated.

use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::ControlFlow;
use std::path::PathBuf;

use hitforge::DetectorId;
use hitforge::job::{Extraction, Progress, thread_pool};
use hitforge::output::HitsFile;
use hitforge_raw::{Input, Options, Pick, Selection};
use hitforge_sim::Simulation;
use hitforge_tools::extract::RawExtraction;
use pyo3::prelude::*;

use crate::dataset::Part;
use crate::error::{Result, usage};
use crate::outcome::{describe, describe_pedestals};
use crate::settings::{Device, Reconstruction, parse_detectors};
use crate::stream::Stream;

/// The fields of `hitforge.Job` that say which events to take, and how to run.
#[derive(FromPyObject)]
pub struct Fields {
    inputs: Vec<PathBuf>,
    skip: u64,
    events: Option<u64>,
    pick: Option<Vec<String>>,
    pick_file: Option<PathBuf>,
    lumi_mask: Option<PathBuf>,
    raw_label: Option<String>,
    from_digis: bool,
    products: Vec<String>,
    salvage: bool,
    strict: bool,
    threads: Option<NonZeroUsize>,
    batch_size: Option<u32>,
}

impl Fields {
    pub fn selection(&self) -> Result<Selection> {
        let parse = |text: &String| text.parse::<Pick>().map_err(usage);
        let picks = self.pick.as_ref().map(|texts| texts.iter().map(parse).collect()).transpose()?;
        let filters = Selection::read(self.lumi_mask.as_deref(), picks, self.pick_file.as_deref())?;
        Ok(Selection { skip: self.skip, limit: self.events, ..filters })
    }

    fn options(&self) -> Result<Options> {
        let raw_label = self.raw_label.clone();
        Ok(Options { selection: self.selection()?, raw_label, salvage: self.salvage, ..Options::default() })
    }

    pub fn extraction(self) -> Result<Extraction> {
        let mut extraction = Extraction::new(Input::resolve(&self.inputs)?);
        extraction.reading = self.options()?;
        extraction.products = self.products;
        extraction.threads = self.threads.unwrap_or(extraction.threads);
        extraction.root = Some(crate::root::UPROOT);
        Ok(extraction)
    }

    pub fn raw_extraction(self) -> Result<RawExtraction> {
        let mut extraction = RawExtraction::new(Input::resolve(&self.inputs)?);
        extraction.reading = self.options()?;
        extraction.threads = self.threads.unwrap_or(extraction.threads);
        Ok(extraction)
    }
}

/// A job whose inputs have been found.
#[pyclass(frozen)]
pub struct Job(hitforge::Job);

#[pymethods]
impl Job {
    #[new]
    fn new(
        py: Python<'_>,
        fields: Fields,
        reconstruction: &Reconstruction,
        device: &Device,
        part: Option<Part>,
    ) -> Result<Self> {
        py.detach(|| {
            let mut job = hitforge::Job::new(
                Input::resolve(&fields.inputs)?,
                reconstruction.0.clone(),
                device.0.clone(),
            );
            job.reading = fields.options()?;
            job.from_digis = fields.from_digis;
            job.products = fields.products;
            job.strict = fields.strict;
            if let Some(part) = part {
                part.apply(&mut job);
            }
            job.threads = fields.threads.unwrap_or(job.threads);
            job.batch_bytes = fields.batch_size.map(|mebibytes| u64::from(mebibytes) << 20);
            job.root = Some(crate::root::UPROOT);
            Ok(Self(job))
        })
    }

    /// Starts it.
    fn stream(&self, py: Python<'_>) -> Result<Stream> {
        Ok(Stream::new(py.detach(|| self.0.stream())?))
    }

    /// Starts it, and leaves the collections on the device.
    fn stream_on_device(&self, py: Python<'_>) -> Result<Stream> {
        Ok(Stream::new(py.detach(|| self.0.stream_on_device())?))
    }

    /// Sums its hits into a file, and returns the outcome.
    fn sum(&self, py: Python<'_>, path: PathBuf, by: Option<&str>, progress: Py<PyAny>) -> Result<String> {
        let by = by.map(str::parse).transpose()?;
        Ok(describe(&watched(py, &progress, |watch| self.0.sum(&path, by, watch))?))
    }

    /// Measures pedestals into a conditions folder, and returns the outcome.
    fn pedestals(
        &self,
        py: Python<'_>,
        folder: PathBuf,
        status: bool,
        progress: Py<PyAny>,
    ) -> Result<String> {
        let wishes = hitforge::pedestals::Wishes { status };
        Ok(describe_pedestals(&watched(py, &progress, |watch| self.0.pedestals(&folder, wishes, watch))?))
    }

    /// Runs it into a file, and returns the outcome.
    fn write(&self, py: Python<'_>, path: PathBuf, progress: Py<PyAny>) -> Result<String> {
        Ok(describe(&watched(py, &progress, |watch| self.0.write(&path, watch))?))
    }
}

/// Does `work` without the GIL. It reports to `progress`, and stops at an exception from that or from a signal.
pub fn watched<T: Send>(
    py: Python<'_>,
    progress: &Py<PyAny>,
    work: impl FnOnce(&mut dyn FnMut(Progress) -> ControlFlow<()>) -> hitforge::Result<T> + Send,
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

/// The number of events in the files that some names stand for.
#[pyfunction]
pub fn count_events(py: Python<'_>, names: Vec<PathBuf>, raw_label: Option<&str>) -> Result<u64> {
    let count = |input: &Input| Ok(hitforge::job::index(input, raw_label, NonZeroU64::MAX)?.events);
    py.detach(|| Input::resolve(names)?.iter().map(count).sum())
}

/// Checks an output against its checksums, and says whether it has any.
#[pyfunction]
pub fn verify(py: Python<'_>, path: PathBuf) -> Result<bool> {
    Ok(py.detach(|| HitsFile::open(&path)?.verify())?)
}

/// Writes simulated events, with their conditions and their truth.
#[pyfunction]
#[allow(clippy::too_many_arguments, reason = "they are Python's")]
pub fn simulate(
    py: Python<'_>,
    folder: PathBuf,
    expected_events: u64,
    seed: Option<u64>,
    occupancy: &str,
    strip_mode: &str,
    detectors: Vec<String>,
    progress: Py<PyAny>,
) -> Result<()> {
    let detectors = parse_detectors(&detectors)?;
    let [ecal, hcal, strip] = DetectorId::ALL.map(|detector| detectors.contains(&detector));
    let seed = seed.unwrap_or(hitforge_sim::Options::default().seed);
    let occupancy = occupancy.parse().map_err(usage)?;
    let strip_mode = strip_mode.parse().map_err(usage)?;
    let options = hitforge_sim::Options { seed, occupancy, ecal, hcal, strip, strip_mode };
    watched(py, &progress, |watch| {
        thread_pool(None)?
            .install(|| Simulation::new(options))
            .write(&folder, expected_events, |events| watch(Progress { events, expected_events }))
    })
}

//! A whole job: from event files to a stream of tables, or to a file.
//!
//! Each thread takes the next part of the input, reads it, reconstructs it on a queue of its own, and encodes it. The
//! parts then leave in the input's order. Only a few exist at a time, so memory does not grow with the input, and on a
//! GPU the copies and kernels of different threads overlap.

mod digi_feed;
mod extraction;
mod feed;
mod pedestals;
mod run;
mod start_from;
mod stream;
mod suggestion;
mod sum;
mod threads;
mod verdict;
mod worker;

use std::fs::File;
use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

pub use extraction::{Extracted, Extraction};
use hitforge_raw::{Batch, Cause, Handle, Index, Input, Loader, Options, Reader, Selection, products};
use hitforge_runtime::Choice;
pub use run::{Outcome, Progress};
use run::{Run, Start};
pub use stream::{Events, Stream};
pub use threads::thread_pool;
use worker::Unpacked;

use crate::output::{
    ArrowFile, Destination, Format, HitsFile, Kind, Packer, ParquetFile, RootFile, RootLibrary, Sink,
};
use crate::{Device, Error, Reconstruction, Result};

/// The fragments in a CPU's batch: one standard event. More would push the work out of the cache.
const CPU_BATCH_BYTES: u64 = 2 << 20;
/// The fragments in a GPU's batch. With a few batches under way, that fills the card.
const GPU_BATCH_BYTES: u64 = 16 << 20;
/// The same for a job without the clusters' lists, or of sums. Its results are small, so launches and waits set the pace.
const SLIM_GPU_BATCH_BYTES: u64 = 32 << 20;
/// The most in a batch when writing those lists to Parquet. Encoding then sets the pace, and small batches share it out more evenly.
const PARQUET_BATCH_BYTES: u64 = 8 << 20;
/// The fragments that make one row group of Parquet, once a job is under way.
const ROW_GROUP_BYTES: u64 = 32 << 20;

/// What to read, how to reconstruct it, and where to run.
#[derive(Clone)]
pub struct Job {
    /// The event files: all RAW, or all with digis, as outputs or EDM files.
    pub inputs: Vec<Input>,
    /// Which of their events to take.
    pub reading: Options,
    /// Whether to start from the digis of EDM files that have RAW data too.
    pub from_digis: bool,
    /// The digis to take from EDM files in place of the standard ones, each as `[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]`.
    /// A job that names any starts from digis.
    pub products: Vec<String>,
    /// The settings and conditions. Jobs that share them load the conditions once.
    pub reconstruction: Arc<Reconstruction>,
    /// Where the kernels run.
    pub device: Device,
    /// The threads that read, drive the device and encode. One for each available core by default.
    pub threads: NonZeroUsize,
    /// The bytes of fragments that the kernels get at a time, if not the device's default. No result depends on it.
    pub batch_bytes: Option<u64>,
    /// Whether to fail at the first fault that loses data or puts hits in doubt, and if a detector has no data.
    pub strict: bool,
    /// Whether it is one of several jobs that share a dataset. What it has no use for is then only
    /// [listed](Outcome::unused), since another may need it.
    pub is_part: bool,
    /// What writes an output whose name ends in `.root`.
    pub root: Option<RootLibrary>,
}

impl Job {
    /// A job over all events of `inputs`, with default options.
    pub fn new(inputs: Vec<Input>, reconstruction: impl Into<Arc<Reconstruction>>, device: Device) -> Self {
        Self {
            inputs,
            reading: Options::default(),
            from_digis: false,
            products: Vec::new(),
            reconstruction: reconstruction.into(),
            device,
            threads: default_threads(),
            batch_bytes: None,
            strict: false,
            is_part: false,
            root: None,
        }
    }

    /// The bytes of fragments in a batch.
    pub fn batch_size(&self) -> u64 {
        self.batch_size_for(&self.reconstruction.to_host().choice)
    }

    fn batch_size_for(&self, choice: &Choice) -> u64 {
        self.batch_bytes.unwrap_or(match (self.device.is_gpu(), is_slim(choice)) {
            (false, _) => CPU_BATCH_BYTES,
            (true, false) => GPU_BATCH_BYTES,
            (true, true) => SLIM_GPU_BATCH_BYTES,
        })
    }

    /// Reads all the job's events into memory, as batches of about `bytes`, or of one event each for 0.
    pub fn batches(&self, bytes: u64) -> Result<Vec<Batch>> {
        let mut loader = Loader::new(feed::reader(self)?);
        let mut batches = Vec::new();
        while let Some(load) = loader.load(bytes) {
            let mut batch = Batch::new();
            load.read(&mut batch, &mut Vec::new())?;
            batches.extend((!batch.is_empty()).then_some(batch));
        }
        Ok(batches)
    }

    /// Runs the job into a file whose name ends in `.parquet`, `.arrow` or `.root`. The file appears only if the job
    /// succeeds, and replaces only an earlier output. `watch` is called as events are written, and can stop the job.
    pub fn write(&self, path: &Path, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Outcome> {
        let format = Format::of_name(path, self.root)?;
        let (destination, file) = self.create(path, format.kind())?;
        let delivery = self.reconstruction.to_host();
        let start = match format {
            Format::Parquet if is_slim(&delivery.choice) => Start::new(self, ROW_GROUP_BYTES, delivery)?,
            Format::Parquet => {
                let batch_bytes = self.batch_bytes.or(Some(self.batch_size().min(PARQUET_BATCH_BYTES)));
                Start::new(&Self { batch_bytes, ..self.clone() }, ROW_GROUP_BYTES, delivery)?
            }
            _ => Start::new(self, 0, delivery)?,
        };
        let schema = start.schema();
        let outcome = match format {
            Format::Parquet => {
                let (sink, packer) = ParquetFile::new(file, path, &schema)?;
                drain(start.run(packer)?, sink, watch)?
            }
            Format::Arrow => {
                let schema = self.reconstruction.metadata().attach(&schema);
                let (sink, packer) = ArrowFile::new(file, path, &schema)?;
                drain(start.run(packer)?, sink, watch)?
            }
            Format::Root(library) => {
                let sink = RootFile::new(library, file, path, &schema)?;
                drain(start.run(Unpacked)?, sink, watch)?
            }
        };
        destination.commit()?;
        Ok(outcome)
    }

    /// The first event of one of its inputs, whichever events it has chosen.
    fn first_event(&self, input: &Input) -> Option<Result<Handle, hitforge_raw::Error>> {
        let options = Options { raw_label: self.reading.raw_label.clone(), ..Options::default() };
        Reader::new(vec![input.clone()], options).ok()?.next()
    }

    /// Starts an output, which must be none of the files that the job reads.
    fn create(&self, path: &Path, kind: Kind) -> Result<(Destination, File)> {
        let conditions = self.reconstruction.sources().files();
        let inputs = self.inputs.iter().map(|input| input.path.as_path());
        Ok(Destination::create(path, kind, inputs.chain(conditions.iter().map(AsRef::as_ref)))?)
    }
}

/// What the user should know about the inputs, once `selection` has admitted so many `events`. For a part of a dataset, it
/// leaves out what another part may make good.
pub fn input_warnings(inputs: &[Input], selection: &Selection, events: u64, is_part: bool) -> Vec<String> {
    let mut warnings: Vec<_> = repeated_inputs(inputs).collect();
    if let Some((count, first)) = selection.repeats.found() {
        warnings.push(format!(
            "{count} of the real events came again, and were passed over; the first is {first}"
        ));
    }
    if let Some(picks) = selection.picks.as_ref().filter(|_| !is_part)
        && let Some(first) = picks.missing().next()
    {
        let count = picks.missing().count();
        warnings.push(format!("{count} of the picked events were not found; the first is {first}"));
    }
    if events == 0 && !is_part {
        warnings.push("no event was selected".to_owned());
    }
    warnings
}

/// A warning for each.
fn repeated_inputs(inputs: &[Input]) -> impl Iterator<Item = String> {
    let repeated = inputs.iter().filter(|input| input.repeats > 0);
    repeated
        .map(|input| format!("{} was named {} times, and read once", input.path.display(), input.repeats + 1))
}

/// Whether a choice lacks the bulk of an output: the lists of the strips' clusters, and their digis.
fn is_slim(choice: &Choice) -> bool {
    !choice.needs(&["SiStripCluster"], &["adcs"]) && !choice.has(&["SiStripDigi"])
}

/// A thread for each available core.
pub fn default_threads() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// Counts the events of an input, and marks each `stretch` of them, so that jobs can share it out.
pub fn index(input: &Input, raw_label: Option<&str>, stretch: NonZeroU64) -> Result<Index> {
    if input.format.is_table() {
        digi_feed::index(&HitsFile::open(&input.path)?, stretch)
    } else {
        Index::of(input, raw_label, stretch).or_else(|error| match error.cause {
            Cause::NoRaw(_) if raw_label.is_none() => {
                let events = products::count_events_with_digis(input).ok().flatten().ok_or(error)?;
                Ok(Index { events, ..Index::default() })
            }
            _ => Err(error.into()),
        })
    }
}

/// Gives each block of a job to `take`.
fn follow<P: Packer>(
    mut run: Run<P>,
    mut take: impl FnMut(P::Block) -> Result<()>,
    mut watch: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Outcome> {
    while let Some(block) = run.next() {
        take(block?)?;
        if watch(run.progress()).is_break() {
            return Err(Error::Interrupted);
        }
    }
    Ok(run.outcome())
}

fn drain<P: Packer>(
    run: Run<P>,
    mut sink: impl Sink<P::Block>,
    watch: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Outcome> {
    let outcome = follow(run, |block| sink.write(block), watch)?;
    sink.finish(&outcome.metadata)?;
    Ok(outcome)
}

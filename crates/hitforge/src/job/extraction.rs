//! A job that writes the hits, clusters and digis of CMSSW's files as an output, and reconstructs nothing.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use hitforge_raw::{Input, Options};
use hitforge_runtime::ordered;
use serde::Serialize;

use super::digi_feed::DigiFeed;
use super::feed::Part;
use super::worker::Unpacked;
use super::{Progress, default_threads, input_warnings};
use crate::cmssw::Request;
use crate::error::Refusal;
use crate::output::{
    ArrowFile, Destination, Format, HitsFile, Packer, ParquetFile, RootFile, RootLibrary, Sink,
};
use crate::reconstruction::Piece;
use crate::{Error, Metadata, Result, table};

/// What to take from EDM files.
#[derive(Clone)]
pub struct Extraction {
    /// The files, which must have the same products.
    pub inputs: Vec<Input>,
    /// Which of their events to take.
    pub reading: Options,
    /// The products to take in place of the standard ones, each as `[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]`.
    pub products: Vec<String>,
    /// The threads that read and encode. One for each available core by default.
    pub threads: NonZeroUsize,
    /// What writes an output whose name ends in `.root`.
    pub root: Option<RootLibrary>,
}

/// What an [`Extraction`] did. Its `Display` is the closing summary.
#[derive(Clone, Debug, Serialize)]
pub struct Extracted {
    /// The number of events.
    pub events: u64,
    /// The number of rows in each collection, in the output's order.
    pub collections: Vec<(String, u64)>,
    /// The products that were read, and what was lost.
    pub metadata: Metadata,
    /// The tags of the products that could have been chosen instead.
    pub others: Vec<String>,
    /// What the user should know about the inputs.
    pub warnings: Vec<String>,
}

/// The rows of each collection in a table.
fn count_rows(table: &RecordBatch) -> impl Iterator<Item = (&String, u64)> {
    let columns = table.schema_ref().fields().iter().zip(table.columns());
    columns.filter(|(field, _)| field.name() != table::FAULTS).filter_map(|(field, column)| {
        let offsets = column.as_list_opt::<i32>()?.offsets();
        Some((field.name(), (offsets[offsets.len() - 1] - offsets[0]) as u64))
    })
}

/// What one thread has made of a part.
struct Done<T> {
    block: Option<T>,
    events: u64,
    rows: Vec<u64>,
    lost: Vec<String>,
}

impl Extraction {
    /// Takes the standard products of all events.
    pub fn new(inputs: Vec<Input>) -> Self {
        Self {
            inputs,
            reading: Options::default(),
            products: Vec::new(),
            threads: default_threads(),
            root: None,
        }
    }

    /// Writes the output, as [`Job::write`](super::Job::write) does.
    pub fn write(&self, path: &Path, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Extracted> {
        if self.reading.raw_label.is_some() {
            return Err(Refusal::RawLabel.into());
        }
        let format = Format::of_name(path, self.root)?;
        let inputs = self.inputs.iter().map(|input| input.path.as_path());
        let (destination, file) = Destination::create(path, format.kind(), inputs)?;
        let request = Request { tags: self.products.clone(), only_digis: false };
        let first = self.first_file(&request)?;
        let schema = first.schema().clone();
        let extracted = match format {
            Format::Parquet => self.run(first, request, ParquetFile::new(file, path, &schema)?, watch)?,
            Format::Arrow => {
                let schema = first.metadata().attach(&schema);
                self.run(first, request, ArrowFile::new(file, path, &schema)?, watch)?
            }
            Format::Root(library) => {
                self.run(first, request, (RootFile::new(library, file, path, &schema)?, Unpacked), watch)?
            }
        };
        destination.commit()?;
        Ok(extracted)
    }

    /// The file that decides the columns: the first, or under salvage the first that is not damaged.
    fn first_file(&self, request: &Request) -> Result<HitsFile> {
        let mut failure = Refusal::NoInput.into();
        for input in &self.inputs {
            match HitsFile::of_cmssw(input, request) {
                Err(error) if self.reading.salvage && error.is_damage() => failure = error,
                opened => return opened,
            }
        }
        Err(failure)
    }

    fn run<P: Packer>(
        &self,
        first: HitsFile,
        request: Request,
        (mut sink, packer): (impl Sink<P::Block>, P),
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Extracted> {
        let nothing = RecordBatch::new_empty(first.schema().clone());
        let mut done = Extracted {
            events: 0,
            collections: count_rows(&nothing).map(|(name, rows)| (name.clone(), rows)).collect(),
            metadata: first.metadata().clone(),
            others: first.other_products().to_vec(),
            warnings: Vec::new(),
        };
        let feed = DigiFeed::new(&self.inputs, self.reading.clone(), request).like(first);
        let feed = Arc::new(Mutex::new(feed));
        let shared = feed.clone();
        let parts = std::iter::from_fn(move || crate::lock(&shared).part().transpose());
        let packers = std::iter::repeat_n(Arc::new(packer), self.threads.get());
        let workers = packers.map(|packer| move |part: Result<Part>| work(part?, &*packer));
        for part in ordered::map(parts, workers.collect()).map_err(Error::Thread)? {
            let Done { block, events, rows, lost } = part?;
            block.map_or(Ok(()), |block| sink.write(block))?;
            done.events += events;
            done.collections.iter_mut().zip(rows).for_each(|((_, all), more)| *all += more);
            done.metadata.lost.extend(lost);
            let expected_events = crate::lock(&feed).expected_events(done.events);
            watch(Progress { events: done.events, expected_events })
                .continue_value()
                .ok_or(Error::Interrupted)?;
        }
        let feed = crate::lock(&feed);
        done.metadata.extracted = feed.products().to_vec();
        done.warnings = input_warnings(&self.inputs, &feed.options.selection, done.events, false);
        sink.finish(&done.metadata)?;
        Ok(done)
    }
}

fn work<P: Packer>(part: Part, packer: &P) -> Result<Done<P::Block>> {
    let mut done = Done { block: None, events: 0, rows: Vec::new(), lost: Vec::new() };
    let load = match part {
        Part::Digis(load) => load,
        Part::Lost(lost) => return Ok(Done { lost, ..done }),
        Part::Raw(_) => unreachable!("a feed of digis gives no RAW data"),
    };
    let mut open = packer.open()?;
    load.read_tables(
        |_| true,
        &mut done.lost,
        |table, wanted| {
            wanted.into_iter().try_for_each(|events| {
                let table = table.slice(events.start, events.len());
                done.events += events.len() as u64;
                done.rows.resize(table.num_columns(), 0);
                done.rows.iter_mut().zip(count_rows(&table)).for_each(|(all, (_, more))| *all += more);
                packer.pack(&mut open, Piece { table, on_device: None })
            })
        },
    )?;
    Ok(Done { block: Some(packer.close(open)?), ..done })
}

impl fmt::Display for Extracted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.lost.iter().try_for_each(|lost| writeln!(f, "ATTENTION: {lost}"))?;
        write!(f, "{:<16}{:>12}", "Events", self.events)?;
        for (name, rows) in &self.collections {
            write!(f, "\n{name:<16}{rows:>12}  {}", self.metadata.origin_of(name))?;
        }
        if !self.others.is_empty() {
            write!(f, "\nNot taken: {}", self.others.join(", "))?;
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\nWarning: {warning}"))
    }
}

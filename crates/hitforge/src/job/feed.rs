//! Cuts the events of the input files into the pieces that threads take.

use std::sync::{Arc, Mutex};

use hitforge_raw::{self as raw, Batch, Handle, Options, Reader, Selection};

use super::Job;
use super::digi_feed::{DigiFeed, DigiLoad};
use crate::{DetectorId, Result};

/// An event counts as at least this much in a batch, because the chains keep some tables of a fixed size for each.
const SMALLEST_EVENT_BYTES: u64 = 256 << 10;

/// A part grows to this share of what each thread has done, so that the last to finish keeps the others waiting little.
const GROWTH: u64 = 4;

/// An event, or the damage that was passed in its place.
type Found = Result<Handle, raw::Error>;

/// The events of one batch, not yet read.
pub(crate) struct RawLoad(Vec<Found>);

impl RawLoad {
    /// Reads the events into `batch`. Damage that is being salvaged goes to `lost`.
    pub fn read(self, batch: &mut Batch, lost: &mut Vec<String>) -> Result<()> {
        batch.clear();
        for found in self.0 {
            match found.and_then(|handle| handle.load(batch)) {
                Err(error) if error.place.lost.is_some() => lost.push(error.to_string()),
                loaded => loaded?,
            }
        }
        Ok(())
    }
}

/// What a thread takes at a time. It becomes one block of the output.
pub(super) enum Part {
    Raw(Vec<RawLoad>),
    Digis(DigiLoad),
    /// What stored digis lack, or have lost.
    Lost(Vec<String>),
}

/// Cuts the events of a reader into batches.
pub(crate) struct RawFeed {
    pub reader: Reader,
    /// The event that did not fit into the last batch.
    next: Option<Found>,
    bytes_fed: u64,
}

impl RawFeed {
    pub fn new(reader: Reader) -> Self {
        Self { reader, next: None, bytes_fed: 0 }
    }

    /// At least one event, and as many more as `room` holds or were compressed together with the last.
    pub fn load(&mut self, room: u64) -> Option<RawLoad> {
        let (mut found, mut filled) = (Vec::<Found>::new(), 0);
        while let Some(next) = self.next.take().or_else(|| self.reader.next()) {
            let weight = next.as_ref().map_or(0, Handle::size).max(SMALLEST_EVENT_BYTES);
            let together =
                matches!((found.last(), &next), (Some(Ok(last)), Ok(next)) if last.shares_block_with(next));
            if !found.is_empty() && filled + weight > if together { room.saturating_mul(4) } else { room } {
                self.next = Some(next);
                break;
            }
            filled += weight;
            found.push(next);
        }
        self.bytes_fed += filled;
        (!found.is_empty()).then_some(RawLoad(found))
    }

    /// The first part is one event, which the job waits for.
    fn part(&mut self, sizes: Sizes) -> Option<Part> {
        let end = self.bytes_fed + sizes.part.min(self.bytes_fed / (GROWTH * sizes.threads));
        let mut loads = vec![self.load(if self.bytes_fed == 0 { 0 } else { sizes.batch })?];
        while self.bytes_fed.saturating_add(sizes.batch) <= end
            && let Some(load) = self.load(sizes.batch)
        {
            loads.push(load);
        }
        Some(Part::Raw(loads))
    }
}

/// How large the pieces are, in bytes of fragments.
#[derive(Clone, Copy)]
struct Sizes {
    batch: u64,
    part: u64,
    threads: u64,
}

enum Inputs {
    Raw(Box<RawFeed>, Sizes),
    Digis(Box<DigiFeed>),
}

/// Yields the parts of a job. Clones share their place, so that one can be asked how far another is.
#[derive(Clone)]
pub(super) struct Feed(Arc<Mutex<Inputs>>);

fn raw_feed(job: &Job) -> Result<RawFeed> {
    let needs_strips = job.reconstruction.settings().detectors.contains(&DetectorId::Strip);
    let reader = Reader::new(job.inputs.clone(), Options { needs_strips, ..job.reading.clone() })?;
    Ok(RawFeed::new(reader))
}

/// All events of a job of RAW files, in batches of about `bytes`.
pub(super) fn batches(job: &Job, bytes: u64) -> Result<Vec<Batch>> {
    let (mut feed, mut batches) = (raw_feed(job)?, Vec::new());
    while let Some(load) = feed.load(bytes) {
        let mut batch = Batch::new();
        load.read(&mut batch, &mut Vec::new())?;
        batches.extend((!batch.is_empty()).then_some(batch));
    }
    Ok(batches)
}

impl Feed {
    /// Parts of RAW data grow from one batch to `part_bytes`.
    pub fn new(job: &Job, part_bytes: u64) -> Result<Self> {
        let inputs = if job.inputs.iter().all(super::holds_digis) {
            Inputs::Digis(Box::new(DigiFeed::new(&job.inputs, job.reading.clone())))
        } else {
            let sizes =
                Sizes { batch: job.batch_size(), part: part_bytes, threads: job.threads.get() as u64 };
            Inputs::Raw(Box::new(raw_feed(job)?), sizes)
        };
        Ok(Self(Arc::new(Mutex::new(inputs))))
    }

    /// About how many events there will be, when `done` have been done.
    pub fn expected_events(&self, done: u64) -> u64 {
        match &*crate::lock(&self.0) {
            Inputs::Raw(feed, _) => feed.reader.estimated_events(),
            Inputs::Digis(feed) => done.max((done as f64 / feed.progress()) as u64),
        }
    }

    /// The selection as it stands.
    pub fn selection(&self) -> Selection {
        match &*crate::lock(&self.0) {
            Inputs::Raw(feed, _) => feed.reader.selection().clone(),
            Inputs::Digis(feed) => feed.options.selection.clone(),
        }
    }
}

impl Iterator for Feed {
    type Item = Result<Part>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut *crate::lock(&self.0) {
            Inputs::Raw(feed, sizes) => feed.part(*sizes).map(Ok),
            Inputs::Digis(feed) => feed.part().transpose(),
        }
    }
}

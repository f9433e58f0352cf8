//! The sums of one group of events, on a device. [`hitforge_kernels::sums`] has the arithmetic.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use hitforge_kernels::position::cell_index;
use hitforge_kernels::sums::{
    Accumulator, CLUSTER_SUMS, CLUSTER_WORDS, HIT_SUMS, HIT_WORDS, MOST_EVENTS, SumClusters, SumHits,
};
use hitforge_runtime::{Buffer, Queue, SettledRows};

use super::Key;
use super::table::{Builder, Row, SUMS};
use crate::reconstruction::OnDevice;
use crate::{Device, Result};

/// The field that each of [`SUMS`] is of.
const FIELDS: [&str; SUMS.len()] = ["energy", "energy", "time", "time", "charge", "charge", "size"];
/// The clusters that an item takes, on a GPU and on the CPU. Each item looks its first module up.
const CLUSTERS_PER_ITEM: [usize; 2] = [16, 4096];

pub(super) struct Accumulators {
    queue: Queue,
    pub key: Key,
    events: u64,
    /// In the order of the collections. One gets its memory with its first row.
    collections: Vec<Option<Channels>>,
}

/// The sums of one collection.
struct Channels {
    name: &'static str,
    ids: Arc<[u32]>,
    /// The dense index of a calorimeter's first channel. Strip modules have none.
    first_cell: Option<usize>,
    has: [bool; SUMS.len()],
    counts: Buffer<u32>,
    words: Buffer<u32>,
}

impl Accumulators {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self { queue: device.queue()?, key: Key::default(), events: 0, collections: Vec::new() })
    }

    /// Whether so many more `events` of a group can be added. Other conditions may have other strip modules.
    pub fn can_take(&self, key: Key, events: usize, made: &OnDevice) -> bool {
        let mut all = made.collections.collections().zip(&made.ids).zip(&self.collections);
        key == self.key
            && self.events + events as u64 <= MOST_EVENTS
            && all
                .all(|((rows, ids), own)| rows.count() == 0 || own.as_ref().is_none_or(|own| own.ids == *ids))
    }

    /// Adds some `events` of a batch, and waits.
    pub fn add(&mut self, made: &OnDevice, events: Range<usize>) -> Result<()> {
        self.events += events.len() as u64;
        self.collections.resize_with(made.ids.len(), || None);
        let queue = &self.queue;
        let mut all = made.collections.collections().zip(&made.ids).zip(&mut self.collections);
        let queued = all.try_for_each(|((rows, ids), own)| {
            let ends = [events.start, events.end].map(|event| rows.offsets()[event]);
            match own {
                _ if ends[0] == ends[1] => Ok(()),
                Some(own) => own.add(queue, rows, ends),
                None => own.insert(Channels::new(queue, rows, ids)?).add(queue, rows, ends),
            }
        });
        // Also after an error, no kernel may outlive the batch.
        queue.wait()?;
        queued
    }

    /// Gives the sums so far, if it has had an event, and starts again from nothing.
    pub fn take(&mut self) -> Result<Option<(Key, RecordBatch)>> {
        if std::mem::take(&mut self.events) == 0 {
            return Ok(None);
        }
        let mut builder = Builder::default();
        self.collections.drain(..).flatten().try_for_each(|own| own.download(&self.queue, &mut builder))?;
        Ok(Some((self.key, builder.finish())))
    }
}

impl Channels {
    fn new(queue: &Queue, rows: SettledRows, ids: &Arc<[u32]>) -> Result<Self> {
        let first_cell = cell_index(ids[0]);
        let words_each = if first_cell.is_some() { HIT_WORDS } else { CLUSTER_WORDS };
        Ok(Self {
            name: rows.name(),
            ids: ids.clone(),
            first_cell,
            has: FIELDS.map(|field| rows.has(field)),
            counts: queue.zeroed(ids.len())?,
            words: queue.zeroed(ids.len() * words_each)?,
        })
    }

    fn add(&mut self, queue: &Queue, rows: SettledRows, [first, end]: [u32; 2]) -> Result<()> {
        let count = (end - first) as usize;
        let det_ids = rows.values("detId");
        let counts = self.counts.counters();
        let words = self.words.counters();
        if let Some(first_cell) = self.first_cell {
            let kernel = SumHits {
                first_row: first,
                det_ids,
                energies: rows.values("energy"),
                times: rows.values("time"),
                first_channel: first_cell as u32,
                counts,
                words,
            };
            return Ok(queue.launch(count, kernel)?);
        }
        let rows_per_item = CLUSTERS_PER_ITEM[usize::from(!queue.is_wide())];
        let kernel = SumClusters {
            rows: [first, end],
            rows_per_item: rows_per_item as u32,
            det_ids,
            charges: rows.values("charge"),
            sizes: rows.values("size"),
            modules: queue.resident(&self.ids)?,
            counts,
            words,
        };
        Ok(queue.launch(count.div_ceil(rows_per_item), kernel)?)
    }

    fn download(self, queue: &Queue, builder: &mut Builder) -> Result<()> {
        let words_each = self.words.len() / self.ids.len();
        let counts = queue.download(self.counts)?;
        let words = queue.download(self.words)?.wait()?;
        let accumulators: Vec<Accumulator> = HIT_SUMS.into_iter().chain(CLUSTER_SUMS).collect();
        let mut row = Row::default();
        for ((&det_id, &count), words) in self.ids.iter().zip(&*counts.wait()?).zip(words.chunks(words_each))
        {
            if count > 0 {
                row.count = count.into();
                row.has = self.has;
                for (place, own) in accumulators.iter().enumerate().filter(|&(place, _)| self.has[place]) {
                    row.sums[place].add_limbs(own.words().map(|word| words[word]), own.exponent);
                }
                builder.push(self.name, det_id, &mut row);
            }
        }
        Ok(())
    }
}

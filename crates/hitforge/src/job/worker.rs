//! One thread's share of a job: read, reconstruct, and pack for the output.

use std::sync::Arc;

use arrow_array::RecordBatch;
use hitforge_kernels::fault::Severity;
use hitforge_raw::Batch;
use hitforge_runtime::Queue;

use super::Job;
use super::feed::Part;
use crate::matching::Matching;
use crate::output::Packer;
use crate::{Error, Hits, Reconstruction, Result, Summary, doubt, table};

/// A larger batch is read into ordinary memory, so that a huge batch size pins nothing that is not used.
const MOST_PINNED_BYTES: u64 = 64 << 20;

/// Something made of some events, and what there is to say about them.
pub(super) struct Done<T> {
    pub product: T,
    pub summary: Summary,
    pub matching: Matching,
    pub lost: Vec<String>,
}

pub(super) struct Worker {
    reconstruction: Arc<Reconstruction>,
    queue: Queue,
    strict: bool,
    /// Kept for its memory.
    batch: Option<Batch>,
    batch_bytes: usize,
}

impl Worker {
    pub fn new(job: &Job) -> Result<Self> {
        Ok(Self {
            reconstruction: job.reconstruction.clone(),
            queue: job.device.queue()?,
            strict: job.strict,
            batch: None,
            batch_bytes: job.batch_size().min(MOST_PINNED_BYTES) as usize,
        })
    }

    /// Reconstructs the batches of a part one by one, and packs each while it is in the cache.
    pub fn work<P: Packer>(&mut self, part: Part, packer: &P) -> Result<Done<P::Block>> {
        let Self { reconstruction, queue, strict, batch, batch_bytes } = self;
        let mut summary = Summary::default();
        let mut lost = Vec::new();
        let mut open = packer.open()?;
        let mut matching = Matching::default();
        let mut pack = |pieces: Vec<Hits>| {
            pieces.into_iter().try_for_each(|hits| {
                if *strict {
                    refuse_errors(&hits)?;
                }
                summary.add(&hits);
                matching.merge(hits.matching);
                packer.pack(&mut open, hits.table)
            })
        };
        match part {
            Part::Raw(loads) => {
                let pinned = || queue.pinned(*batch_bytes).map(|words| Batch::in_memory(Box::new(words)));
                let batch = batch.get_or_insert_with(|| pinned().unwrap_or_default());
                for load in loads {
                    load.read(batch, &mut lost)?;
                    pack(reconstruction.run(queue, batch)?)?;
                }
            }
            Part::Digis(load) => {
                let earlier = load.file.metadata();
                let detectors = &reconstruction.settings().detectors;
                load.read(detectors, &mut lost, |stored| {
                    pack(reconstruction.run_stored(queue, stored, earlier)?)
                })?;
            }
            Part::Lost(more) => lost.extend(more),
        }
        Ok(Done { product: packer.close(open)?, summary, matching, lost })
    }
}

fn refuse_errors(hits: &Hits) -> Result<()> {
    let ids = table::read_ids(&hits.table)?;
    for &fault in &hits.findings.faults {
        let event = ids[fault.event as usize];
        if fault.kind.describe().severity == Severity::Error || doubt::group(&fault, &event).is_some() {
            return Err(Error::Strict { event, fault });
        }
    }
    Ok(())
}

pub(super) struct Unpacked;

impl Packer for Unpacked {
    type Open = Vec<RecordBatch>;
    type Block = Vec<RecordBatch>;

    fn open(&self) -> Result<Self::Open> {
        Ok(Vec::new())
    }

    fn pack(&self, tables: &mut Self::Open, table: RecordBatch) -> Result<()> {
        tables.push(table);
        Ok(())
    }

    fn close(&self, tables: Self::Open) -> Result<Self::Block> {
        Ok(tables)
    }
}

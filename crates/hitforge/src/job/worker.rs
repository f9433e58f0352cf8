//! One thread's share of a job: read, reconstruct, and pack for the output.

use std::sync::Arc;

use hitforge_kernels::fault::Severity;
use hitforge_raw::Batch;
use hitforge_runtime::Queue;

use super::Job;
use super::feed::Part;
use crate::matching::Matching;
use crate::output::Packer;
use crate::reconstruction::{Delivered, Delivery, Piece};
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
    delivery: Delivery,
    queue: Queue,
    strict: bool,
    /// Kept for its memory.
    batch: Option<Batch>,
    batch_bytes: usize,
}

impl Worker {
    pub fn new(job: &Job, delivery: &Delivery) -> Result<Self> {
        Ok(Self {
            reconstruction: job.reconstruction.clone(),
            delivery: delivery.clone(),
            queue: job.device.queue()?,
            strict: job.strict,
            batch: None,
            batch_bytes: job.batch_size().min(MOST_PINNED_BYTES) as usize,
        })
    }

    /// Reconstructs the batches of a part one by one, and packs each while it is in the cache.
    pub fn work<P: Packer>(&mut self, part: Part, packer: &P) -> Result<Done<P::Block>> {
        let Self { reconstruction, delivery, queue, strict, batch, batch_bytes } = self;
        let mut summary = Summary::default();
        let mut lost = Vec::new();
        let mut open = packer.open()?;
        let mut matching = Matching::default();
        let mut pack = |pieces: Vec<Delivered>| {
            pieces.into_iter().try_for_each(|(hits, on_device)| {
                if *strict {
                    refuse_errors(&hits)?;
                }
                summary.add(&hits);
                on_device.iter().for_each(|own| summary.add_rows(&own.collections));
                matching.merge(hits.matching);
                packer.pack(&mut open, Piece { table: hits.table, on_device })
            })
        };
        match part {
            Part::Raw(loads) => {
                let pinned = || queue.pinned(*batch_bytes).map(|words| Batch::in_memory(Box::new(words)));
                let batch = batch.get_or_insert_with(|| pinned().unwrap_or_default());
                for load in loads {
                    load.read(batch, &mut lost)?;
                    pack(reconstruction.deliver(queue, batch, delivery)?)?;
                }
            }
            Part::Digis(load) => {
                let earlier = load.file.metadata();
                let detectors = &reconstruction.settings().detectors;
                load.read(detectors, &mut lost, |stored| {
                    pack(reconstruction.run_stored(queue, stored, earlier, delivery)?)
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
    type Open = Vec<Piece>;
    type Block = Vec<Piece>;

    fn open(&self) -> Result<Self::Open> {
        Ok(Vec::new())
    }

    fn pack(&self, pieces: &mut Self::Open, piece: Piece) -> Result<()> {
        pieces.push(piece);
        Ok(())
    }

    fn close(&self, pieces: Self::Open) -> Result<Self::Block> {
        Ok(pieces)
    }
}

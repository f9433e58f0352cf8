//! One thread's share of a job: read, reconstruct, and pack for the output.

use std::sync::Arc;

use arrow_array::RecordBatch;
use hitforge_kernels::fault::{Fault, Severity};
use hitforge_raw::Batch;

use super::feed::Part;
use crate::device::Queue;
use crate::output::Packer;
use crate::{Error, Hits, Reconstruction, Result, Summary, table};

/// Something made of some events, and what there is to say about them.
pub(super) struct Done<T> {
    pub product: T,
    pub summary: Summary,
    pub lost: Vec<String>,
}

pub(super) struct Worker {
    reconstruction: Arc<Reconstruction>,
    queue: Queue,
    strict: bool,
    /// Kept for its memory.
    batch: Batch,
}

impl Worker {
    pub fn new(reconstruction: Arc<Reconstruction>, queue: Queue, strict: bool) -> Self {
        Self { reconstruction, queue, strict, batch: Batch::new() }
    }

    /// Reconstructs the batches of a part one by one, and packs each while it is in the cache.
    pub fn work<P: Packer>(&mut self, part: Part, packer: &P) -> Result<Done<P::Block>> {
        let Self { reconstruction, queue, strict, batch } = self;
        let (mut summary, mut lost, mut open) = (Summary::default(), Vec::new(), packer.open()?);
        let mut pack = |pieces: Vec<Hits>| {
            pieces.into_iter().try_for_each(|hits| {
                if *strict {
                    refuse_errors(&hits)?;
                }
                summary.add(&hits);
                packer.pack(&mut open, hits.table)
            })
        };
        match part {
            Part::Raw(loads) => {
                for load in loads {
                    load.read(batch, &mut lost)?;
                    pack(reconstruction.run(queue, batch)?)?;
                }
            }
            Part::Digis(load) => {
                let (earlier, detectors) = (load.file.metadata(), &reconstruction.settings().detectors);
                load.read(detectors, |stored| pack(reconstruction.run_stored(queue, stored, earlier)?))?;
                lost.extend(earlier.lost.iter().filter(|_| load.block == 0).cloned());
            }
        }
        Ok(Done { product: packer.close(open)?, summary, lost })
    }
}

fn refuse_errors(hits: &Hits) -> Result<()> {
    let loses_data = |fault: &&Fault| fault.kind.describe().severity == Severity::Error;
    let Some(&fault) = hits.findings.faults.iter().find(loses_data) else { return Ok(()) };
    Err(Error::Strict { event: table::read_ids(&hits.table)?[fault.event as usize], fault })
}

/// Leaves the tables as they are.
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

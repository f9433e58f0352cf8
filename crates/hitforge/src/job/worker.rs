//! One thread's share of a job: read, reconstruct, and pack for the output.

use std::sync::Arc;

use arrow_array::RecordBatch;
use hitforge_kernels::fault::{Fault, Severity};
use hitforge_raw::Batch;

use super::feed::Load;
use crate::device::Queue;
use crate::output::Packer;
use crate::{Error, Hits, Reconstruction, Result, Summary};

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

    /// Reconstructs the loads one by one, and packs each as soon as it is done, while it is in the cache.
    pub fn work<P: Packer>(&mut self, loads: Vec<Load>, packer: &P) -> Result<Done<P::Block>> {
        let (mut summary, mut lost, mut open) = (Summary::default(), Vec::new(), packer.open()?);
        for load in loads {
            load.read(&mut self.batch, &mut lost)?;
            let mut first_event = 0;
            for hits in self.reconstruction.run(&self.queue, &mut self.batch)? {
                if self.strict {
                    self.refuse_errors(&hits, first_event)?;
                }
                first_event += hits.table.num_rows();
                summary.add(&hits);
                packer.pack(&mut open, hits.table)?;
            }
        }
        Ok(Done { product: packer.close(open)?, summary, lost })
    }

    fn refuse_errors(&self, hits: &Hits, first_event: usize) -> Result<()> {
        let loses_data = |fault: &&Fault| fault.kind.describe().severity == Severity::Error;
        let Some(&fault) = hits.findings.faults.iter().find(loses_data) else { return Ok(()) };
        Err(Error::Strict { event: self.batch.events()[first_event + fault.event as usize], fault })
    }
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

//! A job whose events go to its caller.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use hitforge_runtime::{CallersContext, LentCollection, Queue};

use super::run::{Run, Start};
use super::worker::Unpacked;
use super::{Job, Outcome, Progress};
use crate::reconstruction::{Delivery, Piece};
use crate::{Device, Result};

/// The events of a running job, in the input's order. It ends after an error. Dropping it stops the job.
pub struct Stream {
    run: Run<Unpacked>,
    schema: SchemaRef,
    ready: std::vec::IntoIter<Piece>,
    device: Device,
    /// For the offsets of collections that stay on the device.
    queue: Queue,
    /// The last field, so that it is dropped after the queue.
    callers_context: Option<CallersContext>,
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.callers_context = self.device.callers_context();
    }
}

/// Some events of a [`Stream`].
pub struct Events {
    /// A row for each.
    pub table: RecordBatch,
    /// The collections that [stayed on the device](Job::stream_on_device), and so are not in the table.
    pub on_device: Vec<LentCollection>,
}

impl Job {
    /// Starts the job, and gives its events as Arrow tables.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(self, self.reconstruction.to_host())
    }

    /// Starts the job, and leaves its collections where the kernels wrote them. [`Stream::advance`] gives those. The tables
    /// have only the events' own columns and their faults.
    pub fn stream_on_device(&self) -> Result<Stream> {
        Stream::new(self, Delivery { stays_on_device: true, ..self.reconstruction.to_host() })
    }
}

impl Stream {
    fn new(job: &Job, delivery: Delivery) -> Result<Self> {
        let _restored = job.device.callers_context();
        let start = Start::new(job, 0, delivery)?;
        Ok(Self {
            schema: Arc::new(job.reconstruction.metadata().attach(&start.schema())),
            run: start.run(Unpacked)?,
            ready: Vec::new().into_iter(),
            device: job.device.clone(),
            queue: job.device.queue()?,
            callers_context: None,
        })
    }

    /// The columns of every table, with the metadata of the first event.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The next events, if there are any.
    pub fn advance(&mut self) -> Result<Option<Events>> {
        let _restored = self.device.callers_context();
        loop {
            if let Some(Piece { table, on_device }) = self.ready.next() {
                let table =
                    table.with_schema(self.schema()).expect("all tables of a job have the same columns");
                let lent =
                    on_device.map(|own| own.collections.lend(&self.device, &self.queue)).transpose()?;
                return Ok(Some(Events { table, on_device: lent.unwrap_or_default() }));
            }
            let Some(pieces) = self.run.next().transpose()? else { return Ok(None) };
            self.ready = pieces.into_iter();
        }
    }

    /// How far the job is.
    pub fn progress(&self) -> Progress {
        self.run.progress()
    }

    /// The summary and the metadata of the events so far.
    pub fn outcome(&self) -> Outcome {
        self.run.outcome()
    }

    /// Stops the job, and judges the events so far as if they were all.
    pub fn close(self) -> Result<Outcome> {
        self.run.finish().map(|()| self.run.outcome())
    }
}

impl Iterator for Stream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().map(|events| events.map(|events| events.table)).transpose()
    }
}

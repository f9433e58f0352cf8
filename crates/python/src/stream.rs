//! A running job.

use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use hitforge::job;
use hitforge_runtime::lock;
use pyo3::prelude::*;

use crate::dlpack::{self, Collection};
use crate::error::{Result, usage};
use crate::outcome::describe;
use crate::table::Table;

/// Dropping it stops the job.
#[pyclass(frozen)]
pub struct Stream {
    /// There is none once it is closed.
    job: Mutex<Option<job::Stream>>,
    process: u32,
}

impl Stream {
    pub fn new(job: job::Stream) -> Self {
        Self { job: Some(job).into(), process: std::process::id() }
    }

    fn lock(&self) -> Result<MutexGuard<'_, Option<job::Stream>>> {
        if self.is_inherited() {
            return Err(usage(
                "this stream's threads stayed in the parent when the process forked: start it again",
            ));
        }
        Ok(lock(&self.job))
    }

    /// Does `work` on the job, without the GIL.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut job::Stream) -> Result<T> + Send,
    ) -> Result<T> {
        py.detach(|| work(self.lock()?.as_mut().ok_or_else(|| usage("the stream was closed"))?))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Its drop would wait for threads that only the parent has.
            std::mem::forget(self.job.get_mut().unwrap_or_else(PoisonError::into_inner).take());
        }
    }
}

#[pymethods]
impl Stream {
    /// Whether this process was forked from the one that started it.
    #[getter]
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// A table with the columns and no event.
    fn empty(&self, py: Python<'_>) -> Result<Table> {
        self.with(py, |job| Ok(Table(RecordBatch::new_empty(job.schema()))))
    }

    /// The next events, their collections that stayed on the device, and about how many events there will be in all.
    fn advance(&self, py: Python<'_>) -> Result<Option<(Table, Vec<Collection>, u64)>> {
        self.with(py, |job| {
            let Some(job::Events { table, on_device }) = job.advance()? else { return Ok(None) };
            let collections = on_device.into_iter().map(dlpack::collection).collect();
            Ok(Some((Table(table), collections, job.progress().expected_events)))
        })
    }

    /// The outcome so far.
    fn outcome(&self, py: Python<'_>) -> Result<String> {
        self.with(py, |job| Ok(describe(&job.outcome())))
    }

    /// Stops the job, and fails if the events so far do not suit the conditions.
    fn close(&self, py: Python<'_>) -> Result<()> {
        py.detach(|| Ok(self.lock()?.take().map(job::Stream::close).transpose().map(drop)?))
    }
}

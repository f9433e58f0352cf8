//! Extracting CMSSW's products, and comparing two files.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc;

use hitforge::job::Progress;
use hitforge_report::compare::{Comparison, Differences, Limit, Tolerances, open};
use pyo3::prelude::*;
use serde_json::json;

use crate::error::{Result, usage};
use crate::job::{Fields, watched};

/// Writes the products of a job's inputs, and returns the fields of `hitforge.Extracted`.
#[pyfunction]
pub fn extract_products(
    py: Python<'_>,
    fields: Fields,
    path: PathBuf,
    progress: Py<PyAny>,
) -> Result<String> {
    let extraction = py.detach(|| fields.extraction())?;
    let extracted = watched(py, &progress, |watch| extraction.write(&path, watch))?;
    let mut fields = json!(extracted);
    fields["summary"] = extracted.to_string().into();
    Ok(fields.to_string())
}

/// The arguments of `hitforge.compare`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments {
    files: [PathBuf; 2],
    atol: Vec<String>,
    rtol: Vec<String>,
    ignore: Vec<String>,
    products: Vec<String>,
    page: Option<PathBuf>,
    threads: Option<NonZeroUsize>,
}

/// Compares two files, and returns the differences as JSON and as text.
#[pyfunction]
pub fn compare(py: Python<'_>, arguments: Arguments, progress: Py<PyAny>) -> Result<(String, String)> {
    let Arguments { files: [a, b], atol, rtol, ignore, products, page, threads } = arguments;
    let limits = |texts: &[String]| {
        texts.iter().map(|text| text.parse().map_err(usage)).collect::<Result<Vec<Limit>>>()
    };
    let tolerances = Tolerances { absolute: limits(&atol)?, relative: limits(&rtol)?, ignored: ignore };
    let differences = watched(py, &progress, |watch| {
        let [a, b] = open([&a, &b], products)?;
        let mut comparison = Comparison::new(&a, &b);
        comparison.tolerances = tolerances;
        comparison.threads = threads.unwrap_or(comparison.threads);
        watched_here(watch, |watch| match &page {
            Some(page) => comparison.write(page, watch),
            None => comparison.run(watch),
        })
    })?;
    Ok((json!(differences).to_string(), differences.to_string()))
}

/// Does `work` on another thread, and passes its progress to `watch` on this one, which alone sees Python's signals.
fn watched_here(
    watch: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    work: impl FnOnce(&(dyn Fn(Progress) -> ControlFlow<()> + Sync)) -> hitforge::Result<Differences> + Send,
) -> hitforge::Result<Differences> {
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        let tell =
            move |progress| sender.send(progress).map_or(ControlFlow::Break(()), ControlFlow::Continue);
        let worker = std::thread::Builder::new().spawn_scoped(scope, move || work(&tell));
        let worker = worker.map_err(hitforge::Error::Thread)?;
        // Dropping the receiver stops the work.
        _ = receiver.into_iter().try_for_each(watch);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

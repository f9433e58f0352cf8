//! Extracting RAW data.

use std::path::PathBuf;

use hitforge_tools::extract::{self, RawExtraction};
use pyo3::prelude::*;
use serde_json::json;

use crate::error::{Result, usage};
use crate::job::{Fields, watched};

/// Whether an extraction to `path` is of RAW data.
#[pyfunction]
pub fn is_of_raw_data(path: PathBuf) -> Result<bool> {
    Ok(extract::is_of_raw_data(&path)?)
}

/// Writes the RAW data of a job's inputs, and returns the fields of `hitforge.ExtractedRaw`.
#[pyfunction]
pub fn extract_raw(
    py: Python<'_>,
    fields: Fields,
    feds: Option<&str>,
    path: PathBuf,
    progress: Py<PyAny>,
) -> Result<String> {
    let feds = feds.map(str::parse).transpose().map_err(usage)?;
    let extraction = RawExtraction { feds, ..py.detach(|| fields.raw_extraction())? };
    let extracted = watched(py, &progress, |watch| extraction.write(&path, watch))?;
    let mut fields = json!(extracted);
    fields["summary"] = extracted.to_string().into();
    Ok(fields.to_string())
}

//! Sources of conditions, and their records as arrays.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use hitforge_conditions::{self as conditions, Kind, Mode, Moment, Snapshot};
use hitforge_tools::export::Export;
use pyo3::prelude::*;

use crate::arrays::{Lent, Results};
use crate::error::{Result, message, usage};

/// The origin that the metadata gives for constants from arrays.
pub const ARRAYS: &str = "arrays";

/// Perhaps a run, a luminosity block, and a time as the command takes it.
pub type When = (Option<u32>, u32, Option<String>);

/// One source.
#[pyclass(frozen)]
pub struct Source(conditions::Source);

#[pymethods]
impl Source {
    /// What follows the command's `-c`.
    #[new]
    fn new(text: OsString) -> Result<Self> {
        Ok(Self(conditions::Source::parse(&text)?))
    }

    /// One record, or a patch for it.
    #[staticmethod]
    fn of_arrays(record: &str, given: Lent, patch: bool) -> Result<Self> {
        let given = given.given();
        let source = conditions::Source::arrays(Kind::named(record)?, &given.arrays())?;
        Ok(Self(source.with_mode(if patch { Mode::Patch } else { Mode::Replace })))
    }

    /// The file or folder that it reads, as it was given.
    #[getter]
    fn file(&self) -> Option<OsString> {
        self.0.file().map(|path| PathBuf::from(path).into())
    }

    /// Every file that it may read.
    fn files(&self, py: Python<'_>) -> Result<Vec<PathBuf>> {
        Ok(py.detach(|| self.0.files())?)
    }

    /// As `-c` takes it. The file's name keeps the bytes that are not UTF-8.
    fn __str__(&self) -> OsString {
        let text = self.0.to_string();
        let file = self.0.file().filter(|file| file.to_str().is_none());
        match file.and_then(|file| Some((file, text.split_once(&*file.to_string_lossy())?))) {
            Some((file, (before, after))) => {
                [before.as_ref(), file.as_os_str(), after.as_ref()].into_iter().collect()
            }
            None => text.into(),
        }
    }
}

/// A stack of sources, with all that has been loaded from them.
#[pyclass(frozen)]
pub struct Sources(pub conditions::Sources);

impl Sources {
    /// The conditions in which to read `records`. Without a run, none of them may change with it.
    pub fn at(&self, records: &[Kind], (run, lumi, time): When) -> Result<Snapshot> {
        let time = time.as_deref().map(hitforge::parse_time).transpose()?;
        if let Some(run) = run {
            return Ok(self.0.at(Moment { run, lumi, time }));
        }
        let mut latest = Moment { run: 1, lumi, time };
        for &record in records {
            let start = self.0.moment_of(record, None, time);
            let start = start.map_err(|error| usage(message(&error.into())))?;
            (latest.run, latest.lumi) = (latest.run, latest.lumi).max((start.run, start.lumi));
            latest.time = latest.time.max(start.time);
        }
        Ok(self.0.at(latest))
    }
}

#[pymethods]
impl Sources {
    #[new]
    fn new(
        py: Python<'_>,
        sources: Vec<Py<Source>>,
        fill_nominal: bool,
        allow_unmatched: bool,
    ) -> Result<Self> {
        let sources: Vec<_> = sources.iter().map(|source| source.get().0.clone()).collect();
        Ok(Self(
            py.detach(|| conditions::Sources::open(sources, fill_nominal))?.allow_unmatched(allow_unmatched),
        ))
    }

    /// One record's arrays.
    fn read(&self, py: Python<'_>, record: &str, when: When) -> Result<Results> {
        let kind = Kind::named(record)?;
        py.detach(|| Ok(Results(self.at(&[kind], when)?.arrays(kind)?)))
    }

    /// Writes a folder or a file, and returns the lines that tell its contents, and the warnings.
    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        only: Vec<String>,
        runs: [Option<u32>; 2],
        times: [Option<String>; 2],
        preset: Option<&str>,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let [first, last] = times.map(|time| time.as_deref().map(hitforge::parse_time).transpose());
        let export =
            Export { only, runs, times: [first?, last?], preset: preset.map(str::parse).transpose()? };
        let saved = py.detach(|| export.write(&self.0, &path))?;
        Ok((saved.contents, saved.warnings))
    }
}

/// What each record holds, by its name.
#[pyfunction]
pub fn records() -> BTreeMap<&'static str, &'static str> {
    Kind::all().map(|kind| (kind.name, kind.about)).collect()
}

//! Sources of conditions, and their records as arrays.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use hitforge::conditions::{self, Kind, Mode, Moment, Snapshot};
use pyo3::prelude::*;

use crate::arrays::{Lent, Results};
use crate::error::Result;

/// The origin that the metadata gives for constants from arrays.
pub const ARRAYS: &str = "arrays";

/// A run, a luminosity block, and a time as the command takes it.
pub type When = (u32, u32, Option<String>);

/// One source.
#[pyclass(frozen)]
pub struct Source(conditions::Source);

#[pymethods]
impl Source {
    /// What follows the command's `-c`.
    #[new]
    fn new(text: &str) -> Result<Self> {
        Ok(Self(text.parse()?))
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

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

/// A stack of sources, with all that has been loaded from them.
#[pyclass(frozen)]
pub struct Sources(pub conditions::Sources);

impl Sources {
    pub fn at(&self, (run, lumi, time): When) -> Result<Snapshot> {
        Ok(self.0.at(Moment { run, lumi, time: time.as_deref().map(hitforge::parse_time).transpose()? }))
    }
}

#[pymethods]
impl Sources {
    #[new]
    fn new(py: Python<'_>, sources: Vec<Py<Source>>, fill_nominal: bool) -> Result<Self> {
        let sources: Vec<_> = sources.iter().map(|source| source.get().0.clone()).collect();
        Ok(Self(py.detach(|| conditions::Sources::open(sources, fill_nominal))?))
    }

    /// One record's arrays.
    fn read(&self, py: Python<'_>, record: &str, when: When) -> Result<Results> {
        py.detach(|| Ok(Results(self.at(when)?.arrays(Kind::named(record)?)?)))
    }
}

/// What each record holds, by its name.
#[pyfunction]
pub fn records() -> BTreeMap<&'static str, &'static str> {
    Kind::all().map(|kind| (kind.name, kind.about)).collect()
}

//! Sources of conditions, and their records as arrays.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use hitforge::conditions::strip::ModuleConstants;
use hitforge::conditions::{self, Kind, Mode, Moment, RecordSet, Snapshot, Validity};
use hitforge::kernels::strip::{APV_STRIPS, ModuleId};
use pyo3::prelude::*;

use crate::arrays::Named;
use crate::error::{Result, usage};

/// The origin that the metadata gives for constants from arrays.
const ARRAYS: &str = "arrays";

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
    fn of_arrays(record: &str, arrays: Named, patch: bool) -> Result<Self> {
        let mut set = RecordSet::new(ARRAYS);
        set.insert_arrays(Kind::named(record)?, Validity::ALWAYS, &arrays.0)?;
        Ok(Self(conditions::Source::from(set).with_mode(if patch { Mode::Patch } else { Mode::Replace })))
    }

    /// The clusterizer's records. Each module has a full row of `noise`, `gain` and `bad`, and uses its first `apvs`.
    #[staticmethod]
    fn of_strip_modules(arrays: Named) -> Result<Self> {
        const APVS: usize = 6;
        const STRIPS: usize = APVS * APV_STRIPS;
        let (ids, apvs) = (arrays.numbers::<u32>("modules")?, arrays.numbers::<u8>("apvs")?);
        let (noise, bad) =
            (arrays.entries::<f32, [f32; STRIPS]>("noise")?, arrays.entries::<u8, [u8; STRIPS]>("bad")?);
        let gains = arrays.entries::<f32, [f32; APVS]>("gain")?;
        let module = |(row, &raw): (usize, &u32)| {
            let apvs = usize::from(apvs[row]);
            let strips = || 0..(apvs * APV_STRIPS) as u16;
            Ok(ModuleConstants {
                id: ModuleId::from_raw(raw)
                    .ok_or_else(|| usage(format!("{raw} is no id of a strip module")))?,
                noise_tenths: strips()
                    .map(|strip| (10.0 * noise[row][usize::from(strip)]).round() as u16)
                    .collect(),
                gains: gains[row][..apvs].to_vec(),
                bad: strips()
                    .filter(|&strip| bad[row][usize::from(strip)] != 0)
                    .map(|strip| strip..strip + 1)
                    .collect(),
            })
        };
        let mut set = RecordSet::new(ARRAYS);
        ModuleConstants::insert_all(
            &ids.iter().enumerate().map(module).collect::<Result<Vec<_>>>()?,
            &mut set,
        )?;
        Ok(Self(set.into()))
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
    fn read(&self, py: Python<'_>, record: &str, when: When) -> Result<Named> {
        py.detach(|| Ok(Named(self.at(when)?.arrays(Kind::named(record)?)?)))
    }
}

/// What each record holds, by its name.
#[pyfunction]
pub fn records() -> BTreeMap<&'static str, &'static str> {
    Kind::all().map(|kind| (kind.name, kind.about)).collect()
}

//! What jobs and steps share: the configuration, the device, and the loaded conditions.

use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use hitforge::{Keep, Preset, Settings};
use hitforge_detectors::Config;
use pyo3::prelude::*;

use crate::conditions::Sources;
use crate::error::{Result, usage};

/// A preset and the changes to it.
#[pyclass(frozen)]
pub struct Changes(hitforge_detectors::config::Changes);

impl Changes {
    /// The configuration for arrays, which have no run to choose a preset by.
    pub fn config(&self) -> Result<Config> {
        Ok(self.0.apply(self.0.preset.unwrap_or(Preset::Run3))?)
    }
}

#[pymethods]
impl Changes {
    /// TOML `files` come first, then the keys of a JSON object.
    #[new]
    fn new(preset: Option<&str>, files: Vec<PathBuf>, keys: &str) -> Result<Self> {
        let mut changes = hitforge_detectors::config::Changes::default();
        files.iter().try_for_each(|path| changes.read(path))?;
        changes.extend(serde_json::from_str(keys).map_err(|cause| usage(format!("config: {cause}")))?)?;
        changes.preset = preset.map(str::parse).transpose()?.or(changes.preset);
        Ok(Self(changes))
    }

    /// The preset, if one was chosen.
    #[getter]
    fn preset(&self) -> Option<&'static str> {
        self.0.preset.map(Preset::name)
    }

    /// The whole configuration as TOML, for each preset that an event may take and the changes suit.
    fn configurations(&self) -> Vec<String> {
        let presets = Preset::ALL.into_iter().filter(|&preset| self.0.preset.is_none_or(|own| own == preset));
        presets.filter_map(|preset| Some(self.0.apply(preset).ok()?.to_toml())).collect()
    }
}

/// An open CPU or GPU.
#[pyclass(frozen)]
pub struct Device(pub hitforge::Device);

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, name: &str) -> Result<Self> {
        Ok(Self(py.detach(|| name.parse())?))
    }

    /// Why `auto` took none of the GPUs before it.
    #[getter]
    fn passed_over(&self) -> &[String] {
        self.0.passed_over()
    }
}

/// The number of GPUs that this process can see.
#[pyfunction]
pub fn gpu_count() -> usize {
    hitforge::Device::gpu_count()
}

/// Settings and conditions. Jobs that share one load the conditions once.
#[pyclass(frozen)]
pub struct Reconstruction(pub Arc<hitforge::Reconstruction>);

#[pymethods]
impl Reconstruction {
    #[new]
    #[allow(clippy::too_many_arguments, reason = "they are the job's options")]
    fn new(
        sources: &Sources,
        changes: &Changes,
        detectors: Vec<String>,
        keep: Vec<String>,
        columns: Vec<String>,
        cuts: Vec<String>,
        time: Option<&str>,
        run: Option<NonZeroU32>,
    ) -> Result<Self> {
        let settings = Settings {
            detectors: parse_detectors(&detectors)?,
            keep: Keep::of(&keep)?,
            columns,
            cuts,
            changes: changes.0.clone(),
            time: time.map(hitforge::parse_time).transpose()?,
            run,
        };
        Ok(Self(hitforge::Reconstruction::new(settings, sources.0.clone())?.into()))
    }

    /// Writes the sums of no events.
    fn sum_nothing(&self, path: PathBuf, by: &str) -> Result<()> {
        let job = hitforge::Job::new(Vec::new(), self.0.clone(), hitforge::Device::cpu());
        Ok(job.sum(&path, Some(by.parse()?), |_| ControlFlow::Continue(())).map(drop)?)
    }

    /// Its columns and its cuts, in the form that does not depend on how they were written.
    fn choice(&self) -> (Vec<String>, Vec<String>) {
        let metadata = self.0.metadata();
        (metadata.columns, metadata.cuts)
    }
}

pub fn parse_detectors(names: &[String]) -> Result<Vec<hitforge::DetectorId>> {
    Ok(names.iter().map(|name| name.parse()).collect::<hitforge_detectors::Result<_>>()?)
}

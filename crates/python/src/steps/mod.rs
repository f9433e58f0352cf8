//! Single steps on plain arrays. `hitforge.steps` has checked their shapes and ranges, and hands them over in chunks.

mod ecal;
mod hcal;
mod strip;

use std::sync::Mutex;

pub use ecal::Multifit;
pub use hcal::{Mahi, qie_bins};
use hitforge_runtime::lock;
use pyo3::prelude::*;
pub use strip::{Clusterizer, strip_constants};

use crate::error::Result;
use crate::settings::Device;

/// A queue for one thread. Each chunk reuses the memory of the one before.
#[pyclass(frozen)]
pub struct Queue {
    queue: Mutex<hitforge_runtime::Queue>,
    /// Whether its device is a GPU.
    #[pyo3(get)]
    is_gpu: bool,
}

impl Queue {
    /// Does `work` on it, without the GIL.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&hitforge_runtime::Queue) -> Result<T> + Send,
    ) -> Result<T> {
        py.detach(|| work(&lock(&self.queue)))
    }
}

#[pymethods]
impl Queue {
    #[new]
    fn new(device: &Device) -> Result<Self> {
        Ok(Self { queue: device.0.queue()?.into(), is_gpu: device.0.is_gpu() })
    }
}

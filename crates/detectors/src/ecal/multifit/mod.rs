//! The multifit, from frames to amplitudes. [`hitforge_kernels::ecal::multifit`] has the physics.
//!
//! ```
//! use hitforge_detectors::ecal::multifit::{Config, Constants, Fitter};
//! use hitforge_kernels::ecal::{Frame, Gain, Sample};
//!
//! let white_noise = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
//! let constants = Constants {
//!     endcap: &[false],
//!     pedestals: &[[200.0; 3]],
//!     noise: &[[1.1, 0.8, 0.6]],
//!     gain_ratios: &[[2.0, 6.0]],
//!     templates: &[[0.01, 0.76, 1.0, 0.89, 0.67, 0.47, 0.32, 0.22, 0.15, 0.1, 0.07, 0.05]],
//!     covariances: &[[[0.0; 12]; 12]],
//!     covariance_indices: None,
//!     correlations: [[white_noise; 3]; 2],
//! };
//! let counts = [200, 200, 200, 201, 276, 300, 289, 267, 247, 232];
//! let frame = Frame(counts.map(|adc| Sample::new(adc, Gain::X12)));
//!
//! let queue = hitforge_runtime::Device::cpu().queue()?;
//! let fits = Fitter::new(&Config::default(), &constants)?.fit_frames(&queue, &[frame])?;
//! assert!((fits[0].amplitude() - 100.0).abs() < 0.01);
//! # Ok::<_, hitforge_detectors::Error>(())
//! ```

mod conditions;
mod config;
mod constants;
mod plan;

use std::sync::Arc;

pub use conditions::RECORDS;
pub(super) use conditions::tables;
pub use config::{Config, Method, PartConfig};
pub use constants::Constants;
use constants::Tables;
use hitforge_conditions::Snapshot;
use hitforge_conditions::ecal::SamplesCorrelation;
pub use hitforge_kernels::ecal::multifit::Fit;
use hitforge_kernels::ecal::multifit::{Channels, Crystal, Part};
use hitforge_kernels::ecal::{Frame, SAMPLES};
use hitforge_runtime::{Buffer, HostArray, Queue};
use plan::Plan;

use crate::{Error, Result, in_turn};

/// The multifit with its settings and constants. Threads can share it.
pub struct Fitter {
    tables: Arc<Tables>,
    parts: Arc<[Part]>,
    plan: Plan,
}

impl Fitter {
    /// A fitter for the channels that `constants` describes.
    pub fn new(config: &Config, constants: &Constants) -> Result<Self> {
        Self::with_tables(config, Arc::new(constants.tables()?), constants.correlations)
    }

    /// A fitter for the whole ECAL, whose channels are the crystals by dense index.
    pub fn from_conditions(config: &Config, snapshot: &Snapshot) -> Result<Self> {
        snapshot.require(RECORDS)?;
        Self::with_tables(
            config,
            conditions::tables(snapshot)?,
            snapshot.get::<SamplesCorrelation>()?.parts(),
        )
    }

    fn with_tables(
        config: &Config,
        tables: Arc<Tables>,
        correlations: [[[f32; SAMPLES]; 3]; 2],
    ) -> Result<Self> {
        config.validate()?;
        let [barrel, endcap] = correlations;
        let parts = [config.part(&config.barrel, barrel), config.part(&config.endcap, endcap)];
        let plan = Plan::new(config, tables.has_nominal_pedestals)?;
        Ok(Self { tables, parts: parts.into(), plan })
    }

    pub fn crystals(&self) -> &[Crystal] {
        &self.tables.crystals
    }

    /// A kernel's view of digis and their constants. `rows` says which channel each frame is from.
    pub fn channels<'a>(
        &'a self,
        queue: &Queue,
        frames: &'a Buffer<Frame>,
        rows: &'a Buffer<u32>,
    ) -> Result<Channels<'a>> {
        assert_eq!(frames.len(), rows.len(), "each frame has a channel");
        Ok(Channels {
            frames: frames.read(),
            rows: rows.read(),
            crystals: queue.resident(&self.tables.crystals)?,
            covariances: queue.resident(&self.tables.covariances)?,
            parts: queue.resident(&self.parts)?,
        })
    }

    /// Fits frames that are on the device, and leaves the results there. It does not wait for a GPU.
    ///
    /// `rows` says which of the fitter's channels each frame is from, and must name no other.
    pub fn fit(&self, queue: &Queue, frames: &Buffer<Frame>, rows: &Buffer<u32>) -> Result<Buffer<Fit>> {
        self.fit_channels(queue, self.channels(queue, frames, rows)?, frames.len(), true)
    }

    /// Does the same for so many `digis`. Unless it `needs_errors`, it computes none, whatever its settings.
    pub(super) fn fit_channels(
        &self,
        queue: &Queue,
        channels: Channels,
        digis: usize,
        needs_errors: bool,
    ) -> Result<Buffer<Fit>> {
        Plan { error: self.plan.error && needs_errors, ..self.plan }.run(queue, channels, digis)
    }

    /// The `rows` of `frames` frames, which come from the channels in turn and begin again after the last.
    pub fn rows(&self, queue: &Queue, frames: usize) -> Result<Buffer<u32>> {
        let count = u32::try_from(frames).map_err(|_| {
            Error::argument(
                format!("{frames} frames"),
                format!("are too many: fit at most {} at a time", u32::MAX),
            )
        })?;
        let channels = self.tables.crystals.len();
        in_turn::check("frames", frames, channels)?;
        Ok(match channels {
            1 => queue.zeroed(frames)?,
            _ => queue.copy(&Vec::from_iter((0..channels as u32).cycle().take(count as usize)))?,
        })
    }

    /// Fits frames from the host, which come from the channels in turn and begin again after the last.
    pub fn fit_frames(&self, queue: &Queue, frames: &[Frame]) -> Result<HostArray<Fit>> {
        let rows = self.rows(queue, frames.len())?;
        Ok(queue.download(self.fit(queue, &queue.copy(frames)?, &rows)?)?.wait()?)
    }
}

//! The silicon-strip tracker, from FED buffers to clusters.
//!
//! The [`Chain`] is three steps, each of which can be called on its own. Their products stay on the device:
//!
//! | Step | Takes | Gives |
//! |---|---|---|
//! | [`unpack`] | fragments and a [`Cabling`] | [`Digis`] |
//! | [`Digis::remove_shots`] | digis | the same, cleaned in place |
//! | [`Clusterizer::run`] | digis | [`Clusters`] |
//!
//! Digis can also come from plain arrays:
//!
//! ```
//! use hitforge_conditions::RecordSet;
//! use hitforge_conditions::strip::ModuleConstants;
//! use hitforge_kernels::strip::ModuleId;
//! use hitforge_runtime::FaultLog;
//! use hitforge_detectors::strip::{Clusterizer, DigiArrays, Digis};
//! use hitforge_detectors::{Config, Preset};
//!
//! let id = ModuleId::from_raw(436_232_232).unwrap();
//! let module = ModuleConstants { id, noise_tenths: vec![50; 512], gains: vec![1.0; 4], bad: vec![] };
//! let mut records = RecordSet::new("test beam");
//! ModuleConstants::insert_all(&[module], &mut records)?;
//! let clusterizer = Clusterizer::new(&Config::of(Preset::Run3).strip, false, &records.snapshot(false)?)?;
//!
//! let (det_id, strip, adc) = (&[id.raw(); 3], &[7, 8, 300], &[25, 75, 12]);
//! let arrays = DigiArrays { event_offsets: &[0, 3], det_id, strip, adc, content: &[] };
//! let queue = hitforge_runtime::Device::cpu().queue()?;
//! let (clusters, _) = FaultLog::record(&queue, |log| {
//!     let digis = Digis::from_host(&queue, clusterizer.modules(), arrays, log)?;
//!     clusterizer.run(&queue, &digis, log)
//! })?;
//! assert_eq!(*clusters.download(&queue)?.wait()?.barycenter, [8.25]);
//! # Ok::<_, hitforge_detectors::Error>(())
//! ```

mod cabling;
mod chain;
mod clusterizer;
mod clusters;
mod config;
mod constants;
mod digis;
mod layout;
mod unpack;

pub use cabling::{Cabling, Modules};
pub use chain::{Chain, FromDigis};
pub use clusterizer::Clusterizer;
pub use clusters::{ClusterDownload, Clusters, HostClusters};
pub use config::{Config, Path};
pub use digis::Digis;
pub use layout::DigiArrays;
pub use unpack::{check, readout_mode, unpack};

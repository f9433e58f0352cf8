//! The silicon-strip tracker, from FED buffers to clusters.
//!
//! [`Strip`] has two steps: [`unpack()`] makes [`Digis`], and a [`Clusterizer`] makes clusters of those. Digis can also
//! come from plain arrays:
//!
//! ```
//! use hitforge_conditions::RecordSet;
//! use hitforge_conditions::strip::ModuleConstants;
//! use hitforge_kernels::strip::{ModuleId, cluster::StripClusters};
//! use hitforge_runtime::{Collections, Table};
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
//! let (collections, _) = Collections::record(&queue, |log, out| {
//!     let digis = Digis::from_host(&queue, clusterizer.modules(), arrays, log)?;
//!     clusterizer.run(&queue, digis, log, out)
//! })?;
//! let events = arrow_array::RecordBatch::try_from_iter(collections).unwrap();
//! assert_eq!(*Table::<StripClusters>::of(&events, "SiStripCluster")?.columns().barycenter, [8.25]);
//! # Ok::<_, hitforge_detectors::Error>(())
//! ```

mod cabling;
mod clusterizer;
mod config;
mod constants;
mod detector;
mod digis;
mod index;
mod layout;
mod meter;
mod pedestals;
mod suppressor;
mod unpack;
mod vacant;

pub use cabling::{Cabling, Modules};
pub use clusterizer::Clusterizer;
pub use config::{CommonMode, Config, Path};
pub use detector::Strip;
pub use digis::Digis;
pub use layout::DigiArrays;
pub use meter::PedestalMeter;
pub use unpack::unpack;

//! Local reconstruction of the CMS calorimeters and strip tracker: from RAW data to ECAL and HCAL rechits and
//! silicon-strip clusters, with the same bits on every CPU and GPU.
//!
//! A [`Reconstruction`] is [`Settings`] and conditions. A [`Job`] feeds it from files on many threads, runs it on a
//! [`Device`], and streams the events as Arrow tables or writes them.
//!
//! ```no_run
//! use hitforge::conditions::{Source, Sources};
//! use hitforge::hits::{EcalHits, Table};
//! use hitforge::raw::Input;
//! use hitforge::{Device, Job, Reconstruction, Settings};
//!
//! let sources = Sources::open([Source::path("global_tag.db")], false)?;
//! let reconstruction = Reconstruction::new(Settings::default(), sources)?;
//! let job = Job::new(Input::resolve(["RAW.root"])?, reconstruction, Device::auto());
//! for events in job.stream()? {
//!     let barrel = Table::<EcalHits>::of(&events?, "RecHitEB")?;
//!     for hits in barrel.events() {
//!         println!("{} GeV in the barrel", barrel.columns().energy[hits].iter().sum::<f32>());
//!     }
//! }
//! # Ok::<_, hitforge::Error>(())
//! ```
//!
//! The crate `hitforge-detectors` has each step on its own, with products that stay on the device.

#![warn(missing_docs)]

mod choice;
pub mod cmssw;
mod doubt;
mod error;
pub mod job;
mod matching;
mod metadata;
pub mod output;
pub mod pedestals;
mod reconstruction;
mod stored;
mod summary;
pub mod sums;
pub mod table;
mod time;

/// Where a job's maps and calibrations come from.
pub mod conditions {
    pub use hitforge_conditions::{Source, Sources};
}

/// The hits and clusters of a table of events, with a typed column for each field.
pub mod hits {
    pub use hitforge_kernels::ecal::columns::Crystals;
    pub use hitforge_kernels::ecal::hit::EcalHits;
    pub use hitforge_kernels::hcal::collect::{HbheHits, HcalHits, HfHits};
    pub use hitforge_kernels::strip::cluster::StripClusters;
    pub use hitforge_runtime::{LentArray, LentCollection, LentField, Table};
}

/// The files that a job reads, and which of their events it takes.
pub mod raw {
    pub use hitforge_raw::{Input, Options, Pick, Selection};
}

pub use doubt::IN_DOUBT;
pub use error::{Error, ErrorKind, Remedy, Result};
pub use hitforge_detectors::config::Changes;
pub use hitforge_detectors::{DetectorId, Keep, Preset};
pub use hitforge_runtime::Device;
use hitforge_runtime::lock;
pub use job::Job;
pub use metadata::Metadata;
pub use reconstruction::{Hits, Reconstruction, Settings};
use stored::Stored;
pub use summary::{FaultGroup, Summary};
pub use time::parse_time;

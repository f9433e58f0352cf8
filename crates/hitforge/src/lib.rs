//! Local reconstruction of the CMS calorimeters and strip tracker: from RAW data to ECAL and HCAL rechits and
//! silicon-strip clusters, with the same bits on every CPU and GPU.
//!
//! A [`Reconstruction`] is [`Settings`] and conditions. It turns a [`raw::Batch`] of events into an Arrow table, on a
//! [`Device`]. A [`Job`] feeds it from files on many threads, and streams the tables or writes them.
//!
//! ```no_run
//! use hitforge_conditions::{Source, Sources};
//! use hitforge_raw::Input;
//! use hitforge::{Device, Job, Reconstruction, Settings};
//!
//! let sources = Sources::open([Source::path("global_tag.db")], false)?;
//! let reconstruction = Reconstruction::new(Settings::default(), sources)?;
//! let job = Job::new(Input::resolve(["RAW.root"])?, reconstruction, Device::auto());
//! for table in job.stream()? {
//!     println!("{} events", table?.num_rows());
//! }
//! # Ok::<_, hitforge::Error>(())
//! ```
//!
//! The modules [`ecal`], [`hcal`] and [`strip`] have each step on its own, with products that stay on the device.

mod digest;
mod doubt;
mod error;
pub mod job;
mod matching;
mod metadata;
pub mod output;
mod reconstruction;
mod stored;
mod summary;
pub mod table;
mod time;

pub use digest::Digest;
pub use doubt::IN_DOUBT;
pub use error::{Error, ErrorKind, Remedy, Result};
pub use hitforge_detectors::{Config, DetectorId, Keep, Preset};
pub use hitforge_runtime::Device;
pub use job::Job;
pub use metadata::Metadata;
pub use reconstruction::{Hits, Reconstruction, Settings};
pub use stored::Stored;
pub use summary::{FaultGroup, Summary};
pub use time::parse_time;

/// Locks a mutex whatever became of its last holder: a panic on one thread is reported when that thread is joined.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

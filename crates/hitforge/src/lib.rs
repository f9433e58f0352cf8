//! Local reconstruction of the CMS calorimeters and strip tracker: from RAW data to ECAL and HCAL rechits and
//! silicon-strip clusters, with the same bits on every CPU and GPU.
//!
//! A [`Reconstruction`] is [`Settings`] and conditions. It turns a [`raw::Batch`] of events into an Arrow table, on a
//! [`Device`]. A [`Job`] feeds it from files on many threads, and streams the tables or writes them.
//!
//! ```no_run
//! use hitforge::conditions::{Source, Sources};
//! use hitforge::raw::Input;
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

pub mod bench;
pub mod chain;
pub mod columns;
pub mod config;
mod detector;
pub mod device;
mod digest;
mod doubt;
pub mod ecal;
mod error;
pub mod hcal;
pub mod inspect;
pub mod job;
pub mod log;
mod matching;
mod metadata;
pub mod output;
mod printable;
mod reconstruction;
mod stored;
pub mod strip;
mod summary;
pub mod table;
mod time;
mod wiring;

pub use chain::Keep;
pub use config::{Config, Preset};
pub use detector::Detector;
pub use device::Device;
pub use digest::Digest;
pub use doubt::IN_DOUBT;
pub use error::{Error, Result};
pub use job::Job;
pub use metadata::Metadata;
pub use printable::printable;
pub use reconstruction::{Hits, Reconstruction, Settings};
pub use stored::Stored;
pub use summary::{FaultGroup, Summary};
pub use time::parse_time;
pub use {hitforge_conditions as conditions, hitforge_kernels as kernels, hitforge_raw as raw};

/// Locks a mutex whatever became of its last holder: a panic on one thread is reported when that thread is joined.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

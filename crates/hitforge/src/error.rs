//! Why a job fails.

use std::path::{Path, PathBuf};

use hitforge_kernels::fault::Fault;
use hitforge_raw::EventId;

use crate::output::{Cause, Damaged};

/// The result of anything that can fail a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job fails. Damaged data within an event is no such reason: it is a row of `Faults`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or a setting is wrong.
    #[error("{0}")]
    Usage(String),
    /// An event file cannot be read.
    #[error(transparent)]
    Input(#[from] hitforge_raw::Error),
    /// An earlier output cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Hits {
        /// Its name.
        path: PathBuf,
        /// What is wrong with it.
        cause: Cause,
    },
    /// The output cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Output {
        /// Its name.
        path: PathBuf,
        /// The reason that the system or the file format's library gave.
        cause: Cause,
    },
    /// A fault lost data, and the job is strict.
    #[error("event {event}: {fault}")]
    Strict {
        /// The event.
        event: EventId,
        /// Its first such fault.
        fault: Fault,
    },
    /// The job was asked to stop.
    #[error("interrupted; no output was written")]
    Interrupted,
    /// The conditions are missing or cannot be read.
    #[error("{0}{hint}", hint = time_hint(.0))]
    Conditions(#[source] hitforge_conditions::Error),
    /// The conditions were read, but do not suit the data or each other.
    #[error("{0}")]
    Mismatch(String),
    /// The device cannot be used, or failed.
    #[error(transparent)]
    Device(hitforge_runtime::Error),
    /// The system has no room for another thread.
    #[error("cannot start a thread: {0}; use fewer --threads, or raise the limit on memory or on processes")]
    Thread(std::io::Error),
}

impl From<hitforge_conditions::Error> for Error {
    fn from(error: hitforge_conditions::Error) -> Self {
        match error {
            hitforge_conditions::Error::NoEffect { .. } => Self::Usage(error.to_string()),
            _ => Self::Conditions(error),
        }
    }
}

impl From<hitforge_runtime::Error> for Error {
    fn from(error: hitforge_runtime::Error) -> Self {
        match error {
            hitforge_runtime::Error::NoSuchDevice { .. } => Self::Usage(error.to_string()),
            hitforge_runtime::Error::Column(_) => Self::Mismatch(error.to_string()),
            _ => Self::Device(error),
        }
    }
}

impl From<hitforge_detectors::Error> for Error {
    fn from(error: hitforge_detectors::Error) -> Self {
        match error {
            hitforge_detectors::Error::Usage(cause) => Self::Usage(cause),
            hitforge_detectors::Error::Conditions(cause) => cause.into(),
            hitforge_detectors::Error::Mismatch(cause) => Self::Mismatch(cause),
            hitforge_detectors::Error::Device(cause) => cause.into(),
        }
    }
}

fn time_hint(error: &hitforge_conditions::Error) -> &'static str {
    match error {
        hitforge_conditions::Error::NoTime { .. } => {
            ". Give one with --time, as in --time 2024-06-30T12:00:00Z"
        }
        _ => "",
    }
}

impl From<hitforge_destination::Error> for Error {
    fn from(error: hitforge_destination::Error) -> Self {
        match error {
            hitforge_destination::Error::Kept { .. } => Self::Usage(error.to_string()),
            hitforge_destination::Error::Write { path, cause } => Self::Output { path, cause: cause.into() },
        }
    }
}

impl Error {
    /// Whether a checksum has shown damage in an earlier output.
    pub(crate) fn is_checksum(&self) -> bool {
        matches!(self, Self::Hits { cause, .. } if cause.is::<Damaged>())
    }

    /// Makes the error for a failure to write `path`.
    pub fn writing<E: std::error::Error + Send + Sync + 'static>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Output { path: path.to_owned(), cause: Box::new(cause) }
    }
}

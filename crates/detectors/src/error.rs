//! Why a detector cannot be reconstructed.

use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a detector cannot be reconstructed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No preset, detector or the like has this name.
    #[error("there is no {what} `{name}`: use {}", known.join(", "))]
    UnknownName { what: &'static str, name: String, known: Vec<&'static str> },
    /// A change to the settings has no value.
    #[error("`{given}` sets nothing: write KEY=VALUE")]
    Assignment { given: String },
    /// There is no such key, or it takes another type.
    #[error("cannot set {key} to {value}: {cause}")]
    Key { key: String, value: String, cause: String },
    /// The value of a key, or one entry of its list, is out of range.
    #[error("{key} {} {value}: {expected}", if *is_entry { "has" } else { "is" })]
    Setting { key: String, value: String, is_entry: bool, expected: String },
    #[error(transparent)]
    SettingsUnread(hitforge_raw::Error),
    #[error("{}: {cause}", path.display())]
    SettingsFile { path: PathBuf, cause: String },
    /// One of the digis or constants that a step was given is wrong.
    #[error("{place} {cause}")]
    Argument { place: String, cause: String },
    /// A step was given too many or too few of something.
    #[error("there are {found} {what} and {expected}")]
    Count { found: usize, what: &'static str, expected: String },
    /// A collection of stored digis is not as it was written.
    #[error("the input has no {collection} as hitforge writes it, with its digis in order")]
    StoredDigis { collection: &'static str },
    /// Stored digis have no cells.
    #[error("the input's {collection} were unpacked without a map, so they have no cells: start from RAW")]
    UnmappedDigis { collection: &'static str },
    /// The conditions are missing, cannot be read, or do not suit the data.
    #[error(transparent)]
    Conditions(#[from] hitforge_conditions::Error),
    #[error(transparent)]
    Device(#[from] hitforge_runtime::Error),
}

impl Error {
    pub(crate) fn argument(place: impl ToString, cause: impl Into<String>) -> Self {
        Self::Argument { place: place.to_string(), cause: cause.into() }
    }
}

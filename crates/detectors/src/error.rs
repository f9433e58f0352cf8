//! Why a detector cannot be reconstructed.

/// The result of a detector's step.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a detector cannot be reconstructed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument or a setting is wrong.
    #[error("{0}")]
    Usage(String),
    /// The conditions are missing or cannot be read.
    #[error(transparent)]
    Conditions(#[from] hitforge_conditions::Error),
    /// The conditions were read, but do not suit the data or each other.
    #[error("{0}")]
    Mismatch(String),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] hitforge_runtime::Error),
}

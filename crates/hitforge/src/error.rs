//! Why a job fails.

/// The result of anything that can fail a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job fails. Damaged data within an event is no such reason: it is a row of `Faults`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
    /// The GPU that was asked for cannot be used.
    #[error("cannot use the GPU: {0}; use `--device cpu` to run without one")]
    NoGpu(hitforge_cuda::Error),
    /// The GPU failed during the job.
    #[error(transparent)]
    Gpu(#[from] hitforge_cuda::Error),
    /// The host has too little memory.
    #[error("out of memory: cannot allocate {bytes} bytes; use fewer threads")]
    OutOfMemory {
        /// What was asked for.
        bytes: usize,
    },
}

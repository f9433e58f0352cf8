//! Why work on a device fails.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why work on a device fails.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no device is called `{name}`: use auto, cpu, cuda, cuda:N or {}", cpus.join(", "))]
    NoSuchDevice { name: String, cpus: Vec<String> },
    /// The GPU that was asked for cannot be used.
    #[error("cannot use the GPU: {0}")]
    NoGpu(hitforge_cuda::Error),
    #[error(transparent)]
    Gpu(#[from] hitforge_cuda::Error),
    #[error("out of memory: cannot allocate {bytes} bytes; raise the limit on memory")]
    OutOfMemory { bytes: usize },
    /// A table lacks this column, or has it with another type.
    #[error("the input has no column {0} as hitforge writes it")]
    Column(String),
}

impl Error {
    /// Whether a smaller batch may succeed.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::OutOfMemory { .. } | Self::Gpu(hitforge_cuda::Error::OutOfMemory))
    }
}

//! What can go wrong with a GPU.

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no NVIDIA driver is installed (libcuda was not found)")]
    NoDriver,
    /// The driver lacks functions that are needed.
    #[error("the NVIDIA driver is for CUDA {}.{}, and hitforge needs 11.2 or later", version / 1000, version % 1000 / 10)]
    OldDriver {
        /// Its version of CUDA, as 1000 times the major number plus 10 times the minor.
        version: i32,
    },
    /// There are fewer GPUs than the number asked for.
    #[error("there is no GPU number {ordinal}: the driver sees {count}")]
    NoGpu {
        /// The number asked for, from 0.
        ordinal: usize,
        count: usize,
    },
    /// The card is older than the code.
    #[error("{name} has compute capability {major}.{minor}, and hitforge needs 7.5 or later")]
    TooOld { name: String, major: i32, minor: i32 },
    /// An allocation failed, on the card or in pinned host memory.
    #[error("the GPU is out of memory")]
    OutOfMemory,
    /// The embedded PTX is older than the source.
    #[error("the GPU code has no kernel {0} with the fields of the source: run `cargo xtask ptx`")]
    NoKernel(&'static str),
    #[error("the CUDA driver failed: {0}")]
    Driver(DriverError),
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            _ => Self::Driver(error),
        }
    }
}

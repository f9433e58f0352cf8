//! The back ends, behind one interface.
//!
//! A [`Device`] is the CPU or a GPU. A thread takes a [`Queue`] from it, and on that allocates [`Buffer`]s and
//! launches kernels. Code that drives a queue is written once, and runs on every device:
//!
//! ```
//! let queue = hitforge::Device::cpu().queue()?;
//! let mut counts = queue.copy(&[2u32, 0, 3, 0])?;
//! assert_eq!(queue.total(&mut counts)?, 5);
//! assert_eq!(queue.to_vec(&counts)?, [0, 2, 2, 5]);
//! # Ok::<_, hitforge::Error>(())
//! ```

mod buffer;
mod cpu;
mod ledger;
mod list;
mod queue;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use buffer::{Buffer, Download, HostArray, Upload};
use cpu::Cpu;
use hitforge_cuda::Gpu;
pub use list::List;
pub use queue::{KernelTime, Queue};

use crate::{Error, Result};

/// A processor that can run the kernels. All give the same bits.
#[derive(Clone)]
pub struct Device(Backend);

#[derive(Clone)]
enum Backend {
    Cpu(Cpu),
    Cuda(Arc<Gpu>),
}

impl Device {
    /// The CPU, with its widest SIMD instructions.
    pub fn cpu() -> Self {
        Self(Backend::Cpu(Cpu::available()[0]))
    }

    /// The CPU with each instruction set that it has, the widest first. The last is `rehearsal`, which acts like a
    /// GPU: it runs each item alone, on one lane, out of order, and fills scratch memory with junk.
    pub fn cpus() -> Vec<Self> {
        Cpu::available().into_iter().map(|cpu| Self(Backend::Cpu(cpu))).collect()
    }

    /// The NVIDIA GPU with the given number, from 0.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self(Backend::Cuda(Gpu::open(ordinal).map_err(Error::NoGpu)?)))
    }

    /// The number of GPUs that this process can see. None is opened.
    pub fn gpu_count() -> usize {
        Gpu::count().unwrap_or(0)
    }

    /// The first GPU if there is one that works, and otherwise the CPU.
    pub fn auto() -> Self {
        Self::cuda(0).unwrap_or_else(|_| Self::cpu())
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        matches!(self.0, Backend::Cuda(_))
    }

    /// The name that selects it, such as `cpu:avx2` or `cuda:0`.
    pub fn name(&self) -> String {
        match &self.0 {
            Backend::Cpu(cpu) => format!("cpu:{}", cpu.name()),
            Backend::Cuda(gpu) => format!("cuda:{}", gpu.ordinal()),
        }
    }

    /// On a GPU, the bytes of its memory that are in use.
    pub fn memory_in_use(&self) -> Result<Option<usize>> {
        match &self.0 {
            Backend::Cpu(_) => Ok(None),
            Backend::Cuda(gpu) => Ok(Some(gpu.memory_in_use()?)),
        }
    }

    /// A new queue, for one thread's work.
    pub fn queue(&self) -> Result<Queue> {
        Queue::new(&self.0)
    }
}

impl FromStr for Device {
    type Err = Error;

    /// Opens `auto`, `cpu`, `cuda`, or what [`Device::name`] gives.
    fn from_str(name: &str) -> Result<Self> {
        let unknown = || {
            let cpus: Vec<_> = Self::cpus().iter().map(Self::name).collect();
            Error::Usage(format!(
                "no device is called `{name}`: use auto, cpu, cuda, cuda:N or {}",
                cpus.join(", ")
            ))
        };
        match name.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::auto()),
            "cpu" => Ok(Self::cpu()),
            "cuda" => Self::cuda(0),
            name => match name.strip_prefix("cuda:") {
                Some(ordinal) => Self::cuda(ordinal.parse().map_err(|_| unknown())?),
                None => Self::cpus().into_iter().find(|cpu| cpu.name() == name).ok_or_else(unknown),
            },
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Cpu(_) => f.write_str(&self.name()),
            Backend::Cuda(gpu) => write!(f, "{} ({})", self.name(), gpu.name()),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

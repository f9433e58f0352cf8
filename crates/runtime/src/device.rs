//! The processors that can run the kernels.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use hitforge_cuda::{CallersContext, Gpu};

use crate::cpu::Cpu;
use crate::{Error, Queue, Result};

/// A processor that can run the kernels. All give the same bits.
#[derive(Clone)]
pub struct Device {
    backend: Backend,
    passed_over: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Backend {
    Cpu(Cpu),
    Cuda(Arc<Gpu>),
}

/// The first of `count` GPUs that `open` gives, and what was wrong with those before it. A machine without a driver has
/// no GPU to speak of.
fn first_that_works<G>(
    count: Result<usize, hitforge_cuda::Error>,
    open: impl Fn(usize) -> Result<G, hitforge_cuda::Error>,
) -> (Option<G>, Vec<String>) {
    let count = match count {
        Ok(count) => count,
        Err(hitforge_cuda::Error::NoDriver) => 0,
        Err(cause) => return (None, vec![format!("no GPU is used: {cause}")]),
    };
    let mut passed_over = Vec::new();
    for ordinal in 0..count {
        match open(ordinal) {
            Ok(gpu) => return (Some(gpu), passed_over),
            Err(cause) => passed_over.push(format!("cuda:{ordinal} is not used: {cause}")),
        }
    }
    (None, passed_over)
}

impl Device {
    fn new(backend: Backend) -> Self {
        Self { backend, passed_over: Vec::new() }
    }

    /// The CPU, with its widest SIMD instructions.
    pub fn cpu() -> Self {
        Self::new(Backend::Cpu(Cpu::available()[0]))
    }

    /// The CPU with each instruction set that it has, the widest first. The last is `rehearsal`, which acts like a
    /// GPU: it runs each item alone, on one lane, out of order, and fills scratch memory with junk. It
    /// panics if two items write one element.
    pub fn cpus() -> Vec<Self> {
        Cpu::available().into_iter().map(|cpu| Self::new(Backend::Cpu(cpu))).collect()
    }

    /// The NVIDIA GPU with the given number, from 0.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self::new(Backend::Cuda(Gpu::open(ordinal).map_err(Error::NoGpu)?)))
    }

    /// The number of GPUs that this process can see. None is opened.
    pub fn gpu_count() -> usize {
        Gpu::count().unwrap_or(0)
    }

    /// The first GPU that works, and otherwise the CPU.
    pub fn auto() -> Self {
        let (gpu, passed_over) = first_that_works(Gpu::count(), Gpu::open);
        let backend = gpu.map_or_else(|| Self::cpu().backend, Backend::Cuda);
        Self { backend, passed_over }
    }

    /// Why [`auto`](Self::auto) took none of the GPUs before this device: a message for each.
    pub fn passed_over(&self) -> &[String] {
        &self.passed_over
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        matches!(self.backend, Backend::Cuda(_))
    }

    /// The number of a GPU, from 0.
    pub fn ordinal(&self) -> Option<usize> {
        let Backend::Cuda(gpu) = &self.backend else { return None };
        Some(gpu.ordinal())
    }

    /// Work on a GPU makes it the thread's current one. This undoes that when it is dropped.
    pub fn callers_context(&self) -> Option<CallersContext> {
        let Backend::Cuda(gpu) = &self.backend else { return None };
        gpu.callers_context()
    }

    /// On a GPU, waits for all work that this process has queued, that of other libraries too.
    pub(crate) fn wait(&self) -> Result<()> {
        let Backend::Cuda(gpu) = &self.backend else { return Ok(()) };
        Ok(gpu.wait()?)
    }

    /// The name that selects it, such as `cpu:avx2` or `cuda:0`.
    pub fn name(&self) -> String {
        match &self.backend {
            Backend::Cpu(cpu) => format!("cpu:{}", cpu.name()),
            Backend::Cuda(gpu) => format!("cuda:{}", gpu.ordinal()),
        }
    }

    /// On a GPU, the bytes of its memory that are in use.
    pub fn memory_in_use(&self) -> Result<Option<usize>> {
        match &self.backend {
            Backend::Cpu(_) => Ok(None),
            Backend::Cuda(gpu) => Ok(Some(gpu.memory_in_use()?)),
        }
    }

    /// A new queue, for one thread's work.
    pub fn queue(&self) -> Result<Queue> {
        Queue::new(&self.backend)
    }
}

impl FromStr for Device {
    type Err = Error;

    /// Opens `auto`, `cpu`, `cuda`, or what [`Device::name`] gives.
    fn from_str(name: &str) -> Result<Self> {
        let unknown =
            || Error::NoSuchDevice { name: name.into(), cpus: Self::cpus().iter().map(Self::name).collect() };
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
        match &self.backend {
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

#[cfg(test)]
mod tests {
    use hitforge_cuda::Error::{NoDriver, OldDriver, OutOfMemory, TooOld};

    use super::first_that_works;

    #[test]
    fn every_gpu_is_tried_and_each_failure_is_told() {
        let open = |ordinal| match ordinal {
            0 => Err(TooOld { name: "Tesla K80".into(), major: 3, minor: 7 }),
            1 => Err(OutOfMemory),
            _ => Ok(ordinal),
        };
        let (gpu, reasons) = first_that_works(Ok(4), open);
        assert_eq!((gpu, reasons.len()), (Some(2), 2));
        assert!(reasons[0].starts_with("cuda:0 is not used: Tesla K80 has compute capability 3.7"));
        assert!(reasons[1].starts_with("cuda:1 is not used: the GPU is out of memory"));
        assert_eq!(first_that_works(Ok(2), open), (None, reasons));

        assert!(first_that_works(Err(OldDriver { version: 10_020 }), open).1[0].contains("CUDA 10.2"));
        assert_eq!(first_that_works(Err(NoDriver), open), (None, Vec::new()));
    }
}

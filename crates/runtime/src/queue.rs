//! One thread's work on a device.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use hitforge_cuda::Stream;
use hitforge_kernels::kernel::{In, Kernel};
use hitforge_pool::Pool;

use crate::buffer::{Block, PinnedWords, Source, Storage, Uploaded};
use crate::cpu::Cpu;
use crate::device::Backend;
use crate::ledger::Ledger;
use crate::{Buffer, Download, Error, Result, Upload};

/// What a rehearsal leaves in scratch memory: a huge index, and a negative float.
const JUNK: u8 = 0xd7;

/// Runs kernels one after the other: on the calling thread for the CPU, and on a stream of its own for a GPU.
///
/// On a GPU a call only queues the work, unless it says that it waits. Waits are what to keep few.
pub struct Queue {
    engine: Engine,
    ledger: Ledger,
    profile: RefCell<Option<Vec<KernelTime>>>,
}

enum Engine {
    Cpu(Cpu, Pool<Block>),
    Cuda(Stream),
}

#[derive(Clone, Copy, Debug)]
pub struct KernelTime {
    pub name: &'static str,
    pub items: usize,
    /// From its launch on an idle queue to its end.
    pub time: Duration,
}

impl Queue {
    pub(crate) fn new(backend: &Backend) -> Result<Self> {
        let engine = match backend {
            Backend::Cpu(cpu) => Engine::Cpu(*cpu, Pool::default()),
            Backend::Cuda(gpu) => Engine::Cuda(Stream::new(gpu)?),
        };
        Ok(Self { engine, ledger: Ledger::default(), profile: RefCell::default() })
    }

    /// The stream of a buffer that is on a GPU.
    fn stream(&self) -> &Stream {
        match &self.engine {
            Engine::Cuda(stream) => stream,
            Engine::Cpu(..) => panic!("a GPU's buffer was given to the CPU's queue"),
        }
    }

    /// Whether each item runs on a thread of its own, as on a GPU. It may guide how work is cut into items, and must
    /// not change a result.
    pub fn is_wide(&self) -> bool {
        matches!(self.engine, Engine::Cuda(_) | Engine::Cpu(Cpu::Rehearsal, _))
    }

    /// Lets its buffers hold at most `bytes` at a time, as on a smaller card or one that is shared.
    pub fn limit_memory(&mut self, bytes: usize) {
        self.ledger.limit = bytes;
    }

    /// The most that its buffers have held at a time, in bytes. Conditions are not counted.
    pub fn peak_memory(&self) -> usize {
        self.ledger.peak.get()
    }

    /// An array with unspecified contents, for a kernel to fill. Pages that are never touched cost the CPU nothing.
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = len * size_of::<T>();
        let claim = self.ledger.claim(bytes)?;
        Ok(Buffer::new(
            self.allocate(bytes)?,
            claim,
            len,
            matches!(self.engine, Engine::Cpu(Cpu::Rehearsal, _)),
        ))
    }

    fn allocate(&self, bytes: usize) -> Result<Storage> {
        match &self.engine {
            Engine::Cuda(stream) => Ok(Storage::Gpu(stream.allocate(bytes)?)),
            Engine::Cpu(cpu, pool) => {
                let make = |size: usize| bytemuck::try_zeroed_vec(size / size_of::<u128>());
                let mut storage =
                    Storage::Host(pool.take(bytes, make).map_err(|()| Error::OutOfMemory { bytes })?);
                if let Cpu::Rehearsal = cpu {
                    self.fill(&mut storage, bytes, JUNK)?;
                }
                Ok(storage)
            }
        }
    }

    fn fill(&self, storage: &mut Storage, bytes: usize, byte: u8) -> Result<()> {
        match storage {
            Storage::Host(block) => bytemuck::cast_slice_mut(block)[..bytes].fill(byte),
            Storage::Gpu(memory) => self.stream().fill(memory, byte)?,
        }
        Ok(())
    }

    /// An array in which every byte is `byte`: `0xff` makes each `u32` the largest.
    pub fn filled<T: Pod>(&self, len: usize, byte: u8) -> Result<Buffer<T>> {
        let mut buffer = self.scratch(len)?;
        self.fill(&mut buffer.storage, len * size_of::<T>(), byte)?;
        Ok(buffer)
    }

    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.filled(len, 0)
    }

    /// A copy of `values` on the device.
    pub fn copy<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.scratch(values.len())?;
        match &mut buffer.storage {
            Storage::Host(block) => bytemuck::cast_slice_mut(block)[..size_of_val(values)]
                .copy_from_slice(bytemuck::cast_slice::<_, u8>(values)),
            Storage::Gpu(memory) => self.stream().upload(bytemuck::cast_slice(values), memory)?,
        }
        Ok(buffer)
    }

    /// For a GPU, host memory of at least `bytes` that is quicker to [`upload`](Self::upload) from. There may be none left.
    pub fn pinned(&self, bytes: usize) -> Option<PinnedWords> {
        let Engine::Cuda(stream) = &self.engine else { return None };
        stream.pin(bytes).ok().map(PinnedWords)
    }

    /// Lets kernels read `values`, which copies them only for a GPU.
    pub fn upload<'a, T: Pod>(&self, values: &'a [T]) -> Result<Upload<'a, T>> {
        Ok(match self.engine {
            Engine::Cpu(..) => Upload(Uploaded::Borrowed(values)),
            Engine::Cuda(_) => self.copy(values)?.into(),
        })
    }

    /// Lets kernels read a table that many batches use. A GPU gets it once, and keeps it for as long as it exists.
    pub fn resident<'a, T: Pod + Send + Sync>(&self, table: &'a Arc<[T]>) -> Result<In<'a, T>> {
        Ok(match &self.engine {
            Engine::Cpu(..) => (**table).into(),
            Engine::Cuda(stream) => stream.resident(table)?,
        })
    }

    /// Runs `kernel` for the items `0..items`. Its views must come from this queue.
    pub fn launch<K: Kernel>(&self, items: usize, mut kernel: K) -> Result<()> {
        let start = self.start_timing()?;
        match &self.engine {
            Engine::Cpu(..) if items == 0 => {}
            Engine::Cpu(cpu @ Cpu::Rehearsal, _) => {
                hitforge_cuda::check_layout::<K>()?;
                cpu.launch(items, &mut kernel);
            }
            Engine::Cpu(cpu, _) => cpu.launch(items, &mut kernel),
            Engine::Cuda(stream) => stream.launch(items, kernel)?,
        }
        self.end_timing(start, K::NAME, items)
    }

    /// Replaces each count by the sum of those before it. With one spare element at the end, whose value does not
    /// matter, that turns counts into offsets.
    pub fn prefix_sum(&self, counts: &mut Buffer<u32>) -> Result<()> {
        let (start, len) = (self.start_timing()?, counts.len());
        match &mut counts.storage {
            Storage::Host(block) => {
                bytemuck::cast_slice_mut(block)[..len]
                    .iter_mut()
                    .fold(0u32, |sum, count| sum.wrapping_add(std::mem::replace(count, sum)));
            }
            Storage::Gpu(memory) => self.stream().prefix_sum(memory, len)?,
        }
        self.end_timing(start, "PrefixSum", len)
    }

    /// Does [`prefix_sum`](Self::prefix_sum), waits, and returns the last element: the sum of all but the spare one.
    pub fn total(&self, counts: &mut Buffer<u32>) -> Result<usize> {
        self.prefix_sum(counts)?;
        let [total] = self.get(counts, [counts.len() - 1])?;
        Ok(total as usize)
    }

    /// Waits, and returns some elements.
    pub fn get<T: Pod, const N: usize>(&self, buffer: &Buffer<T>, indices: [usize; N]) -> Result<[T; N]> {
        let Storage::Gpu(memory) = &buffer.storage else {
            return Ok(indices.map(|index| buffer.read()[index]));
        };
        let ranges = indices.map(|index| (memory, index * size_of::<T>()..(index + 1) * size_of::<T>()));
        let (block, places) = self.stream().download(&ranges)?.wait()?;
        Ok(std::array::from_fn(|element| *bytemuck::from_bytes(&block[places[element].clone()])))
    }

    /// Waits, and returns a copy of the array.
    pub fn to_vec<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        self.fetch(buffer, 0, buffer.len())
    }

    /// Waits, and returns a copy of `len` elements from `first` on.
    pub fn fetch<T: Pod>(&self, buffer: &Buffer<T>, first: usize, len: usize) -> Result<Vec<T>> {
        Ok(match &buffer.storage {
            Storage::Host(_) => buffer.read()[first..][..len].to_vec(),
            Storage::Gpu(memory) => {
                let bytes = first * size_of::<T>()..(first + len) * size_of::<T>();
                let (block, places) = self.stream().download(&[(memory, bytes)])?.wait()?;
                bytemuck::cast_slice(&block[places[0].clone()]).to_vec()
            }
        })
    }

    /// Starts moving the array to the host. On the CPU nothing is copied.
    pub fn download<T: Pod>(&self, buffer: Buffer<T>) -> Result<Download<'_, T>> {
        Ok(Download(self.send(vec![buffer.cast()])?, PhantomData))
    }

    /// Starts moving many arrays to the host. From a GPU they arrive in one block of memory.
    pub(crate) fn send(&self, buffers: Vec<Buffer<u8>>) -> Result<Source<'_>> {
        let Engine::Cuda(stream) = &self.engine else { return Ok(Source::Host(buffers)) };
        let mut pieces = Vec::new();
        for buffer in &buffers {
            let Storage::Gpu(memory) = &buffer.storage else {
                panic!("the CPU's buffer was given to a GPU's queue")
            };
            pieces.push((memory, 0..buffer.len()));
        }
        Ok(Source::Gpu(stream.download(&pieces)?))
    }

    /// Waits until all queued work is done.
    pub fn wait(&self) -> Result<()> {
        if let Engine::Cuda(stream) = &self.engine {
            stream.wait()?;
        }
        Ok(())
    }

    /// Does `work`, and times each launch in it. That makes a GPU wait before and after each.
    pub fn profile<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<KernelTime>) {
        self.profile.replace(Some(Vec::new()));
        (work(), self.profile.take().unwrap_or_default())
    }

    fn start_timing(&self) -> Result<Option<Instant>> {
        self.profile.borrow().is_some().then(|| self.wait().map(|()| Instant::now())).transpose()
    }

    fn end_timing(&self, start: Option<Instant>, name: &'static str, items: usize) -> Result<()> {
        if let (Some(start), Some(profile)) = (start, self.profile.borrow_mut().as_mut()) {
            self.wait()?;
            profile.push(KernelTime { name, items, time: start.elapsed() });
        }
        Ok(())
    }
}

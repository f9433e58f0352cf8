//! An ordered queue of copies and kernels on one GPU.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::{Arc, PoisonError};

use bytemuck::Pod;
use cudarc::driver::{CudaStream, result};
use hitforge_kernels::kernel::{Kernel, Remote, name_of};
use hitforge_pool::Lease;

use crate::gpu::Resident;
use crate::{Error, Gpu, Memory, Pinned};

/// Small blocks spread a small launch over more of the card, and suit kernels that need many registers.
const THREADS_PER_BLOCK: u32 = 64;

/// The most that every driver takes as the arguments of a kernel.
const ARGUMENT_BYTES: usize = 4096;

/// Each piece of a download starts at a multiple of this, as Arrow recommends.
const ALIGNMENT: usize = 64;

/// One thread's queue of work. Every call returns once the work is queued, unless it says that it waits.
pub struct Stream {
    gpu: Arc<Gpu>,
    stream: Arc<CudaStream>,
    /// Blocks that a queued copy may still use.
    in_flight: RefCell<Vec<Lease<Pinned>>>,
    /// Whether nothing was queued since the last wait.
    idle: Cell<bool>,
}

impl Stream {
    /// A new stream on `gpu`.
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self, Error> {
        let stream = gpu.context.new_stream()?;
        Ok(Self { gpu: gpu.clone(), stream, in_flight: RefCell::default(), idle: true.into() })
    }

    /// Makes the context current for work that is about to be queued.
    fn begin(&self) -> Result<cudarc::driver::sys::CUstream, Error> {
        self.gpu.context.bind_to_thread()?;
        self.idle.set(false);
        Ok(self.stream.cu_stream())
    }

    fn pin(&self, bytes: usize) -> Result<Lease<Pinned>, Error> {
        self.gpu.pinned.take(bytes, |size| Pinned::new(&self.gpu.context, size))
    }

    /// Memory with unspecified contents.
    pub fn allocate(&self, bytes: usize) -> Result<Memory, Error> {
        Memory::new(&self.stream, bytes)
    }

    /// Sets every byte of `memory`.
    pub fn fill(&self, memory: &mut Memory, byte: u8) -> Result<(), Error> {
        if memory.bytes() > 0 {
            // SAFETY: the range is exactly the allocation.
            unsafe { result::memset_d8_async(memory.address(), byte, memory.bytes(), self.begin()?) }?;
        }
        Ok(())
    }

    /// Copies `bytes` to the start of `memory`.
    pub fn upload(&self, bytes: &[u8], memory: &mut Memory) -> Result<(), Error> {
        if !bytes.is_empty() {
            let target = memory.remote::<u8>(bytes.len()).address;
            let mut block = self.pin(bytes.len())?;
            block[..bytes.len()].copy_from_slice(bytes);
            // SAFETY: the target is large enough, and the block is left alone until the stream has been waited for.
            unsafe { result::memcpy_htod_async(target, &block[..bytes.len()], self.begin()?) }?;
            self.in_flight.borrow_mut().push(block);
        }
        Ok(())
    }

    /// Copies some ranges of bytes to the host, into one block.
    pub fn download(&self, pieces: &[(&Memory, Range<usize>)]) -> Result<Download<'_>, Error> {
        let mut end = 0usize;
        let place = |(_, bytes): &(_, Range<usize>)| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + bytes.len();
            start..end
        };
        let places = pieces.iter().map(place).collect();
        let mut download = Download { stream: self, block: Some(self.pin(end)?), places };
        let block = download.block.as_mut().expect("it was just set");
        for ((memory, bytes), place) in
            pieces.iter().zip(&download.places).filter(|(_, place)| !place.is_empty())
        {
            let source = memory.remote::<u8>(bytes.end).address + bytes.start as u64;
            // SAFETY: the source is large enough, and `Download` gives the block up only after the stream's work.
            unsafe { result::memcpy_dtoh_async(&mut block[place.clone()], source, self.begin()?) }?;
        }
        Ok(download)
    }

    /// The card's copy of `table`. The first stream to ask uploads it, and it is freed some time after the table.
    pub fn resident<T: Pod + Send + Sync>(&self, table: &Arc<[T]>) -> Result<Remote, Error> {
        let mut residents = self.gpu.residents.lock().unwrap_or_else(PoisonError::into_inner);
        let key = table.as_ptr() as usize;
        if !residents.contains_key(&key) {
            // A kernel that was queued while a table lived may not have run yet. The wait covers only the tables that
            // were gone before it began.
            let gone: Vec<_> = residents.extract_if(|_, resident| !(resident.alive)()).collect();
            if !gone.is_empty() {
                self.gpu.context.synchronize()?;
            }
            drop(gone);
            let mut memory = Memory::new(&self.gpu.keeper, size_of_val(&**table))?;
            self.gpu.keeper.synchronize()?;
            self.upload(bytemuck::cast_slice(table), &mut memory)?;
            self.wait()?;
            let weak = Arc::downgrade(table);
            residents.insert(key, Resident { alive: Box::new(move || weak.strong_count() > 0), memory });
        }
        Ok(residents[&key].memory.remote::<T>(table.len()))
    }

    /// Runs `kernel` with a thread for each of `items`. Its views must be of this card's memory.
    pub fn launch<K: Kernel>(&self, items: usize, kernel: K) -> Result<(), Error> {
        const { assert!(size_of::<K>() + size_of::<u64>() <= ARGUMENT_BYTES, "pass large values as views") };
        let count = items as u64;
        // SAFETY: the entry point of each kernel takes the kernel and the number of items.
        unsafe { self.call(name_of::<K>(), items, [(&raw const kernel).cast(), (&raw const count).cast()]) }
    }

    /// Runs an entry point on at least `threads` threads.
    ///
    /// # Safety
    /// `arguments` point to values of the types that the entry point takes.
    pub(crate) unsafe fn call<const N: usize>(
        &self,
        name: &'static str,
        threads: usize,
        arguments: [*const std::ffi::c_void; N],
    ) -> Result<(), Error> {
        if threads > 0 {
            let stream = self.begin()?;
            let grid = (threads.div_ceil(THREADS_PER_BLOCK as usize) as u32, 1, 1);
            let (function, mut arguments) = (self.gpu.function(name)?, arguments.map(<*const _>::cast_mut));
            // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
            unsafe {
                result::launch_kernel(function, grid, (THREADS_PER_BLOCK, 1, 1), 0, stream, &mut arguments)
            }?;
        }
        Ok(())
    }

    /// Waits until all queued work is done.
    pub fn wait(&self) -> Result<(), Error> {
        if !self.idle.get() {
            self.stream.synchronize()?;
            self.in_flight.borrow_mut().clear();
            self.idle.set(true);
        }
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // The pinned blocks must outlive the copies. A stream that has failed has stopped copying.
        let _ = self.wait();
    }
}

/// A copy to the host that is under way.
pub struct Download<'a> {
    stream: &'a Stream,
    block: Option<Lease<Pinned>>,
    places: Vec<Range<usize>>,
}

impl Download<'_> {
    /// Waits for the stream, and gives the block and the place of each piece in it.
    pub fn wait(mut self) -> Result<(Lease<Pinned>, Vec<Range<usize>>), Error> {
        self.stream.wait()?;
        Ok((self.block.take().expect("a download is waited for once"), std::mem::take(&mut self.places)))
    }
}

impl Drop for Download<'_> {
    fn drop(&mut self) {
        self.stream.in_flight.borrow_mut().extend(self.block.take());
    }
}

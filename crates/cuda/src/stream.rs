//! An ordered queue of copies and kernels on one GPU.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaStream, result};
use hitforge_kernels::kernel::{In, Kernel};
use hitforge_pool::{Lease, Pool, lock};

use crate::gpu::Resident;
use crate::memory::Block;
use crate::{Error, Gpu, Memory, Pinned, check_layout};

/// Small blocks suit kernels that need many registers.
const THREADS_PER_BLOCK: usize = 64;

/// The most that every driver takes as the arguments of a kernel.
const ARGUMENT_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub blocks: usize,
    /// In each block.
    pub threads: usize,
}

impl Grid {
    /// At least a thread for each of `items`.
    pub fn of(items: usize) -> Self {
        Self { blocks: items.div_ceil(THREADS_PER_BLOCK), threads: THREADS_PER_BLOCK }
    }

    /// The same, in blocks so small that they occupy all `schedulers`. The threads of a warp take turns wherever their
    /// ways part, so a few items are done soonest with a warp each.
    fn spread(items: usize, schedulers: usize) -> Self {
        let threads = items.div_ceil(schedulers).next_power_of_two().min(THREADS_PER_BLOCK);
        Self { blocks: items.div_ceil(threads), threads }
    }
}

/// One thread's queue of work. Every call returns once the work is queued, unless it says that it waits.
pub struct Stream {
    gpu: Arc<Gpu>,
    stream: Arc<CudaStream>,
    /// The driver's allocator has one lock for all streams, and a batch has 150 arrays. A block that comes back here
    /// may still be in use, but only by work that is queued before that of its next user.
    blocks: Pool<Block>,
    /// Blocks that a queued copy may still use.
    in_flight: RefCell<Vec<Lease<Pinned>>>,
    /// Whether nothing was queued since the last wait.
    idle: Cell<bool>,
}

impl Stream {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self, Error> {
        let stream = gpu.context.new_stream()?;
        Ok(Self {
            gpu: gpu.clone(),
            stream,
            blocks: Pool::default(),
            in_flight: RefCell::default(),
            idle: true.into(),
        })
    }

    /// Makes the context current for work that is about to be queued.
    pub(crate) fn begin(&self) -> Result<cudarc::driver::sys::CUstream, Error> {
        self.gpu.context.bind_to_thread()?;
        self.idle.set(false);
        Ok(self.stream.cu_stream())
    }

    /// Host memory of at least `bytes`, from which an upload needs no copy on the host.
    pub fn pin(&self, bytes: usize) -> Result<Lease<Pinned>, Error> {
        self.gpu.pinned.take(bytes, |size| Pinned::new(&self.gpu.context, size))
    }

    /// Keeps a block until the stream has been waited for.
    pub(crate) fn hold(&self, block: Lease<Pinned>) {
        self.in_flight.borrow_mut().push(block);
    }

    /// Memory with unspecified contents.
    pub fn allocate(&self, bytes: usize) -> Result<Memory, Error> {
        Memory::new(&self.stream, &self.blocks, bytes).or_else(|_| {
            self.blocks.clear();
            Memory::new(&self.stream, &self.blocks, bytes)
        })
    }

    pub fn fill(&self, memory: &mut Memory, byte: u8) -> Result<(), Error> {
        if memory.bytes() > 0 {
            // SAFETY: the range is exactly the allocation.
            unsafe {
                result::memset_d8_async(memory.remote::<u8>(0).address, byte, memory.bytes(), self.begin()?)
            }?;
        }
        Ok(())
    }

    /// The card's copy of `table`. The first stream to ask uploads it, and it is freed some time after the table.
    pub fn resident<'a, T: Pod + Send + Sync>(&self, table: &'a Arc<[T]>) -> Result<In<'a, T>, Error> {
        let mut residents = lock(&self.gpu.residents);
        let key = table.as_ptr() as usize;
        if !residents.contains_key(&key) {
            // A kernel that was queued while a table lived may not have run yet. The wait covers only the tables that
            // were gone before it began.
            let gone: Vec<_> = residents.extract_if(|_, resident| !(resident.alive)()).collect();
            if !gone.is_empty() {
                self.gpu.context.synchronize()?;
            }
            drop(gone);
            let mut memory = Memory::new(&self.gpu.keeper, &Pool::default(), size_of_val(&**table))?;
            self.gpu.keeper.synchronize()?;
            self.upload(bytemuck::cast_slice(table), &mut memory)?;
            self.wait()?;
            let weak = Arc::downgrade(table);
            residents.insert(key, Resident { alive: Box::new(move || weak.strong_count() > 0), memory });
        }
        // SAFETY: nothing writes to the copy, and it is kept for as long as the table is.
        Ok(unsafe { In::on_gpu(residents[&key].memory.remote::<T>(table.len())) })
    }

    /// Runs `kernel` with a thread for each of `items`. Its views must be of this card's memory.
    pub fn launch<K: Kernel>(&self, items: usize, kernel: K) -> Result<(), Error> {
        const { assert!(size_of::<K>() + size_of::<u64>() <= ARGUMENT_BYTES, "pass large values as views") };
        check_layout::<K>()?;
        let count = items as u64;
        let grid = Grid::spread(items, self.gpu.schedulers);
        // SAFETY: the entry point takes the kernel, whose layout it shares, and the number of items.
        unsafe { self.call(K::NAME, grid, [(&raw const kernel).cast(), (&raw const count).cast()]) }
    }

    /// Runs an entry point.
    ///
    /// # Safety
    /// `arguments` point to values of the types that the entry point takes.
    pub(crate) unsafe fn call<const N: usize>(
        &self,
        name: &'static str,
        grid: Grid,
        arguments: [*const std::ffi::c_void; N],
    ) -> Result<(), Error> {
        if grid.blocks > 0 {
            let stream = self.begin()?;
            let (blocks, threads) = ((grid.blocks as u32, 1, 1), (grid.threads as u32, 1, 1));
            let (function, mut arguments) = (self.gpu.function(name)?, arguments.map(<*const _>::cast_mut));
            // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
            unsafe { result::launch_kernel(function, blocks, threads, 0, stream, &mut arguments) }?;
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

//! Memory on the card, and pinned memory on the host.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaContext, CudaStream, result, sys};
use hitforge_kernels::kernel::{In, Out, Remote};
use hitforge_pool::{Lease, Pool};
use memmap2::MmapMut;

use crate::Error;

const PAGE_BYTES: usize = 4096;

/// An allocation on the card. It is freed in the order of its stream.
pub(crate) struct Block {
    address: u64,
    stream: Arc<CudaStream>,
}

impl Block {
    fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self, Error> {
        stream.context().bind_to_thread()?;
        // SAFETY: the stream is alive. The host never reads the memory except through a copy.
        let address = unsafe { result::malloc_async(stream.cu_stream(), bytes) }?;
        Ok(Self { address, stream: stream.clone() })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.stream.context().bind_to_thread().is_ok() {
            // SAFETY: the address came from `malloc_async`, and is freed once. If the context has failed, the next
            // call on it reports that.
            let _ = unsafe { result::free_async(self.address, self.stream.cu_stream()) };
        }
    }
}

/// Bytes on the card. They may be dropped while a kernel that uses them is still queued on their stream.
pub struct Memory {
    block: Lease<Block>,
    bytes: usize,
}

impl Memory {
    /// `pool` must hold blocks of `stream` alone.
    pub(crate) fn new(stream: &Arc<CudaStream>, pool: &Pool<Block>, bytes: usize) -> Result<Self, Error> {
        Ok(Self { block: pool.take(bytes, |size| Block::new(stream, size))?, bytes })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Where the card sees it.
    pub fn address(&self) -> u64 {
        self.block.address
    }

    /// Its first `len` elements of type `T`, for a kernel to read.
    pub fn read<T: Pod>(&self, len: usize) -> In<'_, T> {
        // SAFETY: the elements lie within the allocation, which is borrowed.
        unsafe { In::on_gpu(self.remote::<T>(len)) }
    }

    /// The same, for a kernel to write.
    pub fn write<T: Pod>(&mut self, len: usize) -> Out<'_, T> {
        // SAFETY: the elements lie within the allocation, which is borrowed exclusively.
        unsafe { Out::on_gpu(self.remote::<T>(len)) }
    }

    pub(crate) fn remote<T>(&self, len: usize) -> Remote {
        const { assert!(align_of::<T>() <= 256, "the driver aligns to 256 bytes") };
        assert!(len <= self.bytes / size_of::<T>(), "a view lies within its memory");
        Remote { address: self.block.address, len: len as u64 }
    }
}

/// Host memory that the card can copy to and from on its own, at the full speed of the bus.
pub struct Pinned {
    pages: MmapMut,
    address: u64,
    context: Arc<CudaContext>,
}

impl Pinned {
    /// The driver pins page by page, under a lock that stalls every stream. So the pages are made huge, and are
    /// faulted in before it sees them.
    pub(crate) fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self, Error> {
        let mut pages = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory)?;
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        pages.iter_mut().step_by(PAGE_BYTES).for_each(|byte| *byte = 1);
        context.bind_to_thread()?;
        let start = pages.as_mut_ptr().cast();
        // SAFETY: the range is the mapping, which stays until it has been unregistered.
        unsafe { sys::cuMemHostRegister_v2(start, bytes, sys::CU_MEMHOSTREGISTER_DEVICEMAP) }.result()?;
        let mut pinned = Self { pages, address: 0, context: context.clone() };
        // SAFETY: the range has just been registered, and this writes one address.
        unsafe { sys::cuMemHostGetDevicePointer_v2(&raw mut pinned.address, start, 0) }.result()?;
        Ok(pinned)
    }

    /// Where the card sees it.
    pub(crate) fn address(&self) -> u64 {
        self.address
    }
}

impl Deref for Pinned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.pages
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.pages
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: this address was registered, and a stream keeps the block while a copy is under way.
            let _ = unsafe { sys::cuMemHostUnregister(self.pages.as_mut_ptr().cast()) };
        }
    }
}

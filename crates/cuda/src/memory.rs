//! Memory on the card, and pinned memory on the host.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, result};
use hitforge_kernels::kernel::Remote;

use crate::Error;

/// Bytes on the card. They are freed in the order of their stream, so they may be dropped while a kernel that uses
/// them is still queued there.
pub struct Memory {
    address: u64,
    bytes: usize,
    stream: Arc<CudaStream>,
}

impl Memory {
    pub(crate) fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self, Error> {
        stream.context().bind_to_thread()?;
        let address = match bytes {
            0 => Remote::EMPTY.address,
            // SAFETY: the stream is alive. The host never reads the memory except through a copy.
            _ => unsafe { result::malloc_async(stream.cu_stream(), bytes) }?,
        };
        Ok(Self { address, bytes, stream: stream.clone() })
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    /// Its first `len` elements of type `T`, for a kernel's view.
    pub fn remote<T>(&self, len: usize) -> Remote {
        assert!(len * size_of::<T>() <= self.bytes, "a view lies within its memory");
        Remote { address: self.address, len: len as u64 }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.bytes > 0 && self.stream.context().bind_to_thread().is_ok() {
            // SAFETY: the address came from `malloc_async`, and is freed once. If the context has failed, the next
            // call on it reports that.
            let _ = unsafe { result::free_async(self.address, self.stream.cu_stream()) };
        }
    }
}

/// Host memory that the card can copy to and from on its own, at the full speed of the bus.
pub struct Pinned {
    start: NonNull<u8>,
    bytes: usize,
    context: Arc<CudaContext>,
}

// SAFETY: a `Pinned` owns its memory, as a `Box<[u8]>` does.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub(crate) fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self, Error> {
        context.bind_to_thread()?;
        // SAFETY: the context is current.
        let start = unsafe { result::malloc_host(bytes, 0) }?;
        let start = NonNull::new(start.cast::<u8>()).ok_or(Error::OutOfMemory)?;
        // SAFETY: the allocation has `bytes` bytes. Writing them makes them fit to be seen as a slice.
        unsafe { start.write_bytes(0, bytes) };
        Ok(Self { start, bytes, context: context.clone() })
    }
}

impl Deref for Pinned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are initialised and ours. A stream keeps a block to itself while a copy is under way.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.bytes) }
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.bytes) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: the pointer came from `malloc_host`, and is freed once.
            let _ = unsafe { result::free_host(self.start.as_ptr().cast()) };
        }
    }
}

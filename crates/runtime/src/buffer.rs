//! Arrays on a device, and their ways to and from the host.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use bytes::Bytes;
use hitforge_cuda::{Memory, Pinned};
use hitforge_kernels::kernel::rehearsal::Claims;
use hitforge_kernels::kernel::{Counters, In, Out};
use hitforge_pool::Lease;

use crate::Result;
use crate::ledger::Claim;

/// Heap memory, aligned for any kernel's data.
pub(crate) type Block = Vec<u128>;

pub(crate) enum Storage {
    Host(Lease<Block>),
    Gpu(Memory),
}

/// An array on the device of the [`Queue`](crate::Queue) that made it. Other queues of that device may read it only
/// after that one has been waited for, and must be waited for before it is dropped. It cannot be cloned, so it is
/// never copied by accident.
pub struct Buffer<T> {
    pub(crate) storage: Storage,
    claim: Claim,
    len: usize,
    /// In a rehearsal, the elements that each item took in the last launch.
    rehearsed: Option<Claims>,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(storage: Storage, claim: Claim, len: usize, is_rehearsed: bool) -> Self {
        const { assert!(align_of::<T>() <= align_of::<u128>(), "elements are aligned to at most 16 bytes") };
        Self { storage, claim, len, rehearsed: is_rehearsed.then(Claims::default), element: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// The same bytes, as elements of another type.
    pub fn cast<U: Pod>(self) -> Buffer<U> {
        assert!(self.bytes().is_multiple_of(size_of::<U>()), "a cast leaves no byte over");
        let len = self.bytes() / size_of::<U>();
        Buffer::new(self.storage, self.claim, len, self.rehearsed.is_some())
    }

    /// Forgets the elements after the first `len`.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Where its device sees it.
    pub(crate) fn address(&self) -> u64 {
        match &self.storage {
            Storage::Host(block) => block.as_ptr().expose_provenance() as u64,
            Storage::Gpu(memory) => memory.address(),
        }
    }

    /// A view for a kernel to read. Only a kernel can look through it.
    pub fn read(&self) -> In<'_, T> {
        self.read_as()
    }

    pub(crate) fn read_as<U: Pod>(&self) -> In<'_, U> {
        match &self.storage {
            Storage::Host(block) => {
                bytemuck::cast_slice(&bytemuck::cast_slice::<_, u8>(block)[..self.bytes()]).into()
            }
            Storage::Gpu(memory) => memory.read(self.bytes() / size_of::<U>()),
        }
    }

    /// A view for a kernel to read and write. It serves one launch.
    pub fn write(&mut self) -> Out<'_, T> {
        self.write_as()
    }

    pub(crate) fn write_as<U: Pod>(&mut self) -> Out<'_, U> {
        let bytes = self.bytes();
        let view = match &mut self.storage {
            Storage::Host(block) => {
                bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(block)[..bytes]).into()
            }
            Storage::Gpu(memory) => memory.write(bytes / size_of::<U>()),
        };
        match self.rehearsed {
            Some(_) => view.watched(self.rehearsed.insert(Claims::default())),
            None => view,
        }
    }
}

impl Buffer<u32> {
    /// A view for the items of a kernel to share.
    pub fn counters(&mut self) -> Counters<'_> {
        self.write().into()
    }
}

/// A host slice that kernels can read: the slice itself on the CPU, and a copy on a GPU.
pub struct Upload<'a, T>(pub(crate) Uploaded<'a, T>);

pub(crate) enum Uploaded<'a, T> {
    Borrowed(&'a [T]),
    Copied(Buffer<T>),
}

impl<T> From<Buffer<T>> for Upload<'_, T> {
    fn from(buffer: Buffer<T>) -> Self {
        Self(Uploaded::Copied(buffer))
    }
}

impl<T: Pod> Upload<'_, T> {
    pub fn read(&self) -> In<'_, T> {
        match &self.0 {
            Uploaded::Borrowed(slice) => (*slice).into(),
            Uploaded::Copied(buffer) => buffer.read(),
        }
    }
}

/// An array on its way to the host. Start all that are needed, and then wait for each: that costs one wait.
pub struct Download<'q, T>(pub(crate) Source<'q>, pub(crate) PhantomData<T>);

impl<T: Pod> Download<'_, T> {
    /// Waits until the array has arrived.
    pub fn wait(self) -> Result<HostArray<T>> {
        Ok(HostArray { bytes: self.0.wait()?.remove(0), element: PhantomData })
    }
}

/// Some arrays on their way to the host.
pub(crate) enum Source<'q> {
    Host(Vec<Buffer<u8>>),
    Gpu(hitforge_cuda::Download<'q>),
}

/// Host memory that a GPU copies from directly.
pub struct PinnedWords(pub(crate) Lease<Pinned>);

impl Deref for PinnedWords {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for PinnedWords {
    fn deref_mut(&mut self) -> &mut [u64] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// Lends a pooled block to [`Bytes`].
struct Owner<B>(Lease<B>);

impl<B: Deref<Target = [E]>, E: Pod> AsRef<[u8]> for Owner<B> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Source<'_> {
    /// Waits until the arrays have arrived, and gives them in the order in which they were sent.
    pub fn wait(self) -> Result<Vec<arrow_buffer::Buffer>> {
        let in_place = |buffer: Buffer<u8>| match buffer.storage {
            Storage::Host(block) => Bytes::from_owner(Owner(block)).slice(..buffer.len).into(),
            Storage::Gpu(_) => panic!("a GPU's buffer was given to the CPU's queue"),
        };
        Ok(match self {
            Source::Host(buffers) => buffers.into_iter().map(in_place).collect(),
            Source::Gpu(copy) => {
                let (block, places) = copy.wait()?;
                let block = Bytes::from_owner(Owner(block));
                places.into_iter().map(|place| block.slice(place).into()).collect()
            }
        })
    }
}

/// An array on the host, in the memory that the kernel wrote or the GPU copied to. Clones share it.
#[derive(Clone)]
pub struct HostArray<T> {
    bytes: arrow_buffer::Buffer,
    element: PhantomData<T>,
}

impl<T: Pod> Deref for HostArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes)
    }
}

//! The slices that a kernel reads and writes.
//!
//! A view has a slot for the host's slice and one for the GPU's, and each side sees the other's as plain numbers. So the
//! host never holds a reference to GPU memory, and the GPU needs no conversion.

use core::marker::PhantomData;
use core::ops::{Deref, Index, IndexMut, Range};
use core::ptr::NonNull;

#[cfg(not(target_arch = "nvptx64"))]
use super::rehearsal::Claims;
use super::{Argument, Layout};
use crate::lanes::Lanes;

/// The address and length of a slice in a GPU's memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Remote {
    pub address: u64,
    pub len: u64,
}

impl Remote {
    /// An empty slice, at an address that is aligned for every type.
    const EMPTY: Self = Self { address: 256, len: 0 };
}

// The host writes a `Remote` where the GPU reads a slice, so a slice must be its address and then its length.
const _: () = {
    let slice = core::ptr::slice_from_raw_parts(core::ptr::without_provenance::<u8>(8), 3);
    // SAFETY: the pointer is a plain number, and both types are two words.
    let remote: Remote = unsafe { core::mem::transmute(slice) };
    assert!(remote.address == 8 && remote.len == 3);
};

#[repr(C)]
pub struct In<'a, T> {
    #[cfg(target_arch = "nvptx64")]
    pub(super) remote: Remote,
    pub(super) local: &'a [T],
    #[cfg(not(target_arch = "nvptx64"))]
    pub(super) remote: Remote,
}

impl<'a, T> In<'a, T> {
    /// A view of GPU memory. On the host it looks empty.
    ///
    /// # Safety
    /// `remote` is aligned memory of the GPU, and no kernel that is queued during `'a` writes to it.
    pub unsafe fn on_gpu(remote: Remote) -> Self {
        Self { local: &[], remote }
    }

    /// The slice, borrowed from its memory and not from the view.
    #[inline(always)]
    pub fn slice(self) -> &'a [T] {
        self.local
    }
}

impl<'a, T> From<&'a [T]> for In<'a, T> {
    /// A view for a kernel that runs where this slice is.
    #[inline(always)]
    fn from(local: &'a [T]) -> Self {
        Self { local, remote: Remote::EMPTY }
    }
}

impl<T> Default for In<'_, T> {
    /// An empty view, for any back end.
    fn default() -> Self {
        Self::from(&[][..])
    }
}

impl<T> Clone for In<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<'_, T> {}

impl<T> Deref for In<'_, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.local
    }
}

impl<T> Argument for In<'_, T> {
    const LAYOUT: u64 = Layout::of::<T>("In").0;
}

/// A slice that a kernel writes.
///
/// Every thread of a GPU has this view, so it never gives a reference to the whole slice. An item takes its own
/// elements, by an index or a range.
#[repr(C)]
pub struct Out<'a, T> {
    #[cfg(target_arch = "nvptx64")]
    pub(super) remote: Remote,
    pub(super) local: NonNull<[T]>,
    #[cfg(not(target_arch = "nvptx64"))]
    pub(super) remote: Remote,
    claims: Option<&'a Claims>,
    borrow: PhantomData<&'a mut [T]>,
}

/// Nothing is rehearsed on a GPU.
#[cfg(target_arch = "nvptx64")]
struct Claims;

impl<'a, T> Out<'a, T> {
    /// A view of GPU memory. On the host it looks empty.
    ///
    /// # Safety
    /// `remote` is aligned memory of the GPU, and no other view of it exists during `'a`.
    pub unsafe fn on_gpu(remote: Remote) -> Self {
        Self { remote, ..Self::default() }
    }

    /// The same view, which notes in `claims` the elements that each item takes.
    #[cfg(not(target_arch = "nvptx64"))]
    #[must_use]
    pub fn watched(self, claims: &'a Claims) -> Self {
        Self { claims: Some(claims), ..self }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.local.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.local.is_empty()
    }

    /// Asks for an element to be brought into the cache. It need not be there, nor be the item's own.
    #[inline(always)]
    pub fn prefetch(&self, l: impl Lanes, element: usize) {
        self.prefetch_start(l, element, size_of::<T>());
    }

    /// The same for only its first `bytes`.
    #[inline(always)]
    pub fn prefetch_start(&self, l: impl Lanes, element: usize, bytes: usize) {
        l.prefetch_bytes(self.local.cast::<T>().as_ptr().wrapping_add(element).cast(), bytes);
    }

    /// Some elements, which must be there.
    #[inline(always)]
    #[cfg_attr(target_arch = "nvptx64", allow(unused_variables))]
    fn take(&self, elements: Range<usize>, writes: bool) -> NonNull<[T]> {
        assert!(elements.start <= elements.end && elements.end <= self.len());
        #[cfg(not(target_arch = "nvptx64"))]
        if let Some(claims) = self.claims {
            claims.note(elements.clone(), writes);
        }
        // SAFETY: the range lies within the slice.
        NonNull::slice_from_raw_parts(unsafe { self.local.cast().add(elements.start) }, elements.len())
    }

    #[inline(always)]
    fn take_one(&self, element: usize, writes: bool) -> NonNull<T> {
        assert!(element < self.len());
        self.take(element..element + 1, writes).cast()
    }
}

impl<'a, T> From<&'a mut [T]> for Out<'a, T> {
    /// A view for a kernel that runs where this slice is.
    fn from(local: &'a mut [T]) -> Self {
        Self { local: local.into(), remote: Remote::EMPTY, claims: None, borrow: PhantomData }
    }
}

impl<T> Default for Out<'_, T> {
    /// An empty view, for any back end.
    fn default() -> Self {
        Self::from(&mut [][..])
    }
}

macro_rules! index_by {
    ($index:ty, $output:ty, $take:ident) => {
        impl<T> Index<$index> for Out<'_, T> {
            type Output = $output;

            #[inline(always)]
            fn index(&self, index: $index) -> &$output {
                // SAFETY: on the host, the view borrows the slice. On a GPU, no other item writes these elements.
                unsafe { self.$take(index, false).as_ref() }
            }
        }

        impl<T> IndexMut<$index> for Out<'_, T> {
            #[inline(always)]
            fn index_mut(&mut self, index: $index) -> &mut $output {
                // SAFETY: on the host, the view borrows the slice. On a GPU, no other item takes these elements.
                unsafe { self.$take(index, true).as_mut() }
            }
        }
    };
}

index_by!(usize, T, take_one);
index_by!(Range<usize>, [T], take);

impl<T> Argument for Out<'_, T> {
    const LAYOUT: u64 = Layout::of::<T>("Out").0;

    #[inline(always)]
    fn unwatch(&mut self) {
        self.claims = None;
    }
}

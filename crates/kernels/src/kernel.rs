//! What a back end runs: a [`Kernel`], and the views [`In`] and [`Out`] that it is made of.

use core::ops::{Deref, DerefMut, Range};

use crate::lanes::Lanes;

/// One step, over a number of independent items such as fragments, towers or channels.
///
/// A kernel is a `#[repr(C)]` struct of [`In`] and [`Out`] views, plain `#[repr(C)]` values, and structs of those. It
/// holds no other reference, because its bytes go to the GPU as they are. Its type name is its name on the GPU.
///
/// The CPU calls [`run`](Self::run) once, with all items. The GPU calls it with one item per thread, all at the same
/// time. So an item writes only elements that no other item of the launch reads or writes, except through
/// [`Lanes::atomic_add`] and its like. No data may make it panic.
pub trait Kernel {
    /// Whether `run` uses more than one lane. If not, it is compiled for one lane only.
    const VECTOR: bool = false;

    /// Does the work of `items`. An implementation is `#[inline(always)]`.
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>);
}

/// The address and length of a slice in a GPU's memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Remote {
    /// Where the first element is.
    pub address: u64,
    /// The number of elements.
    pub len: u64,
}

impl Remote {
    /// An empty slice, at an address that is aligned for every type.
    pub const EMPTY: Self = Self { address: 256, len: 0 };
}

/// Defines a view. It has a slot for the host's slice and one for the GPU's, and each side sees the other's as plain
/// numbers. So the host never holds a reference to GPU memory, and the GPU needs no conversion.
macro_rules! view {
    ($(#[$doc:meta])* $name:ident, $slice:ty, $empty:expr) => {
        $(#[$doc])*
        #[repr(C)]
        pub struct $name<'a, T> {
            #[cfg(target_arch = "nvptx64")]
            remote: Remote,
            local: $slice,
            #[cfg(not(target_arch = "nvptx64"))]
            remote: Remote,
        }

        impl<'a, T> $name<'a, T> {
            /// A view of GPU memory. On the host it looks empty.
            pub fn on_gpu(remote: Remote) -> Self {
                Self { local: $empty, remote }
            }
        }

        impl<'a, T> From<$slice> for $name<'a, T> {
            /// A view for a kernel that runs where this slice is.
            #[inline(always)]
            fn from(local: $slice) -> Self {
                Self { local, remote: Remote::EMPTY }
            }
        }

        impl<T> Default for $name<'_, T> {
            /// An empty view, for any back end.
            fn default() -> Self {
                Self::on_gpu(Remote::EMPTY)
            }
        }

        impl<T> Deref for $name<'_, T> {
            type Target = [T];

            #[inline(always)]
            fn deref(&self) -> &[T] {
                self.local
            }
        }
    };
}

view! {
    /// A slice that a kernel reads.
    In, &'a [T], &[]
}

view! {
    /// A slice that a kernel writes.
    Out, &'a mut [T], &mut []
}

impl<'a, T> In<'a, T> {
    /// The slice, borrowed from its memory and not from the view.
    #[inline(always)]
    pub fn slice(self) -> &'a [T] {
        self.local
    }
}

impl<T> Clone for In<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<'_, T> {}

impl<T> DerefMut for Out<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.local
    }
}

/// The group that `item` is in, given where each group starts: the event of a digi, for one.
#[inline(always)]
pub fn group_of(offsets: &[u32], item: usize) -> usize {
    offsets.partition_point(|&start| start as usize <= item).saturating_sub(1)
}

/// The name of a kernel: that of its type.
pub fn name_of<K: Kernel>() -> &'static str {
    let path = core::any::type_name::<K>();
    path.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(path)
}

//! What a back end runs: a [`Kernel`], and the views that it is made of.
//!
//! This is the kernels' side of the boundary with the GPU, and the only module of the crate with `unsafe` code.

#![allow(unsafe_code, reason = "the threads of a GPU share memory, which references cannot express")]

mod counters;
mod declare;
#[cfg(not(target_arch = "nvptx64"))]
pub mod rehearsal;
#[cfg(target_arch = "nvptx64")]
pub mod thread;
mod view;

use core::ops::Range;

pub use counters::{Counter, Counters};
pub use declare::{Argument, Declared};
pub(crate) use declare::{Layout, Sealed, argument, kernel};
pub use view::{In, Out, Remote};

use crate::lanes::Lanes;

/// One step, over a number of independent items such as fragments, towers or channels.
///
/// The CPU calls [`run`](Self::run) once, with all items. The GPU calls it with one item per thread, all at the same
/// time. So an item carries nothing over to the next, and writes only elements that no other item reads or writes,
/// except through [`Counters`]. The [`rehearsal`] checks both. No data may make a kernel panic.
///
/// Only this crate's macro `kernel!` can declare one:
///
/// ```compile_fail,E0277
/// use hitforge_kernels::{kernel::Kernel, lanes::Lanes};
///
/// struct Stray;
///
/// impl Kernel for Stray {
///     fn run<L: Lanes>(&mut self, _: L, _: core::ops::Range<usize>) {}
/// }
/// ```
pub trait Kernel: Declared {
    /// Whether `run` uses more than one lane. If not, it is compiled for one lane only.
    const VECTOR: bool = false;

    /// Does the work of `items`. An implementation is `#[inline(always)]`.
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>);
}

/// A [`Kernel`] of one lane, which takes its items one at a time.
pub trait Itemwise: Declared {
    /// Does the work of one item. An implementation is `#[inline(always)]`.
    fn item(&mut self, item: usize);
}

impl<K: Itemwise> Kernel for K {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for item in items {
            self.item(item);
        }
    }
}

/// The group that `item` is in, given where each group starts: the event of a digi, for one.
#[inline(always)]
pub fn group_of(offsets: &[u32], item: usize) -> usize {
    offsets.partition_point(|&start| start as usize <= item).saturating_sub(1)
}

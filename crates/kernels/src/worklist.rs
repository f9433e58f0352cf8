//! Lists of the digis that need more work.
//!
//! Lanes that share a register, or threads that share a warp, wait for the slowest among them. Most digis take two
//! passes, but hardly any sixteen in a row do. So a launch makes a few passes and lists the digis that have not
//! converged, and the next launch takes those side by side. On a GPU the order of a list varies from run to run. No
//! result depends on it.

use core::ops::Range;

use crate::kernel::{Counters, In, Out, argument};
use crate::lanes::{Lanes, MAX_WIDTH};

argument! {
    /// The digis that a launch works on. The default is all of them.
    #[derive(Clone, Copy, Default)]
    pub struct Worklist<'a> {
        /// What a [`Backlog`] wrote, or nothing for all digis.
        pub digis: In<'a, u32>,
        /// Its count. The host does not know it, so the launch has an item for every digi.
        pub len: In<'a, u32>,
    }
}

impl Worklist<'_> {
    /// Those of `items` that stand for a digi.
    #[inline(always)]
    pub fn clip(&self, items: Range<usize>) -> Range<usize> {
        items.start..self.len.first().map_or(items.end, |&len| items.end.min(len as usize))
    }

    /// The digi that an item stands for.
    #[inline(always)]
    pub fn digi(&self, item: usize) -> usize {
        self.digis.get(item).map_or(item, |&digi| digi as usize)
    }

    /// The digis of the group after the first of `items`, whose data a CPU may ask for in time.
    #[inline(always)]
    pub fn ahead<L: Lanes>(self, _: L, items: Range<usize>) -> impl Iterator<Item = usize> {
        let end = if L::WIDTH == 1 { 0 } else { items.end.min(items.start + 2 * L::WIDTH) };
        (items.start + L::WIDTH..end).map(
            #[inline(always)]
            move |item| self.digi(item),
        )
    }

    /// The digi of each lane, for the first of `items`. Spare lanes repeat the last digi.
    #[inline(always)]
    pub fn group<L: Lanes>(&self, _: L, items: Range<usize>) -> [usize; MAX_WIDTH] {
        let mut digis = [0; MAX_WIDTH];
        for lane in 0..L::WIDTH {
            digis[lane] = self.digi((items.start + lane).min(items.end - 1));
        }
        digis
    }
}

argument! {
    /// Where a launch lists the digis that it leaves to the next. The default keeps no list.
    #[derive(Default)]
    pub struct Backlog<'a> {
        /// Room for every digi.
        pub digis: Out<'a, u32>,
        /// One counter, at 0 before the launch.
        pub len: Counters<'a>,
    }
}

impl Backlog<'_> {
    /// Adds a digi, which must not be on the list yet.
    #[inline(always)]
    pub fn push(&mut self, digi: usize) {
        if let Some(len) = self.len.first() {
            self.digis[len.add(1) as usize] = digi as u32;
        }
    }
}

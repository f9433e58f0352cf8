//! Lists of the digis that need more work.
//!
//! Lanes that share a register, or threads that share a warp, wait for the slowest among them. Most digis take two
//! passes, but hardly any sixteen in a row do. So a launch makes a few passes and lists the digis that have not
//! converged, and the next launch takes those side by side. On a GPU the order of a list varies from run to run. No
//! result depends on it.

use core::ops::Range;

use crate::kernel::{Counters, In, Itemwise, Out, argument, kernel};
use crate::lanes::{Lanes, MAX_WIDTH, Mask};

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

impl<'a> Worklist<'a> {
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

    /// Takes a digi for each lane off the front of [clipped](Self::clip) `items`.
    #[inline(always)]
    pub(crate) fn take_group<L: Lanes>(self, l: L, items: &mut Range<usize>) -> Option<Group<'a, L>> {
        let Range { start, end } = *items;
        if start >= end {
            return None;
        }
        items.start += L::WIDTH;
        let mut digis = [0; MAX_WIDTH];
        for lane in 0..L::WIDTH {
            digis[lane] = self.digi((start + lane).min(end - 1));
        }
        Some(Group { digis, lanes: l.first(end - start), worklist: self, items: start..end })
    }
}

/// The digis that are worked on side by side.
pub(crate) struct Group<'a, L: Lanes> {
    /// The digi of each lane. Spare lanes repeat the last.
    pub digis: [usize; MAX_WIDTH],
    /// The lanes that count.
    pub lanes: L::M,
    worklist: Worklist<'a>,
    /// The items of this group and of all later ones.
    items: Range<usize>,
}

impl<L: Lanes> Group<'_, L> {
    /// The digis of the group that comes so many `groups` later, for a CPU to prefetch their data.
    #[inline(always)]
    pub fn ahead(&self, groups: usize) -> impl Iterator<Item = usize> {
        let start = self.items.start + groups * L::WIDTH;
        let end = if L::WIDTH == 1 { 0 } else { self.items.end.min(start + L::WIDTH) };
        (start..end).map(|item| self.worklist.digi(item))
    }

    #[inline(always)]
    pub fn each(&self, lanes: L::M) -> impl Iterator<Item = (usize, usize)> {
        each_lane::<L>(lanes.bits()).map(|lane| (lane, self.digis[lane]))
    }

    /// The lanes whose digis pass a test.
    #[inline(always)]
    pub fn lanes_where(&self, l: L, holds: impl Fn(usize) -> bool) -> L::M {
        let mut bits = 0;
        for lane in 0..L::WIDTH {
            bits |= u32::from(holds(self.digis[lane])) << lane;
        }
        l.mask(bits)
    }
}

/// The lanes whose bits are set, from the lowest. One loop over them costs less than a test of each lane, whose outcome
/// the processor cannot foresee.
#[inline(always)]
pub(crate) fn each_lane<L: Lanes>(mut bits: u32) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let lane = (bits != 0).then_some(bits.trailing_zeros() as usize % L::WIDTH);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

argument! {
    /// Where a launch lists the digis that it leaves to the next. The default keeps no list.
    #[derive(Default)]
    pub struct Backlog<'a> {
        /// As long as there are digis.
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

    #[inline(always)]
    pub(crate) fn push_lanes<L: Lanes>(&mut self, group: &Group<L>, lanes: L::M) {
        for (_, digi) in group.each(lanes) {
            self.push(digi);
        }
    }
}

argument! {
    /// Where a launch sorts its items into bins, by how much work each will be.
    pub struct Bins<'a> {
        /// The number of items in each, zeroed.
        pub counts: Counters<'a>,
        /// Each item's bin, and its place in that.
        pub places: Out<'a, [u32; 2]>,
    }
}

impl Bins<'_> {
    #[inline(always)]
    pub fn put(&mut self, item: usize, bin: usize) {
        self.places[item] = [bin as u32, self.counts[bin].add(1)];
    }
}

kernel! {
    /// Lists the items bin by bin.
    pub struct ListByBin<'a> {
        /// Those of the [`Bins`].
        pub places: In<'a, [u32; 2]>,
        /// The prefix sum of their counts.
        pub starts: In<'a, u32>,
        pub order: Out<'a, u32>,
    }
}

impl Itemwise for ListByBin<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let [bin, place] = self.places[item];
        self.order[(self.starts[bin as usize] + place) as usize] = item as u32;
    }
}

//! Sets in which each member knows its rank.
//!
//! A set is a bitmap whose order is that of the output, with a count of the bits before each word. So a channel's row is
//! the number of bits before its own. That sorts digis with no comparison, and finds a neighbour with no search.

use core::ops::Range;

use crate::kernel::{In, Itemwise, Kernel, Out, argument, kernel};
use crate::lanes::Lanes;

/// The places that a word of a bitmap has.
pub const WORD: usize = u32::BITS as usize;

argument! {
    #[derive(Clone, Copy)]
    pub struct RankedSet<'a> {
        /// A bit for each place.
        pub words: In<'a, u32>,
        /// The number of members before each word, and last that of all.
        pub before: In<'a, u32>,
    }
}

impl RankedSet<'_> {
    /// The number of members before bit number `bit` of a word.
    #[inline(always)]
    pub fn rank(&self, word: usize, bit: u32) -> usize {
        (self.before[word] + (self.words[word] & ((1 << bit) - 1)).count_ones()) as usize
    }

    /// That number, if the place is a member.
    #[inline(always)]
    pub fn find(&self, word: usize, bit: u32) -> Option<usize> {
        if self.words[word] >> bit & 1 == 1 { Some(self.rank(word, bit)) } else { None }
    }
}

kernel! {
    /// Counts the members in each word, for a prefix sum. An item is a word.
    pub struct CountMembers<'a> {
        pub words: In<'a, u32>,
        pub counts: Out<'a, u32>,
    }
}

impl Kernel for CountMembers<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for (count, word) in self.counts[items.clone()].iter_mut().zip(&self.words[items]) {
            *count = word.count_ones();
        }
    }
}

kernel! {
    /// Picks some elements of a prefix sum: the first row of each event, for one. An item is an index.
    pub struct Pick<'a> {
        pub sums: In<'a, u32>,
        pub indices: In<'a, u32>,
        pub picked: Out<'a, u32>,
    }
}

impl Itemwise for Pick<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        self.picked[item] = self.sums[self.indices[item] as usize];
    }
}

//! Which crystals have a digi, and where it is.
//!
//! Digis are sorted by event and crystal, so a digi's place is the number of bits before its own in a bitmap by event
//! and crystal. That sorts them with no comparison, and finds a neighbour with no search.

use core::ops::Range;

use super::{BARREL_CRYSTALS, CRYSTALS};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// Finds the digi of a crystal in an event.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DigiLookup<'a> {
    /// A [bit](Self::bit) for each crystal of each event.
    pub present: In<'a, u32>,
    /// The number of bits set before each word.
    pub before: In<'a, u32>,
}

impl DigiLookup<'_> {
    /// The words of the bitmap for one event.
    pub const WORDS_PER_EVENT: usize = CRYSTALS.div_ceil(32);

    /// The word of the bitmap, and the bit in it, for the crystal with this dense index.
    #[inline(always)]
    pub fn bit(event: usize, crystal: u32) -> (usize, u32) {
        (event * Self::WORDS_PER_EVENT + crystal as usize / 32, 1 << (crystal % 32))
    }

    /// The place in the batch of the digi of the crystal with this dense index, if it has one.
    #[inline(always)]
    pub fn find(&self, event: usize, crystal: u32) -> Option<usize> {
        let (word, bit) = Self::bit(event, crystal);
        ((crystal as usize) < CRYSTALS && self.present[word] & bit != 0)
            .then(|| self.rank(word, bit) as usize)
    }

    #[inline(always)]
    fn rank(&self, word: usize, bit: u32) -> u32 {
        self.before[word] + (self.present[word] & (bit - 1)).count_ones()
    }
}

/// Counts the bits of a [`DigiLookup`]'s bitmap, for a prefix sum. An item is a word.
#[repr(C)]
pub struct CountDigis<'a> {
    /// The bitmap.
    pub present: In<'a, u32>,
    /// The number of bits in each word.
    pub counts: Out<'a, u32>,
}

impl Kernel for CountDigis<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for (count, word) in self.counts[items.clone()].iter_mut().zip(&self.present[items]) {
            *count = word.count_ones();
        }
    }
}

/// Finds where each event's barrel and endcap digis start. An item is an event.
#[repr(C)]
pub struct DigiOffsets<'a> {
    /// The digis.
    pub lookup: DigiLookup<'a>,
    /// First a 0, then for each event the end of its barrel digis and the end of its endcap digis.
    pub offsets: Out<'a, u32>,
}

impl Kernel for DigiOffsets<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for event in items {
            if event == 0 {
                self.offsets[0] = 0;
            }
            for (part, end) in [BARREL_CRYSTALS, CRYSTALS].into_iter().enumerate() {
                let (word, bit) = DigiLookup::bit(event, end as u32);
                self.offsets[2 * event + 1 + part] = self.lookup.rank(word, bit);
            }
        }
    }
}

//! Which crystals have a digi, and where it is.
//!
//! A batch has its barrel digis first and then its endcap digis, each by event and then by id. So a digi's place is
//! the number of bits before its own in a bitmap with that order. That sorts digis with no comparison, and finds a
//! neighbour with no search.

use core::ops::Range;

use super::{BARREL_CRYSTALS, CRYSTALS};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

const BARREL_WORDS: usize = BARREL_CRYSTALS.div_ceil(32);
/// The endcaps' words start where the barrel's last word does, so that a crystal's bit is its index modulo 32.
const FIRST_ENDCAP_WORD: usize = BARREL_CRYSTALS / 32;
const ENDCAP_WORDS: usize = CRYSTALS.div_ceil(32) - FIRST_ENDCAP_WORD;

/// The layout of a bitmap with a bit for each crystal of each event.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DigiLayout {
    /// The number of events.
    pub events: u32,
}

impl DigiLayout {
    /// The number of groups of digis: each event's barrel, then each event's endcaps.
    #[inline(always)]
    pub fn groups(self) -> usize {
        2 * self.events as usize
    }

    /// The bitmap's length, with a spare word at the end for the prefix sum.
    #[inline(always)]
    pub fn words(self) -> usize {
        self.first_word(self.groups()) + 1
    }

    /// The word, and the bit in it, of the crystal with this dense index.
    #[inline(always)]
    pub fn bit(self, event: usize, crystal: u32) -> (usize, u32) {
        Self::bit_from(self.origin(event, (crystal as usize) < BARREL_CRYSTALS), crystal)
    }

    /// The word that holds the same crystals as `word`, in a bitmap by dense index.
    #[inline(always)]
    pub fn word_of_crystals(self, word: usize) -> usize {
        match word.checked_sub(self.events as usize * BARREL_WORDS) {
            None => word % BARREL_WORDS,
            Some(word) => FIRST_ENDCAP_WORD + word % ENDCAP_WORDS,
        }
    }

    /// The word in which crystal 0 would be, for the barrel or the endcaps of an event.
    #[inline(always)]
    pub(super) fn origin(self, event: usize, barrel: bool) -> usize {
        let endcap = self.events as usize * BARREL_WORDS + event * ENDCAP_WORDS - FIRST_ENDCAP_WORD;
        if barrel { event * BARREL_WORDS } else { endcap }
    }

    #[inline(always)]
    pub(super) fn bit_from(origin: usize, crystal: u32) -> (usize, u32) {
        (origin + crystal as usize / 32, 1 << (crystal % 32))
    }

    #[inline(always)]
    fn first_word(self, group: usize) -> usize {
        let barrels = group.min(self.events as usize);
        barrels * BARREL_WORDS + (group - barrels) * ENDCAP_WORDS
    }
}

/// Finds the digi of a crystal in an event.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DigiLookup<'a> {
    /// The bitmap.
    pub present: In<'a, u32>,
    /// The number of bits set before each word.
    pub before: In<'a, u32>,
    /// The layout of both.
    pub layout: DigiLayout,
}

impl DigiLookup<'_> {
    /// The place in the batch of the digi of the crystal with this dense index, if it has one.
    #[inline(always)]
    pub fn find(&self, event: usize, crystal: u32) -> Option<usize> {
        if crystal as usize >= CRYSTALS {
            return None;
        }
        let (word, bit) = self.layout.bit(event, crystal);
        if self.present[word] & bit != 0 { Some(self.rank(word, crystal)) } else { None }
    }

    /// The number of digis before that of `crystal`, whose bit is in `word`.
    #[inline(always)]
    pub(super) fn rank(&self, word: usize, crystal: u32) -> usize {
        (self.before[word] + (self.present[word] & ((1 << (crystal % 32)) - 1)).count_ones()) as usize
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

/// Finds where each [group](DigiLayout::groups) of digis starts. An item is a group, or the end of the last.
#[repr(C)]
pub struct DigiOffsets<'a> {
    /// The digis.
    pub lookup: DigiLookup<'a>,
    /// One an item.
    pub offsets: Out<'a, u32>,
}

impl Kernel for DigiOffsets<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for group in items {
            self.offsets[group] = self.lookup.before[self.lookup.layout.first_word(group)];
        }
    }
}

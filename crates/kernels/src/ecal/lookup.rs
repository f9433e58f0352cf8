//! Which crystals have a digi, and where it is.
//!
//! A batch has its barrel digis first and then its endcap digis, each by event and then by id. That is the order of its
//! [`RankedSet`].

use super::{BARREL_CRYSTALS, CRYSTALS};
use crate::kernel::argument;
use crate::ranked::{RankedSet, WORD};

const BARREL_WORDS: usize = BARREL_CRYSTALS.div_ceil(WORD);
/// The endcaps' words start where the barrel's last word does, so that a crystal's bit is its index modulo 32.
const FIRST_ENDCAP_WORD: usize = BARREL_CRYSTALS / WORD;
const ENDCAP_WORDS: usize = CRYSTALS.div_ceil(WORD) - FIRST_ENDCAP_WORD;

argument! {
    /// The layout of a bitmap with a bit for each crystal of each event.
    #[derive(Clone, Copy, Debug)]
    pub struct DigiLayout {
        pub events: u32,
    }
}

impl DigiLayout {
    /// The number of groups of digis: each event's barrel, then each event's endcaps.
    #[inline(always)]
    pub fn groups(self) -> usize {
        2 * self.events as usize
    }

    #[inline(always)]
    pub fn words(self) -> usize {
        self.first_word(self.groups())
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
        (origin + crystal as usize / WORD, 1 << (crystal % 32))
    }

    /// The word that a group starts with.
    #[inline(always)]
    pub fn first_word(self, group: usize) -> usize {
        let barrels = group.min(self.events as usize);
        barrels * BARREL_WORDS + (group - barrels) * ENDCAP_WORDS
    }
}

argument! {
    /// Finds the digi of a crystal in an event.
    #[derive(Clone, Copy)]
    pub struct DigiLookup<'a> {
        pub set: RankedSet<'a>,
        pub layout: DigiLayout,
    }
}

impl DigiLookup<'_> {
    /// The place in the batch of the digi of the crystal with this dense index, if it has one.
    #[inline(always)]
    pub fn find(&self, event: usize, crystal: u32) -> Option<usize> {
        if crystal as usize >= CRYSTALS {
            return None;
        }
        self.set.find(self.layout.bit(event, crystal).0, crystal % WORD as u32)
    }
}

//! The second and last steps: judge each crystal's number and gains, then copy the good frames out.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::format::tower::{self, CRYSTAL_WORDS};
use super::gains::gain_fault;
use super::{CablingView, FragmentIndex, TowerBlock, TowerCabling, TowerLosses};
use crate::ecal::fault::EcalKind;
use crate::ecal::{
    CHANNELS_PER_TOWER, Dcc, DigiLayout, DigiLookup, EcalId, ElectronicsId, Frame, TOWERS_PER_DCC,
};
use crate::fault::{Fault, Log};
use crate::fed::Fragment;
use crate::kernel::{Counters, In, Kernel, Out, kernel};
use crate::lanes::Lanes;
use crate::ranked::WORD;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FoundCrystal {
    /// The place of its first word in the batch's words.
    start: u32,
    /// Its dense index, or [`TowerCabling::NO_CRYSTAL`] if it gives no digi.
    crystal: u32,
    /// Its word of the bitmap.
    word: u32,
}

impl FoundCrystal {
    const DROPPED: Self = Self { start: 0, crystal: TowerCabling::NO_CRYSTAL, word: 0 };
}

kernel! {
    /// Judges the crystals of each listed tower. There are [`TOWERS_PER_DCC`] items a fragment, a block each.
    pub struct CheckTowers<'a> {
        pub words: In<'a, u64>,
        pub fragments: In<'a, Fragment>,
        /// From [`IndexDcc`](super::IndexDcc).
        pub index: In<'a, FragmentIndex>,
        /// From [`IndexDcc`](super::IndexDcc).
        pub blocks: In<'a, TowerBlock>,
        pub cabling: CablingView<'a>,
        /// The bitmap of a [`DigiLookup`], zeroed.
        pub present: Counters<'a>,
        pub layout: DigiLayout,
        /// The crystals of the listed blocks. It has room for one in every three words of the fragments.
        pub found: Out<'a, FoundCrystal>,
        /// From [`IndexDcc`](super::IndexDcc), and added to.
        pub losses: Out<'a, TowerLosses>,
        pub log: Log<'a>,
    }
}

/// What the blocks of one fragment share.
#[derive(Clone, Copy)]
struct Card {
    fragment: Fragment,
    dcc: Dcc,
    unsuppressed: bool,
    first_found: usize,
}

impl Card {
    /// The elements of `found` for a block's crystals.
    #[inline(always)]
    fn found(self, block: &TowerBlock) -> Range<usize> {
        let first = self.first_found + usize::from(block.before);
        first..first + usize::from(block.crystals)
    }
}

impl Kernel for CheckTowers<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for item in items.start / TOWERS_PER_DCC..items.end.div_ceil(TOWERS_PER_DCC) {
            let (fragment, index, first) = (self.fragments[item], self.index[item], item * TOWERS_PER_DCC);
            let Some(dcc) = Dcc::from_fed(fragment.fed.into()) else { continue };
            let card = Card {
                fragment,
                dcc,
                unsuppressed: index.unsuppressed != 0,
                first_found: index.first_crystal as usize,
            };
            let own = first.max(items.start)..items.end.min(first + usize::from(index.towers));
            let Some(blocks @ ([first, .., last] | [first @ last])) = self.blocks.slice().get(own) else {
                continue;
            };
            for block in blocks {
                let (ordinary, lowest_channel) = self.take_ordinary(card, block);
                if ordinary < block.crystals.into() {
                    self.judge_rest(card, block, ordinary, lowest_channel);
                }
            }
            self.mark(card, card.found(first).start..card.found(last).end);
        }
    }
}

impl<'a> CheckTowers<'a> {
    /// Takes the block's crystals for as long as they are in order, cabled and of gain 12, as nearly all are. Returns
    /// their number, and the lowest channel that may follow them.
    #[inline(always)]
    fn take_ordinary(&mut self, card: Card, block: &TowerBlock) -> (u32, u32) {
        let (cabling, mut lowest_channel) = (self.cabling_of(card, block), 0);
        let (words, found) = (self.words_of(block), &mut self.found[card.found(block)]);
        let widest_step = if card.unsuppressed { 0 } else { CHANNELS_PER_TOWER as u32 };
        for place in 0..found.len().min(words.len()) {
            if let Some(channel) = tower::channel(words[place][0])
                && channel.wrapping_sub(lowest_channel) <= widest_step
                && tower::is_all_gain12(&words[place])
                && let crystal = cabling.crystals[channel as usize]
                && crystal != TowerCabling::NO_CRYSTAL
            {
                (found[place].start, found[place].crystal) = (start(block, place as u32), crystal);
                lowest_channel = channel + 1;
            } else {
                return (place as u32, lowest_channel);
            }
        }
        (block.crystals.into(), lowest_channel)
    }

    /// Sets the bits of the good ones among these elements of `found`. It is a loop of its own because a store whose
    /// address waits for the map would hold up the next crystal.
    #[inline(always)]
    fn mark(&mut self, card: Card, found: Range<usize>) {
        let origin = self.layout.origin(card.fragment.event as usize, card.dcc.is_barrel());
        for found in &mut self.found[found] {
            if found.crystal != TowerCabling::NO_CRYSTAL {
                // A crystal comes at most once in an event, so adding its bit sets it.
                let (word, bit) = DigiLayout::bit_from(origin, found.crystal);
                self.present[word].add(bit);
                found.word = word as u32;
            }
        }
    }

    /// Applies all the rules to the block's crystals from `first` on.
    #[cold]
    #[inline(always)]
    fn judge_rest(&mut self, card: Card, block: &TowerBlock, first: u32, mut lowest_channel: u32) {
        let (cabling, mut uncabled) = (self.cabling_of(card, block), 0);
        let (words, found) = (self.words_of(block), &mut self.found[card.found(block)]);
        found[first as usize..].fill(FoundCrystal::DROPPED);
        for place in first..block.crystals.into() {
            let (words, found) = (&words[place as usize], &mut found[place as usize]);
            let named = tower::channel(words[0]);
            let channel = match named {
                _ if card.unsuppressed => place,
                Some(channel) if channel >= lowest_channel => channel,
                _ => {
                    self.log.report(fault(
                        EcalKind::CrystalOrder,
                        card,
                        block,
                        place,
                        0,
                        TowerCabling::NO_CRYSTAL,
                    ));
                    break;
                }
            };
            lowest_channel = channel + 1;
            let crystal = cabling.crystals[channel as usize];
            let problem = match named == Some(channel) {
                true => gain_fault(tower::frame(words), card.dcc.is_barrel()),
                false => Some(EcalKind::CrystalId),
            };
            match problem {
                _ if crystal == TowerCabling::NO_CRYSTAL => uncabled += 1,
                None => (found.start, found.crystal) = (start(block, place), crystal),
                Some(_) if cabling.dead >> channel & 1 == 1 => self.log.count(EcalKind::KnownDead, 1),
                Some(kind) => {
                    let fault = fault(kind, card, block, place, channel, crystal);
                    self.log.report(fault);
                    TowerLosses::note(&mut self.losses, fault);
                }
            }
        }
        self.log.count(EcalKind::Uncabled, uncabled);
    }

    #[inline(always)]
    fn cabling_of(&self, card: Card, block: &TowerBlock) -> &'a TowerCabling {
        &self.cabling.slice()[card.dcc.tower_index(block.tower.into())]
    }

    #[inline(always)]
    fn words_of(&self, block: &TowerBlock) -> &'a [[u64; CRYSTAL_WORDS]] {
        let first = block.start as usize;
        self.words.slice()[first..first + usize::from(block.crystals) * CRYSTAL_WORDS].as_chunks().0
    }
}

/// Where the words of the crystal at a `place` in a block start.
#[inline(always)]
fn start(block: &TowerBlock, place: u32) -> u32 {
    block.start + place * CRYSTAL_WORDS as u32
}

#[inline(always)]
fn fault(kind: EcalKind, card: Card, block: &TowerBlock, place: u32, channel: u32, crystal: u32) -> Fault {
    Fault {
        byte: 8 * (start(block, place) - card.fragment.start),
        det_id: EcalId::from_index(crystal as usize).map_or(0, EcalId::raw),
        electronics_id: ElectronicsId::in_tower(card.dcc, block.tower.into(), channel)
            .map_or(0, ElectronicsId::raw),
        ..Fault::new(kind, card.fragment.event, card.fragment.fed)
    }
}

kernel! {
    /// Copies each good frame to its place in id order. An item is an element of `found`.
    pub struct FillDigis<'a> {
        pub words: In<'a, u64>,
        /// From [`CheckTowers`].
        pub found: In<'a, FoundCrystal>,
        /// From [`IndexDcc`](super::IndexDcc): how much of `found` is used.
        pub crystal_count: In<'a, u32>,
        /// The place of each digi.
        pub lookup: DigiLookup<'a>,
        /// The dense index of each digi's crystal.
        pub crystals: Out<'a, u32>,
        pub frames: Out<'a, Frame>,
    }
}

impl Kernel for FillDigis<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for item in items.start..items.end.min(self.crystal_count[0] as usize) {
            let FoundCrystal { start, crystal, word } = self.found[item];
            if crystal != TowerCabling::NO_CRYSTAL
                && let Some(words) = self.words[start as usize..start as usize + CRYSTAL_WORDS].first_chunk()
            {
                let digi = self.lookup.set.rank(word as usize, crystal % WORD as u32);
                self.crystals[digi] = crystal;
                self.frames[digi] = tower::frame(words);
            }
        }
    }
}

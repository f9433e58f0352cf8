//! Trigger primitives and selective-readout flags, into dense tables by event.

use super::format::{DccHeader, srp, tcc};
use super::{CablingView, FragmentIndex, TowerCabling};
use crate::ecal::tower::TOWERS_PER_RING;
use crate::ecal::{Dcc, READOUT_UNITS, SrFlag, TOWERS, TowerId, TriggerPrimitive};
use crate::fed::Fragment;
use crate::kernel::{In, Itemwise, Out, kernel};

kernel! {
    /// Reads the listed trigger and flag blocks. There are [`Self::ITEMS_PER_FRAGMENT`] items a fragment, a block each.
    pub struct UnpackTrigger<'a> {
        pub words: In<'a, u64>,
        pub fragments: In<'a, Fragment>,
        /// From [`IndexDcc`](super::IndexDcc).
        pub index: In<'a, FragmentIndex>,
        pub cabling: CablingView<'a>,
        /// [`TOWERS`] an event, zeroed.
        pub primitives: Out<'a, TriggerPrimitive>,
        /// [`READOUT_UNITS`] an event, zeroed.
        pub flags: Out<'a, SrFlag>,
    }
}

impl UnpackTrigger<'_> {
    /// Four blocks of primitives, and the flags.
    pub const ITEMS_PER_FRAGMENT: usize = 5;

    #[inline(always)]
    fn read_primitives(&mut self, event: usize, dcc: Dcc, version: u32, block: &[u64]) {
        let card = tcc::ID.get(block[0]);
        // A card has four columns of towers, and in each the rings follow one another.
        for column in 1..5 {
            let Some(first) = TowerId::from_tcc(card, column) else { return };
            let first = event * TOWERS + first.index();
            for row in 0..tcc::towers(card) / 4 {
                if let Some((word, field)) = tcc::place(dcc, version, block[0], 4 * row + column) {
                    self.primitives[first + row as usize * TOWERS_PER_RING] =
                        TriggerPrimitive::new(field.get(block[word]) as u16);
                }
            }
        }
    }

    #[inline(always)]
    fn read_flags(&mut self, event: usize, dcc: Dcc, version: u32, block: &[u64]) {
        for tower in 1..dcc.last_tower() + 1 {
            let (word, field) = srp::place(dcc, version, tower);
            let flag = SrFlag::new(field.get(block[word]) as u8);
            for &unit in &self.cabling.slice()[dcc.tower_index(tower)].units {
                if unit == TowerCabling::NO_UNIT {
                    break;
                }
                self.flags[event * READOUT_UNITS + usize::from(unit)] = flag;
            }
        }
    }
}

impl Itemwise for UnpackTrigger<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let (number, part) = (item / Self::ITEMS_PER_FRAGMENT, item % Self::ITEMS_PER_FRAGMENT);
        let (fragment, index) = (self.fragments[number], &self.index.slice()[number]);
        let words = fragment.words(self.words.slice());
        let (Some(dcc), Some(header)) = (Dcc::from_fed(fragment.fed.into()), DccHeader::of(words)) else {
            return;
        };
        let event = fragment.event as usize;
        match (index.tcc.get(part), index.srp) {
            (Some(0), _) | (None, 0) => {}
            (Some(&at), _) => self.read_primitives(event, dcc, header.version(), &words[at.into()..]),
            (None, at) => self.read_flags(event, dcc, header.version(), &words[at.into()..]),
        }
    }
}

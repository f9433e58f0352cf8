//! From claims to collections. Places are in the order of the ids, so reading them in turn sorts the digis.

use core::ops::Range;

use super::{BOARDS_PER_FED, CablingView, Places};
use crate::fault::{Fault, Log};
use crate::fed::Fragment;
use crate::hcal::Digi;
use crate::hcal::fault::HcalKind;
use crate::kernel::{Counters, In, Itemwise, Kernel, Out, kernel};
use crate::lanes::{Bits, Lanes, Mask};
use crate::ranked::RankedSet;

/// A place that no digi has claimed.
const UNCLAIMED: u32 = u32::MAX;

kernel! {
    /// Finds the places that are claimed. An item is a [`Places::BLOCK`] of an event.
    pub struct MarkHcalClaims<'a> {
        /// For each event and place, the digi that has it.
        pub claims: In<'a, u32>,
        /// For each item, a bit for each place that is claimed.
        pub claimed: Out<'a, u32>,
    }
}

impl Kernel for MarkHcalClaims<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let blocks = self.claims.as_chunks::<{ Places::BLOCK }>().0;
        for item in items {
            let mut unclaimed = 0;
            for first in (0..Places::BLOCK).step_by(L::WIDTH) {
                let lanes = l.load_u32(&blocks[item][first..]).equals(l.splat_u32(UNCLAIMED));
                unclaimed |= lanes.bits() << first;
            }
            self.claimed[item] = !unclaimed;
        }
    }
}

kernel! {
    /// Copies the digis of one collection to their rows. An item is one of the collection's places in an event.
    pub struct GatherHcalDigis<'a> {
        /// The digis in FED and byte order.
        pub listed: In<'a, Digi>,
        /// For each event and place, the digi that has it.
        pub claims: In<'a, u32>,
        pub claimed: RankedSet<'a>,
        /// The id at each place.
        pub ids: In<'a, u32>,
        pub first_block: u32,
        pub blocks: u32,
        /// Where each event's digis are to start.
        pub offsets: In<'a, u32>,
        pub digis: Out<'a, Digi>,
    }
}

impl Kernel for GatherHcalDigis<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        let ids = self.ids.as_chunks::<{ Places::BLOCK }>().0;
        let claims = self.claims.as_chunks::<{ Places::BLOCK }>().0;
        for number in items.start / Places::BLOCK..items.end.div_ceil(Places::BLOCK) {
            let event = (number as u32 / self.blocks) as usize;
            let block = (number as u32 % self.blocks) as usize;
            let first = event * ids.len() + self.first_block as usize;
            // The block's places before the first item, and those after the last.
            let skipped = items.start.saturating_sub(number * Places::BLOCK) as u32;
            let left_over = ((number + 1) * Places::BLOCK).saturating_sub(items.end);
            let mut mask = self.claimed.words[first + block] & u32::MAX << skipped & u32::MAX >> left_over;
            let rank = self.claimed.rank(first + block, skipped) - self.claimed.before[first] as usize;
            let row = self.offsets[event] as usize + rank;
            let ids = &ids[self.first_block as usize + block];
            let claims = &claims[first + block];
            for digi in &mut self.digis[row..row + mask.count_ones() as usize] {
                let place = mask.trailing_zeros() as usize % Places::BLOCK;
                *digi = Digi { id: ids[place], ..self.listed[claims[place] as usize] };
                mask &= mask.wrapping_sub(1);
            }
        }
    }
}

kernel! {
    /// Gives a place that several digis claim to the first, or in a second launch reports the others. An item is a part of a
    /// board.
    pub struct SettleHcalRepeats<'a> {
        /// Whether this is the second launch.
        pub reports: bool,
        pub fragments: In<'a, Fragment>,
        pub parts: u32,
        /// Where each item's digis start and end.
        pub extents: In<'a, [u32; 2]>,
        /// The digis in FED and byte order.
        pub listed: In<'a, Digi>,
        /// For each event and place, the digi that has it.
        pub claims: Counters<'a>,
        pub cabling: CablingView<'a>,
        pub log: Log<'a>,
    }
}

impl Itemwise for SettleHcalRepeats<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let fragment = self.fragments[(item as u32 / self.parts) as usize / BOARDS_PER_FED];
        let claims = &self.claims[fragment.event as usize * self.cabling.places.count()..];
        let [first, end] = self.extents[item];
        for index in first..end {
            let digi = self.listed[index as usize];
            let claim = &claims[usize::from(self.cabling.place(digi.readout))];
            if claim.lower(index) != index && self.reports {
                let fault = Fault {
                    byte: 2 * (digi.start - 4 * fragment.start),
                    det_id: self.cabling.id(digi.readout),
                    electronics_id: digi.readout.raw(),
                    ..Fault::new(HcalKind::RepeatedCell, fragment.event, fragment.fed)
                };
                self.log.report(fault);
            }
        }
    }
}

//! The second and last steps: judge each crystal's number and gains, then copy the good frames out.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::format::tower::{self, CRYSTAL_WORDS};
use super::{CablingView, FragmentIndex, TowerBlock, TowerCabling, TowerLosses};
use crate::ecal::fault::EcalKind;
use crate::ecal::{Dcc, DigiLayout, DigiLookup, EcalId, ElectronicsId, Frame, Gain, SAMPLES, TOWERS_PER_DCC};
use crate::fault::{Fault, Log};
use crate::fed::Fragment;
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// The front end holds a lower gain for this many samples before it may return to a higher one.
const GAIN_HOLD: usize = 5;

/// What is wrong with the gains of a frame, if anything.
///
/// Gain id 0 is saturation if it starts in sample 3 or later and keeps one value for five samples, or to the end.
/// Without it, the gain may rise again only in the barrel, and only after five samples.
#[inline(always)]
pub fn gain_fault(frame: Frame, in_barrel: bool) -> Option<EcalKind> {
    if frame.is_all_gain12() {
        return None;
    }
    // One pass with constant indices keeps the frame in a GPU's registers.
    let (mut first_zero, mut plateau, mut flat) = (SAMPLES, frame.0[0], true);
    let (mut held, mut too_soon) = (0, false);
    let mut previous = frame.0[0].gain_id();
    for (i, sample) in frame.0.into_iter().enumerate() {
        if sample.gain() == Gain::Saturated && first_zero == SAMPLES {
            (first_zero, plateau) = (i, sample);
        }
        flat &= sample == plateau || !(first_zero..first_zero + GAIN_HOLD).contains(&i);
        too_soon |= sample.gain_id() < previous && (held < GAIN_HOLD || !in_barrel);
        held = if sample.gain_id() == previous { held + 1 } else { 1 };
        previous = sample.gain_id();
    }
    if first_zero < SAMPLES {
        (first_zero < 3 || !flat).then_some(EcalKind::GainZero)
    } else {
        too_soon.then_some(EcalKind::GainSwitch)
    }
}

/// A crystal in a listed block.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FoundCrystal {
    /// The place of its first word in the batch's words.
    start: u32,
    /// Its dense index, or [`TowerCabling::NO_CRYSTAL`] if it gives no digi.
    crystal: u32,
    event: u32,
}

/// Judges the crystals of each listed tower. There are [`TOWERS_PER_DCC`] items a fragment, a block each.
#[repr(C)]
pub struct CheckTowers<'a> {
    /// The batch's words.
    pub words: In<'a, u64>,
    /// The fragments.
    pub fragments: In<'a, Fragment>,
    /// From [`IndexDcc`](super::IndexDcc).
    pub index: In<'a, FragmentIndex>,
    /// From [`IndexDcc`](super::IndexDcc).
    pub blocks: In<'a, TowerBlock>,
    /// The electronics map.
    pub cabling: CablingView<'a>,
    /// The bitmap of a [`DigiLookup`], zeroed.
    pub present: Out<'a, u32>,
    /// Its layout.
    pub layout: DigiLayout,
    /// The crystals, in no order. It has room for one in every three words of the fragments.
    pub found: Out<'a, FoundCrystal>,
    /// One counter, zeroed: the length of `found`.
    pub found_count: Out<'a, u32>,
    /// From [`IndexDcc`](super::IndexDcc), and added to.
    pub losses: Out<'a, TowerLosses>,
    /// For the faults.
    pub log: Log<'a>,
}

impl Kernel for CheckTowers<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let mut uncabled = 0;
        for item in items.start / TOWERS_PER_DCC..items.end.div_ceil(TOWERS_PER_DCC) {
            let (fragment, first) = (self.fragments[item], item * TOWERS_PER_DCC);
            let Some(dcc) = Dcc::from_fed(fragment.fed.into()) else { continue };
            for block in first.max(items.start)..items.end.min(first + usize::from(self.index[item].towers)) {
                uncabled += self.check(l, fragment, dcc, self.blocks[block]);
            }
        }
        self.log.count(l, EcalKind::Uncabled, uncabled);
    }
}

impl CheckTowers<'_> {
    /// Returns the number of uncabled channels in the block.
    #[inline(always)]
    fn check<L: Lanes>(&mut self, l: L, fragment: Fragment, dcc: Dcc, block: TowerBlock) -> u32 {
        let (event, number, count) = (fragment.event, u32::from(block.tower), usize::from(block.crystals));
        let cabling = &self.cabling.slice()[dcc.tower_index(number)];
        let (crystals, _) = self.words.slice()[block.start as usize..][..count * CRYSTAL_WORDS].as_chunks();
        let first_found = l.atomic_add(&mut self.found_count[0], count as u32) as usize;
        let found = &mut self.found[first_found..][..count];
        let fault = |kind, start: u32, channel, crystal: u32| Fault {
            byte: 8 * (start - fragment.start),
            det_id: EcalId::from_index(crystal as usize).map_or(0, EcalId::raw),
            electronics_id: ElectronicsId::in_tower(dcc, number, channel).map_or(0, ElectronicsId::raw),
            ..Fault::new(kind, event, fragment.fed)
        };

        let (mut lowest_channel, mut in_order, mut uncabled) = (0, true, 0);
        for ((place, words), found) in (0..).zip(crystals).zip(found) {
            let start = block.start + place * CRYSTAL_WORDS as u32;
            *found = FoundCrystal { start, crystal: TowerCabling::NO_CRYSTAL, event };
            let named = tower::channel(words[0]);
            let channel = match named {
                _ if block.unsuppressed != 0 => place,
                Some(channel) if in_order && channel >= lowest_channel => channel,
                _ => {
                    if in_order {
                        self.log.report(l, fault(EcalKind::CrystalOrder, start, 0, TowerCabling::NO_CRYSTAL));
                    }
                    in_order = false;
                    continue;
                }
            };
            lowest_channel = channel + 1;
            let crystal = cabling.crystals[channel as usize];
            if crystal == TowerCabling::NO_CRYSTAL {
                uncabled += 1;
                continue;
            }
            let problem = match named == Some(channel) {
                true => gain_fault(tower::frame(words), dcc.is_barrel()),
                false => Some(EcalKind::CrystalId),
            };
            if let Some(kind) = problem {
                if cabling.dead >> channel & 1 == 1 {
                    self.log.count(l, EcalKind::KnownDead, 1);
                } else {
                    let fault = fault(kind, start, channel, crystal);
                    self.log.report(l, fault);
                    TowerLosses::note(&mut self.losses, fault);
                }
            } else {
                // A crystal comes at most once in an event, so adding its bit sets it.
                let (word, bit) = self.layout.bit(event as usize, crystal);
                l.atomic_add(&mut self.present[word], bit);
                found.crystal = crystal;
            }
        }
        uncabled
    }
}

/// Copies each good frame to its place in id order. An item is an element of `found`.
#[repr(C)]
pub struct FillDigis<'a> {
    /// The batch's words.
    pub words: In<'a, u64>,
    /// From [`CheckTowers`].
    pub found: In<'a, FoundCrystal>,
    /// From [`CheckTowers`].
    pub found_count: In<'a, u32>,
    /// The place of each digi.
    pub lookup: DigiLookup<'a>,
    /// The dense index of each digi's crystal.
    pub crystals: Out<'a, u32>,
    /// The samples of each digi.
    pub frames: Out<'a, Frame>,
}

impl Kernel for FillDigis<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for item in items.start..items.end.min(self.found_count[0] as usize) {
            let FoundCrystal { start, crystal, event } = self.found[item];
            if let Some(digi) = self.lookup.find(event as usize, crystal)
                && let Some(words) = self.words[start as usize..].first_chunk()
            {
                self.crystals[digi] = crystal;
                self.frames[digi] = tower::frame(words);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecal::Sample;

    fn fault(gain_ids: [u16; SAMPLES], in_barrel: bool) -> Option<EcalKind> {
        gain_fault(Frame(gain_ids.map(|id| Sample(id << 12 | 900))), in_barrel)
    }

    #[test]
    fn saturation_is_a_late_plateau() {
        assert_eq!(fault([1, 1, 1, 0, 0, 0, 0, 0, 3, 1], false), None);
        assert_eq!(fault([1, 1, 1, 1, 1, 1, 1, 3, 0, 0], true), None);
        assert_eq!(fault([1, 1, 0, 0, 0, 0, 0, 0, 0, 0], true), Some(EcalKind::GainZero));
        assert_eq!(fault([1, 1, 1, 0, 0, 0, 0, 3, 3, 3], true), Some(EcalKind::GainZero));
        let uneven = Frame::from_words([0x1100, 0x1100, 0x1100, 0x1100, 0x3100, 7, 7, 7, 7, 8]);
        assert_eq!(gain_fault(uneven, true), Some(EcalKind::GainZero));
    }

    #[test]
    fn only_the_barrel_may_return_to_a_higher_gain() {
        assert_eq!(fault([1, 1, 1, 1, 2, 3, 3, 3, 3, 3], false), None);
        assert_eq!(fault([1, 1, 1, 1, 2, 2, 2, 2, 2, 1], true), None);
        assert_eq!(fault([1, 1, 1, 1, 2, 2, 2, 2, 2, 1], false), Some(EcalKind::GainSwitch));
        assert_eq!(fault([1, 1, 1, 1, 2, 2, 2, 2, 1, 1], true), Some(EcalKind::GainSwitch));
    }
}

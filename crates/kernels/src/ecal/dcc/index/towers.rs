//! The chain of towers in a fragment.
//!
//! Nothing points at a tower's block. The header says which towers have one, and each block gives its length. After a
//! bad tower header the chain is taken up again at the next word that has a header's signature.

use core::ops::ControlFlow;

use super::announced::AnnouncedTowers;
use super::{FragmentIndex, TowerBlock, Walk};
use crate::ecal::dcc::format::{MONITORING_TOWERS, Readout, status, tower};
use crate::ecal::fault::EcalKind;
use crate::ecal::{SAMPLES, TOWERS_PER_DCC};

/// After a bad tower header, the place and number of the next good one.
#[derive(Clone, Copy)]
struct Resume {
    at: usize,
    tower: u32,
}

impl Resume {
    const NEVER: u32 = u32::MAX;
}

/// What the header of each tower of a fragment must hold.
#[derive(Clone, Copy)]
struct Expected {
    /// Its bits, but for the tower's number.
    header: u64,
    checked: u64,
    shortest: usize,
}

impl Expected {
    #[inline(always)]
    fn starts(self, first: u64, number: u32) -> bool {
        (first ^ self.header ^ tower::ID.put(number)) & self.checked == 0
    }

    /// The length of the block of tower `number`, if a sound one starts `at` this place.
    #[inline(always)]
    fn length(self, words: &[u64], at: usize, number: u32) -> Option<usize> {
        let first = *words.get(at)?;
        let length = tower::LENGTH.get(first) as usize;
        let is_possible = length.wrapping_sub(self.shortest) <= tower::FULL_WORDS - self.shortest
            && at + length <= words.len();
        (self.starts(first, number) && is_possible).then_some(length)
    }
}

impl Walk<'_, '_> {
    #[inline(always)]
    pub(super) fn tower_blocks(&mut self, index: &mut FragmentIndex) {
        let unsuppressed = self.header.readout() == Readout::Full;
        let expected = Expected {
            header: self.header.tower_stamp() | tower::SAMPLES.put(SAMPLES as u32),
            checked: self.header.stamp_mask() | tower::SAMPLES.mask() | tower::ID.mask(),
            shortest: if unsuppressed { tower::FULL_WORDS } else { 1 + tower::CRYSTAL_WORDS },
        };
        let mut resume = Resume { at: 0, tower: Resume::NEVER };
        let (mut listed, mut channels, mut chain_is_whole) = (0, 0, true);

        for (number, state) in AnnouncedTowers::of(self.header, self.dcc) {
            let (at, length) = match expected.length(self.words, self.at, number) {
                Some(length) if state == status::ENABLED && number < resume.tower => (self.at, length),
                _ => match self.unusual_tower(expected, number, state, &mut resume, &mut chain_is_whole) {
                    ControlFlow::Continue(Some(block)) => block,
                    ControlFlow::Continue(None) => continue,
                    ControlFlow::Break(()) => break,
                },
            };
            let crystals = (length as u32 - 1) / tower::CRYSTAL_WORDS as u32;
            self.out.blocks[self.item * TOWERS_PER_DCC + listed] = TowerBlock {
                start: self.fragment.start + at as u32 + 1,
                before: channels as u16,
                tower: number as u8,
                crystals: crystals as u8,
            };
            (listed, channels, self.at) = (listed + 1, channels + crystals, at + length);
        }
        self.out.log.count(EcalKind::Channels, channels);
        if chain_is_whole {
            self.tail();
        }
        index.first_crystal = self.out.crystal_count[0].add(channels);
        (index.towers, index.unsuppressed) = (listed as u8, unsuppressed.into());
    }

    /// The place and length of the block of a tower that has a special status, or does not come next in the chain. It
    /// breaks if no later tower can be read either.
    #[cold]
    #[inline(always)]
    fn unusual_tower(
        &mut self,
        expected: Expected,
        number: u32,
        state: u32,
        resume: &mut Resume,
        chain_is_whole: &mut bool,
    ) -> ControlFlow<(), Option<(usize, usize)>> {
        if status::is_error(state) {
            match self.out.cabling[self.dcc.tower_index(number)].is_dead() {
                true => self.out.log.count(EcalKind::KnownDead, 1),
                false => self.report(EcalKind::TowerStatus, 0, number),
            }
            return ControlFlow::Continue(None);
        }
        let mut at = self.at;
        if number >= resume.tower {
            (at, resume.tower) = (resume.at.max(at), Resume::NEVER);
        }
        let (first, length) = (self.words.get(at).copied(), expected.length(self.words, at, number));
        let is_absent =
            state == status::SUPPRESSED && first.is_none_or(|first| tower::ID.get(first) != number);
        if is_absent || length.is_some() {
            return ControlFlow::Continue(length.map(|length| (at, length)));
        }
        *chain_is_whole = false;
        let length = first.map_or(1, |first| tower::LENGTH.get(first) as usize);
        match first {
            Some(first) if !expected.starts(first, number) || length == 0 => {
                self.report(self.header_fault(first, number), at, number);
                *resume = self.search(*resume, number, expected.header);
                ControlFlow::Continue(None)
            }
            _ => {
                let fits = at + length <= self.words.len();
                self.report(if fits { EcalKind::BlockLength } else { EcalKind::Truncated }, at, number);
                ControlFlow::Break(())
            }
        }
    }

    /// Why `first` is not the header of tower `number`.
    #[cold]
    #[inline(always)]
    fn header_fault(&self, first: u64, number: u32) -> EcalKind {
        if tower::ID.get(first) != number {
            if number <= self.dcc.last_tower() { EcalKind::TowerId } else { EcalKind::NoSuchTower }
        } else if !self.in_step(first, self.header.tower_stamp()) {
            EcalKind::TowerSync
        } else if tower::SAMPLES.get(first) as usize != SAMPLES {
            EcalKind::SampleCount
        } else {
            EcalKind::BlockLength
        }
    }

    /// The first header of a tower above `number` after the word where the chain broke. What the `last` search passed
    /// over cannot be it, so all searches together read the fragment once.
    #[inline(always)]
    fn search(&self, last: Resume, number: u32, stamp: u64) -> Resume {
        let mut at = last.at.max(self.at + 1);
        while let Some(&word) = self.words.get(at) {
            if word & tower::SIGNATURE == tower::MARKER | stamp && tower::ID.get(word) > number {
                return Resume { at, tower: tower::ID.get(word) };
            }
            at += 1;
        }
        Resume { at, tower: Resume::NEVER }
    }

    /// Only monitoring blocks may lie between the last tower and the trailer.
    #[inline(always)]
    fn tail(&mut self) {
        for n in 0..MONITORING_TOWERS {
            let number = TOWERS_PER_DCC as u32 + 1 + n;
            let first = self.words.get(self.at).copied().unwrap_or(0);
            let is_block = first & tower::MARKER == tower::MARKER && tower::ID.get(first) == number;
            if is_block && tower::LENGTH.get(first) as usize == tower::FULL_WORDS {
                self.out.log.count(EcalKind::MonitoringBlocks, 1);
                self.at += tower::FULL_WORDS;
            }
        }
        if self.at + 1 != self.words.len() {
            let kind = if self.at < self.words.len() { EcalKind::LeftOver } else { EcalKind::Truncated };
            self.report(kind, self.at.min(self.words.len()), 0);
        }
    }
}

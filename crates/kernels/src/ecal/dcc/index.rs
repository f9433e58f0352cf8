//! The first step: follow the chain of blocks in a fragment.
//!
//! Nothing points at a tower's block. The header says which towers have one, and each block gives its length. After a
//! bad tower header the chain is taken up again at the next word that has a header's signature.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::format::{DccHeader, Readout, srp, status, tcc, tower};
use super::{CablingView, TowerLosses};
use crate::ecal::fault::EcalKind;
use crate::ecal::{Dcc, ElectronicsId, SAMPLES, TOWERS_PER_DCC};
use crate::fault::{Fault, Log};
use crate::fed::{Fragment, Header, check_framing};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// The sound blocks of one fragment. Places count words from its start, and 0 means that there is no such block.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct FragmentIndex {
    /// The number of tower blocks.
    pub towers: u16,
    /// The place of the selective-readout flags.
    pub srp: u16,
    /// The place of the trigger primitives of each of the DCC's [cards](Dcc::tcc).
    pub tcc: [u16; 4],
}

/// A tower's block whose header is sound. Blocks never overlap.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct TowerBlock {
    /// The place of its first crystal in the batch's words.
    pub start: u32,
    /// The tower, 1 to 68.
    pub tower: u16,
    /// The number of crystals, 1 to 25.
    pub crystals: u8,
    /// 1 if the DCC was to send every crystal.
    pub unsuppressed: u8,
}

/// Lists the sound blocks of each fragment, and reports the others. An item is a fragment.
#[repr(C)]
pub struct IndexDcc<'a> {
    /// The batch's words.
    pub words: In<'a, u64>,
    /// The fragments, no FED twice in an event.
    pub fragments: In<'a, Fragment>,
    /// Tells which towers are known to be dead.
    pub cabling: CablingView<'a>,
    /// One a fragment.
    pub index: Out<'a, FragmentIndex>,
    /// Room for [`TOWERS_PER_DCC`] a fragment.
    pub blocks: Out<'a, TowerBlock>,
    /// [`READOUT_TOWERS`](crate::ecal::READOUT_TOWERS) an event, zeroed.
    pub losses: Out<'a, TowerLosses>,
    /// For the faults.
    pub log: Log<'a>,
}

impl Kernel for IndexDcc<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for item in items {
            let fragment = self.fragments[item];
            let words = fragment.words(self.words.slice());
            let mut index = FragmentIndex::default();
            match Dcc::from_fed(fragment.fed.into()).map(|dcc| (dcc, dcc_header(fragment, words))) {
                None => self.log.count(l, EcalKind::OtherFeds, 1),
                Some((_, Err(kind))) => self.log.report(l, Fault::new(kind, fragment.event, fragment.fed)),
                Some((dcc, Ok(header))) => {
                    let at = DccHeader::WORDS;
                    Walk { l, out: self, item, fragment, dcc, words, header, at }.blocks(&mut index);
                }
            }
            self.index[item] = index;
        }
    }
}

#[inline(always)]
fn dcc_header(fragment: Fragment, words: &[u64]) -> Result<DccHeader<'_>, EcalKind> {
    if words.first().is_some_and(|&first| Header(first).source_id() != fragment.fed) {
        Err(EcalKind::FedId)
    } else if words.len() == DccHeader::EMPTY_EVENT_WORDS {
        Err(EcalKind::EmptyEvent)
    } else {
        DccHeader::of(words).filter(|header| header.length() == words.len()).ok_or(EcalKind::EventLength)
    }
}

/// The way through one fragment.
struct Walk<'k, 'a, L> {
    l: L,
    out: &'k mut IndexDcc<'a>,
    item: usize,
    fragment: Fragment,
    dcc: Dcc,
    words: &'a [u64],
    header: DccHeader<'a>,
    /// The place of the next block.
    at: usize,
}

/// After a bad tower header, the place and number of the next good one.
#[derive(Clone, Copy)]
struct Resume {
    at: usize,
    tower: u32,
}

impl Resume {
    const NEVER: u32 = u32::MAX;
}

impl<L: Lanes> Walk<'_, '_, L> {
    #[inline(always)]
    fn blocks(&mut self, index: &mut FragmentIndex) {
        if self.fragment.has_wrong_crc() {
            self.report(EcalKind::Crc, 0, 0);
        }
        if check_framing(self.fragment.fed, self.words).is_err() {
            self.report(EcalKind::Framing, 0, 0);
        }
        let trigger = self.trigger_blocks(index).and_then(|()| self.flag_block(index));
        if let Err(kind) = trigger {
            self.report(kind, self.at, 0);
        } else if matches!(self.header.fed().trigger_type(), Header::PHYSICS | Header::CALIBRATION) {
            index.towers = self.tower_blocks();
        } else {
            self.report(EcalKind::TriggerType, 0, 0);
        }
    }

    #[inline(always)]
    fn trigger_blocks(&mut self, index: &mut FragmentIndex) -> Result<(), EcalKind> {
        for input in 0..if self.dcc.is_barrel() { 1 } else { 4 } {
            match self.header.tcc_status(input) {
                status::DISABLED => continue,
                status::TIMEOUT => {
                    self.report(EcalKind::TriggerBlock, 0, 0);
                    continue;
                }
                _ => {}
            }
            let first = *self.words.get(self.at).ok_or(EcalKind::Truncated)?;
            let length = tcc::words(self.dcc, first);
            self.words.get(self.at + length - 1).ok_or(EcalKind::Truncated)?;

            let (card, towers) = (tcc::ID.get(first), tcc::TOWERS.get(first));
            let sized = match self.dcc.is_barrel() {
                true => towers == tcc::towers(card) && tcc::SAMPLES.get(first) == 1,
                false => matches!(towers, 16 | 28),
            };
            // An endcap block of another size still gives what it has. Its card may be on any input.
            let usable = (sized || !self.dcc.is_barrel()) && self.in_step(first, self.header.trigger_stamp());
            let mut listed = false;
            for (input, place) in (0..).zip(&mut index.tcc) {
                if usable && *place == 0 && self.dcc.tcc(input) == Some(card) {
                    (*place, listed) = (self.at as u16, true);
                }
            }
            if !(listed && sized) {
                self.report(EcalKind::TriggerBlock, self.at, 0);
            }
            self.at += length;
        }
        Ok(())
    }

    #[inline(always)]
    fn flag_block(&mut self, index: &mut FragmentIndex) -> Result<(), EcalKind> {
        match self.header.srp_status() {
            status::DISABLED => {}
            status::TIMEOUT => self.report(EcalKind::SrBlock, 0, 0),
            _ => {
                let first = self.words.get(self.at..self.at + srp::WORDS).ok_or(EcalKind::Truncated)?[0];
                let sized = !self.dcc.is_barrel() || srp::FLAGS.get(first) as usize == TOWERS_PER_DCC;
                if !(sized && self.in_step(first, self.header.trigger_stamp())) {
                    return Err(EcalKind::SrBlock);
                }
                index.srp = self.at as u16;
                self.at += srp::WORDS;
            }
        }
        Ok(())
    }

    /// Lists the towers' blocks, and returns their number.
    #[inline(always)]
    fn tower_blocks(&mut self) -> u16 {
        let unsuppressed = self.header.readout() == Readout::Full;
        let stamp = self.header.tower_stamp() | tower::SAMPLES.put(SAMPLES as u32);
        let checked = self.header.stamp_mask() | tower::SAMPLES.mask() | tower::ID.mask();
        let shortest = if unsuppressed { tower::FULL_WORDS } else { 1 + tower::CRYSTAL_WORDS };
        let mut resume = Resume { at: 0, tower: Resume::NEVER };
        let (mut listed, mut channels, mut chain_is_whole) = (0, 0, true);

        for (number, state) in announced_towers(self.header, self.dcc) {
            if status::is_error(state) {
                match self.out.cabling[self.dcc.tower_index(number)].is_dead() {
                    true => self.out.log.count(self.l, EcalKind::KnownDead, 1),
                    false => self.report(EcalKind::TowerStatus, 0, number),
                }
                continue;
            }
            let mut at = self.at;
            if number >= resume.tower {
                (at, resume.tower) = (resume.at.max(at), Resume::NEVER);
            }
            if state == status::SUPPRESSED && self.words.get(at).is_none_or(|&first| tower::ID.get(first) != number) {
                continue;
            }
            let Some(&first) = self.words.get(at) else {
                self.report(EcalKind::Truncated, at, number);
                chain_is_whole = false;
                break;
            };
            let length = tower::LENGTH.get(first) as usize;
            if (first ^ stamp ^ tower::ID.put(number)) & checked != 0 || (length == 0 && !unsuppressed) {
                self.report(self.header_fault(first, number), at, number);
                (resume, chain_is_whole) = (self.search(resume, number, stamp), false);
                continue;
            }
            let fits = at + length <= self.words.len();
            if !(fits && (shortest..=tower::FULL_WORDS).contains(&length)) {
                self.report(if fits { EcalKind::BlockLength } else { EcalKind::Truncated }, at, number);
                chain_is_whole = false;
                break;
            }
            let crystals = (length as u8 - 1) / tower::CRYSTAL_WORDS as u8;
            self.out.blocks[self.item * TOWERS_PER_DCC + listed] = TowerBlock {
                start: self.fragment.start + at as u32 + 1,
                tower: number as u16,
                crystals,
                unsuppressed: unsuppressed.into(),
            };
            (listed, channels, self.at) = (listed + 1, channels + u32::from(crystals), at + length);
        }
        self.out.log.count(self.l, EcalKind::Channels, channels);
        if chain_is_whole {
            self.tail();
        }
        listed as u16
    }

    /// Why `first` is not the header of tower `number`.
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
        for number in [TOWERS_PER_DCC as u32 + 1, TOWERS_PER_DCC as u32 + 2] {
            let first = self.words.get(self.at).copied().unwrap_or(0);
            let is_block = first & tower::MARKER == tower::MARKER && tower::ID.get(first) == number;
            if is_block && tower::LENGTH.get(first) as usize == tower::FULL_WORDS {
                self.out.log.count(self.l, EcalKind::MonitoringBlocks, 1);
                self.at += tower::FULL_WORDS;
            }
        }
        if self.at + 1 != self.words.len() {
            let kind = if self.at < self.words.len() { EcalKind::LeftOver } else { EcalKind::Truncated };
            self.report(kind, self.at.min(self.words.len()), 0);
        }
    }

    #[inline(always)]
    fn in_step(&self, first: u64, stamp: u64) -> bool {
        (first ^ stamp) & self.header.stamp_mask() == 0
    }

    /// Reports a fault at word `at`, of tower `number` or, if that is 0, of none.
    #[inline(always)]
    fn report(&mut self, kind: EcalKind, at: usize, number: u32) {
        let Fragment { event, fed, .. } = self.fragment;
        let electronics_id = ElectronicsId::in_tower(self.dcc, number, 0).map_or(0, ElectronicsId::raw);
        let fault = Fault { byte: 8 * at as u32, electronics_id, ..Fault::new(kind, event, fed) };
        self.out.log.report(self.l, fault);
        TowerLosses::note(&mut self.out.losses, fault);
    }
}

/// The number and status of each tower that may have a block or has an error, by rising number.
///
/// Which towers are suppressed is random, so they are sifted out 14 at a time and not by a branch each.
#[inline(always)]
fn announced_towers(header: DccHeader<'_>, dcc: Dcc) -> impl Iterator<Item = (u32, u32)> {
    const LOWEST_BITS: u64 = 0x0011_1111_1111_1111;
    let differs = |states: u64, state: u32| {
        let bits = states ^ (LOWEST_BITS * u64::from(state));
        (bits | bits >> 1 | bits >> 2 | bits >> 3) & LOWEST_BITS
    };
    let silent = if header.may_send_suppressed(dcc) { status::DISABLED } else { status::SUPPRESSED };
    let (mut words_read, mut states, mut pending) = (0, 0, 0u64);
    core::iter::from_fn(
        #[inline(always)]
        move || {
            while pending == 0 {
                states = *header.0.get(DccHeader::FIRST_STATUS_WORD + words_read as usize)?;
                pending = differs(states, status::DISABLED) & differs(states, silent);
                words_read += 1;
            }
            let n = pending.trailing_zeros() / 4;
            pending &= pending - 1;
            let number = (words_read - 1) * DccHeader::STATES_PER_WORD + n + 1;
            (number <= TOWERS_PER_DCC as u32).then(|| (number, DccHeader::tower_status_field(n).get(states)))
        },
    )
}

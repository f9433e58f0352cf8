//! The first step: follow the chain of blocks in a fragment.

mod announced;
mod towers;

use bytemuck::{Pod, Zeroable};

use super::format::{DccHeader, srp, status, tcc};
use super::{CablingView, TowerLosses};
use crate::ecal::fault::EcalKind;
use crate::ecal::{Dcc, ElectronicsId, TOWERS_PER_DCC};
use crate::fault::{Fault, Log};
use crate::fed::{Fragment, Header, check_framing};
use crate::kernel::{Counters, In, Itemwise, Out, kernel};

/// The sound blocks of one fragment. Places count words from its start, and 0 means that there is no such block.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct FragmentIndex {
    /// The number of its first crystal among those of all listed blocks, whose fragments come in no order.
    pub first_crystal: u32,
    pub towers: u8,
    /// 1 if the DCC was to send every crystal of its towers.
    pub unsuppressed: u8,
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
    /// The number of crystals in the fragment's blocks before it.
    pub before: u16,
    /// The tower, 1 to 68.
    pub tower: u8,
    /// The number of crystals, 1 to 25.
    pub crystals: u8,
}

kernel! {
    /// Lists the sound blocks of each fragment, and reports the others. An item is a fragment.
    pub struct IndexDcc<'a> {
        pub words: In<'a, u64>,
        /// The fragments, no FED twice in an event.
        pub fragments: In<'a, Fragment>,
        /// Tells which towers are known to be dead.
        pub cabling: CablingView<'a>,
        /// One a fragment.
        pub index: Out<'a, FragmentIndex>,
        /// Room for [`TOWERS_PER_DCC`] a fragment.
        pub blocks: Out<'a, TowerBlock>,
        /// One counter, zeroed: the crystals in all listed blocks.
        pub crystal_count: Counters<'a>,
        /// [`READOUT_TOWERS`](crate::ecal::READOUT_TOWERS) an event, zeroed.
        pub losses: Out<'a, TowerLosses>,
        pub log: Log<'a>,
    }
}

impl Itemwise for IndexDcc<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let fragment = self.fragments[item];
        let words = fragment.words(self.words.slice());
        let mut index = FragmentIndex::default();
        match Dcc::from_fed(fragment.fed.into()).map(|dcc| (dcc, dcc_header(fragment, words))) {
            None => self.log.count(EcalKind::OtherFeds, 1),
            Some((_, Err(kind))) => self.log.report(Fault::new(kind, fragment.event, fragment.fed)),
            Some((dcc, Ok(header))) => {
                let at = DccHeader::WORDS;
                Walk { out: self, item, fragment, dcc, words, header, at }.blocks(&mut index);
            }
        }
        self.index[item] = index;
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

struct Walk<'k, 'a> {
    out: &'k mut IndexDcc<'a>,
    item: usize,
    fragment: Fragment,
    dcc: Dcc,
    words: &'a [u64],
    header: DccHeader<'a>,
    at: usize,
}

impl Walk<'_, '_> {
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
            self.tower_blocks(index);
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
            for own in 0..4 {
                if usable && index.tcc[own] == 0 && self.dcc.tcc(own as u32) == Some(card) {
                    (index.tcc[own], listed) = (self.at as u16, true);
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

    #[inline(always)]
    fn in_step(&self, first: u64, stamp: u64) -> bool {
        (first ^ stamp) & self.header.stamp_mask() == 0
    }

    /// Reports a fault at word `at`, of tower `number` or, if that is 0, of none.
    #[cold]
    #[inline(always)]
    fn report(&mut self, kind: EcalKind, at: usize, number: u32) {
        let Fragment { event, fed, .. } = self.fragment;
        let electronics_id = ElectronicsId::in_tower(self.dcc, number, 0).map_or(0, ElectronicsId::raw);
        let fault = Fault { byte: 8 * at as u32, electronics_id, ..Fault::new(kind, event, fed) };
        self.out.log.report(fault);
        TowerLosses::note(&mut self.out.losses, fault);
    }
}

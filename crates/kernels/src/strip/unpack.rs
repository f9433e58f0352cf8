//! The second pass of unpacking: decode the channels that [`index`](super::index) filed into digis.
//!
//! Whatever the bytes, the digis of a module come out in strictly rising order and within the module, but for a scope's.

use core::ops::Range;

use bytemuck::Zeroable;

use super::channel::{Stream, readout_order};
use super::digi::{Digi, MODULE_STRIDE, Quad, Spans};
use super::fault::StripKind;
use super::index::{Cabling, Policy, Slot, slots_of};
use super::mode::{Content, Packing};
use super::short_cuts::quads::UNDECODED;
use super::short_cuts::runs::Runs;
use super::{ElectronicsId, MAX_PAIRS, PAIR_STRIPS};
use crate::fault::{Fault, Log};
use crate::fed::Fragment;
use crate::kernel::{In, Kernel, Out, kernel};
use crate::lanes::Lanes;

kernel! {
    pub struct UnpackStripChannels<'a> {
        pub words: In<'a, u64>,
        /// Its strip fragments, by event and FED.
        pub fragments: In<'a, Fragment>,
        pub cabling: Cabling<'a>,
        pub policy: Policy,
        pub spans: Spans,
        /// The filled slots.
        pub slots: In<'a, Slot>,
        /// Where each span's room starts, and last where it ends.
        pub starts: In<'a, u32>,
        pub digis: Out<'a, Digi>,
        /// The number of each span's digis.
        /// Spans of one module are left alone unless this is [`UNDECODED`].
        pub lens: Out<'a, u32>,
        pub log: Log<'a>,
    }
}

/// The modules whose channels are taken together. Their slots have a bit each in a word.
const GROUP: usize = 64 / MAX_PAIRS;

impl Kernel for UnpackStripChannels<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let mut runs = Runs::new();
        for span in items {
            if self.spans.are_modules() && self.lens[span] != UNDECODED {
                continue;
            }
            self.decode(
                span,
                #[inline(always)]
                |decoder, slots, log| {
                    let mut first = 0;
                    while first < slots.len() {
                        let group = &slots[first..slots.len().min(first + GROUP * MAX_PAIRS)];
                        if L::WIDTH == 1 {
                            decoder.channels(group, first, log);
                        } else if decoder.sound_channels(l, group, first, &mut runs).is_none() {
                            out_of_line(decoder, group, first, log);
                        }
                        first += group.len();
                    }
                },
            );
        }
    }
}

impl UnpackStripChannels<'_> {
    /// Has `work` decode the slots of a span, and notes how many digis that gave.
    #[inline(always)]
    pub(super) fn decode(&mut self, span: usize, work: impl FnOnce(&mut Decoder, &[Slot], &mut Log)) {
        let (event, modules) = self.spans.locate(span);
        let mut decoder = Decoder {
            words: self.words.slice(),
            fragments: self.fragments.slice(),
            det_ids: &self.cabling.det_ids.slice()[modules.clone()],
            strips: &self.cabling.strips.slice()[modules],
            offline: self.policy.offline,
            event,
            room: &mut self.digis[self.starts[span] as usize..self.starts[span + 1] as usize],
            len: 0,
            next_address: 0,
        };
        work(&mut decoder, &self.slots.slice()[slots_of(self.spans, span)], &mut self.log);
        decoder.room[decoder.len..decoder.len.next_multiple_of(Quad::LEN)].fill(Digi::zeroed());
        self.lens[span] = decoder.len as u32;
    }
}

/// Keeps the general decoder out of the vector loops, whose registers it would take.
#[inline(never)]
fn out_of_line(decoder: &mut Decoder, slots: &[Slot], first: usize, log: &mut Log) {
    decoder.channels(slots, first, log);
}

/// The decoding of one span. Slots and modules are numbered within it.
pub(super) struct Decoder<'a> {
    words: &'a [u64],
    fragments: &'a [Fragment],
    det_ids: &'a [u32],
    strips: &'a [u16],
    offline: bool,
    event: u32,
    pub room: &'a mut [Digi],
    pub len: usize,
    /// No zero-suppressed digi so far has this address or a later one.
    next_address: usize,
}

impl Decoder<'_> {
    /// Does what [`Self::channels`] does for some whole modules, if their data is ordinary and sound.
    #[inline(always)]
    fn sound_channels<L: Lanes>(
        &mut self,
        l: L,
        slots: &[Slot],
        first: usize,
        runs: &mut Runs,
    ) -> Option<()> {
        // Which channels are empty is a matter of chance, so a branch on it would often be mispredicted.
        let (mut filled, mut ordinary) = (0u64, true);
        for i in 0..slots.len() {
            filled |= u64::from(slots[i].bytes() > 0) << i;
            ordinary &= slots[i].is_ordinary();
        }
        if !ordinary {
            return None;
        }
        let (stream, first_address, mut len) =
            (Stream::new(self.words, false), pair_address(first), self.len);
        loop {
            runs.clear();
            while filled != 0 {
                let i = filled.trailing_zeros() as usize;
                if runs
                    .push(stream, slots[i].start(), slots[i].bytes(), (pair_address(i) / PAIR_STRIPS) as u8)
                    .is_none()
                {
                    break;
                }
                filled &= filled - 1;
            }
            let count = runs.decode(l, first_address, &mut self.room[len..])?;
            len += count;
            if filled == 0 {
                self.len = len;
                return Some(());
            } else if count == 0 {
                return None;
            }
        }
    }

    /// Appends the digis of the slots from number `first` on.
    #[inline(always)]
    pub(super) fn channels(&mut self, slots: &[Slot], first: usize, log: &mut Log) {
        for i in 0..slots.len() {
            let (slot, words) = (slots[i], self.words);
            if slot.is_ordinary() {
                self.runs(Stream::new(words, false), Packing::Byte, slot, first + i, log);
            } else if slot.content() == Content::ZeroSuppressed {
                self.runs(Stream::new(words, slot.is_swapped()), slot.packing(), slot, first + i, log);
                if slot.packing() == Packing::Dense && slot.bytes() > 0 {
                    log.count(StripKind::HybridChannels, 1);
                }
            } else {
                if slot.has_whole_apvs() {
                    self.begin_whole_pair(slot, first + i, log);
                }
                self.samples(Stream::new(words, slot.is_swapped()), slot, first + i);
            }
        }
    }

    /// Appends the strips of a zero-suppressed channel.
    #[inline(always)]
    fn runs(&mut self, stream: Stream, packing: Packing, slot: Slot, number: usize, log: &mut Log) {
        let (module, pair_start) = (number / MAX_PAIRS, pair_address(number));
        let (mut at, end) = (slot.start(), slot.start() + slot.bytes());
        let content = if packing == Packing::Dense { Content::Hybrid } else { Content::ZeroSuppressed };
        while let Some(mut run) = stream.run(packing, at, end) {
            let address = pair_start + run.first_strip;
            if address < self.next_address {
                if at > slot.start() {
                    if self.offline {
                        self.drop_from(pair_start + usize::from(stream.u8(slot.start())));
                    }
                    return log.report(self.fault(StripKind::Unordered, slot, module, at));
                }
                if self.drop_from(address) {
                    log.report(self.fault(StripKind::ExcessStrips, slot, module, at));
                }
            }
            self.next_address = address + run.strips;
            if run.first_strip + run.strips > PAIR_STRIPS {
                let module_end = module * MODULE_STRIDE + usize::from(self.strips[module]);
                let kind = if self.next_address <= module_end {
                    StripKind::RunPastChannel
                } else {
                    StripKind::ExcessStrips
                };
                log.report(self.fault(kind, slot, module, at));
                run.strips = run.strips.min(module_end.saturating_sub(address));
            }
            let digis = &mut self.room[self.len..][..run.strips];
            for i in 0..run.strips {
                digis[i] =
                    Digi::at((address + i) as u32, stream.adc(packing, run.values, i).into()).with(content);
            }
            (self.len, at) = (self.len + run.strips, run.next);
        }
        if at != end {
            log.report(self.fault(StripKind::RunLength, slot, module, slot.start()));
        }
    }

    /// Makes way for a channel that has all its strips, into which the channel before may have run.
    #[inline(always)]
    pub(super) fn begin_whole_pair(&mut self, slot: Slot, number: usize, log: &mut Log) {
        if self.drop_from(pair_address(number)) {
            log.report(self.fault(StripKind::ExcessStrips, slot, number / MAX_PAIRS, slot.start()));
        }
    }

    /// Appends the samples of a channel without zero suppression.
    #[inline(always)]
    fn samples(&mut self, stream: Stream, slot: Slot, number: usize) {
        let (content, packing) = (slot.content(), slot.packing());
        let first = number % MAX_PAIRS * if content == Content::Scope { MODULE_STRIDE } else { PAIR_STRIPS };
        for i in 0..slot.bytes() * 8 / packing.bits() {
            let index = if content == Content::VirginRaw { readout_order(i) } else { i };
            self.room[self.len] =
                Digi::new(content, number / MAX_PAIRS, first + i, stream.adc(packing, slot.start(), index));
            self.len += 1;
        }
    }

    /// Takes back the last digis, down to `address` or to a scope's, and tells whether there were any.
    #[inline(always)]
    fn drop_from(&mut self, address: usize) -> bool {
        let before = self.len;
        while let [.., last] = self.room[..self.len]
            && last.content() != Content::Scope
            && last.place() as usize >= address
        {
            self.len -= 1;
        }
        self.next_address = address;
        self.len < before
    }

    /// A fault at the byte `at` of the batch, which lies in `slot`.
    #[inline(always)]
    fn fault(&self, kind: StripKind, slot: Slot, module: usize, at: usize) -> Fault {
        let mut fault = Fault { det_id: self.det_ids[module], ..Fault::new(kind, self.event, Fault::NO_FED) };
        let first = self.fragments.partition_point(|fragment| fragment.event < self.event);
        let holds =
            |fragment: &&Fragment| (at / 8).wrapping_sub(fragment.start as usize) < fragment.len as usize;
        if let Some(fragment) = self.fragments[first..].iter().find(holds) {
            (fault.fed, fault.byte) = (fragment.fed, (at - 8 * fragment.start as usize) as u32);
            fault.electronics_id =
                ElectronicsId::new(fragment.fed, slot.channel()).map_or(0, ElectronicsId::raw);
        }
        fault
    }
}

/// The address of the first strip that a span's slot reads.
#[inline(always)]
pub(super) fn pair_address(slot: usize) -> usize {
    slot / MAX_PAIRS * MODULE_STRIDE + slot % MAX_PAIRS * PAIR_STRIPS
}

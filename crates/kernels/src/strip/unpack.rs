//! The second pass of unpacking: decode the channels that [`index`](super::index) filed into digis.
//!
//! Whatever the bytes, the zero-suppressed digis of a module come out in strictly rising order and within the module.

use core::ops::Range;

use super::channel::{Run, Stream, readout_order};
use super::digi::{Digi, MODULE_STRIDE, Spans};
use super::fault::StripKind;
use super::index::{Cabling, Policy, Slot, slots_of};
use super::mode::{Content, Packing};
use super::{ElectronicsId, MAX_PAIRS, PAIR_STRIPS};
use crate::fault::{Fault, Log};
use crate::fed::Fragment;
use crate::kernel::{In, Kernel, Out};
use crate::lanes::{Bits, Lanes};

/// Decodes the channels. An item is a span.
#[repr(C)]
pub struct UnpackStripChannels<'a> {
    /// The batch's words.
    pub words: In<'a, u64>,
    /// Its strip fragments, by event and FED.
    pub fragments: In<'a, Fragment>,
    /// The cabling.
    pub cabling: Cabling<'a>,
    /// What to drop.
    pub policy: Policy,
    /// What the spans are.
    pub spans: Spans,
    /// The filled slots.
    pub slots: In<'a, Slot>,
    /// Where each span's room starts, and last where it ends.
    pub starts: In<'a, u32>,
    /// The digis.
    pub digis: Out<'a, Digi>,
    /// The number of each span's digis.
    pub lens: Out<'a, u32>,
    /// Where faults go.
    pub log: Log<'a>,
}

impl Kernel for UnpackStripChannels<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let words = self.words.slice();
        for span in items {
            let (event, modules) = self.spans.locate(span);
            let strips = &self.cabling.strips[modules.clone()];
            let room = &mut self.digis[self.starts[span] as usize..self.starts[span + 1] as usize];
            let mut out = Writer { room, len: 0, next_address: 0 };
            for (group, slots) in self.slots[slots_of(self.spans, span)].chunks(64).enumerate() {
                // Which channels are empty is a matter of chance, so a branch on it would often be mispredicted.
                let mut filled =
                    (0..).zip(slots).fold(0, |bits, (i, slot)| bits | u64::from(slot.bytes() > 0) << i);
                while filled != 0 {
                    let i = filled.trailing_zeros() as usize;
                    filled &= filled - 1;
                    let (slot, module, pair) =
                        (slots[i], (64 * group + i) / MAX_PAIRS, (64 * group + i) % MAX_PAIRS);
                    let mut report = |kind, at| {
                        let det_id = self.cabling.det_ids[modules.start + module];
                        let fault = Fault { det_id, ..Fault::new(kind, event, Fault::NO_FED) };
                        self.log.report(l, placed(fault, &self.fragments, slot, at));
                    };
                    let target = Target { module, pair, module_strips: strips, offline: self.policy.offline };
                    let stream = Stream::new(words, slot.is_swapped());
                    if slot.is_ordinary() {
                        out.runs(l, Stream::new(words, false), Packing::Byte, slot, target, &mut report);
                    } else if slot.content() == Content::ZeroSuppressed {
                        out.runs(l, stream, slot.packing(), slot, target, &mut report);
                    } else {
                        out.samples(stream, slot, target);
                    }
                }
            }
            self.lens[span] = out.len as u32;
        }
    }
}

/// Completes a fault with the place of the byte `at` of a slot.
#[cold]
fn placed(fault: Fault, fragments: &[Fragment], slot: Slot, at: usize) -> Fault {
    let holds = |fragment: &&Fragment| {
        (slot.start() / 8).wrapping_sub(fragment.start as usize) < fragment.len as usize
    };
    let first = fragments.partition_point(|fragment| fragment.event < fault.event);
    let Some(fragment) = fragments[first..].iter().find(holds) else { return fault };
    Fault {
        fed: fragment.fed,
        byte: (at - 8 * fragment.start as usize) as u32,
        electronics_id: ElectronicsId::new(fragment.fed, slot.channel()).map_or(0, ElectronicsId::raw),
        ..fault
    }
}

/// The APV pair that a channel reads.
#[derive(Clone, Copy)]
struct Target<'a> {
    /// The module's number within the span.
    module: usize,
    pair: usize,
    /// The strips of each module of the span.
    module_strips: &'a [u16],
    offline: bool,
}

/// The digis of a span so far.
struct Writer<'a> {
    room: &'a mut [Digi],
    len: usize,
    /// The address after the last zero-suppressed digi's.
    next_address: usize,
}

impl Writer<'_> {
    /// Appends the strips of a zero-suppressed channel.
    #[inline(always)]
    fn runs<L: Lanes>(
        &mut self,
        l: L,
        stream: Stream,
        packing: Packing,
        slot: Slot,
        target: Target,
        report: &mut impl FnMut(StripKind, usize),
    ) {
        let module_start = target.module * MODULE_STRIDE;
        let pair_start = module_start + target.pair * PAIR_STRIPS;
        let (mut at, end) = (slot.start(), slot.start() + slot.bytes());
        while let Some(mut run) = stream.run(packing, at, end) {
            let address = pair_start + run.first_strip;
            if address < self.next_address {
                if at > slot.start() {
                    if target.offline {
                        self.drop_from(pair_start + usize::from(stream.u8(slot.start())));
                    }
                    return report(StripKind::Unordered, at);
                }
                if self.drop_from(address) {
                    report(StripKind::ExcessStrips, at);
                }
            }
            self.next_address = address + run.strips;
            if run.first_strip + run.strips > PAIR_STRIPS {
                let module_end = module_start + usize::from(target.module_strips[target.module]);
                let fits = self.next_address <= module_end;
                report(if fits { StripKind::RunPastChannel } else { StripKind::ExcessStrips }, at);
                run.strips = run.strips.min(module_end.saturating_sub(address));
            }
            self.append(l, stream, packing, run, address);
            at = run.next;
        }
        if at != end {
            report(StripKind::RunLength, slot.start());
        }
    }

    #[inline(always)]
    fn append<L: Lanes>(&mut self, l: L, stream: Stream, packing: Packing, run: Run, address: usize) {
        let mut done = 0;
        // A lane is a strip. Most runs take one round, whatever their length, so the loop's end is predictable.
        while L::WIDTH > 1
            && packing == Packing::Byte
            && let Some(block) = self.room.get_mut(self.len + done..self.len + done + L::WIDTH)
            && let Some(adcs) = stream.block(run.values + done)
        {
            let addresses =
                l.splat_u32((address + done) as u32).wrapping_add(l.gather_u32(|lane| lane as u32));
            Digi::words(addresses, l.load_bytes(&adcs)).store(bytemuck::cast_slice_mut(block));
            done += L::WIDTH;
            if done >= run.strips {
                self.len += run.strips;
                return;
            }
        }
        for i in done..run.strips {
            self.room[self.len + i] =
                Digi::at((address + i) as u32, stream.adc(packing, run.values, i).into());
        }
        self.len += run.strips;
    }

    /// Appends the samples of a channel without zero suppression.
    #[inline(always)]
    fn samples(&mut self, stream: Stream, slot: Slot, Target { module, pair, .. }: Target) {
        let (content, packing) = (slot.content(), slot.packing());
        let first = pair * if content == Content::Scope { MODULE_STRIDE } else { PAIR_STRIPS };
        for i in 0..slot.bytes() * 8 / packing.bits() {
            let index = if content == Content::VirginRaw { readout_order(i) } else { i };
            self.room[self.len] =
                Digi::new(content, module, first + i, stream.adc(packing, slot.start(), index));
            self.len += 1;
        }
    }

    /// Takes back the last zero-suppressed digis, down to `address`, and tells whether there were any.
    #[inline(always)]
    fn drop_from(&mut self, address: usize) -> bool {
        let goes =
            |digi: &&Digi| digi.content() == Content::ZeroSuppressed && digi.address() as usize >= address;
        let dropped = self.room[..self.len].iter().rev().take_while(goes).count();
        self.len -= dropped;
        self.next_address = address;
        dropped > 0
    }
}

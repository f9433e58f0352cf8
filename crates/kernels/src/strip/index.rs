//! The first pass of unpacking: check each fragment, and file its channels under the APV pairs that they read.
//!
//! Every event has a [`Slot`] for each APV pair, in the order of the modules' ids. So the second pass meets the strips
//! in their final order, and nothing is ever sorted.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::buffer::{Damage, FedBuffer, TRACKER_HEADER_BYTE};
use super::channel::Channel;
use super::digi::{MODULE_STRIDE, Spans};
use super::fault::StripKind;
use super::mode::{Content, Mode, Packing};
use super::{ElectronicsId, FED_CHANNELS, MAX_PAIRS, PAIR_STRIPS, UNIT_CHANNELS, UNITS};
use crate::bits::Field;
use crate::fault::{Fault, Log};
use crate::fed::Fragment;
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// What a FED channel is connected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Link(u32);

impl Link {
    const PAIR: Field = Field::new(0, 30);
    const TRUSTED: Field = Field::new(30, 1);
    const CABLED: Field = Field::new(31, 1);

    /// A channel with nothing on it.
    pub const NONE: Self = Self(0);

    /// A channel that reads an APV pair of module number `module`. Only if it is `trusted` is its failure a fault.
    pub fn new(module: usize, pair: usize, trusted: bool) -> Self {
        let pair = Self::PAIR.put((module * MAX_PAIRS + pair) as u32);
        Self((pair | Self::TRUSTED.put(trusted.into()) | Self::CABLED.put(1)) as u32)
    }

    #[inline(always)]
    fn is_cabled(self) -> bool {
        Self::CABLED.is_set(self.0)
    }

    #[inline(always)]
    fn is_trusted(self) -> bool {
        Self::TRUSTED.is_set(self.0)
    }

    #[inline(always)]
    fn slot(self) -> usize {
        Self::PAIR.get(self.0) as usize
    }
}

/// The cabling, for modules in the order of their ids.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cabling<'a> {
    /// The link of each [`ElectronicsId::index`]. No two lead to the same pair.
    pub links: In<'a, Link>,
    /// The id of each module.
    pub det_ids: In<'a, u32>,
    /// The strips of each module, at most [`MODULE_STRIDE`].
    pub strips: In<'a, u16>,
}

/// Where the samples of one APV pair lie in a batch. All zeros is none.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Slot(u64);

impl Slot {
    const BYTES: Field = Field::new(0, 12);
    const PACKING: Field = Field::new(12, 3);
    const CONTENT: Field = Field::new(15, 2);
    const SWAPPED: Field = Field::new(17, 1);
    const CHANNEL: Field = Field::new(18, 7);
    /// The bits from here up are the offset of the first byte in the batch.
    const START: u32 = 25;

    /// The number of bytes.
    #[inline(always)]
    pub(super) fn bytes(self) -> usize {
        Self::BYTES.get(self.0) as usize
    }

    #[inline(always)]
    pub(super) fn start(self) -> usize {
        (self.0 >> Self::START) as usize
    }

    #[inline(always)]
    pub(super) fn packing(self) -> Packing {
        Packing::ALL[(Self::PACKING.get(self.0) as usize).min(Packing::ALL.len() - 1)]
    }

    #[inline(always)]
    pub(super) fn content(self) -> Content {
        Content::ALL[Self::CONTENT.get(self.0) as usize]
    }

    #[inline(always)]
    pub(super) fn is_swapped(self) -> bool {
        Self::SWAPPED.is_set(self.0)
    }

    /// Whether this is what nearly all data is: zero-suppressed bytes, in the format of the DAQ.
    #[inline(always)]
    pub(super) fn is_ordinary(self) -> bool {
        self.0 & (Self::PACKING.mask() | Self::CONTENT.mask() | Self::SWAPPED.mask()) == 0
    }

    #[inline(always)]
    pub(super) fn channel(self) -> u8 {
        Self::CHANNEL.get(self.0) as u8
    }
}

/// The slots of a span, among those of a batch.
#[inline(always)]
pub(super) fn slots_of(spans: Spans, span: usize) -> Range<usize> {
    let (event, modules) = spans.locate(span);
    let first = event as usize * spans.modules();
    (first + modules.start) * MAX_PAIRS..(first + modules.end) * MAX_PAIRS
}

/// How strictly the unpacker treats damage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Policy {
    /// Drop a FED with a wrong CRC and a whole channel with unordered strips, as CMSSW's offline unpacker does.
    pub offline: bool,
    /// Drop the front-end units that disagree with the APV emulator.
    pub emulator_check: bool,
    /// Keep the channels whose status bits flag a problem.
    pub keep_flagged: bool,
}

/// Checks the fragments, and fills the slots of their channels. An item is a fragment.
#[repr(C)]
pub struct IndexStripFeds<'a> {
    /// The batch's words.
    pub words: In<'a, u64>,
    /// Its strip fragments.
    pub fragments: In<'a, Fragment>,
    /// The cabling.
    pub cabling: Cabling<'a>,
    /// What to drop.
    pub policy: Policy,
    /// The slots of every event, zeroed.
    pub slots: Out<'a, Slot>,
    /// Where faults go.
    pub log: Log<'a>,
}

impl Kernel for IndexStripFeds<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for &fragment in &self.fragments.slice()[items] {
            let Some(first) = ElectronicsId::new(fragment.fed, 0) else { continue };
            let Some(links) = self.cabling.links.slice()[first.index()..].first_chunk() else { continue };
            if let Err(Damage { kind, byte, channel }) = self.index(l, fragment, links) {
                self.report(l, fragment, kind, byte, channel.map(usize::from), links);
            }
        }
    }
}

impl IndexStripFeds<'_> {
    #[inline(always)]
    fn index<L: Lanes>(
        &mut self,
        l: L,
        fragment: Fragment,
        links: &[Link; FED_CHANNELS],
    ) -> Result<(), Damage> {
        let buffer = FedBuffer::open(fragment.words(self.words.slice()))?;
        buffer.check()?;
        if fragment.has_wrong_crc() || buffer.trailer.crc_modified() {
            if self.policy.offline {
                return Err(Damage {
                    kind: StripKind::CrcRejected,
                    byte: buffer.trailer_byte(),
                    channel: None,
                });
            }
            self.report(l, fragment, StripKind::Crc, buffer.trailer_byte(), None, links);
        }
        if buffer.header.source_id() != fragment.fed {
            self.report(l, fragment, StripKind::OtherFed, 0, None, links);
        }

        let first_slot = fragment.event as usize * self.cabling.det_ids.len() * MAX_PAIRS;
        let filed = self.file_channels(l, fragment, &buffer, links, first_slot);
        if filed.is_err() {
            for link in links.iter().filter(|link| link.is_cabled()) {
                self.slots[first_slot + link.slot()] = Slot::zeroed();
            }
            return filed;
        }

        for unit in (0..UNITS).filter(|&unit| !(buffer.is_enabled(unit) && buffer.is_present(unit))) {
            let first = unit * UNIT_CHANNELS;
            let trusted = links[first..][..UNIT_CHANNELS].iter().filter(|link| link.is_trusted()).count();
            if !buffer.is_enabled(unit) {
                self.log.count(l, StripKind::Disabled, trusted as u32);
            } else if trusted > 0 {
                self.report(l, fragment, StripKind::UnitMissing, TRACKER_HEADER_BYTE, Some(first), links);
            }
        }
        let unclustered = match buffer.mode.content() {
            Content::ZeroSuppressed => return Ok(()),
            Content::VirginRaw => StripKind::VirginRawMode,
            Content::ProcessedRaw => StripKind::ProcessedRawMode,
            Content::Scope => StripKind::ScopeMode,
        };
        if links.iter().any(|link| link.is_trusted()) {
            self.report(l, fragment, unclustered, TRACKER_HEADER_BYTE, None, links);
        }
        Ok(())
    }

    #[inline(always)]
    fn file_channels<L: Lanes>(
        &mut self,
        l: L,
        fragment: Fragment,
        buffer: &FedBuffer,
        links: &[Link; FED_CHANNELS],
        first_slot: usize,
    ) -> Result<(), Damage> {
        let (mode, policy) = (buffer.mode, self.policy);
        let (header_bytes, content, fixed_packing) =
            (mode.channel_header_bytes(), mode.content(), mode.packing());
        let shared =
            Slot::CONTENT.put(content as u32) | Slot::SWAPPED.put(buffer.format.swaps_inner_words().into());
        let (mut good, mut seen, mut uncabled, mut known_bad, mut zero_codes) = (0, 0, 0, 0, 0);
        buffer.for_each_channel(
            #[inline(always)]
            |number, channel| {
                good = match number % UNIT_CHANNELS {
                    0 => buffer.good_channels(number / UNIT_CHANNELS, policy.emulator_check),
                    _ => good >> 1,
                };
                let (link, bytes) = (links[number], channel.len.saturating_sub(header_bytes));
                let mut problem = None;
                let kept = 'kept: {
                    let readable = good & 1 == 1 || policy.keep_flagged;
                    seen += u32::from(readable & (bytes > 0));
                    if !link.is_cabled() {
                        uncabled += u32::from(readable & (bytes > 0));
                        break 'kept None;
                    }
                    if good & 1 == 0 {
                        known_bad += u32::from(!link.is_trusted());
                        let kind =
                            if readable { StripKind::ChannelStatusIgnored } else { StripKind::ChannelStatus };
                        problem = link.is_trusted().then_some(kind);
                        if !readable {
                            break 'kept None;
                        }
                    }
                    let packing = match fixed_packing.or_else(|| packing_by_code(mode, channel)) {
                        Some(packing) => packing,
                        None if mode == Mode::VirginRaw => {
                            problem = Some(StripKind::RawPacketCode);
                            break 'kept None;
                        }
                        None if channel.packet_code() == 0 => {
                            zero_codes += 1;
                            Packing::Byte
                        }
                        None => {
                            problem = Some(StripKind::PacketCode);
                            Packing::Byte
                        }
                    };
                    if channel.len > Channel::MAX_BYTES || !has_whole_samples(content, packing, bytes) {
                        problem = Some(StripKind::ChannelLength);
                        break 'kept None;
                    }
                    Some(packing)
                };
                if let Some(packing) = kept {
                    let start = 8 * u64::from(fragment.start) + (channel.start + header_bytes) as u64;
                    let place = start << Slot::START
                        | Slot::CHANNEL.put(number as u32)
                        | Slot::BYTES.put(bytes as u32);
                    self.slots[first_slot + link.slot()] =
                        Slot(shared | Slot::PACKING.put(packing as u32) | place);
                }
                if let Some(kind) = problem {
                    self.report(l, fragment, kind, channel.start, Some(number), links);
                }
            },
        )?;
        self.log.count(l, StripKind::Channels, seen);
        self.log.count(l, StripKind::Uncabled, uncabled);
        self.log.count(l, StripKind::KnownBad, known_bad);
        self.log.count(l, StripKind::ZeroPacketCode, zero_codes);
        Ok(())
    }

    #[cold]
    fn report<L: Lanes>(
        &mut self,
        l: L,
        fragment: Fragment,
        kind: StripKind,
        byte: usize,
        channel: Option<usize>,
        links: &[Link; FED_CHANNELS],
    ) {
        let link = channel.map(|channel| links[channel]).filter(|link| link.is_cabled());
        let fault = Fault {
            byte: byte as u32,
            det_id: link.map_or(0, |link| self.cabling.det_ids[link.slot() / MAX_PAIRS]),
            electronics_id: channel
                .and_then(|channel| ElectronicsId::new(fragment.fed, channel as u8))
                .map_or(0, ElectronicsId::raw),
            ..Fault::new(kind, fragment.event, fragment.fed)
        };
        self.log.report(l, fault);
    }
}

/// The packing of a channel in one of the two modes that leave it to the packet code.
#[inline(always)]
fn packing_by_code(mode: Mode, channel: Channel) -> Option<Packing> {
    match mode {
        Mode::VirginRaw => Mode::VirginRaw.packing_of(channel.packet_code()),
        _ => Mode::ZeroSuppressed.packing_of(channel.packet_code()),
    }
}

/// Whether a channel without zero suppression has the number of samples that it should, or none.
#[inline(always)]
fn has_whole_samples(content: Content, packing: Packing, bytes: usize) -> bool {
    match content {
        Content::ZeroSuppressed => true,
        Content::Scope => bytes.is_multiple_of(2) && bytes / 2 <= MODULE_STRIDE,
        Content::VirginRaw | Content::ProcessedRaw => bytes == 0 || bytes * 8 == PAIR_STRIPS * packing.bits(),
    }
}

/// Finds the room that each span's digis need. An item is a span.
///
/// A digi takes at least a byte and a run two more, so the channels' lengths bound both without being decoded.
#[repr(C)]
pub struct MeasureStripSpans<'a> {
    /// What the spans are.
    pub spans: Spans,
    /// The filled slots.
    pub slots: In<'a, Slot>,
    /// The room of each span.
    pub room: Out<'a, u32>,
}

impl Kernel for MeasureStripSpans<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for span in items {
            let bytes: usize = self.slots[slots_of(self.spans, span)].iter().map(|slot| slot.bytes()).sum();
            self.room[span] = bytes.next_multiple_of(2) as u32;
        }
    }
}

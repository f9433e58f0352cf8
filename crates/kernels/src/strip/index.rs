//! The first pass of unpacking: check each fragment, and file its channels under the APV pairs that they read.
//!
//! Every event has a [`Slot`] for each APV pair, in the order of the modules' ids. So the second pass meets the strips
//! in their final order, and nothing is ever sorted.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::buffer::{Damage, FedBuffer, TRACKER_HEADER_BYTE};
use super::channel::Channel;
use super::digi::{MODULE_STRIDE, Quad, Spans};
use super::fault::StripKind;
use super::mode::{Content, Mode, Packing};
use super::{ElectronicsId, FED_CHANNELS, MAX_PAIRS, PAIR_STRIPS, UNIT_CHANNELS, UNITS};
use crate::bits::Field;
use crate::fault::{Fault, Log};
use crate::fed::Fragment;
use crate::kernel::{Counter, Counters, In, Itemwise, Kernel, Out, argument, kernel};
use crate::lanes::Lanes;

/// What a FED channel is connected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Link(u32);

impl Link {
    const PAIR: Field = Field::new(0, 30);
    const TRUSTED: Field = Field::new(30, 1);
    const CABLED: Field = Field::new(31, 1);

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

argument! {
    #[derive(Clone, Copy)]
    pub struct Cabling<'a> {
        /// The link of each [`ElectronicsId::index`]. No two lead to the same pair.
        pub links: In<'a, Link>,
        pub det_ids: In<'a, u32>,
        /// The strips of each module, at most [`MODULE_STRIDE`].
        pub strips: In<'a, u16>,
    }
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
    const COMMON_MODES: Field = Field::new(25, 1);
    /// The bits from here up are the offset of the first byte in the batch.
    const START: u32 = 26;

    /// That of a virgin raw channel of [`Packing::Wide`] values, which start at this byte.
    pub fn virgin_raw(start: usize) -> Self {
        let bytes = Self::BYTES.put((PAIR_STRIPS * Packing::Wide.bits() / 8) as u32);
        let kind = Self::PACKING.put(Packing::Wide as u32) | Self::CONTENT.put(Content::VirginRaw as u32);
        Self(bytes | kind | (start as u64) << Self::START)
    }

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

    /// Whether it has a value for each of the pair's strips.
    #[inline(always)]
    pub(super) fn has_whole_apvs(self) -> bool {
        matches!(self.content(), Content::VirginRaw | Content::ProcessedRaw) && self.bytes() > 0
    }

    #[inline(always)]
    pub(super) fn has_common_modes(self) -> bool {
        Self::COMMON_MODES.is_set(self.0)
    }

    /// Asks for its bytes among the batch's `words`.
    #[inline(always)]
    pub(super) fn prefetch<L: Lanes>(self, l: L, words: &[u64]) {
        l.prefetch_bytes(words.as_ptr().cast::<u8>().wrapping_add(self.start()), self.bytes());
    }

    #[inline(always)]
    pub(super) fn channel(self) -> u8 {
        Self::CHANNEL.get(self.0) as u8
    }
}

#[inline(always)]
pub(super) fn slots_of(spans: Spans, span: usize) -> Range<usize> {
    let (event, modules) = spans.locate(span);
    let first = event as usize * spans.modules();
    (first + modules.start) * MAX_PAIRS..(first + modules.end) * MAX_PAIRS
}

argument! {
    /// How strictly the unpacker treats damage.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Policy {
        /// Drop a FED with a wrong CRC and a whole channel with unordered strips, as CMSSW's offline unpacker does.
        pub offline: bool,
        /// Drop the front-end units that disagree with the APV emulator.
        pub emulator_check: bool,
        /// Keep the channels whose status bits flag a problem.
        pub keep_flagged: bool,
    }
}

kernel! {
    /// Checks the fragments, and fills the slots of their channels. An item is a fragment.
    pub struct IndexStripFeds<'a> {
        pub words: In<'a, u64>,
        pub fragments: In<'a, Fragment>,
        pub cabling: Cabling<'a>,
        pub policy: Policy,
        /// The slots of every event, zeroed.
        pub slots: Out<'a, Slot>,
        /// One word, zeroed. It stays 0 if no channel can have an APV that is yet to be zero-suppressed.
        pub unsuppressed: Counters<'a>,
        pub log: Log<'a>,
    }
}

impl Kernel for IndexStripFeds<'_> {
    // Only for the prefetching.
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let slots_per_event = self.cabling.det_ids.len() * MAX_PAIRS;
        for item in items {
            let fragment = self.fragments[item];
            // Each channel's length leads to the next, so the walk would wait for one cache line after another.
            if let Some(next) = self.fragments.get(item + 1) {
                l.prefetch_all(next.words(&self.words));
            }
            #[cfg(target_arch = "nvptx64")]
            crate::kernel::thread::prefetch(fragment.words(&self.words));
            let Some(first) = ElectronicsId::new(fragment.fed, 0) else { continue };
            let Some(links) = self.cabling.links.slice()[first.index()..].first_chunk() else { continue };
            let mut fed = Fed {
                fragment,
                links,
                det_ids: self.cabling.det_ids.slice(),
                policy: self.policy,
                first_slot: fragment.event as usize * slots_per_event,
                unsuppressed: &self.unsuppressed[0],
                log: &mut self.log,
            };
            if let Err(Damage { kind, byte, channel }) =
                fed.index(fragment.words(self.words.slice()), &mut self.slots)
            {
                fed.report(kind, byte, channel.map(usize::from));
            }
        }
    }
}

/// One fragment, and where its channels and its faults go.
struct Fed<'a, 'b> {
    fragment: Fragment,
    links: &'a [Link; FED_CHANNELS],
    det_ids: &'a [u32],
    policy: Policy,
    /// That of its event.
    first_slot: usize,
    unsuppressed: &'a Counter,
    log: &'a mut Log<'b>,
}

impl Fed<'_, '_> {
    /// Fills the fragment's slots among those of its event, unless it is damaged as a whole.
    #[inline(always)]
    fn index(&mut self, words: &[u64], slots: &mut Out<Slot>) -> Result<(), Damage> {
        let buffer = FedBuffer::open(words)?;
        if buffer.mode.content() != Content::ZeroSuppressed || buffer.mode.packing() == Some(Packing::Dense) {
            self.unsuppressed.add(1);
        }
        buffer.check()?;
        if self.fragment.has_wrong_crc() || buffer.trailer.crc_modified() {
            // Clusters have no column to be marked in, so real ones that are in doubt are not made in either chain.
            if self.policy.offline || !self.fragment.is_simulated() {
                return Err(Damage {
                    kind: StripKind::CrcRejected,
                    byte: buffer.trailer_byte(),
                    channel: None,
                });
            }
            self.report(StripKind::Crc, buffer.trailer_byte(), None);
        }
        if buffer.header.source_id() != self.fragment.fed {
            self.report(StripKind::OtherFed, 0, None);
        }
        if let Err(damage) = self.file_channels(&buffer, slots) {
            for link in self.links.iter().filter(|link| link.is_cabled()) {
                slots[self.first_slot + link.slot()] = Slot::zeroed();
            }
            return Err(damage);
        }

        for unit in 0..UNITS {
            if !(buffer.is_enabled(unit) && buffer.is_present(unit)) {
                let first = unit * UNIT_CHANNELS;
                let trusted =
                    self.links[first..][..UNIT_CHANNELS].iter().filter(|link| link.is_trusted()).count();
                if !buffer.is_enabled(unit) {
                    self.log.count(StripKind::Disabled, trusted as u32);
                } else if trusted > 0 {
                    self.report(StripKind::UnitMissing, TRACKER_HEADER_BYTE, Some(first));
                }
            }
        }
        if buffer.mode == Mode::Scope && self.links.iter().any(|link| link.is_trusted()) {
            self.report(StripKind::ScopeMode, TRACKER_HEADER_BYTE, None);
        }
        Ok(())
    }

    #[inline(always)]
    fn file_channels(&mut self, buffer: &FedBuffer, slots: &mut Out<Slot>) -> Result<(), Damage> {
        let (mode, links, keep_flagged) = (buffer.mode, self.links, self.policy.keep_flagged);
        let first_slot = self.first_slot;
        let header_bytes = mode.channel_header_bytes();
        let shared = Slot::CONTENT.put(mode.content() as u32)
            | Slot::SWAPPED.put(buffer.format.swaps_inner_words().into())
            | Slot::COMMON_MODES.put(mode.has_common_modes().into())
            | (8 * u64::from(self.fragment.start) + header_bytes as u64) << Slot::START;
        let lengths = if mode.content() == Content::ZeroSuppressed { Channel::MAX_BYTES + 1 } else { 0 };
        let (usual_packing, usual_code) = match mode.packing() {
            Some(packing) => (packing, None),
            None => (Packing::Byte, mode.packet_code(Packing::Byte)),
        };
        let (mut seen, mut uncabled) = (0, 0);
        buffer.for_each_channel(
            self.policy.emulator_check,
            #[inline(always)]
            |channel| {
                let (link, bytes) = (links[channel.number], channel.len.saturating_sub(header_bytes));
                let has_strips = u32::from((channel.is_good | keep_flagged) & (bytes > 0));
                seen += has_strips;
                if !link.is_cabled() {
                    uncabled += has_strips;
                    return;
                }
                let is_usual = channel.is_good
                    && channel.len < lengths
                    && usual_code.is_none_or(|code| code == channel.packet_code());
                if let Some(packing) = if is_usual { Some(usual_packing) } else { self.judge(mode, channel) }
                {
                    let own = Slot::PACKING.put(packing as u32)
                        | Slot::CHANNEL.put(channel.number as u32)
                        | Slot::BYTES.put(bytes as u32);
                    slots[first_slot + link.slot()] =
                        Slot(shared + ((channel.start as u64) << Slot::START | own));
                }
            },
        )?;
        self.log.count_channels(self.fragment.fed, seen, uncabled);
        Ok(())
    }

    /// Reports what is wrong with a cabled channel, and gives its packing if it is to be decoded.
    #[cold]
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    fn judge(&mut self, mode: Mode, channel: Channel) -> Option<Packing> {
        let (byte, number) = (channel.start, Some(channel.number));
        if !channel.is_good {
            match (self.links[channel.number].is_trusted(), self.policy.keep_flagged) {
                (false, _) => self.log.count(StripKind::KnownBad, 1),
                (true, false) => self.report(StripKind::ChannelStatus, byte, number),
                (true, true) => self.report(StripKind::ChannelStatusIgnored, byte, number),
            }
            if !self.policy.keep_flagged {
                return None;
            }
        }
        let packing = mode.packing().or(mode.packing_of(channel.packet_code()));
        match packing {
            Some(Packing::Dense) => _ = self.unsuppressed.add(1),
            Some(_) => {}
            None if mode == Mode::VirginRaw => {
                self.report(StripKind::RawPacketCode, byte, number);
                return None;
            }
            None if channel.packet_code() == 0 => self.log.count(StripKind::ZeroPacketCode, 1),
            None => self.report(StripKind::PacketCode, byte, number),
        }
        let (packing, bytes) =
            (packing.unwrap_or(Packing::Byte), channel.len.saturating_sub(mode.channel_header_bytes()));
        if channel.len > Channel::MAX_BYTES || !has_whole_samples(mode.content(), packing, bytes) {
            self.report(StripKind::ChannelLength, byte, number);
            return None;
        }
        Some(packing)
    }

    #[inline(always)]
    fn report(&mut self, kind: StripKind, byte: usize, channel: Option<usize>) {
        let mut fault =
            Fault { byte: byte as u32, ..Fault::new(kind, self.fragment.event, self.fragment.fed) };
        if let Some(channel) = channel {
            let link = self.links[channel];
            fault.det_id = if link.is_cabled() { self.det_ids[link.slot() / MAX_PAIRS] } else { 0 };
            fault.electronics_id = ElectronicsId::new(fault.fed, channel as u8).map_or(0, ElectronicsId::raw);
        }
        self.log.report(fault);
    }
}

/// Whether a channel without zero suppression has the number of samples that it should, or none.
#[inline(always)]
pub(super) fn has_whole_samples(content: Content, packing: Packing, bytes: usize) -> bool {
    match content {
        Content::ZeroSuppressed | Content::Hybrid => true,
        Content::Scope => bytes.is_multiple_of(2) && bytes / 2 <= MODULE_STRIDE,
        Content::VirginRaw | Content::ProcessedRaw => bytes == 0 || bytes * 8 == PAIR_STRIPS * packing.bits(),
    }
}

kernel! {
    /// Finds the room that each span's digis need. An item is a span.
    ///
    /// A digi takes at least a byte and a run two more, so the channels' lengths bound both without being decoded.
    pub struct MeasureStripSpans<'a> {
        pub spans: Spans,
        /// The filled slots.
        pub slots: In<'a, Slot>,
        pub room: Out<'a, u32>,
    }
}

impl Itemwise for MeasureStripSpans<'_> {
    #[inline(always)]
    fn item(&mut self, span: usize) {
        let mut bytes = 0;
        for slot in &self.slots[slots_of(self.spans, span)] {
            bytes += slot.bytes();
        }
        self.room[span] = bytes.next_multiple_of(Quad::LEN) as u32;
    }
}

//! One strip FED's fragment: its checks, its status bits, and where its channels lie.
//!
//! After the [`header`]s come the channels of each front-end unit that sent data. A channel starts with
//! its length, and a unit is padded to a whole word. The verdicts are those of CMSSW's `FEDBuffer`.

use super::channel::{Channel, Stream};
use super::fault::StripKind;
use super::header::{self, Format, HeaderType, swap_halves};
use super::index::has_whole_samples;
use super::mode::{Content, Mode};
use super::{ElectronicsId, UNIT_CHANNELS, UNITS};
use crate::fed::{Header, Trailer};

pub const TRACKER_HEADER_BYTE: usize = 8;

/// Why a whole fragment is of no use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    pub kind: StripKind,
    /// The offset within the fragment.
    pub byte: usize,
    /// The channel whose length is wrong, if that is the cause.
    pub channel: Option<u8>,
}

impl Damage {
    #[inline(always)]
    fn at(byte: usize, kind: StripKind) -> Self {
        Self { kind, byte, channel: None }
    }
}

/// A fragment whose format, header type and readout mode are known.
#[derive(Clone, Copy, Debug)]
pub struct FedBuffer<'a> {
    words: &'a [u64],
    tracker_header: u64,
    pub header: Header,
    pub trailer: Trailer,
    pub format: Format,
    pub header_type: HeaderType,
    pub mode: Mode,
}

impl<'a> FedBuffer<'a> {
    /// Reads the tracker header of a whole fragment.
    #[inline(always)]
    pub fn open(words: &'a [u64]) -> Result<Self, Damage> {
        let &[first, second, .., last] = words else { return Err(Damage::at(0, StripKind::TooShort)) };
        let unknown = |kind| Damage::at(TRACKER_HEADER_BYTE, kind);
        let format = Format::of(second).ok_or(unknown(StripKind::UnknownFormat))?;
        let tracker_header = format.outer_word(second);
        let header_type = HeaderType::from_code(header::HEADER_TYPE.get(tracker_header));
        let mode = header::MODE.get(tracker_header);
        if mode == Mode::SPY_CODE {
            return Err(unknown(StripKind::SpyMode));
        }
        Ok(Self {
            words,
            tracker_header,
            header: Header(format.outer_word(first)),
            trailer: Trailer(format.outer_word(last)),
            format,
            header_type: header_type.ok_or(unknown(StripKind::UnknownHeaderType))?,
            mode: Mode::from_code(mode).ok_or(unknown(StripKind::UnknownMode))?,
        })
    }

    /// Checks the headers and the trailer, apart from the CRC.
    #[inline(always)]
    pub fn check(&self) -> Result<(), Damage> {
        let trailer_byte = self.trailer_byte();
        let (byte, kind) = if !self.header.is_marked() {
            (0, StripKind::Framing)
        } else if !self.trailer.is_marked() || self.trailer.length() as usize != self.words.len() {
            (trailer_byte, StripKind::Framing)
        } else if !ElectronicsId::FEDS.contains(&self.header.source_id()) {
            (0, StripKind::SourceId)
        } else if self.trailer.wrong_source_id() {
            (trailer_byte, StripKind::SourceId)
        } else if self.trailer.slink_error() {
            (trailer_byte, StripKind::Transmission)
        } else if header::UNITS_OVERFLOWED.is_set(self.tracker_header) {
            (TRACKER_HEADER_BYTE, StripKind::Overflow)
        } else if self.payload_byte() > trailer_byte {
            (0, StripKind::TooShort)
        } else {
            return Ok(());
        };
        Err(Damage::at(byte, kind))
    }

    #[inline(always)]
    pub fn trailer_byte(&self) -> usize {
        8 * (self.words.len() - 1)
    }

    #[inline(always)]
    pub fn is_enabled(&self, unit: usize) -> bool {
        header::UNITS_ENABLED.get(self.tracker_header) >> unit & 1 == 1
    }

    /// Whether the headers say that a front-end unit's data arrived.
    #[inline(always)]
    pub fn is_present(&self, unit: usize) -> bool {
        match self.header_type {
            HeaderType::FullDebug => header::UNIT_LENGTH.is_set(self.front_end_word(2 * unit + 1)),
            HeaderType::ApvError => header::UNITS_MISSING.get(self.tracker_header) >> unit & 1 == 0,
        }
    }

    /// A bit for each of a unit's channels that has no problem flagged.
    ///
    /// With `emulator_check`, the unit's APVs must also have the address that the APV emulator expects.
    #[inline(always)]
    pub fn good_channels(&self, unit: usize, emulator_check: bool) -> u32 {
        let in_step = header::UNITS_IN_STEP.get(self.tracker_header) >> unit & 1 == 1
            || !header::EMULATOR_ADDRESS.is_set(self.tracker_header);
        if !self.is_present(unit) || (emulator_check && !in_step) {
            0
        } else if self.mode == Mode::Scope {
            (1 << UNIT_CHANNELS) - 1
        } else {
            match self.header_type {
                HeaderType::FullDebug => self.channels_with_all_bits(unit, HeaderType::FullDebug),
                HeaderType::ApvError => self.channels_with_all_bits(unit, HeaderType::ApvError),
            }
        }
    }

    /// Calls `visit` with each channel that was sent, until a length makes no sense. See [`Self::good_channels`].
    #[inline(always)]
    pub fn for_each_channel(
        &self,
        emulator_check: bool,
        mut visit: impl FnMut(Channel<'a>),
    ) -> Result<(), Damage> {
        let stream = Stream::new(self.words, self.format.swaps_inner_words());
        let shortest = if self.mode == Mode::Premix { 2 } else { self.mode.channel_header_bytes() };
        let (mut start, payload_end) = (self.payload_byte(), self.trailer_byte());
        for unit in 0..UNITS {
            if !(self.is_enabled(unit) && self.is_present(unit)) {
                continue;
            }
            let mut good = self.good_channels(unit, emulator_check);
            for number in unit * UNIT_CHANNELS..(unit + 1) * UNIT_CHANNELS {
                let len = usize::from(stream.u16(start));
                if len < shortest || start + len > payload_end {
                    let kind = if start + 2 > payload_end {
                        StripKind::ChannelMissing
                    } else if len < shortest {
                        StripKind::ChannelTooShort
                    } else {
                        StripKind::ChannelTooLong
                    };
                    return Err(Damage { kind, byte: start, channel: Some(number as u8) });
                }
                visit(Channel { stream, number, is_good: good & 1 == 1, start, len });
                (start, good) = (start + len, good >> 1);
            }
            start = start.next_multiple_of(8);
        }
        Ok(())
    }

    /// Whether it is sound, and has a virgin raw channel with all its strips. A damaged header can name that mode too.
    pub fn has_virgin_raw_strips(&self) -> bool {
        let mut has_strips = false;
        let look = |channel: Channel| {
            let bytes = channel.len - Mode::VirginRaw.channel_header_bytes();
            let packing = Mode::VirginRaw.packing_of(channel.packet_code());
            has_strips |=
                bytes > 0 && packing.is_some_and(|own| has_whole_samples(Content::VirginRaw, own, bytes));
        };
        self.mode == Mode::VirginRaw
            && self.check().is_ok()
            && self.for_each_channel(false, look).is_ok()
            && has_strips
    }

    #[inline(always)]
    fn payload_byte(&self) -> usize {
        8 * (2 + self.header_type.words())
    }

    #[inline(always)]
    fn front_end_word(&self, index: usize) -> u64 {
        swap_halves(self.words.get(2 + index).copied().unwrap_or(0), self.format.swaps_inner_words())
    }

    /// The header type is an argument so that each mask is a constant.
    #[inline(always)]
    fn channels_with_all_bits(&self, unit: usize, header_type: HeaderType) -> u32 {
        let first = unit * header_type.unit_bits();
        let (low, high) = (self.front_end_word(first / 64), self.front_end_word(first / 64 + 1));
        let flagged = !((u128::from(high) << 64 | u128::from(low)) >> (first % 64));
        let mut good = 0;
        for channel in 0..UNIT_CHANNELS {
            good |= u32::from(flagged & header_type.status_mask(channel) == 0) << channel;
        }
        good
    }
}

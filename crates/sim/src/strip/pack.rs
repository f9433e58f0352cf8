//! Packs strips into a FED's fragment, in any readout mode.

use hitforge_kernels::fed::{Header, Trailer};
use hitforge_kernels::strip::calibration::saturate;
use hitforge_kernels::strip::channel::{MAX_ADC, readout_order};
use hitforge_kernels::strip::header::{self, Format, HeaderType, swap_halves};
use hitforge_kernels::strip::mode::{Content, Mode, Packing};
use hitforge_kernels::strip::{APV_STRIPS, PAIR_STRIPS, UNIT_CHANNELS, UNITS};

use crate::StripMode;

const COMMON_MODE: u16 = 128;

/// A strip within its channel, and its 10-bit ADC value. In scope mode the strip is the sample's number.
pub type Sample = (u16, u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Readout {
    pub mode: Mode,
    /// One of the mode's packings.
    pub packing: Packing,
    pub header_type: HeaderType,
    pub format: Format,
}

impl Readout {
    /// The readout of proton collisions.
    pub const USUAL: Self = Self {
        mode: Mode::Lite8,
        packing: Packing::Byte,
        header_type: HeaderType::FullDebug,
        format: Format::SLink,
    };

    pub const fn of(mode: StripMode) -> Self {
        match mode {
            StripMode::ZeroSuppressed => Self::USUAL,
            StripMode::VirginRaw => Self { mode: Mode::VirginRaw, packing: Packing::Wide, ..Self::USUAL },
            StripMode::Hybrid => Self { mode: Mode::ZeroSuppressed, packing: Packing::Dense, ..Self::USUAL },
        }
    }

    /// Every mode in each of its packings, with each header type and format.
    pub fn all() -> impl Iterator<Item = Self> {
        let has = |&(mode, packing): &(Mode, Packing)| {
            mode.packing() == Some(packing) || mode.packet_code(packing).is_some()
        };
        let modes =
            (0..16).filter_map(Mode::from_code).flat_map(|mode| Packing::ALL.map(|packing| (mode, packing)));
        modes.filter(has).flat_map(|(mode, packing)| {
            [HeaderType::FullDebug, HeaderType::ApvError].into_iter().flat_map(move |header_type| {
                [Format::SLink, Format::Vme, Format::New].map(|format| Self {
                    mode,
                    packing,
                    header_type,
                    format,
                })
            })
        })
    }

    /// What is left of an ADC value once it is packed.
    pub fn carried(self, adc: u16) -> u16 {
        self.code(adc) << self.packing.dropped_bits()
    }

    fn code(self, adc: u16) -> u16 {
        match self.packing {
            Packing::Byte => saturate(u32::from(adc.min(MAX_ADC))) as u16,
            Packing::Halved | Packing::Quartered => (adc >> self.packing.dropped_bits()).min(u8::MAX.into()),
            Packing::Dense | Packing::Wide => adc.min(MAX_ADC),
        }
    }

    /// The whole fragment. `fill` is called for each channel in turn, to push its samples and say whether it is good.
    ///
    /// Samples are packed in the order given. The raw modes take all 256 strips of a channel, or none.
    pub fn pack(self, daq_header: Header, mut fill: impl FnMut(usize, &mut Vec<Sample>) -> bool) -> Vec<u64> {
        let mut front_end = vec![0; self.header_type.words() + 1];
        let (mut bytes, mut samples) = (Vec::with_capacity(4096), Vec::new());
        for unit in 0..UNITS {
            let (start, mut status) = (bytes.len(), 0);
            for channel in 0..UNIT_CHANNELS {
                samples.clear();
                if fill(unit * UNIT_CHANNELS + channel, &mut samples) {
                    status |= self.header_type.status_mask(channel);
                }
                self.pack_channel(&samples, &mut bytes);
            }
            if self.header_type == HeaderType::FullDebug {
                status |= u128::from(header::UNIT_LENGTH.put((bytes.len() - start) as u32)) << 64;
            }
            let first = unit * self.header_type.unit_bits();
            front_end[first / 64] |= (status << (first % 64)) as u64;
            front_end[first / 64 + 1] |= (status << (first % 64) >> 64) as u64;
            bytes.resize(bytes.len().next_multiple_of(8), 0);
        }
        front_end.pop();

        let tracker_header = header::UNITS_ENABLED.mask()
            | header::UNITS_IN_STEP.mask()
            | header::MODE.put(self.mode as u32)
            | header::HEADER_TYPE.put(self.header_type as u32)
            | header::FORMAT.put(self.format.code());
        let inner =
            front_end.into_iter().chain(bytes.as_chunks().0.iter().map(|&word| u64::from_be_bytes(word)));
        let mut words = Vec::from([daq_header.0, tracker_header].map(|word| self.format.outer_word(word)));
        words.extend(inner.map(|word| swap_halves(word, self.format.swaps_inner_words())));
        let trailer = Trailer::new(words.len() as u32 + 1).with_throttle_state(Trailer::READY);
        words.push(self.format.outer_word(trailer.0));

        let crc = hitforge_raw::crc16(&self.format.words_for_crc(&words).collect::<Vec<_>>());
        words.pop();
        words.push(self.format.outer_word(trailer.with_crc(crc).0));
        words
    }

    fn pack_channel(self, samples: &[Sample], bytes: &mut Vec<u8>) {
        let start = bytes.len();
        let ([low, high], code) =
            (COMMON_MODE.to_le_bytes(), self.mode.packet_code(self.packing).unwrap_or(0));
        bytes.extend(&[0, 0, code, low, high, low, high][..self.mode.channel_header_bytes()]);
        match self.mode.content() {
            Content::ZeroSuppressed => {
                for run in samples.chunk_by(|a, b| a.0 + 1 == b.0 && usize::from(b.0) != APV_STRIPS) {
                    bytes.extend([run[0].0 as u8, run.len() as u8]);
                    self.pack_values(run, bytes);
                }
            }
            Content::VirginRaw if !samples.is_empty() => {
                let mut multiplexed = [(0, 0); PAIR_STRIPS];
                samples.iter().for_each(|&sample| multiplexed[readout_order(sample.0.into())] = sample);
                self.pack_values(&multiplexed, bytes);
            }
            _ => self.pack_values(samples, bytes),
        }
        let len = (bytes.len() - start) as u16;
        bytes[start..start + 2].copy_from_slice(&len.to_le_bytes());
    }

    fn pack_values(self, samples: &[Sample], bytes: &mut Vec<u8>) {
        let codes = samples.iter().map(|&(_, adc)| self.code(adc));
        match self.packing {
            Packing::Wide => bytes.extend(codes.flat_map(u16::to_le_bytes)),
            Packing::Dense => {
                let (start, bits) = (bytes.len(), self.packing.bits());
                bytes.resize(start + (samples.len() * bits).div_ceil(8), 0);
                for (bit, code) in (0..).step_by(bits).zip(codes) {
                    let [first, second] = (code << (16 - bits - bit % 8)).to_be_bytes();
                    bytes[start + bit / 8] |= first;
                    bytes[start + bit / 8 + 1] |= second;
                }
            }
            _ => bytes.extend(codes.map(|code| code as u8)),
        }
    }
}

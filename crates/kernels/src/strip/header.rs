//! The layout of a strip FED's own headers, for the unpacker and the packer.
//!
//! The DAQ header is followed by one word, the *tracker header*, and then by a *front-end header* with the status of
//! each channel. The bits are those of CMSSW's `SiStripFEDBufferComponents`.

use super::UNIT_CHANNELS;
use crate::bits::Field;

/// A bit per front-end unit that is enabled but sent nothing. Only the APV-error header relies on it.
pub const UNITS_MISSING: Field = Field::new(8, 8);
/// A bit per front-end unit whose buffer overflowed.
pub const UNITS_OVERFLOWED: Field = Field::new(16, 8);
/// A bit per front-end unit that is enabled.
pub const UNITS_ENABLED: Field = Field::new(24, 8);
/// A bit per front-end unit most of whose APVs have the pipeline address that the APV emulator expects.
pub const UNITS_IN_STEP: Field = Field::new(32, 8);
/// The pipeline address that the APV emulator expects, or 0 if there is no emulator.
pub const EMULATOR_ADDRESS: Field = Field::new(40, 8);
/// The code of the [`Mode`](super::mode::Mode).
pub const MODE: Field = Field::new(48, 4);
pub const HEADER_TYPE: Field = Field::new(52, 4);
pub const FORMAT: Field = Field::new(56, 8);

/// In the second of a unit's two words in the full-debug header, the length of its data in bytes.
pub const UNIT_LENGTH: Field = Field::new(48, 16);

/// Which words of a fragment have their two halves swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// None: the format of all data read through the DAQ.
    SLink,
    /// All of them, as when a FED is read through its VME bus.
    Vme,
    /// Those of the front-end header and the channels.
    New,
}

impl Format {
    /// The format byte of the tracker header.
    #[inline(always)]
    pub const fn code(self) -> u32 {
        match self {
            Self::SLink | Self::Vme => 0xed,
            Self::New => 0xc5,
        }
    }

    /// The format that a fragment's second word shows.
    #[inline(always)]
    pub fn of(tracker_header: u64) -> Option<Self> {
        let shows =
            |format: Self| (FORMAT.get(format.outer_word(tracker_header)) == format.code()).then_some(format);
        shows(Self::SLink).or(shows(Self::New)).or(shows(Self::Vme))
    }

    /// Turns the DAQ header, the tracker header or the trailer from the stored order to the plain one, or back.
    #[inline(always)]
    pub fn outer_word(self, word: u64) -> u64 {
        swap_halves(word, self == Self::Vme)
    }

    /// Whether the words between the tracker header and the trailer are swapped.
    #[inline(always)]
    pub fn swaps_inner_words(self) -> bool {
        self != Self::SLink
    }

    /// The words of a fragment as the FED's CRC-16 takes them.
    pub fn words_for_crc(self, words: &[u64]) -> impl Iterator<Item = u64> {
        words.iter().enumerate().map(move |(i, &word)| match i == 0 || i + 1 == words.len() {
            true => self.outer_word(word),
            false => swap_halves(word, self.swaps_inner_words()),
        })
    }
}

/// `word`, with its 32-bit halves exchanged if `swap`.
#[inline(always)]
pub const fn swap_halves(word: u64, swap: bool) -> u64 {
    word.rotate_left(32 * swap as u32)
}

/// The kind of front-end header. The value is its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderType {
    /// Two words a unit. A channel has six bits: locked, in sync, and for each APV right address and no error.
    FullDebug = 1,
    /// Three bytes a unit. A channel has a bit for each APV.
    ApvError = 2,
}

impl HeaderType {
    #[inline(always)]
    pub const fn from_code(code: u32) -> Option<Self> {
        match code {
            1 => Some(Self::FullDebug),
            2 => Some(Self::ApvError),
            _ => None,
        }
    }

    /// The bits that each front-end unit has in the header.
    #[inline(always)]
    pub const fn unit_bits(self) -> usize {
        match self {
            Self::FullDebug => 128,
            Self::ApvError => 24,
        }
    }

    #[inline(always)]
    pub const fn words(self) -> usize {
        super::UNITS * self.unit_bits() / 64
    }

    /// The status bits of a unit's channel among the unit's bits. All are set in a good channel.
    #[inline(always)]
    pub const fn status_mask(self, unit_channel: usize) -> u128 {
        let width = match self {
            Self::FullDebug => 6,
            Self::ApvError => 2,
        };
        ((1 << width) - 1) << ((UNIT_CHANNELS - 1 - unit_channel) * width)
    }
}

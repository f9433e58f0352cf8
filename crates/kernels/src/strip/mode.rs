//! The FED's readout modes, and the ways in which they pack a 10-bit ADC value.
//!
//! The codes are those of CMSSW's `SiStripFEDBufferComponents.h`.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    /// The strips above threshold, less pedestal and common mode.
    ZeroSuppressed,
    /// All 256 strips, as the APVs sent them.
    VirginRaw,
    /// All 256 strips, less their pedestals.
    ProcessedRaw,
    /// The signal on the fibre, sample by sample.
    Scope,
    /// Zero-suppressed in ten bits, but for the APVs that the FED chose to send whole. Only digis have this content.
    Hybrid,
}

impl Content {
    /// All of them, in the order of their codes.
    pub const ALL: [Self; 5] =
        [Self::ZeroSuppressed, Self::VirginRaw, Self::ProcessedRaw, Self::Scope, Self::Hybrid];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// A byte, in which 254 stands for 254 to 1022 and 255 for 1023.
    Byte,
    /// A byte without the top and bottom bit.
    Halved,
    /// A byte without the two bottom bits.
    Quartered,
    /// Ten bits after ten bits, the most significant first. A run of strips starts on a byte.
    Dense,
    /// Two bytes, the least significant first.
    Wide,
}

impl Packing {
    /// All of them, in the order of their codes.
    pub const ALL: [Self; 5] = [Self::Byte, Self::Halved, Self::Quartered, Self::Dense, Self::Wide];

    #[inline(always)]
    pub const fn bits(self) -> usize {
        match self {
            Self::Byte | Self::Halved | Self::Quartered => 8,
            Self::Dense => 10,
            Self::Wide => 16,
        }
    }

    /// The bottom bits that are left out.
    #[inline(always)]
    pub const fn dropped_bits(self) -> u32 {
        match self {
            Self::Halved => 1,
            Self::Quartered => 2,
            _ => 0,
        }
    }
}

/// The readout mode of a FED. The value is the code in the tracker header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Scope = 1,
    /// [`Content::VirginRaw`], packed as each channel's packet code says.
    VirginRaw = 2,
    /// Zero-suppressed lite, [`Packing::Dense`].
    Lite10 = 3,
    /// The same, with the common mode fixed.
    Lite10Override = 4,
    /// Zero-suppressed lite, [`Packing::Halved`].
    Lite8TopBottom = 5,
    ProcessedRaw = 6,
    /// Zero-suppressed lite, [`Packing::Halved`], with the common mode fixed.
    Lite8TopBottomOverride = 7,
    /// Zero-suppressed lite, [`Packing::Byte`], with the common mode fixed.
    Lite8Override = 8,
    /// Zero-suppressed lite, [`Packing::Quartered`].
    Lite8BottomBottom = 9,
    /// Zero-suppressed with each APV's common mode, packed as each channel's packet code says.
    ZeroSuppressed = 10,
    /// Zero-suppressed with each APV's common mode, [`Packing::Byte`], from the FED's test patterns.
    ZeroSuppressedFake = 11,
    /// Zero-suppressed lite, [`Packing::Byte`].
    Lite8 = 12,
    /// Zero-suppressed lite, [`Packing::Quartered`], with the common mode fixed.
    Lite8BottomBottomOverride = 13,
    /// Simulated pile-up for later mixing: runs of strips, [`Packing::Wide`].
    Premix = 15,
}

impl Mode {
    /// The code of the spy channel, whose buffers have another layout.
    pub const SPY_CODE: u32 = 14;

    #[inline(always)]
    pub const fn from_code(code: u32) -> Option<Self> {
        Some(match code {
            1 => Self::Scope,
            2 => Self::VirginRaw,
            3 => Self::Lite10,
            4 => Self::Lite10Override,
            5 => Self::Lite8TopBottom,
            6 => Self::ProcessedRaw,
            7 => Self::Lite8TopBottomOverride,
            8 => Self::Lite8Override,
            9 => Self::Lite8BottomBottom,
            10 => Self::ZeroSuppressed,
            11 => Self::ZeroSuppressedFake,
            12 => Self::Lite8,
            13 => Self::Lite8BottomBottomOverride,
            15 => Self::Premix,
            _ => return None,
        })
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Scope => "scope",
            Self::VirginRaw => "virgin raw",
            Self::Lite10 => "zero-suppressed lite, 10 bits",
            Self::Lite10Override => "zero-suppressed lite, 10 bits, common-mode override",
            Self::Lite8TopBottom => "zero-suppressed lite, middle 8 bits",
            Self::ProcessedRaw => "processed raw",
            Self::Lite8TopBottomOverride => "zero-suppressed lite, middle 8 bits, common-mode override",
            Self::Lite8Override => "zero-suppressed lite, 8 bits, common-mode override",
            Self::Lite8BottomBottom => "zero-suppressed lite, top 8 bits",
            Self::ZeroSuppressed => "zero-suppressed",
            Self::ZeroSuppressedFake => "zero-suppressed, fake data",
            Self::Lite8 => "zero-suppressed lite, 8 bits",
            Self::Lite8BottomBottomOverride => "zero-suppressed lite, top 8 bits, common-mode override",
            Self::Premix => "premix",
        }
    }

    #[inline(always)]
    pub const fn content(self) -> Content {
        match self {
            Self::Scope => Content::Scope,
            Self::VirginRaw => Content::VirginRaw,
            Self::ProcessedRaw => Content::ProcessedRaw,
            _ => Content::ZeroSuppressed,
        }
    }

    /// The bytes before a channel's samples: two for the length, one for a packet code, four for the common modes.
    #[inline(always)]
    pub const fn channel_header_bytes(self) -> usize {
        match self {
            Self::Scope | Self::VirginRaw | Self::ProcessedRaw => 3,
            Self::ZeroSuppressed | Self::ZeroSuppressedFake | Self::Premix => 7,
            _ => 2,
        }
    }

    /// Whether a channel's header has the common modes that the FED subtracted.
    #[inline(always)]
    pub const fn has_common_modes(self) -> bool {
        matches!(self, Self::ZeroSuppressed | Self::ZeroSuppressedFake)
    }

    /// The packing of all channels, unless each names its own by a packet code.
    #[inline(always)]
    pub const fn packing(self) -> Option<Packing> {
        Some(match self {
            Self::VirginRaw | Self::ZeroSuppressed => return None,
            Self::Lite8 | Self::Lite8Override | Self::ZeroSuppressedFake => Packing::Byte,
            Self::Lite8TopBottom | Self::Lite8TopBottomOverride => Packing::Halved,
            Self::Lite8BottomBottom | Self::Lite8BottomBottomOverride => Packing::Quartered,
            Self::Lite10 | Self::Lite10Override => Packing::Dense,
            Self::Scope | Self::ProcessedRaw | Self::Premix => Packing::Wide,
        })
    }

    /// The packet code of a channel with this packing, if the mode has one for it.
    #[inline(always)]
    pub const fn packet_code(self, packing: Packing) -> Option<u8> {
        Some(match (self, packing) {
            (Self::ZeroSuppressed | Self::ZeroSuppressedFake, Packing::Byte)
            | (Self::Premix, Packing::Wide) => 0xea,
            (Self::ZeroSuppressed, Packing::Halved) => 0xaa,
            (Self::ZeroSuppressed, Packing::Quartered) => 0xca,
            (Self::ZeroSuppressed, Packing::Dense) => 0x8a,
            (Self::VirginRaw, Packing::Halved) => 0xa6,
            (Self::VirginRaw, Packing::Quartered) => 0xc6,
            (Self::VirginRaw, Packing::Dense) => 0x86,
            (Self::VirginRaw, Packing::Wide) => 0xe6,
            (Self::ProcessedRaw, Packing::Wide) => 0xf2,
            (Self::Scope, Packing::Wide) => 0xe5,
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn packing_of(self, packet_code: u8) -> Option<Packing> {
        Packing::ALL.iter().copied().find(|&packing| self.packet_code(packing) == Some(packet_code))
    }
}

//! The first and last word of a fragment.

use core::fmt;

use super::FedId;
use crate::bits::Field;

/// Defines a reader and a builder for each `lowest bit, width` field of a word.
macro_rules! fields {
    ($($(#[$doc:meta])* $get:ident / $with:ident: $ty:ty = $shift:literal, $width:literal;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $get(self) -> $ty {
            const { Field::new($shift, $width) }.get(self.0) as $ty
        }

        #[doc = concat!("Sets [`Self::", stringify!($get), "`] to the low ", $width, " bits of `value`.")]
        #[inline]
        #[must_use]
        pub const fn $with(self, value: $ty) -> Self {
            Self(const { Field::new($shift, $width) }.replace(self.0, value as u32))
        }
    )*};
}

/// Defines a reader and a builder for each one-bit field of a word.
macro_rules! flags {
    ($($(#[$doc:meta])* $get:ident / $with:ident = $bit:literal;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $get(self) -> bool {
            const { Field::new($bit, 1) }.is_set(self.0)
        }

        #[doc = concat!("Sets [`Self::", stringify!($get), "`].")]
        #[inline]
        #[must_use]
        pub const fn $with(self, value: bool) -> Self {
            Self(const { Field::new($bit, 1) }.replace(self.0, value as u32))
        }
    )*};
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u64);

impl Header {
    pub const MARKER: u8 = 0x5;
    /// The [`trigger_type`](Self::trigger_type) of a collision or cosmic trigger.
    pub const PHYSICS: u8 = 1;
    /// The [`trigger_type`](Self::trigger_type) of a laser, test-pulse or pedestal trigger.
    pub const CALIBRATION: u8 = 2;

    /// The header of a physics trigger, with every other field zero.
    #[inline]
    pub const fn new(fed: FedId) -> Self {
        Self(0).with_marker(Self::MARKER).with_trigger_type(Self::PHYSICS).with_source_id(fed.get())
    }

    fields! {
        /// The top four bits, [`Self::MARKER`] in a sound header.
        marker / with_marker: u8 = 60, 4;
        trigger_type / with_trigger_type: u8 = 56, 4;
        /// The FED's count of Level-1 accepts.
        l1_id / with_l1_id: u32 = 32, 24;
        /// The bunch crossing within the orbit.
        bunch_crossing / with_bunch_crossing: u16 = 20, 12;
        source_id / with_source_id: u16 = 8, 12;
        version / with_version: u8 = 4, 4;
    }

    flags! {
        more_headers / with_more_headers = 3;
    }

    #[inline]
    pub fn is_marked(self) -> bool {
        self.marker() == Self::MARKER
    }

    /// The FED that wrote the fragment.
    #[inline]
    pub fn fed(self) -> FedId {
        FedId::from_bits(self.source_id())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trailer(pub u64);

impl Trailer {
    pub const MARKER: u8 = 0xa;
    /// The [`throttle_state`](Self::throttle_state) of a FED that is ready for triggers.
    pub const READY: u8 = 0x8;

    /// The trailer of a fragment of `length` words, with every other field zero.
    #[inline]
    pub const fn new(length: u32) -> Self {
        Self(0).with_marker(Self::MARKER).with_length(length)
    }

    fields! {
        /// The top four bits, [`Self::MARKER`] in a sound trailer.
        marker / with_marker: u8 = 60, 4;
        /// The fragment's length in words, header and trailer included.
        length / with_length: u32 = 32, 24;
        /// The CRC-16 of the fragment with this field zero.
        crc / with_crc: u16 = 16, 16;
        /// The FED's own status for the event.
        status / with_status: u8 = 8, 4;
        /// The FED's state in the trigger throttling system (TTS).
        throttle_state / with_throttle_state: u8 = 4, 4;
    }

    flags! {
        /// Whether the DAQ's receiver saw another source id than it expected.
        wrong_source_id / with_wrong_source_id = 15;
        /// Whether the DAQ's receiver saw a transmission error on the S-Link.
        slink_error / with_slink_error = 14;
        more_trailers / with_more_trailers = 3;
        /// Whether the S-Link sender found the FED's CRC wrong, and replaced it.
        crc_modified / with_crc_modified = 2;
    }

    #[inline]
    pub fn is_marked(self) -> bool {
        self.marker() == Self::MARKER
    }
}

/// Why a fragment's header and trailer do not frame it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FramingError {
    /// There is no room for both a header and a trailer.
    TooShort,
    /// The first word is not marked as a header.
    NoHeader,
    /// The header names another FED.
    WrongSourceId,
    /// The last word is not marked as a trailer.
    NoTrailer,
    WrongLength,
}

impl fmt::Display for FramingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooShort => "the fragment is too short for a header and a trailer",
            Self::NoHeader => "the first word is not a FED header",
            Self::WrongSourceId => "the header names another FED",
            Self::NoTrailer => "the last word is not a FED trailer",
            Self::WrongLength => "the trailer's length is not the fragment's",
        })
    }
}

/// The header and trailer of a fragment filed under the id `fed`, if they agree with its id and length.
#[inline]
pub fn check_framing(fed: u16, words: &[u64]) -> Result<(Header, Trailer), FramingError> {
    let &[first, .., last] = words else { return Err(FramingError::TooShort) };
    let (header, trailer) = (Header(first), Trailer(last));
    if !header.is_marked() {
        Err(FramingError::NoHeader)
    } else if header.source_id() != fed {
        Err(FramingError::WrongSourceId)
    } else if !trailer.is_marked() {
        Err(FramingError::NoTrailer)
    } else if trailer.length() as usize != words.len() {
        Err(FramingError::WrongLength)
    } else {
        Ok((header, trailer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_lie_where_the_common_data_format_puts_them() {
        let header = Header::new(FedId::from_bits(0x259)).with_l1_id(0xff12_3456).with_bunch_crossing(0xaca);
        assert_eq!(header.0, 0x5112_3456_aca2_5900);
        assert_eq!((header.l1_id(), header.bunch_crossing(), header.source_id()), (0x12_3456, 0xaca, 601));
        let trailer = Trailer::new(0x1f6).with_crc(0xbeef).with_throttle_state(8).with_crc_modified(true);
        assert_eq!(trailer.0, 0xa000_01f6_beef_0084);
    }

    #[test]
    fn each_framing_error_is_told_apart() {
        let (header, trailer) = (Header::new(FedId::from_bits(700)).0, Trailer::new(2).0);
        assert_eq!(check_framing(700, &[header, trailer]), Ok((Header(header), Trailer(trailer))));
        assert_eq!(check_framing(700, &[header]), Err(FramingError::TooShort));
        assert_eq!(check_framing(700, &[0, trailer]), Err(FramingError::NoHeader));
        assert_eq!(check_framing(701, &[header, trailer]), Err(FramingError::WrongSourceId));
        assert_eq!(check_framing(700, &[header, 0]), Err(FramingError::NoTrailer));
        assert_eq!(check_framing(700, &[header, 0, trailer]), Err(FramingError::WrongLength));
    }
}

//! The word that opens each channel's data. It alone has its top bit set.

use super::{Encoding, flags};
use crate::bits::Field;
use crate::hcal::ElectronicsId;

pub mod flavor {
    /// QIE11 in HE.
    pub const HE: u32 = 0;
    /// QIE11 in HE, of a channel that zero suppression would have dropped.
    pub const HE_MARKED: u32 = 1;
    /// QIE10.
    pub const HF: u32 = 2;
    /// QIE11 in HB.
    pub const HB: u32 = 3;
    pub const TRIGGER: u32 = 4;
    pub const QIE8: u32 = 5;
    /// QIE8 from an HTR, with the status of each sample.
    pub const QIE8_VERBOSE: u32 = 6;
    /// Technical data from a uHTR, one type of which is QIE8 with the status of each sample.
    pub const TECHNICAL: u32 = 7;
}

const CHANNEL: Field = Field::new(0, 8);
const FIRST_CAPID: Field = Field::new(8, 2);
const QIE10_MARK_AND_PASS: Field = Field::new(8, 1);
const TECHNICAL_TYPE: Field = Field::new(8, 4);
const CAPID_ERROR: Field = Field::new(10, 1);
const LINK_ERROR: Field = Field::new(11, 1);
const FLAVOR: Field = Field::new(12, 3);
const MARKER: Field = Field::new(15, 1);
const TECHNICAL_QIE8: u32 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelHeader(pub u16);

impl ChannelHeader {
    /// The bit that marks a header.
    pub const MARKER: u16 = MARKER.mask() as u16;
    /// The marker, the flavor and the error bits.
    pub const STATUS: u16 = (MARKER.mask() | FLAVOR.mask() | LINK_ERROR.mask() | CAPID_ERROR.mask()) as u16;
    /// What CMSSW's simulation pads a uHTR's data with: the header of a channel that does not exist.
    pub const SIMULATED_PADDING: Self = Self(0xd07f);
    pub const PADDING: Self = Self(0xffff);

    #[inline(always)]
    pub fn new(encoding: Encoding, readout: ElectronicsId, flags: u16, first_capid: u8) -> Self {
        let flag = |flag: u16| u32::from(flags & flag != 0);
        let link = LINK_ERROR.put(flag(flags::LINK_ERROR));
        let errors = link | CAPID_ERROR.put(flag(flags::CAPID_ERROR));
        let status = errors | FIRST_CAPID.put(first_capid.into());
        let (flavor, rest) = match encoding {
            Encoding::Qie11He if flag(flags::MARK_AND_PASS) == 1 => (flavor::HE_MARKED, status),
            Encoding::Qie11He => (flavor::HE, status),
            Encoding::Qie11Hb => (flavor::HB, errors),
            Encoding::Qie10 => (flavor::HF, link | QIE10_MARK_AND_PASS.put(flag(flags::MARK_AND_PASS))),
            Encoding::Qie8Packed | Encoding::Qie8Plain => (flavor::QIE8, status),
            Encoding::Qie8Verbose if readout.is_utca() => {
                (flavor::TECHNICAL, TECHNICAL_TYPE.put(TECHNICAL_QIE8))
            }
            Encoding::Qie8Verbose => (flavor::QIE8_VERBOSE, status),
            Encoding::TriggerUhtr | Encoding::TriggerHtr => (flavor::TRIGGER, 0),
        };
        let (fiber, channel) = address(encoding);
        let address =
            fiber.put(readout.fiber() - u32::from(!readout.is_utca())) | channel.put(readout.fiber_channel());
        Self((MARKER.mask() | FLAVOR.put(flavor) | rest | CHANNEL.put(address as u32)) as u16)
    }

    /// Whether the word is a header, and not a sample.
    #[inline(always)]
    pub fn is_marked(self) -> bool {
        MARKER.is_set(self.0)
    }

    /// What kind of data follows: one of [`flavor`].
    #[inline(always)]
    pub fn flavor(self) -> u32 {
        FLAVOR.get(self.0)
    }

    /// The fibre, from 0, and the channel on it. For trigger primitives, the link and the tower on it.
    #[inline(always)]
    pub fn fiber_and_channel(self, encoding: Encoding) -> (u32, u32) {
        let (fiber, channel) = address(encoding);
        (fiber.get(self.0), channel.get(self.0))
    }

    /// The capacitor of the first sample, in flavors 0, 1 and 5.
    #[inline(always)]
    pub fn first_capid(self) -> u8 {
        FIRST_CAPID.get(self.0) as u8
    }

    #[inline(always)]
    pub fn link_error(self) -> bool {
        LINK_ERROR.is_set(self.0)
    }

    /// Whether the board saw that the capacitor ids did not rotate. Flavor 2 has no such bit.
    #[inline(always)]
    pub fn capid_error(self) -> bool {
        CAPID_ERROR.is_set(self.0)
    }

    #[inline(always)]
    pub(super) fn qie10_mark_and_pass(self) -> bool {
        QIE10_MARK_AND_PASS.is_set(self.0)
    }

    #[inline(always)]
    pub(super) fn holds_technical_qie8(self) -> bool {
        TECHNICAL_TYPE.get(self.0) == TECHNICAL_QIE8
    }
}

/// Where the header keeps the fibre and the channel on it.
#[inline(always)]
const fn address(encoding: Encoding) -> (Field, Field) {
    match encoding {
        Encoding::Qie11He | Encoding::Qie11Hb | Encoding::Qie10 => {
            const { (Field::new(3, 5), Field::new(0, 3)) }
        }
        Encoding::TriggerUhtr | Encoding::TriggerHtr => const { (Field::new(4, 4), Field::new(0, 4)) },
        _ => const { (Field::new(2, 5), Field::new(0, 2)) },
    }
}

//! The layout of a DCC fragment, for the unpacker and the packer.
//!
//! | Words | Block |
//! |---|---|
//! | 9 | the FED header and the [DCC header](DccHeader), with a [`status`] for each input |
//! | 18, or up to 4 × 9 | trigger primitives, a block per trigger concentrator card ([`tcc`]) |
//! | 6 | selective-readout flags ([`srp`]) |
//! | 1 + 3 a crystal | a block per [`tower`] that was read, by rising number |
//! | 2 × 76 | in calibration events, the monitoring diodes as towers 69 and 70 |
//! | 1 | the FED trailer |
//!
//! Source: `DCCRawDataDefinitions.h` of CMSSW.

pub mod srp;
pub mod tcc;
pub mod tower;

use crate::bits::Field;
use crate::clock::CROSSINGS_PER_ORBIT;
use crate::ecal::Dcc;
use crate::fed::Header;

/// In the first word of every block, the bunch crossing.
pub const BLOCK_CROSSING: Field = Field::new(16, 12);
/// In the first word of every block, the low bits of the Level-1 count.
pub const BLOCK_L1: Field = Field::new(32, 12);

/// The towers after the 68th, which read the laser's monitoring diodes.
pub const MONITORING_TOWERS: u32 = 2;

pub mod status {
    pub const ENABLED: u32 = 0;
    pub const DISABLED: u32 = 1;
    /// The input did not answer.
    pub const TIMEOUT: u32 = 2;
    /// No crystal of the tower passed the readout's selection.
    pub const SUPPRESSED: u32 = 7;

    /// Whether a tower sent nothing because of a timeout (2), a header (3), link (5) or length (6) error, or a full
    /// buffer (8, 12).
    #[inline(always)]
    pub const fn is_error(status: u32) -> bool {
        matches!(status, TIMEOUT | 3 | 5 | 6 | 8 | 12)
    }
}

/// How a DCC chose the crystals that it sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readout {
    /// Tower by tower, as the selective-readout flags say.
    Selective,
    /// Those above a threshold.
    ZeroSuppressed,
    Full,
}

impl Readout {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Selective => "selective",
            Self::ZeroSuppressed => "zero-suppressed",
            Self::Full => "full",
        }
    }
}

/// The first nine words of a fragment.
#[derive(Clone, Copy, Debug)]
pub struct DccHeader<'a>(pub &'a [u64; DccHeader::WORDS]);

impl<'a> DccHeader<'a> {
    /// Its length, the FED header included.
    pub const WORDS: usize = 9;
    /// The length of the fragment that a DCC sends in place of an event that it had no room for.
    pub const EMPTY_EVENT_WORDS: usize = 4;
    /// In words 1 to 8, the word's number.
    pub const WORD_NUMBER: Field = Field::new(56, 6);
    /// In word 1, the fragment's length in words.
    pub const LENGTH: Field = Field::new(0, 24);
    /// In word 1, the run.
    pub const RUN: Field = Field::new(32, 24);
    /// In word 2, the format version: 0 in 2008 and in CMSSW's simulation, 1 or 2 since.
    pub const VERSION: Field = Field::new(48, 4);
    /// In word 3, selective readout.
    pub const SELECTIVE: Field = Field::new(32, 1);
    /// In word 3, zero suppression.
    pub const ZERO_SUPPRESSION: Field = Field::new(33, 1);
    /// In word 3, a test of zero suppression, in which all crystals are sent.
    const SUPPRESSION_TEST: Field = Field::new(34, 1);
    /// In word 3, from version 2 in the endcaps, forced readout: a suppressed tower may have a block too.
    pub const FORCED_READOUT: Field = Field::new(35, 1);
    /// In word 3, the status of the selective-readout input.
    pub const SRP_STATUS: Field = Field::new(36, 4);
    /// The first of the words that hold the towers' states.
    pub const FIRST_STATUS_WORD: usize = 4;
    /// The towers in each of those words.
    pub const STATES_PER_WORD: u32 = 14;

    /// In word 3, the status of trigger input 0 to 3.
    #[inline(always)]
    pub const fn tcc_status_field(input: u32) -> Field {
        Field::new(40 + 4 * (input % 4), 4)
    }

    /// In a word of states, the status of its `n`th tower.
    #[inline(always)]
    pub const fn tower_status_field(n: u32) -> Field {
        Field::new(4 * (n % 16), 4)
    }

    /// The header of a fragment that is long enough for one.
    #[inline(always)]
    pub fn of(fragment: &'a [u64]) -> Option<Self> {
        fragment.first_chunk().map(Self)
    }

    #[inline(always)]
    pub fn fed(self) -> Header {
        Header(self.0[0])
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        Self::LENGTH.get(self.0[1]) as usize
    }

    #[inline(always)]
    pub fn version(self) -> u32 {
        Self::VERSION.get(self.0[2])
    }

    #[inline(always)]
    pub fn readout(self) -> Readout {
        let is = |field: Field| field.is_set(self.0[3]);
        if is(Self::SELECTIVE) {
            Readout::Selective
        } else if is(Self::ZERO_SUPPRESSION) && !is(Self::SUPPRESSION_TEST) {
            Readout::ZeroSuppressed
        } else {
            Readout::Full
        }
    }

    #[inline(always)]
    pub fn srp_status(self) -> u32 {
        Self::SRP_STATUS.get(self.0[3])
    }

    /// The status of trigger input 0 to 3.
    #[inline(always)]
    pub fn tcc_status(self, input: u32) -> u32 {
        Self::tcc_status_field(input).get(self.0[3])
    }

    /// Whether a suppressed tower may have a block.
    #[inline(always)]
    pub fn may_send_suppressed(self, dcc: Dcc) -> bool {
        !dcc.is_barrel() && self.version() >= 2 && Self::FORCED_READOUT.is_set(self.0[3])
    }

    /// The bunch crossing and event number that trigger and flag blocks carry, in place.
    #[inline(always)]
    pub fn trigger_stamp(self) -> u64 {
        BLOCK_CROSSING.put(self.fed().bunch_crossing().into()) | BLOCK_L1.put(self.fed().l1_id())
    }

    /// The same for towers, which count events from 0 and call the orbit's last crossing 0.
    #[inline(always)]
    pub fn tower_stamp(self) -> u64 {
        let crossing = self.fed().bunch_crossing();
        BLOCK_CROSSING.put(if crossing == CROSSINGS_PER_ORBIT { 0 } else { crossing.into() })
            | BLOCK_L1.put(self.fed().l1_id().wrapping_sub(1))
    }

    /// The bits in which a block must agree with its stamp. Version 0 did not keep its counters in step.
    #[inline(always)]
    pub fn stamp_mask(self) -> u64 {
        if self.version() == 0 { 0 } else { BLOCK_CROSSING.mask() | BLOCK_L1.mask() }
    }
}

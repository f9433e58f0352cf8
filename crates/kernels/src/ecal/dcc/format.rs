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

use crate::bits::Field;
use crate::ecal::Dcc;
use crate::fed::Header;

/// In the first word of every block, the bunch crossing.
pub const BLOCK_CROSSING: Field = Field::new(16, 12);
/// In the first word of every block, the low bits of the Level-1 count.
pub const BLOCK_L1: Field = Field::new(32, 12);

/// The states of a DCC's inputs.
pub mod status {
    /// The input's block is there.
    pub const ENABLED: u32 = 0;
    /// The input is switched off.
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
    /// All of them.
    Full,
}

impl Readout {
    /// The name that users see.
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
    /// In word 3, the orbit.
    pub const ORBIT: Field = Field::new(0, 32);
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

    /// The FED header.
    #[inline(always)]
    pub fn fed(self) -> Header {
        Header(self.0[0])
    }

    /// The length that the DCC gave the fragment.
    #[inline(always)]
    pub fn length(self) -> usize {
        Self::LENGTH.get(self.0[1]) as usize
    }

    /// The format version.
    #[inline(always)]
    pub fn version(self) -> u32 {
        Self::VERSION.get(self.0[2])
    }

    /// How the crystals were chosen.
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

    /// The status of the selective-readout input.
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
        BLOCK_CROSSING.put(if crossing == 3564 { 0 } else { crossing.into() })
            | BLOCK_L1.put(self.fed().l1_id().wrapping_sub(1))
    }

    /// The bits in which a block must agree with its stamp. Version 0 did not keep its counters in step.
    #[inline(always)]
    pub fn stamp_mask(self) -> u64 {
        if self.version() == 0 { 0 } else { BLOCK_CROSSING.mask() | BLOCK_L1.mask() }
    }
}

/// A block of trigger primitives: a header, then four 16-bit words in a word.
pub mod tcc {
    use super::{Dcc, Field};

    /// The bits that mark each word of the block.
    pub const MARKER: u64 = 0x6000_0000_6000_0000;
    /// The card's number.
    pub const ID: Field = Field::new(0, 8);
    /// In the endcaps, whether the card's inputs, the pseudo-strips, lie before each group of primitives.
    pub const PSEUDO_STRIPS: Field = Field::new(11, 1);
    /// The number of towers.
    pub const TOWERS: Field = Field::new(48, 7);
    /// The number of primitives a tower.
    pub const SAMPLES: Field = Field::new(55, 4);

    /// The length of the block with this header.
    #[inline(always)]
    pub fn words(dcc: Dcc, header: u64) -> usize {
        match (dcc.is_barrel(), PSEUDO_STRIPS.is_set(header)) {
            (true, _) => 18,
            (false, false) => 9,
            (false, true) => 24,
        }
    }

    /// The number of towers that card `tcc` has: 68 in the barrel, 16 in the outer endcap, 28 in the inner.
    #[inline(always)]
    pub const fn towers(tcc: u32) -> u32 {
        match tcc {
            37..=72 => 68,
            19..=36 | 73..=90 => 16,
            _ => 28,
        }
    }

    /// The word of the block, and the field in it, with the primitive of tower `number` (from 1), if it has one.
    #[inline(always)]
    pub fn place(dcc: Dcc, version: u32, header: u64, number: u32) -> Option<(usize, Field)> {
        let (n, sent) = (number - 1, TOWERS.get(header));
        let half_word = if dcc.is_barrel() {
            // On the positive side each row of four comes in the opposite order.
            if dcc.is_positive() { n ^ 3 } else { n }
        } else {
            // There are two groups, of 16 and of 12. Since version 1 an outer card puts eight towers in each.
            let slot = if version > 0 && towers(ID.get(header)) == 16 && n >= 8 { n + 8 } else { n };
            if slot >= sent && (version == 0 || sent < 16) {
                return None;
            }
            slot + PSEUDO_STRIPS.get(header) * if slot < 16 { 30 } else { 60 }
        };
        Some((1 + half_word as usize / 4, Field::new(16 * (half_word % 4), 16)))
    }
}

/// The block of selective-readout flags: a header, then four 3-bit flags in each 16 bits.
pub mod srp {
    use super::{Dcc, Field};

    /// The bits that mark each word of the block.
    pub const MARKER: u64 = 0x8000_0000_8000_0000;
    /// The block's length.
    pub const WORDS: usize = 6;
    /// The number of flags.
    pub const FLAGS: Field = Field::new(48, 7);

    /// The word of the block, and the field in it, with the flag of `tower` (1 to 68).
    #[inline(always)]
    pub fn place(dcc: Dcc, version: u32, tower: u32) -> (usize, Field) {
        let mirrored = version > 0 && dcc.is_barrel() && dcc.is_positive();
        let n = if mirrored { (tower - 1) ^ 3 } else { tower - 1 };
        (1 + n as usize / 16, Field::new(16 * (n / 4 % 4) + 3 * (n % 4), 3))
    }
}

/// A tower's block: a header, then three words a crystal.
pub mod tower {
    use super::{BLOCK_CROSSING, BLOCK_L1, Field};
    use crate::ecal::{CHANNELS_PER_TOWER, Frame, Sample};

    /// The bits that mark each word of the block.
    pub const MARKER: u64 = 0xc000_0000_c000_0000;
    /// The tower's number.
    pub const ID: Field = Field::new(0, 7);
    /// The number of samples a crystal.
    pub const SAMPLES: Field = Field::new(8, 7);
    /// The block's length in words.
    pub const LENGTH: Field = Field::new(48, 9);
    /// The bits by which a header is told from samples: the marker, the stamp, the bit after each of the stamp's
    /// two counters, which flags an error, and the number of samples.
    pub const SIGNATURE: u64 = MARKER | (BLOCK_CROSSING.mask() | BLOCK_L1.mask()) << 1 | STAMP_AND_SAMPLES;
    const STAMP_AND_SAMPLES: u64 = BLOCK_CROSSING.mask() | BLOCK_L1.mask() | SAMPLES.mask();

    /// The words of one crystal: its number, ten samples and a filler, in 16 bits each.
    pub const CRYSTAL_WORDS: usize = 3;
    /// The length of a block with every crystal.
    pub const FULL_WORDS: usize = 1 + CHANNELS_PER_TOWER * CRYSTAL_WORDS;
    /// In a crystal's first word, its strip.
    pub const STRIP: Field = Field::new(0, 3);
    /// In a crystal's first word, its number in the strip.
    pub const XTAL: Field = Field::new(4, 3);

    const SAMPLE_BITS: u64 = Sample::MASK as u64 * 0x0001_0001_0001_0001;

    /// The [place in the tower](crate::ecal::ElectronicsId::channel) that a crystal's first word names, if any.
    #[inline(always)]
    pub fn channel(word: u64) -> Option<u32> {
        let (strip, xtal) = (STRIP.get(word).wrapping_sub(1), XTAL.get(word).wrapping_sub(1));
        (strip < 5 && xtal < 5).then(|| 5 * strip + xtal)
    }

    /// The samples in a crystal's words.
    #[inline(always)]
    pub fn frame(&[a, b, c]: &[u64; CRYSTAL_WORDS]) -> Frame {
        let [first, second, last] =
            [a >> 16 | b << 48, b >> 16 | c << 48, c >> 16].map(|four| four & SAMPLE_BITS);
        bytemuck::cast([first, first >> 32, second, second >> 32, last].map(|pair| pair as u32))
    }

    /// The words of the crystal at this place in the tower.
    #[inline]
    pub fn crystal_words(channel: u32, frame: Frame) -> [u64; CRYSTAL_WORDS] {
        let mut halves = [0u16; 4 * CRYSTAL_WORDS];
        halves[0] = (STRIP.put(channel / 5 + 1) | XTAL.put(channel % 5 + 1)) as u16;
        halves[1..11].copy_from_slice(&frame.words());
        bytemuck::cast::<_, [u64; CRYSTAL_WORDS]>(halves).map(|word| word & SAMPLE_BITS | MARKER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecal::Frame;

    #[test]
    fn a_crystal_is_laid_out_as_the_hardware_sends_it() {
        let words = [0xd003_1002_d001_0032, 0xd007_1006_d005_1004, 0xc000_300a_e009_1008];
        let frame = Frame::from_words([
            0x1001, 0x1002, 0x1003, 0x1004, 0x1005, 0x1006, 0x1007, 0x1008, 0x2009, 0x300a,
        ]);
        assert_eq!((tower::channel(words[0]), tower::frame(&words)), (Some(7), frame));
        assert_eq!(tower::crystal_words(7, frame), words);
    }

    #[test]
    fn the_signature_of_a_tower_header_is_the_one_cmssw_searches_for() {
        assert_eq!(tower::SIGNATURE, 0xc000_1fff_dfff_7f00);
    }
}

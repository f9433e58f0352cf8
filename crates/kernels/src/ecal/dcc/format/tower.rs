//! A tower's block: a header, then three words a crystal.

use super::{BLOCK_CROSSING, BLOCK_L1};
use crate::bits::Field;
use crate::ecal::electronics::{place_in_tower, strip_and_xtal};
use crate::ecal::{CHANNELS_PER_TOWER, Frame, Gain, Sample};

pub const MARKER: u64 = 0xc000_0000_c000_0000;
pub const ID: Field = Field::new(0, 7);
/// The number of samples a crystal.
pub const SAMPLES: Field = Field::new(8, 7);
pub const LENGTH: Field = Field::new(48, 9);
/// The bits by which a header is told from samples: the marker, the stamp, the bit after each of the stamp's
/// two counters, which flags an error, and the number of samples.
pub const SIGNATURE: u64 = MARKER | (BLOCK_CROSSING.mask() | BLOCK_L1.mask()) << 1 | STAMP_AND_SAMPLES;
const STAMP_AND_SAMPLES: u64 = BLOCK_CROSSING.mask() | BLOCK_L1.mask() | SAMPLES.mask();

/// The words of one crystal: its number, ten samples and a filler, in 16 bits each.
pub const CRYSTAL_WORDS: usize = 3;
pub const FULL_WORDS: usize = 1 + CHANNELS_PER_TOWER * CRYSTAL_WORDS;
/// In a crystal's first word, its strip.
pub const STRIP: Field = Field::new(0, 3);
/// In a crystal's first word, its number in the strip.
pub const XTAL: Field = Field::new(4, 3);

const EACH_HALF: u64 = 0x0001_0001_0001_0001;
const SAMPLE_BITS: u64 = Sample::MASK as u64 * EACH_HALF;

/// The place in the tower for each low byte of a crystal's first word, or 255.
const CHANNELS: &[u8; 256] = &{
    let (mut channels, mut byte) = ([u8::MAX; 256], 0);
    while byte < 256 {
        let (strip, xtal) = (byte & STRIP.mask(), (byte & XTAL.mask()) / XTAL.put(1));
        if matches!((strip, xtal), (1..=5, 1..=5)) {
            channels[byte as usize] = place_in_tower(strip as u32, xtal as u32) as u8;
        }
        byte += 1;
    }
    channels
};

/// The [place in the tower](crate::ecal::ElectronicsId::channel) that a crystal's first word names, if any.
#[inline(always)]
pub fn channel(word: u64) -> Option<u32> {
    let channel = CHANNELS[usize::from(word as u8)];
    (usize::from(channel) < CHANNELS_PER_TOWER).then_some(channel.into())
}

/// Whether every sample in a crystal's words has gain 12, without taking the [`frame`] out of them.
#[inline(always)]
pub fn is_all_gain12(&[a, b, c]: &[u64; CRYSTAL_WORDS]) -> bool {
    const GAIN_BITS: u64 = Sample::GAIN_MASK as u64 * EACH_HALF;
    let gain12 = u64::from(Sample::new(0, Gain::X12).0) * EACH_HALF;
    ((a ^ gain12) >> 16 | (b ^ gain12) | (c ^ gain12) << 16) & GAIN_BITS == 0
}

#[inline(always)]
pub fn frame(&[a, b, c]: &[u64; CRYSTAL_WORDS]) -> Frame {
    let (first, second) = ((a >> 16 | b << 48) & SAMPLE_BITS, (b >> 16 | c << 48) & SAMPLE_BITS);
    let last = c >> 16 & SAMPLE_BITS;
    bytemuck::cast([first as u32, (first >> 32) as u32, second as u32, (second >> 32) as u32, last as u32])
}

/// The words of the crystal at this place in the tower.
#[inline]
pub fn crystal_words(channel: u32, frame: Frame) -> [u64; CRYSTAL_WORDS] {
    let mut halves = [0u16; 4 * CRYSTAL_WORDS];
    let (strip, xtal) = strip_and_xtal(channel);
    halves[0] = (STRIP.put(strip) | XTAL.put(xtal)) as u16;
    halves[1..11].copy_from_slice(&frame.words());
    let [a, b, c]: [u64; CRYSTAL_WORDS] = bytemuck::cast(halves);
    [a & SAMPLE_BITS | MARKER, b & SAMPLE_BITS | MARKER, c & SAMPLE_BITS | MARKER]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crystal_is_laid_out_as_the_hardware_sends_it() {
        let words = [0xd003_1002_d001_0032, 0xd007_1006_d005_1004, 0xc000_300a_e009_1008];
        let samples = Frame::from_words([
            0x1001, 0x1002, 0x1003, 0x1004, 0x1005, 0x1006, 0x1007, 0x1008, 0x2009, 0x300a,
        ]);
        assert_eq!((channel(words[0]), frame(&words)), (Some(7), samples));
        assert_eq!(crystal_words(7, samples), words);
    }

    #[test]
    fn any_sample_of_another_gain_is_seen() {
        let passes = |words| is_all_gain12(&crystal_words(24, Frame::from_words(words)));
        assert!(passes([0x1fff; 10]));
        for (sample, gain_id) in (0..10).flat_map(|sample| [0, 2, 3].map(|id| (sample, id))) {
            assert!(!passes(core::array::from_fn(|i| if i == sample { gain_id << 12 } else { 0x1000 })));
        }
    }

    #[test]
    fn the_signature_of_a_tower_header_is_the_one_cmssw_searches_for() {
        assert_eq!(SIGNATURE, 0xc000_1fff_dfff_7f00);
    }
}

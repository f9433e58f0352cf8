//! The bytes of one FED channel, and the ADC values in them.
//!
//! A zero-suppressed channel holds runs of neighbouring strips: the first strip, the number of strips, and their
//! values. In the other modes it holds one value after another.

use super::header::swap_halves;
use super::mode::{Mode, Packing};
use super::{APV_STRIPS, PAIR_STRIPS};

pub const MAX_ADC: u16 = 1023;
pub const RUN_HEADER_BYTES: usize = 2;

/// Words as the FED fills them, each from its most significant byte. Past the end it reads as zeros.
#[derive(Clone, Copy, Debug)]
pub struct Stream<'a> {
    words: &'a [u64],
    swapped: bool,
}

impl<'a> Stream<'a> {
    /// The stream of `words`, whose halves may be `swapped`.
    #[inline(always)]
    pub fn new(words: &'a [u64], swapped: bool) -> Self {
        Self { words, swapped }
    }

    #[inline(always)]
    pub fn u8(self, at: usize) -> u8 {
        let bytes: &[u8] = bytemuck::cast_slice(self.words);
        bytes.get(at ^ if self.swapped { 3 } else { 7 }).copied().unwrap_or(0)
    }

    /// The two bytes from `at`, the least significant first.
    #[inline(always)]
    pub fn u16(self, at: usize) -> u16 {
        u16::from_le_bytes([self.u8(at), self.u8(at + 1)])
    }

    /// `N` words' worth of bytes from `at`, in plain order, if the stream has another word after them.
    #[inline(always)]
    pub fn block<const N: usize>(self, at: usize) -> Option<[u64; N]> {
        let (words, shift, mut block) = (self.words.get(at / 8..at / 8 + N + 1)?, 8 * (at % 8), [0; N]);
        for i in 0..N {
            let (high, low) = (swap_halves(words[i], self.swapped), swap_halves(words[i + 1], self.swapped));
            block[i] = (high << shift | low >> 1 >> (63 - shift)).to_be();
        }
        Some(block)
    }

    /// Value number `index` of those that start at `at`.
    #[inline(always)]
    pub fn adc(self, packing: Packing, at: usize, index: usize) -> u16 {
        match packing {
            Packing::Wide => self.u16(at + 2 * index) & MAX_ADC,
            Packing::Dense => {
                let bit = index * packing.bits();
                self.u16(at + bit / 8).swap_bytes() >> (6 - bit % 8) & MAX_ADC
            }
            _ => u16::from(self.u8(at + index)) << packing.dropped_bits(),
        }
    }

    /// The common mode of APV 0 or 1 of a channel whose runs start at `at`. The two end its header.
    #[inline(always)]
    pub fn common_mode(self, at: usize, apv: usize) -> u16 {
        self.adc(Packing::Wide, at - 4, apv)
    }

    /// The run of strips whose header is at `at`, in a channel that ends at `end`, if there is room for one.
    #[inline(always)]
    pub fn run(self, packing: Packing, at: usize, end: usize) -> Option<Run> {
        let values = at + RUN_HEADER_BYTES;
        if values >= end {
            return None;
        }
        let mut run =
            Run { first_strip: self.u8(at).into(), strips: self.u8(at + 1).into(), values, next: 0 };
        run.next = values + (run.strips * packing.bits()).div_ceil(8);
        if run.strips == 0 || run.next > end {
            // The count is a byte, so a whole channel in one run has the count 0.
            let claimed = if run.strips == 0 { PAIR_STRIPS } else { run.strips };
            run.next = values + (claimed * packing.bits()).div_ceil(8);
            run.strips = claimed.min((end - values) * 8 / packing.bits());
        }
        Some(run)
    }
}

/// Neighbouring strips of a zero-suppressed channel.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The first, within the channel.
    pub first_strip: usize,
    /// How many the channel holds.
    pub strips: usize,
    /// Where their values start.
    pub values: usize,
    /// Where the run claims to end.
    pub next: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Channel<'a> {
    pub(super) stream: Stream<'a>,
    pub number: usize,
    pub is_good: bool,
    pub start: usize,
    /// Its length in bytes, header included.
    pub len: usize,
}

impl Channel<'_> {
    /// The longest that a FED can send.
    pub const MAX_BYTES: usize = 4095;

    #[inline(always)]
    pub fn packet_code(self) -> u8 {
        self.stream.u8(self.start + 2)
    }

    /// The common mode that the FED subtracted from each APV, in the zero-suppressed modes that are not lite.
    pub fn common_modes(self) -> [u16; 2] {
        [0, 1]
            .map(|apv| self.stream.common_mode(self.start + Mode::ZeroSuppressed.channel_header_bytes(), apv))
    }
}

/// The place of a strip among a virgin-raw channel's values.
///
/// An APV sends its strips through a multiplexer of three stages, and the two APVs of a pair take turns.
#[inline(always)]
pub const fn readout_order(strip: usize) -> usize {
    let (apv, strip) = (strip / APV_STRIPS, strip % APV_STRIPS);
    2 * (16 * (strip % 8) + 4 * (strip / 8 % 4) + strip / 32) + apv
}

//! All 128 strips of an APV at once: a value for each, and sets of them.

use super::channel::{MAX_ADC, Stream, readout_order};
use super::mode::{Content, Packing};
use super::short_cuts::samples;
use super::{APV_STRIPS, PAIR_STRIPS};
use crate::lanes::{Bits, Float, HALVES, Lanes};

/// A number for each strip.
pub type Values = [i16; APV_STRIPS];

/// Some of the strips, with bit `i` for strip `i`.
pub type Set = u128;

/// The values that `value` gives for each strip. Unlike `array::from_fn`, this is always compiled with the caller's SIMD.
#[inline(always)]
pub fn each(mut value: impl FnMut(usize) -> i16) -> Values {
    let mut values = [0; APV_STRIPS];
    for strip in 0..APV_STRIPS {
        values[strip] = value(strip);
    }
    values
}

/// The strips whose value is above their limit.
#[inline(always)]
pub fn above<L: Lanes>(l: L, values: &Values, limits: &Values) -> Set {
    let (values, limits) = (values.as_chunks::<HALVES>().0, limits.as_chunks::<HALVES>().0);
    let mut set = 0;
    crate::unroll!(PART in 0..APV_STRIPS / HALVES => {
        set |= Set::from(l.halves_above(&values[PART], &limits[PART])) << (PART * HALVES);
    });
    set
}

/// The two APVs of a virgin or processed raw channel, whose values start at the byte `at`.
#[inline(always)]
pub fn read_pair<L: Lanes>(
    l: L,
    stream: Stream,
    content: Content,
    packing: Packing,
    at: usize,
) -> [Values; 2] {
    let mut sent = [0; PAIR_STRIPS];
    if L::WIDTH == 1 || samples::read(stream, packing, at, &mut sent).is_none() {
        for index in 0..PAIR_STRIPS {
            sent[index] = stream.adc(packing, at, index);
        }
    }
    if content != Content::VirginRaw {
        sent.iter_mut().for_each(|value| *value &= MAX_ADC);
        return bytemuck::cast(sent);
    }
    // The two APVs take turns, so a word has the same strip of both. Four words in a row are strips a quarter apart.
    const QUARTER: usize = APV_STRIPS / 4;
    let rows: [[u32; 4]; QUARTER] = bytemuck::cast(sent);
    let mut pair = [0u16; PAIR_STRIPS];
    for first in (0..QUARTER).step_by(L::WIDTH) {
        let quarters: [L::F; 4] = l.transpose(
            #[inline(always)]
            |lane| &rows[readout_order(first + lane) / 8],
        );
        for quarter in 0..4 {
            let words = quarters[quarter].to_bits();
            let strip = quarter * QUARTER + first;
            (words & u32::from(MAX_ADC)).store_halves(&mut pair[strip..]);
            (words >> 16 & u32::from(MAX_ADC)).store_halves(&mut pair[APV_STRIPS + strip..]);
        }
    }
    bytemuck::cast(pair)
}

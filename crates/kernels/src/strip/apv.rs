//! All 128 strips of an APV at once: a value for each, and sets of them.
//!
//! Both are in the order in which the APV's multiplexer sends its strips, so that virgin raw data need no sorting.

use super::channel::{MAX_ADC, Stream, readout_order};
use super::mode::{Content, Packing};
use super::short_cuts::samples;
use super::{APV_STRIPS, PAIR_STRIPS};
use crate::lanes::{HALVES, Lanes};

/// A number for each strip, by [`turn`].
pub type Values = [i16; APV_STRIPS];

/// Some of the strips, with a bit for each [`turn`].
pub type Set = u128;

/// The place of a strip among the values of its APV.
#[inline(always)]
pub const fn turn(strip: usize) -> usize {
    readout_order(strip % APV_STRIPS) / 2
}

/// The values that `value` gives for each turn. Unlike `array::from_fn`, this is always compiled with the caller's SIMD.
#[inline(always)]
pub fn each(mut value: impl FnMut(usize) -> i16) -> Values {
    let mut values = [0; APV_STRIPS];
    for turn in 0..APV_STRIPS {
        values[turn] = value(turn);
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

/// The same strips, with bit `i` for strip `i`.
///
/// A strip's turn has the binary digits of its number in another order, and six exchanges sort those.
#[inline(always)]
pub const fn by_strip(set: Set) -> u128 {
    let set = exchange::<2, 6>(exchange::<1, 5>(exchange::<0, 4>(set)));
    exchange::<5, 6>(exchange::<4, 6>(exchange::<3, 6>(set)))
}

/// Moves each bit to the place whose number has the binary digits `LOW` and `HIGH` exchanged.
#[inline(always)]
const fn exchange<const LOW: u32, const HIGH: u32>(bits: u128) -> u128 {
    /// The places whose number has a 0 in this digit.
    const fn without(digit: u32) -> u128 {
        u128::MAX / ((1 << (1 << digit)) + 1)
    }
    let distance = (1 << HIGH) - (1 << LOW);
    let differences = (bits >> distance ^ bits) & const { without(HIGH) & !without(LOW) };
    bits ^ differences ^ differences << distance
}

/// The two APVs of a virgin or processed raw channel, whose values start at the byte `at`.
#[inline(always)]
pub fn read_pair<L: Lanes>(stream: Stream, content: Content, packing: Packing, at: usize) -> [Values; 2] {
    let mut sent = [0; PAIR_STRIPS];
    if L::WIDTH == 1 || samples::read(stream, packing, at, &mut sent).is_none() {
        for index in 0..PAIR_STRIPS {
            sent[index] = stream.adc(packing, at, index);
        }
    }
    let mut pair = [[0; APV_STRIPS]; 2];
    if content == Content::VirginRaw {
        for turn in 0..APV_STRIPS {
            pair[0][turn] = (sent[2 * turn] & MAX_ADC) as i16;
            pair[1][turn] = (sent[2 * turn + 1] & MAX_ADC) as i16;
        }
    } else {
        for strip in 0..PAIR_STRIPS {
            pair[strip / APV_STRIPS][turn(strip)] = (sent[strip] & MAX_ADC) as i16;
        }
    }
    pair
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exchanges_undo_the_multiplexer() {
        assert!((0..APV_STRIPS).all(|strip| by_strip(1 << turn(strip)) == 1 << strip));
    }
}

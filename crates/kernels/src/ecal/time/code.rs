//! The eight bits that CMSSW keeps with a time: its error for the ratio method, and the time without pile-up
//! subtraction for cross-correlation. Source: `EcalUncalibratedRecHit`.

use super::CLOCK_NS;
use crate::lanes::Float;

const SIGNIFICAND_BITS: u32 = 5;
/// The unit of a time error's significand.
const ERROR_UNIT_NS: f32 = 1.26008e-3;
const LARGEST_ERROR_NS: f32 = 5.0;

/// The code of a time without an error.
pub const NO_ERROR: u8 = 0;
/// The code of an error of 5 ns or more.
pub const LARGE_ERROR: u8 = u8::MAX;

/// Packs a time error, in clocks, as a 3-bit exponent and a 5-bit significand.
///
/// As in CMSSW, a significand that rounds up to 32 spills into the exponent, and reads back as 0.
#[inline(always)]
pub fn of_error(clocks: f32) -> u8 {
    let ns = clocks * CLOCK_NS;
    if ns >= LARGEST_ERROR_NS {
        LARGE_ERROR
    } else if ns > 0.0 {
        let units = ns / ERROR_UNIT_NS;
        let exponent = (units as u32 >> SIGNIFICAND_BITS).checked_ilog2().map_or(0, |log| log + 1);
        let significand = (units / (1 << exponent) as f32 + 0.5) as u32;
        (exponent << SIGNIFICAND_BITS | significand).clamp(1, 254) as u8
    } else {
        NO_ERROR
    }
}

/// The error that a code stands for, as `EcalRecHit::timeError` gives it: -1 for none, and 10 000 for 5 ns or more.
#[inline]
pub fn error_ns(code: u8) -> f32 {
    match u32::from(code) {
        _ if code == NO_ERROR => -1.0,
        _ if code == LARGE_ERROR => 10_000.0,
        code => ((code % (1 << SIGNIFICAND_BITS)) << (code >> SIGNIFICAND_BITS)) as f32 * ERROR_UNIT_NS,
    }
}

/// Packs the time without pile-up subtraction, as its distance from 1.2 times the time with it; both in clocks.
#[inline(always)]
pub fn of_uncorrected(corrected: f32, uncorrected: f32) -> u8 {
    const SLOPE: f32 = 1.2;
    const OFFSET: f32 = 0.32;
    const STEPS_PER_CLOCK: f32 = 398.4375;
    let steps = (SLOPE * corrected - uncorrected + OFFSET) * STEPS_PER_CLOCK + 0.5;
    steps.at_least(1.0).at_most(254.0) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_reads_back_within_half_a_step() {
        for ns in [0.011, 0.04, 0.6, 0.61, 1.0, 2.339, 4.8] {
            let read = error_ns(of_error(ns / CLOCK_NS));
            assert!((read - ns).abs() <= (ns / 32.0).max(ERROR_UNIT_NS / 2.0), "{ns} {read}");
        }
    }

    #[test]
    fn errors_out_of_range_have_codes_of_their_own() {
        assert_eq!([0.0, -1.0, f32::NAN].map(of_error), [NO_ERROR; 3]);
        assert_eq!([0.2, 999.0, f32::INFINITY].map(of_error), [LARGE_ERROR; 3]);
        assert_eq!([1e-30, 0.1999].map(of_error), [1, 254]);
    }
}

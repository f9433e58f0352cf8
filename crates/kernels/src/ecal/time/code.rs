//! The eight bits that CMSSW keeps with a time: its error for the ratio method, and the time without pile-up
//! subtraction for cross-correlation. Source: CMSSW's `EcalUncalibratedRecHit.cc` (cms-sw/cmssw ef3388dfc728) and
//! `EcalConstants.h` (stefanocolafranceschi/cmssw f2bdcf1feb10).

use super::CLOCK_NS;
use crate::lanes::{Bits, Float, Mask};

const SIGNIFICAND_BITS: u32 = 5;
/// The unit of a time error's significand.
const ERROR_UNIT_NS: f32 = 1.26008e-3;
const LARGEST_ERROR_NS: f32 = 5.0;

pub const NO_ERROR: u8 = 0;
/// The code of an error of 5 ns or more.
pub const LARGE_ERROR: u8 = u8::MAX;

/// Packs a time error, in clocks, as a 3-bit exponent and a 5-bit significand.
///
/// As in CMSSW, a significand that rounds up to 32 spills into the exponent, and reads back as 0.
#[inline(always)]
pub fn of_error<F: Float>(clocks: F) -> F::Bits {
    let zero = clocks.like(0.0);
    let ns = clocks * CLOCK_NS;
    let mut units = ns.at_least(zero).at_most(zero.like(LARGEST_ERROR_NS)) / ERROR_UNIT_NS;
    let mut exponent = zero;
    for _ in 0..u8::MAX >> SIGNIFICAND_BITS {
        let too_large = units.ge(zero.like((1 << SIGNIFICAND_BITS) as f32));
        units = too_large.select(units * 0.5, units);
        exponent = too_large.select(exponent + 1.0, exponent);
    }
    let code = (exponent.to_int() << SIGNIFICAND_BITS | (units + 0.5).to_int()).to_float();
    let code = ns
        .gt(zero)
        .select(code.at_least(zero.like(1.0)).at_most(zero.like(254.0)), zero.like(NO_ERROR.into()));
    ns.ge(zero.like(LARGEST_ERROR_NS)).select(zero.like(LARGE_ERROR.into()), code).to_int()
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

    fn code(clocks: f32) -> u8 {
        of_error(clocks) as u8
    }

    #[test]
    fn an_error_reads_back_within_half_a_step() {
        for ns in [0.011_f32, 0.03, 0.6, 0.61, 1.0, 2.339, 4.8] {
            let read = error_ns(code(ns / CLOCK_NS));
            assert!(
                (read - ns).abs() <= crate::lanes::Float::at_least(ns / 32.0, ERROR_UNIT_NS / 2.0),
                "{ns} {read}"
            );
        }
    }

    #[test]
    fn errors_out_of_range_have_codes_of_their_own() {
        assert_eq!([0.0, -1.0, f32::NAN].map(code), [NO_ERROR; 3]);
        assert_eq!([0.2, 999.0, f32::INFINITY].map(code), [LARGE_ERROR; 3]);
        assert_eq!([1e-30, 0.1999].map(code), [1, 254]);
    }
}

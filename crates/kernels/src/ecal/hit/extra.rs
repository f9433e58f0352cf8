//! The word in which CMSSW's `EcalRecHit` packs χ², the energy's error and the time's code.
//!
//! Source: `EcalRecHit.h` (francescobrivio/BeamSpot 55ed5498ff47).

use crate::bits::Field;
use crate::lanes::{Bits, Float, Mask};

/// χ², in 127 steps from 0 to [`MAX_CHI2`].
pub const CHI2: Field = Field::new(0, 7);
/// The energy's error is this, times 10 to the power of [`ERROR_EXPONENT`] less 5, in GeV.
pub const ERROR_SIGNIFICAND: Field = Field::new(8, 10);
pub const ERROR_EXPONENT: Field = Field::new(18, 3);
/// The [code](crate::ecal::time::code) that comes with the time.
pub const TIME_CODE: Field = Field::new(24, 8);

pub const MAX_CHI2: f32 = 64.0;
/// The largest error that fits, in GeV.
pub const MAX_ERROR: f32 = 1e5;
/// An error up to this is packed as 0.
const MIN_ERROR: f32 = 1e-3;
/// For each exponent, the least error that has it and the significand of 1 GeV.
const DECADES: [(f32, f32); 8] =
    [(0.0, 1e5), (1e-2, 1e4), (1e-1, 1e3), (1.0, 1e2), (1e1, 1e1), (1e2, 1.0), (1e3, 1e-1), (1e4, 1e-2)];

/// Packs finite values. Those that are too large become the largest that fit.
#[inline(always)]
pub fn pack<F: Float>(chi2: F, error: F, time_code: F::Bits) -> F::Bits {
    let zero = chi2.like(0.0);
    let steps = chi2.at_least(zero).at_most(zero.like(MAX_CHI2)) * (CHI2.max() as f32 / MAX_CHI2);
    let error = error.gt(zero.like(MIN_ERROR)).select(error.at_most(zero.like(MAX_ERROR)), zero);
    let (mut exponent, mut scale) = (time_code.like(0), zero);
    for number in 0..DECADES.len() {
        let (least, per_gev) = DECADES[number];
        let reached = error.ge(zero.like(least));
        exponent = reached.select(exponent.like(number as u32), exponent);
        scale = reached.select(zero.like(per_gev), scale);
    }
    put(CHI2, (steps + 0.5).to_int())
        | put(ERROR_SIGNIFICAND, (error * scale + 0.5).to_int())
        | put(ERROR_EXPONENT, exponent)
        | put(TIME_CODE, time_code)
}

#[inline(always)]
fn put<U: Bits>(field: Field, value: U) -> U {
    value << field.first()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(word: u32) -> [u32; 4] {
        [CHI2, ERROR_SIGNIFICAND, ERROR_EXPONENT, TIME_CODE].map(|field| field.get(word))
    }

    #[test]
    fn an_error_keeps_three_digits() {
        assert_eq!(fields(pack(9.228_f32, 0.053_28, 230)), [18, 533, 1, 230]);
        assert_eq!(fields(pack(0.0_f32, 0.000_9, 0)), [0; 4]);
    }

    #[test]
    fn large_values_do_not_wrap() {
        assert_eq!(fields(pack(1e9_f32, 3e7, 255)), [127, 1000, 7, 255]);
    }
}

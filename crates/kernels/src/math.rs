//! Elementary functions that give the same bits everywhere.
//!
//! Each platform's `exp` and `ln` round differently, so these are built from IEEE operations alone. `exp` and `ln`
//! are within 2 units in the last place.

use core::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use crate::lanes::{Bits, Float, Mask};

const MANTISSA_BITS: u32 = 23;
const EXPONENT_BIAS: u32 = 127;

/// ln 2 as a sum. The first term has few digits, so that its product with an exponent is exact.
const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);

/// The polynomial with the given coefficients, the highest power's first.
#[inline(always)]
pub fn polynomial<F: Float, const N: usize>(x: F, coefficients: [f32; N]) -> F {
    let mut sum = x.like(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, x.like(coefficient));
    }
    sum
}

/// e^x. It is 0 below x = -87 and for NaN, and stays at e^88 above x = 88, so it is always finite.
#[inline(always)]
pub fn exp<F: Float>(x: F) -> F {
    let lowest = x.like(-87.0);
    let held = x.at_least(lowest).at_most(x.like(88.0));
    // e^x = 2^n e^r with |r| <= ln(2) / 2, where seven terms of the Taylor series are enough.
    let n = held.mul_add(x.like(LOG2_E), x.like(0.5)).floor();
    let r = n.mul_add(x.like(-LN_2.1), n.mul_add(x.like(-LN_2.0), held));
    let series = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let power_of_two = ((n + EXPONENT_BIAS as f32).to_int() << MANTISSA_BITS).reinterpret();
    x.ge(lowest).select(polynomial(r, series) * power_of_two, x.like(0.0))
}

/// The natural logarithm. Below the smallest normal number and for NaN it is -87.3, so it is always finite.
#[inline(always)]
pub fn ln<F: Float>(x: F) -> F {
    // x = 2^n m with m between sqrt(1/2) and sqrt(2).
    let bits = x.at_least(x.like(f32::MIN_POSITIVE)).to_bits();
    let shifted = bits.wrapping_add(bits.like(1f32.to_bits() - FRAC_1_SQRT_2.to_bits()));
    let n = (shifted >> MANTISSA_BITS).to_float() - EXPONENT_BIAS as f32;
    let m = (shifted & ((1 << MANTISSA_BITS) - 1)).wrapping_add(bits.like(FRAC_1_SQRT_2.to_bits()));
    // ln m = 2 atanh(s) = 2s + s t with t = 2s^2/3 + 2s^4/5 + ..., and 2s = f - s f keeps the leading term exact.
    let f = m.reinterpret() - 1.0;
    let s = f / (f + 2.0);
    let square = s * s;
    let t = square * polynomial(square, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
    n.mul_add(x.like(LN_2.0), n.mul_add(x.like(LN_2.1), s.mul_add(t - f, f)))
}

/// x^y for positive x, as e^(y ln x). Its relative error is about 1e-7 (1 + |y ln x|).
#[inline(always)]
pub fn pow<F: Float>(x: F, y: F) -> F {
    exp(y * ln(x))
}

/// `dividend / divisor` in the `wanted` lanes, and 0 in the others.
#[inline(always)]
pub fn quotient_where<F: Float>(wanted: F::Mask, dividend: f32, divisor: F) -> F {
    // A GPU divides by 0 in a slow subroutine, for which the whole warp waits.
    let harmless = if cfg!(target_arch = "nvptx64") { divisor.like(1.0) } else { divisor };
    wanted.select(divisor.like(dividend) / wanted.select(divisor, harmless), divisor.like(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ulps(ours: f32, exact: f64) -> u32 {
        ours.to_bits().abs_diff((exact as f32).to_bits())
    }

    #[test]
    fn exp_is_within_two_ulps() {
        for x in (-870_000..880_000).map(|i| i as f32 * 1e-4) {
            assert!(ulps(exp(x), f64::from(x).exp()) <= 2, "{x}");
        }
    }

    #[test]
    fn ln_is_within_two_ulps() {
        for x in (f32::MIN_POSITIVE.to_bits()..f32::MAX.to_bits()).step_by(997).map(f32::from_bits) {
            assert!(ulps(ln(x), f64::from(x).ln()) <= 2, "{x}");
        }
    }

    #[test]
    fn neutral_arguments_are_exact() {
        assert_eq!((exp(0f32), ln(1f32), pow(1f32, 1.52), pow(0.7f32, 0.0)), (1.0, 0.0, 1.0, 1.0));
    }

    #[test]
    fn results_are_finite_for_any_argument() {
        for x in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 0.0, -1.0, 1e-45] {
            assert!(exp(x).is_finite() && ln(x).is_finite() && pow(x, x).is_finite(), "{x}");
        }
    }
}

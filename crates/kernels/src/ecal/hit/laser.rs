//! The correction for a crystal's loss of transparency.
//!
//! Radiation darkens the crystals, and they recover between fills. A laser measures each one's response `R`, relative
//! to a reference, at short intervals. Scintillation light follows it as `R^α`. A drift `D` of the electronics,
//! the *linear* correction, is in both. So the energy is multiplied by `1 / ((R / D)^α D)`. Both `R` and `D` are
//! given at three times and interpolated. `α` may have either sign.
//!
//! Source: CMSSW's `EcalLaserDbService.cc` (iarspider-cmssw/cmssw 2266b15d3f21), with a `maxExtrapolationTimeInSec` of 0
//! (cms-sw/cmssw-cfipython be3dd1a15c2d).

use bytemuck::{Pod, Zeroable};

use crate::lanes::{Float, Mask, record};
use crate::math::pow;

/// A drift outside this range is taken to be a mistake, and replaced by 1.
const DRIFT_RANGE: (f32, f32) = (0.1, 2.0);

/// When one region's three values were measured, as CMSSW's timestamps: `seconds << 32 | microseconds`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct LaserTimes {
    pub response: [u64; 3],
    pub drift: [u64; 3],
}

record! {
    #[in_lanes(PlaceLanes)]
    /// Where a moment lies among three times.
    #[derive(Clone, Copy, Default, Pod, Zeroable)]
    #[repr(C)]
    pub(super) struct Place {
        /// Positive if the second and third times are the two to use, and not the first and second.
        later: f32,
        /// The time since the earlier of the two, and their distance.
        elapsed: f32,
        span: f32,
        padding: f32,
    }
}

impl Place {
    /// Like CMSSW, this subtracts timestamps as plain integers.
    #[inline(always)]
    fn of(time: u64, times: &[u64; 3], latest: u64) -> Self {
        let later = time >= times[1] && time >= times[0];
        let (from, to) = if later { (times[1], times[2]) } else { (times[0], times[1]) };
        let since = |time: u64| time.wrapping_sub(from) as i64 as f32;
        Self {
            later: f32::from(u8::from(later)),
            elapsed: since(time.min(latest)),
            span: since(to),
            padding: 0.0,
        }
    }
}

impl LaserTimes {
    /// The same times, but near enough for their differences to fit 63 bits. Simulation's run from 0 or 1 to `u64::MAX`.
    #[must_use]
    pub fn without_overflow(&self) -> Self {
        let within_reach = |[first, second, third]: [u64; 3]| {
            let second = second.min(first.saturating_add(i64::MAX as u64));
            [first, second, third.min(second.saturating_add(i64::MAX as u64))]
        };
        Self { response: within_reach(self.response), drift: within_reach(self.drift) }
    }

    /// The places of `time` for the response, which stays constant after its last measurement, and for the drift.
    #[inline(always)]
    pub(super) fn places(&self, time: u64) -> [Place; 2] {
        [Place::of(time, &self.response, self.response[2]), Place::of(time, &self.drift, u64::MAX)]
    }
}

impl<F: Float> PlaceLanes<F> {
    /// The value there, on the straight line through the two points. It is not finite if their times are the same.
    #[inline(always)]
    pub(super) fn interpolate(self, values: [F; 3]) -> F {
        let later = self.later.gt(self.later.like(0.0));
        let (from, to) = (later.select(values[1], values[0]), later.select(values[2], values[1]));
        (self.elapsed / self.span).mul_add(to - from, from)
    }
}

/// The factor on the energy, and whether the measurements give one. Where they do not, it is 1.
#[inline(always)]
pub(super) fn correction<F: Float>(response: F, drift: F, reference: F, alpha: F) -> (F, F::Mask) {
    let (zero, one) = (alpha.like(0.0), alpha.like(1.0));
    let (response, drift) = (response / reference, drift / reference);
    let measured = response.is_finite() & drift.is_finite() & response.gt(zero);
    let plausible = drift.ge(one.like(DRIFT_RANGE.0)) & drift.le(one.like(DRIFT_RANGE.1));
    let drift = plausible.select(drift, one);
    let factor = one / (pow(response / drift, alpha) * drift);
    let usable = measured & factor.is_finite() & factor.ge(one.like(f32::MIN_POSITIVE));
    (usable.select(factor, one), usable)
}

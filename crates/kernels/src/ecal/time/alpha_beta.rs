//! The ratio method's first step: a time from every pair of samples, by an analytic pulse shape.
//!
//! A pulse that starts at `s` has the shape `(t - s)^α exp(-(t - s) / β)`, and peaks at `s + αβ`; times are in clocks.
//! So the ratio `R` of samples `i` and `j` fixes the start, `s = i - (j - i) / ((e^((j - i) / β) / R)^(1/α) - 1)`, and
//! the ratio's error gives that of the start. Each start is judged by the χ² of the whole pulse. The result is the
//! weighted mean of those within 1 of the best χ² per sample. Source: CMSSW's `EcalUncalibRecHitRatioMethodAlgo.h`
//! (stefanocolafranceschi/cmssw f2bdcf1feb10).

use bytemuck::{Pod, Zeroable};

use crate::ecal::SAMPLES;
use crate::lanes::{Float, Mask, record};
use crate::math::{exp, ln, pow};

const FEW_POINTS: usize = 5;
/// Samples of at most this many counts make no ratio.
pub(super) const MIN_COUNTS: f32 = 1.0;
/// How far a ratio stays from the two values that would put the start at infinity or on a sample.
const MARGIN: f32 = 0.001;
const ROUNDING: f32 = 0.289 * 0.289;
const RISE_TERMS: usize = 7;

const fn pairs_of(points: usize) -> usize {
    points * (points - 1) / 2
}

record! {
    #[in_lanes(ShapeLanes)]
    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C)]
    pub(super) struct Shape {
        alpha: f32,
        /// In clocks.
        beta: f32,
        /// `exp(-i / β)` for each sample.
        decay: [f32; SAMPLES],
        /// `u^α` for `u` from 1 on, as a polynomial in `√u`, the highest power's coefficient first. It takes the place of
        /// nine in ten of the method's powers.
        rise: [f32; RISE_TERMS],
    }
}

impl Shape {
    pub(super) fn new(alpha: f32, beta: f32) -> Self {
        // Interpolation at Chebyshev's nodes: Newton's divided differences, then multiplied out.
        const COSINES: [f32; RISE_TERMS] = [-0.975, -0.782, -0.434, 0.0, 0.434, 0.782, 0.975];
        let half_range = (Float::sqrt(SAMPLES as f32 - 1.0 + alpha * beta) - 1.0) / 2.0;
        let nodes = COSINES.map(|cosine| 1.0 + half_range * (1.0 + cosine));
        let mut differences = nodes.map(|root| f64::from(pow(root, 2.0 * alpha)));
        for order in 1..RISE_TERMS {
            for i in (order..RISE_TERMS).rev() {
                differences[i] =
                    (differences[i] - differences[i - 1]) / f64::from(nodes[i] - nodes[i - order]);
            }
        }
        let mut rise = [0.0; RISE_TERMS];
        for (node, difference) in nodes.into_iter().zip(differences).rev() {
            for i in 0..RISE_TERMS {
                rise[i] = rise.get(i + 1).unwrap_or(&difference) - f64::from(node) * rise[i];
            }
        }
        let decay = core::array::from_fn(|i| exp(-(i as f32) / beta));
        Self { alpha, beta, decay, rise: rise.map(|term| term as f32) }
    }
}

impl<F: Float> ShapeLanes<F> {
    /// `(i - start)^α` for the first sample after `start`, which the polynomial does not reach.
    #[inline(always)]
    fn first_rise(&self, start: F) -> F {
        pow(start.floor() + 1.0 - start, self.alpha)
    }

    /// Sample `i` of `pulse`.
    #[inline(always)]
    pub(super) fn point(&self, pulse: &Pulse<F>, i: usize) -> Point<F> {
        let counts = pulse.counts[i];
        Point { counts, variance: pulse.variance[i], time: counts.like(i as f32), decay: self.decay[i] }
    }
}

/// The samples of a channel per lane, without their pedestal, in counts at gain 12.
pub(super) struct Pulse<F> {
    /// 0 for a sample that is not used.
    pub counts: [F; SAMPLES],
    /// 0 for a sample that is not used.
    pub variance: [F; SAMPLES],
    /// The variance of the pedestal, over that of one sample.
    pub pedestal_share: F,
}

#[derive(Clone, Copy)]
pub(super) struct Point<F> {
    counts: F,
    variance: F,
    time: F,
    decay: F,
}

pub(super) struct Ratio<F: Float> {
    pub value: F,
    pub error: F,
    /// The value that a pulse from the distant past would give.
    limit: F,
    pub usable: F::Mask,
}

impl<F: Float> Ratio<F> {
    #[inline(always)]
    pub(super) fn of(early: &Point<F>, late: &Point<F>, pedestal_share: F) -> Self {
        let one = pedestal_share.like(1.0);
        let margin = pedestal_share.like(MARGIN);
        // A true division: counts are whole or half numbers, and their ratio is often exactly at a limit.
        let value = early.counts / late.counts;
        // The noise of the two samples, and that of the pedestal, which they share.
        let late_share = value.mul_add(value, (value - 1.0) * (value - 1.0) * pedestal_share);
        let error = late_share.mul_add(late.variance, early.variance + ROUNDING).sqrt() / late.counts;
        let limit = early.decay / late.decay;
        let positive = early.counts.at_most(late.counts).gt(one.like(MIN_COUNTS));
        let usable = positive & error.lt(one) & value.gt(margin) & value.lt(limit - margin);
        Self { value, error, limit, usable }
    }
}

/// The outcome. Its numbers mean nothing in the lanes without a pulse.
pub(super) struct Peak<F: Float> {
    /// Whether a pulse describes the samples better than a constant does.
    pub found: F::Mask,
    /// In clocks from sample 0.
    pub time: F,
    pub error: F,
    pub amplitude: F,
}

/// The sums of a least-squares fit of the amplitude, as far as they do not depend on the start.
struct Sums<F> {
    signal: [F; SAMPLES],
    norm: [F; SAMPLES],
    used: F,
    /// How much of the χ² a constant explains.
    constant: F,
}

impl<F: Float> Sums<F> {
    #[inline(always)]
    fn of(pulse: &Pulse<F>, shape: &ShapeLanes<F>) -> Self {
        let zero = shape.alpha.like(0.0);
        let one = shape.alpha.like(1.0);
        let mut sums = Self { signal: [zero; SAMPLES], norm: [zero; SAMPLES], used: zero, constant: zero };
        let mut weights = zero;
        let mut weighted = zero;
        for i in 0..SAMPLES {
            let used = pulse.variance[i].gt(zero);
            let weight = used.select(one / pulse.variance[i], zero);
            let signal = weight * pulse.counts[i];
            sums.signal[i] = signal * shape.decay[i];
            sums.norm[i] = weight * shape.decay[i] * shape.decay[i];
            sums.used += used.select(one, zero);
            weights += weight;
            weighted += signal;
        }
        sums.constant = weighted * weighted / weights;
        sums
    }

    /// Fits `c (i - start)^α exp(-i / β)` to the samples. Gives `c`, and how much of the χ² that explains.
    #[inline(always)]
    fn fit(&self, shape: &ShapeLanes<F>, start: F, first: F) -> (F, F) {
        let zero = start.like(0.0);
        let one = start.like(1.0);
        let mut signal = zero;
        let mut norm = zero;
        for i in 0..SAMPLES {
            let since = start.like(i as f32) - start;
            let root = since.abs().sqrt();
            let mut rise = shape.rise[0];
            for k in 1..RISE_TERMS {
                rise = rise.mul_add(root, shape.rise[k]);
            }
            let rise = since.gt(one).select(rise, since.gt(zero).select(first, zero));
            signal = rise.mul_add(self.signal[i], signal);
            norm = (rise * rise).mul_add(self.norm[i], norm);
        }
        let scale = norm.gt(zero).select(signal / norm, zero);
        (scale, scale * signal)
    }
}

/// Moves the samples that can make a ratio to the front of `points`, so that lanes with as many of them have as many
/// pairs, whichever samples they are. Returns the largest number in a lane; the others are filled with zeros.
#[inline(always)]
fn gather_points<F: Float>(
    pulse: &Pulse<F>,
    shape: &ShapeLanes<F>,
    points: &mut [Point<F>; SAMPLES],
) -> usize {
    let zero = shape.alpha.like(0.0);
    let one = shape.alpha.like(1.0);
    let mut count = zero;
    let mut place = [zero; SAMPLES];
    for i in 0..SAMPLES {
        let positive = pulse.counts[i].gt(zero.like(MIN_COUNTS));
        place[i] = positive.select(count, -one);
        count += positive.select(one, zero);
    }
    for slot in 0..SAMPLES {
        let wanted = zero.like(slot as f32);
        if !count.gt(wanted).any() {
            return slot;
        }
        let mut point = Point { counts: zero, variance: zero, time: zero, decay: one };
        for i in 0..SAMPLES {
            let here = place[i].equals(wanted);
            let sample = shape.point(pulse, i);
            point.counts = here.select(sample.counts, point.counts);
            point.variance = here.select(sample.variance, point.variance);
            point.time = here.select(sample.time, point.time);
            point.decay = here.select(sample.decay, point.decay);
        }
        points[slot] = point;
    }
    SAMPLES
}

/// Finds the peak, or nothing if no lane has a usable pair.
#[inline(always)]
pub(super) fn find_peak<F: Float>(pulse: &Pulse<F>, shape: &ShapeLanes<F>) -> Option<Peak<F>> {
    let zero = shape.alpha.like(0.0);
    let one = shape.alpha.like(1.0);
    let margin = zero.like(MARGIN);
    let inverse_alpha = one / shape.alpha;
    let to_peak = shape.alpha * shape.beta;
    let inverse_beta = one / shape.beta;
    let mut points = [shape.point(pulse, 0); SAMPLES];
    let count = gather_points(pulse, shape, &mut points);

    // Four numbers for each pair, whose meaning changes from step to step. Most digis have few pairs to clear.
    let mut few;
    let mut all;
    let candidates: &mut [[F; 4]] = if count <= FEW_POINTS {
        few = [[zero; 4]; pairs_of(FEW_POINTS)];
        &mut few
    } else {
        all = [[zero; 4]; pairs_of(SAMPLES)];
        &mut all
    };

    // Short loops and not one long one, so that the processor overlaps successive pairs. A pair that says nothing gets
    // a step of 0, and then a weight of 0.
    let mut pairs = 0;
    for late in 1..count.min(SAMPLES) {
        for early in 0..late {
            let early = &points[early];
            let late = &points[late];
            let ratio = Ratio::of(early, late, pulse.pedestal_share);
            let lowest = (ratio.value - ratio.error).at_least(margin);
            let highest = (ratio.value + ratio.error).at_most(ratio.limit - margin);
            candidates[pairs] =
                [lowest, highest, early.time, ratio.usable.select(late.time - early.time, zero)];
            pairs += usize::from(ratio.usable.any());
        }
    }
    if pairs == 0 {
        return None;
    }
    let candidates = &mut candidates[..pairs];
    for [lowest, highest, _, step] in &mut *candidates {
        let decay = *step * inverse_beta;
        *lowest = (decay - ln(*lowest)) * inverse_alpha;
        *highest = (decay - ln(*highest)) * inverse_alpha;
    }
    for candidate in &mut *candidates {
        let [lowest, highest, time, step] = *candidate;
        let shortest = step / (exp(lowest) - 1.0);
        let longest = step / (exp(highest) - 1.0);
        let start = time - (longest + shortest) * 0.5;
        let error = (longest - shortest) * 0.5;
        let usable = error.gt(zero) & start.gt(-to_peak);
        candidate[0] = usable.select(start, zero);
        candidate[1] = usable.select(one / (error * error), zero);
    }
    for [start, _, first, _] in &mut *candidates {
        *first = shape.first_rise(*start);
    }
    let sums = Sums::of(pulse, shape);
    let mut best = zero;
    for [start, weight, first, explained] in &mut *candidates {
        *explained = weight.gt(zero).select(sums.fit(shape, *start, *first).1, zero);
        best = explained.at_least(best);
    }

    let mut weights = zero;
    let mut weighted = zero;
    for &mut [start, weight, _, explained] in candidates {
        let weight = (best - explained).lt(sums.used).select(weight, zero);
        weights += weight;
        weighted = weight.mul_add(start, weighted);
    }
    let start = weights.gt(zero).select(weighted / weights, zero);
    let (scale, explained) = sums.fit(shape, start, shape.first_rise(start));
    let time = start + to_peak;
    Some(Peak {
        found: weights.gt(zero) & explained.gt(zero) & explained.ge(sums.constant),
        time,
        error: one / weights.sqrt(),
        amplitude: scale * exp(shape.alpha * ln(to_peak) - time / shape.beta),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_polynomial_follows_the_power() {
        for (alpha, beta) in [(1.138, 1.652), (1.89, 1.4), (1.0, 0.5), (1.25, 3.0), (3.0, 3.0)] {
            let shape = Shape::new(alpha, beta);
            for since in (100..900 + (100.0 * alpha * beta) as u32).map(|i| i as f32 / 100.0) {
                let rise = crate::math::polynomial(Float::sqrt(since), shape.rise);
                assert!(
                    (rise / f64::from(since).powf(alpha.into()) as f32 - 1.0).abs() < 1e-4,
                    "{alpha} {since} {rise}"
                );
            }
        }
    }
}

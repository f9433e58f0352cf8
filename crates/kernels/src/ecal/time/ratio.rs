//! The ratio method: a pulse's time from the ratios of its samples, which do not depend on its amplitude.
//!
//! A first time comes from [every pair of samples](super::alpha_beta) and an analytic pulse shape. For a large pulse
//! that shape is too rough, so the ratios of adjacent samples are turned into times by a polynomial that was fitted to
//! test-beam data. Between 5 and 10 times the noise, the result moves from the first time to the second. Last comes a
//! correction by amplitude. Source: CMSSW's `EcalUncalibRecHitRatioMethodAlgo.h` and
//! `EcalUncalibRecHitWorkerMultiFit.cc` (stefanocolafranceschi/cmssw f2bdcf1feb10).

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::alpha_beta::{Peak, Pulse, Ratio, SHAPE_WORDS, Shape, find_peak, shape_words};
use super::{CLOCK_NS, Time, Timing, code};
use crate::ecal::multifit::{Group, PEAK_SAMPLE, at_gain, has_gain, signal};
use crate::ecal::quality::NO_TIME;
use crate::ecal::{Gain, SAMPLES, Sample};
use crate::kernel::{In, Kernel, kernel};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::unroll;

/// The number of the polynomial's coefficients.
pub const POLYNOMIAL_TERMS: usize = 8;

/// The second sample is part of the pedestal if it is within this many times the noise of the first.
pub(super) const PEDESTAL_SIGMAS: f32 = 3.0;
/// In units of the noise: the amplitude from which the polynomial has a say, and that from which it alone has.
const BLEND: (f32, f32) = (5.0, 10.0);
/// CMSSW's error for no time, in clocks.
const NO_TIME_ERROR: f32 = 999.0;

/// The method's constants for the barrel or for the endcaps.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct RatioPart {
    shape: [f32; SHAPE_WORDS],
    polynomial: Polynomial,
    /// Bit `i` is set if sample `i` is used.
    samples: u32,
    /// 1 to leave out the sample before a gain switch.
    skips_slew: u32,
    /// What is added to the error in quadrature, in clocks.
    constant_term: f32,
}

/// The coefficients from the constant one up, then the lowest and the highest ratio that they hold for.
type Polynomial<F = f32> = [F; POLYNOMIAL_TERMS + 2];

impl RatioPart {
    /// `alpha_beta` gives the analytic shape. The polynomial with `coefficients` gives a sample's time less the peak's
    /// from its ratio to the next, within `limits`. `sample_mask` is CMSSW's, with sample 0 in bit 9.
    pub fn new(
        alpha_beta: [f32; 2],
        coefficients: [f32; POLYNOMIAL_TERMS],
        limits: [f32; 2],
        sample_mask: u16,
        skips_slew: bool,
        constant_term_ns: f32,
    ) -> Self {
        Self {
            shape: shape_words(alpha_beta[0], alpha_beta[1]),
            polynomial: core::array::from_fn(|i| *coefficients.get(i).unwrap_or(&limits[i % 2])),
            samples: u32::from(sample_mask).reverse_bits() >> (32 - SAMPLES),
            skips_slew: skips_slew.into(),
            constant_term: constant_term_ns / CLOCK_NS,
        }
    }
}

kernel! {
    /// Times each digi by the ratio method.
    pub struct RatioTime<'a> {
        /// The digis, and where their times go.
        pub timing: Timing<'a>,
        /// Each item's digi, from [`OrderRatioDigis`](super::OrderRatioDigis).
        pub order: In<'a, u32>,
        /// The barrel's and the endcaps'.
        pub parts: In<'a, RatioPart>,
        /// What to add to a barrel time: rising amplitudes, each with its shift in ns.
        pub barrel_bias: In<'a, [f32; 2]>,
        /// The same for the endcaps.
        pub endcap_bias: In<'a, [f32; 2]>,
    }
}

impl Kernel for RatioTime<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let mut first = items.start;
        while first < items.end {
            let mut digis = [0; MAX_WIDTH];
            for lane in 0..L::WIDTH {
                digis[lane] = self.order[(first + lane).min(items.end - 1)] as usize;
            }
            for item in first + L::WIDTH..items.end.min(first + 2 * L::WIDTH) {
                let next = self.order[item] as usize;
                self.timing.channels.prefetch_crystal(l, next);
                l.prefetch_all(&self.timing.fits[next]);
            }
            self.time(l, &digis);
            first += L::WIDTH;
        }
    }
}

impl RatioTime<'_> {
    #[inline(always)]
    fn time<L: Lanes>(&mut self, l: L, digis: &[usize; MAX_WIDTH]) {
        let channels = self.timing.channels;
        let [shape @ .., c0, c1, c2, c3, c4, c5, c6, c7, lowest, highest, samples, skips_slew, constant_term]: [L::F;
            32] = l.transpose_records(
            #[inline(always)]
            |lane| &self.parts[channels.crystal(digis[lane]).part as usize],
        );
        let shape = Shape::from_words(shape);
        let (pulse, peak_noise) =
            pulse(l, &Group::load(l, channels, digis), samples.to_bits(), skips_slew.to_bits());

        let (mut found, mut delay, mut error) = (l.mask(0), l.splat(0.0), l.splat(NO_TIME_ERROR));
        if let Some(peak) = find_peak(&pulse, &shape) {
            let polynomial = [c0, c1, c2, c3, c4, c5, c6, c7, lowest, highest];
            let refined = refine(&pulse, &shape, &polynomial, &peak, peak.amplitude / peak_noise);
            found = peak.found & refined.0.is_finite() & (refined.1 * refined.1).is_finite();
            (delay, error) =
                (found.select(refined.0 - PEAK_SAMPLE as f32, delay), found.select(refined.1, error));
        }
        let error = error.mul_add(error, constant_term * constant_term).sqrt();
        let (codes, missing) = (code::of_error(error), !found.bits());

        for lane in 0..L::WIDTH {
            let (digi, delay) = (digis[lane], delay.lane(lane));
            let table = if channels.crystal(digi).part == 0 { self.barrel_bias } else { self.endcap_bias };
            let time = Time {
                jitter: delay + bias(&table, self.timing.fits[digi].amplitude()) * (1.0 / CLOCK_NS),
                error: error.lane(lane),
                code: codes.lane(lane) as u8,
                quality: ((missing >> lane & 1) * NO_TIME) as u16,
                ..Time::default()
            };
            self.timing.store(digi, time, delay);
        }
    }
}

/// The samples to use, and the noise of the largest. The gain-12 pedestal is taken from the first one or two samples
/// where that is possible, which cancels slow noise.
#[inline(always)]
fn pulse<L: Lanes>(l: L, group: &Group<L>, samples: L::U, skips_slew: L::U) -> (Pulse<L::F>, L::F) {
    let (zero, one) = (l.splat(0.0), l.splat_u32(1));
    let mut wanted = [l.mask(0); SAMPLES];
    for i in 0..SAMPLES {
        wanted[i] = (samples >> i as u32 & 1).equals(one);
    }
    let first = (group.words[0] & u32::from(Sample::MAX_ADC)).to_float();
    let second = (group.words[1] & u32::from(Sample::MAX_ADC)).to_float();
    let has_first = wanted[0] & has_gain(group.words[0], Gain::X12);
    let agrees = (second - first).abs().lt(group.noise[0] * PEDESTAL_SIGMAS);
    let has_both = has_first & wanted[1] & has_gain(group.words[1], Gain::X12) & agrees;
    let mut pedestals = group.pedestals;
    pedestals[0] = has_both.select((first + second) * 0.5, has_first.select(first, pedestals[0]));

    let pedestal_share = has_both.select(l.splat(0.5), l.splat(1.0));
    let mut pulse = Pulse { counts: [zero; SAMPLES], variance: [zero; SAMPLES], pedestal_share };
    let noises = [group.noise[0], group.noise[1] * group.gains[1], group.noise[2] * group.gains[2]];
    let (mut largest, mut peak_noise) = (l.splat(f32::MIN), zero);
    for i in 0..SAMPLES {
        let (counts, noise) =
            (signal(group.words[i], pedestals, group.gains), at_gain(group.words[i], noises));
        let mut used = wanted[i] & noise.gt(zero);
        let is_largest = used & counts.gt(largest);
        (largest, peak_noise) = (is_largest.select(counts, largest), is_largest.select(noise, peak_noise));
        if let Some(&next_wanted) = wanted.get(i + 1) {
            used &= !(next_wanted & skips_slew.equals(one) & super::switches_after(group, i));
        }
        pulse.counts[i] = used.select(counts, zero);
        pulse.variance[i] = used.select(noise * noise, zero);
    }
    (pulse, peak_noise)
}

/// The peak's time and its error, with the polynomial's share. `size` is the amplitude in units of the noise.
#[inline(always)]
fn refine<F: Float>(
    pulse: &Pulse<F>,
    shape: &Shape<F>,
    polynomial: &Polynomial<F>,
    peak: &Peak<F>,
    size: F,
) -> (F, F) {
    let (zero, one) = (size.like(0.0), size.like(1.0));
    let large = peak.found & size.gt(size.like(BLEND.0));
    if !large.any() {
        return (peak.time, peak.error);
    }
    let [coefficients @ .., lowest, highest] = *polynomial;
    let (mut weights, mut weighted) = (zero, zero);
    unroll!(I in 0..SAMPLES - 1 => {
        let ratio = Ratio::of(&shape.point(pulse, I), &shape.point(pulse, I + 1), pulse.pedestal_share);
        let (mut after_peak, mut slope) = (coefficients[POLYNOMIAL_TERMS - 1], zero);
        for k in (0..POLYNOMIAL_TERMS - 1).rev() {
            slope = slope.mul_add(ratio.value, after_peak);
            after_peak = after_peak.mul_add(ratio.value, coefficients[k]);
        }
        let variance = (ratio.error * slope) * (ratio.error * slope);
        let usable = ratio.usable & ratio.value.ge(lowest) & ratio.value.le(highest) & variance.gt(zero);
        let weight = one / variance;
        weights = usable.select(weights + weight, weights);
        weighted = usable.select(weight.mul_add(zero.like(I as f32) - after_peak, weighted), weighted);
    });
    let share = ((size - BLEND.0) / (BLEND.1 - BLEND.0)).at_most(one);
    let time = (weighted / weights).mul_add(share, peak.time * (one - share));
    let error = share / weights.sqrt() + peak.error * (one - share);
    let refined = large & weights.gt(zero);
    (refined.select(time, peak.time), refined.select(error, peak.error))
}

/// The table's shift at `amplitude`: interpolated, and constant beyond its ends.
#[inline(always)]
fn bias(table: &[[f32; 2]], amplitude: f32) -> f32 {
    let Some(&[smallest, first_shift]) = table.first() else { return 0.0 };
    if amplitude <= smallest {
        return first_shift;
    }
    let above = table.partition_point(|point| point[0] < amplitude).max(1);
    let [from, from_shift] = table[above - 1];
    match table.get(above) {
        Some(&[to, to_shift]) => from_shift + (to_shift - from_shift) * (amplitude - from) / (to - from),
        None => from_shift,
    }
}

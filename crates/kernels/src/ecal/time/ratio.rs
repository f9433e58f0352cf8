//! The ratio method: a pulse's time from the ratios of its samples, which do not depend on its amplitude.
//!
//! A first time comes from [every pair of samples](super::alpha_beta) and an analytic pulse shape. For a large pulse
//! that shape is too rough, so the ratios of adjacent samples are turned into times by a polynomial that was fitted to
//! test-beam data. Between 5 and 10 times the noise, the result moves from the first time to the second. Last comes a
//! correction by amplitude. Source: CMSSW's `EcalUncalibRecHitRatioMethodAlgo.h` and
//! `EcalUncalibRecHitWorkerMultiFit.cc` (stefanocolafranceschi/cmssw f2bdcf1feb10).

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::alpha_beta::{Peak, Pulse, Ratio, Shape, find_peak};
use super::{CLOCK_NS, Time, Timing, code};
use crate::ecal::multifit::{Digis, PEAK_SAMPLE, at_gain, has_gain};
use crate::ecal::quality::NO_TIME;
use crate::ecal::{Gain, SAMPLES, Sample};
use crate::kernel::{In, Kernel, kernel};
use crate::lanes::{Bits, Float, Lanes, Mask, record};
use crate::unroll;
use crate::worklist::{Group, Worklist};

pub const POLYNOMIAL_TERMS: usize = 8;

/// The second sample is part of the pedestal if it is within this many times the noise of the first.
pub(super) const PEDESTAL_SIGMAS: f32 = 3.0;
/// In units of the noise: the amplitude from which the polynomial has a say, and that from which it alone has.
const BLEND: (f32, f32) = (5.0, 10.0);
/// CMSSW's error for no time, in clocks.
const NO_TIME_ERROR: f32 = 999.0;

record! {
    #[in_lanes(RatioPartLanes)]
    /// The method's constants for the barrel or for the endcaps.
    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub struct RatioPart {
        shape: Shape,
        /// The polynomial, from its constant term up.
        coefficients: [f32; POLYNOMIAL_TERMS],
        /// The lowest and the highest ratio that it holds for.
        limits: [f32; 2],
        /// Bit `i` is set if sample `i` is used.
        samples: u32,
        /// 1 to leave out the sample before a gain switch.
        skips_slew: u32,
        /// What is added to the error in quadrature, in clocks.
        constant_term: f32,
    }
}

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
            shape: Shape::new(alpha_beta[0], alpha_beta[1]),
            coefficients,
            limits,
            samples: u32::from(sample_mask).reverse_bits() >> (32 - SAMPLES),
            skips_slew: skips_slew.into(),
            constant_term: constant_term_ns / CLOCK_NS,
        }
    }
}

kernel! {
    pub struct RatioTime<'a> {
        pub timing: Timing<'a>,
        /// Each item's digi, in the order of the bins of [`CountRatioDigis`](super::CountRatioDigis).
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
    fn run<L: Lanes>(&mut self, l: L, mut items: Range<usize>) {
        let worklist = Worklist { digis: self.order, ..Worklist::default() };
        while let Some(group) = worklist.take_group(l, &mut items) {
            for digi in group.ahead(1) {
                self.timing.channels.prefetch_crystal(l, digi);
                l.prefetch_all(&self.timing.fits[digi]);
            }
            self.time(l, &group);
        }
    }
}

impl RatioTime<'_> {
    #[inline(always)]
    fn time<L: Lanes>(&mut self, l: L, group: &Group<L>) {
        let channels = self.timing.channels;
        let part =
            RatioPartLanes::load(l, |lane| &self.parts[channels.crystal(group.digis[lane]).part as usize]);
        let (pulse, peak_noise) = pulse(l, &Digis::load(l, channels, group), &part);

        let mut found = l.mask(0);
        let mut delay = l.splat(0.0);
        let mut error = l.splat(NO_TIME_ERROR);
        if let Some(peak) = find_peak(&pulse, &part.shape) {
            let (time, time_error) = refine(&pulse, &part, &peak, peak.amplitude / peak_noise);
            found = peak.found & time.is_finite() & (time_error * time_error).is_finite();
            delay = found.select(time - PEAK_SAMPLE as f32, delay);
            error = found.select(time_error, error);
        }
        let error = error.mul_add(error, part.constant_term * part.constant_term).sqrt();
        let codes = code::of_error(error);
        let quality = found.select(l.splat_u32(0), l.splat_u32(NO_TIME));

        for (lane, digi) in group.each(group.lanes) {
            let delay = delay.lane(lane);
            let table = if channels.crystal(digi).part == 0 { self.barrel_bias } else { self.endcap_bias };
            let time = Time {
                jitter: delay + bias(&table, self.timing.fits[digi].amplitude()) * (1.0 / CLOCK_NS),
                error: error.lane(lane),
                code: codes.lane(lane) as u8,
                quality: quality.lane(lane) as u16,
                ..Time::default()
            };
            self.timing.store(digi, time, delay);
        }
    }
}

/// The samples to use, and the noise of the largest. The gain-12 pedestal is taken from the first one or two samples
/// where that is possible, which cancels slow noise.
#[inline(always)]
fn pulse<L: Lanes>(l: L, digis: &Digis<L>, part: &RatioPartLanes<L::F>) -> (Pulse<L::F>, L::F) {
    let zero = l.splat(0.0);
    let Digis { words, crystal } = digis;
    let mut wanted = [l.mask(0); SAMPLES];
    for i in 0..SAMPLES {
        wanted[i] = part.samples.has(1 << i);
    }
    let first = (words[0] & u32::from(Sample::MAX_ADC)).to_float();
    let second = (words[1] & u32::from(Sample::MAX_ADC)).to_float();
    let has_first = wanted[0] & has_gain(words[0], Gain::X12);
    let agrees = (second - first).abs().lt(crystal.noise[0] * PEDESTAL_SIGMAS);
    let has_both = has_first & wanted[1] & has_gain(words[1], Gain::X12) & agrees;
    let pedestal = has_both.select((first + second) * 0.5, has_first.select(first, crystal.pedestals[0]));

    let pedestal_share = has_both.select(l.splat(0.5), l.splat(1.0));
    let mut pulse = Pulse { counts: digis.samples(pedestal), variance: [zero; SAMPLES], pedestal_share };
    let noises = [crystal.noise[0], crystal.noise[1] * crystal.gains[1], crystal.noise[2] * crystal.gains[2]];
    let mut largest = l.splat(f32::MIN);
    let mut peak_noise = zero;
    for i in 0..SAMPLES {
        let counts = pulse.counts[i];
        let noise = at_gain(words[i], noises);
        let mut used = wanted[i] & noise.gt(zero);
        let is_largest = used & counts.gt(largest);
        largest = is_largest.select(counts, largest);
        peak_noise = is_largest.select(noise, peak_noise);
        if let Some(&next_wanted) = wanted.get(i + 1) {
            used &= !(next_wanted & part.skips_slew.has(1) & super::switches_after(digis, i));
        }
        pulse.counts[i] = used.select(counts, zero);
        pulse.variance[i] = used.select(noise * noise, zero);
    }
    (pulse, peak_noise)
}

/// The peak's time and its error, with the polynomial's share. `size` is the amplitude in units of the noise.
#[inline(always)]
fn refine<F: Float>(pulse: &Pulse<F>, part: &RatioPartLanes<F>, peak: &Peak<F>, size: F) -> (F, F) {
    let zero = size.like(0.0);
    let one = size.like(1.0);
    let large = peak.found & size.gt(size.like(BLEND.0));
    if !large.any() {
        return (peak.time, peak.error);
    }
    let RatioPartLanes { shape, coefficients, limits: [lowest, highest], .. } = *part;
    let mut weights = zero;
    let mut weighted = zero;
    unroll!(I in 0..SAMPLES - 1 => {
        let ratio = Ratio::of(&shape.point(pulse, I), &shape.point(pulse, I + 1), pulse.pedestal_share);
        let mut after_peak = coefficients[POLYNOMIAL_TERMS - 1];
        let mut slope = zero;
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

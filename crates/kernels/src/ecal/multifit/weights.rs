//! The weights method: an amplitude that needs no pedestal.
//!
//! Three samples before the pulse and five on it are fitted, all with the same weight, with a level and the in-time
//! template `f`. The amplitude is then a weighted sum of the samples `y`:
//!
//! ```text
//! a = Σ w_i y_i      w_i = (f_i − <f>) / Σ (f_k − <f>)²      σ² = Σ w_i w_k C_noise,ik
//! ```
//!
//! The weights add up to 0, so the pedestal drops out, and noise gives amplitudes of either sign. Pile-up from other
//! crossings is not told from the signal.
//!
//! CMS used this in Run 1. Sources: P. Adzic et al., "Reconstruction of the signal amplitude of the CMS electromagnetic
//! calorimeter"; CMSSW's `EcalUncalibRecHitRecWeightsAlgo.h` and `ampWeights_CMS.txt` (francescobrivio/BeamSpot
//! 55ed5498ff47), and `ComputeWeights.cc` (ahlinist/cmssw 0bf54dfdcecd).

use core::ops::Range;

use super::{Channels, Digis, Fit, IN_TIME, PEAK_SAMPLE, at_gain};
use crate::ecal::SAMPLES;
use crate::ecal::quality::VALUE_REPLACED;
use crate::kernel::{Kernel, Out, kernel};
use crate::lanes::{Float, Lanes, Mask};
use crate::worklist::{Group, Worklist};

/// The samples that count. Sample 3 is at the foot of the pulse, where the template is least certain.
const USED: [usize; 8] = [0, 1, 2, 4, 5, 6, 7, 8];

kernel! {
    /// Gives their amplitudes to the digis that [`StartMultifit`](super::StartMultifit) left to the weights.
    pub struct Weights<'a> {
        pub channels: Channels<'a>,
        /// One for each digi.
        pub fits: Out<'a, Fit>,
        /// 1 to compute the amplitude's error.
        pub with_error: u32,
    }
}

impl Kernel for Weights<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, mut items: Range<usize>) {
        let channels = self.channels;
        while let Some(group) = Worklist::default().take_group(l, &mut items) {
            for digi in group.ahead(1) {
                channels.prefetch_crystal(l, digi);
            }
            let takes_weights = |digi| channels.part_of(digi).takes_weights(channels.crystal(digi));
            let wanted = group.lanes
                & group.lanes_where(l, |digi| takes_weights(digi) && channels.frames[digi].has_one_gain());
            if wanted.any() {
                self.weigh(l, &group, wanted);
            }
        }
    }
}

impl Weights<'_> {
    #[inline(always)]
    fn weigh<L: Lanes>(&mut self, l: L, group: &Group<L>, wanted: L::M) {
        let digis = Digis::load(l, self.channels, group);
        let samples = digis.samples(digis.crystal.pedestals[0]);
        let pulse = digis.pulse(l, IN_TIME);
        let weights = weights(&pulse);
        let level = mean(&samples);
        let mut amplitude = l.splat(0.0);
        for i in USED {
            // Without the level, the rounding of the weights would let a part of the pedestal through.
            amplitude = weights[i].mul_add(samples[i] - level, amplitude);
        }
        let gain = at_gain(digis.words[PEAK_SAMPLE], digis.crystal.gains);
        let pedestal_shift = (level - amplitude * mean(&pulse)) / gain;
        let mut error = l.splat(0.0);
        if self.with_error != 0 {
            let noise = digis.noise_at_peak(l, self.channels, group, l.mask(0));
            error = variance(&weights, &noise).at_least(error).sqrt();
        }

        let finite = (amplitude + pedestal_shift + error).is_finite();
        for (lane, digi) in group.each(wanted & finite) {
            let fit = &mut self.fits[digi];
            fit.amplitudes[IN_TIME] = amplitude.lane(lane);
            fit.error = error.lane(lane);
            fit.pedestal += pedestal_shift.lane(lane);
        }
        for (_, digi) in group.each(wanted & !finite) {
            self.fits[digi].quality |= VALUE_REPLACED;
        }
    }
}

#[inline(always)]
fn mean<F: Float>(values: &[F; SAMPLES]) -> F {
    let mut sum = values[0].like(0.0);
    for i in USED {
        sum += values[i];
    }
    sum / USED.len() as f32
}

/// The weight of each sample, given what a pulse of amplitude 1 adds to it.
#[inline(always)]
fn weights<F: Float>(pulse: &[F; SAMPLES]) -> [F; SAMPLES] {
    let level = mean(pulse);
    let mut squares = level.like(0.0);
    let mut weights = [level.like(0.0); SAMPLES];
    for i in USED {
        weights[i] = pulse[i] - level;
        squares = weights[i].mul_add(weights[i], squares);
    }
    for i in USED {
        weights[i] = weights[i] / squares;
    }
    weights
}

/// The variance of the weighted sum, given the covariance of two samples by their distance.
#[inline(always)]
fn variance<F: Float>(weights: &[F; SAMPLES], noise: &[F; SAMPLES]) -> F {
    let mut sum = noise[0].like(0.0);
    for distance in 0..SAMPLES {
        let mut products = sum.like(0.0);
        for i in distance..SAMPLES {
            products = weights[i].mul_add(weights[i - distance], products);
        }
        let both_ways = if distance == 0 { products } else { products + products };
        sum = both_ways.mul_add(noise[distance], sum);
    }
    sum
}

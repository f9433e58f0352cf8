//! HO, and HF with QIE8: the energy is the sum of a few samples, corrected for containment.
//!
//! The time comes from the largest of them and its neighbours. Their centre of gravity moves with the pulse, but not
//! evenly, so a table turns it into ns. The tables are those of CMSSW's
//! `RecoLocalCalo/HcalRecAlgos/src/HcalSimpleRecAlgo.cc` (cms-sw/cmssw 60c85eb595d5; HO's, cmssw-cvs 9f3f934c50a3).

use core::ops::Range;

use super::channel::{Admitted, Channel, Input};
use super::hit::{Hit, flags, quality};
use super::qie::Scale;
use super::slew::Slew;
use super::{SAMPLE_NS, containment};
use crate::fault::Log;
use crate::kernel::{Kernel, Out, kernel};
use crate::lanes::{Float, Lanes, One};
use crate::math::exp;

/// HO's times, for centres of gravity from half a sample before the largest one to half a sample after.
#[rustfmt::skip]
#[allow(clippy::approx_constant, reason = "measured values")]
static OUTER_NS: [f32; 61] = [
    -5.44, -4.8425, -4.265, -3.71, -3.18, -2.6625, -2.1725, -1.69, -1.23, -0.78, -0.3425, 0.0825,
    0.5025, 0.905, 1.305, 1.695, 2.0775, 2.4575, 2.825, 3.1925, 3.5575, 3.9175, 4.275, 4.63,
    4.985, 5.3375, 5.695, 6.05, 6.405, 6.77, 7.135, 7.5, 7.8825, 8.265, 8.66, 9.07,
    9.4825, 9.9275, 10.3775, 10.875, 11.38, 11.9525, 12.55, 13.2275, 13.985, 14.815, 15.715, 16.6375,
    17.5375, 18.385, 19.165, 19.8975, 20.5925, 21.2425, 21.8525, 22.445, 22.995, 23.5325, 24.0375, 24.5325,
    25.0,
];

/// The same for HF.
#[rustfmt::skip]
static FORWARD_NS: [f32; 101] = [
    0.0025, 0.045, 0.0875, 0.13, 0.1725, 0.215, 0.26, 0.3025, 0.345, 0.3875, 0.4275, 0.46,
    0.4925, 0.525, 0.5575, 0.59, 0.6225, 0.655, 0.6875, 0.72, 0.7525, 0.785, 0.8175, 0.85,
    0.8825, 0.915, 0.955, 0.9925, 1.0325, 1.07, 1.1075, 1.1475, 1.185, 1.225, 1.2625, 1.3,
    1.34, 1.3775, 1.4175, 1.4875, 1.5575, 1.6275, 1.6975, 1.7675, 1.8375, 1.9075, 2.0675, 2.2325,
    2.4, 2.8225, 3.81, 6.905, 8.9925, 10.5, 11.6825, 12.6625, 13.5025, 14.2375, 14.8975, 15.49,
    16.0325, 16.5325, 17.0, 17.44, 17.8525, 18.24, 18.61, 18.9675, 19.305, 19.63, 19.945, 20.245,
    20.54, 20.8225, 21.0975, 21.37, 21.6275, 21.885, 22.13, 22.3725, 22.6025, 22.83, 23.0425, 23.245,
    23.4425, 23.61, 23.7775, 23.935, 24.055, 24.1725, 24.29, 24.4075, 24.4825, 24.555, 24.625, 24.6975,
    24.77, 24.84, 24.9125, 24.955, 24.9975,
];

pub(super) trait Timing {
    /// The time in ns from the start of the largest sample, given its energy and those of its neighbours.
    fn within_sample(before: f32, peak: f32, after: f32) -> f32;
    /// The time slew in ns for a charge in fC.
    fn slew(charge: f32) -> f32;
}

/// HO's pulses are long, so all three samples count.
struct Outer;

impl Timing for Outer {
    #[inline(always)]
    fn within_sample(before: f32, peak: f32, after: f32) -> f32 {
        let floor = before.at_most(peak).at_most(after).at_most(0.0);
        let (before, peak, after) = (before - floor, peak - floor, after - floor);
        interpolate(&OUTER_NS, ratio(peak + 2.0 * after, before + peak + after).unwrap_or(0.0))
    }

    #[inline(always)]
    fn slew(charge: f32) -> f32 {
        Slew::SLOW.delay(charge)
    }
}

/// HF's pulses are shorter than a sample, so only the larger neighbour counts.
pub(super) struct Forward;

impl Timing for Forward {
    #[inline(always)]
    fn within_sample(before: f32, peak: f32, after: f32) -> f32 {
        let floor = before.at_most(after).at_most(0.0);
        let (before, peak, after) = (before - floor, peak - floor, after - floor);
        let centre = if before > after {
            ratio(peak, before + peak)
        } else {
            ratio(after, peak + after).map(|x| 1.0 + x)
        };
        interpolate(&FORWARD_NS, centre.unwrap_or(0.0))
    }

    #[inline(always)]
    fn slew(charge: f32) -> f32 {
        if charge > 0.0 {
            exp(0.337681 - 5.94689e-4 * charge) + exp(2.44628 - 1.34888e-2 * charge)
        } else {
            0.0
        }
    }
}

#[inline(always)]
fn ratio(part: f32, whole: f32) -> Option<f32> {
    (whole != 0.0).then(|| part / whole)
}

/// The time for a centre of gravity, counted in samples from the one before the peak. Like CMSSW, this continues the
/// table by less than one step below its start.
#[inline(always)]
fn interpolate<const N: usize>(table: &[f32; N], centre: f32) -> f32 {
    let steps = (N - 1) as f32 * (centre - 0.5);
    if steps >= (N - 1) as f32 {
        table[N - 1]
    } else if steps > -1.0 {
        let index = (steps as usize).min(N - 2);
        table[index] + (table[index + 1] - table[index]) * (steps - index as f32)
    } else {
        table[0]
    }
}

/// The hit of a QIE8 frame, and the charge in fC that was added up.
#[inline(always)]
pub(super) fn add_samples<T: Timing>(digi: &Admitted, curves: &[[f32; 2]]) -> (Hit, f32) {
    let Admitted { channel, frame, soi, .. } = *digi;
    let first = if channel.first_sample == Channel::FROM_FRAME { soi } else { channel.first_sample.into() };
    let (length, end) = (frame.samples(), first + usize::from(channel.summed_samples));
    let mut hit = Hit::new(digi.flags, false);
    hit.quality |= if end > length { quality::UNUSUAL_WINDOW } else { 0 };

    let (mut charge, mut energy, mut previous) = (0.0, 0.0, 0.0);
    let (mut peak, mut before, mut largest, mut after) = (0, 0.0, f32::MIN, 0.0);
    for k in 0..length {
        let (sample, is_added) = (frame.sample(k), first <= k && k < end);
        if sample.adc == Scale::SevenBit.max_adc() {
            hit.flags = flags::ADC_SATURATION;
            hit.quality |= if is_added { quality::SATURATED } else { 0 };
        }
        let signal = channel.signal(Scale::SevenBit, sample);
        let own = signal * channel.gain(sample);
        if k == peak + 1 {
            after = own;
        }
        if is_added {
            (charge, energy) = (charge + signal, energy + own);
            if own > largest {
                (peak, before, largest) = (k, previous, own);
            }
        }
        previous = own;
    }
    let containment = containment::factor(One, curves, |_| channel.containment, charge);
    hit.energy = hit.finite(energy * containment);

    if peak > 0 && peak + 1 < length {
        let within = T::within_sample(before, largest, after);
        let slew = if channel.corrects_slew == 1 { T::slew(charge) } else { 0.0 };
        hit.time =
            hit.finite(SAMPLE_NS * (peak as f32 - soi as f32) + within - slew - channel.time_correction);
    }
    let charge = hit.finite(charge);
    (hit, charge)
}

kernel! {
    pub struct HoHits<'a> {
        /// The digis, which are the items.
        pub input: Input<'a>,
        /// The [`flags`] that a hit may have.
        pub allowed_flags: u32,
        /// For each digi, 1 if it has a hit and 0 if not.
        pub kept: Out<'a, u32>,
        /// For each digi, its hit or zeros.
        pub hits: Out<'a, Hit>,
        pub log: Log<'a>,
    }
}

impl Kernel for HoHits<'_> {
    // Only for the prefetching.
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for i in items {
            self.input.prefetch(l, i);
            let admitted = self.input.admit(&mut self.log, i);
            self.kept[i] = u32::from(admitted.is_ok());
            self.hits[i] = match admitted {
                Ok(digi) => {
                    let (hit, _) = add_samples::<Outer>(&digi, &self.input.constants.containment);
                    Hit { flags: hit.flags & self.allowed_flags, ..hit }
                }
                Err(_) => Hit::default(),
            };
        }
    }
}

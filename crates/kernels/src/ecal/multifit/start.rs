//! The first look at each digi: its flags, and either its amplitude or where its fit starts.

use core::ops::Range;

use super::constants::at_gain;
use super::{Channels, Crystal, Fit, IN_TIME, Options, PEAK_SAMPLE, Part, TEMPLATE_PEAK};
use crate::ecal::flags::uncalibrated::{GAIN_1, GAIN_6, SATURATED};
use crate::ecal::quality::{NOT_CONVERGED, NOT_FITTED, STUCK_GAIN, VALUE_REPLACED};
use crate::ecal::{Frame, Gain, SAMPLES, Sample};
use crate::kernel::{Kernel, Out, kernel};
use crate::lanes::{Float, Lanes};

/// The amplitude of a pulse that saturates at its peak and not before: the whole range, at a nominal gain ratio of 12.
pub const SATURATED_AMPLITUDE: f32 = 12.0 * Sample::MAX_ADC as f32;

/// The digis that are started in the time that memory takes to answer.
pub(crate) const LOOK_AHEAD: usize = 32;

kernel! {
    /// Writes a [`Fit`] for each digi. Those that are yet to be fitted have the quality [`NOT_CONVERGED`], and those
    /// that are left to the [`Weights`](super::Weights) have no amplitude yet.
    pub struct StartMultifit<'a> {
        pub channels: Channels<'a>,
        /// One for each digi.
        pub fits: Out<'a, Fit>,
    }
}

impl Kernel for StartMultifit<'_> {
    // Only for the prefetching.
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, digis: Range<usize>) {
        for digi in digis {
            self.channels.prefetch_crystal(l, digi + LOOK_AHEAD);
            let crystal = *self.channels.crystal(digi);
            self.fits[digi] = start(self.channels.frames[digi], &crystal, self.channels.part_of(digi));
        }
    }
}

#[inline(always)]
fn start(frame: Frame, crystal: &Crystal, part: &Part) -> Fit {
    let flags = if frame.is_all_gain12() { 0 } else { gain_flags(frame, SAMPLES) };
    let peak = crystal.signal(frame.0[PEAK_SAMPLE]);
    let pedestal = at_gain(u32::from(frame.0[PEAK_SAMPLE].0), crystal.pedestals);
    let mut fit = Fit { pedestal, flags, ..Fit::NONE };
    let takes_weights = part.takes_weights(crystal);

    let amplitude = if flags & SATURATED != 0 {
        fit.pedestal = 0.0;
        let from_peak =
            gain_flags(frame, PEAK_SAMPLE) & SATURATED == 0 && frame.0[PEAK_SAMPLE].gain() == Gain::Saturated;
        if from_peak { SATURATED_AMPLITUDE } else { peak }
    } else if takes_weights && frame.has_one_gain() {
        0.0
    } else if flags != 0 && (takes_weights || part.has(Options::MAX_SAMPLE)) {
        // Each gain has its own pedestal, so the weights cannot cancel them. CMSSW's are 1 for the peak sample here, and
        // 0 for the others (`ampWeightsAfterGainSwitch_CMS.txt`, francescobrivio/BeamSpot 55ed5498ff47).
        peak / crystal.template[TEMPLATE_PEAK]
    } else if crystal.noise[0] > 0.0 {
        fit.quality = NOT_CONVERGED;
        fit.offset = if part.fits_pedestal(frame) { pedestal.at_least(0.0) } else { 0.0 };
        peak.at_least(0.0)
    } else {
        0.0
    };

    if amplitude.is_finite() {
        fit.amplitudes[IN_TIME] = amplitude;
    } else {
        fit.quality = NOT_FITTED | VALUE_REPLACED;
    }
    if flags != 0 && frame.is_stuck_in_low_gain() {
        fit.quality |= STUCK_GAIN;
    }
    fit
}

/// The flags for the gains of the first `samples` samples.
#[inline(always)]
fn gain_flags(frame: Frame, samples: usize) -> u32 {
    let mut flags = 0;
    for i in 0..samples {
        flags |= match frame.0[i].gain() {
            Gain::X12 => 0,
            Gain::X6 => GAIN_6,
            Gain::X1 => GAIN_1,
            Gain::Saturated => SATURATED,
        };
    }
    flags
}

//! HB and HE: from a frame to the charges that are fitted, and their noise.
//!
//! A window of 8 samples is cut out, with the sample of interest (SOI) as its fourth if the frame allows. Then
//!
//! ```text
//! charge   = (decoded - pedestal) x saturation factor - dark charge
//! variance = (ADC step)² / 12 + (pedestal width)² + charge x (charge of a photoelectron)
//! ```
//!
//! where the last term counts only for a charge above the width. A SiPM's pixels fire once per pulse, so its response
//! falls as more of them do. The factor that undoes this comes from the three samples that begin with the SOI.

use core::array::from_fn;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::channel::{Admitted, Channel, Input};
use super::fault::HcalKind;
use super::frame::{Frame, Sample};
use super::hit::{Hit, NO_VALUE, quality};
use super::method0;
use super::qie::Scale;
use crate::fault::Log;
use crate::kernel::{Kernel, Out};
use crate::lanes::{Float, Lanes};
use crate::math::polynomial;
use crate::worklist::Backlog;

/// The number of samples that are fitted.
pub const SAMPLES: usize = 8;
/// Where the sample of interest belongs among them.
pub const USUAL_SOI: usize = 3;
/// The samples that the SiPM's saturation is taken from.
const SATURATION_SAMPLES: usize = 3;
/// The variance of a sample past the end of a short frame: so large that it has no say in the fit.
const ABSENT_VARIANCE: f32 = 1e18;
/// CMSSW's code for the TDC time of a chip that has no TDC.
const NO_TDC: f32 = -120.0;

/// What MAHI fits.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Window {
    /// In fC.
    pub charges: [f32; SAMPLES],
    /// The variance of each charge, in fC².
    pub variances: [f32; SAMPLES],
    /// Each sample's covariance with the one before. The first has none, and holds what is added to every element.
    pub couplings: [f32; SAMPLES],
    /// The gain of the first sample, which CMSSW uses for the fitted charge.
    pub gain: f32,
    /// The index of the sample of interest.
    pub soi: u32,
    /// The channel's [`Channel::pulse`].
    pub pulse: u32,
    /// The index of the first sample in the frame.
    pub first_sample: u32,
}

/// A hit of HB or HE.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct HbheHit {
    /// MAHI's energy and time.
    pub hit: Hit,
    /// MAHI's χ².
    pub chi2: f32,
    /// The energy of Method 0, in GeV.
    pub raw_energy: f32,
    /// The time of Method 0, in ns.
    pub raw_time: f32,
    /// The TDC time of the sample of interest, in ns.
    pub tdc_time: f32,
}

/// Makes each digi's window and Method 0, and lists the digis that are to be fitted.
#[repr(C)]
pub struct HbheCharges<'a> {
    /// The digis, which are the items.
    pub input: Input<'a>,
    /// The energy in GeV that the sample of interest must exceed for a fit.
    pub fit_threshold: f32,
    /// How many samples after the sample of interest Method 0 begins.
    pub method0_shift: i32,
    /// For each digi, 1 if it has a hit and 0 if not.
    pub kept: Out<'a, u32>,
    /// For each digi that has a hit.
    pub windows: Out<'a, Window>,
    /// For each digi that has a hit. It is complete unless the digi is to be fitted.
    pub hits: Out<'a, HbheHit>,
    /// Takes the digis that are to be fitted.
    pub to_fit: Backlog<'a>,
    /// Where faults go.
    pub log: Log<'a>,
}

impl Kernel for HbheCharges<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for i in items {
            let admitted = self.input.admit(l, &mut self.log, i);
            self.kept[i] = u32::from(admitted.is_ok());
            if let Ok(digi) = admitted {
                self.reconstruct(l, i, &digi);
            }
        }
    }
}

impl HbheCharges<'_> {
    #[inline(always)]
    fn reconstruct<L: Lanes>(&mut self, l: L, i: usize, digi: &Admitted) {
        let (channel, length) = (digi.channel, digi.frame.samples());
        let first = digi.soi.saturating_sub(USUAL_SOI).min(length.saturating_sub(SAMPLES));
        let (soi, length) = (digi.soi - first, length.min(SAMPLES));
        let (scale, samples, tdc_time) = match digi.frame {
            Frame::Qie11(frame) => {
                (Scale::EightBit, from_fn(|k| frame.sample(first + k)), frame.sample(digi.soi).tdc_time())
            }
            frame => (Scale::SevenBit, from_fn(|k| frame.sample(first + k)), NO_TDC),
        };
        let window =
            Window { first_sample: first as u32, ..Window::new(channel, scale, &samples, soi, length) };

        let mut hit = Hit::new(digi.flags, samples.iter().any(|sample| sample.adc == scale.max_adc()));
        if soi != USUAL_SOI || length < SAMPLES {
            hit.quality |= quality::UNUSUAL_WINDOW;
        }
        self.log.count(l, HcalKind::ShiftedSampleOfInterest, u32::from(soi != USUAL_SOI));
        let (mut total, mut in_time) = (0.0, 0.0);
        for k in 0..SAMPLES {
            total += window.charges[k];
            in_time = if k == soi { window.charges[k] } else { in_time };
        }
        if in_time * window.gain > self.fit_threshold && total > 0.0 {
            self.to_fit.push(l, i);
        } else {
            hit.quality |= quality::NOT_FITTED;
        }

        let sum = method0::Sum::new(
            &window.charges,
            &samples.map(|sample| channel.gain(sample)),
            soi.saturating_add_signed(self.method0_shift as isize),
            channel.summed_samples.into(),
            length,
        );
        let raw_energy =
            sum.energy * channel.containment.factor(&self.input.constants.containment, sum.charge);
        let (raw_energy, raw_time) = (hit.finite(raw_energy), hit.finite(sum.time(soi)));
        self.hits[i] = HbheHit { hit, chi2: NO_VALUE, raw_energy, raw_time, tdc_time };
        self.windows[i] = window;
    }
}

impl Window {
    /// The window of the first `length` samples.
    #[inline(always)]
    fn new(channel: &Channel, scale: Scale, samples: &[Sample; SAMPLES], soi: usize, length: usize) -> Self {
        let signals: [f32; SAMPLES] =
            from_fn(|k| if k < length { channel.signal(scale, samples[k]) } else { 0.0 });
        let mut peak = 0.0;
        for k in 0..SAMPLES {
            peak += if k.wrapping_sub(soi) < SATURATION_SAMPLES { signals[k] } else { 0.0 };
        }
        let [constant, linear, quadratic] = channel.nonlinearity;
        let factor = match scale {
            Scale::EightBit => polynomial(peak / channel.photoelectron, [quadratic, linear, constant]),
            Scale::SevenBit => 1.0,
        };

        let mut window = Self {
            gain: channel.gain(samples[0]),
            soi: soi as u32,
            pulse: channel.pulse.into(),
            variances: [ABSENT_VARIANCE; SAMPLES],
            ..Self::zeroed()
        };
        let mut widths = [0.0; SAMPLES];
        for k in 0..SAMPLES {
            if k < length {
                let capacitor = usize::from(samples[k].capid) % 4;
                let charge = Float::mul_add(signals[k], factor, -channel.dark_charges[capacitor]);
                let (step, width) =
                    (channel.coder.step(scale, samples[k].adc, capacitor), channel.widths[capacitor]);
                let photons = if charge > width { charge * channel.photoelectron } else { 0.0 };
                (window.charges[k], widths[k]) = (charge, width);
                window.variances[k] = step * step * (1.0 / 12.0) + photons + width * width;
            }
        }
        for k in 1..SAMPLES {
            window.couplings[k] = channel.noise_correlation * widths[k - 1] * widths[k];
        }
        // Without a measured correlation, CMSSW lets all samples move together by the mean width.
        if channel.noise_correlation == 0.0 {
            window.couplings[0] = 0.25 * widths[..4].iter().map(|width| width * width).sum::<f32>();
        }
        window
    }
}

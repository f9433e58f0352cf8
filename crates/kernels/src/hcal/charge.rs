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

use bytemuck::{Pod, Zeroable};

use super::channel::{Admitted, CapacitorLanes, Channel};
use super::frame::{Frame, Sample};
use super::qie::{Bin, Scale, to_fc};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask, record};
use crate::unroll;

pub const SAMPLES: usize = 8;
/// Where the sample of interest belongs among them.
pub const USUAL_SOI: usize = 3;
/// The samples that the SiPM's saturation is taken from.
const SATURATION_SAMPLES: f32 = 3.0;
/// The variance of a sample past the end of a short frame: so large that it has no say in the fit.
const ABSENT_VARIANCE: f32 = 1e18;

record! {
    #[in_lanes(WindowLanes)]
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
        pub soi: u32,
        pub pulse: u32,
        /// The index of the first sample in the frame.
        pub first_sample: u32,
    }
}

record! {
    #[in_lanes(CountsLanes)]
    /// The counts in one channel's window, in a form that no longer depends on the chip.
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    pub(super) struct Counts {
        bins: [Bin; SAMPLES],
        /// Four bits for each sample: two of its range, and two of its capacitor.
        codes: u32,
        pub soi: u32,
        /// The number of samples that the frame has in the window.
        pub length: u32,
        /// The index of the first of them in the frame.
        pub first_sample: u32,
    }
}

impl Counts {
    /// Cuts the window out of a digi, and tells whether a sample in it has the highest count.
    #[inline(always)]
    pub fn read(&mut self, digi: &Admitted) -> bool {
        let length = digi.frame.samples();
        let first = digi.soi.saturating_sub(USUAL_SOI).min(length.saturating_sub(SAMPLES));
        self.soi = (digi.soi - first) as u32;
        self.length = length.min(SAMPLES) as u32;
        self.first_sample = first as u32;
        let mut codes = 0;
        let mut saturated = false;
        match digi.frame {
            Frame::Qie11(frame) => unroll!(K in 0..SAMPLES => {
                saturated |= self.set(K, Scale::EightBit, frame.sample(first + K), &mut codes);
            }),
            Frame::Qie8(frame) => unroll!(K in 0..SAMPLES => {
                saturated |= self.set(K, Scale::SevenBit, frame.sample(first + K), &mut codes);
            }),
            _ => {}
        }
        self.codes = codes;
        saturated
    }

    #[inline(always)]
    fn set(&mut self, k: usize, scale: Scale, sample: Sample, codes: &mut u32) -> bool {
        self.bins[k] = scale.bin(sample.adc);
        *codes |= (scale.range(sample.adc) as u32 | (u32::from(sample.capid) % 4) << 2) << (4 * k);
        sample.adc == scale.max_adc()
    }
}

impl<F: Float> WindowLanes<F> {
    /// The lanes whose sample of interest is sample `k`.
    #[inline(always)]
    pub fn is_in_time(&self, k: usize) -> F::Mask {
        self.soi.equals(self.soi.like(k as u32))
    }

    /// Of a value for each sample, that of the sample of interest.
    #[inline(always)]
    pub fn in_time(&self, values: &[F; SAMPLES]) -> F {
        let mut found = values[0];
        for k in 1..SAMPLES {
            found = self.is_in_time(k).select(values[k], found);
        }
        found
    }
}

/// The window of a channel in each lane, with what only Method 0 needs.
pub(super) struct Charges<L: Lanes> {
    pub window: WindowLanes<L::F>,
    /// Of each sample, in GeV per fC.
    pub gains: [L::F; SAMPLES],
    /// The number of samples that the frame has in the window.
    pub length: L::F,
}

impl<L: Lanes> Charges<L> {
    #[inline(always)]
    pub fn new(l: L, counts: &[Counts; MAX_WIDTH], channels: &[&Channel; MAX_WIDTH]) -> Self {
        let CountsLanes { bins, codes, soi, length, first_sample } =
            CountsLanes::load(l, |lane| &counts[lane]);
        let length = length.to_float();
        let mut capacitors = [CapacitorLanes::load(l, |lane| &channels[lane].capacitors[0]); 4];
        unroll!(C in 0..3 => capacitors[C + 1] = CapacitorLanes::load(l, |lane| &channels[lane].capacitors[C + 1]));

        let zero = l.splat(0.0);
        let [mut charges, mut variances, mut gains, mut dark_charges, mut widths] = [[zero; SAMPLES]; 5];
        let mut pulse_charge = zero;
        unroll!(K in 0..SAMPLES => {
            let index = l.splat(K as f32);
            let range = codes >> (4 * K as u32);
            let own = CapacitorLanes::pick(range >> 2, &capacitors);
            let slope = pick(range, own.slopes);
            let signal = to_fc(bins[K].centre, pick(range, own.offsets), slope) - own.pedestal;
            let step = bins[K].width / slope;
            let is_present = index.lt(length);
            charges[K] = is_present.select(signal, zero);
            variances[K] = is_present.select(step * step * (1.0 / 12.0), l.splat(ABSENT_VARIANCE));
            dark_charges[K] = is_present.select(own.dark_charge, zero);
            widths[K] = is_present.select(own.width, zero);
            gains[K] = own.gain;
            let is_in_pulse = index.ge(soi.to_float()) & index.lt(soi.to_float() + SATURATION_SAMPLES);
            pulse_charge += is_in_pulse.select(charges[K], zero);
        });

        let [quadratic, linear, constant] = l.transpose(|lane| &channels[lane].nonlinearity);
        let factor = quadratic.mul_add(pulse_charge, linear).mul_add(pulse_charge, constant);
        let photoelectron = l.gather(|lane| channels[lane].photoelectron);
        for k in 0..SAMPLES {
            charges[k] = charges[k].mul_add(factor, -dark_charges[k]);
            let photons = charges[k].gt(widths[k]).select(charges[k] * photoelectron, zero);
            variances[k] += widths[k].mul_add(widths[k], photons);
        }

        let couplings = couplings(l.gather(|lane| channels[lane].noise_correlation), &widths);
        let pulse = l.gather_u32(|lane| channels[lane].pulse.into());
        let window = WindowLanes { charges, variances, couplings, gain: gains[0], soi, pulse, first_sample };
        Self { window, gains, length }
    }
}

/// [`Window::couplings`]. Without a measured correlation, CMSSW lets all samples move together by the mean width.
#[inline(always)]
fn couplings<F: Float>(correlation: F, widths: &[F; SAMPLES]) -> [F; SAMPLES] {
    let zero = correlation.like(0.0);
    let mut squares = zero;
    for k in 0..4 {
        squares = widths[k].mul_add(widths[k], squares);
    }
    let mut couplings = [correlation.equals(zero).select(squares * 0.25, zero); SAMPLES];
    for k in 1..SAMPLES {
        couplings[k] = correlation * widths[k - 1] * widths[k];
    }
    couplings
}

impl<F: Float> CapacitorLanes<F> {
    /// In each lane, the capacitor that the low two bits of `id` name.
    #[inline(always)]
    fn pick(id: F::Bits, [a, b, c, d]: &[Self; 4]) -> Self {
        let mut own = *a;
        for range in 0..4 {
            own.offsets[range] =
                pick(id, [a.offsets[range], b.offsets[range], c.offsets[range], d.offsets[range]]);
            own.slopes[range] =
                pick(id, [a.slopes[range], b.slopes[range], c.slopes[range], d.slopes[range]]);
        }
        own.pedestal = pick(id, [a.pedestal, b.pedestal, c.pedestal, d.pedestal]);
        own.dark_charge = pick(id, [a.dark_charge, b.dark_charge, c.dark_charge, d.dark_charge]);
        own.width = pick(id, [a.width, b.width, c.width, d.width]);
        own.gain = pick(id, [a.gain, b.gain, c.gain, d.gain]);
        own
    }
}

/// The value that the low two bits of `code` name.
#[inline(always)]
fn pick<F: Float>(code: F::Bits, values: [F; 4]) -> F {
    let is_odd = code.has(1);
    code.has(2).select(is_odd.select(values[3], values[2]), is_odd.select(values[1], values[0]))
}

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

use super::channel::{Admitted, Channel};
use super::frame::{Frame, Sample};
use super::qie::{Bin, Scale, to_fc};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::unroll;

/// The number of samples that are fitted.
pub const SAMPLES: usize = 8;
/// Where the sample of interest belongs among them.
pub const USUAL_SOI: usize = 3;
/// The samples that the SiPM's saturation is taken from.
const SATURATION_SAMPLES: f32 = 3.0;
/// The variance of a sample past the end of a short frame: so large that it has no say in the fit.
const ABSENT_VARIANCE: f32 = 1e18;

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

/// The counts in one channel's window, in a form that no longer depends on the chip.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Counts {
    bins: [Bin; SAMPLES],
    /// Four bits for each sample: two of its range, and two of its capacitor.
    codes: u32,
    /// The index of the sample of interest.
    pub soi: u32,
    /// The number of samples that the frame has in the window.
    pub length: u32,
    /// The index of the first of them in the frame.
    pub first_sample: u32,
}

impl Counts {
    /// Cuts the window out of a digi, and tells whether a sample in it has the highest count.
    #[inline(always)]
    pub fn read(&mut self, digi: &Admitted) -> bool {
        let length = digi.frame.samples();
        let first = digi.soi.saturating_sub(USUAL_SOI).min(length.saturating_sub(SAMPLES));
        (self.soi, self.length, self.first_sample) =
            ((digi.soi - first) as u32, length.min(SAMPLES) as u32, first as u32);
        let (mut codes, mut saturated) = (0, false);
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

/// The window of a channel in each lane.
pub(super) struct Charges<L: Lanes> {
    pub charges: [L::F; SAMPLES],
    variances: [L::F; SAMPLES],
    couplings: [L::F; SAMPLES],
    /// Of each sample, in GeV per fC.
    pub gains: [L::F; SAMPLES],
    pub soi: L::F,
    pub length: L::F,
}

impl<L: Lanes> Charges<L> {
    #[inline(always)]
    pub fn new(l: L, counts: &[Counts; MAX_WIDTH], channels: &[&Channel; MAX_WIDTH]) -> Self {
        let [bins @ .., codes, soi, length, _]: [L::F; 2 * SAMPLES + 4] = l.transpose_records(
            #[inline(always)]
            |lane| &counts[lane],
        );
        let (zero, soi, length) = (l.splat(0.0), soi.to_bits().to_float(), length.to_bits().to_float());
        let mut capacitors = [[zero; 12]; 4];
        unroll!(C in 0..4 => capacitors[C] = l.transpose_records(
            #[inline(always)]
            |lane| &channels[lane].capacitors[C],
        ));

        let zeros = [zero; SAMPLES];
        let mut own = Self { charges: zeros, variances: zeros, couplings: zeros, gains: zeros, soi, length };
        let (mut dark_charges, mut widths, mut pulse) = (zeros, zeros, zero);
        unroll!(K in 0..SAMPLES => {
            let index = l.splat(K as f32);
            let code = codes.to_bits() >> (4 * K as u32);
            let [offset, slope, pedestal, dark_charge, width, gain] = constants(&capacitors, code);
            let (signal, step) = (to_fc(bins[2 * K], offset, slope) - pedestal, bins[2 * K + 1] / slope);
            let is_present = index.lt(length);
            (own.charges[K], own.gains[K]) = (is_present.select(signal, zero), gain);
            own.variances[K] = is_present.select(step * step * (1.0 / 12.0), l.splat(ABSENT_VARIANCE));
            (dark_charges[K], widths[K]) = (is_present.select(dark_charge, zero), is_present.select(width, zero));
            pulse += (index.ge(soi) & index.lt(soi + SATURATION_SAMPLES)).select(own.charges[K], zero);
        });

        let [quadratic, linear, constant] = l.transpose(
            #[inline(always)]
            |lane| &channels[lane].nonlinearity,
        );
        let factor = quadratic.mul_add(pulse, linear).mul_add(pulse, constant);
        let photoelectron = l.gather(|lane| channels[lane].photoelectron);
        let correlation = l.gather(|lane| channels[lane].noise_correlation);
        for k in 0..SAMPLES {
            own.charges[k] = own.charges[k].mul_add(factor, -dark_charges[k]);
            let photons = own.charges[k].gt(widths[k]).select(own.charges[k] * photoelectron, zero);
            own.variances[k] += widths[k].mul_add(widths[k], photons);
        }
        for k in 1..SAMPLES {
            own.couplings[k] = correlation * widths[k - 1] * widths[k];
        }
        // Without a measured correlation, CMSSW lets all samples move together by the mean width.
        let mut squares = zero;
        for k in 0..4 {
            squares = widths[k].mul_add(widths[k], squares);
        }
        own.couplings[0] = correlation.equals(zero).select(squares * 0.25, zero);
        own
    }

    /// The window of one lane.
    #[inline(always)]
    pub fn window(&self, lane: usize, counts: &Counts, channel: &Channel) -> Window {
        let (gain, pulse) = (self.gains[0].lane(lane), channel.pulse.into());
        let mut window =
            Window { gain, soi: counts.soi, pulse, first_sample: counts.first_sample, ..Window::zeroed() };
        for k in 0..SAMPLES {
            window.charges[k] = self.charges[k].lane(lane);
            window.variances[k] = self.variances[k].lane(lane);
            window.couplings[k] = self.couplings[k].lane(lane);
        }
        window
    }
}

/// The offset, slope, pedestal, dark charge, width and gain for the range and capacitor in the low bits of `code`.
#[inline(always)]
fn constants<F: Float>(capacitors: &[[F; 12]; 4], code: F::Bits) -> [F; 6] {
    let [mut own, second, third, fourth] = *capacitors;
    unroll!(I in 0..12 => own[I] = pick(code >> 2, [own[I], second[I], third[I], fourth[I]]));
    let [o0, o1, o2, o3, s0, s1, s2, s3, pedestal, dark_charge, width, gain] = own;
    [pick(code, [o0, o1, o2, o3]), pick(code, [s0, s1, s2, s3]), pedestal, dark_charge, width, gain]
}

/// The value that the low two bits of `code` name.
#[inline(always)]
fn pick<F: Float>(code: F::Bits, values: [F; 4]) -> F {
    let (is_even, is_low) = ((code & 1).equals(code.like(0)), (code & 2).equals(code.like(0)));
    is_low.select(is_even.select(values[0], values[1]), is_even.select(values[2], values[3]))
}

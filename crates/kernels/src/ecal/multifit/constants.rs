//! What the multifit reads: the digis, each crystal's constants, and what the barrel's and the endcaps' share.

use bytemuck::{Pod, Zeroable};

use super::{PEAK_SAMPLE, PulseCovariance, TEMPLATE_SAMPLES};
use crate::ecal::{Frame, Gain, SAMPLES, Sample};
use crate::kernel::{In, argument};
use crate::lanes::{Bits, Lanes, Mask, record};

record! {
    #[in_lanes(CrystalLanes)]
    /// The constants of one crystal. Those by gain are in the order 12, 6, 1.
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub struct Crystal {
        /// The pulse at 25 ns intervals, with its peak of 1 at [`TEMPLATE_PEAK`](super::TEMPLATE_PEAK).
        pub template: [f32; TEMPLATE_SAMPLES],
        /// The pedestals, in ADC counts.
        pub pedestals: [f32; 3],
        /// Which [`PulseCovariance`] the template has.
        pub covariance: u32,
        /// The r.m.s. of the pedestals, in ADC counts.
        pub noise: [f32; 3],
        /// Which [`Part`] it is in: 0 for the barrel, 1 for an endcap.
        pub part: u32,
        /// The gain-12 counts that one count is worth. The first is 1.
        pub gains: [f32; 3],
        /// 1 if the pedestals are nominal ones, and 0 if they were measured.
        pub nominal_pedestals: u32,
    }
}

impl Crystal {
    /// False for the row of zeros that stands for a crystal which the conditions lack. Its digis are not fitted.
    #[inline(always)]
    pub fn is_known(&self) -> bool {
        self.gains[0] != 0.0
    }

    /// A sample above its pedestal, in gain-12 counts.
    #[inline(always)]
    pub fn signal(&self, sample: Sample) -> f32 {
        signal(u32::from(sample.0), self.pedestals, self.gains)
    }
}

/// A gain's place in the constants that are by gain. A saturated sample was taken at gain 1.
#[inline(always)]
pub fn gain_index(sample: Sample) -> usize {
    match sample.gain() {
        Gain::X12 => 0,
        Gain::X6 => 1,
        Gain::X1 | Gain::Saturated => 2,
    }
}

/// For the sample in the low half of each lane, the one of `values` that is for its gain.
#[inline(always)]
pub(crate) fn at_gain<U: Bits>(samples: U, values: [U::Float; 3]) -> U::Float {
    has_gain(samples, Gain::X12).select(values[0], has_gain(samples, Gain::X6).select(values[1], values[2]))
}

/// Whether the sample in the low half of each lane has this gain.
#[inline(always)]
pub(crate) fn has_gain<U: Bits>(samples: U, gain: Gain) -> U::Mask {
    let gain_bits = u32::from(Sample::GAIN_MASK);
    (samples & gain_bits).equals(samples.like(Sample::new(0, gain).0.into()))
}

/// The sample in the low half of each lane, above its pedestal and in gain-12 counts.
#[inline(always)]
pub fn signal<U: Bits>(samples: U, pedestals: [U::Float; 3], gains: [U::Float; 3]) -> U::Float {
    ((samples & u32::from(Sample::MAX_ADC)).to_float() - at_gain(samples, pedestals))
        * at_gain(samples, gains)
}

/// What all crystals of the barrel, or all of the endcaps, have in common.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Part {
    pub(super) noise: [Noise; 3],
    options: Options,
    pub(super) prefit_max_chi2: f32,
    padding: [u32; 2],
}

record! {
    #[in_lanes(NoiseLanes)]
    /// What a part's crystals share of the noise at one gain.
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub(super) struct Noise {
        /// By the distance between two samples.
        pub correlation: [f32; SAMPLES],
        pub pedestal_variance: f32,
        padding: u32,
    }
}

/// The switches of the fit. A *gain switch* is a frame with a sample at gain 6 or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Options(u32);

impl Options {
    /// On a gain switch, take the amplitude from the peak sample, with no fit.
    pub const MAX_SAMPLE: Self = Self(1 << 0);
    /// Without a gain switch, fit the pedestal too.
    pub const DYNAMIC_PEDESTAL: Self = Self(1 << 1);
    /// On a gain switch, give each sample the noise of its own gain, and not that of the peak sample's.
    pub const NOISE_BY_SAMPLE: Self = Self(1 << 2);
    /// If the gain switches at the peak, treat the sample before as a lower limit: the amplifier may not have kept up.
    pub const BAD_SAMPLE_AT_PEAK: Self = Self(1 << 3);
    /// The same, if it switches anywhere else.
    pub const BAD_SAMPLE_ELSEWHERE: Self = Self(1 << 4);
    /// Take the [`Weights`](super::Weights) in place of the fit, for a crystal with measured pedestals.
    pub const WEIGHTS_IF_MEASURED: Self = Self(1 << 5);
    /// The same, for one with nominal pedestals.
    pub const WEIGHTS_IF_NOMINAL: Self = Self(1 << 6);

    /// These options, and `option` too if it is `wanted`.
    #[must_use]
    pub fn with(self, option: Self, wanted: bool) -> Self {
        if wanted { Self(self.0 | option.0) } else { self }
    }

    /// Whether one of them takes an [`ExtendedMultifit`](super::ExtendedMultifit).
    pub fn are_extended(self) -> bool {
        self.0 & !(Self::MAX_SAMPLE.0 | Self::WEIGHTS_IF_MEASURED.0 | Self::WEIGHTS_IF_NOMINAL.0) != 0
    }
}

impl Part {
    /// A part with these noise correlations, by gain and by distance between samples.
    ///
    /// `pedestal_uncertainty` is added to the noise, fully correlated. A pre-fit stands if its χ² is below
    /// `prefit_max_chi2`, so 0 means never.
    pub fn new(
        correlations: [[f32; SAMPLES]; 3],
        options: Options,
        pedestal_uncertainty: f32,
        prefit_max_chi2: f32,
    ) -> Self {
        let pedestal_variance = pedestal_uncertainty * pedestal_uncertainty;
        let noise = correlations.map(|correlation| Noise { correlation, pedestal_variance, padding: 0 });
        Self { noise, options, prefit_max_chi2, padding: [0; 2] }
    }

    #[inline(always)]
    pub(super) fn has(&self, option: Options) -> bool {
        self.options.0 & option.0 != 0
    }

    /// Whether a crystal of this part takes the weights method.
    #[inline(always)]
    pub fn takes_weights(&self, crystal: &Crystal) -> bool {
        let is_nominal = crystal.nominal_pedestals != 0;
        self.has(if is_nominal { Options::WEIGHTS_IF_NOMINAL } else { Options::WEIGHTS_IF_MEASURED })
    }

    /// With a gain switch, there are too few samples at each gain to tell the pedestal from the pulses.
    #[inline(always)]
    pub(super) fn fits_pedestal(&self, frame: Frame) -> bool {
        self.has(Options::DYNAMIC_PEDESTAL) && frame.is_all_gain12()
    }

    #[inline(always)]
    pub(super) fn has_noise_by_sample(&self, frame: Frame) -> bool {
        self.has(Options::NOISE_BY_SAMPLE) && !frame.is_all_gain12()
    }

    #[inline(always)]
    pub(super) fn has_bad_sample(&self, frame: Frame) -> bool {
        let at_peak = frame.0[PEAK_SAMPLE - 1].gain() != frame.0[PEAK_SAMPLE].gain();
        let option = if at_peak { Options::BAD_SAMPLE_AT_PEAK } else { Options::BAD_SAMPLE_ELSEWHERE };
        self.has(option) && !frame.is_all_gain12()
    }
}

argument! {
    #[derive(Clone, Copy)]
    pub struct Channels<'a> {
        pub frames: In<'a, Frame>,
        /// Each digi's place in `crystals`.
        pub rows: In<'a, u32>,
        pub crystals: In<'a, Crystal>,
        pub covariances: In<'a, PulseCovariance>,
        /// The barrel and the endcaps.
        pub parts: In<'a, Part>,
    }
}

impl<'a> Channels<'a> {
    #[inline(always)]
    pub fn crystal(&self, digi: usize) -> &'a Crystal {
        &self.crystals.slice()[self.rows[digi] as usize]
    }

    /// Asks for a digi's crystal, if there is such a digi. The tables are far larger than a core's cache.
    #[inline(always)]
    pub(crate) fn prefetch_crystal<L: Lanes>(&self, l: L, digi: usize) {
        if let Some(crystal) = self.rows.get(digi).and_then(|&row| self.crystals.get(row as usize)) {
            l.prefetch_all(crystal);
        }
    }

    #[inline(always)]
    pub(super) fn covariance(&self, digi: usize) -> &'a PulseCovariance {
        &self.covariances.slice()[self.crystal(digi).covariance as usize]
    }

    #[inline(always)]
    pub(super) fn part_of(&self, digi: usize) -> &'a Part {
        &self.parts.slice()[self.crystal(digi).part as usize]
    }
}

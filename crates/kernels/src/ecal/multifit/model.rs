//! The samples, pulses and noise of a group of digis, one digi in each lane.

use super::constants::{CrystalLanes, NoiseLanes, at_gain, has_gain};
use super::{CROSSINGS, Channels, LEAD, PEAK_SAMPLE, Part, gain_index, signal};
use crate::ecal::{Frame, Gain, SAMPLES, Sample};
use crate::lanes::{Float, Lanes, Mask};
use crate::linalg::Symmetric;
use crate::unroll;
use crate::worklist::Group;

pub(crate) struct Digis<L: Lanes> {
    /// Each sample, in the low half of a lane.
    pub words: [L::U; SAMPLES],
    pub crystal: CrystalLanes<L::F>,
}

impl<L: Lanes> Digis<L> {
    #[inline(always)]
    pub fn load(l: L, channels: Channels, group: &Group<L>) -> Self {
        let crystal = CrystalLanes::load(l, |lane| channels.crystal(group.digis[lane]));
        let pairs: [L::F; SAMPLES / 2] = l.transpose(|lane| &channels.frames[group.digis[lane]]);
        let mut words = [l.splat_u32(0); SAMPLES];
        for i in 0..SAMPLES {
            words[i] = pairs[i / 2].to_bits() >> (i % 2 * 16) as u32;
        }
        Self { words, crystal }
    }

    /// `y`: the samples in gain-12 counts, with this pedestal at gain 12 and the crystal's at the other gains.
    #[inline(always)]
    pub fn samples(&self, pedestal: L::F) -> [L::F; SAMPLES] {
        let mut pedestals = self.crystal.pedestals;
        pedestals[0] = pedestal;
        let mut samples = [pedestal; SAMPLES];
        unroll!(I in 0..SAMPLES => samples[I] = signal(self.words[I], pedestals, self.crystal.gains));
        samples
    }

    /// `p_j`: the template, moved to crossing number `j`.
    #[inline(always)]
    pub(super) fn pulse(&self, l: L, j: usize) -> [L::F; SAMPLES] {
        let mut pulse = [l.splat(0.0); SAMPLES];
        unroll!(I in 0..SAMPLES => if I + LEAD >= j {
            pulse[I] = self.crystal.template[I + LEAD - j];
        });
        pulse
    }

    /// The covariance of two samples by their distance, if all have the noise of the peak sample's gain.
    #[inline(always)]
    pub(super) fn noise_at_peak(
        &self,
        l: L,
        channels: Channels,
        group: &Group<L>,
        fits_pedestal: L::M,
    ) -> [L::F; SAMPLES] {
        let shared = NoiseLanes::load(l, |lane| {
            let digi = group.digis[lane];
            &channels.part_of(digi).noise[gain_index(channels.frames[digi].0[PEAK_SAMPLE])]
        });
        let common = fits_pedestal.select(l.splat(0.0), shared.pedestal_variance);
        self.noise(self.words[PEAK_SAMPLE], shared.correlation, common)
    }

    /// `σ² ρ(distance) + common`, with the `σ` of the gain that `words` have.
    #[inline(always)]
    fn noise(&self, words: L::U, correlation: [L::F; SAMPLES], common: L::F) -> [L::F; SAMPLES] {
        let rms = at_gain(words, self.crystal.noise) * at_gain(words, self.crystal.gains);
        let mut covariance = correlation;
        for distance in 0..SAMPLES {
            covariance[distance] = correlation[distance].mul_add(rms * rms, common);
        }
        covariance
    }
}

/// What is fitted in each lane.
///
/// `P` counts the unknowns. They are the crossings, and in an extended fit one more before them: the *offset*, which is
/// the pedestal of a frame with no gain switch, or the shortfall of the bad sample of a frame with one.
pub(crate) struct Model<L: Lanes, const P: usize> {
    digis: Digis<L>,
    /// In gain-12 counts, above the pedestal unless that is fitted.
    pub samples: [L::F; SAMPLES],
    noise_at_peak: [L::F; SAMPLES],
    /// The lanes whose offset is the pedestal.
    pub fits_pedestal: L::M,
    has_bad_sample: L::M,
}

impl<L: Lanes, const P: usize> Model<L, P> {
    /// The place of the first crossing among the unknowns.
    pub const FIRST: usize = P - CROSSINGS;
    pub const EXTENDED: bool = Self::FIRST > 0;
    /// Unknown `j` has no part in the samples before `j − LEAD`.
    pub const LEAD: usize = LEAD + Self::FIRST;

    #[inline(always)]
    pub fn load(l: L, channels: Channels, group: &Group<L>) -> Self {
        let digis = Digis::load(l, channels, group);
        let fits_pedestal = Self::lanes_where(l, channels, group, Part::fits_pedestal);
        Self {
            samples: digis.samples(fits_pedestal.select(l.splat(0.0), digis.crystal.pedestals[0])),
            noise_at_peak: digis.noise_at_peak(l, channels, group, fits_pedestal),
            fits_pedestal,
            has_bad_sample: Self::lanes_where(l, channels, group, Part::has_bad_sample),
            digis,
        }
    }

    /// The lanes to which an option of the extended fit applies.
    #[inline(always)]
    fn lanes_where(
        l: L,
        channels: Channels,
        group: &Group<L>,
        applies: impl Fn(&Part, Frame) -> bool,
    ) -> L::M {
        group.lanes_where(l, |digi| Self::EXTENDED && applies(channels.part_of(digi), channels.frames[digi]))
    }

    #[inline(always)]
    pub fn has_offset(&self) -> L::M {
        self.fits_pedestal | self.has_bad_sample
    }

    /// The unknowns without the offset.
    #[inline(always)]
    pub fn crossings(unknowns: &[L::F; P]) -> [L::F; CROSSINGS] {
        let mut amplitudes = [unknowns[0]; CROSSINGS];
        unroll!(J in 0..CROSSINGS => amplitudes[J] = unknowns[Self::FIRST + J]);
        amplitudes
    }

    /// What one unit of each unknown adds to the samples.
    #[inline(always)]
    pub fn pulses(&self, l: L) -> [[L::F; SAMPLES]; P] {
        let mut offset = [self.fits_pedestal.select(l.splat(1.0), l.splat(0.0)); SAMPLES];
        offset[PEAK_SAMPLE - 1] = self.has_bad_sample.select(l.splat(-1.0), offset[PEAK_SAMPLE - 1]);
        let mut pulses = [offset; P];
        unroll!(J in 0..CROSSINGS => pulses[Self::FIRST + J] = self.digis.pulse(l, J));
        pulses
    }

    /// `C_noise`.
    #[inline(always)]
    pub fn noise_covariance(&self, l: L, channels: Channels, group: &Group<L>) -> Symmetric<L::F, SAMPLES> {
        let mut covariance = [[l.splat(0.0); SAMPLES]; SAMPLES];
        unroll!(I in 0..SAMPLES => for k in 0..I + 1 {
            covariance[I][k] = self.noise_at_peak[I - k];
        });
        let by_sample = Self::lanes_where(l, channels, group, Part::has_noise_by_sample);
        if Self::EXTENDED && by_sample.any() {
            for gain in [Gain::X12, Gain::X6, Gain::X1] {
                let sample = Sample::new(0, gain);
                let words = l.splat_u32(sample.0.into());
                let shared = NoiseLanes::load(l, |lane| {
                    &channels.part_of(group.digis[lane]).noise[gain_index(sample)]
                });
                let scale = at_gain(words, self.digis.crystal.gains);
                let noise =
                    self.digis.noise(words, shared.correlation, shared.pedestal_variance * scale * scale);
                // Each gain has an amplifier of its own, so samples of different gains are not correlated.
                unroll!(I in 0..SAMPLES => for k in 0..I + 1 {
                    let element = has_gain(self.digis.words[k], gain).select(noise[I - k], l.splat(0.0));
                    let row_is_ours = by_sample & has_gain(self.digis.words[I], gain);
                    covariance[I][k] = row_is_ours.select(element, covariance[I][k]);
                });
            }
        }
        covariance
    }
}

//! The samples, pulses and covariance of a group of digis, one digi in each lane.

use super::constants::{at_gain, has_gain};
use super::group::Group;
use super::shape::add_pulse_covariance;
use super::{CROSSINGS, Channels, LEAD, PEAK_SAMPLE, Part, gain_index, signal};
use crate::ecal::{Frame, Gain, SAMPLES, Sample};
use crate::lanes::{Float, Lanes, MAX_WIDTH, Mask};
use crate::linalg::Symmetric;
use crate::unroll;

/// What is fitted in each lane.
///
/// `P` counts the unknowns. They are the crossings, and in an extended fit one more before them: the *offset*, which is
/// the pedestal of a frame with no gain switch, or the shortfall of the bad sample of a frame with one.
pub(super) struct Model<'a, L: Lanes, const P: usize> {
    channels: Channels<'a>,
    digis: &'a [usize; MAX_WIDTH],
    group: Group<L>,
    /// The samples in gain-12 counts, above the pedestal unless that is fitted.
    pub samples: [L::F; SAMPLES],
    /// The lanes whose offset is the pedestal.
    pub fits_pedestal: L::M,
    has_bad_sample: L::M,
}

impl<'a, L: Lanes, const P: usize> Model<'a, L, P> {
    /// The place of the first crossing among the unknowns.
    pub const FIRST: usize = P - CROSSINGS;
    pub const EXTENDED: bool = Self::FIRST > 0;
    /// Unknown `j` has no part in the samples before `j − LEAD`.
    pub const LEAD: usize = LEAD + Self::FIRST;

    #[inline(always)]
    pub fn load(l: L, channels: Channels<'a>, digis: &'a [usize; MAX_WIDTH]) -> Self {
        let group = Group::load(l, channels, digis);
        let (samples, none) = ([l.splat(0.0); SAMPLES], l.mask(0));
        let mut model = Self { channels, digis, group, samples, fits_pedestal: none, has_bad_sample: none };
        model.fits_pedestal = model.lanes_where(l, Part::fits_pedestal);
        model.has_bad_sample = model.lanes_where(l, Part::has_bad_sample);
        let Group { words, mut pedestals, gains, .. } = model.group;
        pedestals[0] = model.fits_pedestal.select(l.splat(0.0), pedestals[0]);
        unroll!(I in 0..SAMPLES => model.samples[I] = signal(words[I], pedestals, gains));
        model
    }

    /// The lanes to which an option of the extended fit applies.
    #[inline(always)]
    fn lanes_where(&self, l: L, applies: impl Fn(&Part, Frame) -> bool) -> L::M {
        let mut bits = 0;
        if Self::EXTENDED {
            for lane in 0..L::WIDTH {
                bits |= u32::from(applies(self.part(lane), self.channels.frames[self.digis[lane]])) << lane;
            }
        }
        l.mask(bits)
    }

    #[inline(always)]
    fn part(&self, lane: usize) -> &'a Part {
        self.channels.part(self.channels.crystal(self.digis[lane]))
    }

    /// The χ² below which a pre-fit stands.
    #[inline(always)]
    pub fn prefit_max_chi2(&self, l: L) -> L::F {
        l.gather(
            #[inline(always)]
            |lane| self.part(lane).prefit_max_chi2,
        )
    }

    /// The lanes that have an offset.
    #[inline(always)]
    pub fn has_offset(&self) -> L::M {
        self.fits_pedestal | self.has_bad_sample
    }

    /// What one unit of each unknown adds to the samples.
    #[inline(always)]
    pub fn pulses(&self, l: L) -> [[L::F; SAMPLES]; P] {
        let mut pulses = [[l.splat(0.0); SAMPLES]; P];
        if Self::EXTENDED {
            pulses[0] = [self.fits_pedestal.select(l.splat(1.0), l.splat(0.0)); SAMPLES];
            pulses[0][PEAK_SAMPLE - 1] =
                self.has_bad_sample.select(l.splat(-1.0), pulses[0][PEAK_SAMPLE - 1]);
        }
        unroll!(J in 0..CROSSINGS => for i in J.saturating_sub(LEAD)..SAMPLES {
            pulses[Self::FIRST + J][i] = self.group.template[i + LEAD - J];
        });
        pulses
    }

    /// The gain-12 counts that one count of the peak sample is worth.
    #[inline(always)]
    pub fn gain_at_peak(&self) -> L::F {
        at_gain(self.group.words[PEAK_SAMPLE], self.group.gains)
    }

    /// The covariance of the electronics noise, if all samples have that of the peak sample's gain.
    #[inline(always)]
    pub fn noise_at_peak(&self, l: L) -> [L::F; SAMPLES] {
        self.noise_by_distance(
            l,
            self.group.words[PEAK_SAMPLE],
            l.splat(1.0),
            #[inline(always)]
            |lane| self.channels.frames[self.digis[lane]].0[PEAK_SAMPLE],
        )
    }

    /// The covariance of two samples by their distance, at the gain of a sample that is given as `words` and by lane. The
    /// pedestal's uncertainty is multiplied by `scale`.
    #[inline(always)]
    fn noise_by_distance(
        &self,
        l: L,
        words: L::U,
        scale: L::F,
        sample: impl Fn(usize) -> Sample,
    ) -> [L::F; SAMPLES] {
        let rms = at_gain(words, self.group.noise) * at_gain(words, self.group.gains);
        let [mut covariance @ .., pedestal_variance, _]: [L::F; SAMPLES + 2] = l.transpose_records(
            #[inline(always)]
            |lane| &self.part(lane).noise[gain_index(sample(lane))],
        );
        let common = self.fits_pedestal.select(l.splat(0.0), pedestal_variance * scale * scale);
        for distance in 0..SAMPLES {
            covariance[distance] = covariance[distance].mul_add(rms * rms, common);
        }
        covariance
    }

    /// `C_noise`, given [`Self::noise_at_peak`].
    #[inline(always)]
    pub fn noise_covariance(&self, l: L, at_peak: &[L::F; SAMPLES]) -> Symmetric<L::F, SAMPLES> {
        let mut covariance = [[l.splat(0.0); SAMPLES]; SAMPLES];
        unroll!(I in 0..SAMPLES => for k in 0..I + 1 {
            covariance[I][k] = at_peak[I - k];
        });
        let by_sample = self.lanes_where(l, Part::has_noise_by_sample);
        if Self::EXTENDED && by_sample.any() {
            for gain in [Gain::X12, Gain::X6, Gain::X1] {
                let sample = Sample::new(0, gain);
                let words = l.splat_u32(sample.0.into());
                let noise = self.noise_by_distance(l, words, at_gain(words, self.group.gains), |_| sample);
                // Each gain has an amplifier of its own, so samples of different gains are not correlated.
                unroll!(I in 0..SAMPLES => for k in 0..I + 1 {
                    let element = has_gain(self.group.words[k], gain).select(noise[I - k], l.splat(0.0));
                    let row_is_ours = by_sample & has_gain(self.group.words[I], gain);
                    covariance[I][k] = row_is_ours.select(element, covariance[I][k]);
                });
            }
        }
        covariance
    }

    /// Adds `Σ a_j² C_pulse,j`.
    #[inline(always)]
    pub fn add_pulse_covariance(
        &self,
        l: L,
        covariance: &mut Symmetric<L::F, SAMPLES>,
        amplitudes: &[L::F; P],
    ) {
        let mut matrices = [self.channels.covariance(self.digis[0]); MAX_WIDTH];
        for lane in 1..L::WIDTH {
            matrices[lane] = self.channels.covariance(self.digis[lane]);
        }
        let mut squares = [l.splat(0.0); CROSSINGS];
        for j in 0..CROSSINGS {
            squares[j] = amplitudes[Self::FIRST + j] * amplitudes[Self::FIRST + j];
        }
        add_pulse_covariance(l, covariance, &squares, &matrices);
    }
}

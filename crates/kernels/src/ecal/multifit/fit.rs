//! The multifit as the [driver] iterates it: which amplitudes are free at each stage, and when a fit ends.

use core::ops::Range;

use super::model::Model;
use super::shape::add_pulse_covariance;
use super::{CROSSINGS, Channels, Fit, FitLanes, IN_TIME, PEAK_SAMPLE};
use crate::driver::{self, Passes, State, Verdict};
use crate::ecal::SAMPLES;
use crate::ecal::quality::{NOT_CONVERGED, NOT_FITTED, STUCK_GAIN};
use crate::kernel::{Kernel, Out, argument, kernel};
use crate::lanes::{Bits, Float, Lanes, Mask};
use crate::nnls::Problem;
use crate::worklist::Group;

/// The passes after which CMSSW gives up.
pub const MAX_PASSES: u32 = 50;
/// A fit has converged when a pass changes χ² by less than this.
const CHI2_TOLERANCE: f32 = 1e-3;
/// The rounding errors of a χ² in the thousands can exceed that, and must not keep a fit going. So after this many passes
/// a change of χ² also counts as none if it is below [`CHI2_RESOLUTION`] of it for each further pass.
const STRICT_PASSES: u32 = 8;
const CHI2_RESOLUTION: f32 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(u32)]
pub enum Stage {
    /// One pass with the in-time pulse alone. Its result stands if χ² is small, and otherwise the digi goes to the backlog.
    Prefit,
    Amplitudes,
    /// The same, also giving the error that the in-time amplitude would have if the others were known.
    AmplitudesAndWidth,
    /// The fit of all but the in-time amplitude, for [`ScanAmplitude`](super::ScanAmplitude).
    Displaced,
}

argument! {
    /// The fits whose quality is [`NOT_CONVERGED`]. Those that converge lose that bit.
    pub struct Fitting<'a> {
        pub channels: Channels<'a>,
        pub fits: Out<'a, Fit>,
        pub stage: Stage,
        /// Bit `j` is set if crossing `j − 5` can have a pulse.
        pub crossings: u32,
    }
}

kernel! {
    /// Makes passes of the multifit, if no option is [extended](super::Options::are_extended).
    pub struct Multifit<'a> {
        pub passes: Passes<'a>,
        pub fitting: Fitting<'a>,
    }
}

kernel! {
    /// Makes passes with any options, at the cost of an eleventh unknown.
    pub struct ExtendedMultifit<'a> {
        pub passes: Passes<'a>,
        pub fitting: Fitting<'a>,
    }
}

impl Kernel for Multifit<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        self.passes.run::<L, SAMPLES, CROSSINGS>(l, &mut self.fitting, items);
    }
}

impl Kernel for ExtendedMultifit<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        self.passes.run::<L, SAMPLES, { CROSSINGS + 1 }>(l, &mut self.fitting, items);
    }
}

/// The stopping rule: whether `|χ² − χ²_before| ≥ 0.001`.
#[inline(always)]
fn has_moved<L: Lanes, const P: usize>(before: &State<L, P>, chi2: L::F) -> L::M {
    let resolution = chi2 * (CHI2_RESOLUTION * before.pass.saturating_sub(STRICT_PASSES) as f32);
    (chi2 - before.chi2).abs().ge(resolution.at_least(chi2.like(CHI2_TOLERANCE)))
}

impl<L: Lanes, const P: usize> driver::Fit<L, SAMPLES, P> for Fitting<'_> {
    type Model = Model<L, P>;

    #[inline(always)]
    fn prefetch(&self, l: L, group: &Group<L>) {
        // A crystal says where its covariance is, so it is asked for a group earlier.
        for digi in group.ahead(2) {
            self.channels.prefetch_crystal(l, digi);
            self.fits.prefetch(l, digi);
        }
        for digi in group.ahead(1) {
            l.prefetch_all(self.channels.covariance(digi));
        }
    }

    #[inline(always)]
    fn wanted(&self, l: L, group: &Group<L>) -> L::M {
        group.lanes & self.stored(l, group).quality.has(NOT_CONVERGED)
    }

    #[inline(always)]
    fn load(&self, l: L, group: &Group<L>, pass: u32) -> (Model<L, P>, State<L, P>) {
        let stored = self.stored(l, group);
        let mut unknowns = [stored.offset; P];
        #[allow(clippy::manual_memcpy, reason = "`copy_from_slice` may stay a call")]
        for j in 0..CROSSINGS {
            unknowns[Model::<L, P>::FIRST + j] = stored.amplitudes[j];
        }
        (Model::load(l, self.channels, group), State::new(l, group, pass, unknowns, stored.chi2))
    }

    #[inline(always)]
    fn problem(
        &self,
        l: L,
        group: &Group<L>,
        model: &Model<L, P>,
        state: &State<L, P>,
    ) -> Problem<L, SAMPLES, P> {
        let first = Model::<L, P>::FIRST;

        // C = C_noise + Σ a_j² C_pulse,j. CMSSW begins with no pulses, but a pre-fit with the peak sample.
        let mut covariance = model.noise_covariance(l, self.channels, group);
        if state.pass > 0 || matches!(self.stage, Stage::Prefit | Stage::Displaced) {
            let mut amplitudes = state.amplitudes;
            if self.stage == Stage::Prefit {
                amplitudes[first + IN_TIME] =
                    model.has_offset().select(l.splat(0.0), model.samples[PEAK_SAMPLE]);
            }
            add_pulse_covariance(
                l,
                self.channels,
                group,
                &mut covariance,
                &Model::<L, P>::crossings(&amplitudes),
            );
        }

        let crossings = match self.stage {
            Stage::Prefit => 1 << IN_TIME,
            Stage::Amplitudes | Stage::AmplitudesAndWidth => self.crossings,
            Stage::Displaced => self.crossings & !(1 << IN_TIME),
        };
        let mut adjustable = [state.running; P];
        for j in 0..CROSSINGS {
            adjustable[first + j] &= l.mask(0u32.wrapping_sub(crossings >> j & 1));
        }
        let sweeps = match (self.stage, state.pass) {
            (Stage::Amplitudes | Stage::AmplitudesAndWidth, 0) => 7,
            (Stage::Displaced, 0) => 3,
            _ => 0,
        };
        let lead = Model::<L, P>::LEAD;
        Problem { samples: model.samples, covariance, pulses: model.pulses(l), lead, adjustable, sweeps }
    }

    /// If χ² stays as it is under the new covariance, solving again would change it only in second order. That is good
    /// enough where the amplitudes are not wanted.
    #[inline(always)]
    fn ends_early(&self, _: L, state: &State<L, P>, chi2: L::F) -> Option<L::M> {
        let may_end = self.stage == Stage::Displaced && state.pass > 0;
        if may_end { Some(!has_moved(state, chi2)) } else { None }
    }

    #[inline(always)]
    fn judge(&self, l: L, before: &State<L, P>, chi2: L::F) -> Verdict<L> {
        Verdict { goes_on: has_moved(before, chi2) & chi2.is_finite(), chi2, gives_up: l.mask(0) }
    }

    #[inline(always)]
    fn store(&mut self, l: L, group: &Group<L>, model: &Model<L, P>, state: &State<L, P>) -> L::M {
        let mut written = group.lanes;
        let mut unfinished = state.running;
        if self.stage == Stage::Prefit {
            let max_chi2 = l.gather(|lane| self.channels.part_of(group.digis[lane]).prefit_max_chi2);
            written &= state.chi2.lt(max_chi2);
            unfinished = group.lanes & !written;
        }

        let mut fits = self.stored(l, group);
        fits.amplitudes = Model::<L, P>::crossings(&state.amplitudes);
        fits.offset = if Model::<L, P>::EXTENDED { state.amplitudes[0] } else { l.splat(0.0) };
        fits.pedestal = model.fits_pedestal.select(fits.offset, fits.pedestal);
        fits.chi2 = state.chi2;
        fits.error = l.splat(0.0);
        if self.stage == Stage::AmplitudesAndWidth {
            fits.error = l.splat(1.0) / state.curvature[Model::<L, P>::FIRST + IN_TIME].sqrt();
        }
        let convergence = (unfinished | !state.exact).select(l.splat_u32(NOT_CONVERGED), l.splat_u32(0));
        fits.quality = fits.quality & STUCK_GAIN | convergence;

        let mut sum = fits.chi2 + fits.error;
        for j in 0..P {
            sum += state.amplitudes[j];
        }
        let failed = written & !sum.is_finite();
        for (lane, digi) in group.each(written & !failed) {
            self.fits[digi] = fits.lane(lane);
        }
        for (_, digi) in group.each(failed) {
            let Fit { pedestal, flags, quality, .. } = self.fits[digi];
            self.fits[digi] =
                Fit { pedestal, flags, quality: quality & STUCK_GAIN | NOT_FITTED, ..Fit::NONE };
        }
        unfinished & !failed
    }
}

impl Fitting<'_> {
    #[inline(always)]
    fn stored<L: Lanes>(&self, l: L, group: &Group<L>) -> FitLanes<L::F> {
        FitLanes::load(l, |lane| &self.fits[group.digis[lane]])
    }
}

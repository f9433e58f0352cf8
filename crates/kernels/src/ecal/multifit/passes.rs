//! The fit itself: passes of non-negative least squares, each with the covariance that the one before implies.

use core::ops::Range;

use super::model::Model;
use super::{CROSSINGS, Channels, Fit, IN_TIME, PEAK_SAMPLE};
use crate::ecal::quality::{NOT_CONVERGED, STUCK_GAIN};
use crate::kernel::{Kernel, Out, argument, kernel};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask, each_lane};
use crate::nnls::{Minimum, Problem, Start};
use crate::worklist::{Backlog, Worklist};

/// The passes after which CMSSW gives up.
pub const MAX_PASSES: u32 = 50;
/// A fit has converged when a pass changes χ² by less than this.
const CHI2_TOLERANCE: f32 = 1e-3;
/// The rounding errors of a χ² in the thousands can exceed that, and must not keep a fit going. So after this many passes
/// a change of χ² also counts as none if it is below [`CHI2_RESOLUTION`] of it for each further pass.
const STRICT_PASSES: u32 = 8;
const CHI2_RESOLUTION: f32 = 1e-6;

/// Which fit the passes belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(u32)]
pub enum Stage {
    /// One pass with the in-time pulse alone. Its result stands if χ² is small, and otherwise the digi goes to the backlog.
    Prefit,
    /// The fit of all amplitudes.
    Amplitudes,
    /// The same, also giving the error that the in-time amplitude would have if the others were known.
    AmplitudesAndWidth,
    /// The fit of all but the in-time amplitude, for [`ScanAmplitude`](super::ScanAmplitude).
    Displaced,
}

argument! {
    /// Some passes of the fits whose quality is [`NOT_CONVERGED`]. Those that converge lose that bit.
    pub struct Passes<'a> {
        pub channels: Channels<'a>,
        /// Which of them are the items.
        pub worklist: Worklist<'a>,
        /// Each digi's fit so far.
        pub fits: Out<'a, Fit>,
        /// Takes the digis that need more passes.
        pub backlog: Backlog<'a>,
        /// Which fit it is.
        pub stage: Stage,
        /// Bit `j` is set if crossing `j − 5` can have a pulse.
        pub crossings: u32,
        /// The number of the first pass to make, from 0.
        pub first: u32,
        /// One more than the number of the last.
        pub end: u32,
    }
}

kernel! {
    /// Makes [`Passes`], if no option is [extended](super::Options::are_extended).
    pub struct Multifit<'a> {
        pub passes: Passes<'a>,
    }
}

kernel! {
    /// Makes [`Passes`] with any options, at the cost of an eleventh unknown.
    pub struct ExtendedMultifit<'a> {
        pub passes: Passes<'a>,
    }
}

impl Kernel for Multifit<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        self.passes.run::<L, CROSSINGS>(l, items);
    }
}

impl Kernel for ExtendedMultifit<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        self.passes.run::<L, { CROSSINGS + 1 }>(l, items);
    }
}

/// The fits of a group of digis.
struct State<L: Lanes, const P: usize> {
    unknowns: [L::F; P],
    chi2: L::F,
    in_time_curvature: L::F,
    /// The lanes that need another pass.
    running: L::M,
    /// The lanes whose last pass found an exact minimum.
    exact: L::M,
}

impl<L: Lanes, const P: usize> State<L, P> {
    #[inline(always)]
    fn differs(&self, l: L, pass: u32, chi2: L::F) -> L::M {
        let resolution = chi2 * (CHI2_RESOLUTION * pass.saturating_sub(STRICT_PASSES) as f32);
        (chi2 - self.chi2).abs().ge(resolution.at_least(l.splat(CHI2_TOLERANCE)))
    }

    /// Ends the fits whose χ² stays as it is under the new covariance. The amplitudes were at a minimum, so the rest of
    /// the pass would change χ² only in second order. That is good enough where the amplitudes are not wanted.
    #[inline(always)]
    fn confirm(&mut self, l: L, pass: u32, chi2: L::F) {
        let settled = self.running & !self.differs(l, pass, chi2);
        self.chi2 = settled.select(chi2, self.chi2);
        self.running &= !settled;
    }

    /// Takes over the result of a pass, in the lanes that are running.
    #[inline(always)]
    fn advance(&mut self, l: L, pass: u32, unknowns: &[L::F; P], minimum: &Minimum<L, P>) {
        let running = self.running;
        for j in 0..P {
            self.unknowns[j] = running.select(unknowns[j], self.unknowns[j]);
        }
        self.running &= self.differs(l, pass, minimum.chi2) & minimum.chi2.is_finite();
        self.chi2 = running.select(minimum.chi2, self.chi2);
        self.in_time_curvature =
            running.select(minimum.curvature[P - CROSSINGS + IN_TIME], self.in_time_curvature);
        self.exact = running & minimum.exact | !running & self.exact;
    }
}

impl Passes<'_> {
    #[inline(always)]
    fn run<L: Lanes, const P: usize>(&mut self, l: L, items: Range<usize>) {
        let Range { mut start, end } = self.worklist.clip(items);
        while start < end {
            let digis = self.worklist.group(l, start..end);
            let mut state = self.load::<L, P>(l, &digis, end - start);
            let wanted = state.running;
            // A crystal says where its covariance is, so it is asked for a group earlier.
            for digi in self.worklist.ahead(l, start + L::WIDTH..end) {
                self.channels.prefetch_crystal(l, digi);
                self.fits.prefetch(l, digi);
            }
            for digi in self.worklist.ahead(l, start..end) {
                self.channels.prefetch_covariance(l, digi);
            }
            if wanted.any() {
                let model = Model::load(l, self.channels, &digis);
                self.minimise(l, &model, &mut state);
                self.store(l, &model, &state, &digis, wanted);
            }
            start += L::WIDTH;
        }
    }

    #[inline(always)]
    fn load<L: Lanes, const P: usize>(&self, l: L, digis: &[usize; MAX_WIDTH], count: usize) -> State<L, P> {
        let [amplitudes @ .., offset, chi2, _, _, _, quality]: [L::F; 16] = l.transpose_records(
            #[inline(always)]
            |lane| &self.fits[digis[lane]],
        );
        let mut unknowns = [offset; P];
        #[allow(clippy::manual_memcpy, reason = "`copy_from_slice` may stay a call")]
        for j in 0..CROSSINGS {
            unknowns[P - CROSSINGS + j] = amplitudes[j];
        }
        let running = l.first(count) & !(quality.to_bits() & NOT_CONVERGED).equals(l.splat_u32(0));
        State { unknowns, chi2, in_time_curvature: l.splat(1.0), running, exact: running }
    }

    #[inline(always)]
    fn minimise<L: Lanes, const P: usize>(&self, l: L, model: &Model<L, P>, state: &mut State<L, P>) {
        let in_time = Model::<L, P>::FIRST + IN_TIME;
        let crossings = match self.stage {
            Stage::Prefit => 1 << IN_TIME,
            Stage::Amplitudes | Stage::AmplitudesAndWidth => self.crossings,
            Stage::Displaced => self.crossings & !(1 << IN_TIME),
        };
        let noise = model.noise_at_peak(l);

        for pass in self.first..self.end {
            // CMSSW begins with no pulses. A pre-fit with nothing but the pulse begins with the peak sample.
            let mut covariance = model.noise_covariance(l, &noise);
            if pass > 0 || matches!(self.stage, Stage::Prefit | Stage::Displaced) {
                let mut amplitudes = state.unknowns;
                if self.stage == Stage::Prefit {
                    amplitudes[in_time] = model.has_offset().select(l.splat(0.0), model.samples[PEAK_SAMPLE]);
                }
                model.add_pulse_covariance(l, &mut covariance, &amplitudes);
            }

            let mut adjustable = [state.running; P];
            for j in 0..CROSSINGS {
                adjustable[Model::<L, P>::FIRST + j] &= l.mask(0u32.wrapping_sub(crossings >> j & 1));
            }
            let problem = Problem {
                samples: &model.samples,
                covariance: &covariance,
                pulses: &model.pulses(l),
                lead: Model::<L, P>::LEAD,
                adjustable: &adjustable,
            };
            let start = Start::new(l, &problem, state.unknowns);
            if self.stage == Stage::Displaced && pass > 0 {
                state.confirm(l, pass, start.chi2);
                if !state.running.any() {
                    break;
                }
            }
            let (unknowns, minimum) = start.refine(l, &problem, self.sweeps(pass));
            state.advance(l, pass, &unknowns, &minimum);
            if !state.running.any() {
                break;
            }
        }
    }

    /// The sweeps that make a pass quickest.
    #[inline(always)]
    fn sweeps(&self, pass: u32) -> u32 {
        match (self.stage, pass) {
            (Stage::Amplitudes | Stage::AmplitudesAndWidth, 0) => 7,
            (Stage::Displaced, 0) => 3,
            _ => 0,
        }
    }

    /// Writes the fits of the `wanted` lanes, and lists those that need more passes.
    #[inline(always)]
    fn store<L: Lanes, const P: usize>(
        &mut self,
        l: L,
        model: &Model<L, P>,
        state: &State<L, P>,
        digis: &[usize; MAX_WIDTH],
        wanted: L::M,
    ) {
        let (mut written, mut unfinished) = (wanted, state.running);
        if self.stage == Stage::Prefit {
            written &= state.chi2.lt(model.prefit_max_chi2(l));
            unfinished = wanted & !written;
        }
        let mut width = l.splat(0.0);
        if self.stage == Stage::AmplitudesAndWidth {
            width = l.splat(1.0) / state.in_time_curvature.sqrt();
        }
        let mut sum = state.chi2 + width;
        for j in 0..P {
            sum += state.unknowns[j];
        }
        let failed = written & !sum.is_finite();
        let quality = (unfinished | !state.exact).select(l.splat_u32(NOT_CONVERGED), l.splat_u32(0));
        let (fitted_pedestals, failures) = (model.fits_pedestal.bits(), failed.bits());

        let unknowns = state.unknowns;
        for lane in each_lane::<L>(written.bits()) {
            let Fit { pedestal, flags, quality: earlier, .. } = self.fits[digis[lane]];
            let mut fit = Fit { pedestal, flags, ..Fit::NONE };
            if failures >> lane & 1 == 0 {
                for j in 0..CROSSINGS {
                    fit.amplitudes[j] = unknowns[Model::<L, P>::FIRST + j].lane(lane);
                }
                fit.offset = if Model::<L, P>::EXTENDED { unknowns[0].lane(lane) } else { 0.0 };
                fit.pedestal = if fitted_pedestals >> lane & 1 == 1 { fit.offset } else { pedestal };
                (fit.chi2, fit.error, fit.quality) =
                    (state.chi2.lane(lane), width.lane(lane), quality.lane(lane));
            }
            fit.quality |= earlier & STUCK_GAIN;
            self.fits[digis[lane]] = fit;
        }
        for lane in each_lane::<L>((unfinished & !failed).bits()) {
            self.backlog.push(digis[lane]);
        }
    }
}

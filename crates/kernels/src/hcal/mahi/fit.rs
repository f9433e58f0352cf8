//! MAHI as the [driver] iterates it: the pre-fit with one pulse, and the full fit with one in each sample.

use core::ops::Range;

use super::templates::{LEAD, Pulses, Template, reach};
use super::{Fit, FitLanes};
use crate::driver::{self, Passes, State, Verdict};
use crate::hcal::charge::{SAMPLES, Window, WindowLanes};
use crate::hcal::hbhe::HbheHit;
use crate::hcal::hit::{NO_VALUE, flags, quality};
use crate::kernel::{In, Kernel, Out, argument, kernel};
use crate::lanes::{Bits, Float, Lanes, Mask};
use crate::linalg::Symmetric;
use crate::math::quotient_where;
use crate::nnls::Problem;
use crate::unroll;
use crate::worklist::{Backlog, Group};

/// What CMSSW takes χ² to be before the first pass.
const FIRST_CHI2: f32 = 9999.0;
/// The fraction of χ² below which single precision cannot follow its change.
const CHI2_RESOLUTION: f32 = 4e-7;
/// A pre-fit is given up when this many more steps like its last would still leave χ² too high.
const HOPELESS_STEPS: f32 = 20.0;
/// The sweeps of the solver that make the full fit's first pass quickest.
const FIRST_SWEEPS: u32 = 3;
/// The time of a hit with less energy than a time is computed for.
const TOO_SMALL_FOR_TIME: f32 = -999.0;

argument! {
    /// What the fits read and write. A digi's hit is completed when its fit ends.
    pub struct Fitting<'a> {
        pub windows: In<'a, Window>,
        pub pulses: Pulses<'a>,
        /// The passes after which a fit is given up.
        pub max_passes: u32,
        /// A fit has converged when a pass changes χ² by less than this.
        pub chi2_step: f32,
        /// A digi whose pre-fit ends with a higher χ² goes to the backlog.
        pub prefit_chi2: f32,
        /// Whether only every second crossing has collisions.
        pub alternate_crossings: bool,
        /// The energy in GeV that a hit needs to be given a time.
        pub time_threshold: f32,
        /// Each digi's fit. It is read unless the first pass is 0.
        pub fits: Out<'a, Fit>,
        /// Each digi's hit. Its time is 0 until a method for it has run.
        pub hits: Out<'a, HbheHit>,
        pub to_time: Backlog<'a>,
    }
}

kernel! {
    /// Makes passes with a pulse in each sample.
    pub struct Mahi<'a> {
        pub passes: Passes<'a>,
        pub fitting: Fitting<'a>,
    }
}

kernel! {
    /// Makes all passes with the in-time pulse alone.
    pub struct MahiPrefit<'a> {
        pub passes: Passes<'a>,
        pub fitting: Fitting<'a>,
    }
}

impl Kernel for Mahi<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        self.passes.run(l, &mut FullFit(&mut self.fitting), items);
    }
}

impl Kernel for MahiPrefit<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        self.passes.run(l, &mut Prefit(&mut self.fitting), items);
    }
}

/// The charges of a group of digis, and the `P` pulses that are to explain them.
struct Model<F: Float, const P: usize> {
    window: WindowLanes<F>,
    templates: [Template<F>; P],
}

impl<F: Float, const P: usize> Model<F, P> {
    /// `C = noise + Σ aⱼ² (eⱼ eⱼᵀ + lⱼ lⱼᵀ) / 2`, where pulse `j` is zero outside the samples `reach(j)`.
    #[inline(always)]
    fn problem<L: Lanes<F = F>>(
        &self,
        state: &State<L, P>,
        reach: impl Fn(usize) -> Range<usize>,
    ) -> Problem<L, SAMPLES, P> {
        let mut covariance = self.noise();
        // CMSSW begins with no pulses, so the seed has no part in the first covariance.
        if state.pass > 0 {
            unroll!(J in 0..P => self.templates[J].add_jitter(&mut covariance, state.amplitudes[J], reach(J)));
        }
        let mut pulses = [self.templates[0].shares; P];
        unroll!(J in 0..P => pulses[J] = self.templates[J].shares);
        let adjustable = [state.running; P];
        Problem { samples: self.window.charges, covariance, pulses, lead: LEAD, adjustable, sweeps: 0 }
    }

    /// The covariance of the charges from noise and photon statistics.
    #[inline(always)]
    fn noise(&self) -> Symmetric<F, SAMPLES> {
        let common = self.window.couplings[0];
        let mut covariance = [[common; SAMPLES]; SAMPLES];
        for i in 0..SAMPLES {
            covariance[i][i] += self.window.variances[i];
        }
        for i in 1..SAMPLES {
            covariance[i][i - 1] += self.window.couplings[i];
        }
        covariance
    }
}

/// The amplitude of a pulse that alone explains the `charge` of a sample, in which it has this `share`.
#[inline(always)]
fn seed<F: Float>(charge: F, share: F) -> F {
    let zero = charge.like(0.0);
    (charge * quotient_where(share.gt(zero), 1.0, share)).at_least(zero)
}

struct FullFit<'k, 'a>(&'k mut Fitting<'a>);

impl<L: Lanes> driver::Fit<L, SAMPLES, SAMPLES> for FullFit<'_, '_> {
    type Model = Model<L::F, SAMPLES>;

    #[inline(always)]
    fn prefetch(&self, l: L, group: &Group<L>) {
        self.0.prefetch(l, group);
    }

    #[inline(always)]
    fn load(&self, l: L, group: &Group<L>, pass: u32) -> (Self::Model, State<L, SAMPLES>) {
        let window = WindowLanes::load(l, |lane| &self.0.windows[group.digis[lane]]);
        let mut has_collisions = [group.lanes; SAMPLES];
        for j in 0..SAMPLES {
            has_collisions[j] = !(window.soi ^ l.splat_u32(j as u32)).has(self.0.alternate_crossings.into());
        }
        let templates = Template::in_each_sample(l, self.0.pulses, &window, &has_collisions);

        let mut state = State::new(l, group, pass, window.charges, l.splat(FIRST_CHI2));
        if pass == 0 {
            // Explains each sample in turn by its own pulse and the tails of those before.
            let mut charges = window.charges;
            unroll!(J in 0..SAMPLES => {
                state.amplitudes[J] = seed(charges[J], templates[J].shares[J]);
                templates[J].subtract(&mut charges, state.amplitudes[J], reach(J));
            });
        } else {
            let stored = FitLanes::load(l, |lane| &self.0.fits[group.digis[lane]]);
            state.amplitudes = stored.amplitudes;
            state.chi2 = stored.chi2;
            state.older_chi2 = stored.older_chi2;
        }
        (Model { window, templates }, state)
    }

    #[inline(always)]
    fn problem(
        &self,
        _: L,
        _: &Group<L>,
        model: &Self::Model,
        state: &State<L, SAMPLES>,
    ) -> Problem<L, SAMPLES, SAMPLES> {
        let mut problem = model.problem(state, reach);
        problem.sweeps = if state.pass == 0 { FIRST_SWEEPS } else { 0 };
        problem
    }

    #[inline(always)]
    fn judge(&self, l: L, before: &State<L, SAMPLES>, chi2: L::F) -> Verdict<L> {
        self.0.judge(l, before, chi2)
    }

    #[inline(always)]
    fn store(&mut self, l: L, group: &Group<L>, model: &Self::Model, state: &State<L, SAMPLES>) -> L::M {
        let unfinished = if state.pass < self.0.max_passes { state.running } else { l.mask(0) };
        self.0.store(
            group,
            &model.window,
            state,
            state.amplitudes,
            group.lanes & !unfinished,
            flags::PULSE_FIT,
        );
        unfinished
    }
}

/// The fit of the in-time pulse alone. It stands if its χ² is low enough.
struct Prefit<'k, 'a>(&'k mut Fitting<'a>);

impl<L: Lanes> driver::Fit<L, SAMPLES, 1> for Prefit<'_, '_> {
    type Model = Model<L::F, 1>;

    #[inline(always)]
    fn prefetch(&self, l: L, group: &Group<L>) {
        self.0.prefetch(l, group);
    }

    #[inline(always)]
    fn load(&self, l: L, group: &Group<L>, pass: u32) -> (Self::Model, State<L, 1>) {
        let window = WindowLanes::load(l, |lane| &self.0.windows[group.digis[lane]]);
        let template = Template::in_time(l, self.0.pulses, &window);
        let amplitude = seed(window.in_time(&window.charges), window.in_time(&template.shares));
        (
            Model { window, templates: [template] },
            State::new(l, group, pass, [amplitude], l.splat(FIRST_CHI2)),
        )
    }

    #[inline(always)]
    fn problem(
        &self,
        _: L,
        _: &Group<L>,
        model: &Self::Model,
        state: &State<L, 1>,
    ) -> Problem<L, SAMPLES, 1> {
        // The sample of interest differs from lane to lane, so the pulse can reach any sample.
        model.problem(state, |_| 0..SAMPLES)
    }

    #[inline(always)]
    fn judge(&self, l: L, before: &State<L, 1>, chi2: L::F) -> Verdict<L> {
        let mut verdict = self.0.judge(l, before, chi2);
        if before.pass > 0 {
            let best_hope = chi2 - (chi2 - before.chi2).abs() * HOPELESS_STEPS;
            verdict.goes_on &= best_hope.le(l.splat(self.0.prefit_chi2));
        }
        verdict
    }

    #[inline(always)]
    fn store(&mut self, l: L, group: &Group<L>, model: &Self::Model, state: &State<L, 1>) -> L::M {
        let mut amplitudes = [l.splat(0.0); SAMPLES];
        for j in 0..SAMPLES {
            amplitudes[j] = model.window.is_in_time(j).select(state.amplitudes[0], amplitudes[j]);
        }
        let rejected = group.lanes & state.chi2.gt(l.splat(self.0.prefit_chi2));
        self.0.store(group, &model.window, state, amplitudes, group.lanes & !rejected, 0);
        rejected
    }
}

impl Fitting<'_> {
    #[inline(always)]
    fn prefetch<L: Lanes>(&self, l: L, group: &Group<L>) {
        for digi in group.ahead(1) {
            l.prefetch_all(&self.windows[digi]);
        }
    }

    /// CMSSW's stopping rule: χ² changes by less than a step, or swings back down to its value of two passes ago.
    #[inline(always)]
    fn judge<L: Lanes, const P: usize>(&self, l: L, before: &State<L, P>, chi2: L::F) -> Verdict<L> {
        let step = (chi2 * CHI2_RESOLUTION).at_least(l.splat(self.chi2_step));
        let has_moved = (chi2 - before.chi2).abs().ge(step) & chi2.is_finite();
        let swings = chi2.equals(before.older_chi2) & chi2.lt(before.chi2);
        Verdict {
            goes_on: has_moved & !swings,
            chi2: swings.select(before.chi2, chi2),
            gives_up: has_moved & swings,
        }
    }

    /// Writes the fits, given the amplitude in each sample, and completes the hits of the `finished` lanes.
    #[inline(always)]
    fn store<L: Lanes, const P: usize>(
        &mut self,
        group: &Group<L>,
        window: &WindowLanes<L::F>,
        state: &State<L, P>,
        amplitudes: [L::F; SAMPLES],
        finished: L::M,
        flags: u32,
    ) {
        let &State { chi2, older_chi2, passes, .. } = state;
        let fits = FitLanes { amplitudes, chi2, older_chi2, in_time: window.in_time(&amplitudes), passes };
        for (lane, digi) in group.each(group.lanes) {
            self.fits[digi] = fits.lane(lane);
        }

        let zero = chi2.like(0.0);
        let is_sound = (fits.in_time * window.gain + chi2).is_finite();
        let energy = is_sound.select(fits.in_time * window.gain, zero);
        let chi2 = is_sound.select(chi2, zero);
        let has_energy = energy.gt(zero);
        let is_timed = energy.ge(zero.like(self.time_threshold));
        let time =
            has_energy.select(is_timed.select(zero, zero.like(TOO_SMALL_FOR_TIME)), zero.like(NO_VALUE));
        let none = window.soi.like(0);
        let quality = (state.running | !state.exact).select(none.like(quality::NOT_CONVERGED), none)
            | is_sound.select(none, none.like(quality::VALUE_REPLACED));
        for (lane, digi) in group.each(finished) {
            let own = &mut self.hits[digi];
            own.hit.energy = energy.lane(lane);
            own.hit.time = time.lane(lane);
            own.hit.flags |= flags;
            own.hit.quality |= quality.lane(lane);
            own.chi2 = chi2.lane(lane);
        }
        self.to_time.push_lanes(group, finished & has_energy & is_timed);
    }
}

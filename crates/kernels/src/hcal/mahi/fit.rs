//! The fit itself: passes of non-negative least squares, each with the covariance that the one before implies.

use core::ops::Range;

use super::Fit;
use super::templates::{LEAD, Pulses, Templates};
use super::windows::Windows;
use crate::hcal::charge::{SAMPLES, Window};
use crate::hcal::hbhe::HbheHit;
use crate::hcal::hit::{NO_VALUE, flags, quality};
use crate::kernel::{In, Kernel, Out, argument, kernel};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask, each_lane};
use crate::nnls::{self, Problem};
use crate::unroll;
use crate::worklist::{Backlog, Worklist};

/// What CMSSW takes χ² to be before the first pass.
const FIRST_CHI2: f32 = 9999.0;
/// The fraction of χ² below which single precision cannot follow its change.
const CHI2_RESOLUTION: f32 = 4e-7;
/// A pre-fit is given up when this many more steps like its last would still leave χ² too high.
const HOPELESS_STEPS: f32 = 20.0;
/// The sweeps of the solver that make the first pass quickest.
const FIRST_SWEEPS: u32 = 3;
/// The time of a hit with less energy than a time is computed for.
const TOO_SMALL_FOR_TIME: f32 = -999.0;

argument! {
    /// What one launch does.
    #[derive(Clone, Copy, Debug)]
    pub struct Stage {
        /// The number of the first pass to make, from 0.
        pub first: u32,
        /// One more than the number of the last.
        pub end: u32,
        /// The passes after which a fit is given up.
        pub limit: u32,
        /// A fit has converged when a pass changes χ² by less than this.
        pub chi2_step: f32,
        /// A digi whose pre-fit ends with a higher χ² goes to the backlog.
        pub prefit_chi2: f32,
        /// Whether only every second crossing has collisions.
        pub alternate_crossings: bool,
        /// The energy in GeV that a hit needs to be given a time.
        pub time_threshold: f32,
    }
}

argument! {
    /// Some passes of the fit, which complete the hits of those digis whose fit ends.
    pub struct Passes<'a> {
        /// The digis that are the items.
        pub worklist: Worklist<'a>,
        /// What is fitted.
        pub windows: In<'a, Window>,
        /// What it is fitted with.
        pub pulses: Pulses<'a>,
        /// Which passes to make.
        pub stage: Stage,
        /// Each digi's fit. It is read unless the first pass is 0.
        pub fits: Out<'a, Fit>,
        /// Each digi's hit. Its time is 0 until a method for it has run.
        pub hits: Out<'a, HbheHit>,
        /// Takes the digis that need more passes, or more pulses.
        pub backlog: Backlog<'a>,
        /// Takes the digis that are to be given a time.
        pub to_time: Backlog<'a>,
    }
}

kernel! {
    /// Makes [`Passes`] with a pulse in each sample.
    pub struct Mahi<'a> {
        pub passes: Passes<'a>,
    }
}

kernel! {
    /// Makes [`Passes`] with the in-time pulse alone, from the first to the limit.
    pub struct MahiPrefit<'a> {
        pub passes: Passes<'a>,
    }
}

impl Kernel for Mahi<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        self.passes.run::<L, SAMPLES>(l, items);
    }
}

impl Kernel for MahiPrefit<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        self.passes.run::<L, 1>(l, items);
    }
}

impl Passes<'_> {
    #[inline(always)]
    fn run<L: Lanes, const P: usize>(&mut self, l: L, items: Range<usize>) {
        let Range { mut start, end } = self.worklist.clip(items);
        while start < end {
            let (digis, lanes) = (self.worklist.group(l, start..end), l.first(end - start));
            let window = Windows::load(l, &self.windows, &digis);
            for digi in self.worklist.ahead(l, start..end) {
                l.prefetch_all(&self.windows[digi]);
            }
            let state = self.minimise::<L, P>(l, &window, &digis, lanes);
            self.store(l, &window, &state, &digis, lanes);
            start += L::WIDTH;
        }
    }

    #[inline(always)]
    fn minimise<L: Lanes, const P: usize>(
        &self,
        l: L,
        window: &Windows<L>,
        digis: &[usize; MAX_WIDTH],
        lanes: L::M,
    ) -> State<L, P> {
        let Stage { first, end, chi2_step, prefit_chi2, alternate_crossings, .. } = self.stage;
        let mut wanted = [lanes; P];
        for j in 0..P {
            let skipped = (window.soi ^ l.splat_u32(j as u32)) & u32::from(alternate_crossings && P > 1);
            wanted[j] = skipped.equals(l.splat_u32(0));
        }
        let templates = Templates::load(l, self.pulses, window, &wanted);
        let mut state = if first == 0 || P == 1 {
            State::guess(l, &templates, window, lanes)
        } else {
            State::load(l, &self.fits, digis, lanes)
        };

        for pass in first..end {
            // CMSSW begins with no pulses, so the guess has no part in the first covariance.
            let mut covariance = window.noise();
            if pass > 0 {
                templates.add_jitter(&mut covariance, &state.amplitudes);
            }
            let problem = Problem {
                samples: &window.charges,
                covariance: &covariance,
                pulses: &templates.shares,
                lead: LEAD,
                adjustable: &[state.running; P],
            };
            let (mut amplitudes, sweeps) =
                (state.amplitudes, if pass == 0 && P > 1 { FIRST_SWEEPS } else { 0 });
            let minimum = nnls::refine(l, &problem, &mut amplitudes, sweeps);
            state.advance(l, &amplitudes, minimum.chi2, minimum.exact, chi2_step);
            if P == 1 && pass > 0 {
                let step = (state.chi2 - state.older_chi2).abs();
                state.running &= (state.chi2 - step * HOPELESS_STEPS).le(l.splat(prefit_chi2));
            }
            if !state.running.any() {
                break;
            }
        }
        state
    }

    #[inline(always)]
    fn store<L: Lanes, const P: usize>(
        &mut self,
        l: L,
        window: &Windows<L>,
        state: &State<L, P>,
        digis: &[usize; MAX_WIDTH],
        lanes: L::M,
    ) {
        let (Stage { end, limit, prefit_chi2, time_threshold, .. }, zero) = (self.stage, l.splat(0.0));
        let mut amplitudes = [zero; SAMPLES];
        for j in 0..SAMPLES {
            let is_in_time = window.soi.equals(l.splat_u32(j as u32));
            amplitudes[j] =
                if P == 1 { is_in_time.select(state.amplitudes[0], zero) } else { state.amplitudes[j % P] };
        }
        let in_time = window.in_time(&amplitudes);
        for lane in each_lane::<L>(lanes.bits()) {
            let (chi2, older_chi2) = (state.chi2.lane(lane), state.older_chi2.lane(lane));
            let (in_time, passes) = (in_time.lane(lane), state.passes.lane(lane));
            let mut fit = Fit { amplitudes: [0.0; SAMPLES], chi2, older_chi2, in_time, passes };
            for j in 0..SAMPLES {
                fit.amplitudes[j] = amplitudes[j].lane(lane);
            }
            self.fits[digis[lane]] = fit;
        }

        let goes_on = match (P, end < limit) {
            (1, _) => state.chi2.gt(l.splat(prefit_chi2)),
            (_, true) => state.running,
            (_, false) => l.mask(0),
        };
        let is_sound = (in_time * window.gain + state.chi2).is_finite();
        let (energy, chi2) =
            (is_sound.select(in_time * window.gain, zero), is_sound.select(state.chi2, zero));
        let (has_energy, is_timed) = (energy.gt(zero), energy.ge(l.splat(time_threshold)));
        let time = has_energy.select(is_timed.select(zero, l.splat(TOO_SMALL_FOR_TIME)), l.splat(NO_VALUE));
        let none = l.splat_u32(0);
        let quality = (state.running | state.doubtful).select(l.splat_u32(quality::NOT_CONVERGED), none)
            | is_sound.select(none, l.splat_u32(quality::VALUE_REPLACED));

        let finished = lanes & !goes_on;
        for lane in each_lane::<L>(finished.bits()) {
            let own = &mut self.hits[digis[lane]];
            (own.hit.energy, own.hit.time, own.chi2) = (energy.lane(lane), time.lane(lane), chi2.lane(lane));
            own.hit.flags |= if P == 1 { 0 } else { flags::PULSE_FIT };
            own.hit.quality |= quality.lane(lane);
        }
        for lane in each_lane::<L>((lanes & goes_on).bits()) {
            self.backlog.push(digis[lane]);
        }
        for lane in each_lane::<L>((finished & has_energy & is_timed).bits()) {
            self.to_time.push(digis[lane]);
        }
    }
}

/// The fits of a group of digis.
struct State<L: Lanes, const P: usize> {
    amplitudes: [L::F; P],
    chi2: L::F,
    older_chi2: L::F,
    passes: L::F,
    /// The lanes that need another pass.
    running: L::M,
    /// The lanes that stopped at something other than an exact minimum.
    doubtful: L::M,
}

impl<L: Lanes, const P: usize> State<L, P> {
    /// Explains each sample in turn by its own pulse and the tails of those before.
    #[inline(always)]
    fn guess(l: L, templates: &Templates<L, P>, window: &Windows<L>, running: L::M) -> Self {
        let (zero, chi2) = (l.splat(0.0), l.splat(FIRST_CHI2));
        let (mut amplitudes, mut charges) = ([zero; P], window.charges);
        unroll!(J in 0..P => {
            let (charge, share) = match P {
                1 => (window.in_time(&charges), window.in_time(&templates.shares[J])),
                _ => (charges[J], templates.shares[J][J]),
            };
            amplitudes[J] = (charge * share.gt(zero).select(l.splat(1.0) / share, zero)).at_least(zero);
            templates.subtract(&mut charges, J, amplitudes[J]);
        });
        Self { amplitudes, chi2, older_chi2: chi2, passes: zero, running, doubtful: l.mask(0) }
    }

    #[inline(always)]
    fn load(l: L, fits: &Out<Fit>, digis: &[usize; MAX_WIDTH], running: L::M) -> Self {
        let [stored @ .., chi2, older_chi2, _, passes]: [L::F; SAMPLES + 4] = l.transpose_records(
            #[inline(always)]
            |lane| &fits[digis[lane]],
        );
        let mut amplitudes = [chi2; P];
        amplitudes.copy_from_slice(&stored[..P]);
        Self { amplitudes, chi2, older_chi2, passes, running, doubtful: l.mask(0) }
    }

    /// Takes over the result of a pass in the lanes that are running, and stops them by CMSSW's rules.
    #[inline(always)]
    fn advance(&mut self, l: L, amplitudes: &[L::F; P], chi2: L::F, exact: L::M, chi2_step: f32) {
        let running = self.running;
        for j in 0..P {
            self.amplitudes[j] = running.select(amplitudes[j], self.amplitudes[j]);
        }
        let tolerance = (chi2 * CHI2_RESOLUTION).at_least(l.splat(chi2_step));
        let moved = (chi2 - self.chi2).abs().ge(tolerance) & chi2.is_finite();
        let swings = chi2.equals(self.older_chi2) & chi2.lt(self.chi2);
        self.running &= moved & !swings;
        self.doubtful |= running & !self.running & (swings & moved | !exact);
        self.older_chi2 = running.select(self.chi2, self.older_chi2);
        self.chi2 = (running & !swings).select(chi2, self.chi2);
        self.passes = running.select(self.passes + 1.0, self.passes);
    }
}

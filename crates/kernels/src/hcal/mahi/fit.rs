//! The fit itself: passes of non-negative least squares, each with the covariance that the one before implies.

use core::ops::Range;

use super::Fit;
use super::templates::{LEAD, Pulses, Templates};
use crate::hcal::charge::{HbheHit, SAMPLES, Window};
use crate::hcal::hit::{NO_VALUE, flags, quality};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::linalg::Symmetric;
use crate::nnls::{self, Problem};
use crate::unroll;
use crate::worklist::{Backlog, Worklist};

/// What CMSSW takes χ² to be before the first pass.
const FIRST_CHI2: f32 = 9999.0;
/// The sweeps of the solver that make the first pass quickest.
const FIRST_SWEEPS: u32 = 2;
/// The time of a hit with less energy than a time is computed for.
const TOO_SMALL_FOR_TIME: f32 = -999.0;

/// What one launch of [`Mahi`] does.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stage {
    /// The number of the first pass to make, from 0.
    pub first: u32,
    /// One more than the number of the last.
    pub end: u32,
    /// The passes after which a fit is given up.
    pub limit: u32,
    /// A fit has converged when a pass changes χ² by less than this.
    pub chi2_step: f32,
    /// If positive, only the in-time pulse is fitted, and a digi whose χ² ends above this goes to the backlog.
    pub prefit_chi2: f32,
    /// Whether only every second crossing has collisions.
    pub alternate_crossings: bool,
    /// The energy in GeV that a hit needs to be given a time.
    pub time_threshold: f32,
}

/// Makes some passes of MAHI, and completes the hits whose fit ends.
#[repr(C)]
pub struct Mahi<'a> {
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

/// The fits of a group of digis.
struct State<L: Lanes> {
    amplitudes: [L::F; SAMPLES],
    chi2: L::F,
    older_chi2: L::F,
    passes: L::F,
    /// The lanes that need another pass.
    running: L::M,
    /// The lanes that stopped at something other than an exact minimum.
    doubtful: L::M,
}

impl Kernel for Mahi<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let Range { mut start, end } = self.worklist.clip(items);
        while start < end {
            let digis = self.worklist.group(l, start..end);
            let state = self.minimise(l, &digis, l.first(end - start));
            self.store(l, &state, &digis[..L::WIDTH.min(end - start)]);
            start += L::WIDTH;
        }
    }
}

impl Mahi<'_> {
    #[inline(always)]
    fn minimise<L: Lanes>(&self, l: L, digis: &[usize; MAX_WIDTH], running: L::M) -> State<L> {
        let window = Windows::load(l, &self.windows, digis);
        let mut wanted = [running; SAMPLES];
        for j in 0..SAMPLES {
            let ignored_bits = match (self.stage.prefit_chi2 > 0.0, self.stage.alternate_crossings) {
                (true, _) => 0,
                (false, true) => !1,
                (false, false) => !0,
            };
            wanted[j] = ((window.soi ^ l.splat_u32(j as u32)) & !ignored_bits).equals(l.splat_u32(0));
        }
        let templates = Templates::load(l, self.pulses, &window.charges, &wanted, window.pulse, window.soi);
        let mut state = if self.stage.first == 0 {
            State::guess(l, &templates, window.charges, running)
        } else {
            State::load(l, &self.fits, digis, running)
        };

        for pass in self.stage.first..self.stage.end {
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
                adjustable: &[state.running; SAMPLES],
            };
            let mut amplitudes = state.amplitudes;
            let minimum =
                nnls::refine(l, &problem, &mut amplitudes, if pass == 0 { FIRST_SWEEPS } else { 0 });
            state.advance(l, &amplitudes, minimum.chi2, minimum.exact, self.stage.chi2_step);
            if !state.running.any() {
                break;
            }
        }
        state
    }

    #[inline(always)]
    fn store<L: Lanes>(&mut self, l: L, state: &State<L>, digis: &[usize]) {
        let mut amplitudes = [[0.0; MAX_WIDTH]; SAMPLES];
        for j in 0..SAMPLES {
            state.amplitudes[j].store(&mut amplitudes[j]);
        }
        let (running, doubtful) = (state.running.bits(), state.doubtful.bits());
        for (lane, &digi) in digis.iter().enumerate() {
            let has = |lanes: u32| lanes >> lane & 1 == 1;
            let (chi2, older_chi2) = (state.chi2.lane(lane), state.older_chi2.lane(lane));
            let amplitudes = amplitudes.each_ref().map(|amplitude| amplitude[lane]);
            let Window { soi, gain, .. } = self.windows[digi];
            let in_time =
                (0..SAMPLES).fold(0.0, |found, j| if j == soi as usize { amplitudes[j] } else { found });
            self.fits[digi] = Fit { amplitudes, chi2, older_chi2, in_time, passes: state.passes.lane(lane) };

            let is_prefit = self.stage.prefit_chi2 > 0.0;
            if is_prefit && chi2 > self.stage.prefit_chi2 || has(running) && self.stage.end < self.stage.limit
            {
                self.backlog.push(l, digi);
                continue;
            }
            let HbheHit { hit, chi2: hit_chi2, .. } = &mut self.hits[digi];
            hit.flags |= if is_prefit { 0 } else { flags::PULSE_FIT };
            hit.quality |= if has(running | doubtful) { quality::NOT_CONVERGED } else { 0 };
            *hit_chi2 = hit.finite(chi2);
            hit.energy = hit.finite(if chi2.is_finite() { in_time * gain } else { chi2 });
            hit.time = if hit.energy == 0.0 {
                NO_VALUE
            } else if hit.energy < self.stage.time_threshold {
                TOO_SMALL_FOR_TIME
            } else {
                self.to_time.push(l, digi);
                0.0
            };
        }
    }
}

impl<L: Lanes> State<L> {
    /// Explains each sample in turn by its own pulse and the tails of those before.
    #[inline(always)]
    fn guess(l: L, templates: &Templates<L>, mut charges: [L::F; SAMPLES], running: L::M) -> Self {
        let (zero, chi2) = (l.splat(0.0), l.splat(FIRST_CHI2));
        let mut amplitudes = [zero; SAMPLES];
        unroll!(J in 0..SAMPLES => {
            let share = templates.shares[J][J];
            let inverse = share.gt(zero).select(l.splat(1.0) / share, zero);
            amplitudes[J] = (charges[J] * inverse).at_least(zero);
            templates.subtract(&mut charges, J, amplitudes[J]);
        });
        Self { amplitudes, chi2, older_chi2: chi2, passes: zero, running, doubtful: l.mask(0) }
    }

    #[inline(always)]
    fn load(l: L, fits: &[Fit], digis: &[usize; MAX_WIDTH], running: L::M) -> Self {
        let [amplitudes @ .., chi2, older_chi2, _, passes]: [L::F; SAMPLES + 4] = l.transpose_records(
            #[inline(always)]
            |lane| &fits[digis[lane]],
        );
        Self { amplitudes, chi2, older_chi2, passes, running, doubtful: l.mask(0) }
    }

    /// Takes over the result of a pass in the lanes that are running, and stops them by CMSSW's rules.
    #[inline(always)]
    fn advance(&mut self, l: L, amplitudes: &[L::F; SAMPLES], chi2: L::F, exact: L::M, chi2_step: f32) {
        let running = self.running;
        for j in 0..SAMPLES {
            self.amplitudes[j] = running.select(amplitudes[j], self.amplitudes[j]);
        }
        let moved = (chi2 - self.chi2).abs().ge(l.splat(chi2_step)) & chi2.is_finite();
        let swings = chi2.equals(self.older_chi2) & chi2.lt(self.chi2);
        self.running &= moved & !swings;
        self.doubtful |= running & !self.running & (swings & moved | !exact);
        self.older_chi2 = running.select(self.chi2, self.older_chi2);
        self.chi2 = (running & !swings).select(chi2, self.chi2);
        self.passes = running.select(self.passes + 1.0, self.passes);
    }
}

/// A [`Window`] in each lane.
pub(super) struct Windows<L: Lanes> {
    pub charges: [L::F; SAMPLES],
    variances: [L::F; SAMPLES],
    couplings: [L::F; SAMPLES],
    pub soi: L::U,
    pub pulse: L::U,
}

impl<L: Lanes> Windows<L> {
    #[inline(always)]
    pub fn load(l: L, windows: &[Window], digis: &[usize; MAX_WIDTH]) -> Self {
        let [arrays @ .., _, soi, pulse, _]: [L::F; 3 * SAMPLES + 4] = l.transpose_records(
            #[inline(always)]
            |lane| &windows[digis[lane]],
        );
        let arrays = arrays.as_chunks().0;
        let (soi, pulse) = (soi.to_bits(), pulse.to_bits());
        Self { charges: arrays[0], variances: arrays[1], couplings: arrays[2], soi, pulse }
    }

    /// The covariance of the charges from noise and photon statistics.
    #[inline(always)]
    fn noise(&self) -> Symmetric<L::F, SAMPLES> {
        let common = self.couplings[0];
        let mut covariance = [[common; SAMPLES]; SAMPLES];
        for i in 0..SAMPLES {
            covariance[i][i] += self.variances[i];
        }
        for i in 1..SAMPLES {
            covariance[i][i - 1] += self.couplings[i];
        }
        covariance
    }
}

//! The iteration that the multifit and MAHI share.
//!
//! In both fits the covariance of the samples depends on the amplitudes. So each makes *passes*: it solves the
//! [least-squares problem](crate::nnls) with the covariance that the last amplitudes imply, until χ² settles. A `Fit`
//! supplies that problem and its stopping rule, and [`Passes`] does the rest:
//!
//! - It takes the digis in groups, one in each lane, and prefetches the data of the next groups.
//! - It freezes a lane whose fit has ended, so that no result depends on the other lanes.
//! - It stops after a few passes, and [lists](crate::worklist) the unfinished digis for the next launch to regroup.

use core::ops::Range;

use crate::kernel::argument;
use crate::lanes::{Lanes, Mask};
use crate::nnls::{Minimum, Problem, Start};
use crate::worklist::{Backlog, Group, Worklist};

/// A fit of `P` amplitudes to `S` samples.
pub(crate) trait Fit<L: Lanes, const S: usize, const P: usize> {
    /// What stays the same from pass to pass, for one group.
    type Model;

    fn prefetch(&self, l: L, group: &Group<L>);

    #[inline(always)]
    fn wanted(&self, _: L, group: &Group<L>) -> L::M {
        group.lanes
    }

    /// Their model, and where they stand before pass number `pass`.
    fn load(&self, l: L, group: &Group<L>, pass: u32) -> (Self::Model, State<L, P>);

    /// The samples and pulses, with the covariance that the amplitudes so far imply.
    fn problem(&self, l: L, group: &Group<L>, model: &Self::Model, state: &State<L, P>) -> Problem<L, S, P>;

    /// The lanes that end without solving the problem, given its χ² at the amplitudes so far.
    #[inline(always)]
    fn ends_early(&self, _: L, _: &State<L, P>, _chi2: L::F) -> Option<L::M> {
        None
    }

    /// The stopping rule, given the state before a pass and the χ² after it.
    fn judge(&self, l: L, before: &State<L, P>, chi2: L::F) -> Verdict<L>;

    /// Writes the results, and returns the lanes that the next launch is to take up.
    fn store(&mut self, l: L, group: &Group<L>, model: &Self::Model, state: &State<L, P>) -> L::M;
}

/// What a stopping rule makes of a pass.
pub(crate) struct Verdict<L: Lanes> {
    pub goes_on: L::M,
    /// The χ² to keep.
    pub chi2: L::F,
    /// The lanes that end although χ² has not settled.
    pub gives_up: L::M,
}

/// How far the fits of a group have come.
pub(crate) struct State<L: Lanes, const P: usize> {
    /// The number of the next pass, from 0.
    pub pass: u32,
    pub amplitudes: [L::F; P],
    pub chi2: L::F,
    /// χ² one pass earlier.
    pub older_chi2: L::F,
    /// [`Minimum::curvature`] of the last pass.
    pub curvature: [L::F; P],
    pub passes: L::F,
    /// The lanes that need another pass.
    pub running: L::M,
    /// The lanes whose last pass found an exact minimum, and did not give up.
    pub exact: L::M,
}

impl<L: Lanes, const P: usize> State<L, P> {
    #[inline(always)]
    pub fn new(l: L, group: &Group<L>, pass: u32, amplitudes: [L::F; P], chi2: L::F) -> Self {
        Self {
            pass,
            amplitudes,
            chi2,
            older_chi2: chi2,
            curvature: [l.splat(1.0); P],
            passes: l.splat(0.0),
            running: group.lanes,
            exact: group.lanes,
        }
    }

    /// Takes over the result of a pass, in the lanes that are running.
    #[inline(always)]
    fn advance(&mut self, l: L, minimum: &Minimum<L, P>, verdict: &Verdict<L>) {
        self.pass += 1;
        let running = self.running;
        for j in 0..P {
            self.amplitudes[j] = running.select(minimum.amplitudes[j], self.amplitudes[j]);
            self.curvature[j] = running.select(minimum.curvature[j], self.curvature[j]);
        }
        self.older_chi2 = running.select(self.chi2, self.older_chi2);
        self.chi2 = running.select(verdict.chi2, self.chi2);
        self.passes = running.select(l.splat(self.pass as f32), self.passes);
        self.exact = running & minimum.exact & !verdict.gives_up | !running & self.exact;
        self.running &= verdict.goes_on;
    }
}

argument! {
    /// The passes that one launch makes.
    pub struct Passes<'a> {
        pub worklist: Worklist<'a>,
        /// Takes the digis that are left to the next launch.
        pub backlog: Backlog<'a>,
        /// The number of the first pass, from 0.
        pub first: u32,
        /// One more than the number of the last.
        pub end: u32,
    }
}

impl Passes<'_> {
    #[inline(always)]
    pub(crate) fn run<L: Lanes, const S: usize, const P: usize>(
        &mut self,
        l: L,
        fit: &mut impl Fit<L, S, P>,
        items: Range<usize>,
    ) {
        let mut items = self.worklist.clip(items);
        while let Some(mut group) = self.worklist.take_group(l, &mut items) {
            group.lanes = fit.wanted(l, &group);
            fit.prefetch(l, &group);
            if !group.lanes.any() {
                continue;
            }
            let (model, mut state) = fit.load(l, &group, self.first);
            while state.pass < self.end {
                let problem = fit.problem(l, &group, &model, &state);
                let start = Start::new(l, &problem, state.amplitudes);
                if let Some(ends) = fit.ends_early(l, &state, start.chi2) {
                    state.chi2 = (state.running & ends).select(start.chi2, state.chi2);
                    state.running &= !ends;
                    if !state.running.any() {
                        break;
                    }
                }
                let minimum = start.minimise(l, &problem);
                let verdict = fit.judge(l, &state, minimum.chi2);
                state.advance(l, &minimum, &verdict);
                if !state.running.any() {
                    break;
                }
            }
            let unfinished = fit.store(l, &group, &model, &state);
            self.backlog.push_lanes(&group, unfinished);
        }
    }
}

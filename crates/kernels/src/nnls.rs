//! Non-negative least squares: the amplitudes of overlapping pulses, for ECAL's multifit and HCAL's MAHI.
//!
//! Given samples `y` with covariance `C`, and a matrix `P` with a pulse in each column, find the amplitudes `a ≥ 0`
//! that minimise `χ² = (y − P a)ᵀ C⁻¹ (y − P a)`. The problem is convex, so every exact method finds the minimum
//! that CMSSW's does. This one suits lanes, which must all take the same steps:
//!
//! 1. A few sweeps of over-relaxed coordinate descent guess which amplitudes are above zero, or *free*.
//! 2. Each round of Lawson and Hanson's method moves the free amplitudes towards their unconstrained minimum. If one
//!    reaches zero on the way, it is bound there. If none does, all bound amplitudes that would lower χ² are freed,
//!    and when there are none the minimum is found. χ² never rises, so the rounds cannot cycle.
//!
//! Everything is computed as a correction to the amplitudes that the caller starts from. Both fits call [`refine`]
//! repeatedly, since their `C` depends on `a`, and so each call also removes the rounding errors of the one before.
//! That is why single precision is enough.

use crate::lanes::{Float, Lanes, Mask};
use crate::linalg::{Ldl, Symmetric, dot, subtract_column};
use crate::unroll;

/// How far past the minimum along one amplitude a sweep goes. Neighbouring pulses overlap, so overshooting pays.
const OVER_RELAXATION: f32 = 1.25;
/// A guard against rounding errors. Fits take one to three rounds, and rarely ten.
const MAX_ROUNDS: u32 = 40;
/// The fraction of a sum below which a difference from it is rounding error.
const RESOLUTION: f32 = 1e-6;

/// What is fitted: `S` samples, with `P` pulses.
pub struct Problem<'a, L: Lanes, const S: usize, const P: usize> {
    /// The measured samples.
    pub samples: &'a [L::F; S],
    /// Their covariance.
    pub covariance: &'a Symmetric<L::F, S>,
    /// Each pulse's samples at amplitude 1. A pulse may be all zero.
    pub pulses: &'a [[L::F; S]; P],
    /// Pulse `j` is zero before sample `j − lead`, and those samples are not read. It must be a constant.
    pub lead: usize,
    /// The amplitudes that are fitted. The others keep their values.
    pub adjustable: &'a [L::M; P],
}

/// What [`refine`] found, besides the amplitudes.
pub struct Minimum<L: Lanes, const P: usize> {
    /// χ² at the minimum. It is resolved to a millionth of χ² at the start, and never given as less than that.
    pub chi2: L::F,
    /// For each pulse, `pᵀ C⁻¹ p`: the inverse variance of its amplitude if all others were known.
    pub curvature: [L::F; P],
    /// False if the covariance was not positive definite or the rounds ran out, so that this is only an estimate.
    pub exact: L::M,
}

/// Moves `amplitudes`, which must not be negative, to the minimum of χ².
///
/// `sweeps` changes the time taken, and the result only by rounding. About 6 are best from a poor start, and 0 from the
/// minimum of a similar problem. To give the same bits on every back end, it must not depend on other lanes.
/// If an input is not finite, [`Minimum::chi2`] is not, and the amplitudes mean nothing.
#[inline(always)]
pub fn refine<L: Lanes, const S: usize, const P: usize>(
    l: L,
    problem: &Problem<L, S, P>,
    amplitudes: &mut [L::F; P],
    sweeps: u32,
) -> Minimum<L, P> {
    let start = *amplitudes;
    let (mut bowl, start_chi2, definite) = Bowl::around(l, problem, start);
    let start_slope = bowl.slope;
    let mut adjustable = *problem.adjustable;
    for j in 0..P {
        adjustable[j] &= bowl.curvature[j][j].gt(l.splat(0.0));
    }
    if sweeps > 0 {
        bowl.sweep(l, &adjustable, sweeps);
    }
    let found = bowl.descend(l, &adjustable);
    *amplitudes = bowl.amplitudes;

    // The slope of a quadratic is linear, so the mean of its two ends gives the drop exactly.
    let mut chi2 = start_chi2;
    let mut curvature = start;
    for j in 0..P {
        chi2 = (start[j] - amplitudes[j]).mul_add(start_slope[j] + bowl.slope[j], chi2);
        curvature[j] = bowl.curvature[j][j];
    }
    Minimum { chi2: (start_chi2 * RESOLUTION).at_least(chi2), curvature, exact: definite & found }
}

/// χ² as a quadratic function of the amplitudes, and a point on it.
struct Bowl<L: Lanes, const P: usize> {
    /// `Pᵀ C⁻¹ P`.
    curvature: Symmetric<L::F, P>,
    amplitudes: [L::F; P],
    /// `Pᵀ C⁻¹ (y − P a)`, positive where a larger amplitude lowers χ².
    slope: [L::F; P],
}

impl<L: Lanes, const P: usize> Bowl<L, P> {
    /// The normal equations at `amplitudes`, χ² there, and whether the covariance is positive definite.
    #[inline(always)]
    fn around<const S: usize>(l: L, problem: &Problem<L, S, P>, amplitudes: [L::F; P]) -> (Self, L::F, L::M) {
        let Problem { covariance, lead, .. } = *problem;
        let mut definite = l.first(L::WIDTH);
        let noise = Ldl::new(
            covariance,
            #[inline(always)]
            |i, pivot| {
                let sound = pivot.gt(covariance[i][i] * RESOLUTION);
                definite &= sound;
                l.splat(1.0) / sound.select(pivot, covariance[i][i])
            },
        );

        let mut pulses = *problem.pulses;
        let mut residuals = *problem.samples;
        unroll!(J in 0..P => for i in 0..S {
            if i + lead >= J {
                residuals[i] = (-amplitudes[J]).mul_add(pulses[J][i], residuals[i]);
            }
        });
        let residuals = noise.decorrelate(residuals, 0);
        let chi2 = dot(&residuals, &noise.weigh(residuals), 0);
        unroll!(J in 0..P => pulses[J] = noise.decorrelate(pulses[J], J.saturating_sub(lead)));

        let mut bowl = Self { curvature: [amplitudes; P], amplitudes, slope: amplitudes };
        unroll!(J in 0..P => {
            let (weighted, first) = (noise.weigh(pulses[J]), J.saturating_sub(lead));
            bowl.slope[J] = dot(&weighted, &residuals, first);
            bowl.set_curvature_row(J, &weighted, &pulses, first);
        });
        (bowl, chi2, definite)
    }

    #[inline(always)]
    fn set_curvature_row<const S: usize>(
        &mut self,
        row: usize,
        weighted: &[L::F; S],
        pulses: &[[L::F; S]; P],
        first: usize,
    ) {
        unroll!(K in 0..P => if K <= row {
            self.curvature[row][K] = dot(weighted, &pulses[K], first);
        });
    }

    /// Minimises along one amplitude after the other, `count` times over.
    #[inline(always)]
    fn sweep(&mut self, l: L, adjustable: &[L::M; P], count: u32) {
        let zero = l.splat(0.0);
        let mut reach = [zero; P];
        for j in 0..P {
            reach[j] = adjustable[j].select(l.splat(OVER_RELAXATION) / self.curvature[j][j], zero);
        }
        for _ in 0..count {
            unroll!(J in 0..P => {
                let fall = (self.slope[J] * -reach[J]).at_most(self.amplitudes[J]);
                self.amplitudes[J] -= fall;
                subtract_column(&mut self.slope, &self.curvature, J, -fall);
            });
        }
    }

    /// Runs rounds until every lane is at its minimum, and tells which lanes got there.
    #[inline(always)]
    fn descend(&mut self, l: L, adjustable: &[L::M; P]) -> L::M {
        let zero = l.splat(0.0);
        let mut free = *adjustable;
        for j in 0..P {
            free[j] &= self.amplitudes[j].gt(zero);
        }
        let mut rounds = 0;
        let mut unfinished = l.first(L::WIDTH);
        loop {
            let mut step = self.step_to_minimum(l, &free);
            let (room, need) = self.first_to_reach_zero(l, &step);
            let blocked = room.lt(need);
            let fraction = room / need;
            for j in 0..P {
                let at_zero = step[j].lt(zero) & (self.amplitudes[j] * need).le(-step[j] * room);
                free[j] &= !at_zero;
                step[j] = at_zero.select(-self.amplitudes[j], step[j] * fraction);
                self.amplitudes[j] = (self.amplitudes[j] + step[j]).at_least(zero);
            }
            unroll!(J in 0..P => subtract_column(&mut self.slope, &self.curvature, J, step[J]));

            let arrived = unfinished & !blocked;
            unfinished = blocked;
            for j in 0..P {
                let freed = arrived & !free[j] & adjustable[j] & self.slope[j].gt(zero);
                free[j] |= freed;
                unfinished |= freed;
            }
            rounds += 1;
            if !unfinished.any() || rounds == MAX_ROUNDS {
                return !unfinished;
            }
            // With nothing free, a finished lane takes steps of zero while the others go on.
            for j in 0..P {
                free[j] &= unfinished;
            }
        }
    }

    /// The change of the free amplitudes that makes their slopes zero.
    #[inline(always)]
    fn step_to_minimum(&self, l: L, free: &[L::M; P]) -> [L::F; P] {
        let factors = Ldl::new(
            &self.curvature,
            #[inline(always)]
            |j, pivot| {
                // A pulse that others can mimic has a pivot of zero. It gets a long step, which a bound then ends.
                let pivot = pivot.at_least(self.curvature[j][j] * RESOLUTION);
                free[j].select(l.splat(1.0) / pivot, l.splat(0.0))
            },
        );
        factors.solve(self.slope)
    }

    /// The fraction of `step`, at most 1, that keeps every amplitude from going negative: its numerator and denominator.
    #[inline(always)]
    fn first_to_reach_zero(&self, l: L, step: &[L::F; P]) -> (L::F, L::F) {
        let (mut room, mut need) = (l.splat(1.0), l.splat(1.0));
        for j in 0..P {
            let sooner = (self.amplitudes[j] * need).lt(-step[j] * room);
            room = sooner.select(self.amplitudes[j], room);
            need = sooner.select(-step[j], need);
        }
        (room, need)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::One;

    const N: usize = 8;

    /// Uniform numbers in 0..1, from a linear congruential generator.
    fn random(state: &mut u32) -> f32 {
        *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (*state >> 8) as f32 / (1 << 24) as f32
    }

    fn pulses() -> [[f32; N]; N] {
        const SHAPE: [f32; N + 1] = [0.1, 0.8, 1.0, 0.8, 0.6, 0.4, 0.3, 0.2, 0.1];
        core::array::from_fn(|j| core::array::from_fn(|i| (i + 1).checked_sub(j).map_or(0.0, |k| SHAPE[k])))
    }

    /// Fits samples whose noise has variance 1 and correlation `0.5^distance`.
    fn fit(
        samples: [f32; N],
        pulses: [[f32; N]; N],
        adjustable: [bool; N],
        amplitudes: &mut [f32; N],
        sweeps: u32,
    ) -> Minimum<One, N> {
        let covariance =
            core::array::from_fn(|i| core::array::from_fn(|j| 1.0 / (1 << i.abs_diff(j)) as f32));
        let problem = Problem {
            samples: &samples,
            covariance: &covariance,
            pulses: &pulses,
            lead: 1,
            adjustable: &adjustable,
        };
        refine(One::HOST, &problem, amplitudes, sweeps)
    }

    /// `aᵀ C⁻¹ b` for that noise, whose innovations are `x[i] − x[i − 1] / 2` with variance 3/4.
    fn product(a: [f32; N], b: [f32; N]) -> f32 {
        let innovation = |x: [f32; N], i: usize| x[i] - 0.5 * x[i - 1];
        a[0] * b[0] + (1..N).map(|i| innovation(a, i) * innovation(b, i) / 0.75).sum::<f32>()
    }

    #[test]
    fn meets_the_conditions_for_a_minimum_from_any_start() {
        let (mut seed, pulses) = (1, pulses());
        for trial in 0..2000 {
            let samples = [(); N].map(|()| 10.0 * random(&mut seed) - 3.0);
            let mut amplitudes = [(); N].map(|()| (10.0 * random(&mut seed) - 5.0).at_least(0.0));
            let minimum = fit(samples, pulses, [true; N], &mut amplitudes, trial % 7);
            let residuals: [f32; N] = core::array::from_fn(|i| {
                samples[i] - (0..N).map(|j| amplitudes[j] * pulses[j][i]).sum::<f32>()
            });
            assert!(minimum.exact);
            assert!((minimum.chi2 - product(residuals, residuals)).abs() < 1e-3, "trial {trial}");
            for j in 0..N {
                let slope = product(pulses[j], residuals);
                assert!(amplitudes[j] >= 0.0 && slope < 1e-4, "trial {trial}");
                assert!(amplitudes[j] == 0.0 || slope > -1e-4, "trial {trial}");
                assert!((minimum.curvature[j] - product(pulses[j], pulses[j])).abs() < 1e-5);
            }
        }
    }

    #[test]
    fn fixed_amplitudes_and_empty_pulses_stay_as_they_are() {
        let mut pulses = pulses();
        pulses[6] = [0.0; N];
        let samples = core::array::from_fn(|i| 5.0 * pulses[2][i] + 9.0 * pulses[4][i]);
        let mut amplitudes = [0.0, 0.0, 5.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        let minimum = fit(samples, pulses, core::array::from_fn(|j| j != 2), &mut amplitudes, 6);
        assert_eq!((amplitudes[2], amplitudes[6]), (5.0, 0.0));
        assert!((amplitudes[4] - 9.0).abs() < 1e-4 && minimum.chi2 < 1e-3, "{amplitudes:?}");
    }

    #[test]
    fn identical_pulses_share_their_amplitude() {
        let mut pulses = pulses();
        pulses[2] = pulses[3];
        let mut amplitudes = [0.0; N];
        let minimum = fit(pulses[3].map(|value| 7.0 * value), pulses, [true; N], &mut amplitudes, 2);
        assert!(minimum.exact && (amplitudes[2] + amplitudes[3] - 7.0).abs() < 1e-3, "{amplitudes:?}");
    }

    #[test]
    fn a_sample_that_is_not_a_number_shows_in_chi2() {
        assert!(fit([f32::NAN; N], pulses(), [true; N], &mut [0.0; N], 6).chi2.is_nan());
    }
}

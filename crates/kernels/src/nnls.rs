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
//! Everything is computed as a correction to the amplitudes that the caller starts from. Both fits make several
//! [passes](crate::driver), since their `C` depends on `a`, and each also removes the rounding errors of the one before.
//! That is why single precision is enough.

use crate::lanes::{Float, Lanes, Mask};
use crate::linalg::{Ldl, Symmetric, dot, element};
use crate::math::quotient_where;
use crate::unroll;

/// How far past the minimum along one amplitude a sweep goes. Neighbouring pulses overlap, so overshooting pays.
const OVER_RELAXATION: f32 = 1.25;
/// A guard against rounding errors. Fits take one to three rounds, and rarely ten.
const MAX_ROUNDS: u32 = 40;
/// The fraction of a sum below which a difference from it is rounding error.
const RESOLUTION: f32 = 1e-6;

/// What is fitted: `S` samples, with `P` pulses.
pub(crate) struct Problem<L: Lanes, const S: usize, const P: usize> {
    pub samples: [L::F; S],
    pub covariance: Symmetric<L::F, S>,
    /// Each pulse's samples at amplitude 1. A pulse may be all zero.
    pub pulses: [[L::F; S]; P],
    /// Pulse `j` is zero before sample `j − lead`, and those samples are not read. It must be a constant.
    pub lead: usize,
    /// The amplitudes that are fitted. The others keep their values.
    pub adjustable: [L::M; P],
    /// They change the time taken, and the result only by rounding. About 6 are best from a poor seed, and 0 from the
    /// minimum of a similar problem. To give the same bits on every back end, their number must not depend on other lanes.
    pub sweeps: u32,
}

/// The solution. If an input is not finite, χ² is not, and the amplitudes mean nothing.
pub(crate) struct Minimum<L: Lanes, const P: usize> {
    pub amplitudes: [L::F; P],
    /// It is resolved to a millionth of χ² at the start, and never given as less than that.
    pub chi2: L::F,
    /// For each pulse, `pᵀ C⁻¹ p`: the inverse variance of its amplitude if all others were known.
    pub curvature: [L::F; P],
    /// False if the covariance was not positive definite or the rounds ran out, so that this is only an estimate.
    pub exact: L::M,
}

/// A problem at the amplitudes that it is solved from, which must not be negative. This is a fifth of the work.
pub(crate) struct Start<L: Lanes, const S: usize, const P: usize> {
    amplitudes: [L::F; P],
    covariance: Ldl<L::F, S>,
    definite: L::M,
    /// What the pulses leave of the samples, decorrelated.
    residuals: [L::F; S],
    /// χ² with the amplitudes as they are.
    pub chi2: L::F,
}

impl<L: Lanes, const S: usize, const P: usize> Start<L, S, P> {
    /// Factorises the covariance, and weighs the residuals with it.
    #[inline(always)]
    pub fn new(l: L, problem: &Problem<L, S, P>, amplitudes: [L::F; P]) -> Self {
        let mut definite = l.first(L::WIDTH);
        let covariance = Ldl::new(
            &problem.covariance,
            #[inline(always)]
            |i, pivot| {
                let variance = problem.covariance[i][i];
                let sound = pivot.gt(variance * RESOLUTION);
                definite &= sound;
                l.splat(1.0) / sound.select(pivot, variance)
            },
        );
        // The largest pulse is usually in the middle. Taking it off first leaves less to round in the other steps.
        let mut residuals = problem.samples;
        unroll!(TURN in 0..P => for i in 0..S {
            let j = (TURN + P.div_ceil(2)) % P;
            if i + problem.lead >= j {
                residuals[i] = (-amplitudes[j]).mul_add(problem.pulses[j][i], residuals[i]);
            }
        });
        let residuals = covariance.decorrelate(residuals, 0);
        let chi2 = dot(&residuals, &covariance.weigh(residuals), 0);
        Self { amplitudes, covariance, definite, residuals, chi2 }
    }

    /// Moves the amplitudes to the minimum of χ², for the same problem.
    #[inline(always)]
    pub fn minimise(self, l: L, problem: &Problem<L, S, P>) -> Minimum<L, P> {
        let mut equations = self.normal_equations(problem);
        let start_slope = equations.slope;
        let mut adjustable = problem.adjustable;
        let mut curvature = start_slope;
        for j in 0..P {
            curvature[j] = equations.curvature[j][j];
            adjustable[j] &= curvature[j].gt(l.splat(0.0));
        }
        if problem.sweeps > 0 {
            equations.sweep(l, &adjustable, problem.sweeps);
        }
        let exact = self.definite & equations.descend(l, &adjustable);

        // The slope of a quadratic is linear, so the mean of its two ends gives the drop exactly.
        let mut chi2 = self.chi2;
        for j in 0..P {
            chi2 = (self.amplitudes[j] - equations.amplitudes[j])
                .mul_add(start_slope[j] + equations.slope[j], chi2);
        }
        let chi2 = (self.chi2 * RESOLUTION).at_least(chi2.abs());
        Minimum { amplitudes: equations.amplitudes, chi2, curvature, exact }
    }

    #[inline(always)]
    fn normal_equations(&self, problem: &Problem<L, S, P>) -> NormalEquations<L, P> {
        let amplitudes = self.amplitudes;
        let mut equations = NormalEquations { curvature: [amplitudes; P], amplitudes, slope: amplitudes };
        let mut pulses = problem.pulses;
        unroll!(J in 0..P => {
            let first = J.saturating_sub(problem.lead);
            pulses[J] = self.covariance.decorrelate(pulses[J], first);
            let weighted = self.covariance.weigh(pulses[J]);
            equations.slope[J] = dot(&weighted, &self.residuals, first);
            unroll!(K in 0..J + 1 => equations.curvature[J][K] = dot(&weighted, &pulses[K], first));
        });
        equations
    }
}

/// `Pᵀ C⁻¹ P δ = Pᵀ C⁻¹ (y − P a)`, for the step `δ` from the amplitudes `a` to their unconstrained minimum.
struct NormalEquations<L: Lanes, const P: usize> {
    /// `Pᵀ C⁻¹ P`.
    curvature: Symmetric<L::F, P>,
    amplitudes: [L::F; P],
    /// `Pᵀ C⁻¹ (y − P a)`, positive where a larger amplitude lowers χ².
    slope: [L::F; P],
}

impl<L: Lanes, const P: usize> NormalEquations<L, P> {
    /// Minimises along one amplitude after the other, `count` times over.
    #[inline(always)]
    fn sweep(&mut self, l: L, adjustable: &[L::M; P], count: u32) {
        let zero = l.splat(0.0);
        let mut step_sizes = [zero; P];
        for j in 0..P {
            step_sizes[j] = quotient_where(adjustable[j], OVER_RELAXATION, self.curvature[j][j]);
        }
        let mut step = [zero; P];
        for _ in 0..count {
            unroll!(J in 0..P => {
                // The amplitude that has just moved comes last, so that the rest of the sum need not wait for it.
                let mut slope = self.slope[J];
                for k in J..J + P {
                    slope = (-step[k % P]).mul_add(element(&self.curvature, J, k % P), slope);
                }
                step[J] = slope.mul_add(step_sizes[J], step[J]).at_least(-self.amplitudes[J]);
            });
        }
        self.take(&step);
    }

    #[inline(always)]
    fn take(&mut self, step: &[L::F; P]) {
        unroll!(J in 0..P => {
            self.amplitudes[J] += step[J];
            for k in 0..P {
                self.slope[J] = (-step[k]).mul_add(element(&self.curvature, J, k), self.slope[J]);
            }
        });
    }

    /// Runs rounds until every lane is at its minimum, and tells which lanes got there.
    #[inline(always)]
    fn descend(&mut self, l: L, adjustable: &[L::M; P]) -> L::M {
        let zero = l.splat(0.0);
        let mut free = *adjustable;
        for j in 0..P {
            free[j] &= self.amplitudes[j].gt(zero);
        }
        let mut unfinished = l.first(L::WIDTH);
        for _ in 0..MAX_ROUNDS {
            let mut step = self.step_to_minimum(&free);
            let mut lowest = zero;
            for j in 0..P {
                lowest = lowest.at_most(self.amplitudes[j] + step[j]);
            }
            let blocked = lowest.lt(zero);
            if blocked.any() {
                self.stop_at_first_bound(l, blocked, &mut step, &mut free);
            }
            self.take(&step);

            let mut rising = free;
            let mut any_rising = l.mask(0);
            for j in 0..P {
                rising[j] = adjustable[j] & !free[j] & self.slope[j].gt(zero);
                any_rising |= rising[j];
            }
            let freeing = unfinished & !blocked & any_rising;
            unfinished = blocked | freeing;
            if !unfinished.any() {
                break;
            }
            // With nothing free, a finished lane takes steps of zero while the others go on.
            for j in 0..P {
                free[j] = free[j] & unfinished | rising[j] & freeing;
            }
        }
        !unfinished
    }

    /// The change of the free amplitudes that makes their slopes zero.
    #[inline(always)]
    fn step_to_minimum(&self, free: &[L::M; P]) -> [L::F; P] {
        let factors = Ldl::new(
            &self.curvature,
            #[inline(always)]
            |j, pivot| {
                // A pulse that others can mimic has a pivot of zero. It gets a long step, which a bound then ends.
                let pivot = pivot.at_least(self.curvature[j][j] * RESOLUTION);
                quotient_where(free[j], 1.0, pivot)
            },
        );
        factors.solve(self.slope)
    }

    /// In the `blocked` lanes, shortens `step` to where the first amplitude reaches zero, and binds that one.
    #[inline(always)]
    fn stop_at_first_bound(&self, l: L, blocked: L::M, step: &mut [L::F; P], free: &mut [L::M; P]) {
        // The smallest ratio of an amplitude to its fall, found without a division for each.
        let mut height = l.splat(1.0);
        let mut fall = l.splat(1.0);
        for j in 0..P {
            let sooner = (self.amplitudes[j] * fall).lt(-step[j] * height);
            height = sooner.select(self.amplitudes[j], height);
            fall = sooner.select(-step[j], fall);
        }
        let fraction = height / fall;
        for j in 0..P {
            let amplitude = self.amplitudes[j];
            let stops = blocked & step[j].lt(l.splat(0.0)) & (amplitude * fall).le(-step[j] * height);
            free[j] &= !stops;
            let shorter = stops.select(-amplitude, (step[j] * fraction).at_least(-amplitude));
            step[j] = blocked.select(shorter, step[j]);
        }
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
        amplitudes: [f32; N],
        sweeps: u32,
    ) -> Minimum<One, N> {
        let covariance =
            core::array::from_fn(|i| core::array::from_fn(|j| 1.0 / (1 << i.abs_diff(j)) as f32));
        let problem = Problem { samples, covariance, pulses, lead: 1, adjustable, sweeps };
        Start::new(One, &problem, amplitudes).minimise(One, &problem)
    }

    /// `aᵀ C⁻¹ b` for that noise, whose innovations are `x[i] − x[i − 1] / 2` with variance 3/4.
    fn product(a: [f32; N], b: [f32; N]) -> f32 {
        let innovation = |x: [f32; N], i: usize| x[i] - 0.5 * x[i - 1];
        a[0] * b[0] + (1..N).map(|i| innovation(a, i) * innovation(b, i) / 0.75).sum::<f32>()
    }

    #[test]
    fn meets_the_conditions_for_a_minimum_from_any_start() {
        let mut seed = 1;
        let pulses = pulses();
        for trial in 0..2000 {
            let samples = [(); N].map(|()| 10.0 * random(&mut seed) - 3.0);
            let start = [(); N].map(|()| (10.0 * random(&mut seed) - 5.0).at_least(0.0));
            let minimum @ Minimum { amplitudes, .. } = &fit(samples, pulses, [true; N], start, trial % 7);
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
        let start = [0.0, 0.0, 5.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        let Minimum { amplitudes, chi2, .. } =
            fit(samples, pulses, core::array::from_fn(|j| j != 2), start, 6);
        assert_eq!((amplitudes[2], amplitudes[6]), (5.0, 0.0));
        assert!((amplitudes[4] - 9.0).abs() < 1e-4 && chi2 < 1e-3, "{amplitudes:?}");
    }

    #[test]
    fn identical_pulses_share_their_amplitude() {
        let mut pulses = pulses();
        pulses[2] = pulses[3];
        let samples = pulses[3].map(|value| 7.0 * value);
        let Minimum { amplitudes, exact, .. } = fit(samples, pulses, [true; N], [0.0; N], 2);
        assert!(exact && (amplitudes[2] + amplitudes[3] - 7.0).abs() < 1e-3, "{amplitudes:?}");
    }

    #[test]
    fn a_sample_that_is_not_a_number_shows_in_chi2() {
        assert!(fit([f32::NAN; N], pulses(), [true; N], [0.0; N], 6).chi2.is_nan());
    }
}

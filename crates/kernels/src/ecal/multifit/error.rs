//! The error of the in-time amplitude, from the profile of χ².
//!
//! Pile-up amplitudes sit at their bound of zero, so the second derivatives at the minimum say little. Instead the
//! amplitude is held a step `δ` from its best value while the others are fitted again. If χ² rises by `Δχ²`, a parabola
//! has the width `σ = δ / √Δχ²`. The first step is upwards. An amplitude more than `σ / 2` above zero also gets one
//! downwards, and then its error is the mean of the two widths.

use core::ops::Range;

use super::{CROSSINGS, Fit, IN_TIME};
use crate::ecal::quality::{ERROR_ESTIMATED, NOT_CONVERGED};
use crate::kernel::{Kernel, Out, kernel};
use crate::lanes::{Float, Lanes};
use crate::worklist::{Backlog, Worklist};

/// A rise of χ² below this fraction of it is too near the rounding errors to give the width to 1%.
const SMALLEST_RISE: f32 = 5e-5;

/// The steps of the scan. Between two of them, the trials are fitted with [`Stage::Displaced`](super::Stage).
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(u32)]
pub enum Scan {
    /// Sets up a trial above each amplitude that has a width.
    Raise,
    /// Takes the width from it, and sets up a trial below the amplitudes that need one, which go to the backlog.
    Lower,
    /// Averages the two widths, for that list.
    Average,
}

kernel! {
    pub struct ScanAmplitude<'a> {
        pub worklist: Worklist<'a>,
        /// The fits, from [`Stage::AmplitudesAndWidth`](super::Stage).
        pub fits: Out<'a, Fit>,
        /// A fit at a displaced amplitude for each digi.
        pub trials: Out<'a, Fit>,
        /// Takes the digis that get a second trial.
        pub backlog: Backlog<'a>,
        pub step: Scan,
    }
}

impl Kernel for ScanAmplitude<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for item in self.worklist.clip(items) {
            let digi = self.worklist.digi(item);
            let fit = &mut self.fits[digi];
            let trial = &mut self.trials[digi];
            let amplitude = fit.amplitude();
            match self.step {
                Scan::Raise => {
                    let mut amplitudes = [0.0; CROSSINGS];
                    for j in 0..CROSSINGS {
                        amplitudes[j] = if j == IN_TIME { amplitude + fit.error } else { fit.amplitudes[j] };
                    }
                    let quality = if fit.error > 0.0 { NOT_CONVERGED } else { 0 };
                    *trial = Fit { amplitudes, quality, ..*fit };
                }
                Scan::Lower if fit.error > 0.0 => {
                    let step = fit.error;
                    let Some(above) = width(fit, trial) else { continue };
                    fit.error = above;
                    if amplitude > 0.5 * above {
                        trial.amplitudes[IN_TIME] = (amplitude - step).at_least(0.0);
                        trial.quality = NOT_CONVERGED;
                        self.backlog.push(digi);
                    }
                }
                Scan::Lower => {}
                Scan::Average => {
                    if let Some(below) = width(fit, trial) {
                        fit.error = 0.5 * (fit.error + below);
                    }
                }
            }
        }
    }
}

/// The width that a trial implies. There is none if χ² fell, as it can when the pulse does not have the template's
/// shape, since a larger amplitude brings a larger covariance. The fit is then marked, and keeps the error that it has.
#[inline(always)]
fn width(fit: &mut Fit, trial: &Fit) -> Option<f32> {
    let rise = trial.chi2 - fit.chi2;
    let width = (trial.amplitude() - fit.amplitude()).abs() / Float::sqrt(rise);
    let usable = width > 0.0 && width.is_finite() && trial.quality & !NOT_CONVERGED == 0;
    if !usable || trial.quality != 0 || rise < SMALLEST_RISE * fit.chi2 {
        fit.quality |= ERROR_ESTIMATED;
    }
    usable.then_some(width)
}

//! Method 0, the simple estimate for HB and HE: add a few samples from the sample of interest on.
//!
//! It knows nothing of pile-up, and can be negative. Its time is the centre of gravity of the largest of those samples
//! and the next, less the time slew.

use super::SAMPLE_NS;
use super::charge::SAMPLES;
use super::hit::NO_VALUE;
use super::slew::Slew;

/// The sum of some samples of a window.
pub(super) struct Sum {
    /// In fC.
    pub charge: f32,
    /// In GeV, without the containment correction.
    pub energy: f32,
    /// The index of the largest sample, unless none has a successor.
    peak: Option<usize>,
    /// Its energy and that of its successor.
    energies: (f32, f32),
    covers_window: bool,
}

impl Sum {
    /// Adds `count` samples from `first` on, of the `length` that there are.
    #[inline(always)]
    pub fn new(
        charges: &[f32; SAMPLES],
        gains: &[f32; SAMPLES],
        first: usize,
        count: usize,
        length: usize,
    ) -> Self {
        let covers_window = count >= length;
        let mut sum = Self { charge: 0.0, energy: 0.0, peak: None, energies: (f32::MIN, 0.0), covers_window };
        for k in 0..SAMPLES {
            if k.wrapping_sub(first) < count {
                let energy = charges[k] * gains[k];
                sum.charge += charges[k];
                sum.energy += energy;
                if k + 1 < length.min(SAMPLES) && length > 2 && energy > sum.energies.0 {
                    (sum.peak, sum.energies) = (Some(k), (energy, charges[k + 1] * gains[k + 1]));
                }
            }
        }
        sum
    }

    /// The time in ns from the start of sample `soi`, or from that of the window if all of it is added.
    #[inline(always)]
    pub fn time(&self, soi: usize) -> f32 {
        let Some(peak) = self.peak else { return NO_VALUE };
        let (largest, next) = self.energies;
        let origin = if self.covers_window { 0 } else { soi as i32 };
        let within = if largest > 0.0 && next > 0.0 { SAMPLE_NS * next / (largest + next) } else { 0.0 };
        SAMPLE_NS * (peak as i32 - origin) as f32 + within - Slew::MEDIUM.delay(self.charge)
    }
}

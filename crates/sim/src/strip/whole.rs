//! The APVs that a FED sends whole: all of them in virgin raw mode, and a few in hybrid mode. The numbers are made up.

use hitforge_conditions::strip::ModuleConstants;
use hitforge_kernels::strip::APV_STRIPS;
use hitforge_kernels::strip::channel::MAX_ADC;

use super::{Charges, Sample};
use crate::Random;

/// The spread of an APV's common mode from event to event, in ADC counts.
const COMMON_MODE: f32 = 3.0;
/// The share of the APVs whose baseline has dropped in a hybrid event.
const DROPPED_BASELINES: f32 = 0.02;
/// What rounding to whole counts adds to a variance. A strip's noise includes it.
const ROUNDING: f32 = 1.0 / 12.0;

/// What is wrong with a strip that is bad on its own. It shows only in virgin raw data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// It always reads 0.
    Dead,
    /// It always reads its pedestal.
    Stuck,
    /// It has five times its noise.
    Noisy,
}

impl Defect {
    /// That of a bad strip with this number.
    pub fn of(strip: usize) -> Self {
        [Self::Dead, Self::Stuck, Self::Noisy][strip % 3]
    }
}

/// Draws a module's pedestals. They droop towards the edges of each APV.
pub(super) fn pedestals(module: &ModuleConstants, random: &mut Random) -> Vec<u16> {
    let mut pedestals = Vec::with_capacity(module.noise_tenths.len());
    for _ in &module.gains {
        let level = random.normal(280.0, 30.0).clamp(180.0, 380.0);
        for strip in 0..APV_STRIPS {
            let from_middle = 2.0 * strip as f32 / APV_STRIPS as f32 - 1.0;
            pedestals.push(random.normal(level - 25.0 * from_middle * from_middle, 6.0) as u16);
        }
    }
    pedestals
}

/// Adds every strip of a module.
pub(super) fn virgin_raw(
    module: &ModuleConstants,
    pedestals: &[u16],
    charges: &Charges,
    random: &mut Random,
    digis: &mut Vec<Sample>,
) {
    let first = digis.len();
    let mut common_mode = 0.0;
    for (strip, &pedestal) in pedestals.iter().enumerate() {
        if strip % APV_STRIPS == 0 {
            common_mode = random.normal(0.0, COMMON_MODE);
        }
        let mean = f32::from(pedestal) + common_mode + charges.signal(module, strip);
        digis.push((strip as u16, digitise(mean, noise(module, strip), random)));
    }
    for strip in module.bad.iter().filter(|strips| strips.len() == 1).map(|strips| usize::from(strips.start))
    {
        digis[first + strip].1 = match Defect::of(strip) {
            Defect::Dead => 0,
            Defect::Stuck => pedestals[strip],
            Defect::Noisy => digitise(pedestals[strip].into(), 5.0 * noise(module, strip), random),
        };
    }
}

/// Replaces the zero-suppressed `digis` of a few APVs by all their strips, as (value + 1024) / 2 over a lower baseline.
pub(super) fn make_hybrid(
    module: &ModuleConstants,
    charges: &Charges,
    random: &mut Random,
    digis: &mut Vec<Sample>,
) {
    for first in (0..module.noise_tenths.len()).step_by(APV_STRIPS) {
        if !random.chance(DROPPED_BASELINES) {
            continue;
        }
        let baseline = 1024.0 - 25.0 - 150.0 * random.uniform();
        let whole = (first..first + APV_STRIPS).map(|strip| {
            let value = random.normal(baseline + charges.signal(module, strip), noise(module, strip));
            (strip as u16, (value + 0.5) as u16 / 2)
        });
        let place = |strip: usize| digis.partition_point(|&(own, _)| usize::from(own) < strip);
        let own = place(first)..place(first + APV_STRIPS);
        digis.splice(own, whole);
    }
}

fn noise(module: &ModuleConstants, strip: usize) -> f32 {
    0.1 * f32::from(module.noise_tenths[strip])
}

fn digitise(mean: f32, noise: f32, random: &mut Random) -> u16 {
    ((random.normal(mean, (noise * noise - ROUNDING).sqrt()) + 0.5) as u16).min(MAX_ADC)
}

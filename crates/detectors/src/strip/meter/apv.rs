//! From the sums of one APV to the constants and the flaws of its strips.
//!
//! The pedestal is `r + mean(c) + mean(e)`. The noise is the standard deviation of `e`, and the raw noise that of `e + c`. A
//! strip's peers are those of its subdetector, or of its APV if that is quieter.

use hitforge_conditions::strip::Noise;
use hitforge_kernels::strip::APV_STRIPS;
use hitforge_kernels::strip::pedestals::{
    ApvGuide, COMMON_MODE_SQUARES, COMMON_MODES, KEPT, PRODUCTS, RESIDUALS, SEEN, SIGNALS, SQUARES,
};
use hitforge_kernels::strip::suppression::MAX_PEDESTAL;

use super::sums::ApvTotals;
use crate::pedestals::{Flaw, Reading, Usual, median};

/// One strip in so many tells what is usual in an APV.
const STEP: usize = 5;

/// What the run showed of a strip, in ADC counts.
pub(super) struct Strip {
    seen: u64,
    kept: u64,
    pedestal: f64,
    noise: f64,
    raw_noise: f64,
}

impl Strip {
    pub fn new(guide: &ApvGuide, sums: &ApvTotals, strip: usize) -> Self {
        let kept = sums[KEPT] - sums[SIGNALS + strip];
        let mean = |sum: i64, count: i64| sum as f64 / count.max(1) as f64;
        let common_mode = mean(sums[COMMON_MODES], sums[KEPT]);
        let residual = mean(sums[RESIDUALS + strip], kept);
        let unbiased = |variance: f64| (variance * mean(kept, kept - 1)).max(0.0).sqrt();

        let of_common_mode = mean(sums[COMMON_MODE_SQUARES], sums[KEPT]) - common_mode * common_mode;
        let of_residual = mean(sums[SQUARES + strip], kept) - residual * residual;
        let covariance = mean(sums[PRODUCTS + strip], kept) - residual * common_mode;
        Self {
            seen: sums[SEEN] as u64,
            kept: kept as u64,
            pedestal: f64::from(guide.references[strip]) + (common_mode + residual),
            noise: unbiased(of_residual),
            raw_noise: unbiased(of_residual + of_common_mode + 2.0 * covariance),
        }
    }

    /// As it is judged, in the memory of an earlier `profile`. One that is stuck has the common mode for its noise.
    pub fn reading(&self, mut profile: Vec<f64>) -> Reading<()> {
        profile.clear();
        profile.push(self.pedestal);
        let scatter = self.noise.min(self.raw_noise);
        let noise = (2 * self.kept >= self.seen).then_some(scatter);
        Reading { id: (), seen: self.seen, kept: self.kept, profile, scatter, noise }
    }
}

/// The constants of an APV, as the records have them.
pub(super) struct Judged {
    pub pedestals: [u16; APV_STRIPS],
    pub noise: [u16; APV_STRIPS],
    pub raw_noise: [u16; APV_STRIPS],
    /// The strips that got a noise, and those that had too few events for one.
    pub measured: usize,
    pub too_few: usize,
    /// The values of the measured strips, and those of them without a signal.
    pub seen: u64,
    pub kept: u64,
    /// The number of each flawed strip, with the reason.
    pub flawed: Vec<(usize, Flaw, String)>,
}

impl Judged {
    /// `usual` is that of the subdetector.
    pub fn new(strips: &[Strip], usual: &Usual) -> Self {
        let mut apv = Self {
            pedestals: [0; _],
            noise: [0; _],
            raw_noise: [0; _],
            measured: 0,
            too_few: 0,
            seen: 0,
            kept: 0,
            flawed: Vec::new(),
        };
        let of_apv = median(strips.iter().step_by(STEP).map(|strip| strip.noise));
        let usual = usual.among_closer(of_apv.unwrap_or_default());
        let mut profile = Vec::new();
        for (number, strip) in strips.iter().enumerate() {
            let reading = strip.reading(profile);
            let is_too_high = strip.pedestal >= f64::from(MAX_PEDESTAL) + 0.5;
            let too_high = || (Flaw::Stuck, format!("reads {:.0} without a signal", strip.pedestal));
            let found = usual.flaw(&reading).or_else(|| is_too_high.then(too_high));
            let is_alive = !is_too_high && found.as_ref().is_none_or(|(flaw, _)| *flaw == Flaw::Noisy);
            apv.pedestals[number] = ((strip.pedestal + 0.5) as u16).min(MAX_PEDESTAL);
            if reading.measured_noise().is_none() {
                apv.too_few += 1;
            } else if is_alive {
                apv.noise[number] = Noise::tenths(strip.noise as f32).max(1);
                apv.raw_noise[number] = Noise::tenths(strip.raw_noise as f32).max(1);
                apv.measured += 1;
                apv.seen += strip.seen;
                apv.kept += strip.kept;
            }
            apv.flawed.extend(found.map(|(flaw, reason)| (number, flaw, reason)));
            profile = reading.profile;
        }
        apv
    }
}

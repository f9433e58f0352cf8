//! The settings of the timing methods.

use hitforge_kernels::ecal::time::{MAX_SHIFT_NS, POLYNOMIAL_TERMS, RatioPart, Search, Window};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::config::check::{FINITE, NOT_NEGATIVE, each_within, limits, within};

/// Single precision cannot tell the matches of closer times apart.
const FINEST_PRECISION_NS: f32 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Every delay is 0, and no hit is out of time.
    None,
    /// From ratios of samples, with an error.
    Ratio,
    /// From the match with the pulse template, after pile-up is subtracted.
    CrossCorrelation,
}

/// The `[ecal.time]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The method, which also decides which calibration records are needed.
    pub method: Method,
    /// The range that cross-correlation searches, within ±25 ns. It is that of the template's advance, which is minus
    /// the delay. A pulse beyond it gets the time of its edge, and a `quality` bit.
    pub search_ns: [f32; 2],
    /// Where the search with pile-up subtraction stops. Too large a value adds to the resolution, and each halving costs
    /// 4% more time.
    pub precision_ns: f32,
    /// The same without pile-up subtraction. That time decides only the out-of-time flag.
    pub uncorrected_precision_ns: f32,
    /// What is added to both cross-correlation times.
    pub shift_ns: f32,
    /// The factor on cross-correlation's `noise_term_ns` for a crystal with nominal pedestals. Its pedestal is taken from
    /// three samples, and has their noise and pile-up. Too low a value flags good hits, and too high a one misses spikes.
    pub nominal_pedestal_noise_factor: f32,
    pub barrel: PartConfig,
    pub endcap: PartConfig,
}

/// The settings that the barrel and the endcaps each have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PartConfig {
    /// Whether to leave out the sample before a gain switch, which the amplifier's slew rate may have kept too low.
    pub skip_slew_sample: bool,
    /// α (1 to 3), and β in clocks (0.5 to 3), of the ratio method's pulse shape. They time pulses of up to 10 times the
    /// noise: too large a product makes those late, and too small a one early.
    pub alpha_beta: [f32; 2],
    /// The polynomial that gives a sample's time after the peak from its ratio to the next, constant term first.
    pub ratio_polynomial: [f32; POLYNOMIAL_TERMS],
    /// The ratios that it holds for. Wider limits bias large pulses, and narrower ones leave them to the pulse shape.
    pub ratio_limits: [f32; 2],
    /// The time resolution of a very large pulse. Too low a value flags good hits, and too high a one misses spikes.
    pub constant_term_ns: f32,
    /// The time resolution times the amplitude in units of the noise. It does the same to small pulses.
    pub noise_term_ns: f32,
    /// The amplitude, in units of the noise, up to which a hit is never out of time. Too low a value flags noise.
    pub out_of_time_min_amplitude: f32,
    /// How early and how late a hit may be, in units of the resolution. Too low a value flags good hits, and too high
    /// a one misses spikes.
    pub out_of_time_sigmas: [f32; 2],
    /// The same for a pulse that switches gain.
    pub out_of_time_sigmas_after_switch: [f32; 2],
}

impl Config {
    /// Checks that every value is within its range.
    pub fn validate(&self) -> Result<()> {
        limits("ecal.time", "search_ns", self.search_ns, -MAX_SHIFT_NS..=MAX_SHIFT_NS)?;
        let precisions = FINEST_PRECISION_NS..=MAX_SHIFT_NS;
        within("ecal.time", "precision_ns", self.precision_ns, precisions.clone())?;
        within("ecal.time", "uncorrected_precision_ns", self.uncorrected_precision_ns, precisions)?;
        within("ecal.time", "shift_ns", self.shift_ns, FINITE)?;
        within("ecal.time", "nominal_pedestal_noise_factor", self.nominal_pedestal_noise_factor, 0.0..=1e3)?;
        for (table, part) in [("ecal.time.barrel", &self.barrel), ("ecal.time.endcap", &self.endcap)] {
            each_within(table, "alpha_beta", &part.alpha_beta[..1], 1.0..=3.0)?;
            each_within(table, "alpha_beta", &part.alpha_beta[1..], 0.5..=3.0)?;
            each_within(table, "ratio_polynomial", &part.ratio_polynomial, FINITE)?;
            limits(table, "ratio_limits", part.ratio_limits, NOT_NEGATIVE)?;
            within(table, "constant_term_ns", part.constant_term_ns, 0.0..=1e3)?;
            within(table, "noise_term_ns", part.noise_term_ns, 0.0..=1e6)?;
            within(table, "out_of_time_min_amplitude", part.out_of_time_min_amplitude, NOT_NEGATIVE)?;
            each_within(table, "out_of_time_sigmas", &part.out_of_time_sigmas, NOT_NEGATIVE)?;
            each_within(
                table,
                "out_of_time_sigmas_after_switch",
                &part.out_of_time_sigmas_after_switch,
                NOT_NEGATIVE,
            )?;
        }
        Ok(())
    }

    pub(super) fn search(&self) -> Search {
        Search {
            range: self.search_ns,
            precision: [self.precision_ns, self.uncorrected_precision_ns],
            shift: self.shift_ns,
            skips_slew: u32::from(self.barrel.skip_slew_sample)
                | u32::from(self.endcap.skip_slew_sample) << 1,
        }
    }

    pub(super) fn window(&self, part: &PartConfig) -> Window {
        // The ratio method takes every pedestal from the first samples, so its noise term already allows for that.
        let factor =
            if self.method == Method::CrossCorrelation { self.nominal_pedestal_noise_factor } else { 1.0 };
        Window {
            min_amplitude: part.out_of_time_min_amplitude,
            noise_term: part.noise_term_ns,
            nominal_noise_term: factor * part.noise_term_ns,
            constant_term: part.constant_term_ns,
            limits: part.out_of_time_sigmas,
            limits_after_switch: part.out_of_time_sigmas_after_switch,
        }
    }
}

impl PartConfig {
    pub(super) fn ratio(&self, sample_mask: u16) -> RatioPart {
        RatioPart::new(
            self.alpha_beta,
            self.ratio_polynomial,
            self.ratio_limits,
            sample_mask,
            self.skip_slew_sample,
            self.constant_term_ns,
        )
    }
}

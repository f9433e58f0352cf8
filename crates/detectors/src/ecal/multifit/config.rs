//! The multifit's settings.

use hitforge_kernels::ecal::SAMPLES;
use hitforge_kernels::ecal::multifit::{CROSSINGS, IN_TIME, Options, Part};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::config::check::{NOT_NEGATIVE, within, wrong};

/// The largest pedestal uncertainty, in ADC counts. Beyond it, single precision loses the noise beside it.
const MAX_PEDESTAL_UNCERTAINTY: f32 = 50.0;

/// A way to find a crystal's amplitude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The multifit for a crystal whose pedestals were measured or are [fitted](PartConfig::dynamic_pedestals), and the
    /// weights for one that has only nominal pedestals. Real ones scatter around those by about 8 counts.
    Auto,
    /// The multifit, which separates pile-up from the signal but relies on the pedestal.
    Multifit,
    /// A weighted sum of the samples, which needs no pedestal but takes pile-up for signal.
    Weights,
}

/// The multifit's settings. The default is CMSSW's for offline reconstruction at 25 ns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The method. Of the other settings, only `amplitude_error` applies to the weights.
    pub method: Method,
    /// The bunch crossings, from −5 to 4, that can have a pulse. 0 must be among them. Pile-up from one that is left
    /// out biases the amplitude; one that is always empty adds a little noise.
    pub crossings: Vec<i32>,
    /// Whether to compute the error of the amplitude, which more than doubles the time of the fit.
    pub amplitude_error: bool,
    /// On a gain switch, whether all samples have the noise of the peak sample's gain. If not, each has that of its
    /// own gain, and samples of different gains are not correlated.
    pub simplified_noise_model: bool,
    pub barrel: PartConfig,
    pub endcap: PartConfig,
}

/// The settings that the barrel and the endcaps each have. A *gain switch* is a frame with a sample at gain 6 or 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PartConfig {
    /// On a gain switch, whether to take the amplitude from the peak sample, with no fit. The amplifier cannot follow
    /// the rise of so large a pulse, which biases a fit.
    pub max_sample_on_gain_switch: bool,
    /// Whether to fit the pedestal of a frame with no gain switch. It removes the bias of a wrong pedestal, and adds
    /// noise. With ten crossings it also makes small amplitudes about 2 counts too high.
    pub dynamic_pedestals: bool,
    /// The uncertainty of a pedestal that is not fitted, in ADC counts. Too low a value lets a drifted pedestal bias the
    /// amplitude; too high a value adds noise.
    pub pedestal_uncertainty: f32,
    /// Whether to try the in-time pulse alone first.
    pub prefit: bool,
    /// The χ² below which that pre-fit stands. Too high a value takes pile-up for signal; too low a value only costs time.
    pub prefit_max_chi2: f32,
    /// On a gain switch that is fitted, whether the sample before the peak is only a lower limit.
    pub mitigate_bad_samples: bool,
    /// Whether to do that only if the gain switches between that sample and the peak.
    pub selective_bad_samples: bool,
}

impl Default for Config {
    fn default() -> Self {
        let barrel = PartConfig {
            max_sample_on_gain_switch: true,
            dynamic_pedestals: false,
            pedestal_uncertainty: 0.0,
            prefit: false,
            prefit_max_chi2: 25.0,
            mitigate_bad_samples: false,
            selective_bad_samples: false,
        };
        Self {
            method: Method::Auto,
            crossings: (-5..=4).collect(),
            amplitude_error: true,
            simplified_noise_model: true,
            endcap: PartConfig { max_sample_on_gain_switch: false, prefit_max_chi2: 10.0, ..barrel },
            barrel,
        }
    }
}

impl Config {
    /// Checks that the values make sense.
    pub fn validate(&self) -> Result<()> {
        self.crossing_bits()?;
        for (table, part) in [("ecal.fit.barrel", &self.barrel), ("ecal.fit.endcap", &self.endcap)] {
            if !(0.0..=MAX_PEDESTAL_UNCERTAINTY).contains(&part.pedestal_uncertainty) {
                let why = format!(
                    "it must be from 0 to {MAX_PEDESTAL_UNCERTAINTY} ADC counts; for pedestals known less well, set \
                     dynamic_pedestals"
                );
                return Err(wrong(table, "pedestal_uncertainty", part.pedestal_uncertainty, &why));
            }
            within(table, "prefit_max_chi2", part.prefit_max_chi2, NOT_NEGATIVE)?;
        }
        Ok(())
    }

    /// The crossings, with bit 0 for −5.
    pub(super) fn crossing_bits(&self) -> Result<u32> {
        let wrong = |why: &str| wrong("ecal.fit", "crossings", &self.crossings, why);
        let mut bits = 0;
        for &crossing in &self.crossings {
            let place = IN_TIME.checked_add_signed(crossing as isize).filter(|&place| place < CROSSINGS);
            let bit = 1 << place.ok_or_else(|| wrong("each must be from -5 to 4"))?;
            if bits & bit != 0 {
                return Err(wrong(&format!("{crossing} is listed twice")));
            }
            bits |= bit;
        }
        if bits >> IN_TIME & 1 == 0 {
            return Err(wrong("the triggered crossing, 0, must be among them"));
        }
        Ok(bits)
    }

    pub(super) fn options(&self, part: &PartConfig) -> Options {
        // The options for a gain switch matter only if it is fitted.
        let fitted = !part.max_sample_on_gain_switch;
        let mitigate = fitted && part.mitigate_bad_samples;
        let weights = self.method == Method::Weights;
        Options::default()
            .with(Options::WEIGHTS_IF_MEASURED, weights)
            .with(
                Options::WEIGHTS_IF_NOMINAL,
                weights || self.method == Method::Auto && !part.dynamic_pedestals,
            )
            .with(Options::MAX_SAMPLE, !fitted)
            .with(Options::DYNAMIC_PEDESTAL, part.dynamic_pedestals)
            .with(Options::NOISE_BY_SAMPLE, fitted && !self.simplified_noise_model)
            .with(Options::BAD_SAMPLE_AT_PEAK, mitigate)
            .with(Options::BAD_SAMPLE_ELSEWHERE, mitigate && !part.selective_bad_samples)
    }

    pub(super) fn part(&self, part: &PartConfig, correlations: [[f32; SAMPLES]; 3]) -> Part {
        let prefit_max_chi2 = if part.prefit { part.prefit_max_chi2 } else { 0.0 };
        Part::new(correlations, self.options(part), part.pedestal_uncertainty, prefit_max_chi2)
    }
}

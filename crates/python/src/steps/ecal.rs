//! ECAL frames to amplitudes and times.

use hitforge_conditions::ecal::nominal;
use hitforge_detectors::ecal::multifit::{self, Constants, Fit, Fitter};
use hitforge_detectors::ecal::time::{self, Timer};
use hitforge_kernels::ecal::{Frame, Gain, SAMPLES, Sample};
use pyo3::prelude::*;

use super::Queue;
use crate::arrays::{Given, Lent, Results};
use crate::error::Result;
use crate::settings::Changes;

/// The multifit and its times, for some channels.
#[pyclass(frozen)]
pub struct Multifit(Fitter, Timer);

#[pymethods]
impl Multifit {
    /// The constants that are left out are the nominal ones.
    #[new]
    fn new(py: Python<'_>, constants: Lent, changes: &Changes) -> Result<Self> {
        let constants = constants.given();
        py.detach(|| {
            let config = changes.config()?.ecal;
            Ok(Self(fitter(&config.fit, &constants)?, timer(&config.time, &constants)?))
        })
    }

    /// The fields of `UncalibEB`, for frames that come from the channels in turn.
    fn run(&self, py: Python<'_>, queue: &Queue, digis: Lent) -> Result<Results> {
        let digis = digis.given();
        queue.run(py, |queue| {
            let (fits, times) = self.1.time_frames(queue, &self.0, &frames(&digis))?;
            let both = || fits.iter().zip(times.iter());
            Ok(Results::default()
                .column("amplitude", fits.iter().map(Fit::amplitude))
                .column("amplitudeError", fits.iter().map(|fit| fit.error))
                .matrix("outOfTimeAmplitudes", fits.iter().map(Fit::out_of_time_amplitudes))
                .column("pedestal", fits.iter().map(|fit| fit.pedestal))
                .column("chi2", fits.iter().map(|fit| fit.chi2))
                .column("jitter", times.iter().map(|time| time.jitter))
                .column("jitterError", times.iter().map(|time| time.error))
                .column("uncorrectedJitter", times.iter().map(|time| time.uncorrected))
                .column("aux", times.iter().map(|time| time.code))
                .column("flags", both().map(|(fit, time)| fit.flags | u32::from(time.flags)))
                .column("quality", both().map(|(fit, time)| fit.quality | u32::from(time.quality))))
        })
    }
}

fn fitter(config: &multifit::Config, given: &Given) -> Result<Fitter> {
    let mut parts = Vec::from_iter(given.get::<u8>("endcap").iter().map(|&part| u32::from(part)));
    // The time shifts go by the fit's channels, so there must be as many of those.
    if let [shared] = parts[..] {
        parts = vec![shared; given.get::<f32>("time_shifts").len()];
    }
    let shapes = || Vec::from_iter(parts.iter().map(|&part| nominal::PULSE_SHAPES[part as usize]));
    let (covariances, nominal_covariances) = (given.optional("covariances"), nominal::pulse_covariances());
    let constants = Constants {
        endcap: &Vec::from_iter(parts.iter().map(|&part| part != 0)),
        pedestals: given.get("pedestals"),
        noise: given.get("noise"),
        gain_ratios: given.get("gain_ratios"),
        templates: &given.optional("templates").map_or_else(shapes, <[_]>::to_vec),
        covariances: covariances.unwrap_or(&nominal_covariances),
        covariance_indices: covariances.is_none().then_some(&parts[..]),
        correlations: given.optional("correlations").map_or(nominal::NOISE_CORRELATIONS, |all| all[0]),
    };
    Ok(Fitter::new(config, &constants)?)
}

fn timer(config: &time::Config, given: &Given) -> Result<Timer> {
    let bias = |name, part: usize| {
        let points = nominal::TIME_BIAS_AMPLITUDES[part].iter().zip(nominal::TIME_BIAS_SHIFTS[part]);
        let nominal = || Vec::from_iter(points.map(|(&amplitude, &shift)| [amplitude, shift]));
        given.optional(name).map_or_else(nominal, <[_]>::to_vec)
    };
    let shifts: &[f32] = given.get("time_shifts");
    let constants = time::Constants {
        // There are none if there is no channel.
        shifts: if shifts.is_empty() { &[0.0] } else { shifts },
        sample_masks: given.get("sample_masks")[0],
        bias: [&bias("barrel_bias", 0), &bias("endcap_bias", 1)],
    };
    Ok(Timer::new(config, &constants)?)
}

fn frames(digis: &Given) -> Vec<Frame> {
    let sample = |(&adc, &gain_id): (&u16, &u8)| {
        let gain = match gain_id % 4 {
            0 => Gain::Saturated,
            1 => Gain::X12,
            2 => Gain::X6,
            _ => Gain::X1,
        };
        Sample::new(adc, gain)
    };
    let (counts, gain_ids) = (digis.get::<u16>("adc"), digis.get::<u8>("gain_id"));
    let mut frames = vec![Frame::default(); counts.len() / SAMPLES];
    let samples: &mut [Sample] = bytemuck::cast_slice_mut(&mut frames);
    samples.iter_mut().zip(counts.iter().zip(gain_ids)).for_each(|(own, given)| *own = sample(given));
    frames
}

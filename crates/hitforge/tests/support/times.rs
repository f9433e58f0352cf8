//! The timing settings of a multifit table, and the times' tolerances.

use hitforge::Device;
use hitforge_detectors::ecal::multifit::{Fit, Fitter};
use hitforge_detectors::ecal::time::{Config, Constants, Method, PartConfig, Time, Timer};
use hitforge_kernels::ecal::flags::uncalibrated::SATURATED;
use hitforge_kernels::ecal::quality::NO_TIME;
use hitforge_kernels::ecal::time::{CLOCK_NS, code};
use serde_json::Value;

use super::multifit::Rows;
use super::read;

/// What a table's times were made with. Pairs are for the barrel and the endcaps.
pub struct Settings {
    pub config: Config,
    pub offsets: [f32; 2],
    pub sample_masks: [u16; 2],
    pub bias: [Vec<[f32; 2]>; 2],
}

impl Settings {
    /// Those of the reference data.
    pub fn reference(method: Method) -> Self {
        let json = super::json(&super::data("reference/ecal/conditions.json"));
        let (cc, is_ratio) = (&json["cc"], method == Method::Ratio);
        let [barrel, endcap] = ["EB", "EE"].map(|part| {
            let (ratio, window) = (&json["ratio"][part], &json["out_of_time"][part]);
            let sigmas = [read(&window[if is_ratio { "n_sigma_ratio" } else { "n_sigma_cc" }]); 2];
            PartConfig {
                skip_slew_sample: if is_ratio { part == "EB" } else { read(&cc["slew_correction"][part]) },
                alpha_beta: read(&ratio["alpha_beta"]),
                ratio_polynomial: read(&ratio["time_fit_parameters"]),
                ratio_limits: read(&json["ratio"]["time_fit_limits"]),
                constant_term_ns: read(&window["constant_term_ns"]),
                noise_term_ns: read(&window["noise_term_ns"]),
                out_of_time_min_amplitude: read(&window["amplitude_threshold"]),
                out_of_time_sigmas: sigmas,
                out_of_time_sigmas_after_switch: sigmas,
            }
        });
        let config = Config {
            method,
            search_ns: [read(&cc["start_ns"]), read(&cc["stop_ns"])],
            precision_ns: read(&cc["precision_ns"]),
            uncorrected_precision_ns: read(&cc["precision_noncorrected_ns"]),
            shift_ns: read(&cc["shift_ns"]),
            barrel,
            endcap,
            ..super::hits::preset("run2").time
        };
        let curve = |curve: &Value| {
            points(&read::<Vec<_>>(&curve["amplitude_adc"]), &read::<Vec<_>>(&curve["shift_ns"]))
        };
        Self {
            config,
            offsets: ["EB", "EE"].map(|part| read(&json["time_offset_ns"][part])),
            sample_masks: ["EB", "EE"].map(|part| read(&json["sample_mask"][part])),
            bias: ["EB", "EE"].map(|part| curve(&json["time_bias"][part])),
        }
    }

    pub fn timer(&self, rows: &Rows) -> Timer {
        let calibration = rows.column::<f32>("time_calib").into_iter().zip(&rows.endcap);
        let shifts: Vec<_> =
            calibration.map(|(shift, &endcap)| shift + self.offsets[usize::from(endcap)]).collect();
        let constants = Constants {
            shifts: &shifts,
            sample_masks: self.sample_masks,
            bias: [&self.bias[0], &self.bias[1]],
        };
        Timer::new(&self.config, &constants).unwrap()
    }

    pub fn time(&self, device: &Device, rows: &Rows) -> (Vec<Fit>, Vec<Time>) {
        let config =
            hitforge_detectors::ecal::multifit::Config { amplitude_error: false, ..rows.config.clone() };
        let fitter = Fitter::new(&config, &rows.constants()).unwrap();
        let (fits, times) =
            self.timer(rows).time_frames(&device.queue().unwrap(), &fitter, &rows.frames).unwrap();
        (fits.to_vec(), times.to_vec())
    }

    /// Asserts that every time column of the method agrees as well as the reference data's README asks.
    pub fn assert_agreement(&self, device: &Device, rows: &Rows) {
        let (fits, times) = self.time(device, rows);
        for (fit, time) in fits.iter().zip(&times) {
            assert!(
                [time.jitter, time.error, time.uncorrected].iter().all(|value| value.is_finite()),
                "{time:?}"
            );
            assert!(fit.flags & SATURATED == 0 || u32::from(time.quality) == NO_TIME, "{time:?}");
        }
        let check = |column: &str, ours: &dyn Fn(&Fit, &Time) -> f32, absolute: f32, relative: f32| {
            let expected = rows.column::<f32>(column);
            let differs = |&row: &usize| match expected[row] {
                value if value.is_finite() => {
                    (ours(&fits[row], &times[row]) - value).abs() > absolute + relative * value.abs()
                }
                _ => times[row].quality == 0,
            };
            let outside: Vec<_> =
                (0..times.len()).filter(differs).map(|row| (row, expected[row], times[row])).collect();
            println!("{column}: {} of {} rows are outside the tolerance", outside.len(), times.len());
            assert!(outside.len() <= times.len() / 1000, "{column}: {:?}", &outside[..outside.len().min(5)]);
        };
        let flags = |fit: &Fit, time: &Time| (fit.flags | u32::from(time.flags)) as f32;
        if self.config.method == Method::Ratio {
            let decoded = |_: &Fit, time: &Time| match time.code {
                code::NO_ERROR | code::LARGE_ERROR => code::error_ns(time.code),
                _ => code::error_ns(time.code) / CLOCK_NS,
            };
            check("ratio_jitter", &|_, time| time.jitter, 0.01 / CLOCK_NS, 0.0);
            check("ratio_jitter_error_raw", &|_, time| time.error, 0.01 / CLOCK_NS, 0.0);
            check("ratio_aux", &|_, time| time.code.into(), 0.0, 0.0);
            check("ratio_jitter_error", &decoded, 0.0, 1e-5);
            check("ratio_flags", &flags, 0.0, 0.0);
        } else {
            check("cc_jitter", &|_, time| time.jitter, 0.1 / CLOCK_NS, 0.0);
            check("cc_noncorrected_jitter", &|_, time| time.uncorrected, 0.1 / CLOCK_NS, 0.0);
            check("cc_aux", &|_, time| time.code.into(), 2.0, 0.0);
            check("cc_flags", &flags, 0.0, 0.0);
        }
    }

    /// Asserts that `device` gives the bits of one lane.
    pub fn assert_same_bits(&self, device: &Device, rows: &Rows) {
        let [(_, times), (_, scalar)] =
            [device, &"cpu:scalar".parse().unwrap()].map(|device| self.time(device, rows));
        for (row, (time, scalar)) in times.iter().zip(&scalar).enumerate() {
            assert!(
                bytemuck::bytes_of(time) == bytemuck::bytes_of(scalar),
                "row {row}: {time:?}, not {scalar:?}"
            );
        }
    }
}

/// The cross-correlation of CMSSW's modifier `run3_ecal` as it was in October 2023, which the reference data were made
/// with: the terms of the ratio method, and a barrel window of 2.5 σ.
pub fn correlation_of_2023() -> Config {
    let mut config = Config { method: Method::CrossCorrelation, ..super::hits::preset("run3").time };
    config.barrel.out_of_time_sigmas = [2.5; 2];
    config.barrel.out_of_time_sigmas_after_switch = [2.5; 2];
    config
}

pub fn points(amplitudes: &[f32], shifts: &[f32]) -> Vec<[f32; 2]> {
    amplitudes.iter().zip(shifts).map(|(&amplitude, &shift)| [amplitude, shift]).collect()
}

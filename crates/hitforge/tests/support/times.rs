//! The timing settings of a multifit table, and the times' tolerances.

use hitforge::Device;
use hitforge_detectors::ecal::multifit::{Fit, Fitter};
use hitforge_detectors::ecal::time::{Config, Constants, Method, PartConfig, Time, Timer};
use hitforge_kernels::ecal::flags::uncalibrated::{OUT_OF_TIME, SATURATED};
use hitforge_kernels::ecal::quality::NO_TIME;
use hitforge_kernels::ecal::time::{CLOCK_NS, code};
use serde_json::Value;

use super::multifit::Rows;
use super::read;
use super::tolerance::{Difference, Limits, RARE, assert_within};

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
        let resolutions =
            Vec::from_iter((0..fits.len()).map(|row| self.resolution_ns(rows, row, &fits[row])));
        let compare = |column: &str, ours: fn(&Time) -> f32, limits: &dyn Fn(usize, f32) -> Limits| {
            let mut differences = Vec::new();
            for (row, theirs) in rows.column::<f32>(column).into_iter().enumerate() {
                if theirs.is_finite() {
                    differences.push(Difference {
                        row,
                        ours: ours(&times[row]),
                        theirs,
                        limits: limits(row, theirs),
                    });
                } else {
                    assert_ne!(times[row].quality, 0, "{column} of row {row} is {theirs}");
                }
            }
            assert_within(column, RARE, differences);
        };
        // A time in clocks is never off by more than its resolution.
        let within_ns = |ns: f32| {
            let resolutions = &resolutions;
            move |row: usize, _| Limits { tolerance: ns / CLOCK_NS, bound: resolutions[row] / CLOCK_NS }
        };
        // A code is never further from theirs than packing the values that have been compared puts it.
        let packed = |tolerance: f32, pack: fn(&Time) -> f32| {
            let times = &times;
            move |row: usize, theirs: f32| Limits { tolerance, bound: (pack(&times[row]) - theirs).abs() }
        };
        if self.config.method == Method::Ratio {
            let decoded = |time: &Time| decoded_error(time.code);
            let repacked = packed(0.0, |time| decoded_error(code::of_error(time.error) as u8));
            let relative =
                |row, theirs: f32| Limits { tolerance: 1e-5 * theirs.abs(), ..repacked(row, theirs) };
            compare("ratio_jitter", |time| time.jitter, &within_ns(0.01));
            compare("ratio_jitter_error_raw", |time| time.error, &within_ns(0.01));
            compare(
                "ratio_aux",
                |time| time.code.into(),
                &packed(0.0, |time| code::of_error(time.error) as f32),
            );
            compare("ratio_jitter_error", decoded, &relative);
        } else {
            let pack = |time: &Time| code::of_uncorrected(time.jitter, time.uncorrected).into();
            compare("cc_jitter", |time| time.jitter, &within_ns(0.1));
            compare("cc_noncorrected_jitter", |time| time.uncorrected, &within_ns(0.1));
            compare("cc_aux", |time| time.code.into(), &packed(2.0, pack));
        }
        self.assert_flags_agree(rows, &fits, &times);
    }

    fn part(&self, rows: &Rows, row: usize) -> &PartConfig {
        if rows.endcap[row] { &self.config.endcap } else { &self.config.barrel }
    }

    /// The resolution that the out-of-time flag assumes. An amplitude below the noise counts as the noise.
    fn resolution_ns(&self, rows: &Rows, row: usize, fit: &Fit) -> f32 {
        let part = self.part(rows, row);
        let noise_share = (rows.noise[row][0] / fit.amplitude()).min(1.0);
        part.constant_term_ns.hypot(part.noise_term_ns * noise_share)
    }

    /// Only the out-of-time flag may differ, and only for a pulse at an edge of its window.
    fn assert_flags_agree(&self, rows: &Rows, fits: &[Fit], times: &[Time]) {
        let is_ratio = self.config.method == Method::Ratio;
        let column = if is_ratio { "ratio_flags" } else { "cc_flags" };
        let calibrations = rows.column::<f32>("time_calib");
        let difference = |(row, flags): (usize, u32)| {
            assert_eq!(fits[row].flags, flags & !OUT_OF_TIME, "{column} of row {row}");
            let part = self.part(rows, row);
            let judged = if is_ratio { times[row].jitter } else { times[row].uncorrected };
            let ns = judged * CLOCK_NS + calibrations[row] + self.offsets[usize::from(rows.endcap[row])];
            let sigmas = ns.abs() / self.resolution_ns(rows, row, &fits[row]);
            let mut edges = part.out_of_time_sigmas.into_iter().chain(part.out_of_time_sigmas_after_switch);
            let least_amplitude = part.out_of_time_min_amplitude * rows.noise[row][0];
            let is_at_edge = edges.any(|edge| (sigmas - edge).abs() <= 1.0)
                || (fits[row].amplitude() / least_amplitude - 1.0).abs() <= 0.01;
            let is_flagged = |flags: u32| f32::from(flags & OUT_OF_TIME != 0);
            let limits = Limits { tolerance: 0.0, bound: is_at_edge.into() };
            Difference { row, ours: is_flagged(times[row].flags.into()), theirs: is_flagged(flags), limits }
        };
        assert_within(column, RARE, rows.column(column).into_iter().enumerate().map(difference));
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

/// The error that a code stands for, in the unit of the reference data.
fn decoded_error(code: u8) -> f32 {
    match code {
        code::NO_ERROR | code::LARGE_ERROR => code::error_ns(code),
        _ => code::error_ns(code) / CLOCK_NS,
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

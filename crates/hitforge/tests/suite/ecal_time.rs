//! The timing methods: CMSSW's answers on the fixture, and the options that its tables do not cover.

use hitforge::Device;
use hitforge_conditions::ecal::nominal::{TIME_BIAS_AMPLITUDES, TIME_BIAS_SHIFTS};
use hitforge_detectors::ecal::time::{Method, PartConfig, Time};
use hitforge_kernels::ecal::flags::uncalibrated::{GAIN_1, GAIN_6, OUT_OF_TIME, SATURATED};
use hitforge_kernels::ecal::quality::{NO_TIME, TIME_AT_EDGE};
use hitforge_kernels::ecal::time::{CLOCK_NS, code};
use hitforge_kernels::ecal::{Frame, SAMPLES};

use crate::support::hits::preset;
use crate::support::multifit::Rows;
use crate::support::times::{Settings, correlation_of_2023, points};

crate::tests! {
    device: [
        both_methods_agree_with_cmssw_on_the_fixture,
        both_methods_have_the_bits_of_one_lane,
        sample_masks_and_pulse_shapes_agree_with_a_plain_solution,
        cross_correlation_keeps_to_its_range_and_adds_its_shift,
        each_limit_of_the_window_flags_its_own_side,
        a_time_at_the_edge_of_the_range_is_marked,
        no_time_error_reads_as_zero,
    ],
    host: [cmssw_45155_47776_each_era_has_its_method],
}

/// The settings that the fixture was made with.
fn settings(method: Method) -> Settings {
    Settings {
        config: if method == Method::Ratio { preset("run2").time } else { correlation_of_2023() },
        offsets: [0.25, -0.125],
        sample_masks: [0x3ff; 2],
        bias: [0, 1].map(|part| points(TIME_BIAS_AMPLITUDES[part], TIME_BIAS_SHIFTS[part])),
    }
}

fn both_methods_agree_with_cmssw_on_the_fixture(device: &Device) {
    for method in [Method::Ratio, Method::CrossCorrelation] {
        settings(method).assert_agreement(device, &Rows::fixture());
    }
}

fn both_methods_have_the_bits_of_one_lane(device: &Device) {
    for method in [Method::Ratio, Method::CrossCorrelation] {
        settings(method).assert_same_bits(device, &Rows::fixture());
    }
}

/// The peak's time and its error by the ratio method, for a frame at gain 12, in double precision with no short cut.
fn plain_ratio(
    frame: Frame,
    pedestal: f64,
    noise: f64,
    mask: u16,
    config: &PartConfig,
) -> Option<(f64, f64)> {
    let (adc, [alpha, beta]) =
        (frame.0.map(|sample| f64::from(sample.adc())), config.alpha_beta.map(f64::from));
    let used: Vec<_> = (0..SAMPLES).filter(|i| mask >> (SAMPLES - 1 - i) & 1 == 1).collect();
    let (pedestal, averaged) = match used[..] {
        [0, 1, ..] if (adc[1] - adc[0]).abs() < 3.0 * noise => ((adc[0] + adc[1]) / 2.0, 2.0),
        [0, ..] => (adc[0], 1.0),
        _ => (pedestal, 1.0),
    };
    let y = adc.map(|adc| adc - pedestal);
    let sum = |term: &dyn Fn(usize) -> f64| used.iter().map(|&i| term(i)).sum::<f64>();
    // The amplitude, and the χ² per sample, of a shape.
    let fit = |shape: &dyn Fn(usize) -> f64| {
        let amplitude = sum(&|i| y[i] * shape(i)) / sum(&|i| shape(i).powi(2));
        (amplitude, sum(&|i| ((y[i] - amplitude * shape(i)) / noise).powi(2)) / used.len() as f64)
    };
    let pulse = |peak: f64| {
        fit(&|i| {
            let x = (i as f64 - peak) / (alpha * beta);
            (1.0 + x).max(0.0).powf(alpha) * (-alpha * x).exp()
        })
    };
    let mean = |values: Vec<(f64, f64)>| {
        let weights: f64 = values.iter().map(|(_, error)| error.powi(-2)).sum();
        let weighted: f64 = values.iter().map(|(value, error)| value * error.powi(-2)).sum();
        (weights > 0.0).then(|| (weighted / weights, weights.powf(-0.5)))
    };

    let (mut by_shape, mut by_polynomial) = (Vec::new(), Vec::new());
    for (&i, &j) in used.iter().flat_map(|i| used.iter().map(move |j| (i, j))).filter(|(i, j)| i < j) {
        let (ratio, step) = (y[i] / y[j], (j - i) as f64);
        let variance =
            noise.powi(2) * (1.0 + ratio.powi(2) + (ratio - 1.0).powi(2) / averaged) + 0.289f64.powi(2);
        let (error, limit) = (variance.sqrt() / y[j], (step / beta).exp() - 0.001);
        if y[i] <= 1.0 || y[j] <= 1.0 || error >= 1.0 || !(0.001..limit).contains(&ratio) {
            continue;
        }
        let peak =
            |ratio: f64| i as f64 + alpha * beta - step / (((step / beta - ratio.ln()) / alpha).exp() - 1.0);
        let (a, b) = (peak((ratio - error).max(0.001)), peak((ratio + error).min(limit)));
        if a + b > 0.0 {
            by_shape.push(((a + b) / 2.0, (a - b).abs() / 2.0, pulse((a + b) / 2.0).1));
        }
        if j == i + 1 && (config.ratio_limits[0]..=config.ratio_limits[1]).contains(&(ratio as f32)) {
            let terms = || (0..).zip(config.ratio_polynomial.map(f64::from));
            let slope: f64 = terms().map(|(k, c)| f64::from(k) * c * ratio.powi(k - 1)).sum();
            by_polynomial
                .push((i as f64 - terms().map(|(k, c)| c * ratio.powi(k)).sum::<f64>(), error * slope));
        }
    }
    let best = by_shape.iter().map(|time| time.2).fold(f64::INFINITY, f64::min);
    let first =
        mean(by_shape.iter().filter(|time| time.2 < best + 1.0).map(|time| (time.0, time.1)).collect())?;
    let (amplitude, chi2) = pulse(first.0);
    let (second, share) =
        (mean(by_polynomial).unwrap_or(first), (amplitude / noise / 5.0 - 1.0).clamp(0.0, 1.0));
    (chi2 <= fit(&|_| 1.0).1)
        .then_some((first.0 + share * (second.0 - first.0), first.1 + share * (second.1 - first.1)))
}

fn sample_masks_and_pulse_shapes_agree_with_a_plain_solution(device: &Device) {
    let rows = Rows::fixture();
    let cases =
        [([0x1ff, 0x2ff], [1.138, 1.652]), ([0x3df, 0x3fe], [1.89, 1.4]), ([0x0fc, 0x3ef], [2.5, 0.9])];
    for (sample_masks, alpha_beta) in cases {
        let mut settings = Settings { sample_masks, bias: Default::default(), ..settings(Method::Ratio) };
        for part in [&mut settings.config.barrel, &mut settings.config.endcap] {
            (part.alpha_beta, part.constant_term_ns) = (alpha_beta, 0.0);
        }
        let (times, mut timed) = (settings.time(device, &rows).1, 0);
        for row in
            (0..times.len()).filter(|&row| rows.frames[row].is_all_gain12() && rows.noise[row][0] > 0.0)
        {
            let part = usize::from(rows.endcap[row]);
            let config = [&settings.config.barrel, &settings.config.endcap][part];
            let (pedestal, noise) = (rows.pedestals[row][0].into(), rows.noise[row][0].into());
            let expected = plain_ratio(rows.frames[row], pedestal, noise, sample_masks[part], config);
            let (time, context) =
                (times[row], format!("{sample_masks:x?}, row {row}: {:?}, not {expected:?}", times[row]));
            assert_eq!(u32::from(time.quality) == NO_TIME, expected.is_none(), "{context}");
            let (peak, error) = expected.unwrap_or((5.0, 999.0));
            let differences = [f64::from(time.jitter) + 5.0 - peak, f64::from(time.error) - error];
            assert!(differences.iter().all(|clocks| clocks.abs() * 25.0 < 0.01), "{context}");
            timed += usize::from(expected.is_some());
        }
        assert!(timed > 50, "{timed}");
    }
}

fn cross_correlation_keeps_to_its_range_and_adds_its_shift(device: &Device) {
    let (rows, mut settings) = (Rows::fixture(), settings(Method::CrossCorrelation));
    let (fits, wide) = settings.time(device, &rows);
    (settings.config.search_ns, settings.config.shift_ns) = ([-8.0, 2.0], 1.5);
    let narrow = settings.time(device, &rows).1;
    let mut seen = [0; 3];
    for row in (0..fits.len()).filter(|&row| fits[row].amplitude() > 50.0 && fits[row].flags & SATURATED == 0)
    {
        let delay = wide[row].jitter * CLOCK_NS;
        assert!((narrow[row].jitter * CLOCK_NS - (delay.clamp(-2.0, 8.0) + 1.5)).abs() < 0.1, "row {row}");
        seen[usize::from(delay > -2.0) + usize::from(delay > 8.0)] += 1;
    }
    assert!(seen.iter().all(|&rows| rows > 0), "{seen:?}");
}

fn each_limit_of_the_window_flags_its_own_side(device: &Device) {
    let rows = Rows::fixture();
    for (after_switch, side) in [(false, 0), (false, 1), (true, 0), (true, 1)] {
        let mut settings = settings(Method::CrossCorrelation);
        for part in [&mut settings.config.barrel, &mut settings.config.endcap] {
            (part.out_of_time_sigmas, part.out_of_time_sigmas_after_switch) = ([1e6; 2], [1e6; 2]);
            [&mut part.out_of_time_sigmas, &mut part.out_of_time_sigmas_after_switch]
                [usize::from(after_switch)][side] = 0.0;
        }
        let (fits, times) = settings.time(device, &rows);
        let is_flagged = |time: &Time| u32::from(time.flags) == OUT_OF_TIME;
        for (row, calibration) in rows.column::<f32>("time_calib").into_iter().enumerate() {
            let (fit, time) = (fits[row], times[row]);
            let late =
                time.uncorrected * CLOCK_NS + calibration + settings.offsets[usize::from(rows.endcap[row])]
                    > 0.0;
            let switched = fit.flags & (GAIN_6 | GAIN_1) != 0 && fit.amplitude() > 3000.0;
            let judged = fit.flags & SATURATED == 0 && fit.amplitude() > 10.0 * rows.noise[row][0];
            assert_eq!(
                is_flagged(&time),
                judged && switched == after_switch && late == (side == 1),
                "row {row}"
            );
        }
        assert!(times.iter().any(is_flagged));
    }
}

fn a_time_at_the_edge_of_the_range_is_marked(device: &Device) {
    let rows = Rows::fixture();
    for [start, stop] in [[-25.0, 25.0], [-8.0, 2.0]] {
        let mut settings = settings(Method::CrossCorrelation);
        settings.config.search_ns = [start, stop];
        settings.config.shift_ns = 1.5;
        let (fits, times) = settings.time(device, &rows);
        let mut marked = [0; 2];
        for (_, time) in fits.iter().zip(times).filter(|(fit, _)| fit.flags & SATURATED == 0) {
            let advance = 1.5 - time.jitter * CLOCK_NS;
            let distance = f32::min(advance - start, stop - advance);
            if u32::from(time.quality) == TIME_AT_EDGE {
                assert!(distance < 0.11, "{time:?}");
                marked[usize::from(advance > 0.0)] += 1;
            } else {
                assert!(distance > 0.1 && time.quality == 0, "{time:?}");
            }
        }
        assert!(marked.iter().all(|&rows| rows > 0), "{marked:?}");
    }
}

fn no_time_error_reads_as_zero(device: &Device) {
    let times = settings(Method::Ratio).time(device, &Rows::fixture()).1;
    let timed =
        Vec::from_iter(times.iter().filter(|time| ![code::NO_ERROR, code::LARGE_ERROR].contains(&time.code)));
    assert!(timed.iter().any(|time| code::error_ns(time.code) == 0.0), "some of CMSSW's codes overflow");
    for time in timed {
        assert!((time.error_ns() / (time.error * CLOCK_NS) - 1.0).abs() < 1.0 / 32.0, "{time:?}");
    }
}

fn cmssw_45155_47776_each_era_has_its_method() {
    let mut expected = preset("run2").time;
    assert_eq!(expected.method, Method::Ratio);
    assert_eq!(expected.barrel.out_of_time_sigmas, [5.0; 2]);
    assert_eq!(preset("run3").time, expected);

    expected.method = Method::CrossCorrelation;
    expected.barrel.noise_term_ns = 25.5;
    expected.barrel.constant_term_ns = 0.85;
    expected.barrel.out_of_time_sigmas = [3.0; 2];
    expected.barrel.out_of_time_sigmas_after_switch = [12.0; 2];
    assert_eq!(preset("run3-2025").time, expected);
}

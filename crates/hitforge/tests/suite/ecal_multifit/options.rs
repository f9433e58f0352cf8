//! Each option of the multifit, against the plain solution on the fixture's rows.

use hitforge::Device;
use hitforge_detectors::ecal::multifit::{Config, Fit, PartConfig};
use hitforge_kernels::ecal::quality::ERROR_ESTIMATED;

use crate::plain::multifit::{self as plain, Solution};
use crate::support::multifit::{Rows, assert_agreement, assert_same_bits};

crate::tests! {
    device: [
        dynamic_pedestals, pedestal_uncertainty, noise_of_each_gain, fewer_crossings, prefit, bad_samples,
        selective_bad_samples, different_options_in_barrel_and_endcap,
    ],
    host: [the_plain_solution_agrees_with_cmssw],
}

/// The default settings, but with gain switches fitted, and with the same `change` to barrel and endcap.
fn with(change: impl Fn(&mut PartConfig)) -> Config {
    let mut config = Config::default();
    for part in [&mut config.barrel, &mut config.endcap] {
        part.max_sample_on_gain_switch = false;
        change(part);
    }
    config
}

/// What `ours` must agree with: the plain solution, except for the values in it that have no one right answer.
fn expectation(ours: &Fit, solution: Solution) -> Fit {
    let plain = Fit { flags: ours.flags, ..solution.fit };
    if plain.offset != 0.0 && plain.chi2 < 1e-9 {
        // Eleven unknowns have many ways to go through ten samples exactly.
        assert!(ours.chi2 < 1e-3, "{ours:?}");
        assert!((ours.amplitude() - plain.amplitude()).abs() < 0.1 * plain.error + 0.01, "{ours:?}");
        *ours
    } else if solution.close_call {
        // Rounding decides at which pass the fit stops. The error and the pile-up can jump with that.
        let mut amplitudes = ours.amplitudes;
        amplitudes[5] = plain.amplitude();
        Fit { amplitudes, error: ours.error, ..plain }
    } else if ours.quality == ERROR_ESTIMATED {
        assert!(plain.error.is_nan() || plain.chi2 > 100.0, "{ours:?} has no reason to be marked");
        Fit { error: f32::NAN, ..plain }
    } else {
        plain
    }
}

/// Asserts that `config` gives what it should, that this is not what `unlike` gives, and the same bits everywhere.
fn check(device: &Device, config: &Config, unlike: &Config) {
    let rows = Rows::fixture();
    let fits = rows.fit(device, config);
    let solve = |(row, fit): (usize, &Fit)| Some((*fit, plain::fit(&rows, row, config)?));
    let solved: Vec<_> = fits.iter().enumerate().filter_map(solve).collect();
    let close_calls = solved.iter().filter(|(_, solution)| solution.close_call).count();
    assert!(5 * close_calls < solved.len(), "only the rows with a χ² in the hundreds should be close calls");
    let (ours, expected): (Vec<_>, Vec<_>) =
        solved.into_iter().map(|(fit, solution)| (fit, expectation(&fit, solution))).unzip();
    assert_agreement(&ours, &expected);
    assert_same_bits(&fits, &rows.fit(&"cpu:scalar".parse().unwrap(), config));

    let others = rows.fit(device, unlike);
    let changed = fits.iter().zip(others).filter(|(fit, other)| (fit.chi2 - other.chi2).abs() > 0.1).count();
    assert!(changed >= 5, "the option changes only {changed} rows");
}

fn the_plain_solution_agrees_with_cmssw() {
    let rows = Rows::fixture();
    let solve = |(row, cmssw): (usize, Fit)| {
        let mut plain = Fit { flags: cmssw.flags, ..plain::fit(&rows, row, &rows.config)?.fit };
        if plain.error.is_nan() && cmssw.error.is_nan() {
            (plain.error, plain.quality) = (0.0, ERROR_ESTIMATED);
        }
        Some((plain, cmssw))
    };
    let (plain, cmssw): (Vec<_>, Vec<_>) = rows.expected().into_iter().enumerate().filter_map(solve).unzip();
    assert_agreement(&plain, &cmssw);
}

fn dynamic_pedestals(device: &Device) {
    check(device, &with(|part| part.dynamic_pedestals = true), &with(|_| {}));
}

fn pedestal_uncertainty(device: &Device) {
    check(device, &with(|part| part.pedestal_uncertainty = 3.0), &with(|_| {}));
}

fn noise_of_each_gain(device: &Device) {
    for uncertainty in [0.0, 2.0] {
        let simplified = with(|part| part.pedestal_uncertainty = uncertainty);
        check(device, &Config { simplified_noise_model: false, ..simplified.clone() }, &simplified);
    }
}

fn fewer_crossings(device: &Device) {
    for crossings in [vec![-4, -2, 0, 2, 4], vec![1, 0, -5], vec![0]] {
        check(device, &Config { crossings, ..with(|_| {}) }, &with(|_| {}));
    }
}

fn prefit(device: &Device) {
    for dynamic in [false, true] {
        let config = |prefit| with(|part| (part.prefit, part.dynamic_pedestals) = (prefit, dynamic));
        check(device, &config(true), &config(false));
    }
}

fn bad_samples(device: &Device) {
    check(device, &with(|part| part.mitigate_bad_samples = true), &with(|_| {}));
}

fn selective_bad_samples(device: &Device) {
    let config =
        |selective| with(|part| (part.mitigate_bad_samples, part.selective_bad_samples) = (true, selective));
    check(device, &config(true), &config(false));
}

fn different_options_in_barrel_and_endcap(device: &Device) {
    let mut config = Config { simplified_noise_model: false, ..Config::default() };
    (config.barrel.dynamic_pedestals, config.barrel.pedestal_uncertainty) = (true, 5.0);
    (config.endcap.prefit, config.endcap.mitigate_bad_samples, config.endcap.pedestal_uncertainty) =
        (true, true, 1.0);
    check(device, &config, &Config::default());
}

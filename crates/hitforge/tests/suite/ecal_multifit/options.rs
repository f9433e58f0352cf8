//! Each option of the multifit, against the plain solution on the fixture's rows.

use hitforge::Device;
use hitforge::ecal::multifit::{Config, Fit, PartConfig};
use hitforge::kernels::ecal::quality::ERROR_ESTIMATED;

use super::plain;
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

/// Of `fits`, those that the plain solution has too, and its results with their flags.
fn beside_plain(rows: &Rows, fits: &[Fit], config: &Config) -> (Vec<Fit>, Vec<Fit>) {
    let pair = |(row, fit): (usize, &Fit)| {
        Some((*fit, Fit { flags: fit.flags, ..plain::fit(rows, row, config)?.0 }))
    };
    fits.iter().enumerate().filter_map(pair).unzip()
}

/// Asserts that `config` gives what it should, that this is not what `unlike` gives, and the same bits everywhere.
fn check(device: &Device, config: &Config, unlike: &Config) {
    let rows = Rows::fixture();
    let fits = rows.fit(device, config);
    let (ours, mut plain) = beside_plain(&rows, &fits, config);
    for (ours, plain) in ours.iter().zip(&mut plain) {
        if plain.offset != 0.0 && plain.chi2 < 1e-9 {
            // Eleven unknowns have many ways to go through ten samples exactly, and any of them is right.
            assert!(
                ours.chi2 < 1e-3 && (ours.amplitude() - plain.amplitude()).abs() < 0.1 * plain.error + 0.01,
                "{ours:?}"
            );
            *plain = *ours;
        } else if ours.quality == ERROR_ESTIMATED {
            assert!(plain.error.is_nan() || plain.chi2 > 100.0, "{ours:?} has no reason to be marked");
            plain.error = f32::NAN;
        } else if plain.chi2 > 1000.0 {
            // The error jumps with the pass at which a fit stops, and here rounding decides that.
            plain.error = ours.error;
        }
    }
    assert_agreement(&ours, &plain);
    assert_same_bits(&fits, &rows.fit(&"cpu:scalar".parse().unwrap(), config));

    let others = rows.fit(device, unlike);
    let changed = fits.iter().zip(others).filter(|(fit, other)| (fit.chi2 - other.chi2).abs() > 0.1).count();
    assert!(changed >= 5, "the option changes only {changed} rows");
}

fn the_plain_solution_agrees_with_cmssw() {
    let rows = Rows::fixture();
    let (cmssw, mut plain) = beside_plain(&rows, &rows.expected(), &rows.config);
    for (plain, cmssw) in plain.iter_mut().zip(&cmssw).filter(|(plain, _)| plain.error.is_nan()) {
        assert!(cmssw.error.is_nan());
        (plain.error, plain.quality) = (0.0, ERROR_ESTIMATED);
    }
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

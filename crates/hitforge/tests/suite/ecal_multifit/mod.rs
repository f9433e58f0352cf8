//! The multifit: against CMSSW on a fixture, against simulated truth, and on input that no pulse explains.

pub mod inputs;
pub mod options;
pub mod weights;

use hitforge::Device;
use hitforge_conditions::ecal::nominal::{NOISE_CORRELATIONS, PULSE_SHAPES, pulse_covariances};
use hitforge_detectors::ecal::multifit::{Config, Fit, Method};
use hitforge_kernels::ecal::flags::uncalibrated::{GAIN_1, GAIN_6, SATURATED};
use hitforge_kernels::ecal::quality::{NOT_CONVERGED, NOT_FITTED, STUCK_GAIN};
use hitforge_kernels::ecal::{Frame, Gain, Sample};
use hitforge_sim::Random;

use crate::plain::multifit as plain;
use crate::support::multifit::{Rows, assert_agreement, assert_same_bits, is_finite};

crate::tests! {
    device: [
        agrees_with_cmssw,
        a_fit_does_not_depend_on_its_neighbours,
        dynamic_pedestals_recover_a_shifted_pedestal,
        mitigation_recovers_a_slew_limited_pulse,
        any_samples_give_finite_results,
        a_covariance_that_is_not_positive_is_marked,
        no_noise_means_no_fit,
        cmssw_11204_a_fit_that_cycles_ends_and_is_flagged,
        cmssw_20060_saturation_in_the_tail,
        a_frame_stuck_in_a_low_gain_is_marked,
    ]
}

const PEDESTAL: f32 = 200.0;
const GAINS: [(Gain, f32); 3] = [(Gain::X12, 1.0), (Gain::X6, 2.0), (Gain::X1, 12.0)];

/// Endcap channels with nominal constants, one for each frame.
fn channels(frames: Vec<Frame>) -> Rows {
    let count = frames.len();
    let mut rows = Rows::fixture();
    (rows.frames, rows.endcap) = (frames, vec![true; count]);
    (rows.pedestals, rows.noise) = (vec![[PEDESTAL; 3]; count], vec![[2.0, 1.2, 0.6]; count]);
    (rows.gain_ratios, rows.templates) = (vec![[2.0, 6.0]; count], vec![PULSE_SHAPES[1]; count]);
    (rows.covariances, rows.covariance_indices) = (vec![pulse_covariances()[1]], vec![0; count]);
    rows.correlations = NOISE_CORRELATIONS;
    rows
}

/// The signal of an in-time endcap pulse.
fn pulse(amplitude: f32) -> [f32; 10] {
    std::array::from_fn(|i| i.checked_sub(3).map_or(0.0, |k| amplitude * PULSE_SHAPES[1][k]))
}

/// Each sample at the highest gain that has room for it.
fn digitise(signal: [f32; 10]) -> Frame {
    Frame(signal.map(|signal| {
        let at_gains = GAINS.map(|(gain, factor)| ((PEDESTAL + signal / factor).round() as u16, gain));
        let (adc, gain) =
            at_gains.into_iter().find(|&(adc, _)| adc <= 4095).unwrap_or((4095, Gain::Saturated));
        Sample::new(adc, gain)
    }))
}

fn agrees_with_cmssw(device: &Device) {
    let rows = Rows::fixture();
    assert_agreement(&rows.fit(device, &rows.config), &rows.expected());
}

fn a_fit_does_not_depend_on_its_neighbours(device: &Device) {
    let frames = Rows::fixture().frames;
    let fit = |frames: &[Frame]| channels(frames.to_vec()).fit(device, &Config::default());
    let together = fit(&frames);
    for part in [0..0, 7..8, 3..20, 101..frames.len()] {
        assert_same_bits(&fit(&frames[part.clone()]), &together[part]);
    }
}

fn dynamic_pedestals_recover_a_shifted_pedestal(device: &Device) {
    let shifts = [-20.0, 0.0, 20.0];
    let rows = channels(shifts.map(|shift| digitise(pulse(300.0).map(|signal| signal + shift))).to_vec());
    let mut config = Config::default();
    let fixed = rows.fit(device, &config);
    assert!(fixed[0].amplitude() < 297.0 && fixed[2].amplitude() > 303.0, "{fixed:?}");

    // With all ten crossings, a train of small pulses can stand in for part of the pedestal. But a shift changes only it.
    config.endcap.dynamic_pedestals = true;
    let fits = rows.fit(device, &config);
    for (fit, shift) in fits.iter().zip(shifts) {
        assert!(
            (fit.amplitude() - 300.0).abs() < 2.0 && (fit.amplitude() - fits[1].amplitude()).abs() < 0.1,
            "{fit:?}"
        );
        assert!((fit.pedestal - shift - fits[1].pedestal).abs() < 0.5, "{fit:?}");
    }
    config.crossings = vec![-4, -2, 0, 2, 4];
    for (fit, shift) in rows.fit(device, &config).iter().zip(shifts) {
        assert!(
            (fit.amplitude() - 300.0).abs() < 1.0 && (fit.pedestal - PEDESTAL - shift).abs() < 1.0,
            "{fit:?}"
        );
    }
}

fn mitigation_recovers_a_slew_limited_pulse(device: &Device) {
    let mut signal = pulse(6000.0);
    let shortfall = signal[4] - 3800.0;
    signal[4] -= shortfall;
    let (rows, mut config) = (channels(vec![digitise(signal)]), Config::default());
    assert!(rows.fit(device, &config)[0].amplitude() < 5700.0);
    config.endcap.mitigate_bad_samples = true;
    let fit = rows.fit(device, &config)[0];
    assert!((fit.amplitude() - 6000.0).abs() < 10.0 && (fit.offset - shortfall).abs() < 10.0, "{fit:?}");
}

fn any_samples_give_finite_results(device: &Device) {
    let mut random = Random::new(1, "any samples", 0);
    let mut frame = |number: u32| {
        Frame::from_words([(); 10].map(|()| {
            let adc =
                if number & 1 == 0 { random.below(4096) } else { [0, 200, 4095][random.below(3) as usize] };
            let gain = [1, 1 + random.below(3), 3, random.below(16)][(number >> 1 & 3) as usize];
            (gain << 12 | adc) as u16
        }))
    };
    let mut rows = channels((0..4000).map(&mut frame).collect());
    // Some channels have constants as wild as their samples.
    for row in (0..rows.frames.len()).step_by(5) {
        let mut wild = || [0.0, 1e-30, -1.0, 1.0, 1e30][random.below(5) as usize];
        match row % 4 {
            0 => rows.templates[row] = [(); 12].map(|()| wild()),
            1 => rows.noise[row] = [(); 3].map(|()| wild()),
            2 => rows.gain_ratios[row] = [(); 2].map(|()| wild()),
            _ => rows.pedestals[row] = [(); 3].map(|()| wild()),
        }
        rows.endcap[row] = row % 3 > 0;
    }
    let mut extended = Config { simplified_noise_model: false, ..Config::default() };
    let endcap = &mut extended.endcap;
    (endcap.dynamic_pedestals, endcap.mitigate_bad_samples, endcap.prefit) = (true, true, true);
    for config in [Config::default(), extended, Config { method: Method::Weights, ..Config::default() }] {
        let fits = rows.fit(device, &config);
        for (fit, frame) in fits.iter().zip(&rows.frames) {
            assert!(is_finite(fit) && fit.chi2 >= 0.0 && fit.error >= 0.0, "{frame:?}: {fit:?}");
            assert!(fit.quality & NOT_FITTED != 0 || fit.amplitudes.iter().all(|&a| a >= 0.0), "{fit:?}");
        }
        assert_same_bits(&fits, &rows.fit(&"cpu:scalar".parse().unwrap(), &config));
    }
}

fn a_covariance_that_is_not_positive_is_marked(device: &Device) {
    let mut rows = channels(vec![digitise(pulse(30.0)), digitise(pulse(3000.0))]);
    (rows.covariances[0][4][0], rows.covariances[0][0][4]) = (2e-4, 2e-4);
    let fits = rows.fit(device, &Config::default());
    assert_eq!((fits[0].quality, fits[1].quality & NOT_CONVERGED), (0, NOT_CONVERGED));
    assert!((fits[1].amplitude() - 3000.0).abs() < 10.0, "{:?}", fits[1]);
}

fn no_noise_means_no_fit(device: &Device) {
    let mut rows = channels(vec![digitise(pulse(100.0)), digitise(pulse(5000.0))]);
    (rows.noise[0][0], rows.noise[1][1]) = (0.0, 0.0);
    let unfitted = |flags| Fit { pedestal: PEDESTAL, flags, quality: NOT_FITTED, ..Fit::default() };
    assert_eq!(rows.fit(device, &Config::default()), [unfitted(0), unfitted(GAIN_6)]);
}

fn cmssw_11204_a_fit_that_cycles_ends_and_is_flagged(device: &Device) {
    // With these errors on the template, the fit of a spike swings between two solutions.
    let spike = |at: usize| digitise(std::array::from_fn(|i| if i == at { 500.0 } else { 0.0 }));
    let mut rows = channels((3..9).map(spike).chain([digitise(pulse(500.0))]).collect());
    rows.covariances[0] =
        std::array::from_fn(|i| std::array::from_fn(|k| if i == k && i != 2 { 1e-5 } else { 0.0 }));
    let config = Config { amplitude_error: false, ..Config::default() };
    for (row, fit) in rows.fit(device, &config).iter().enumerate() {
        let plain::Solution { fit: plain, converged, .. } = plain::fit(&rows, row, &config).unwrap();
        assert_eq!((converged, fit.quality), if row < 6 { (false, NOT_CONVERGED) } else { (true, 0) });
        assert!((fit.amplitude() - plain.amplitude()).abs() < 0.01, "{fit:?}, not {plain:?}");
    }

    // Templates whose shifted copies cannot be told apart are what makes a solver cycle.
    rows.covariances[0] = [[0.0; 12]; 12];
    let decay = std::array::from_fn(|i| 4.0 / (1 << i) as f32);
    for template in [[1.0; 12], decay, std::array::from_fn(|i| [1.0, -1.0][i % 2])] {
        rows.templates.fill(template);
        for (row, fit) in rows.fit(device, &config).iter().enumerate() {
            let plain = plain::fit(&rows, row, &config).unwrap().fit;
            let agrees = (fit.chi2 - plain.chi2).abs() < 1e-3 * plain.chi2 + 0.01;
            assert!(is_finite(fit) && (agrees || fit.quality == NOT_CONVERGED), "{fit:?}, not {plain:?}");
        }
    }
}

fn cmssw_20060_saturation_in_the_tail(device: &Device) {
    let saturated_from = |first: usize| {
        let mut frame = digitise(pulse(36_000.0));
        frame.0[first..].fill(Sample::new(4095, Gain::Saturated));
        frame
    };
    let mut rows = channels([9, 6, 5].map(saturated_from).to_vec());
    for endcap in [false, true] {
        rows.endcap.fill(endcap);
        for (fit, amplitude) in
            rows.fit(device, &Config::default()).into_iter().zip([36_000.0, 36_000.0, 49_140.0])
        {
            let mut expected =
                Fit { flags: SATURATED | GAIN_1 | GAIN_6, quality: NOT_FITTED, ..Fit::default() };
            expected.amplitudes[5] = amplitude;
            assert_eq!(fit, expected);
        }
    }
}

fn a_frame_stuck_in_a_low_gain_is_marked(device: &Device) {
    let stuck = [Gain::X6, Gain::X1, Gain::Saturated].map(|gain| Frame([Sample::new(866, gain); 10]));
    let sound = [100.0, 6000.0, 30_000.0, 60_000.0].map(|amplitude| digitise(pulse(amplitude)));
    let mut rows = channels([&stuck[..], &sound].concat());
    for (method, endcap) in [(Method::Multifit, false), (Method::Multifit, true), (Method::Weights, false)] {
        rows.endcap.fill(endcap);
        for (row, fit) in rows.fit(device, &Config { method, ..Config::default() }).iter().enumerate() {
            assert_eq!(fit.quality & STUCK_GAIN != 0, row < stuck.len(), "{method:?}, row {row}: {fit:?}");
        }
    }
}

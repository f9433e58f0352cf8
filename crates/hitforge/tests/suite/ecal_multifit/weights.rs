//! The weights method: against CMSSW's weights, a plain solution, and simulated truth.

use hitforge::Device;
use hitforge_conditions::ecal::nominal::PULSE_SHAPES;
use hitforge_detectors::ecal::multifit::{Config, Fit, Method};
use hitforge_kernels::ecal::flags::uncalibrated::SATURATED;
use hitforge_kernels::ecal::quality::NOT_FITTED;
use hitforge_kernels::ecal::{Frame, Gain, Sample};
use hitforge_sim::Random;

use super::{PEDESTAL, channels, digitise, pulse};
use crate::support::multifit::{Rows, assert_same_bits};

crate::tests! {
    device: [
        the_barrel_s_weights_are_those_of_run_1,
        they_agree_with_a_plain_solution,
        any_pedestal_gives_the_same_amplitude,
        noise_averages_zero_and_scatters_by_the_error,
        a_gain_switch_or_saturation_takes_the_peak_sample,
    ]
}

fn weigh(device: &Device, rows: &Rows) -> Vec<Fit> {
    rows.fit(device, &Config { method: Method::Weights, ..Config::default() })
}

fn the_barrel_s_weights_are_those_of_run_1(device: &Device) {
    // CMSSW's `ampWeights_CMS.txt` (francescobrivio/BeamSpot 55ed5498ff47), which is for an older pulse shape.
    let expected = [-0.3813, -0.3813, -0.3813, 0.0, 0.2357, 0.4228, 0.3299, 0.1575, -0.0021, 0.0];
    let impulse = |at| digitise(std::array::from_fn(|sample| if sample == at { 1000.0 } else { 0.0 }));
    let mut rows = channels((0..10).map(impulse).collect());
    rows.templates.fill(PULSE_SHAPES[0]);
    for (fit, weight) in weigh(device, &rows).iter().zip(expected) {
        assert!((fit.amplitude() / 1000.0 - weight).abs() < 0.01, "{fit:?}, not {weight}");
    }
}

/// The amplitude and the level from the normal equations, in double precision.
fn plain(frame: Frame, template: [f32; 12]) -> [f64; 2] {
    let points = [0, 1, 2, 4, 5, 6, 7, 8].map(|sample: usize| {
        (sample.checked_sub(3).map_or(0.0, |k| f64::from(template[k])), f64::from(frame.0[sample].adc()))
    });
    let sum = |term: fn(f64, f64) -> f64| points.iter().map(|&(f, y)| term(f, y)).sum::<f64>();
    let [f, y, ff, fy] = [sum(|f, _| f), sum(|_, y| y), sum(|f, _| f * f), sum(|f, y| f * y)];
    [8.0 * fy - f * y, ff * y - f * fy].map(|minor| minor / (8.0 * ff - f * f))
}

fn they_agree_with_a_plain_solution(device: &Device) {
    let rows = Rows::fixture();
    let fits = weigh(device, &rows);
    let in_gain_12 = Vec::from_iter((0..fits.len()).filter(|&row| rows.frames[row].is_all_gain12()));
    assert!(in_gain_12.len() > 100);
    for row in in_gain_12 {
        let fit = fits[row];
        let [amplitude, pedestal] = plain(rows.frames[row], rows.templates[row]);
        let differences = [f64::from(fit.amplitude()) - amplitude, f64::from(fit.pedestal) - pedestal];
        assert!(differences.iter().all(|counts| counts.abs() < 0.002), "row {row}: {fit:?}, not {amplitude}");
        assert_eq!((fit.quality, fit.chi2, fit.out_of_time_amplitudes()), (NOT_FITTED, 0.0, [0.0; 10]));
    }
    assert_same_bits(&fits, &weigh(&"cpu:scalar".parse().unwrap(), &rows));
}

fn any_pedestal_gives_the_same_amplitude(device: &Device) {
    let shifts = [-150.0, 0.0, 8.0, 2000.0];
    let rows = channels(shifts.map(|shift| digitise(pulse(300.0).map(|signal| signal + shift))).to_vec());
    for (fit, shift) in weigh(device, &rows).iter().zip(shifts) {
        assert!(
            (fit.amplitude() - 300.0).abs() < 0.5 && (fit.pedestal - PEDESTAL - shift).abs() < 0.2,
            "{fit:?}"
        );
    }
}

fn noise_averages_zero_and_scatters_by_the_error(device: &Device) {
    const RMS: f32 = 10.0;
    const CORRELATION: f32 = 0.7;
    let mut random = Random::new(1, "weights", 0);
    let frame = |_| {
        let mut noise = random.normal(0.0, RMS);
        digitise([(); 10].map(|()| {
            noise = random.normal(CORRELATION * noise, RMS * (1.0 - CORRELATION * CORRELATION).sqrt());
            noise + 8.0
        }))
    };
    let mut rows = channels((0..10_000).map(frame).collect());
    rows.noise.fill([RMS; 3]);
    rows.correlations[1][0] = std::array::from_fn(|distance| CORRELATION.powi(distance as i32));
    let fits = weigh(device, &rows);
    let moment = |power| fits.iter().map(|fit| (fit.amplitude() / fit.error).powi(power)).sum::<f32>() / 1e4;
    assert!(moment(1).abs() < 0.03 && (moment(2) - 1.0).abs() < 0.05, "{}, {}", moment(1), moment(2));

    let without = Config { method: Method::Weights, amplitude_error: false, ..Config::default() };
    assert_eq!(rows.fit(device, &without)[0], Fit { error: 0.0, ..fits[0] });
}

fn a_gain_switch_or_saturation_takes_the_peak_sample(device: &Device) {
    let mut frames = [6000.0, 24_000.0, 60_000.0].map(|amplitude| digitise(pulse(amplitude))).to_vec();
    // With one gain throughout, its pedestal drops out like any other.
    frames.push(Frame(pulse(500.0).map(|counts| Sample::new(866 + counts.round() as u16, Gain::X1))));
    let fits = weigh(device, &channels(frames));
    assert_eq!([0, 1, 2].map(|row| fits[row].amplitude()), [6000.0, 24_000.0, 49_140.0]);
    assert!(fits[..3].iter().all(|fit| fit.quality == NOT_FITTED) && fits[2].flags & SATURATED != 0);
    assert!(
        (fits[3].amplitude() - 6000.0).abs() < 6.0 && (fits[3].pedestal - 866.0).abs() < 0.3,
        "{:?}",
        fits[3]
    );
}

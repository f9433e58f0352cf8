//! MAHI and each of its settings against the plain solution, on simulated frames with pile-up.

use hitforge::Device;
use hitforge_conditions::hcal::QieType;
use hitforge_detectors::hcal::{Calibration, Config, DigiList, MahiConfig};
use hitforge_kernels::hcal::ElectronicsId;
use hitforge_kernels::hcal::charge::Window;
use hitforge_kernels::hcal::frame::{self, Encoding, Sample};
use hitforge_kernels::hcal::hit::{flags, quality};
use hitforge_kernels::hcal::pulse::Shape;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_sim::Random;

use crate::plain::mahi::{Channel, time_slew};
use crate::support::mahi::{Rows, amplitude_limits, chi2_limits, energy_limits, preset, reconstruct};
use crate::support::tolerance::{Difference, RARE, assert_within};

crate::tests! {
    device: [run3_settings, prefit, at_50_ns, other_times, few_passes],
    host: [the_plain_solution_agrees_with_cmssw],
}

/// Each of the fixture's channels has a frame in each event.
const EVENTS: usize = 16;

/// The ADC codes of pulses in time and out of it, from the noise up to 1 TeV, with jitter and photon statistics.
fn simulate_frame(
    own: &Calibration,
    shape: &Shape,
    scale: Scale,
    soi: usize,
    random: &mut Random,
) -> [Sample; 8] {
    let mut signals = [0.0; 8];
    for start in -2..8 {
        let gev = match start == soi as i32 {
            true => 10f32.powf(5.0 * random.uniform() - 2.0),
            false if random.chance(0.4) => random.power_law(1.0, 1.5),
            false => continue,
        };
        let charge = gev / own.gains[0];
        let delay = time_slew(charge.into()) + f64::from(random.normal(0.0, 2.0));
        for (i, signal) in (0..).zip(&mut signals) {
            *signal += charge * shape.in_sample(i - start, delay) as f32;
        }
    }
    std::array::from_fn(|i| {
        let noise = own.effective_widths[i % 4].hypot((signals[i] * own.fc_by_pe).sqrt());
        let charge = random.normal(own.effective_pedestals[i % 4] + signals[i], noise);
        let marks = Sample::marks(i == soi, false, false);
        Sample { adc: own.coder.digitise(scale, charge, i), capid: i as u8 % 4, marks, ..Sample::default() }
    })
}

fn simulate(calibrations: &[Calibration], shapes: &[Shape]) -> DigiList {
    let mut random = Random::new(1, "mahi", 0);
    let mut digis = DigiList::new();
    for _ in 0..EVENTS {
        for (own, shape) in calibrations.iter().zip(shapes) {
            let (encoding, scale) = match own.qie_type {
                QieType::QIE11 => (Encoding::Qie11He, Scale::EightBit),
                _ => (Encoding::Qie8Packed, Scale::SevenBit),
            };
            let soi = if random.chance(0.2) { 2 } else { 3 };
            let samples = simulate_frame(own, shape, scale, soi, &mut random);
            let mut words = vec![0; encoding.words(samples.len())];
            frame::write(encoding, ElectronicsId::default(), 0, &samples, &mut words);
            digis.push(super::sipm(0).raw(), ElectronicsId::default(), encoding, soi as u8, &words);
        }
        digis.end_event();
    }
    digis
}

/// A channel with the charges and variances of `window`, whose samples are from the capacitors `capids`.
fn channel(own: &Calibration, shape: &Shape, window: &Window, capids: [usize; 8]) -> Channel {
    Channel {
        charges: window.charges.map(f64::from),
        variances: window.variances.map(f64::from),
        widths: capids.map(|capid| own.effective_widths[capid].into()),
        correlation: own.noise_correlation.into(),
        soi: window.soi as usize,
        gain: own.gains[capids[0]].into(),
        shape: shape.clone(),
        is_sipm: own.qie_type == QieType::QIE11,
    }
}

fn shapes(calibrations: &[Calibration]) -> Vec<Shape> {
    calibrations.iter().map(|own| Shape::new(own.pulse_shape).unwrap()).collect()
}

/// Compares the kernels with the plain solution, at Run 3's settings with a `change`. Returns the numbers of pre-fits that
/// stood and of fits that did not converge.
fn check(device: &Device, change: impl Fn(&mut MahiConfig)) -> [usize; 2] {
    let mut config = preset("run3");
    change(&mut config.mahi);
    let calibrations = Rows::fixture().calibrations;
    let shapes = shapes(&calibrations);
    let results = reconstruct(device, &config, &simulate(&calibrations, &shapes), &calibrations);

    let (mut energies, mut chi2s, mut amplitudes) = (Vec::new(), Vec::new(), Vec::new());
    let [mut prefits, mut unconverged, mut other_ends] = [0; 3];
    for (row, own) in results.hits.iter().map(|own| own.unwrap()).enumerate() {
        let index = row % calibrations.len();
        let channel = channel(
            &calibrations[index],
            &shapes[index],
            &results.windows[row],
            std::array::from_fn(|i| i % 4),
        );
        let plain = channel.fit(&config.mahi);
        assert_eq!(own.hit.quality & quality::NOT_FITTED != 0, plain.is_none(), "row {row}");
        let Some(plain) = plain else { continue };
        let ours = [own.hit.flags & flags::PULSE_FIT == 0, own.hit.quality & quality::NOT_CONVERGED == 0];
        other_ends += usize::from(ours != [plain.is_prefit, plain.converged]);
        prefits += usize::from(plain.is_prefit);
        unconverged += usize::from(!plain.converged);

        let gev = (plain.amplitudes[channel.soi] * channel.gain) as f32;
        energies.push(Difference { row, ours: own.hit.energy, theirs: gev, limits: energy_limits(gev) });
        let chi2 = plain.chi2 as f32;
        chi2s.push(Difference { row, ours: own.chi2, theirs: chi2, limits: chi2_limits(chi2) });
        let charges = plain.amplitudes.map(|charge| charge as f32);
        let limits = amplitude_limits(&charges, channel.gain as f32);
        amplitudes.extend(Difference::largest(row, &results.fits[row].amplitudes, &charges, limits));
    }
    assert!(energies.len() > 2000, "only {} frames were fitted", energies.len());
    assert!(other_ends as f64 <= RARE * energies.len() as f64, "{other_ends} fits ended in another way");
    assert_within("energy", RARE, energies);
    assert_within("chi2", RARE, chi2s);
    assert_within("amplitudes", RARE, amplitudes);
    [prefits, unconverged]
}

fn run3_settings(device: &Device) {
    check(device, |_| {});
}

fn prefit(device: &Device) {
    let [prefits, _] = check(device, |config| config.prefit = true);
    assert!((100..2000).contains(&prefits), "{prefits} pre-fits stood");
}

fn at_50_ns(device: &Device) {
    check(device, |config| config.bunch_spacing_ns = 50);
}

fn other_times(device: &Device) {
    check(device, |config| {
        config.time_slew = false;
        config.mean_time_ns = 2.5;
        config.sipm_time_sigma_ns = 4.0;
        config.hpd_time_sigma_ns = 1.5;
    });
}

fn few_passes(device: &Device) {
    let [_, unconverged] = check(device, |config| config.max_passes = 3);
    assert!(unconverged > 100, "only {unconverged} fits were given up");
}

fn the_plain_solution_agrees_with_cmssw() {
    let rows = Rows::fixture();
    let shapes = shapes(&rows.calibrations);
    let mut config = Config { drop_mark_and_pass: false, ..preset("run3") };
    let windows = reconstruct(&Device::cpu(), &config, &rows.digis, &rows.calibrations).windows;
    for (prefix, prefit) in [("mahi", false), ("switch", true)] {
        config.mahi.prefit = prefit;
        let column = |name| rows.column::<f32>(&format!("{prefix}_{name}"));
        let [energies, chi2s] = ["energy", "chi2"].map(column);
        let stable = rows.column::<bool>(&format!("{prefix}_stable"));
        for row in (0..windows.len()).filter(|&row| stable[row]) {
            let frame = rows.digis.view().frame(row);
            let capids =
                std::array::from_fn(|i| frame.sample(windows[row].first_sample as usize + i).capid.into());
            let channel = channel(&rows.calibrations[row], &shapes[row], &windows[row], capids);
            let Some(plain) = channel.fit(&config.mahi) else {
                assert_eq!(energies[row], 0.0, "{prefix}, row {row}");
                continue;
            };
            let gev = plain.amplitudes[channel.soi] * channel.gain;
            super::assert_near(gev as f32, energies[row], 1e-4 * energies[row] + 1e-4);
            super::assert_near(plain.chi2 as f32, chi2s[row], chi2_limits(chi2s[row]).tolerance);
        }
    }
}

//! The constants of a simulated pedestal run come back within their statistical errors.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hitforge::pedestals::Flaw;
use hitforge::{DetectorId, Device};
use hitforge_conditions::{Moment, Snapshot, Source, Sources, ecal, hcal};
use hitforge_kernels::hcal::Subdetector;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_sim::{CONDITIONS_FOLDER, EVENTS_FILE, Occupancy, Options, Simulation};

use crate::support::jobs::Setup;
use crate::support::pedestals::{Measured, covariance, mean};

crate::tests! { device: [ecal_comes_back_in_each_gain, hcal_comes_back_by_capacitor] }

/// ECAL has a third of them in each gain, which is just enough.
const EVENTS: u64 = 96;

fn measure(device: &Device, detector: DetectorId) -> (Measured, Snapshot) {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gain-scan");
        let simulation = Simulation::new(Options { strip: false, ..Options::new(Occupancy::GainScan) });
        simulation.write(&folder, EVENTS, |_| ControlFlow::Continue(())).unwrap();
        folder
    });
    let conditions = Source::path(FOLDER.join(CONDITIONS_FOLDER));
    let job = Setup::new(&[detector], [conditions.clone()]).job(device, &[&FOLDER.join(EVENTS_FILE)]);
    let measured = Measured::by(&job.unwrap()).unwrap();
    assert!(measured.found.outcome.alerts.is_empty() && measured.found.outcome.warnings.is_empty());
    (measured, Sources::open([conditions], false).unwrap().at(Moment::run(1)))
}

/// The deviations of each quantity from the truth, in units of its statistical error.
#[derive(Default)]
struct Pulls(BTreeMap<String, Vec<f64>>);

impl Pulls {
    fn add(&mut self, name: String, measured: impl Into<f64>, truth: impl Into<f64>, variance: f64) {
        self.0.entry(name).or_default().push((measured.into() - truth.into()) / variance.sqrt());
    }

    /// Each quantity has no bias, and scatters as its error says.
    fn check(self, quantities: usize) {
        assert_eq!(self.0.len(), quantities);
        let mut failures = Vec::new();
        for (name, pulls) in self.0 {
            let (bias, width) = (mean(&pulls), covariance(&pulls, &pulls).sqrt());
            let largest = pulls.iter().fold(0f64, |largest, pull| largest.max(pull.abs()));
            println!("{name}: {} pulls of {bias:.4} ± {width:.3}, up to {largest:.1}", pulls.len());
            // Variances have a long tail, and neighbouring capacitors are correlated.
            if bias.abs() > 5.0 / (pulls.len() as f64).sqrt()
                || !(0.92..1.08).contains(&width)
                || largest > 7.5
            {
                failures.push(name);
            }
        }
        assert!(failures.is_empty(), "{failures:?}");
    }
}

/// The ids of the flagged channels, all of which must be dead.
fn dead(measured: &Measured) -> Vec<u32> {
    assert!(measured.found.flagged.iter().all(|own| own.flaw == Flaw::Dead));
    measured.found.flagged.iter().map(|own| own.det_id).collect()
}

fn ecal_comes_back_in_each_gain(device: &Device) {
    let (measured, truth) = measure(device, DetectorId::Ecal);
    let events = (EVENTS / 3) as f64;
    let statuses = truth.get::<ecal::ChannelStatus>().unwrap();
    let bad = Vec::from_iter(statuses.iter().filter(|(_, status)| **status != 0));
    assert!(bad.len() > 100 && dead(&measured).into_iter().eq(bad.iter().map(|(id, _)| id.raw())));
    assert!(measured.get::<ecal::ChannelStatus>().iter().map(|(id, _)| id).eq(bad.iter().map(|(id, _)| *id)));

    let pedestals = measured.get::<ecal::Pedestals>();
    assert_eq!(pedestals.len(), statuses.len() - bad.len());
    let correlations = truth.get::<ecal::SamplesCorrelation>().unwrap().parts();
    // The means of the correlation matrix and of its squares.
    let averages = correlations.map(|gains| {
        gains.map(|by_distance| {
            let matrix = (0..100usize).map(|place| f64::from(by_distance[(place / 10).abs_diff(place % 10)]));
            [1, 2].map(|power| matrix.clone().map(|element| element.powi(power)).sum::<f64>() / 100.0)
        })
    });
    let true_pedestals = truth.get::<ecal::Pedestals>().unwrap();
    let mut pulls = Pulls::default();
    for (id, gains) in pedestals.iter() {
        let part = ecal::Part::of(id);
        for (gain, (own, truth)) in gains.iter().zip(true_pedestals.get(id).unwrap()).enumerate() {
            let [plain, of_squares] = averages[part as usize][gain];
            let variance = f64::from(truth.rms).powi(2);
            pulls.add(format!("{part:?} {gain} mean"), own.mean, truth.mean, variance * plain / events);
            let error = 2.0 * variance * variance * of_squares / (events - 1.0);
            pulls.add(format!("{part:?} {gain} variance"), own.rms * own.rms, variance, error);
        }
    }
    pulls.check(12);

    let found = measured.get::<ecal::SamplesCorrelation>().parts();
    for ((found, truth), crystals) in found.iter().zip(correlations).zip([61_200.0, 14_648.0]) {
        for (&found, &truth) in found.as_flattened().iter().zip(truth.as_flattened()) {
            let error = f64::from(1.0 - truth * truth) / (crystals * events).sqrt();
            assert!(f64::from(found - truth).abs() <= 4.0 * error, "{found} for {truth}");
        }
    }
}

fn hcal_comes_back_by_capacitor(device: &Device) {
    const DEAD: u32 = 1 << 5;
    let (measured, truth) = measure(device, DetectorId::Hcal);
    let statuses = truth.get::<hcal::ChannelQuality>().unwrap();
    let bad = Vec::from_iter(statuses.iter().filter(|(_, status)| **status == DEAD).map(|(id, _)| id.raw()));
    assert!(!bad.is_empty() && dead(&measured) == bad);

    let covariances = measured.get::<hcal::PedestalCovariances>();
    assert_eq!(covariances.len(), statuses.len() - bad.len());
    let plain = [measured.get::<hcal::Pedestals>(), measured.get::<hcal::PedestalWidths>()];
    let effective =
        [measured.get::<hcal::EffectivePedestals>(), measured.get::<hcal::EffectivePedestalWidths>()];
    assert_eq!(plain[0].len() + effective[0].len(), covariances.len());
    let true_means = truth.get::<hcal::EffectivePedestals>().unwrap();
    let true_widths = truth.get::<hcal::EffectivePedestalWidths>().unwrap();
    let sipms = truth.get::<hcal::SipmParameters>().unwrap();
    let coders = truth.get::<hcal::QieData>().unwrap();

    let mut pulls = Pulls::default();
    for (id, own) in covariances.iter() {
        let (tables, samples) = match id.subdetector() {
            Subdetector::Hb | Subdetector::He => (&effective, 8),
            Subdetector::Ho => (&plain, 10),
            Subdetector::Hf => (&plain, 3),
        };
        let [means, widths] = tables.each_ref().map(|table| *table.get(id).unwrap());
        assert!(!means.is_adc() && !widths.is_adc());
        let name = id.subdetector().name();
        let variances = true_widths.get(id).unwrap().values.map(|width| f64::from(width).powi(2));
        let before_rounding = |i: usize| {
            variances[i] - f64::from(coders.get(id).unwrap().step(Scale::EightBit, 0, i)).powi(2) / 12.0
        };
        let pairs = |distance: usize| (EVENTS as usize * (samples - distance)) as f64 / 4.0;
        for (i, &variance) in variances.iter().enumerate() {
            pulls.add(
                format!("{name} mean"),
                means.values[i],
                true_means.get(id).unwrap().values[i],
                variance / pairs(0),
            );
            let error = 2.0 * variance * variance / (pairs(0) - 1.0);
            pulls.add(format!("{name} variance"), widths.values[i].powi(2), variance, error);
            assert!((own.values[i][i].sqrt() / widths.values[i] - 1.0).abs() < 1e-6);
            for distance in 1..samples.min(4) {
                let j = (i + distance) % 4;
                let correlation = if distance == 1 { sipms.get(id).unwrap().noise_correlation } else { 0.0 };
                let truth = f64::from(correlation) * (before_rounding(i) * before_rounding(j)).sqrt();
                let error = (variance * variances[j] + truth * truth) / (pairs(distance) - 1.0);
                pulls.add(format!("{name} covariance at {distance}"), own.values[i][j], truth, error);
            }
        }
    }
    pulls.check(19);
}

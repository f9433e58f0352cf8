//! Pedestals of HCAL in real runs.

use std::collections::BTreeMap;

use hitforge::pedestals::Flaw;
use hitforge::{DetectorId, Device, Job};
use hitforge_conditions::Source;
use hitforge_conditions::hcal::Pedestals;
use hitforge_kernels::hcal::HcalId;

use crate::support::data;
use crate::support::jobs::Setup;
use crate::support::pedestals::{Measured, covariance, mean};
use crate::support::table::Table;

crate::tests! {
    device: [
        half_of_a_run_centres_the_other_half_and_shows_its_noisy_channels,
        a_test_stand_has_pulsed_and_dead_channels,
    ]
}

fn source(record: &str, file: &str) -> Source {
    format!("hcal.{record}={}", data(&format!("real/conditions/hcal/{file}.txt.zst")).display())
        .parse()
        .unwrap()
}

fn codes(digis: &Table, row: usize) -> Vec<f64> {
    digis.get("adc", row)
}

/// A field's values in some events, by channel.
fn by_channel(
    events: &Table,
    which: impl Iterator<Item = usize>,
    of: impl Fn(&Table, usize) -> Vec<f64>,
    name: &str,
) -> BTreeMap<u32, Vec<f64>> {
    let mut channels = BTreeMap::<_, Vec<_>>::new();
    for rows in which.map(|event| events.collection(name, event)) {
        (0..rows.len())
            .for_each(|row| channels.entry(rows.get("detId", row)).or_default().extend(of(&rows, row)));
    }
    channels
}

fn half_of_a_run_centres_the_other_half_and_shows_its_noisy_channels(device: &Device) {
    let run = data("real/raw/run284928.root");
    let map = Setup::new(&[DetectorId::Hcal], [source("electronics_map", "version_G_emap_all_ngHF2016")]);
    let with_qies = map.and(source("qie_data", "DumpQIEData_v7.02_offline_Run220500"));

    for (name, setup) in [("the map alone", map), ("real QIE constants", with_qies)] {
        let nominal = Setup { fill_nominal: true, ..setup.keeping("digis") };
        let before = nominal.run(&run).events;
        let half = before.len() / 2;
        let noise = by_channel(&before, 0..2 * half, codes, "DigiHF");
        let noise = BTreeMap::from_iter(noise.iter().map(|(&id, own)| (id, covariance(own, own).sqrt())));
        let usual = mean(&Vec::from_iter(noise.values().copied()));
        let noisy = Vec::from_iter(
            noise.iter().filter(|(_, own)| **own > 2.0 * usual).map(|(&id, _)| (id, Flaw::Noisy)),
        );
        assert!(!noisy.is_empty());

        for (own, other) in [(0, half), (half, 0)] {
            let mut job: Job = setup.job(device, &[&run]).unwrap();
            job.reading.selection.skip = own as u64;
            job.reading.selection.limit = Some(half as u64);
            let measured = Measured::by(&job).unwrap();
            assert_eq!(
                Vec::from_iter(measured.found.flagged.iter().map(|own| (own.det_id, own.flaw))),
                noisy
            );
            assert!(measured.found.outcome.alerts.is_empty());

            // The root mean square of the channels' mean energies, and what chance alone gives of that.
            let [(before, _), (after, by_chance)] =
                [&before, &nominal.and(measured.source()).run(&run).events].map(|hits| {
                    let energy = |rows: &Table, row| vec![rows.get::<f32>("energy", row).into()];
                    let channels = by_channel(hits, other..other + half, energy, "RecHitHF");
                    assert_eq!(channels.len(), noise.len());
                    let root = |of: &dyn Fn(&Vec<f64>) -> f64| {
                        mean(&Vec::from_iter(channels.values().map(of))).sqrt()
                    };
                    (root(&|own| mean(own).powi(2)), root(&|own| covariance(own, own) / half as f64))
                });
            println!(
                "With {name}: {before:.4} GeV when nominal, {after:.4} when measured, {by_chance:.4} by chance"
            );
            assert!(after < before && after < 1.3 * by_chance);
        }
    }
}

fn a_test_stand_has_pulsed_and_dead_channels(device: &Device) {
    let run = data("real/raw/B904_Integration_000055.root");
    let setup = Setup::new(&[DetectorId::Hcal], [source("electronics_map", "version_E_emap")]);
    let events = Setup { fill_nominal: true, ..setup.keeping("digis") }.run(&run).events;
    let measured = Measured::by(&setup.job(device, &[&run]).unwrap()).unwrap();
    let pedestals = measured.get::<Pedestals>();
    // Those that always read 0, the pulsed ones, and the rest.
    let mut kinds = [0; 3];
    for (det_id, codes) in by_channel(&events, 0..events.len(), codes, "DigiHBHE") {
        let highest = codes.iter().copied().fold(0.0, f64::max);
        let flaw = measured.found.flagged.iter().find(|own| own.det_id == det_id).map(|own| own.flaw);
        let found = pedestals.get(HcalId::from_raw(det_id).unwrap());
        let kind = if highest == 0.0 {
            0
        } else if highest > mean(&codes) + 20.0 {
            1
        } else {
            2
        };
        assert_eq!((flaw, found.is_some()), ((kind == 0).then_some(Flaw::Dead), kind == 2), "{det_id}");
        assert!(
            found.is_none_or(|own| (mean(&own.values.map(f64::from)) - mean(&codes)).abs() < 0.3),
            "{det_id}"
        );
        kinds[kind] += 1;
    }
    assert!(kinds.iter().all(|&count| count > 0), "{kinds:?}");
}

//! The real event of 2011, with nominal ECAL constants.

use std::collections::BTreeMap;

use hitforge::{DetectorId, Device, Job, Keep, Reconstruction, Settings};
use hitforge_conditions::Sources;
use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::ecal::quality::{NO_TIME, NOT_FITTED, STUCK_GAIN};
use hitforge_raw::Input;

use crate::cmssw74::ecal_map;
use crate::support::data;
use crate::support::hits::{barrel, hits_of};
use crate::support::table::Table;

crate::tests! { device: [quiet_crystals_average_no_energy, crystals_stuck_in_gain_1_are_marked] }

fn reconstruct(device: &Device, method: &str) -> Table {
    let keep = Keep { digis: true, ..Keep::default() };
    let mut settings = Settings { detectors: vec![DetectorId::Ecal], keep, ..Settings::default() };
    settings.changes.set(&format!("ecal.fit.method={method}")).unwrap();
    let sources = Sources::open([ecal_map().parse().unwrap()], true).unwrap();
    let input = Input::resolve([data("real/raw/run180250_full_detector.frd")]).unwrap();
    let job = Job::new(input, Reconstruction::new(settings, sources).unwrap(), device.clone());
    Table(job.stream().unwrap().next().unwrap().unwrap())
}

/// Only towers that were read in full count, since zero suppression keeps upward fluctuations.
fn quiet_crystals_average_no_energy(device: &Device) {
    let event = reconstruct(device, "auto");
    let digis = event.collection("DigiEB", 0);
    let mut towers = BTreeMap::<_, Vec<_>>::new();
    for (id, samples) in digis.column::<u32>("detId").into_iter().zip(digis.column::<Vec<u16>>("samples")) {
        let span = samples.iter().max().unwrap() - samples.iter().min().unwrap();
        towers
            .entry(EcalId::from_raw(id).unwrap().barrel_tower().unwrap().index())
            .or_default()
            .push((id, span));
    }
    let energies = BTreeMap::from_iter(hits_of(&event, 0).into_iter().map(|hit| (hit.id, hit.energy)));
    let in_full = towers.into_values().filter(|crystals| crystals.len() == 25).flatten();
    let quiet = Vec::from_iter(in_full.filter(|&(_, span)| span <= 4).map(|(id, _)| energies[&id]));
    let mean = quiet.iter().sum::<f32>() / quiet.len() as f32;
    println!("{} quiet crystals average {mean} GeV", quiet.len());
    assert!(quiet.len() > 1000 && mean.abs() < 0.015, "{mean} GeV");
}

fn crystals_stuck_in_gain_1_are_marked(device: &Device) {
    for method in ["auto", "multifit"] {
        let hits = hits_of(&reconstruct(device, method), 0);
        let stuck = Vec::from_iter(hits.iter().filter(|hit| hit.quality & STUCK_GAIN != 0));
        assert_eq!(
            Vec::from_iter(stuck.iter().map(|hit| hit.id)),
            [barrel(-38, 336).raw(), barrel(66, 146).raw()]
        );
        assert!(method == "multifit" || stuck.iter().all(|hit| hit.energy.abs() < 1.0), "{stuck:?}");

        let deposit = hits.iter().find(|hit| hit.id == barrel(-6, 154).raw()).unwrap();
        assert!(deposit.energy > 10.0 && deposit.quality & (NO_TIME | STUCK_GAIN) == 0, "{deposit:?}");
        assert_eq!(deposit.quality & NOT_FITTED != 0, method == "auto");
    }
}

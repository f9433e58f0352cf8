//! Standard events in which every fragment is damaged give finite hits, and the same hits and faults on every device.

use hitforge::{DetectorId, Device, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::Sources;
use hitforge_kernels::fed::Header;
use hitforge_raw::Batch;
use hitforge_sim::Random;

use crate::support::mutations::{in_batches, not_finite, simulation_of, witness};

crate::tests! { device: [ecal_hits_agree_under_mutation, hcal_hits_agree_under_mutation] }

fn ecal_hits_agree_under_mutation(device: &Device) {
    hits_agree(device, DetectorId::Ecal, crate::ecal_unpack::properties::mutate);
}

fn hcal_hits_agree_under_mutation(device: &Device) {
    hits_agree(device, DetectorId::Hcal, crate::hcal_frames::mutate);
}

fn hits_agree(device: &Device, detector: DetectorId, mutate: fn(&mut Vec<u64>, &mut Random)) {
    let simulation = simulation_of(detector);
    let (events, sources) =
        (simulation.events(0..4), Sources::open([simulation.conditions().into()], false).unwrap());
    let reconstructions = [Preset::Run3_2025, Preset::Run3Hlt].map(|preset| {
        let keep = Keep::of(&Keep::NAMES).unwrap();
        let mut settings = Settings { detectors: vec![detector], keep, ..Settings::default() };
        settings.changes.preset = Some(preset);
        Reconstruction::new(settings, sources.clone()).unwrap()
    });
    let per_batch = events.iter().map(|event| event.fragments.len()).sum();
    in_batches(detector.name(), 3 * per_batch, per_batch, |random| {
        let mut batch = Batch::new();
        for event in &events {
            let mutant = |words: &Vec<u64>| {
                let (fed, mut words) = (Header(words[0]).source_id(), words.clone());
                mutate(&mut words, random);
                (fed, words)
            };
            batch.push_event(event.id, event.fragments.iter().map(mutant));
        }
        let reconstruction = &reconstructions[random.below(2) as usize];
        let [found, expected] = [device, &witness(device)].map(|device| {
            let [hits] =
                reconstruction.run(&device.queue().unwrap(), &mut batch).unwrap().try_into().unwrap();
            hits
        });
        assert!(found.table == expected.table && found.findings == expected.findings);
        assert!(!found.findings.faults.is_empty());
        assert_eq!(not_finite(&found.table), [""; 0]);
    });
}

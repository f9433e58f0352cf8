//! Stored digis give the hits and faults that RAW gave.

use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;

use hitforge::{DetectorId, Device, Job, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::{Source, Sources};
use hitforge_raw::{FrdWriter, Input, seal};
use hitforge_sim::{CONDITIONS_FOLDER, Options, Random, Simulation};
use hitforge_tools::Digest;

use crate::support::jobs::explanation;
use crate::support::simulated;

crate::tests! { device: [digis_give_the_hits_and_faults_of_raw], host: [digis_that_do_not_suit_the_job_are_refused] }

fn job(input: &Path, settings: Settings, device: &Device) -> Job {
    let sources = Sources::open([Source::path(simulated::folder().join(CONDITIONS_FOLDER))], false).unwrap();
    Job::new(
        Input::resolve([input]).unwrap(),
        Reconstruction::new(settings, sources).unwrap(),
        device.clone(),
    )
}

fn keeping_digis() -> Settings {
    Settings { keep: Keep { digis: true, ..Keep::default() }, ..Settings::default() }
}

/// Three events in which a third of the fragments have some bits flipped.
fn write_damaged(path: &Path) {
    let (mut random, mut writer) =
        (Random::new(7, "damage", 0), FrdWriter::new(File::create(path).unwrap()).unwrap());
    for mut event in Simulation::new(Options::default()).events(0..3) {
        for words in event.fragments.iter_mut().step_by(3) {
            for _ in 0..4 {
                let word = 1 + random.below(words.len() as u32 - 2) as usize;
                words[word] ^= 1 << random.below(64);
            }
            seal(words);
        }
        writer.write_event(event.id, &event.fragments).unwrap();
    }
    writer.finish().unwrap();
}

fn digest(job: &Job) -> Digest {
    let mut digest = Digest::default();
    job.stream().unwrap().for_each(|table| digest.add(&table.unwrap()));
    digest
}

fn digis_give_the_hits_and_faults_of_raw(device: &Device) {
    let folder = tempfile::tempdir().unwrap();
    let raw = folder.path().join("events.raw");
    write_damaged(&raw);
    let mut from_raw = job(&raw, keeping_digis(), device);
    let whole = digest(&from_raw);
    for name in ["digis.parquet", "digis.arrow"] {
        let stored = folder.path().join(name);
        from_raw.reading.selection.skip = 0;
        let summary = from_raw.write(&stored, |_| ControlFlow::Continue(())).unwrap().summary;
        let rows = |name: &str| summary.collections.iter().find(|(own, _)| own == name).unwrap().1;
        assert!(rows("RecHitEB") > rows("DigiEB"), "some towers are recovered");
        for detector in DetectorId::ALL {
            assert!(summary.faults.keys().any(|kind| kind.origin().name() == detector.name()));
        }

        let mut from_digis = Job { inputs: Input::resolve([stored]).unwrap(), ..from_raw.clone() };
        assert_eq!(digest(&from_digis), whole);
        (from_raw.reading.selection.skip, from_digis.reading.selection.skip) = (2, 2);
        assert_eq!(digest(&from_digis), digest(&from_raw));
    }
}

fn digis_that_do_not_suit_the_job_are_refused() {
    let (folder, cpu) = (tempfile::tempdir().unwrap(), Device::cpu());
    let stored = folder.path().join("strips.arrow");
    let strips = || Settings { detectors: vec![DetectorId::Strip], ..keeping_digis() };
    let raw = simulated::folder().join(hitforge_sim::EVENTS_FILE);
    job(&raw, strips(), &cpu).write(&stored, |_| ControlFlow::Continue(())).unwrap();
    let refusal = |settings| explanation(job(&stored, settings, &cpu).stream().err().unwrap());

    assert!(refusal(Settings::default()).contains("no DigiEB [KeepDigis, LeaveOut(Ecal)]"));
    let mut trigger = strips();
    trigger.changes.preset = Some(Preset::Run3Hlt);
    assert!(refusal(trigger).contains(r#"[Set("strip.chain", String("offline"))]"#));
}

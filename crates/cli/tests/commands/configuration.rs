//! Presets, configuration files and single keys.

use hitforge::Preset;

use crate::support::Folder;

#[test]
fn a_printed_preset_reads_back_as_itself() {
    let folder = Folder::new();
    for preset in Preset::ALL {
        let printed = folder.run(&format!("preset {preset}")).succeeds();
        folder.write("mine.toml", &printed);
        let over_another = folder.run("preset run1 --config mine.toml").succeeds();
        assert_eq!(over_another.split_once('\n').unwrap().1, printed.split_once('\n').unwrap().1);
    }
}

#[test]
fn a_file_may_be_in_utf_16() {
    let folder = Folder::new();
    let text = "\u{feff}[strip]\nseed_threshold = 4.5\n";
    folder.write("mine.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert!(folder.run("preset run3 --config mine.toml").succeeds().contains("seed_threshold = 4.5"));
}

#[test]
fn a_file_and_a_key_change_the_hits_alike() {
    let folder = Folder::new();
    folder.write(
        "mine.toml",
        "\u{feff}preset = 'run3-hlt'\r\n\r\n[ecal.time]\r\nmethod = 'none'\r\nshift_ns = 1\r\n",
    );
    folder.reco("events.raw -o file.arrow --config mine.toml").succeeds();
    let keys = "--set ecal.time.method=none --set ecal.time.shift_ns=1.0 --set ecal.spikes.enabled=True";
    folder.reco(&format!("events.raw -o keys.arrow --preset run3-hlt {keys}")).succeeds();
    folder.reco("events.raw -o plain.arrow --preset run3-hlt").succeeds();

    assert_eq!(folder.open("file.arrow").metadata(), folder.open("keys.arrow").metadata());
    assert_eq!(folder.digest("file.arrow"), folder.digest("keys.arrow"));
    assert_ne!(folder.digest("file.arrow"), folder.digest("plain.arrow"));
}

#[test]
fn a_wrong_key_suggests_the_nearest() {
    let folder = Folder::new();
    for (wrong, right) in [
        ("ecal.fit.amplitude_eror", "ecal.fit.amplitude_error"),
        ("killDeadChannels", "ecal.hits.kill_dead_channels"),
        ("strips.seed_threshold", "strip.seed_threshold"),
    ] {
        folder
            .run(&format!("preset run3 --set {wrong}=1"))
            .fails(2, &[wrong, &format!("did you mean {right}?")]);
    }
    folder.write("mine.toml", "[strip]\nseed_treshold = 4\n");
    folder.run("preset run3 --config mine.toml").fails(2, &["mine.toml", "strip.seed_threshold?"]);
}

#[test]
fn a_wrong_value_names_its_key() {
    let folder = Folder::new();
    folder.run("preset run3 --set strip.seed_threshold=high").fails(2, &["strip.seed_threshold", "high"]);
    folder.run("preset run3 --set strip.seed_threshold=nan").fails(2, &["seed_threshold"]);
    folder.run("preset run3 --set strip.seed_threshold").fails(2, &["KEY=VALUE"]);
    folder.run("preset run4").fails(2, &["run4", "run3-hlt"]);
}

#[test]
fn a_run_of_no_era_needs_a_preset_from_somewhere() {
    let folder = Folder::new();
    folder.write_runs("test_stand.raw", &[55]);
    assert!(
        folder.reco("test_stand.raw -o hits.arrow --allow-unmatched").succeeds().contains("Preset: run3\n")
    );
    folder.write("scale.txt", "EB 0.04\nEE 0.06\n");
    let job = "reco test_stand.raw --detectors ecal -c ecal.adc_to_gev=scale.txt -o hits.arrow";
    folder.run(job).fails(2, &["run 55", "--preset"]);
}

#[test]
fn another_run_chooses_the_era_and_keeps_the_events_numbers() {
    let folder = Folder::new();
    folder.write_runs("stand.raw", &[55]);
    let job = "stand.raw --allow-unmatched -o a.parquet";
    assert!(folder.reco(&format!("{job} --run 300000")).succeeds().contains("Preset: run2"));
    let file = folder.open("a.parquet");
    let table = file.tables(|_| true).next().unwrap().unwrap();
    assert_eq!((hitforge::table::read_ids(&table).unwrap()[0].run, file.metadata().run), (55, Some(300_000)));
    folder.reco(&format!("{job} --run 0")).fails(2, &["--run"]);
}

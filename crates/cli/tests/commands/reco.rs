//! Jobs that succeed.

use hitforge_conditions::ecal::{AdcToGev, Part};
use hitforge_conditions::{RecordSet, Table, Validity};

use crate::support::{EVENTS, Folder};

#[test]
fn both_formats_hold_the_same_events_and_metadata() {
    let folder = Folder::new();
    let summary = folder.reco("events.raw -o hits.parquet --keep digis,uncalibrated").succeeds();
    folder.reco("events.raw -o hits.arrow --keep digis,uncalibrated --threads 3 --batch-size 0").succeeds();

    assert_eq!(folder.digest("hits.parquet").0, EVENTS);
    assert_eq!(folder.digest("hits.parquet"), folder.digest("hits.arrow"));
    let (parquet, arrow) = (folder.open("hits.parquet"), folder.open("hits.arrow"));
    assert_eq!(parquet.metadata(), arrow.metadata());
    assert_eq!(
        parquet.metadata().configuration["run3"],
        hitforge_detectors::Config::of(hitforge::Preset::Run3).to_table()
    );
    assert!(
        parquet
            .metadata()
            .conditions
            .iter()
            .any(|used| used.record == "ecal.pedestals" && !used.is_nominal())
    );
    let names: Vec<_> = parquet.schema().fields().iter().take(5).map(|field| field.name().as_str()).collect();
    assert_eq!(names, ["run", "luminosityBlock", "event", "bunchCrossing", "time"]);
    for line in ["Preset: run3", "Device: cpu:", "events per second", "RecHitEB", "UncalibEE", "EcalSrFlag"] {
        assert!(summary.contains(line), "{summary}");
    }
}

#[test]
fn a_job_over_three_runs_equals_three_jobs() {
    let (folder, runs) = (Folder::new(), [200_000, 300_000, 300_000, 380_000, 200_000]);
    folder.write_runs("runs.raw", &runs);
    let mut scales = RecordSet::new("scales");
    for (run, scale) in [(200_000, 0.03), (300_000, 0.04), (380_000, 0.05)] {
        scales.insert_during::<AdcToGev>(
            Validity::runs(run..=run),
            Table::<Part, _>::of_parts([scale, 2.0 * scale]),
        );
    }
    scales.write(&folder.path("scales")).unwrap();
    let reco = |rest: &str| {
        folder.run(&format!("reco runs.raw --detectors ecal -c conditions scales --allow-unmatched {rest}"))
    };

    assert!(reco("-o all.parquet").succeeds().contains("Preset: run1, run2, run3"));
    let mut parts = hitforge_tools::Digest::default();
    for run in [200_000, 300_000, 380_000] {
        folder.write("mask.json", format!("{{\"{run}\": [[1, 1]]}}"));
        reco("-o part.parquet --lumi-mask mask.json").succeeds();
        parts = parts.and(folder.digest("part.parquet").1);
    }
    assert_eq!(folder.digest("all.parquet"), (runs.len() as u64, parts));
    let all = folder.open("all.parquet");
    assert_eq!(all.metadata().conditions.iter().filter(|used| used.record == "ecal.adc_to_gev").count(), 3);

    // The constants are those of the interval, and not of the first source.
    folder.reco("runs.raw -o base.parquet --allow-unmatched").succeeds();
    assert_ne!(folder.digest("base.parquet"), folder.digest("all.parquet"));
    folder.write_runs("runs.raw", &[200_000, 200_001]);
    reco("-o all.parquet").fails(1, &["ecal.adc_to_gev", "no interval of validity for run 200001"]);
}

#[test]
fn events_are_selected() {
    let folder = Folder::new();
    folder.reco("events.raw -o range.arrow --skip 2 --events 2").succeeds();
    let summary = folder.reco("events.raw -o picked.arrow --pick 1:1:3,1:1:4,1:1:99").succeeds();
    assert_eq!(folder.digest("range.arrow").0, 2);
    assert_eq!(folder.digest("range.arrow"), folder.digest("picked.arrow"));
    assert!(summary.contains("1 of the picked events were not found; the first is 1:1:99"), "{summary}");

    assert!(folder.reco("events.raw -o none.parquet --skip 99").succeeds().contains("no event was selected"));
    assert_eq!(folder.digest("none.parquet").0, 0);
}

#[test]
fn a_link_is_written_through_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    folder.write_earlier("real.parquet");
    std::fs::set_permissions(folder.path("real.parquet"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink("real.parquet", folder.path("link.parquet")).unwrap();
    folder.reco("events.raw -o link.parquet").succeeds();
    assert!(folder.path("link.parquet").is_symlink());
    assert_eq!(folder.digest("real.parquet").0, EVENTS);
    assert_eq!(folder.path("real.parquet").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_demo_finds_the_true_energies() {
    let printed = Folder::new().run("demo -o demo").succeeds();
    let table = printed.split_once("Against the truth").unwrap().1;
    for name in ["RecHitEB", "RecHitEE", "RecHitHBHE", "RecHitHF", "RecHitHO", "SiStripCluster"] {
        let row = table.lines().find(|line| line.starts_with(name)).expect(name);
        let ratio: f32 = row.split_once(" ±").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap();
        assert!((ratio - 1.0).abs() < 0.05, "{row}");
    }
}

#[test]
fn bench_reports_each_stage_and_the_digest_of_the_output() {
    let folder = Folder::new();
    folder.reco("events.raw -o hits.arrow").succeeds();
    let json = folder
        .run("bench events.raw --detectors ecal -c conditions --repeats 1 --threads 2 --json")
        .succeeds();
    let report = &serde_json::from_str::<serde_json::Value>(&json).unwrap()[0];
    assert_eq!(report["digest"], folder.digest("hits.arrow").1.to_string());
    assert!(report["stages"].as_array().unwrap().iter().any(|stage| stage["name"] == "Multifit"));
    assert_eq!(report["rates"].as_array().unwrap().len(), 5);
}

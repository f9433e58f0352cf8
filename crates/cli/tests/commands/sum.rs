//! `hitforge sum`, and what the other commands make of its files.

use crate::support::{Folder, Ran};

fn sum(folder: &Folder, arguments: &str) -> Ran {
    folder.run(&format!("sum events.raw --detectors ecal -c conditions {arguments}"))
}

#[test]
fn merged_sums_are_those_of_one_job_and_are_drawn() {
    let folder = Folder::new();
    sum(&folder, "--by lumi --events 1 -o first.parquet").succeeds();
    sum(&folder, "--by lumi --skip 1 -o rest.arrow").succeeds();
    sum(&folder, "--by lumi -o whole.parquet").succeeds();
    folder.run("sum rest.arrow first.parquet -o merged.parquet").succeeds();
    assert!(folder.read("merged.parquet") == folder.read("whole.parquet"));

    folder.run("report merged.parquet -o sums.html").succeeds();
    let page = String::from_utf8(folder.read("sums.html")).unwrap();
    assert!(
        ["EB: occupancy", "EE+: mean energy", "EB: width of the time", "Odd channels"]
            .iter()
            .all(|words| page.contains(words))
    );
}

#[test]
fn sums_that_do_not_belong_together_are_not_merged() {
    let folder = Folder::new();
    sum(&folder, "-o sums.parquet").succeeds();
    folder.run("simulate -o other --seed 2 --events 0 --detectors ecal").succeeds();
    for (options, words) in [
        ("conditions --cut RecHitEB.energy>1", "other cuts"),
        ("conditions --columns RecHitEB.energy", "other columns"),
        ("conditions --set ecal.time.method=none", "other keys"),
        ("other/conditions", "other constants"),
    ] {
        folder.run(&format!("sum events.raw --detectors ecal -c {options} -o other.parquet")).succeeds();
        folder.run("sum sums.parquet other.parquet -o merged.parquet").fails(1, &["other.parquet", words]);
    }
    folder.run("sum sums.parquet --by run -o merged.parquet").fails(2, &["cannot be split by run"]);
    for option in ["--cut RecHitEB.energy>1", "--detectors hcal", "--preset run2", "--events 1"] {
        folder
            .run(&format!("sum sums.parquet {option} -o merged.parquet"))
            .fails(2, &["start from the events"]);
    }
    folder.run("sum sums.parquet events.raw -o merged.parquet").fails(2, &["events.raw holds no sums"]);
    assert!(!folder.path("merged.parquet").exists());
}

#[test]
fn sums_and_hits_are_not_taken_for_each_other() {
    let folder = Folder::new();
    sum(&folder, "-o sums.parquet").succeeds();
    folder.reco("events.raw -o hits.parquet").succeeds();
    sum(&folder, "-o hits.parquet").fails(2, &["is no file of sums"]);
    folder.reco("events.raw -o sums.parquet").fails(2, &["replaced only if you remove it"]);
    folder.reco("sums.parquet -o again.parquet").fails(1, &["holds sums"]);
    assert!(folder.run("compare sums.parquet hits.parquet").err.contains("holds sums"));
    sum(&folder, "--columns RecHitEB.chi2 -o new.parquet").fails(2, &["RecHitEB.chi2 cannot be summed"]);
    sum(&folder, "--keep digis -o new.parquet").fails(2, &["digis cannot be summed"]);
    sum(&folder, "--by fill -o new.parquet").fails(2, &["use job, run or lumi"]);
    sum(&folder, "-o new.root").fails(2, &[".parquet or .arrow"]);
}

#[test]
fn runs_of_one_preset_with_another_bunch_spacing_are_merged() {
    let folder = Folder::new();
    for run in [254_833, 254_834] {
        folder.write_runs("events.raw", &[run]);
        assert_eq!(sum(&folder, &format!("--allow-unmatched --by run -o {run}.parquet")).status, 0);
    }
    assert!(!folder.run("sum 254833.parquet 254834.parquet -o both.parquet").succeeds().contains("Warning"));
    let names = Vec::from_iter(folder.open("both.parquet").metadata().configuration.keys().cloned());
    assert_eq!(names, ["run2 (real, 25 ns)", "run2 (real, 50 ns)"]);
}

//! `hitforge pedestals`, and the folder that it writes.

use hitforge_conditions::{Moment, Source, Sources, hcal};

use crate::support::{Folder, Ran};

fn pedestal_run() -> Folder {
    let folder = Folder::empty();
    folder.run("simulate -o sim --events 32 --occupancy pedestal --detectors hcal").succeeds();
    folder
}

fn measure(folder: &Folder, arguments: &str) -> Ran {
    folder.run(&format!("pedestals sim/events.raw --detectors hcal -c sim/conditions {arguments}"))
}

#[test]
fn the_folder_serves_a_job_at_once_and_has_a_status_only_on_request() {
    let folder = pedestal_run();
    let summary = measure(&folder, "-o new/pedestals").succeeds();
    assert!(
        ["HB QIE11", "HO QIE8", "that are dead", "Wrote new/pedestals"]
            .iter()
            .all(|words| summary.contains(words))
    );
    assert!(!summary.contains("ATTENTION") && !summary.contains("Warning"), "{summary}");
    assert!(
        String::from_utf8(folder.read("new/pedestals/flagged.csv"))
            .unwrap()
            .contains(",dead,sent no sound frame\n")
    );
    let listed = || folder.run("conditions list sim/conditions new/pedestals").succeeds();
    assert!(listed().matches("hcal.channel_quality").count() == 1 && !listed().contains("replaced"));

    measure(&folder, "--status -o new/pedestals").succeeds();
    assert_eq!(listed().matches("hcal.channel_quality").count(), 2);
    folder
        .run(
            "reco sim/events.raw --detectors hcal --events 1 -c sim/conditions new/pedestals -o hits.parquet",
        )
        .succeeds();
    let used = folder.open("hits.parquet").metadata().conditions.clone();
    assert!(
        used.iter()
            .any(|own| own.record == "hcal.effective_pedestals" && own.sources().contains("new/pedestals"))
    );
}

#[test]
fn a_folder_that_would_have_no_effect_or_a_wrong_one_is_refused() {
    let folder = pedestal_run();
    measure(&folder, "-o pedestals").succeeds();
    let job = "reco sim/events.raw --detectors hcal --events 1 -o hits.parquet";
    folder
        .run(&format!("{job} -c pedestals sim/conditions"))
        .fails(2, &["pedestals has no effect: the later source sim/conditions replaces"]);

    folder.run("conditions export -c sim/conditions pedestals -o exported").fails(0, &["wrote"]);
    for source in ["pedestals", "exported"] {
        let sources = Sources::open([Source::path(folder.path(source))], false).unwrap();
        let snapshot = sources.at(Moment::run(380_000));
        snapshot.get::<hcal::Pedestals>().unwrap();
        let refusal = snapshot.check_real_event().unwrap_err().to_string();
        assert!(refusal.contains("measured in simulated events, but run 380000 is real"), "{refusal}");
    }
}

#[test]
fn mistakes_are_refused_and_nothing_is_lost() {
    let folder = pedestal_run();
    measure(&folder, "-o pedestals").succeeds();
    let manifests =
        || ["pedestals", "sim/conditions"].map(|name| folder.read(&format!("{name}/conditions.toml")));
    let before = manifests();
    measure(&folder, "--events 31 -o pedestals").fails(1, &["nothing was measured in 31 events", "32"]);
    measure(&folder, "--events 0 -o new").fails(1, &["nothing was measured in 0 events"]);
    measure(&folder, "pedestals -o pedestals").fails(2, &["it is a source"]);
    measure(&folder, "-o sim/conditions").fails(2, &["holds conditions from simulation"]);
    measure(&folder, "-o sim/events.raw").fails(2, &["is a file"]);
    for option in ["--keep digis", "--columns RecHitHF", "--cut RecHitHF.energy>1"] {
        measure(&folder, &format!("{option} -o new")).fails(2, &["leave them out"]);
    }
    folder.run("pedestals sim/events.raw --fill-nominal -o new").fails(1, &["hcal.electronics_map"]);
    folder.write("pedestals/flagged.csv", "my notes");
    measure(&folder, "--status -o pedestals").fails(2, &["flagged.csv"]);
    assert!(manifests() == before && folder.read("pedestals/flagged.csv") == b"my notes");
    assert_eq!(folder.names(), ["pedestals", "sim"]);
}

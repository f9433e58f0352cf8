//! A command replaces only an earlier file of the kind that it writes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{EVENTS, Folder};

const SIMULATE: &str = "simulate --detectors hcal --occupancy empty --events 1 -o own";

/// Each command, with a file that it writes.
const WRITERS: [(&str, &str); 7] = [
    ("extract events.raw --events 1 -o out.raw", "out.raw"),
    ("reco events.raw --detectors ecal -c conditions --events 1 -o out.parquet", "out.parquet"),
    ("reco events.raw --detectors ecal -c conditions --events 1 -o out.arrow", "out.arrow"),
    ("report hits.parquet -o out.html", "out.html"),
    ("compare hits.parquet hits.parquet -o differences.html", "differences.html"),
    (SIMULATE, "own/events.raw"),
    (SIMULATE, "own/truth.parquet"),
];

fn with_hits() -> Folder {
    let folder = Folder::new();
    folder.reco("events.raw --events 1 -o hits.parquet").succeeds();
    fs::create_dir(folder.path("own")).unwrap();
    folder
}

#[track_caller]
fn assert_kept(folder: &Folder, command: &str, name: &str, reason: &str) {
    let before = folder.read(name);
    folder.run(command).fails(2, &[name, reason]);
    assert!(folder.read(name) == before, "{command} changed {name}");
}

#[test]
fn an_empty_file_or_an_earlier_output_is_replaced_unless_it_is_read_only() {
    let folder = with_hits();
    for (command, name) in WRITERS {
        folder.write(name, "");
        folder.run(command).succeeds();
        folder.run(command).succeeds();
        assert!(!folder.read(name).is_empty());
        fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o444)).unwrap();
        assert_kept(&folder, command, name, "is read-only");
        fs::remove_file(folder.path(name)).unwrap();
    }
}

#[test]
fn a_file_of_any_other_kind_is_kept() {
    let folder = with_hits();
    folder.run(SIMULATE).succeeds();
    folder.write_runs("real.raw", &[380_000]);
    let truth = folder.read("own/truth.parquet");
    for (command, name) in WRITERS {
        let other_table = if name == "out.parquet" { truth.clone() } else { folder.read("hits.parquet") };
        for contents in [b"<!DOCTYPE html>\n<p>My notes".to_vec(), folder.read("real.raw"), other_table] {
            folder.write(name, contents);
            assert_kept(&folder, command, name, "exists and is no");
        }
        fs::remove_file(folder.path(name)).unwrap();
    }
}

#[test]
fn an_output_that_is_an_input_is_refused() {
    let folder = Folder::new();
    folder.reco("events.raw --events 1 --keep digis -o digis.parquet").succeeds();
    fs::hard_link(folder.path("digis.parquet"), folder.path("same.parquet")).unwrap();
    let command = "reco digis.parquet --detectors ecal -c conditions -o same.parquet";
    assert_kept(&folder, command, "same.parquet", "is an input");
}

#[test]
fn a_link_stays_a_link_whatever_it_leads_to() {
    let folder = Folder::new();
    for (link, target) in [("later.arrow", "target.arrow"), ("discarded.arrow", "/dev/null")] {
        symlink(target, folder.path(link)).unwrap();
        folder.reco(&format!("events.raw -o {link}")).succeeds();
        assert!(folder.path(link).is_symlink());
    }
    assert_eq!(folder.digest("target.arrow").0, EVENTS);
}

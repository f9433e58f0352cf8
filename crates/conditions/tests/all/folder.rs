//! The conditions folder.

use std::fs;

use hitforge_conditions::ecal::AdcToGev;
use hitforge_conditions::{Kind, Moment, RecordSet, Source, Sources, Table, Validity};

use crate::{Files, assert_says, fixture, show};

const SCALE: &str = "ecal.adc_to_gev";

fn written(files: &Files, barrel: f32) {
    let mut set = RecordSet::new("test");
    set.insert::<AdcToGev>(Table::of_parts([barrel, 0.1]));
    set.write(&files.path("")).unwrap();
}

fn manifest(entries: &[&str]) -> Files {
    let entries: String =
        entries.iter().map(|entry| format!("[[record]]\nname = '{SCALE}'\n{entry}\n")).collect();
    Files::new()
        .with("conditions.toml", format!("format = 1\n{entries}"))
        .with("a", "EB 0.1\nEE 0.1")
        .with("b", "EB 0.2\nEE 0.2")
}

#[test]
fn a_folder_of_format_1_is_read() {
    let kept = Sources::open([Source::path(fixture("format1"))], false).unwrap();
    let origin = Sources::open([Source::path(fixture("global_tag.db.zst"))], false).unwrap();
    let kinds = kept.select(&[]).unwrap();
    assert_eq!((kinds.len(), kept.preset()), (9, Some("run2")));
    for kind in kinds {
        let [kept, origin] = [&kept, &origin].map(|sources| sources.at(Moment::run(1)).arrays(kind).unwrap());
        assert!(kept == origin, "{kind:?}");
    }
}

#[test]
fn a_manifest_written_by_hand_may_name_text_files() {
    let files =
        manifest(&["file = 'a'\nlumis = [[5, 1], [7, 10]]", "file = 'b'\nlumis = [[7, 11], [7, 20]]"]);
    let at = |run, lumi| files.show(&["@"], SCALE, Moment { run, lumi, time: None });
    assert_eq!([at(6, 99), at(7, 10), at(7, 11)], ["EB 0.1; EE 0.1", "EB 0.1; EE 0.1", "EB 0.2; EE 0.2"]);
    assert_says(at(7, 21), "has no interval of validity for run 7, lumi 21");
}

#[test]
fn a_wrong_manifest_is_refused() {
    let message = |files: Files| files.show(&["@"], SCALE, Moment::run(1));
    assert_says(
        message(manifest(&["file = 'a'\nruns = [1, 5]", "file = 'b'\nruns = [5, 9]"])),
        "overlap (runs 1 to 5; runs 5 to 9)",
    );
    assert_says(message(manifest(&["file = 'a'\nruns = [5, 1]"])), "ends before it begins");
    assert_says(message(manifest(&["file = 'a'\nrun = 1"])), "unknown field `run`");
    assert_says(message(manifest(&["file = 'a'\nsha1 = '00'"])), "the file was changed or damaged");
    assert_says(message(Files::new().with("conditions.toml", "format = 2\nnew = 1")), "it has format 2");
}

#[test]
fn writing_again_replaces_our_files_and_no_others() {
    let files = Files::new().with("notes.txt", "mine");
    written(&files, 0.5);
    written(&files, 0.25);
    assert_eq!(files.show(&["@"], SCALE, Moment::run(1)), "EB 0.25; EE 0.1");
    assert_eq!(fs::read_dir(files.path("")).unwrap().count(), 3);
}

#[test]
fn an_export_keeps_intervals_and_gaps_and_applies_patches() {
    let files =
        manifest(&["file = 'a'\nruns = [1, 2]", "file = 'b'\nruns = [5, 6]", "file = 'a'\nruns = [7, 9]"])
            .with("patch", "EE 0.07");
    let sources = files.open(&["@", "ecal.adc_to_gev+=@patch"], false).unwrap();
    let count =
        sources.export(&[Kind::of::<AdcToGev>()], Validity::runs(2..=5), None, &files.path("out")).unwrap();
    let exported = files.open(&["@out"], false).unwrap();
    let rows = [1, 3, 6, 7].map(|run| show(&exported, SCALE, Moment::run(run), &[]).ok());
    assert_eq!(
        (count, rows),
        (2, [Some("EB 0.1; EE 0.07".to_owned()), None, Some("EB 0.2; EE 0.07".to_owned()), None])
    );

    let outside = sources.export(&[Kind::of::<AdcToGev>()], Validity::runs(3..=4), None, &files.path("out"));
    assert_says(outside.unwrap_err(), "ecal.adc_to_gev has no interval of validity in runs 3 to 4");
    assert_eq!(files.show(&["@out"], SCALE, Moment::run(1)), "EB 0.1; EE 0.07");
}

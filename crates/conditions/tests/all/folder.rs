//! The conditions folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use hitforge_conditions::ecal::{AdcToGev, Part, TimeOffset};
use hitforge_conditions::{Kind, Mode, Moment, RecordSet, Source, Sources, Table, Validity};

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

/// The name and contents of each file.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap_or_default())).collect()
}

/// Why an export of nominal time offsets and the given sources to `@` is refused. It must leave every file as it was.
fn refused_export(files: &Files, sources: &[&str]) -> String {
    let before = contents(&files.path(""));
    let sources = files.open(sources, true).unwrap();
    let error =
        sources.export(&[Kind::of::<TimeOffset>()], Validity::ALWAYS, None, &files.path("")).unwrap_err();
    assert!(contents(&files.path("")) == before);
    error.to_string()
}

fn stored_table(files: &Files) -> PathBuf {
    contents(&files.path(""))
        .into_keys()
        .find(|path| path.extension().is_some_and(|end| end == "safetensors"))
        .unwrap()
}

#[test]
fn an_export_replaces_no_source() {
    let files = Files::new();
    written(&files, 0.25);
    let table = format!("{SCALE}={}", stored_table(&files).display());
    let elsewhere = manifest(&[&format!("file = '{}'", stored_table(&files).display())]);
    for source in ["@", "@.", &table, elsewhere.path("").to_str().unwrap()] {
        assert_says(
            refused_export(&files, &[source]),
            "it is a source of these conditions, so it is not replaced",
        );
    }
}

#[test]
fn an_export_replaces_no_manifest_of_the_users() {
    let edited = Files::new();
    written(&edited, 0.25);
    let text = fs::read_to_string(edited.path("conditions.toml")).unwrap();
    let edited = edited.with("conditions.toml", text + "# checked in May\n");
    for files in
        [manifest(&["file = 'a'"]), edited, Files::new().with("conditions.toml", "[other]\nprogram = 1")]
    {
        assert_says(refused_export(&files, &[]), "hitforge did not write it, or it was edited");
    }
}

#[test]
fn an_export_replaces_no_read_only_file() {
    for pick in [stored_table, |files: &Files| files.path("conditions.toml")] {
        let files = Files::new();
        written(&files, 0.25);
        let mut permissions = pick(&files).metadata().unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(pick(&files), permissions).unwrap();
        assert_says(refused_export(&files, &[]), "it is read-only");
    }
}

#[test]
fn a_failed_export_leaves_the_earlier_folder() {
    let files = Files::new().with("broken", "EB x");
    written(&files, 0.25);
    assert_says(refused_export(&files, &["ecal.time_offset=@broken"]), "ecal.time_offset from");
}

#[test]
fn an_export_replaces_the_folder_of_an_earlier_release_but_a_simulation_does_not() {
    let files = Files::new();
    for (path, bytes) in contents(&fixture("format1")) {
        fs::write(files.path("").join(path.file_name().unwrap()), bytes).unwrap();
    }
    assert_says(
        RecordSet::new("simulation").write(&files.path("")).unwrap_err(),
        "it holds conditions from tests/",
    );
    let nominal = Sources::open([], true).unwrap();
    nominal.export(&[Kind::of::<TimeOffset>()], Validity::ALWAYS, None, &files.path("")).unwrap();
    assert_eq!(contents(&files.path("")).len(), 2);
}

#[test]
fn intervals_by_run_and_by_time_are_exported_as_their_grid() {
    let files = manifest(&["file = 'a'\nruns = [1, 2]", "file = 'b'\nruns = [4, 5]"]);
    let mut patch = RecordSet::new("patch");
    for (times, endcap) in [(0..=9, 0.25), (20..=29, 0.5)] {
        patch.insert_during::<AdcToGev>(Validity::times(times), Table::from_iter([(Part::Endcap, endcap)]));
    }
    let sources =
        Sources::open([Source::path(files.path("")), Source::from(patch).with_mode(Mode::Patch)], false)
            .unwrap();
    assert_eq!(
        sources.export(&[Kind::of::<AdcToGev>()], Validity::ALWAYS, None, &files.path("out")).unwrap(),
        4
    );
    let exported = files.open(&["@out"], false).unwrap();
    for (run, time) in (0..7).flat_map(|run| [0, 9, 10, 20, 29, 30].map(|time| (run, time))) {
        let moment = Moment { time: Some(time), ..Moment::run(run) };
        let scale = |sources: &Sources| sources.at(moment).get::<AdcToGev>().ok();
        assert_eq!(scale(&exported), scale(&sources), "{moment}");
    }
}

#[test]
fn each_of_many_intervals_is_found_and_exported() {
    const RUNS: u32 = 20_000;
    let mut set = RecordSet::new("many");
    let offset = |run: u32| Table::of_parts([(run % 7) as f32; 2]);
    (1..=RUNS)
        .rev()
        .for_each(|run| set.insert_during::<TimeOffset>(Validity::runs(2 * run..=2 * run), offset(run)));
    let files = Files::new();
    let sources = Sources::open([set.into()], false).unwrap();
    let count = sources.export(&[Kind::of::<TimeOffset>()], Validity::ALWAYS, None, &files.path("")).unwrap();
    assert_eq!((count, contents(&files.path("")).len()), (RUNS as usize, 8));
    let exported = files.open(&["@"], false).unwrap();
    let read = |run| exported.at(Moment::run(run)).get::<TimeOffset>();
    assert!((1..=RUNS).all(|run| *read(2 * run).unwrap() == offset(run) && read(2 * run + 1).is_err()));
}

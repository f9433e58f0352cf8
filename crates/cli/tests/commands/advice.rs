//! The command words its own advice, and the library names none of its options.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Folder;

fn options_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with('-') && word.ends_with(char::is_alphabetic))
}

fn sources_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources_in(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|end| *end == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

#[test]
fn no_other_crate_names_an_option() {
    let completions = Folder::empty().run("completions bash").succeeds();
    let lists = completions.lines().filter(|line| line.trim_start().starts_with("opts="));
    let options: BTreeSet<_> = lists.flat_map(options_in).collect();
    assert!(options.contains("--threads") && options.contains("-c"), "{options:?}");

    let crates = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
    let others = crates.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("cli"));
    let mut found = Vec::new();
    for path in others.flat_map(|folder| sources_in(&folder.join("src"))) {
        let source = fs::read_to_string(&path).unwrap();
        let code: String =
            source.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
        // In Rust's own expressions, `-c` is a negative number.
        let is_option =
            |word: &&str| options.contains(word) && (word.starts_with("--") || is_quoted(&code, word));
        found.extend(
            options_in(&code).filter(is_option).map(|option| format!("{}: {option}", path.display())),
        );
    }
    assert_eq!(found, [""; 0]);
}

/// Whether `word`, which is a part of `code`, lies within a string.
fn is_quoted(code: &str, word: &str) -> bool {
    let before = &code[..word.as_ptr().addr() - code.as_ptr().addr()];
    before.replace("\\\"", "").replace("'\"'", "").matches('"').count() % 2 == 1
}

#[test]
fn nominal_constants_are_offered_for_the_records_that_have_them() {
    let folder = Folder::new();
    folder.run("conditions show ecal.pedestals").fails(1, &["-c ecal.pedestals=FILE", "--fill-nominal"]);
    let job = "reco events.raw --detectors ecal --preset run3 -o hits.arrow";
    folder.write("scale.txt", "EB 0.04\nEE 0.06\n");
    let job = format!("{job} -c ecal.adc_to_gev=scale.txt");
    folder.run(&job).fails(
        1,
        &["-c RECORD=FILE", "--fill-nominal gives nominal constants for all but ecal.electronics_map"],
    );
    assert!(!folder.run(&format!("{job} --fill-nominal")).err.contains("nominal"));
}

#[test]
fn inputs_that_do_not_suit_the_job_get_its_options() {
    let folder = Folder::new();
    folder.write("tag.db", "SQLite format 3\0");
    folder.reco("tag.db -o again.arrow").fails(1, &["Give conditions with -c"]);

    folder.run("simulate --events 1 --detectors strip --occupancy empty -o own").succeeds();
    folder
        .run("reco own/events.raw -c own/conditions --detectors strip --keep digis -o digis.arrow")
        .succeeds();
    let again = "reco digis.arrow -c own/conditions -o again.arrow";
    folder.run(again).fails(1, &["no DigiEB: make it with --keep digis, or leave ecal out of --detectors"]);
    folder
        .run(&format!("{again} --detectors strip --preset run3-hlt"))
        .fails(1, &["--set strip.chain=\"offline\""]);
}

#[test]
fn a_newcomers_slips_are_told_the_next_step() {
    let folder = Folder::empty();
    folder.run("simulate --events 2 --detectors hcal -o sim").succeeds();
    folder.run("reco -c sim/conditions sim/events.raw -o hits.arrow").fails(2, &["put the inputs before it"]);
    folder.run("reco sim/events.raw -c sim -o hits.arrow").fails(1, &["did you mean sim/conditions?"]);
    let events = folder.read("sim/events.raw");
    folder.write("cut.raw", &events[..events.len() - 8]);
    folder.run("reco cut.raw -c sim/conditions -o hits.arrow").fails(1, &["truncated", "With --salvage"]);
}

#[test]
fn a_job_without_conditions_is_told_a_command() {
    let folder = Folder::new();
    for (run, name) in [(160_957, "106X_dataRun2_v37"), (380_000, "140X_dataRun3_v20"), (1, "GLOBAL_TAG")] {
        folder.write_runs("run.raw", &[run]);
        let line =
            format!("error: no conditions were given. Try: hitforge reco INPUT -c {name} -o hits.parquet\n");
        for job in ["reco run.raw -o hits.arrow", "reco run.raw --preset run3 -o hits.arrow"] {
            let ran = folder.run(job);
            assert_eq!((ran.status, &ran.err), (1, &line), "{job}");
        }
    }
}

//! `hitforge compare`.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use hitforge::table::read_ids;
use serde_json::{Value, json};

use crate::edit::Edit;
use crate::support::{EVENTS, Folder};

/// A folder with `a.parquet`, and its events.
fn reconstructed() -> (Folder, Edit) {
    let folder = Folder::new();
    folder.reco("events.raw --keep digis,uncalibrated -o a.parquet").succeeds();
    let edit = Edit::open(&folder, "a.parquet");
    (folder, edit)
}

/// What `compare` says as JSON, which must agree with its exit status.
fn compare(folder: &Folder, arguments: &str) -> Value {
    let ran = folder.run(&format!("compare {arguments} --json"));
    let found: Value = serde_json::from_str(&ran.out).expect(&ran.err);
    assert_eq!(ran.status, if found["same"] == true { 0 } else { 1 });
    found
}

/// The rows that differ, that only A has, and that only B has, in all collections.
fn totals(found: &Value) -> [u64; 3] {
    let collections = || found["collections"].as_object().unwrap().values();
    ["/differing", "/only/0", "/only/1"]
        .map(|count| collections().map(|own| own.pointer(count).unwrap().as_u64().unwrap()).sum())
}

fn place(edit: &Edit, event: usize, collection: &str, row: usize) -> String {
    let det_id = edit.rows(event, collection)["detId"].as_primitive::<UInt32Type>().value(row);
    format!("event {}, detId {det_id} (E", read_ids(&edit.events[event]).unwrap()[0])
}

#[test]
fn the_format_and_the_order_of_events_do_not_count() {
    let (folder, mut edit) = reconstructed();
    folder.reco("events.raw --keep digis,uncalibrated --threads 1 --batch-size 0 -o b.arrow").succeeds();
    let printed = folder.run("compare a.parquet b.arrow").succeeds();
    assert!(printed.ends_with("The same, bit for bit.\n"), "{printed}");

    let hits: usize = (0..edit.events.len()).map(|event| edit.rows(event, "RecHitEB").column(0).len()).sum();
    edit.events.reverse();
    edit.events.swap(1, 4);
    edit.save(&folder, "shuffled.arrow");
    for files in ["a.parquet shuffled.arrow", "shuffled.arrow a.parquet --threads 3"] {
        let found = compare(&folder, files);
        assert_eq!((&found["same"], &found["events"]), (&json!(true), &json!(EVENTS)));
        assert_eq!(found["collections"]["RecHitEB"]["matched"], hits);
    }
}

#[test]
fn one_changed_bit_is_found_unless_it_is_tolerated() {
    let (folder, mut edit) = reconstructed();
    edit.change_energies(3, "RecHitEE", |all| all[17] = f32::from_bits(all[17].to_bits() ^ 1));
    edit.save(&folder, "b.arrow");
    let found = compare(&folder, "a.parquet b.arrow");
    assert_eq!((&found["same"], totals(&found)), (&json!(false), [1, 0, 0]));
    let fields = found["collections"]["RecHitEE"]["fields"].as_object().unwrap();
    assert_eq!(Vec::from_iter(fields.keys()), ["energy"]);
    let there = place(&edit, 3, "RecHitEE", 17);
    assert!(fields["energy"]["largest"]["place"].as_str().unwrap().starts_with(&there));
    assert!(folder.run("compare a.parquet b.arrow").out.contains(&there));

    for (options, same) in [
        ("--atol 1e-4", true),
        ("--rtol RecHitEE.energy=1e-6 --atol 1e-40", true),
        ("--rtol 1e-9", false),
        ("--atol time=1,RecHitEB=1", false),
        ("--atol 1 --atol energy=0", false),
        ("--ignore energy", true),
        ("--ignore RecHitEE", true),
        ("--ignore RecHitEB.energy", false),
    ] {
        assert_eq!(compare(&folder, &format!("a.parquet b.arrow {options}"))["same"], same, "{options}");
    }
    folder.run("compare a.parquet b.arrow --atol enrgy=1").fails(2, &["enrgy"]);
    folder.run("compare a.parquet b.arrow --atol=-1").fails(2, &["not negative"]);
}

#[test]
fn no_tolerance_covers_what_is_not_finite() {
    let (folder, mut edit) = reconstructed();
    edit.change_energies(0, "RecHitEB", |all| all[..2].copy_from_slice(&[f32::NAN, f32::INFINITY]));
    edit.save(&folder, "b.arrow");
    assert_eq!(totals(&compare(&folder, "a.parquet b.arrow --rtol 10 -o page.html")), [2, 0, 0]);
    assert_eq!(compare(&folder, "b.arrow b.arrow")["same"], true);
}

#[test]
fn one_missing_hit_is_found_and_shifts_no_other() {
    let (folder, mut edit) = reconstructed();
    let there = place(&edit, 2, "RecHitEB", 0);
    edit.drop_first_row(2, "RecHitEB");
    edit.save(&folder, "b.arrow");
    let found = compare(&folder, "a.parquet b.arrow");
    assert_eq!((&found["same"], totals(&found)), (&json!(false), [0, 1, 0]));
    assert!(found["collections"]["RecHitEB"]["first_only"][0].as_str().unwrap().starts_with(&there));
    assert_eq!(totals(&compare(&folder, "b.arrow a.parquet")), [0, 0, 1]);
}

#[test]
fn the_page_and_the_threads_change_no_finding() {
    let folder = Folder::new();
    folder.run("simulate --detectors ecal --events 6 --seed 2 -o other").succeeds();
    folder.reco("events.raw --keep digis -o a.parquet").succeeds();
    folder
        .run("reco other/events.raw --detectors ecal -c other/conditions --keep digis -o b.arrow")
        .succeeds();
    let found = compare(&folder, "a.parquet b.arrow --threads 1");
    assert!(totals(&found).iter().all(|&rows| rows > 1000), "{found}");
    assert_eq!(found, compare(&folder, "a.parquet b.arrow --threads 3 -o page.html"));
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    for plot in ["EB: rows that differ", "EB: rows only in B", "EB: mean change of energy", "DigiEB.samples"]
    {
        assert!(page.contains(&format!("<figcaption>{plot}")), "{plot}");
    }
}

#[test]
fn one_missing_or_repeated_event_is_found() {
    let (folder, mut edit) = reconstructed();
    let (missing, repeated) = (edit.events.remove(1), edit.events[3].clone());
    let only = |event| json!({"count": 1, "first": [read_ids(event).unwrap()[0].to_string()]});
    edit.save(&folder, "b.arrow");
    let found = compare(&folder, "a.parquet b.arrow");
    assert_eq!((&found["same"], totals(&found)), (&json!(false), [0, 0, 0]));
    assert_eq!(found["only_events"], json!([only(&missing), {"count": 0, "first": []}]));

    edit.events.push(repeated.clone());
    edit.save(&folder, "b.arrow");
    assert_eq!(
        compare(&folder, "a.parquet b.arrow")["only_events"],
        json!([only(&missing), only(&repeated)])
    );
}

#[test]
fn other_settings_conditions_and_columns_are_named() {
    let (folder, mut edit) = reconstructed();
    folder.reco("events.raw --set ecal.time.method=cross-correlation -o b.parquet").succeeds();
    let found = compare(&folder, "a.parquet b.parquet");
    let method = json!({"name": "ecal.time.method", "values": ["\"ratio\"", "\"cross-correlation\""]});
    assert_eq!(
        found["configuration"],
        json!([{"name": "--keep", "values": ["digis,uncalibrated", "none"]}, method])
    );
    assert!(found["only_columns"][0].as_array().unwrap().contains(&json!("DigiEB")));
    let fields = &found["collections"]["RecHitEB"]["fields"];
    assert!(fields["time"]["differing"].as_u64().unwrap() > 1000 && fields["energy"].is_null());

    edit.metadata.conditions[0].origins[0].source = "moved".into();
    edit.metadata.conditions[1].origins[0].sha1 = "0".repeat(40);
    edit.save(&folder, "c.arrow");
    let found = compare(&folder, "a.parquet c.arrow");
    assert_eq!((&found["same"], found["conditions"].as_array().unwrap().len()), (&json!(true), 1));
    assert_eq!(found["conditions"][0]["name"], edit.metadata.conditions[1].record);
}

//! `hitforge extract` of RAW data.

use crate::support::{EVENTS, Folder};

#[test]
fn the_chosen_events_give_the_same_hits() {
    let folder = Folder::new();
    let summary =
        folder.run("extract events.raw --skip 1 --events 3 --feds ecal --threads 2 -o some.raw").succeeds();
    assert!(summary.contains("Events: 3; FEDs: 55 (601-654, 1024)"), "{summary}");
    folder.reco("some.raw -o found.parquet").succeeds();
    folder.reco("events.raw --skip 1 --events 3 -o expected.parquet").succeeds();
    assert_eq!(folder.digest("found.parquet"), folder.digest("expected.parquet"));
    let summary =
        folder.run("extract some.raw --feds 610,612-613 --feds 620 --pick 1:1:2,1:1:9 -o few.FRD").succeeds();
    assert!(summary.contains("FEDs: 5 (610, 612-613, 620, 1024)"), "{summary}");
    assert!(summary.contains("1 of the picked events were not found"), "{summary}");
}

#[test]
fn mistakes_write_nothing() {
    let folder = Folder::new();
    folder.write("precious.raw", folder.read("events.raw"));
    folder.run("extract events.raw -o precious.raw").fails(2, &["is no earlier extraction"]);
    folder.run("extract events.raw -o events.raw").fails(2, &["is an input"]);
    folder.run("extract events.raw -o some.txt").fails(2, &["must end in", ".raw"]);
    folder.run("extract events.raw --feds 654-601 -o some.raw").fails(2, &["\"654-601\" names no FED"]);
    folder
        .run("extract events.raw --feds strip -o some.raw")
        .fails(2, &["no event has any of the FEDs 50-489"]);
    assert_eq!(folder.names(), ["conditions", "events.raw", "precious.raw"]);
}

#[test]
fn a_damaged_event_is_never_given_a_sound_checksum() {
    let folder = Folder::new();
    let mut bytes = folder.read("events.raw");
    bytes[1000] ^= 1;
    folder.write("damaged.raw", bytes);
    folder.run("extract damaged.raw -o some.raw").fails(1, &["wrong CRC-32C checksum"]);
    assert!(!folder.path("some.raw").exists());
    let summary = folder.run("extract damaged.raw --salvage -o some.raw").succeeds();
    assert!(
        summary.starts_with("ATTENTION") && summary.contains(&format!("Events: {}", EVENTS - 1)),
        "{summary}"
    );
}

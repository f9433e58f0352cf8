//! `hitforge conditions export` to the files that CMSSW takes.

use crate::support::Folder;

#[test]
fn a_database_gives_the_hits_of_its_sources_and_says_what_it_lacks() {
    let folder = Folder::new();
    let ran = folder.run("conditions export -c conditions -o new.db");
    let parts = [
        "wrote EcalPedestals_hitforge (EcalPedestalsRcd, 1 interval) to new.db",
        "left out",
        "ecal.electronics_map",
    ];
    ran.fails(0, &parts);
    assert!(folder.read("new.db").starts_with(b"SQLite format 3"));
    folder.reco("events.raw --events 2 -o expected.parquet").succeeds();
    folder
        .run("reco events.raw --events 2 --detectors ecal -c conditions new.db -o found.parquet")
        .succeeds();
    assert_eq!(folder.digest("found.parquet"), folder.digest("expected.parquet"));
}

#[test]
fn mistakes_write_nothing() {
    let folder = Folder::new();
    let export =
        |more: &str| folder.run(&format!("conditions export --only ecal.adc_to_gev -c conditions {more}"));
    export("-o folder.db/").fails(0, &["wrote 1 tables"]);
    export("-o folder.db").fails(2, &["folder.db is a folder"]);
    export("-o new.db --preset run2").fails(2, &["only a folder can name a preset"]);
    export("-o new.txt").fails(1, &["cannot be written to a .txt file"]);
    export("-o new.db --from-run 5 --to-run 4").fails(1, &["the range ends before it begins"]);
    export("-o own.xml").fails(0, &[]);
    export("ecal.adc_to_gev=own.xml -o own.xml").fails(2, &["is an input"]);
    assert_eq!(folder.names(), ["conditions", "events.raw", "folder.db", "own.xml"]);
}

#[test]
fn only_an_earlier_export_is_replaced() {
    let folder = Folder::empty();
    let outputs =
        [("ecal.adc_to_gev", "a.db"), ("ecal.adc_to_gev", "a.xml"), ("hcal.sipm_characteristics", "a.txt")];
    for (record, name) in outputs {
        let command = format!("conditions export --fill-nominal --only {record} -o {name}");
        folder.run(&command).fails(0, &["wrote", "nominal"]);
        folder.run(&command).fails(0, &["wrote"]);
        // As another program would have written it.
        let mut bytes = folder.read(name);
        while let Some(at) = bytes.windows(8).position(|word| word == b"hitforge") {
            bytes[at..at + 8].copy_from_slice(b"somebody");
        }
        folder.write(name, &bytes);
        folder.run(&command).fails(2, &["is no earlier export"]);
        assert!(folder.read(name) == bytes);
    }
}

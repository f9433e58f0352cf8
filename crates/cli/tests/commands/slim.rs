//! `--columns` and `--cut`, and what the other commands make of their files.

use crate::support::Folder;

#[test]
fn mistakes_in_columns_and_cuts_are_named_and_nothing_is_written() {
    let folder = Folder::new();
    for (options, words) in [
        ("--columns RecHitEB.enrgy", "did you mean RecHitEB.energy?"),
        ("--columns rechitee", "did you mean RecHitEE?"),
        ("--columns energy", "did you mean RecHitEB.energy?"),
        ("--columns SiStripCluster.eta", "there is no column"),
        ("--columns run", "name no collection"),
        ("--columns RecHitHF", "the detector hcal, which the job leaves out"),
        ("--columns RecHitEB --keep digis", "keeping digis has no effect"),
        ("--cut RecHitEB.energy", "A shell needs the quotes"),
        ("--cut RecHitEB.energy=1", "is no cut"),
        ("--cut RecHitEB>1", "is no cut"),
        ("--cut RecHitEB.energy>0,5", "is no cut"),
        ("--cut RecHitEB.energy>nan", "must be finite"),
        ("--cut 1<RecHitEB.energy<2", "a cut of its own"),
        ("--cut RecHitEB.Energy>1", "did you mean RecHitEB.energy?"),
        ("--cut DigiEB.samples>1 --keep digis", "several values"),
        ("--cut DigiEB.ieta>1", "has no effect"),
        ("--cut RecHitEE.energy>1 --columns RecHitEB", "has no effect"),
    ] {
        folder.reco(&format!("events.raw -o slim.parquet {options}")).fails(2, &[words]);
    }
    folder
        .run("reco events.raw -c conditions -o slim.parquet --columns SiStripCluster.trueCluster")
        .fails(2, &["candidates"]);
    assert_eq!(folder.names(), ["conditions", "events.raw"]);
}

#[test]
fn the_metadata_has_the_choice_and_report_and_compare_take_the_file() {
    let folder = Folder::new();
    folder.reco("events.raw -o whole.parquet").succeeds();
    let options = "--columns RecHitEB.eta,event,RecHitEB.energy,RecHitEB.detId --cut RecHitEB.energy>.10";
    folder.run(&format!("reco events.raw -c conditions -o slim.parquet {options}")).succeeds();
    let metadata = folder.open("slim.parquet").metadata().clone();
    assert_eq!(metadata.columns, ["RecHitEB.detId", "RecHitEB.energy", "RecHitEB.eta"]);
    assert_eq!(metadata.cuts, ["RecHitEB.energy>0.1"]);
    assert_eq!(metadata.detectors, ["ecal"]);

    folder.run("report slim.parquet -o slim.html").succeeds();
    let page = String::from_utf8(folder.read("slim.html")).unwrap();
    assert!(
        page.contains("EB: mean energy")
            && page.contains("pass RecHitEB.energy&gt;0.1")
            && !page.contains("mean time")
    );
    let compared = folder.run("compare whole.parquet slim.parquet");
    assert!(compared.status == 1 && compared.out.contains("RecHitEB.energy>0.1"), "{}", compared.out);

    let without_ids = "--columns RecHitEB.energy,RecHitEE.time,UncalibEB.chi2,DigiEB.ieta";
    folder.reco(&format!("events.raw -o bare.arrow {without_ids}")).succeeds();
    folder.run("report bare.arrow -o bare.html").succeeds();
    let page = String::from_utf8(folder.read("bare.html")).unwrap();
    assert!(page.contains("EB: energy") && page.contains("EE: time") && !page.contains("EB: occupancy"));
    let compared: serde_json::Value =
        serde_json::from_str(&folder.run("compare whole.parquet bare.arrow --json").out).unwrap();
    let barrel = &compared["collections"]["RecHitEB"];
    assert!(
        barrel["matched"].as_u64() > Some(0)
            && barrel["differing"] == 0
            && barrel["only"] == serde_json::json!([0, 0])
    );
}

#[test]
fn digis_that_were_cut_are_no_input() {
    let folder = Folder::new();
    folder.reco("events.raw --keep digis --cut DigiEB.ieta>0 -o digis.arrow").succeeds();
    folder.reco("digis.arrow -o hits.arrow").fails(1, &["only the digis that passed `DigiEB.ieta>0`"]);
}

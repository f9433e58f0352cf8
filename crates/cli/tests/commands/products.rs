//! `extract`, `compare`, `report` and `reco` on EDM files with CMSSW's products.

use std::os::unix::fs::symlink;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use hitforge::table::read_ids;
use hitforge_kernels::ecal::flags::rechit;
use serde_json::Value;

use crate::edit::Edit;
use crate::support::{Folder, products};

fn folder() -> Folder {
    let folder = Folder::new();
    for (name, fixture) in [
        ("RECO.root", "unsplit_uncompressed.root"),
        ("split.root", "fully_split_zstd.root"),
        ("AOD.root", "aod.root"),
        ("old.root", "aod_of_run1.root"),
        ("phi.root", "phi_symmetry.root"),
    ] {
        symlink(products(fixture), folder.path(name)).unwrap();
    }
    folder
}

/// The products of `RECO.root`, as if hitforge had made them.
fn as_ours(folder: &Folder) -> Edit {
    folder.run("extract RECO.root -o cmssw.arrow").succeeds();
    let mut edit = Edit::open(folder, "cmssw.arrow");
    edit.metadata.extracted.clear();
    edit
}

/// The exit status of `compare`, and its table's line for a collection.
fn judge(folder: &Folder, arguments: &str, collection: &str) -> (i32, Value) {
    let ran = folder.run(&format!("compare {arguments} --json"));
    let found: Value = serde_json::from_str(&ran.out).expect(&ran.err);
    let lines = found["cmssw"]["collections"].as_array().unwrap();
    (ran.status, lines.iter().find(|line| line["name"] == collection).unwrap().clone())
}

#[test]
fn extracted_products_are_an_output() {
    let folder = folder();
    let summary = folder.run("extract RECO.root -o a.parquet").succeeds();
    assert!(summary.contains("6  ecalRecHit:EcalRecHitsEB:RECO\n"), "{summary}");
    assert!(summary.contains("\nNot taken: hbhereco::RECO, "), "{summary}");
    folder.run("extract split.root --threads 1 -o b.arrow").succeeds();
    for files in ["a.parquet b.arrow", "a.parquet split.root", "RECO.root split.root"] {
        assert!(folder.run(&format!("compare {files}")).succeeds().ends_with("The same, bit for bit.\n"));
    }

    let hits = Edit::open(&folder, "a.parquet").rows(1, "RecHitEB");
    let first = |field: &str| hits[field].as_primitive::<Float32Type>().value(0);
    assert_eq!(["energy", "chi2", "energyError"].map(first), [1.25, 64.0, 0.25]);
    assert!(hits.column_by_name("quality").is_none());

    for input in ["a.parquet", "RECO.root", "old.root"] {
        folder.run(&format!("report {input} -o report.html")).succeeds();
        assert!(String::from_utf8(folder.read("report.html")).unwrap().contains("by CMSSW_13_0_3"));
    }
}

#[test]
fn extract_takes_the_chosen_events_and_products() {
    let folder = folder();
    let options = "--skip 3 --events 2 --product reducedEcalRecHitsEB";
    let summary = folder.run(&format!("extract RECO.root {options} -o some.arrow")).succeeds();
    assert!(summary.contains("1  reducedEcalRecHitsEB::RECO (a subset)\n"), "{summary}");
    let events = Edit::open(&folder, "some.arrow").events;
    assert_eq!(Vec::from_iter(events.iter().map(|own| read_ids(own).unwrap()[0].event)), [103, 104]);

    let summary = folder.run("extract RECO.root split.root -o twice.arrow").succeeds();
    assert!(summary.contains("6 of the real events came again"), "{summary}");
    assert_eq!(folder.digest("twice.arrow").0, 6);
}

#[test]
fn mistakes_are_refused_and_write_nothing() {
    let folder = folder();
    folder.run("extract AOD.root -o aod.arrow").succeeds();
    folder.write("cut.root", &folder.read("RECO.root")[..30_000]);
    let before = folder.names();
    for (arguments, status, words) in [
        ("extract RECO.root --product hits -o x.arrow", 1, &["ecalRecHit:EcalRecHitsEB", "--product"][..]),
        ("extract RECO.root -o x.txt", 2, &[".parquet"]),
        ("extract events.raw -o x.arrow", 1, &["events.raw", "no EDM file"]),
        ("extract cut.root -o x.arrow", 1, &["cut.root", "truncated"]),
        ("extract RECO.root --raw-label source -o x.arrow", 2, &["RAW collection"]),
        ("reco AOD.root --from-digis --fill-nominal -o x.arrow", 1, &["no standard digis", "selectDigi"]),
        ("reco aod.arrow --fill-nominal -o x.arrow", 1, &["DigiEB"]),
        ("reco aod.arrow --product ecalDigis --fill-nominal -o x.arrow", 2, &["EDM file"]),
        ("compare aod.arrow aod.arrow --product ecalDigis", 2, &["EDM file"]),
    ] {
        folder.run(arguments).fails(status, words);
    }
    assert_eq!(folder.names(), before);
}

#[test]
fn files_with_other_products_are_not_joined() {
    let folder = folder();
    let ran = folder.run("extract AOD.root RECO.root -o x.arrow");
    ran.fails(1, &["RECO.root has other collections or fields than", "AOD.root"]);
}

#[test]
fn salvage_loses_only_the_events_of_a_damaged_basket() {
    let folder = folder();
    let mut bytes = std::fs::read(products("split_lzma.root")).unwrap();
    let name = b"HORecHitsSorted_horeco__RECO.obj";
    let basket = (0..bytes.len()).find(|&at| bytes[at..].starts_with(name)).unwrap();
    bytes[basket + 150] ^= 0x10;
    folder.write("damaged.root", bytes);
    folder.run("extract damaged.root -o x.arrow").fails(1, &["damaged.root, entry 0", "horeco::RECO"]);

    let summary = folder.run("extract damaged.root --salvage -o x.arrow").succeeds();
    assert!(summary.starts_with("ATTENTION") && summary.contains("Events lost: 4"), "{summary}");
    assert_eq!((folder.digest("x.arrow").0, folder.open("x.arrow").metadata().lost.len()), (2, 1));
}

#[test]
fn against_cmssw_rounding_is_tolerated_and_more_is_not() {
    let folder = folder();
    let mut edit = as_ours(&folder);
    edit.events.reverse();
    edit.change_energies(0, "RecHitHBHE", |all| all[1] *= 1.0005);
    edit.save(&folder, "close.arrow");
    let printed = folder.run("compare close.arrow RECO.root").succeeds();
    let table = printed.split_once("They agree.").unwrap().1;
    assert!(table.contains("against CMSSW_13_0_3") && table.ends_with("|\n"), "{printed}");
    assert!(table.contains("0.001 + 0.1%") && !table.contains(".root"), "{printed}");
    assert_eq!(judge(&folder, "close.arrow RECO.root --rtol energy=1e-4", "RecHitHBHE").0, 1);

    edit.change_energies(0, "RecHitHBHE", |all| all[1] *= 1.005);
    edit.save(&folder, "far.arrow");
    for files in ["far.arrow RECO.root", "RECO.root far.arrow", "far.arrow cmssw.arrow"] {
        let (status, line) = judge(&folder, files, "RecHitHBHE");
        assert_eq!((status, &line["outside"], &line["agrees"]), (1, &1.into(), &false.into()));
    }
    assert_eq!(judge(&folder, "far.arrow RECO.root --rtol 0.01", "RecHitHBHE").0, 0);
}

#[test]
fn only_a_subset_may_lack_hits() {
    let folder = folder();
    let mut edit = as_ours(&folder);
    edit.save(&folder, "all.arrow");
    // These files have no selective-readout flags of the endcaps.
    for input in ["AOD.root", "old.root"] {
        let (status, line) = judge(&folder, &format!("all.arrow {input} --ignore EcalSrFlag"), "RecHitEB");
        assert_eq!((status, &line["matched"], &line["only_in_hitforge"]), (0, &4.into(), &2.into()));
    }
    assert_eq!(judge(&folder, "all.arrow RECO.root --product hbhereco::RECO", "RecHitHBHE").0, 1);

    edit.drop_first_row(2, "RecHitEB");
    edit.save(&folder, "fewer.arrow");
    let (status, line) = judge(&folder, "fewer.arrow AOD.root --ignore EcalSrFlag", "RecHitEB");
    assert_eq!((status, &line["only_in_cmssw"]), (1, &1.into()));
}

#[test]
fn the_deliberate_differences_of_dead_crystals_do_not_count() {
    let folder = folder();
    let mut ours = as_ours(&folder);
    let mut theirs = Edit::open(&folder, "cmssw.arrow");
    for (flags, status) in [(rechit::DEAD, 0), (rechit::GOOD, 1)] {
        for (edit, extra) in [(&mut ours, 0), (&mut theirs, 10)] {
            edit.change::<UInt32Type>(1, "RecHitEB", "flags", |all| all[0] = flags);
            edit.change::<UInt32Type>(1, "RecHitEB", "extra", |all| all[0] = extra);
        }
        ours.save(&folder, "ours.arrow");
        theirs.save(&folder, "theirs.arrow");
        assert_eq!(judge(&folder, "ours.arrow theirs.arrow", "RecHitEB").0, status);

        let mut fewer = Edit::open(&folder, "theirs.arrow");
        fewer.drop_first_row(1, "RecHitEB");
        fewer.save(&folder, "fewer.arrow");
        assert_eq!(judge(&folder, "ours.arrow fewer.arrow", "RecHitEB").0, status);
    }
}

#[test]
fn a_few_fits_may_end_elsewhere_but_not_far() {
    let folder = folder();
    folder.reco("events.raw --columns RecHitEB.detId,RecHitEB.energy -o ours.arrow").succeeds();
    folder.run("extract RECO.root -o cmssw.arrow").succeeds();
    let ours = Edit::open(&folder, "ours.arrow");
    let hits: usize = (0..ours.events.len()).map(|own| ours.rows(own, "RecHitEB").column(0).len()).sum();
    for (moved, gev, status) in [(hits / 1000, 0.04, 0), (hits / 1000 + 1, 0.04, 1), (1, 1.0, 1)] {
        let mut theirs = Edit::open(&folder, "ours.arrow");
        theirs.metadata.extracted = folder.open("cmssw.arrow").metadata().extracted.clone();
        let shift = |all: &mut [f32]| {
            all.iter_mut().filter(|energy| **energy < 10.0).take(moved).for_each(|energy| *energy += gev);
        };
        theirs.change_energies(0, "RecHitEB", shift);
        theirs.save(&folder, "theirs.arrow");
        let (found, line) = judge(&folder, "ours.arrow theirs.arrow", "RecHitEB");
        assert_eq!((found, &line["outside"]), (status, &moved.into()));
    }
}

#[test]
fn files_with_nothing_in_common_do_not_agree() {
    let folder = folder();
    folder.reco("events.raw --events 1 -o other.arrow").succeeds();
    folder.run("compare other.arrow RECO.root").fails(1, &["no event in common"]);
    folder.run("compare other.arrow phi.root").fails(1, &["no collection in common"]);

    let mut edit = as_ours(&folder);
    edit.events.truncate(1);
    edit.save(&folder, "empty.arrow");
    folder.run("compare empty.arrow AOD.root").fails(1, &["no hit, cluster or digi in common"]);
}

#[test]
fn a_stream_of_digis_is_reconstructed() {
    let folder = folder();
    let reco = |arguments: &str| {
        let options = "--detectors ecal -c conditions --allow-unmatched --columns RecHitEB,RecHitEE";
        folder.run(&format!("reco {arguments} {options}")).succeeds()
    };
    let summary = reco("phi.root -o phi.arrow");
    assert!(summary.contains("CMSSW's digis: hltEcalPhiSymFilter:phiSymEcalDigisEB:HLT"), "{summary}");
    let hits = Edit::open(&folder, "phi.arrow").rows(5, "RecHitEB");
    let energies = hits["energy"].as_primitive::<Float32Type>().values();
    assert!(energies.len() == 2 && energies.iter().all(|&energy| energy > 1.0), "{energies:?}");

    folder.run("extract phi.root -o digis.parquet").succeeds();
    reco("digis.parquet -o again.arrow");
    assert_eq!(folder.digest("again.arrow"), folder.digest("phi.arrow"));
}

#[test]
fn the_raw_data_of_an_extra_fed_come_before_digis() {
    let folder = folder();
    let job = "reco phi.root --detectors hcal --keep digis -o phi.arrow";
    assert!(folder.run(job).succeeds().contains("no event has data of hcal"));
    let summary = folder.run(&format!("{job} --set hcal.extra_feds=[1404]")).succeeds();
    assert!(summary.contains("hcal FedFraming, 6 in 6 events; FED 1404"), "{summary}");
}

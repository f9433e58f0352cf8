//! The products that CMSSW 7_4 stored: read, compared with ours, and reconstructed.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, StructArray};
use arrow_ipc::writer::FileWriter;
use hitforge::job::Extraction;
use hitforge::{Device, Job, Metadata};
use hitforge_kernels::hcal::HcalId;
use hitforge_raw::Input;
use hitforge_report::compare::{self, Comparison, Tolerances};
use serde_json::{Value, json};
use tempfile::TempPath;

use crate::cmssw74::{ByChannel, FOLDER, csv, events_of, field, unpacking_job};
use crate::support::data;
use crate::support::table::Table;
use crate::{releases_ecal, releases_hcal, releases_strip};

crate::tests! {
    device: [hits_from_the_digis_equal_those_from_raw],
    host: [
        extracted_digis_equal_the_tables,
        extracted_hits_and_clusters_equal_the_tables,
        compare_finds_our_digis_in_cmssw,
        compare_counts_the_ecal_hits_that_agree,
    ],
}

const ECAL_HITS: [&str; 2] = ["RecHitEB", "RecHitEE"];

fn temporary(suffix: &str) -> TempPath {
    tempfile::Builder::new().suffix(suffix).tempfile().unwrap().into_temp_path()
}

/// The events of `hitforge extract`, each as a table of one row.
fn extract(name: &str) -> Vec<Table> {
    let output = temporary(".parquet");
    let inputs = Input::resolve([data(&format!("{FOLDER}/{name}"))]).unwrap();
    Extraction::new(inputs).write(&output, |_| ControlFlow::Continue(())).unwrap();
    let table = Table::open(&output).0;
    (0..table.num_rows()).map(|row| Table(table.slice(row, 1))).collect()
}

fn extracted_digis_equal_the_tables() {
    let events = extract("step2.root");
    releases_ecal::assert_digis(&events);
    releases_ecal::assert_readout_flags(&events);
    releases_ecal::assert_primitives(&events);
    releases_strip::assert_digis(&events);
    releases_hcal::assert_digis(&Vec::from_iter(events.into_iter().map(|own| (own.get("event", 0), own))));
}

fn extracted_hits_and_clusters_equal_the_tables() {
    let events = extract("step3.root");
    let mut hits = csv("ecal_rechits");
    hits.sort();
    for (place, name) in ["energy", "time", "flags", "extra"].into_iter().enumerate() {
        let parse = |text: &str| match name {
            "energy" | "time" => f64::from(text.parse::<f32>().unwrap()),
            _ => text.parse().unwrap(),
        };
        let expected = Vec::from_iter(hits.iter().map(|(key, fields)| (*key, parse(&fields[place]))));
        assert!(field::<f64>(&events, &ECAL_HITS, name) == expected, "{name}");
    }

    let cluster = |(key, fields): (_, Vec<String>)| {
        let amplitudes = Vec::from_iter(fields[1].split(' ').map(|adc| adc.parse::<u8>().unwrap()));
        (key, fields[0].parse::<u16>().unwrap(), amplitudes)
    };
    let mut clusters = Vec::from_iter(csv("strip_clusters").into_iter().map(cluster));
    clusters.sort();
    let strips = field(&events, &["SiStripCluster"], "firstStrip").into_iter();
    let found = strips.zip(field(&events, &["SiStripCluster"], "adcs"));
    assert!(Vec::from_iter(found.map(|((key, strip), (_, adcs))| (key, strip, adcs))) == clusters);

    // CMSSW has a hit for each of HCAL's digis, under an id in the old packing.
    let cell = |((event, id), _)| (event, HcalId::from_raw(id).unwrap().raw());
    let cells = BTreeSet::from_iter(csv("hcal_digis").into_iter().map(cell));
    let found = field::<f32>(&events, &["RecHitHBHE", "RecHitHF", "RecHitHO"], "energy");
    assert!(found.len() == cells.len() && found.iter().all(|(key, _)| cells.contains(key)));
    println!("{} ECAL hits, {} HCAL hits, {} clusters", hits.len(), cells.len(), clusters.len());
}

fn hits_from_the_digis_equal_those_from_raw(device: &Device) {
    let job = unpacking_job(device);
    let from_raw = events_of(&job);
    let from_digis = events_of(&Job { from_digis: true, ..job });
    assert_eq!(from_digis.len(), from_raw.len());
    for name in ["RecHitEB", "RecHitEE", "RecHitHBHE", "RecHitHF", "RecHitHO", "SiStripCluster"] {
        assert!(!field::<u32>(&from_raw, &[name], "detId").is_empty());
        assert!(from_raw.iter().zip(&from_digis).all(|(raw, digis)| *raw.0[name] == *digis.0[name]));
    }
}

/// What `hitforge compare --json` says of an output and one of CMSSW's files.
fn compare(ours: &Path, name: &str, absolute: &[&str]) -> Value {
    let [a, b] = compare::open([ours, &data(&format!("{FOLDER}/{name}"))], Vec::new()).unwrap();
    let mut comparison = Comparison::new(&a, &b);
    let absolute = absolute.iter().map(|limit| limit.parse().unwrap()).collect();
    comparison.tolerances = Tolerances { absolute, ..Tolerances::default() };
    json!(comparison.run(|_| ControlFlow::Continue(())).unwrap())
}

fn compare_finds_our_digis_in_cmssw() {
    let output = temporary(".arrow");
    unpacking_job(&Device::cpu()).write(&output, |_| ControlFlow::Continue(())).unwrap();
    let found = compare(&output, "step2.root", &[]);
    let lines = found["cmssw"]["collections"].as_array().unwrap();
    assert_eq!(lines.len(), 8);
    for line in lines {
        assert!(
            line["matched"] != 0 && line["only_in_hitforge"] == 0 && line["only_in_cmssw"] == 0,
            "{line}"
        );
        // `releases_ecal` shows which bit of the trigger primitives the RAW data lack.
        assert!(line["agrees"] == true || line["name"] == "EcalTrigPrim", "{line}");
    }
}

/// An Arrow file with only those of our ECAL hits whose keys are `kept`.
fn save_hits(events: &[Table], metadata: &Metadata, kept: &ByChannel<Vec<String>>) -> TempPath {
    let path = temporary(".arrow");
    let schema = metadata.attach(&events[0].0.schema());
    let mut writer = FileWriter::try_new(std::fs::File::create(&path).unwrap(), &schema).unwrap();
    for event in events {
        let mut columns = event.0.columns().to_vec();
        for name in ECAL_HITS {
            let is_kept = |(key, _): (_, u32)| kept.contains_key(&key);
            let all = field(std::slice::from_ref(event), &[name], "detId");
            let mask = BooleanArray::from(Vec::from_iter(all.into_iter().map(is_kept)));
            let rows =
                arrow_select::filter::filter_record_batch(&event.collection(name, 0).0, &mask).unwrap();
            let offsets = vec![0, rows.num_rows() as i32].into();
            columns[schema.index_of(name).unwrap()] =
                hitforge_runtime::lists(offsets, Arc::new(StructArray::from(rows)));
        }
        writer.write(&RecordBatch::try_new(event.0.schema(), columns).unwrap()).unwrap();
    }
    writer.finish().unwrap();
    path
}

/// Of the hits that have a time and a known noise, `compare` counts what a comparison with CMSSW's table does.
fn compare_counts_the_ecal_hits_that_agree() {
    let job = releases_ecal::inferred_job(&Device::cpu(), Vec::new());
    let events = events_of(&job);
    let theirs = releases_ecal::comparable_hits();
    let output = save_hits(&events, &job.reconstruction.metadata(), &theirs);
    let found = compare(&output, "step3.root", &["time=1e-4"]);
    let count = |name: &str, key: &str| {
        let lines = found["cmssw"]["fields"].as_array().unwrap().iter().filter(|line| line["name"] == name);
        lines.map(|line| line[key].as_u64().unwrap() as usize).sum::<usize>()
    };
    assert_eq!(count("time", "equal") + count("time", "tolerated"), theirs.len());
    assert_eq!(count("flags", "equal"), theirs.len());
    println!("time and flags: {} agree", theirs.len());

    let extras = ByChannel::<u32>::from_iter(field(&events, &ECAL_HITS, "extra"));
    let masks = [
        ("extra.chi2", 0x7f),
        ("extra.energyError", 0x1f_ff00),
        ("extra.time", 0xff00_0000),
        ("extra", u32::MAX),
    ];
    for (name, mask) in masks {
        let is_equal = |&(key, fields): &(&(u64, u32), &Vec<String>)| {
            (extras[key] ^ fields[3].parse::<u32>().unwrap()) & mask == 0
        };
        assert_eq!(count(name, "equal"), theirs.iter().filter(is_equal).count(), "{name}");
        println!("{name}: {} are equal", count(name, "equal"));
    }
}

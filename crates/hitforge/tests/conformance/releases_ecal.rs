//! The ECAL against what a whole job of CMSSW 7_4 packed and reconstructed, and against a real table of time constants.

use std::collections::BTreeMap;
use std::fmt::Write;

use hitforge::{DetectorId, Device, Job, Settings};
use hitforge_conditions::ecal::{Pedestals, TimeCalibration};
use hitforge_conditions::{Kind, Moment, Sources};
use hitforge_kernels::ecal::hit::extra::{CHI2, ERROR_EXPONENT, ERROR_SIGNIFICAND, TIME_CODE};
use hitforge_kernels::ecal::{CRYSTALS, EcalId};

use crate::cmssw74::{
    ByChannel, Bytes, FOLDER, baskets, csv, ecal_map, events_of, field, job, source, unpack,
};
use crate::support::table::Table;
use crate::support::{median, text};

crate::tests! {
    device: [digis_flags_and_primitives_are_those_packed, hits_agree_with_cmssw, a_patch_on_nominal_pedestals_agrees_too],
    host: [a_real_dump_of_time_constants_loads],
}

fn digis_flags_and_primitives_are_those_packed(device: &Device) {
    let events = unpack(device);
    assert_digis(&events);
    assert_readout_flags(&events);
    assert_primitives(&events);
}

pub fn assert_digis(events: &[Table]) {
    let words = |fields: Vec<String>| Vec::from_iter(fields.iter().map(|word| word.parse::<u16>().unwrap()));
    let mut expected =
        Vec::from_iter(csv("ecal_digis").into_iter().map(|(key, fields)| (key, words(fields))));
    expected.sort();
    println!("{} digis", expected.len());
    assert!(field::<Vec<u16>>(events, &["DigiEB", "DigiEE"], "samples") == expected);
}

/// The rows of a sorted collection, which has a basket for each event. `members` reads so many rows, member by member.
fn stored<T>(
    events: &[Table],
    product: &str,
    members: fn(&mut Bytes, usize) -> Vec<(u32, T)>,
) -> ByChannel<T> {
    let baskets = baskets(&format!("{product}.obj"));
    assert_eq!(baskets.len(), events.len(), "{product}");
    let mut rows = ByChannel::new();
    for (event, basket) in events.iter().zip(baskets) {
        let mut bytes = Bytes(&basket);
        let _lengths_and_versions = bytes.take(14);
        let count = bytes.number(4) as usize;
        rows.extend(
            members(&mut bytes, count).into_iter().map(|(id, value)| ((event.get("event", 0), id), value)),
        );
    }
    rows
}

fn stored_ids(bytes: &mut Bytes, count: usize) -> Vec<u32> {
    let id = |_| {
        let _lengths_and_versions = bytes.take(12);
        bytes.number(4)
    };
    (0..count).map(id).collect()
}

pub fn assert_readout_flags(events: &[Table]) {
    let members = |bytes: &mut Bytes, count| {
        let flags = bytes.take(count).to_vec();
        stored_ids(bytes, count).into_iter().zip(flags).collect()
    };
    let mut expected = stored(events, "EBSrFlagsSorted_simEcalDigis_ebSrFlags_HLT", members);
    expected.extend(stored(events, "EESrFlagsSorted_simEcalDigis_eeSrFlags_HLT", members));
    println!("{} selective-readout flags", expected.len());
    assert!(!expected.is_empty() && field::<u8>(events, &["EcalSrFlag"], "flag") == Vec::from_iter(expected));
}

pub fn assert_primitives(events: &[Table]) {
    const SAMPLE_OF_INTEREST: usize = 2;
    const PRIMITIVE: u32 = 0x1fff;
    const STRIP_FINE_GRAIN: u32 = 0x1000;
    let members = |bytes: &mut Bytes, count| {
        let ids = stored_ids(bytes, count);
        let _sizes = bytes.take(4 * count);
        let _length_and_versions = bytes.take(8);
        let mut word = || {
            let samples = bytes.number(4);
            Vec::from_iter((0..samples).map(|_| bytes.number(2)))[SAMPLE_OF_INTEREST]
        };
        ids.into_iter().map(|id| (id, word())).collect()
    };
    let expected =
        stored(events, "EcalTriggerPrimitiveDigisSorted_simEcalTriggerPrimitiveDigis__HLT", members);
    let ours = ByChannel::<u32>::from_iter(field(events, &["EcalTrigPrim"], "word"));
    assert!(ours.keys().eq(expected.keys()) && expected.values().any(|word| word & 0xff != 0));

    let differing =
        Vec::from_iter(expected.iter().filter(|&(key, word)| ours[key] & PRIMITIVE != word & PRIMITIVE));
    println!("{} of {} trigger primitives differ", differing.len(), expected.len());
    // CMSSW's packer leaves out the strip fine-grain bit.
    let lacks_only_that =
        |&(key, word): &(_, &u32)| ours[key] & PRIMITIVE == word & PRIMITIVE & !STRIP_FINE_GRAIN;
    assert!(differing.len() <= 2 && differing.iter().all(lacks_only_that), "{differing:x?}");
}

fn hits_agree_with_cmssw(device: &Device) {
    let mut table = String::new();
    let nominal = Sources::open([], true).unwrap().at(Moment::run(1));
    nominal.show(Kind::of::<Pedestals>(), &[], &mut |line| writeln!(table, "{line}").unwrap()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, table).unwrap();
    assert_hits(device, vec![format!("ecal.pedestals={}", file.path().display())]);
}

fn a_patch_on_nominal_pedestals_agrees_too(device: &Device) {
    assert_hits(device, Vec::new());
}

/// The first two fields of each row of a table of constants.
fn constants(name: &str) -> BTreeMap<String, f32> {
    let row = |line: &str| {
        let mut fields = line.split_whitespace();
        (fields.next().unwrap().to_owned(), fields.next().unwrap().parse().unwrap())
    };
    text(&format!("{FOLDER}/{name}")).lines().filter(|line| !line.starts_with('#')).map(row).collect()
}

/// The job with the inferred constants, before which come `sources`.
pub fn inferred_job(device: &Device, mut sources: Vec<String>) -> Job {
    let inferred = [
        ("ecal.pedestals+=", "ecal_pedestals_inferred.txt.zst"),
        ("ecal.intercalibration+=", "ecal_scale_inferred.txt.zst"),
        ("ecal.adc_to_gev=", "ecal_adc_to_gev.txt"),
        ("ecal.time_offset=", "ecal_time_offset.txt"),
        ("ecal.time_bias=", "ecal_time_bias.txt"),
    ];
    sources.push(ecal_map());
    sources.extend(inferred.map(|(record, name)| source(record, &format!("{FOLDER}/{name}"))));
    job(device, Settings { detectors: vec![DetectorId::Ecal], ..Settings::default() }, &sources)
}

/// CMSSW's hits that have a time, in the crystals whose noise is known.
pub fn comparable_hits() -> ByChannel<Vec<String>> {
    let known = constants("ecal_pedestals_inferred.txt.zst");
    let offsets = constants("ecal_time_offset.txt");
    let mut hits = ByChannel::from_iter(csv("ecal_rechits"));
    hits.retain(|&(_, id), fields| {
        let offset = offsets[if EcalId::from_raw(id).unwrap().is_barrel() { "EB" } else { "EE" }];
        fields[1].parse::<f32>().unwrap() != offset && known.contains_key(&id.to_string())
    });
    assert!(hits.len() >= known.len());
    hits
}

fn assert_hits(device: &Device, sources: Vec<String>) {
    const HITS: [&str; 2] = ["RecHitEB", "RecHitEE"];
    let events = events_of(&inferred_job(device, sources));
    let times = ByChannel::<f32>::from_iter(field(&events, &HITS, "time"));
    let [flags, extras] =
        ["flags", "extra"].map(|name| ByChannel::<u32>::from_iter(field(&events, &HITS, name)));

    let mut time_differences = Vec::new();
    let mut pairs = Vec::new();
    for (key, fields) in comparable_hits() {
        let time: f32 = fields[1].parse().unwrap();
        assert_eq!(flags[&key], fields[2].parse::<u32>().unwrap(), "{key:?}");
        assert!((times[&key] - time).abs() <= 1e-4, "{key:?}: {} ns, not {time}", times[&key]);
        time_differences.push((times[&key] - time).abs());
        pairs.push([extras[&key], fields[3].parse().unwrap()]);
    }
    assert!(median(time_differences) < 1e-5);

    // Each field of `extra`, and in how many hits it may differ.
    let fields = [
        ("χ²", 0x7f, 4),
        ("energy error", 0x1f_ff00, 9),
        ("time error", 0xff00_0000, 2),
        ("all", u32::MAX, 10),
    ];
    for (name, mask, allowed) in fields {
        let differing = pairs.iter().filter(|[ours, theirs]| ours & mask != theirs & mask).count();
        println!("{name}: {} of {} agree", pairs.len() - differing, pairs.len());
        assert!(differing <= allowed, "{name} differs in {differing} hits");
    }
    let error_code = |extra: u32| extra >> 8 & 0x1fff;
    let far_off = pairs.iter().filter(|&&[ours, theirs]| error_code(ours).abs_diff(error_code(theirs)) > 1);
    assert!(far_off.count() <= 4);
    // Those that differ are still the same measurement.
    for [ours, theirs] in pairs {
        let [chi2, error, time] =
            [CHI2, ERROR_SIGNIFICAND, TIME_CODE].map(|field| field.get(ours).abs_diff(field.get(theirs)));
        assert!(chi2 <= 4 && time <= 2, "{ours:#x} for {theirs:#x}");
        assert_eq!(ERROR_EXPONENT.get(ours), ERROR_EXPONENT.get(theirs));
        assert!(10 * error <= ERROR_SIGNIFICAND.get(theirs), "{ours:#x} for {theirs:#x}");
    }
}

fn a_real_dump_of_time_constants_loads() {
    const DUMP: &str = "releases/conditions/dump_EcalTimeCalibConstants.dat.zst";
    let sources = Sources::open([source("ecal.time_calibration=", DUMP).parse().unwrap()], false).unwrap();
    let table = sources.at(Moment::run(1)).get::<TimeCalibration>().unwrap();
    assert_eq!((table.iter().count(), sources.warnings()), (CRYSTALS, vec![]));
    for line in text(DUMP).lines() {
        let fields = Vec::from_iter(line.split_whitespace());
        let crystal = EcalId::from_raw(fields[4].parse().unwrap()).unwrap();
        assert_eq!(table.get(crystal), Some(&fields[3].parse().unwrap()), "{line}");
    }
    let sum: f64 = table.iter().map(|(_, &ns)| f64::from(ns)).sum();
    assert!((sum + 8722.49).abs() < 0.005, "{sum}");
    assert_eq!(table.get(EcalId::barrel(-85, 1).unwrap()), Some(&-0.419_073));
}

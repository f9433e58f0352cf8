//! CMSSW's products in files that ROOT 6.40 wrote; `fixtures/products/write_products.C` says what is in them.

use std::path::Path;
use std::sync::Arc;

use hitforge_kernels::hcal::frame::{Encoding, flags};
use hitforge_kernels::hcal::{Format, HcalId, Subdetector};
use hitforge_raw::products::{
    Block, Cluster, EcalDigi, HcalDigi, Hit, Member, Object, Objects, ProductFile, Request, SrFlag,
    StripDigi, TriggerPrimitive,
};
use hitforge_raw::{Error, Input};

use crate::{file, fixture};

const LAYOUTS: [&str; 4] =
    ["unsplit_uncompressed.root", "split_lzma.root", "fully_split_zstd.root", "object_wise_zlib.root"];
const ENTRIES: u32 = 6;
const BARREL: u32 = 0x3201_0200;
const ENDCAP: u32 = 0x3400_0000 + (20 << 7) + 50;
const TOWER: u32 = 0x3800_c080;
const MODULE: u32 = 369_120_276;

fn try_open(path: &Path, tags: &[&str], only_digis: bool) -> Result<Arc<ProductFile>, Error> {
    let request = Request { tags: tags.iter().map(|&tag| tag.into()).collect(), only_digis };
    Ok(ProductFile::open(&Input::resolve([path])?[0], &request)?.into())
}

fn open(name: &str, tags: &[&str]) -> Arc<ProductFile> {
    try_open(&fixture("products").join(name), tags, false).unwrap()
}

/// What `describe` makes of the objects of each event.
fn try_read<T: Object, R>(
    file: &Arc<ProductFile>,
    collection: &str,
    describe: impl Fn(&T, &[T::Value]) -> R,
) -> Result<Vec<Vec<R>>, Error> {
    let mut events = Vec::new();
    for block in 0..file.blocks().len() {
        let mut block = Block::new(file.clone(), block)?;
        while block.advance().is_some() {
            let objects: Objects<T> = block.read(collection)?;
            let rows = |rows: &[T]| rows.iter().map(|row| describe(row, &objects.values)).collect();
            events.extend(objects.events().map(rows));
        }
    }
    Ok(events)
}

/// Reads a collection of each kind.
pub fn read_all(path: &Path) -> Result<(), Error> {
    let file = &try_open(path, &[], false)?;
    for name in ["RecHitEB", "RecHitHBHE"] {
        try_read::<Hit, _>(file, name, |_, _| ())?;
    }
    try_read::<EcalDigi, _>(file, "DigiEB", |_, _| ())?;
    try_read::<TriggerPrimitive, _>(file, "EcalTrigPrim", |_, _| ())?;
    try_read::<SrFlag, _>(file, "EcalSrFlag", |_, _| ())?;
    try_read::<HcalDigi, _>(file, "DigiHBHE", |digi, words| words[digi.words.clone()].len())?;
    try_read::<StripDigi, _>(file, "SiStripDigi", |_, _| ())?;
    try_read::<Cluster, _>(file, "SiStripCluster", |own, adcs| adcs[own.amplitudes.clone()].len()).map(drop)
}

/// Checks a collection in every layout. `expected` gives the rows that the object `k` of entry `i` makes.
fn assert_objects<T: Object, R: PartialOrd + std::fmt::Debug, const N: usize>(
    collection: &str,
    describe: impl Fn(&T, &[T::Value]) -> R,
    expected: impl Fn(u32, u32) -> [R; N],
) {
    let event = |i| {
        let mut rows: Vec<_> = (1..=i % 3).flat_map(|k| expected(i, k)).collect();
        rows.sort_by(|a, b| a.partial_cmp(b).unwrap());
        rows
    };
    let expected: Vec<_> = (0..ENTRIES).map(event).collect();
    for name in LAYOUTS {
        assert_eq!(try_read(&open(name, &[]), collection, &describe).unwrap(), expected, "{name}");
    }
}

fn energy(i: u32, k: u32) -> f32 {
    i as f32 + 0.25 * k as f32
}

fn cell(subdetector: Subdetector, ieta: u32, iphi: u32, depth: u32) -> u32 {
    let id = 0x4108_0000 | (subdetector as u32) << 25 | depth << 20 | ieta << 10 | iphi;
    assert_eq!(HcalId::from_raw(id).map(HcalId::subdetector), Some(subdetector));
    id
}

#[test]
fn hits_are_the_same_at_every_split_level() {
    let ecal = |hit: &Hit, _: &[()]| (hit.id, hit.energy, -hit.time, hit.flags, hit.extra);
    assert_objects("RecHitEB", ecal, |i, k| [(BARREL + k, energy(i, k), energy(i, k), 1, 0xff08_fa7f)]);
    assert_objects("RecHitEE", ecal, |i, k| [(ENDCAP + k, energy(i, k), energy(i, k), 4, 0)]);

    let hcal = |hit: &Hit, _: &[()]| {
        (hit.id, hit.energy, hit.flags, [hit.time, hit.tdc_time, hit.chi2, hit.raw_energy])
    };
    let plain = [1.0, 0.0, 0.0, 0.0];
    assert_objects("RecHitHBHE", hcal, |i, k| {
        [(cell(Subdetector::Hb, 3, k, 2), energy(i, k), 1 << 29, [1.0, 2.0, 3.0, 4.0])]
    });
    assert_objects("RecHitHF", hcal, |i, k| {
        [(cell(Subdetector::Hf, 30, 2 * k + 1, 1), energy(i, k), 1 << 20, plain)]
    });
    assert_objects("RecHitHO", hcal, |i, k| [(cell(Subdetector::Ho, 3, k, 4), energy(i, k), 0, plain)]);
}

#[test]
fn an_ecal_hit_of_run_1_has_its_flags_and_no_packed_word() {
    let file = open("aod_of_run1.root", &[]);
    assert!(file.has("RecHitEB", Member::Flags) && !file.has("RecHitEB", Member::Extra));
    let hits = try_read(&file, "RecHitEB", |hit: &Hit, _| (hit.id, hit.energy, hit.flags, hit.extra));
    assert_eq!(hits.unwrap()[5], [(BARREL + 1, 5.25, 1, 0)]);
}

#[test]
fn ecal_digis_are_the_same_at_every_split_level() {
    let pulse =
        |i: u32| [200, 200, 200, 201, 276, 300, 289, 267, 248, 230 + i as u16].map(|adc| adc | 0x1000);
    let digi = |digi: &EcalDigi, _: &[()]| (digi.crystal.raw(), digi.samples);
    assert_objects("DigiEB", digi, |i, k| [(BARREL + k, pulse(i))]);
    assert_objects("DigiEE", digi, |i, k| [(ENDCAP + k, pulse(i))]);

    let primitive = |own: &TriggerPrimitive, _: &[()]| (own.tower.raw(), own.word);
    assert_objects("EcalTrigPrim", primitive, |_, k| [(TOWER + k, if k == 1 { 11 } else { 13 })]);
    let flag = |own: &SrFlag, _: &[()]| (own.unit.raw(), own.flag);
    assert_objects("EcalSrFlag", flag, |_, k| [(TOWER + k, 3), (0x3400_8000 + (5 << 7) + 10 + k, 1)]);
}

#[test]
fn hcal_digis_of_all_three_chips_are_the_same_at_every_split_level() {
    let described = |format: Format| format!("{format:?}");
    let digi = |digi: &HcalDigi, words: &[u16]| {
        (digi.cell.raw(), described(digi.format), words[digi.words.clone()].to_vec())
    };
    let upgraded = |id, encoding, samples, words: &[u16]| {
        (id, described(Format::new(encoding, samples, 0, 0)), words.to_vec())
    };
    let qie8 = |id, samples: u16, presamples, flags, i: u32| {
        let words = (0..samples).map(|s| 0x200 | (s % 4) << 7 | (i as u16 + s)).collect();
        (id, described(Format::new(Encoding::Qie8Plain, samples.into(), presamples, flags)), words)
    };
    let he = [0x8200, 0x3f05, 0x3f06, 0x3f07, 0x4a50, 0x3e30, 0x3f10, 0x3f09, 0x3f08];
    let hb = [0xb000, 0x0705, 0x0b06, 0x0f07, 0x4050, 0x0730, 0x0b10, 0x0f09, 0x0308];
    let hf = [0xa000, 0x1005, 0x503f, 0x3040, 0x6009, 0x1006, 0x703e];
    assert_objects("DigiHBHE", digi, |i, k| {
        [
            qie8(cell(Subdetector::Hb, 5, k, 1), 8, 3, flags::MARK_AND_PASS, i),
            upgraded(cell(Subdetector::Hb, 3, k, 2), Encoding::Qie11Hb, 8, &hb),
            upgraded(cell(Subdetector::He, 20, k, 2), Encoding::Qie11He, 8, &he),
        ]
    });
    assert_objects("DigiHO", digi, |i, k| [qie8(cell(Subdetector::Ho, 3, k, 4), 10, 4, 0, i)]);
    assert_objects("DigiHF", digi, |_, k| {
        [upgraded(cell(Subdetector::Hf, 30, 2 * k + 1, 1), Encoding::Qie10, 3, &hf)]
    });
}

#[test]
fn strips_are_the_same_at_every_split_level() {
    let digi = |digi: &StripDigi, _: &[()]| (digi.module, digi.strip, u32::from(digi.adc));
    assert_objects("SiStripDigi", digi, |i, k| [(MODULE + k, 5, 40), (MODULE + k, 6, 90 + i)]);

    let cluster = |own: &Cluster, adcs: &[u8]| {
        (own.module, own.first_strip, own.barycenter, own.charge, adcs[own.amplitudes.clone()].to_vec())
    };
    assert_objects("SiStripCluster", cluster, |i, k| {
        let barycenter = 5.0 + (30 + i) as f32 / (40 + i) as f32 + 0.5;
        [
            (MODULE + k, 5, barycenter, 40 + i, vec![10, 30 + i as u8]),
            (MODULE + k, 600, 601.25, 22, vec![7; 3]),
        ]
    });
}

/// The tag that is taken for a collection, and whether it is a subset.
fn chosen(name: &str, tags: &[&str], collection: &str) -> Option<(String, bool)> {
    let file = open(name, tags);
    let product = file.chosen().find(|product| product.collection == collection)?;
    assert_eq!(product.release.as_deref(), Some("CMSSW_13_0_3"));
    Some((product.tag.clone(), product.is_subset))
}

#[test]
fn the_standard_product_of_the_last_process_is_taken_unless_another_is_named() {
    let full = "split_lzma.root";
    let reduced = Some(("reducedEcalRecHitsEB::RECO".into(), true));
    assert_eq!(chosen(full, &[], "RecHitEB"), Some(("ecalRecHit:EcalRecHitsEB:RECO".into(), false)));
    assert_eq!(chosen(full, &["reducedEcalRecHitsEB"], "RecHitEB"), reduced);
    assert_eq!(chosen("aod.root", &[], "RecHitEB"), reduced);
    assert_eq!(chosen(full, &[], "RecHitHBHE").unwrap().0, "hbhereco::AGAIN");
    assert_eq!(chosen(full, &["RecHitHBHE=hbhereco::RECO"], "RecHitHBHE").unwrap().0, "hbhereco::RECO");
    // The ZDC has HF's class, and AOD's few digis are no standard ones.
    assert_eq!(["DigiHF", "DigiEB"].map(|name| chosen("aod.root", &[], name)), [None, None]);
    assert!(open(full, &[]).others().contains(&"hbhereco::RECO".to_owned()));
}

#[test]
fn a_file_without_what_is_asked_for_says_what_it_has() {
    let refusal = |name, tags: &[&str], only_digis| {
        try_open(&fixture(name), tags, only_digis).err().unwrap().cause.to_string()
    };
    for (message, words) in [
        (refusal("products/aod.root", &["ecalRecHit"], false), "called ecalRecHit. The file has ecalDigis"),
        (refusal("products/aod.root", &["RecHitEE=selectDigi"], false), "called RecHitEE=selectDigi"),
        (refusal("products/aod.root", &[], true), "no standard digis. The file has ecalDigis"),
        (refusal("split_lzma.root", &[], false), "The events hold FEDRawDataCollection"),
        (refusal("ntuple.root", &[], false), "no EDM file"),
        (refusal("three_codecs.dat", &[], false), "no EDM file"),
    ] {
        assert!(message.contains(words), "{message}");
    }
}

/// The failure of the uncompressed file when each `old` in it has become `new`.
fn failure_after(old: &[u8], new: &[u8]) -> String {
    let mut bytes = std::fs::read(fixture("products/unsplit_uncompressed.root")).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(old)).collect();
    places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new));
    read_all(file(bytes).path()).unwrap_err().to_string()
}

#[test]
fn a_class_that_is_not_understood_is_refused_and_never_guessed() {
    let message = failure_after(b"energy_", b"energie");
    assert!(
        message.ends_with("cannot be read as RecHitEB: its class has no member obj.obj.energy_"),
        "{message}"
    );

    let message = failure_after(b"HcalQIESample", b"HBHEDataFrame");
    assert!(message.ends_with("as DigiHBHE: its members nest more than 16 deep"), "{message}");
}

#[test]
fn damage_names_the_product_and_the_event() {
    let message = failure_after(&(BARREL + 2).to_be_bytes(), &ENDCAP.to_be_bytes());
    let place = "entry 2, event 367000:1:102: ecalRecHit:EcalRecHitsEB:RECO cannot be read as RecHitEB";
    assert!(message.contains(place), "{message}");

    // The last module of an event claims a third cluster.
    let sizes = |size: u32| [2, 0, size, 0].map(u32::to_be_bytes).concat();
    let message = failure_after(&sizes(2), &sizes(3));
    assert!(
        message.ends_with("the same number of objects. The last good event is 367000:1:101"),
        "{message}"
    );
}

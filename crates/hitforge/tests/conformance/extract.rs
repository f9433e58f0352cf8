//! Real RAW files, extracted as FRD.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use hitforge::{DetectorId, Device};
use hitforge_conditions::{Kind, Source};
use hitforge_raw::{Batch, Input, Options, Reader};
use hitforge_tools::extract::RawExtraction;
use tempfile::TempPath;

use crate::support::data;
use crate::support::jobs::Setup;

crate::tests! {
    host: [
        every_real_file_gives_the_same_hits_after_extraction,
        chosen_feds_give_their_detectors_hits,
        cmssws_source_finds_each_events_fragments_number_and_time,
    ],
}

const WHOLE_DETECTOR: &str = "real/raw/rawData_old_format_CMSSW_4_2_8.root";

/// Every file of the reference data that holds RAW data.
fn raw_files() -> Vec<PathBuf> {
    let folders = ["real/raw", "real/containers", "releases/raw", "releases/cmssw74_mc"];
    let files = folders.into_iter().flat_map(|folder| std::fs::read_dir(data(folder)).unwrap());
    let has_raw = |path: &PathBuf| {
        let reader = Input::resolve([path]).and_then(|inputs| Reader::new(inputs, Options::default()));
        reader.is_ok_and(|mut reader| reader.next().is_some_and(|first| first.is_ok()))
    };
    let files: Vec<_> = files.map(|entry| entry.unwrap().path()).filter(has_raw).collect();
    assert!(files.len() >= 10, "{files:?}");
    files
}

fn extract(input: &Path, feds: Option<&str>) -> TempPath {
    let output = tempfile::Builder::new().suffix(".raw").tempfile().unwrap().into_temp_path();
    let feds = feds.map(|feds| feds.parse().unwrap());
    let extraction = RawExtraction { feds, ..RawExtraction::new(Input::resolve([input]).unwrap()) };
    extraction.write(&output, |_| ControlFlow::Continue(())).unwrap();
    output
}

/// Each event's digis, hits and faults, with real maps and nominal constants.
fn reconstruct(input: &Path, detectors: &[DetectorId]) -> Vec<RecordBatch> {
    let source = |record, file| {
        Source::record(Kind::named(record).unwrap(), data(&format!("real/conditions/{file}.zst")))
    };
    let maps = [
        source("ecal.electronics_map", "ecal/EEMap.txt"),
        source("hcal.electronics_map", "hcal/version_G_emap_all_ngHF2016.txt"),
        source("strip.cabling", "strip/fed_cabling_2017.csv"),
        source("strip.modules", "strip/SiStripDetInfo.dat"),
    ];
    let setup = Setup { fill_nominal: true, allow_unmatched: true, ..Setup::new(detectors, maps) };
    let job = setup.keeping("digis").job(&Device::cpu(), &[input]).unwrap();
    let tables =
        job.stream().unwrap_or_else(|error| panic!("{}: {error}", input.display())).map(Result::unwrap);
    tables.flat_map(|table| (0..table.num_rows()).map(move |event| table.slice(event, 1))).collect()
}

/// Arrow compares floats by their bits.
fn assert_same(found: &[RecordBatch], expected: &[RecordBatch], input: &Path) {
    assert_eq!(found.len(), expected.len(), "{}", input.display());
    for (found, expected) in found.iter().zip(expected) {
        for (field, column) in expected.schema_ref().fields().iter().zip(expected.columns()) {
            let name = field.name();
            assert!(found.column_by_name(name) == Some(column), "{}: {name} differs", input.display());
        }
    }
}

fn every_real_file_gives_the_same_hits_after_extraction() {
    for input in raw_files() {
        let found = reconstruct(&extract(&input, None), &DetectorId::ALL);
        assert_same(&found, &reconstruct(&input, &DetectorId::ALL), &input);
    }
}

fn chosen_feds_give_their_detectors_hits() {
    let input = data(WHOLE_DETECTOR);
    let output = extract(&input, Some("601-654"));
    let [(_, feds)] = walk(&std::fs::read(&output).unwrap()).try_into().unwrap();
    assert_eq!(Vec::from_iter(feds.into_keys()), Vec::from_iter((601..=654).chain([812, 1024])));
    assert_same(
        &reconstruct(&output, &[DetectorId::Ecal]),
        &reconstruct(&input, &[DetectorId::Ecal]),
        &input,
    );
}

/// The little-endian number in some bytes.
fn number(bytes: &[u8], at: usize, size: usize) -> u64 {
    bytes[at..at + size].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

type Fragments = BTreeMap<u16, Vec<u8>>;

/// Each event's header and fragments, found as `FedRawDataInputSource.cc` does (cms-sw/cmssw 0089ae1bc70f).
fn walk(file: &[u8]) -> Vec<(Vec<u8>, Fragments)> {
    assert_eq!(
        (&file[..8], number(file, 8, 2), number(file, 24, 8)),
        (&b"RAW_0002"[..], 32, file.len() as u64)
    );
    let mut events = Vec::new();
    let mut rest = &file[32..];
    while let Some((header, after)) = rest.split_at_checked(24) {
        let (mut payload, next) = after.split_at(number(header, 16, 4) as usize);
        let mut feds = BTreeMap::new();
        while !payload.is_empty() {
            let size = 8 * number(payload, payload.len() - 4, 3) as usize;
            let (before, fragment) = payload.split_at(payload.len() - size);
            assert!(feds.insert(number(fragment, 1, 2) as u16 & 0xfff, fragment.to_vec()).is_none());
            payload = before;
        }
        events.push((header.to_vec(), feds));
        rest = next;
    }
    assert_eq!((rest.len(), events.len() as u64), (0, number(file, 12, 4)));
    events
}

/// The offsets are those of `tcds::Raw_v1` in `TCDSRaw.h` (cms-sw/cmssw 09cce7121e62), after the FED's header.
fn cmssws_source_finds_each_events_fragments_number_and_time() {
    for input in raw_files() {
        let mut batch = Batch::new();
        let reader = Reader::new(Input::resolve([&input]).unwrap(), Options::default()).unwrap();
        reader.for_each(|handle| handle.unwrap().load(&mut batch).unwrap());
        let events = walk(&std::fs::read(extract(&input, None)).unwrap());
        assert_eq!(events.len(), batch.len());
        for (index, ((header, mut feds), id)) in events.into_iter().zip(batch.events()).enumerate() {
            let tcds = feds.remove(&1024).unwrap();
            let record = &tcds[8..];
            let found = [(2, 2), (4, 4), (8, 4)].map(|(at, size)| number(&header, at, size));
            assert_eq!(found, [u64::from(!id.is_real), id.run.into(), id.lumi.into()]);
            let found = [(60, 4), (72, 2), (88, 8), (352, 8)].map(|(at, size)| number(record, at, size));
            assert_eq!(found, [id.lumi.into(), id.bunch_crossing.into(), id.event, id.time.unwrap_or(0)]);
            assert_eq!(((number(record, 74, 6) >> 18) + 1, tcds[7] & 15), (id.lumi.into(), id.trigger_type));

            let own = batch.event_fragments(index).iter().map(|own| (own.fed, own.words(batch.words())));
            let framed = own.filter(|&(fed, words)| hitforge_kernels::fed::check_framing(fed, words).is_ok());
            let expected = framed.map(|(fed, words)| (fed, bytemuck::cast_slice(words).to_vec()));
            assert!(feds == expected.collect(), "{}: event {id}", input.display());
        }
    }
}

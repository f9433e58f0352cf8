//! Two simulated events that CMSSW 7_4 packed and reconstructed: our jobs on them, and what CMSSW had.

use std::collections::BTreeMap;
use std::io::Read;

use hitforge::{DetectorId, Device, Job, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::Sources;
use hitforge_raw::Input;

use crate::support::table::{Cell, Table};
use crate::support::{data, text};

pub const FOLDER: &str = "releases/cmssw74_mc";

/// Values by event number and raw id.
pub type ByChannel<T> = BTreeMap<(u64, u32), T>;

/// A source of conditions, from its `RECORD=` or `RECORD+=` and a file of the reference data.
pub fn source(record: &str, path: &str) -> String {
    format!("{record}{}", data(path).display())
}

pub fn ecal_map() -> String {
    source("ecal.electronics_map=", "real/conditions/ecal/EEMap.txt.zst")
}

/// That of `hitforge reco step2.root --preset run1 --fill-nominal --allow-unmatched`.
pub fn job(device: &Device, mut settings: Settings, sources: &[String]) -> Job {
    settings.changes.preset = Some(Preset::Run1);
    let sources = Sources::open(sources.iter().map(|source| source.parse().unwrap()), true).unwrap();
    let reconstruction = Reconstruction::new(settings, sources.allow_unmatched(true)).unwrap();
    let input = Input::resolve([data(&format!("{FOLDER}/step2.root"))]).unwrap();
    Job::new(input, reconstruction, device.clone())
}

/// Each event as a table of one row.
pub fn events_of(job: &Job) -> Vec<Table> {
    let tables = job.stream().unwrap().map(Result::unwrap);
    tables.flat_map(|table| (0..table.num_rows()).map(move |row| Table(table.slice(row, 1)))).collect()
}

/// The events with the digis of all three detectors.
pub fn unpack(device: &Device) -> Vec<Table> {
    events_of(&unpacking_job(device))
}

pub fn unpacking_job(device: &Device) -> Job {
    let sources = [
        ecal_map(),
        source("hcal.electronics_map=", "real/conditions/hcal/version_E_emap.txt.zst"),
        source("strip.cabling=", &format!("{FOLDER}/strip_cabling_inferred.txt.zst")),
        source("strip.modules=", "real/conditions/strip/SiStripDetInfo.dat.zst"),
    ];
    let keep = Keep { digis: true, ..Keep::default() };
    job(device, Settings { detectors: DetectorId::ALL.into(), keep, ..Settings::default() }, &sources)
}

/// A field of some collections of our events, with each row's event number and raw id.
pub fn field<T: Cell>(events: &[Table], collections: &[&str], name: &str) -> Vec<((u64, u32), T)> {
    let mut rows = Vec::new();
    for event in events {
        for collection in collections.iter().map(|collection| event.collection(collection, 0)) {
            let keys = collection.column("detId").into_iter().map(|id| (event.get("event", 0), id));
            rows.extend(keys.zip(collection.column(name)));
        }
    }
    rows
}

/// The rows of one of CMSSW's tables: the event number and the raw id, and the other fields.
pub fn csv(name: &str) -> Vec<((u64, u32), Vec<String>)> {
    let row = |line: &str| {
        let fields = Vec::from_iter(line.split(',').map(str::to_owned));
        ((fields[0].parse().unwrap(), fields[1].parse().unwrap()), fields[2..].to_vec())
    };
    let rows = Vec::from_iter(text(&format!("{FOLDER}/{name}.csv.zst")).lines().skip(1).map(row));
    assert!(!rows.is_empty(), "{name}");
    rows
}

/// Reads ROOT's big-endian values, with none of the product's code.
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).unwrap()
    }

    pub fn number(&mut self, bytes: usize) -> u32 {
        self.take(bytes).iter().fold(0, |number, &byte| number << 8 | u32::from(byte))
    }

    fn string(&mut self) -> &'a [u8] {
        let length = self.number(1);
        self.take(length as usize)
    }
}

/// The baskets of a branch of `step2.root`, found by walking from one of the file's keys to the next.
pub fn baskets(branch: &str) -> Vec<Vec<u8>> {
    const FIRST_KEY: usize = 100;
    const COMPRESSION_HEADER: usize = 9;
    let file = std::fs::read(data(&format!("{FOLDER}/step2.root"))).unwrap();
    let mut rest = Bytes(&file[FIRST_KEY..]);
    let mut baskets = Vec::new();
    while !rest.0.is_empty() {
        let length = Bytes(rest.0).number(4) as i32;
        let record = rest.take(length.unsigned_abs() as usize);
        // A negative length marks a gap.
        if length < 0 {
            continue;
        }
        let mut key = Bytes(&record[4..]);
        let has_long_offsets = key.number(2) > 1000;
        let _size_and_date = key.take(8);
        let key_length = key.number(2) as usize;
        let _cycle_and_offsets = key.take(if has_long_offsets { 18 } else { 10 });
        if key.string() == b"TBasket" && key.string() == branch.as_bytes() {
            let mut basket = Vec::new();
            flate2::read::ZlibDecoder::new(&record[key_length + COMPRESSION_HEADER..])
                .read_to_end(&mut basket)
                .unwrap();
            baskets.push(basket);
        }
    }
    baskets
}

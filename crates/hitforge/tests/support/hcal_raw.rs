//! HCAL fragments and maps of the reference data, and the unpacker's results on the host.

use hitforge::Device;
use hitforge_conditions::hcal::{Map, Target};
use hitforge_detectors::Raw;
use hitforge_detectors::hcal::{Cabling, UnpackConfig, unpack};
use hitforge_kernels::hcal::{Digi, ElectronicsId};
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::{FaultLog, Findings};

use super::table::Table;

/// The unpacker as the reference ran it: before CMSSW's data-quality filter.
pub const UNFILTERED: UnpackConfig = UnpackConfig { filter_data_quality: false };

/// A map of `emap.parquet`.
pub fn reference_map(name: &str) -> Map {
    let table = Table::reference("reference/hcal/emap.parquet");
    let rows = (0..table.len()).filter(|&row| table.get::<String>("map", row) == name);
    let link = |row| {
        (
            ElectronicsId::from_raw(table.get("electronics_id", row)),
            Target::from_raw(table.get("det_id", row)),
        )
    };
    rows.map(link).collect()
}

/// The events of one `set` of `unpack_feds.parquet`.
pub struct Set {
    pub name: String,
    pub cabling: Cabling,
    pub batch: Batch,
    /// The table's row of each fragment of the batch.
    pub rows: Vec<usize>,
}

/// The table, and each of its sets.
pub fn reference_sets() -> (Table, Vec<Set>) {
    let table = Table::reference("reference/hcal/unpack_feds.parquet");
    let (names, events) = (table.column::<String>("set"), table.column::<u64>("event"));
    let feds = table.column::<u16>("fed");
    let mut all: Vec<usize> = (0..table.len()).collect();
    all.sort_by_key(|&row| (&names[row], events[row], feds[row]));
    let set = |rows: &[usize]| {
        let mut batch = Batch::new();
        for event in rows.chunk_by(|&a, &b| events[a] == events[b]) {
            let fragments = event.iter().map(|&row| (feds[row], table.get::<Vec<u8>>("payload", row)));
            batch.push_event(EventId::new(1, 1, events[event[0]]), fragments);
        }
        let cabling = Cabling::new(&reference_map(&table.get::<String>("map", rows[0]))).unwrap();
        Set { name: names[rows[0]].clone(), cabling, batch, rows: rows.to_vec() }
    };
    let sets = all.chunk_by(|&a, &b| names[a] == names[b]).map(set).collect();
    (table, sets)
}

/// Each event's digis, with its four collections one after the other, which is the order of their ids.
pub fn unpacked(
    device: &Device,
    batch: &Batch,
    cabling: &Cabling,
    config: UnpackConfig,
) -> (Vec<Vec<Digi>>, Findings) {
    let queue = device.queue().unwrap();
    let raw = Raw::upload(&queue, batch).unwrap();
    let work = |log: &mut FaultLog| {
        let digis = unpack(&queue, &raw, cabling, &config, log)?;
        let mut events = vec![Vec::new(); batch.len()];
        for collection in [&digis.hbhe, &digis.ho, &digis.hf, &digis.trigger] {
            let rows = collection.to_vec(&queue)?;
            for (event, ends) in events.iter_mut().zip(collection.offsets().windows(2)) {
                event.extend(&rows[ends[0] as usize..ends[1] as usize]);
            }
        }
        Ok::<_, hitforge_detectors::Error>(events)
    };
    FaultLog::record(&queue, work).unwrap()
}

/// A batch of events, each given as its fragments.
pub fn batch_of(events: &[Vec<Vec<u64>>]) -> Batch {
    let mut batch = Batch::new();
    for (number, fragments) in (1..).zip(events) {
        let feds = fragments.iter().map(|words| (hitforge_kernels::fed::Header(words[0]).source_id(), words));
        batch.push_event(EventId::new(1, 1, number), feds);
    }
    batch
}

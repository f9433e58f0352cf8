//! The strip reference sets as batches and conditions, and the strip chain's output as rows.

use std::path::PathBuf;

use hitforge_conditions::strip::{Cabling, Connection, ModuleConstants};
use hitforge_conditions::{RecordSet, Snapshot};
use hitforge_detectors::strip::{self, Config, DigiArrays};
use hitforge_detectors::{Chain, Keep, Raw, Start};
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::strip::{ElectronicsId, ModuleId};
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::{Findings, Queue};

use super::collect;
use super::table::Table;

/// In place of a reference set's name, the part of one that is kept with the tests.
pub const FIXTURE: &str = "fixture";

fn path(set: &str, file: String) -> PathBuf {
    match set {
        FIXTURE => super::fixture("strip").join(file),
        _ => super::data(&format!("reference/strip/{set}/{file}")),
    }
}

/// A table of a reference set.
pub fn table(set: &str, name: &str) -> Table {
    Table::open(&path(set, format!("{name}.parquet")))
}

/// A JSON file of a reference set.
pub fn json(set: &str, name: &str) -> serde_json::Value {
    super::json(&path(set, format!("{name}.json")))
}

/// A digest as the sets' summaries write it.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The strip settings of a preset.
pub fn preset(name: &str) -> Config {
    super::preset(name).strip
}

/// The events of a reference set, `copies` times over, with their CRCs checked.
pub fn batch(set: &str, copies: usize) -> Batch {
    let raw = table(set, "raw");
    let mut events = vec![Vec::new(); json(set, "events").as_array().unwrap().len()];
    for row in 0..raw.len() {
        events[raw.get::<usize>("event", row)]
            .push((raw.get::<u16>("fed_id", row), raw.get::<Vec<u8>>("payload", row)));
    }
    let mut batch = Batch::new();
    for (number, feds) in (0..).zip(events.iter().cycle().take(copies * events.len())) {
        batch.push_event(EventId::new(1, 1, number), feds.iter().map(|(fed, bytes)| (*fed, bytes)));
    }
    batch.check_crc(Subdetector::Strip);
    batch
}

/// The conditions of a reference set.
pub fn conditions(set: &str) -> Snapshot {
    let (modules, cabling) = (table(set, "modules"), table(set, "cabling"));
    let id = |table: &Table, row| ModuleId::from_raw(table.get("det_id", row)).unwrap();
    let module = |row| {
        let strips = modules.get::<Vec<u16>>("bad_strips", row).into_iter().map(|strip| strip..strip + 1);
        let whole = modules.get::<bool>("module_bad", row).then(|| 0..modules.get("n_strips", row));
        let (noise_tenths, gains) = (modules.get("noise", row), modules.get("gain", row));
        ModuleConstants { id: id(&modules, row), noise_tenths, gains, bad: strips.chain(whole).collect() }
    };
    let link = |row| {
        let channel = ElectronicsId::new(cabling.get("fed_id", row), cabling.get("fed_ch", row)).unwrap();
        (channel, Connection::to_pair(id(&cabling, row), cabling.get("apv_pair", row)))
    };
    let mut records = RecordSet::new(set);
    ModuleConstants::insert_all(&(0..modules.len()).map(module).collect::<Vec<_>>(), &mut records).unwrap();
    records.insert::<Cabling>((0..cabling.len()).map(link).collect::<hitforge_conditions::Table<_, _>>());
    records.snapshot(false).unwrap()
}

/// Runs the whole chain.
pub fn reconstruct(
    queue: &Queue,
    batch: &Batch,
    snapshot: &Snapshot,
    config: &Config,
    keep: Keep,
) -> (Table, Findings) {
    let (chain, raw) =
        (Chain::new::<strip::Strip>(config, keep, snapshot).unwrap(), Raw::upload(queue, batch).unwrap());
    collect(queue, |log, out| chain.run(queue, Start::Raw(&raw), log, out)).unwrap()
}

/// Clusters digis from the host, and stores them first if `keep` says so.
pub fn clusterize(
    queue: &Queue,
    digis: &Digis,
    snapshot: &Snapshot,
    config: &Config,
    keep: Keep,
) -> (Table, Findings) {
    let clusterizer = strip::Clusterizer::new(config, keep.candidates, snapshot).unwrap();
    let clusterized = collect(queue, |log, out| {
        let digis = strip::Digis::from_host(queue, clusterizer.modules(), digis.arrays(), log)?;
        if keep.digis {
            digis.add_to(queue, out)?;
        }
        clusterizer.run(queue, digis, log, out)
    });
    clusterized.unwrap()
}

/// Unpacks without cabling, so that a digi's id is `fed << 16 | channel`.
pub fn unpack_by_fed_channel(queue: &Queue, batch: &Batch, config: &Config) -> (Digis, Findings) {
    let (cabling, raw) = (strip::Cabling::by_fed_channel(), Raw::upload(queue, batch).unwrap());
    let (events, findings) =
        collect(queue, |log, out| strip::unpack(queue, &raw, cabling, config, log)?.add_to(queue, out))
            .unwrap();
    (Digis::of(&events), findings)
}

/// The collection `SiStripDigi` of some events.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Digis {
    pub event_offsets: Vec<u32>,
    pub det_id: Vec<u32>,
    pub strip: Vec<u16>,
    pub adc: Vec<u16>,
    pub content: Vec<u8>,
}

impl Digis {
    pub fn of(events: &Table) -> Self {
        let mut digis = Self { event_offsets: vec![0], ..Self::default() };
        for rows in (0..events.len()).map(|event| events.collection("SiStripDigi", event)) {
            digis.det_id.extend(rows.column::<u32>("detId"));
            digis.strip.extend(rows.column::<u16>("strip"));
            digis.adc.extend(rows.column::<u16>("adc"));
            digis.content.extend(rows.column::<u8>("content"));
            digis.event_offsets.push(digis.adc.len() as u32);
        }
        digis
    }

    pub fn arrays(&self) -> DigiArrays<'_> {
        let Self { event_offsets, det_id, strip, adc, content } = self;
        DigiArrays { event_offsets, det_id, strip, adc, content }
    }

    /// Each digi's event, id, strip and ADC value.
    pub fn rows(&self) -> impl Iterator<Item = (u32, u32, u16, u16)> {
        (0..).zip(self.event_offsets.windows(2)).flat_map(move |(event, rows)| {
            (rows[0] as usize..rows[1] as usize)
                .map(move |row| (event, self.det_id[row], self.strip[row], self.adc[row]))
        })
    }
}

/// A row of `SiStripCluster`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub det_id: u32,
    pub first_strip: u16,
    pub adcs: Vec<u8>,
    pub barycenter: f32,
    pub charge: u32,
}

/// The clusters of each event.
pub fn clusters(events: &Table) -> Vec<Vec<Cluster>> {
    let of_event = |event| {
        let rows = events.collection("SiStripCluster", event);
        let columns = rows
            .column("detId")
            .into_iter()
            .zip(rows.column("firstStrip"))
            .zip(rows.column::<Vec<u8>>("adcs"));
        let columns = columns
            .zip(rows.column("barycenter"))
            .zip(rows.column("charge"))
            .zip(rows.column::<usize>("size"));
        let cluster =
            |(((((det_id, first_strip), adcs), barycenter), charge), size): ((((_, Vec<u8>), _), _), _)| {
                assert_eq!(adcs.len(), size);
                Cluster { det_id, first_strip, adcs, barycenter, charge }
            };
        columns.map(cluster).collect()
    };
    (0..events.len()).map(of_event).collect()
}

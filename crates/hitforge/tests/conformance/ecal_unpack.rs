//! ECAL ids, the electronics map and the DCC unpacker against `channels.parquet` and `raw.parquet`, exactly.

use hitforge::Device;
use hitforge_conditions::ecal::ElectronicsMap;
use hitforge_conditions::{Kind, Moment, Source, Sources};
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::{CRYSTALS, EcalId, SAMPLES};
use hitforge_kernels::fault::Severity;
use hitforge_runtime::Findings;

use crate::support::data;
use crate::support::dcc::{reference_batch, reference_cabling, reference_channels, reference_events, unpack};
use crate::support::table::{Cell, Table};

crate::tests! {
    device: [whole_events_match, each_fragment_matches, each_injected_fault_that_loses_digis_is_reported],
    host: [ids_match, the_electronics_map_matches],
}

const RAW: &str = "reference/ecal/raw.parquet";

/// Each of CMSSW's lists of integrity errors, and whether it holds detector ids and not electronics ids.
const ERROR_LISTS: [(&str, EcalKind, bool); 6] = [
    ("err_gain", EcalKind::GainZero, true),
    ("err_gain_switch", EcalKind::GainSwitch, true),
    ("err_channel_id", EcalKind::CrystalId, true),
    ("err_tower_id", EcalKind::TowerId, false),
    ("err_zs_xtal_id", EcalKind::CrystalOrder, false),
    ("err_block_size", EcalKind::BlockLength, false),
];

fn ids_match() {
    let table = Table::reference("reference/ecal/channels.parquet");
    assert_eq!(table.len(), CRYSTALS);
    let (hashed, region): (Vec<usize>, Vec<u8>) =
        (table.column("hashed_index"), table.column("laser_region"));
    for (row, raw) in table.column("det_id").into_iter().enumerate() {
        let id = EcalId::from_raw(raw).unwrap();
        assert_eq!((id.hashed_index(), id.laser_region()), (hashed[row], region[row]), "{id}");
    }
}

fn the_electronics_map_matches() {
    let file = Source::record(Kind::of::<ElectronicsMap>(), data("real/conditions/ecal/EEMap.txt.zst"));
    let map = Sources::open([file], false).unwrap().at(Moment::run(1)).get::<ElectronicsMap>().unwrap();
    for (id, channel) in reference_channels() {
        assert_eq!(map.channel(id), Some(channel), "{id}");
        // The trigger towers of the map and the nominal directions are independent, so each checks the other.
        let tower = map.trigger_tower(id).unwrap();
        let position = id.position();
        let apart = (position.phi.to_degrees() - (tower.iphi() as f32 - 0.5) * 5.0).rem_euclid(360.0);
        assert!(apart.min(360.0 - apart) < 12.0 && tower.ieta() as f32 * position.eta > 0.0, "{id}");
    }
}

fn whole_events_match(device: &Device) {
    let table = Table::reference(RAW);
    assert_matches(device, &table, &reference_events(&table));
}

fn each_fragment_matches(device: &Device) {
    let table = Table::reference(RAW);
    assert_matches(device, &table, &(0..table.len()).map(|row| vec![row]).collect::<Vec<_>>());
}

/// CMSSW lists only some of its losses. An event of one fragment is a damaged copy of a fragment of the first event.
fn each_injected_fault_that_loses_digis_is_reported(device: &Device) {
    let table = Table::reference(RAW);
    let events = reference_events(&table);
    let (_, findings) = unpack(device, &reference_batch(&table, &events), &reference_cabling());
    let errors = |event: usize, fed: u16| {
        let own = findings.faults.iter().filter(|fault| (fault.event as usize, fault.fed) == (event, fed));
        own.filter(|fault| fault.kind.describe().severity == Severity::Error).count()
    };
    let digis = |row| table.get::<Vec<u32>>("digi_id", row).len();
    let mut losses = 0;
    for (event, rows) in events.iter().enumerate() {
        if let &[row] = rows.as_slice() {
            let fed: u16 = table.get("fed", row);
            let sound = *events[0].iter().find(|&&row| table.get::<u16>("fed", row) == fed).unwrap();
            if digis(row) < digis(sound) {
                assert!(errors(event, fed) > 0, "{} in event {event}", table.get::<String>("case", row));
                losses += 1;
            }
        } else {
            let is_listed = |kind| ERROR_LISTS.iter().any(|&(_, listed, _)| kind == listed.into());
            let others = findings
                .faults
                .iter()
                .filter(|fault| fault.event as usize == event && !is_listed(fault.kind));
            assert_eq!(others.collect::<Vec<_>>(), [&findings.faults[0]; 0], "sound event {event}");
        }
    }
    assert!(losses > 0);
}

fn assert_matches(device: &Device, table: &Table, events: &[Vec<usize>]) {
    let (ours, findings) = unpack(device, &reference_batch(table, events), &reference_cabling());
    for (event, rows) in events.iter().enumerate() {
        let place = format!("{}, row {}", table.get::<String>("case", rows[0]), rows[0]);
        let mut digis = pairs::<[u16; SAMPLES]>(&ours.collection("DigiEB", event), "samples");
        digis.extend(pairs(&ours.collection("DigiEE", event), "samples"));
        let samples = joined::<u16>(table, rows, "digi_samples");
        assert_eq!(digis, sorted(joined(table, rows, "digi_id"), samples.as_chunks().0.to_vec()), "{place}");

        let expected = sorted(joined(table, rows, "tp_id"), joined::<u16>(table, rows, "tp_word"));
        assert_eq!(pairs(&ours.collection("EcalTrigPrim", event), "word"), expected, "{place}");
        let expected = sorted(joined(table, rows, "sr_id"), joined::<u8>(table, rows, "sr_flag"));
        assert_eq!(pairs(&ours.collection("EcalSrFlag", event), "flag"), expected, "{place}");

        for (list, kind, of_crystals) in ERROR_LISTS {
            let mut expected: Vec<u32> = joined(table, rows, list);
            expected.sort_unstable();
            assert_eq!(places(&findings, event, kind, of_crystals), expected, "{list} of {place}");
        }
    }
}

fn places(findings: &Findings, event: usize, kind: EcalKind, of_crystals: bool) -> Vec<u32> {
    let faults = findings.of(kind).filter(|fault| fault.event as usize == event);
    let mut ids: Vec<_> =
        faults.map(|fault| if of_crystals { fault.det_id } else { fault.electronics_id }).collect();
    ids.sort_unstable();
    ids
}

fn joined<T: Cell>(table: &Table, rows: &[usize], column: &str) -> Vec<T> {
    rows.iter().flat_map(|&row| table.get::<Vec<T>>(column, row)).collect()
}

fn pairs<T: Cell>(collection: &Table, column: &str) -> Vec<(u32, T)> {
    collection.column("detId").into_iter().zip(collection.column(column)).collect()
}

fn sorted<T: Ord>(ids: Vec<u32>, values: Vec<T>) -> Vec<(u32, T)> {
    assert_eq!(ids.len(), values.len());
    let mut pairs: Vec<_> = ids.into_iter().zip(values).collect();
    pairs.sort();
    pairs
}

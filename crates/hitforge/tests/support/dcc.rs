//! Runs the ECAL unpacker, and reads its reference data.

use std::collections::HashMap;

use hitforge::Device;
use hitforge_detectors::Raw;
use hitforge_detectors::ecal::{self, Blocks, Cabling};
use hitforge_kernels::ecal::{Dcc, EcalId, ElectronicsId};
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::Findings;

use super::collect;
use super::table::Table;

/// The collections of a batch, and what was reported.
pub fn unpack(device: &Device, batch: &Batch, cabling: &Cabling) -> (Table, Findings) {
    let queue = device.queue().unwrap();
    let raw = Raw::upload(&queue, batch).unwrap();
    collect(&queue, |log, out| ecal::unpack(&queue, &raw, cabling, Blocks::All, log)?.add_to(&queue, out))
        .unwrap()
}

/// The channel of each crystal in the reference data.
pub fn reference_channels() -> HashMap<EcalId, ElectronicsId> {
    let table = Table::reference("reference/ecal/channels.parquet");
    let [id, dcc, tower, strip, xtal] =
        ["det_id", "dcc", "tower", "strip", "xtal"].map(|name| table.column(name));
    let channel = |row: usize| ElectronicsId::new(Dcc::new(dcc[row])?, tower[row], strip[row], xtal[row]);
    (0..table.len()).map(|row| (EcalId::from_raw(id[row]).unwrap(), channel(row).unwrap())).collect()
}

/// The cabling of the reference data, with no crystal known to be dead.
pub fn reference_cabling() -> Cabling {
    let channels = reference_channels();
    Cabling::new(|id| channels.get(&id).copied(), |_| false)
}

/// A batch with an event for each list of rows of `raw.parquet`.
pub fn reference_batch(table: &Table, events: &[Vec<usize>]) -> Batch {
    let mut batch = Batch::new();
    for (number, rows) in (1..).zip(events) {
        let feds = rows.iter().map(|&row| (table.get("fed", row), table.get::<Vec<u8>>("payload", row)));
        batch.push_event(EventId::new(1, 1, number), feds);
    }
    batch
}

/// The rows of each event of `raw.parquet`.
pub fn reference_events(table: &Table) -> Vec<Vec<usize>> {
    let (event, rows): (Vec<u32>, Vec<usize>) = (table.column("event"), (0..table.len()).collect());
    rows.chunk_by(|&a, &b| event[a] == event[b]).map(<[usize]>::to_vec).collect()
}

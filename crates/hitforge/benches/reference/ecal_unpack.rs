//! The DCC unpacker on the real event of `raw.parquet`.

use hitforge_detectors::Raw;
use hitforge_detectors::ecal::{self, Blocks};
use hitforge_runtime::{FaultLog, Queue};

use crate::support::dcc::{reference_batch, reference_cabling, reference_events};
use crate::support::table::Table;
use crate::{Case, best};

/// One event is too little work for a GPU.
const GPU_REPEATS: usize = 256;

pub const CASES: &[Case] = &[
    ("ecal_unpack", |queue| unpack(queue, Blocks::Crystals)),
    ("ecal_unpack_trigger", |queue| unpack(queue, Blocks::All)),
];

/// From fragments to sorted digis and their faults, and with `Blocks::All` to trigger primitives and flags as well.
fn unpack(queue: &Queue, read: Blocks) -> f64 {
    let table = Table::reference("reference/ecal/raw.parquet");
    let events = vec![reference_events(&table).swap_remove(0); if queue.is_wide() { GPU_REPEATS } else { 1 }];
    let (batch, cabling) = (reference_batch(&table, &events), reference_cabling());
    let work = || {
        let raw = Raw::upload(queue, &batch).unwrap();
        let unpack = |log: &mut _| ecal::unpack(queue, &raw, &cabling, read, log);
        FaultLog::record(queue, unpack).unwrap()
    };
    best(work().0.digis.len(), work)
}

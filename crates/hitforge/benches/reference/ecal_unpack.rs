//! The DCC unpacker on the real event of `raw.parquet`.

use hitforge::chain::Raw;
use hitforge::device::Queue;
use hitforge::ecal::{self, Blocks};
use hitforge::log::FaultLog;

use crate::support::dcc::{reference_batch, reference_cabling, reference_events};
use crate::support::table::Table;
use crate::{Case, best};

pub const CASES: &[Case] = &[("ecal_unpack", unpack)];

/// From fragments to sorted digis and their faults. It reads the trigger's data too, of which CMSSW's figure has
/// only the selective-readout flags.
fn unpack(queue: &Queue) -> f64 {
    let table = Table::reference("reference/ecal/raw.parquet");
    let (batch, cabling) = (reference_batch(&table, &reference_events(&table)[..1]), reference_cabling());
    let work = || {
        let raw = Raw::upload(queue, &batch).unwrap();
        let unpack = |log: &mut _| ecal::unpack(queue, &raw, &cabling, Blocks::All, log);
        FaultLog::record(queue, unpack).unwrap()
    };
    best(work().0.digis.len(), work)
}

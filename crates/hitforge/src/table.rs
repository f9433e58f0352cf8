//! The output's table: a row per event, with its id, its collections and its faults.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt16Array, UInt32Array, UInt64Array};
use hitforge_kernels::fault::Fault;
use hitforge_raw::EventId;

use crate::columns::{lists, structs};

/// The name of the collection of faults.
pub const FAULTS: &str = "Faults";

/// Joins the ids of some events, their collections and their sorted faults.
pub(crate) fn events(ids: &[EventId], collections: Vec<(&str, ArrayRef)>, faults: &[Fault]) -> RecordBatch {
    let each = ids.iter();
    let scalars: [(&str, ArrayRef); 5] = [
        ("run", Arc::new(UInt32Array::from_iter_values(each.clone().map(|id| id.run)))),
        ("luminosityBlock", Arc::new(UInt32Array::from_iter_values(each.clone().map(|id| id.lumi)))),
        ("event", Arc::new(UInt64Array::from_iter_values(each.clone().map(|id| id.event)))),
        ("bunchCrossing", Arc::new(UInt16Array::from_iter_values(each.clone().map(|id| id.bunch_crossing)))),
        ("time", Arc::new(UInt64Array::from_iter_values(each.map(|id| id.time.unwrap_or(0))))),
    ];
    let columns = scalars.into_iter().chain(collections).chain([(FAULTS, fault_lists(ids.len(), faults))]);
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, false)))
        .expect("every collection has a list for each event")
}

fn fault_lists(events: usize, faults: &[Fault]) -> ArrayRef {
    let text =
        |of: fn(&Fault) -> &'static str| Arc::new(StringArray::from_iter_values(faults.iter().map(of)));
    let number = |of: fn(&Fault) -> u32| Arc::new(UInt32Array::from_iter_values(faults.iter().map(of)));
    let columns: [(_, ArrayRef); 7] = [
        ("fed", Arc::new(UInt16Array::from_iter_values(faults.iter().map(|fault| fault.fed)))),
        ("detector", text(|fault| fault.kind.origin().name())),
        ("kind", text(|fault| fault.kind.describe().name)),
        ("severity", text(|fault| fault.kind.describe().severity.name())),
        ("byte", number(|fault| fault.byte)),
        ("detId", number(|fault| fault.det_id)),
        ("electronicsId", number(|fault| fault.electronics_id)),
    ];
    let offsets =
        (0..=events).map(|event| faults.partition_point(|fault| (fault.event as usize) < event) as i32);
    lists(offsets.collect(), structs(columns))
}

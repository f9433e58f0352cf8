//! The output's table: a row per event, with its id, its collections and its faults.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, BooleanArray, PrimitiveArray, RecordBatch, StringArray, UInt16Array, UInt32Array,
};
use hitforge_kernels::fault::{Fault, Kind};
use hitforge_raw::{Era, EventId};
use hitforge_runtime::{Number, Rows, lists, numbers, structs};

use crate::error::Refusal;
use crate::{Keep, Result};

/// The name of the collection of faults.
pub const FAULTS: &str = "Faults";

/// The names of the columns that tell of the event itself. Outputs of 0.2.0 and earlier have only the first five. The
/// last three come with digis: they are what else the RAW file told that the reconstruction depends on.
pub const ID_COLUMNS: [&str; 10] = [
    "run",
    "luminosityBlock",
    "event",
    "bunchCrossing",
    "time",
    "isRealData",
    "triggerType",
    "luminosityBlockTime",
    "simulatedBunchSpacing",
    "simulatedEra",
];
const ID_COLUMNS_WITHOUT_DIGIS: usize = 7;

/// Joins the ids of some events, their collections and their sorted faults.
pub(crate) fn events(
    ids: &[EventId],
    keep: Keep,
    collections: Vec<(&str, ArrayRef)>,
    faults: &[Fault],
) -> RecordBatch {
    fn column<T: Number>(ids: &[EventId], of: impl Fn(&EventId) -> T) -> ArrayRef {
        Arc::new(PrimitiveArray::<T::Arrow>::from_iter_values(ids.iter().map(of)))
    }
    let scalars: [ArrayRef; ID_COLUMNS.len()] = [
        column(ids, |id| id.run),
        column(ids, |id| id.lumi),
        column(ids, |id| id.event),
        column(ids, |id| id.bunch_crossing),
        column(ids, |id| id.time.unwrap_or(0)),
        Arc::new(BooleanArray::from(ids.iter().map(|id| id.is_real).collect::<Vec<_>>())),
        column(ids, |id| id.trigger_type),
        column(ids, |id| id.lumi_time.unwrap_or(0)),
        column(ids, |id| id.bunch_spacing_ns.unwrap_or(0)),
        column(ids, |id| id.simulated_era.map_or(0, Era::first_year)),
    ];
    let columns = ID_COLUMNS
        .into_iter()
        .zip(scalars)
        .take(if keep.digis { ID_COLUMNS.len() } else { ID_COLUMNS_WITHOUT_DIGIS })
        .chain(collections)
        .chain([(FAULTS, fault_lists(ids.len(), faults))]);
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

/// The id of each event of a table. Without `isRealData`, an event is real unless it is in run 1.
pub fn read_ids(table: &RecordBatch) -> Result<Vec<EventId>> {
    fn required<'a, T: Number>(table: &'a RecordBatch, name: &str) -> Result<&'a [T]> {
        Ok(numbers(table.column_by_name(name), name)?)
    }
    /// The value of a row, unless that is 0 or the table lacks the column.
    fn optional<T: Number>(table: &RecordBatch, name: &str) -> Result<impl Fn(usize) -> Option<T>> {
        let values = table.column_by_name(name).map(|column| numbers::<T>(Some(column), name)).transpose()?;
        Ok(move |row| values.map(|values| values[row]).filter(|value: &T| !value.is_zero()))
    }
    let [run, lumi, event, crossing, time, is_real, trigger_type, lumi_time, spacing, era] = ID_COLUMNS;
    let run = required(table, run)?;
    let lumi = required(table, lumi)?;
    let event = required(table, event)?;
    let crossing = required(table, crossing)?;
    let time = required::<u64>(table, time)?;
    let flags = table.column_by_name(is_real);
    let is_real = flags
        .map(|flags| flags.as_boolean_opt().ok_or_else(|| hitforge_runtime::Error::Column(is_real.into())))
        .transpose()?;
    let trigger_type = optional(table, trigger_type)?;
    let lumi_time = optional(table, lumi_time)?;
    let spacing = optional(table, spacing)?;
    let year = optional::<u16>(table, era)?;
    let id = |row: usize| {
        let plain = EventId::new(run[row], lumi[row], event[row]);
        EventId {
            bunch_crossing: crossing[row],
            time: Some(time[row]).filter(|&time| time != 0),
            is_real: is_real.map_or(plain.is_real, |flags| flags.value(row)),
            trigger_type: trigger_type(row).unwrap_or(0),
            lumi_time: lumi_time(row),
            bunch_spacing_ns: spacing(row),
            simulated_era: Era::ALL.into_iter().find(|era| year(row) == Some(era.first_year())),
            ..plain
        }
    };
    Ok((0..table.num_rows()).map(id).collect())
}

/// The kind that an output calls by these names.
pub(crate) fn fault_kind(detector: &str, name: &str) -> Result<Kind> {
    let found = Kind::all().find(|kind| kind.name == name && kind.kind.origin().name() == detector);
    Ok(found
        .ok_or_else(|| Refusal::UnknownFault { detector: detector.to_owned(), name: name.to_owned() })?
        .kind)
}

/// The faults of a table, in its order.
pub(crate) fn read_faults(table: &RecordBatch) -> Result<Vec<Fault>> {
    let rows = Rows::of(table, FAULTS)?;
    let (detector, name, fed) = (rows.texts("detector")?, rows.texts("kind")?, rows.numbers("fed")?);
    let (byte, det_id, electronics_id) =
        (rows.numbers("byte")?, rows.numbers("detId")?, rows.numbers("electronicsId")?);
    let fault = |(event, row): (u32, usize)| {
        let kind = fault_kind(detector.value(row), name.value(row))?;
        Ok(Fault {
            event,
            fed: fed[row],
            kind,
            byte: byte[row],
            det_id: det_id[row],
            electronics_id: electronics_id[row],
        })
    };
    let events = (0..).zip(rows.offsets.windows(2));
    events
        .flat_map(|(event, own)| (own[0] as usize..own[1] as usize).map(move |row| (event, row)))
        .map(fault)
        .collect()
}

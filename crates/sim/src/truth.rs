//! What the simulation put into the detectors, for the reconstruction to be compared with.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, ListArray, RecordBatch, StructArray, UInt32Array, UInt64Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, Field};

use crate::Event;

/// The signals of one event's triggered crossing, in channels that were read out. Each list is sorted by id.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Truth {
    /// In crystals.
    pub ecal: Vec<Deposit>,
    /// In HCAL cells.
    pub hcal: Vec<Deposit>,
    /// In strip modules.
    pub strip: Vec<Crossing>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Deposit {
    /// CMSSW's id of the cell.
    pub det_id: u32,
    /// In GeV, as a perfect reconstruction would give it.
    pub energy: f32,
    /// In ns, likewise.
    pub time: f32,
}

/// A particle's way through one strip module.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crossing {
    /// CMSSW's id of the module.
    pub det_id: u32,
    /// The centre of its charge, in strips; strip 0 spans 0 to 1.
    pub barycenter: f32,
    /// Its charge, in calibrated ADC counts.
    pub charge: f32,
}

/// A row for each event, laid out like the reconstruction's output.
pub(crate) fn table(events: &[Event]) -> Result<RecordBatch, ArrowError> {
    let deposits = |list: fn(&Truth) -> &[Deposit]| {
        collection(events, list, ["energy", "time"], |deposit| {
            (deposit.det_id, [deposit.energy, deposit.time])
        })
    };
    let crossing = |crossing: &Crossing| (crossing.det_id, [crossing.barycenter, crossing.charge]);
    let ids = || events.iter().map(|event| event.id);
    let columns: [(_, ArrayRef); _] = [
        ("run", Arc::new(UInt32Array::from_iter_values(ids().map(|id| id.run)))),
        ("luminosityBlock", Arc::new(UInt32Array::from_iter_values(ids().map(|id| id.lumi)))),
        ("event", Arc::new(UInt64Array::from_iter_values(ids().map(|id| id.event)))),
        ("TrueEcal", deposits(|truth| &truth.ecal)),
        ("TrueHcal", deposits(|truth| &truth.hcal)),
        ("TrueStrip", collection(events, |truth| &truth.strip, ["barycenter", "charge"], crossing)),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, false)))
}

fn collection<T>(
    events: &[Event],
    list: fn(&Truth) -> &[T],
    names: [&str; 2],
    fields: impl Fn(&T) -> (u32, [f32; 2]),
) -> ArrayRef {
    let rows = || events.iter().flat_map(|event| list(&event.truth)).map(&fields);
    let value = |n: usize| Arc::new(Float32Array::from_iter_values(rows().map(|(_, values)| values[n])));
    let ids = Arc::new(UInt32Array::from_iter_values(rows().map(|(id, _)| id)));
    let columns: [(_, ArrayRef); _] = [("detId", ids), (names[0], value(0)), (names[1], value(1))];
    let field = |name, array: &ArrayRef| Arc::new(Field::new(name, array.data_type().clone(), false));
    let rows: ArrayRef =
        Arc::new(StructArray::from(columns.map(|(name, array)| (field(name, &array), array)).to_vec()));
    let offsets = OffsetBuffer::from_lengths(events.iter().map(|event| list(&event.truth).len()));
    Arc::new(ListArray::new(field("item", &rows), offsets, rows, None))
}

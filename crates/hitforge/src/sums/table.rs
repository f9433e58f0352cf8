//! The table of one group's sums: a row for each channel that has a hit, by collection and id.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch, UInt32Array, UInt64Array};
use arrow_schema::SchemaRef;
use hitforge_runtime::{Error, lists, numbers, structs};

use super::exact::Exact;
use super::{By, Group, Key};
use crate::Result;
use crate::choice::catalogue;
use crate::table::ID_COLUMNS;

/// Those of hits in the order of the kernel's, and then those of clusters.
pub(super) const SUMS: [&str; 7] =
    ["sumEnergy", "sumEnergy2", "sumTime", "sumTime2", "sumCharge", "sumCharge2", "sumSize"];
const COLLECTION: &str = "collection";
const DET_ID: &str = "detId";
const COUNT: &str = "count";
const EVENTS: &str = "events";
const REMAINDERS: &str = "remainders";
/// Far above any true sum, and far below where adding them would overflow.
const LARGEST: f64 = 1e200;

/// The sums of one channel. Writing them leaves each at 0.
#[derive(Default)]
pub(super) struct Row {
    pub count: u64,
    pub sums: [Exact; SUMS.len()],
    /// Which of them the collection has.
    pub has: [bool; SUMS.len()],
}

#[derive(Default)]
struct SumColumn {
    nearest: Float64Builder,
    ends: Vec<i32>,
    remainders: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Builder {
    collections: StringBuilder,
    det_ids: Vec<u32>,
    counts: Vec<u64>,
    sums: [SumColumn; SUMS.len()],
}

impl Builder {
    pub fn push(&mut self, collection: &str, det_id: u32, row: &mut Row) {
        self.collections.append_value(collection);
        self.det_ids.push(det_id);
        self.counts.push(std::mem::take(&mut row.count));
        for ((column, sum), has) in self.sums.iter_mut().zip(&mut row.sums).zip(&mut row.has) {
            column.nearest.append_option(std::mem::take(has).then(|| sum.take_nearest().unwrap_or(0.0)));
            column.remainders.extend(std::iter::from_fn(|| sum.take_nearest()));
            column.ends.push(column.remainders.len() as i32);
        }
    }

    pub fn finish(mut self) -> RecordBatch {
        let mut columns: Vec<(_, ArrayRef, _)> = vec![
            (COLLECTION, Arc::new(self.collections.finish()), false),
            (DET_ID, Arc::new(UInt32Array::from(self.det_ids)), false),
            (COUNT, Arc::new(UInt64Array::from(self.counts)), false),
        ];
        let mut remainders = Vec::new();
        for (name, mut column) in SUMS.into_iter().zip(self.sums) {
            columns.push((name, Arc::new(column.nearest.finish()), true));
            let offsets = [0].into_iter().chain(column.ends).collect();
            remainders.push((name, lists(offsets, Arc::new(Float64Array::from(column.remainders)))));
        }
        columns.push((REMAINDERS, structs(remainders), false));
        RecordBatch::try_from_iter_with_nullable(columns).expect("each column has every row")
    }
}

/// A group's table as the file has it, with its keys and its number of events.
pub(crate) fn with_keys(table: &RecordBatch, group: &Group) -> RecordBatch {
    let rows = table.num_rows();
    let keys = ID_COLUMNS.into_iter().zip([group.key.run, group.key.lumi]);
    let keys = keys.filter_map(|(name, key)| {
        Some((name, Arc::new(UInt32Array::from_value(key?, rows)) as ArrayRef, false))
    });
    let own = table.schema_ref().fields().iter().zip(table.columns());
    let mut columns: Vec<_> = keys
        .chain(own.map(|(field, column)| (field.name().as_str(), column.clone(), field.is_nullable())))
        .collect();
    columns.insert(columns.len() - 1, (EVENTS, Arc::new(UInt64Array::from_value(group.events, rows)), false));
    RecordBatch::try_from_iter_with_nullable(columns).expect("each column has every row")
}

/// The columns of a file.
pub(crate) fn schema(by: By) -> SchemaRef {
    let key = by.group_of(Key { run: Some(0), lumi: Some(0) });
    with_keys(&Builder::default().finish(), &Group { key, events: 0 }).schema()
}

/// Cuts rows of a file where their keys change.
pub(super) fn by_key(table: &RecordBatch, by: By) -> Result<Vec<(Key, RecordBatch)>> {
    let column =
        |name, is_there: bool| is_there.then(|| numbers::<u32>(table.column_by_name(name), name)).transpose();
    let runs = column(ID_COLUMNS[0], by >= By::Run)?;
    let lumis = column(ID_COLUMNS[1], by == By::Lumi)?;
    let key = |row| Key { run: runs.map(|runs| runs[row]), lumi: lumis.map(|lumis| lumis[row]) };
    let keys: Vec<_> = (0..table.num_rows()).map(key).collect();
    let mut end = 0;
    let stretches = keys.chunk_by(Key::eq).map(|same| {
        end += same.len();
        (same[0], table.slice(end - same.len(), same.len()))
    });
    Ok(stretches.collect())
}

struct SumView<'a> {
    nearest: &'a Float64Array,
    offsets: &'a [i32],
    remainders: &'a [f64],
}

impl<'a> SumView<'a> {
    fn of(table: &'a RecordBatch, name: &str) -> Option<Self> {
        let nearest = table.column_by_name(name)?.as_primitive_opt::<Float64Type>()?;
        let lists =
            table.column_by_name(REMAINDERS)?.as_struct_opt()?.column_by_name(name)?.as_list_opt::<i32>()?;
        let remainders = lists.values().as_primitive_opt::<Float64Type>()?.values();
        let mut all = nearest.iter().flatten().chain(remainders.iter().copied());
        all.all(|value| value.abs() < LARGEST).then(|| Self {
            nearest,
            offsets: lists.value_offsets(),
            remainders,
        })
    }
}

/// The checked columns of a table.
pub(super) struct View<'a> {
    /// The place of each row's collection in the catalogue.
    pub collections: Vec<usize>,
    det_ids: &'a [u32],
    pub counts: &'a [u64],
    sums: Vec<SumView<'a>>,
}

impl<'a> View<'a> {
    pub fn of(table: &'a RecordBatch) -> Result<Self> {
        let place = |name: Option<&str>| catalogue().iter().position(|entry| Some(entry.name) == name);
        let names = table.column_by_name(COLLECTION).and_then(|names| names.as_string_opt::<i32>());
        let collections = names.and_then(|names| names.iter().map(place).collect());
        let sum = |name: &str| SumView::of(table, name).ok_or_else(|| Error::Column(name.into()));
        Ok(Self {
            collections: collections.ok_or_else(|| Error::Column(COLLECTION.into()))?,
            det_ids: numbers(table.column_by_name(DET_ID), DET_ID)?,
            counts: numbers(table.column_by_name(COUNT), COUNT)?,
            sums: SUMS.into_iter().map(sum).collect::<Result<_, _>>()?,
        })
    }

    fn add_to(&self, row: usize, total: &mut Row) {
        total.count = total.count.saturating_add(self.counts[row]);
        for (place, sum) in self.sums.iter().enumerate().filter(|(_, sum)| sum.nearest.is_valid(row)) {
            total.has[place] = true;
            total.sums[place].add(sum.nearest.value(row));
            let remainders = &sum.remainders[sum.offsets[row] as usize..sum.offsets[row + 1] as usize];
            remainders.iter().for_each(|&term| total.sums[place].add(term));
        }
    }
}

/// One table with the sums of all.
pub(super) fn merge(tables: &[RecordBatch]) -> Result<RecordBatch> {
    let views = tables.iter().map(View::of).collect::<Result<Vec<_>>>()?;
    let mut rows = Vec::new();
    for view in &views {
        rows.extend(
            (0..view.counts.len()).map(|row| ((view.collections[row], view.det_ids[row]), view, row)),
        );
    }
    // This sort finds that each table is in order already.
    rows.sort_by_key(|&(channel, ..)| channel);
    let mut builder = Builder::default();
    let mut total = Row::default();
    for same in rows.chunk_by(|a, b| a.0 == b.0) {
        same.iter().for_each(|&(_, view, row)| view.add_to(row, &mut total));
        let (collection, det_id) = same[0].0;
        builder.push(catalogue()[collection].name, det_id, &mut total);
    }
    Ok(builder.finish())
}

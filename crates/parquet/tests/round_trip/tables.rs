//! Random tables, and their Parquet files.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeListArray, Float32Array, Int8Array, Int16Array, Int32Array, ListArray,
    RecordBatch, StringArray, StructArray, UInt8Array, UInt16Array, UInt32Array, UInt64Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use hitforge_parquet::{Encoder, FileWriter, Layout};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::file::metadata::KeyValue;
use proptest::collection::vec;
use proptest::prelude::*;

/// The tables of each row group.
pub type Groups = Vec<Vec<RecordBatch>>;

/// The types whose lists the crate encodes itself.
pub const OWN: [DataType; 8] = {
    use DataType::*;
    [Boolean, Float32, Int8, Int16, Int32, UInt8, UInt16, UInt32]
};

pub fn list(item: DataType) -> DataType {
    DataType::new_list(item, false)
}

pub fn fields(types: impl IntoIterator<Item = DataType>) -> Fields {
    (0..).zip(types).map(|(place, kind)| Field::new(format!("f{place}"), kind, false)).collect()
}

/// Like an output: an event's own columns, collections with each type in each shape, and one with text.
pub fn like_an_output() -> SchemaRef {
    let collection = |types: &[DataType]| list(DataType::Struct(fields(types.to_vec())));
    Arc::new(Schema::new(fields([
        DataType::UInt64,
        DataType::Boolean,
        collection(&OWN),
        collection(&OWN.map(list)),
        collection(&OWN.map(|item| DataType::new_fixed_size_list(item, 3, false))),
        collection(&[DataType::UInt16, DataType::Utf8]),
    ])))
}

/// Values of a type without children, from numbers of so many bits.
pub fn values(kind: &DataType, length: usize, bits: u32, seed: u64) -> ArrayRef {
    let scrambled = |place: u64| (place ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let numbers = (0..length as u64).map(|place| scrambled(place).unbounded_shr(u64::BITS - bits));
    match kind {
        DataType::Boolean => Arc::new(BooleanArray::from(numbers.map(|n| n % 2 == 1).collect::<Vec<_>>())),
        DataType::Float32 => Arc::new(Float32Array::from_iter_values(numbers.map(|n| n as i32 as f32 / 7.0))),
        DataType::Int8 => Arc::new(Int8Array::from_iter_values(numbers.map(|n| n as i8))),
        DataType::Int16 => Arc::new(Int16Array::from_iter_values(numbers.map(|n| n as i16))),
        DataType::Int32 => Arc::new(Int32Array::from_iter_values(numbers.map(|n| n as i32))),
        DataType::UInt8 => Arc::new(UInt8Array::from_iter_values(numbers.map(|n| n as u8))),
        DataType::UInt16 => Arc::new(UInt16Array::from_iter_values(numbers.map(|n| n as u16))),
        DataType::UInt32 => Arc::new(UInt32Array::from_iter_values(numbers.map(|n| n as u32))),
        DataType::UInt64 => Arc::new(UInt64Array::from_iter_values(numbers)),
        DataType::Utf8 => {
            Arc::new(StringArray::from_iter_values(numbers.map(|n| "ab".repeat(n as usize % 5))))
        }
        other => panic!("no values of {other}"),
    }
}

pub fn lists(lengths: impl IntoIterator<Item = usize>, items: ArrayRef) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), false));
    Arc::new(ListArray::new(item, OffsetBuffer::from_lengths(lengths), items, None))
}

/// An array that is a slice of a longer one, as are its children.
fn array(kind: DataType, length: usize) -> BoxedStrategy<ArrayRef> {
    let sliced = move |skipped| {
        whole_array(kind.clone(), skipped + length).prop_map(move |a| a.slice(skipped, length))
    };
    (0..3usize).prop_flat_map(sliced).boxed()
}

fn whole_array(kind: DataType, length: usize) -> BoxedStrategy<ArrayRef> {
    match kind {
        DataType::List(item) => {
            let longest: usize = if length < 10 { 150 } else { 6 };
            let lengths = (0..=longest).prop_flat_map(|most| prop_oneof![Just(0), 0..=most.min(2), 0..=most]);
            let lengths = prop_oneof![1 => Just(vec![0; length]), 4 => vec(lengths, length)];
            let fill = move |lengths: Vec<usize>| {
                array(item.data_type().clone(), lengths.iter().sum())
                    .prop_map(move |items| lists(lengths.clone(), items))
            };
            lengths.prop_flat_map(fill).boxed()
        }
        DataType::FixedSizeList(item, size) => array(item.data_type().clone(), length * size as usize)
            .prop_map(move |items| Arc::new(FixedSizeListArray::new(item.clone(), size, items, None)) as _)
            .boxed(),
        DataType::Struct(fields) => columns(&fields, length)
            .prop_map(move |columns| Arc::new(StructArray::new(fields.clone(), columns, None)) as _)
            .boxed(),
        // Most fit a dictionary, so that a chunk's pages differ in width before one falls back.
        _ => (prop_oneof![4 => 0..=13u32, 1 => 0..=64u32], any::<u64>())
            .prop_map(move |(bits, seed)| values(&kind, length, bits, seed))
            .boxed(),
    }
}

fn columns(fields: &Fields, length: usize) -> Vec<BoxedStrategy<ArrayRef>> {
    fields.iter().map(|field| array(field.data_type().clone(), length)).collect()
}

pub fn groups(schema: SchemaRef) -> impl Strategy<Value = Groups> {
    let table = (0..6usize).prop_flat_map(move |rows| {
        let schema = schema.clone();
        columns(schema.fields(), rows)
            .prop_map(move |columns| RecordBatch::try_new(schema.clone(), columns).unwrap())
    });
    vec(vec(table, 0..5), 0..3)
}

/// Tables with rows beyond a page's size, whose integers need each width of index in turn and then fit no dictionary.
pub fn large() -> Vec<RecordBatch> {
    let table = |bits| {
        let items = [300_000, 0, 1, 100_000, 100_000, 100_000, 0];
        let count = items.iter().sum();
        let lengths = (0..count).map(|item| item % 5);
        let nested = lists(lengths.clone(), values(&DataType::UInt16, lengths.sum(), bits, 1));
        let flat = [DataType::UInt32, DataType::Float32, DataType::Boolean]
            .map(|kind| values(&kind, count, bits, 2));
        let columns = [&flat[..], &[nested]].concat();
        let fields = fields(columns.iter().map(|column| column.data_type().clone()));
        let hits = lists(items, Arc::new(StructArray::new(fields, columns, None)));
        RecordBatch::try_from_iter_with_nullable([("hits", hits, false)]).unwrap()
    };
    [3, 10, 16, 8, 17, 3].map(table).into()
}

pub fn file(schema: &Schema, groups: &Groups) -> Vec<u8> {
    let layout = Layout::new(schema).unwrap();
    let mut file = FileWriter::new(Vec::new(), &layout).unwrap();
    for tables in groups {
        let mut encoder = Encoder::new(&layout).unwrap();
        tables.iter().for_each(|table| encoder.push(table).unwrap());
        file.append(encoder.finish().unwrap()).unwrap();
    }
    file.finish(vec![KeyValue::new(ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(schema))]).unwrap()
}

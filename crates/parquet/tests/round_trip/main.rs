//! The `parquet` library reads what was written.

mod tables;

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, ListArray, RecordBatch, types};
use arrow_schema::{DataType, Schema, SchemaRef};
use bytes::Bytes;
use hitforge_parquet::{Encoder, FileWriter, Layout};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{ColumnOrder, Encoding, Type};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use proptest::collection::vec;
use proptest::prelude::*;
use tables::{Groups, OWN, fields, file, groups, large, like_an_output, list, lists, values};

/// Checks each row, and gives the footer.
fn round_trip(schema: &SchemaRef, groups: &Groups) -> Arc<ParquetMetaData> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(file(schema, groups))).unwrap();
    assert_eq!(reader.schema(), schema);
    let footer = reader.metadata().clone();
    let mut found = reader.with_batch_size(1).build().unwrap();
    for table in groups.iter().flatten() {
        for row in 0..table.num_rows() {
            assert!(found.next().unwrap().unwrap() == table.slice(row, 1), "row {row} differs");
        }
    }
    assert!(found.next().is_none());

    // The chunks follow each other without a gap.
    let mut end = b"PAR1".len() as u64;
    for chunk in footer.row_groups().iter().flat_map(|group| group.columns()) {
        let (start, length) = chunk.byte_range();
        assert_eq!(start, end);
        end += length;
    }
    footer
}

fn round_trip_of(column: ArrayRef) -> Arc<ParquetMetaData> {
    let table = RecordBatch::try_from_iter_with_nullable([("column", column, false)]).unwrap();
    round_trip(&table.schema(), &vec![vec![table]])
}

fn any_schema() -> impl Strategy<Value = SchemaRef> {
    let leaves = proptest::sample::select([&OWN[..], &[DataType::UInt64, DataType::Utf8]].concat());
    let kind = leaves.prop_recursive(4, 8, 2, |inner| {
        prop_oneof![
            2 => inner.clone().prop_map(list),
            1 => (inner.clone(), 1..4).prop_map(|(item, size)| DataType::new_fixed_size_list(item, size, false)),
            1 => vec(inner, 1..3).prop_map(|types| DataType::Struct(fields(types))),
        ]
    });
    vec(kind, 1..4).prop_map(|types| Arc::new(Schema::new(fields(types))))
}

proptest! {
    #[test]
    fn tables_like_an_output_come_back(groups in groups(like_an_output())) {
        round_trip(&like_an_output(), &groups);
    }

    #[test]
    fn tables_of_any_nesting_come_back((schema, groups) in any_schema().prop_flat_map(|s| (Just(s.clone()), groups(s)))) {
        round_trip(&schema, &groups);
    }

    #[test]
    fn old_readers_know_all_that_the_footer_names(groups in groups(like_an_output())) {
        let footer = round_trip(&like_an_output(), &groups);
        for order in footer.file_metadata().column_orders().unwrap() {
            assert!(matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_)));
        }
        for chunk in footer.row_groups().iter().flat_map(|group| group.columns()) {
            assert!(chunk.encodings().all(|encoding| match encoding {
                Encoding::BYTE_STREAM_SPLIT => chunk.column_type() == Type::FLOAT,
                other => matches!(other, Encoding::PLAIN | Encoding::RLE | Encoding::RLE_DICTIONARY),
            }));
        }
    }
}

#[test]
fn large_rows_come_back() {
    let tables = large();
    round_trip(&tables[0].schema(), &vec![tables]);
}

#[test]
fn a_file_without_rows_has_its_columns_and_no_row_group() {
    let schema = like_an_output();
    let footer = round_trip(&schema, &vec![vec![], vec![RecordBatch::new_empty(schema.clone())]]);
    assert_eq!(footer.num_row_groups(), 0);
}

#[test]
fn every_bit_of_a_float_comes_back() {
    let odd = [-0.0, f32::INFINITY, f32::MIN_POSITIVE / 4.0, f32::from_bits(0xffc1_2345)];
    round_trip_of(lists([odd.len()], Arc::new(Float32Array::from(odd.to_vec()))));
}

#[test]
fn nulls_come_back() {
    let rows = [Some(vec![Some(1), None]), None, Some(vec![])];
    let column: ArrayRef = Arc::new(ListArray::from_iter_primitive::<types::UInt8Type, _, _>(rows));
    let table = RecordBatch::try_from_iter([("column", column)]).unwrap();
    round_trip(&table.schema(), &vec![vec![table]]);
}

#[test]
fn a_column_without_lists_has_statistics() {
    let footer = round_trip_of(Arc::new(arrow_array::UInt32Array::from(vec![7, 3, 5])));
    let Some(Statistics::Int32(range)) = footer.row_group(0).column(0).statistics() else { panic!("none") };
    assert_eq!((range.min_opt(), range.max_opt()), (Some(&3), Some(&7)));
}

#[test]
fn a_byte_takes_a_byte_before_compression() {
    let footer = round_trip_of(lists([100_000], values(&DataType::UInt8, 100_000, 8, 0)));
    assert!(footer.row_group(0).total_byte_size() < 102_000);
}

#[test]
fn a_table_with_other_columns_is_refused() {
    let mut encoder = Encoder::new(&Layout::new(&like_an_output()).unwrap()).unwrap();
    let table = RecordBatch::try_from_iter([("f0", values(&DataType::UInt64, 1, 1, 0))]).unwrap();
    assert!(encoder.push(&table).unwrap_err().to_string().contains("other columns"));
}

/// Takes a few bytes at a time, as a pipe may, and is interrupted in between.
#[derive(Default)]
struct Trickle {
    bytes: Vec<u8>,
    calls: usize,
}

impl Write for Trickle {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.calls += 1;
        if self.calls.is_multiple_of(3) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        self.bytes.write(&bytes[..bytes.len().min(7)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn short_and_interrupted_writes_lose_nothing() {
    let table =
        RecordBatch::try_from_iter([("hits", lists([9, 41], values(&DataType::UInt16, 50, 9, 0)))]).unwrap();
    let layout = Layout::new(table.schema_ref()).unwrap();
    let mut encoder = Encoder::new(&layout).unwrap();
    encoder.push(&table).unwrap();
    let group = encoder.finish().unwrap();
    let expected = [b"PAR1", &group.pieces().collect::<Vec<_>>().concat()[..]].concat();

    let mut file = FileWriter::new(Trickle::default(), &layout).unwrap();
    file.append(group).unwrap();
    assert_eq!(file.get_mut().bytes, expected);
}

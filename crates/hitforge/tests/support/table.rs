//! Columns of reference tables and of our output, as plain vectors.

use std::fs::File;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, downcast_integer_array};
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

/// What one cell of a column can be read as: a number, `bool`, `String`, or a `Vec`, array or `Option` of those.
pub trait Cell: Sized {
    fn read(array: &dyn Array, row: usize) -> Self;
}

fn integer(array: &dyn Array, row: usize) -> i128 {
    downcast_integer_array!(array => array.value(row).into(), other => panic!("{other} is no integer"))
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Cell for $type {
            fn read(array: &dyn Array, row: usize) -> Self {
                integer(array, row).try_into().expect("the value fits the type")
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64);

impl Cell for f64 {
    fn read(array: &dyn Array, row: usize) -> Self {
        match array.data_type() {
            DataType::Float32 => array.as_primitive::<arrow_array::types::Float32Type>().value(row).into(),
            DataType::Float64 => array.as_primitive::<arrow_array::types::Float64Type>().value(row),
            _ => integer(array, row) as f64,
        }
    }
}

impl Cell for f32 {
    fn read(array: &dyn Array, row: usize) -> Self {
        f64::read(array, row) as f32
    }
}

impl Cell for bool {
    fn read(array: &dyn Array, row: usize) -> Self {
        array.as_boolean_opt().map_or_else(|| integer(array, row) != 0, |array| array.value(row))
    }
}

impl Cell for String {
    fn read(array: &dyn Array, row: usize) -> Self {
        match array.data_type() {
            DataType::LargeUtf8 => array.as_string::<i64>().value(row).to_owned(),
            DataType::Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                Self::read(dictionary.values(), usize::read(dictionary.keys(), row))
            }
            _ => array.as_string::<i32>().value(row).to_owned(),
        }
    }
}

impl<T: Cell> Cell for Option<T> {
    fn read(array: &dyn Array, row: usize) -> Self {
        array.is_valid(row).then(|| T::read(array, row))
    }
}

fn list(array: &dyn Array, row: usize) -> ArrayRef {
    let bytes = |bytes: &[u8]| std::sync::Arc::new(arrow_array::UInt8Array::from(bytes.to_vec()));
    match array.data_type() {
        DataType::FixedSizeList(..) => array.as_fixed_size_list().value(row),
        DataType::LargeList(_) => array.as_list::<i64>().value(row),
        DataType::Binary => bytes(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => bytes(array.as_binary::<i64>().value(row)),
        _ => array.as_list::<i32>().value(row),
    }
}

fn cells<T: Cell>(array: &dyn Array) -> Vec<T> {
    (0..array.len()).map(|row| T::read(array, row)).collect()
}

impl<T: Cell> Cell for Vec<T> {
    fn read(array: &dyn Array, row: usize) -> Self {
        cells(&list(array, row))
    }
}

impl<T: Cell, const N: usize> Cell for [T; N] {
    fn read(array: &dyn Array, row: usize) -> Self {
        Vec::read(array, row).try_into().unwrap_or_else(|_| panic!("the list has not {N} entries"))
    }
}

/// Rows with named columns.
#[derive(Clone, Debug)]
pub struct Table(pub RecordBatch);

impl Table {
    /// A Parquet file of the reference data.
    pub fn reference(path: &str) -> Self {
        Self::open(&super::data(path))
    }

    /// A whole Parquet file.
    pub fn open(path: &Path) -> Self {
        let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
        let (schema, rows) = (builder.schema().clone(), builder.metadata().file_metadata().num_rows());
        let batch = builder.with_batch_size(rows.max(1) as usize).build().unwrap().next();
        Self(batch.map_or_else(|| RecordBatch::new_empty(schema), Result::unwrap))
    }

    /// The collections that a chain made, with a row per event.
    pub fn of_collections(collections: Vec<(&str, ArrayRef)>) -> Self {
        Self(RecordBatch::try_from_iter(collections).unwrap())
    }

    pub fn len(&self) -> usize {
        self.0.num_rows()
    }

    fn array(&self, name: &str) -> &ArrayRef {
        self.0.column_by_name(name).unwrap_or_else(|| panic!("there is no column {name}"))
    }

    /// A whole column.
    pub fn column<T: Cell>(&self, name: &str) -> Vec<T> {
        cells(self.array(name))
    }

    /// One cell.
    pub fn get<T: Cell>(&self, name: &str, row: usize) -> T {
        T::read(self.array(name), row)
    }

    /// One event's rows of a collection of our output.
    pub fn collection(&self, name: &str, event: usize) -> Self {
        Self(list(self.array(name), event).as_struct().into())
    }
}

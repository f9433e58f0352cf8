//! Reads any collection of a table, by the names of its fields.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray, StructArray};

use crate::{Error, Result};

pub trait Number: arrow_array::ArrowNativeTypeOp {
    /// Arrow's name for it.
    type Arrow: arrow_array::ArrowPrimitiveType<Native = Self>;
}

macro_rules! numbers {
    ($($number:ty: $arrow:ident),*) => {$(
        impl Number for $number {
            type Arrow = arrow_array::types::$arrow;
        }
    )*};
}

numbers!(u8: UInt8Type, u16: UInt16Type, u32: UInt32Type, u64: UInt64Type);
numbers!(i8: Int8Type, i16: Int16Type, i32: Int32Type, f32: Float32Type);

pub fn numbers<'a, T: Number>(column: Option<&'a ArrayRef>, name: &str) -> Result<&'a [T]> {
    let array = column.and_then(|column| column.as_primitive_opt::<T::Arrow>());
    Ok(array.ok_or_else(|| Error::Column(name.into()))?.values())
}

/// The rows of one collection, for all events of a table.
pub struct Rows {
    /// The first row of each event, and then the number of rows.
    pub offsets: Vec<u32>,
    /// A column for each field.
    pub fields: StructArray,
}

impl Rows {
    /// The collection called `name`. Its values are not copied.
    pub fn of(table: &RecordBatch, name: &str) -> Result<Self> {
        let lists = table.column_by_name(name).and_then(|column| column.as_list_opt::<i32>());
        let (lists, all) = lists
            .and_then(|lists| Some((lists, lists.values().as_struct_opt()?)))
            .ok_or_else(|| Error::Column(name.into()))?;
        let offsets: Vec<u32> =
            lists.offsets().iter().map(|offset| (offset - lists.offsets()[0]) as u32).collect();
        Ok(Self { fields: all.slice(lists.offsets()[0] as usize, offsets[lists.len()] as usize), offsets })
    }

    pub fn numbers<T: Number>(&self, name: &str) -> Result<&[T]> {
        numbers(self.fields.column_by_name(name), name)
    }

    /// A field that has `N` numbers in each row.
    pub fn arrays<T: Number, const N: usize>(&self, name: &str) -> Result<&[[T; N]]> {
        let lists = self.fields.column_by_name(name).and_then(|lists| lists.as_fixed_size_list_opt());
        let values = lists.filter(|lists| lists.value_length() as usize == N).map(|lists| lists.values());
        Ok(numbers(values, name)?.as_chunks().0)
    }

    pub fn texts(&self, name: &str) -> Result<&StringArray> {
        self.fields
            .column_by_name(name)
            .and_then(|column| column.as_string_opt())
            .ok_or_else(|| Error::Column(name.into()))
    }
}

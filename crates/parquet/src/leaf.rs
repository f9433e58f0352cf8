//! Takes a nested Arrow column apart into Parquet's columns.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};

use crate::values;

/// An array of numbers, with the one or two lists that it lies in.
pub struct Leaf {
    /// The first item of each row, and then the end of the last.
    pub outer: OffsetBuffer<i32>,
    /// The first value of each item, if the items are lists.
    pub inner: Option<OffsetBuffer<i32>>,
    pub values: ArrayRef,
}

impl Leaf {
    pub fn rows(&self) -> usize {
        self.outer.len() - 1
    }

    /// The places of the values of some rows.
    pub fn values_of(&self, rows: Range<usize>) -> Range<usize> {
        let first_value = |row: usize| {
            let item = self.outer[row] as usize;
            self.inner.as_ref().map_or(item, |inner| inner[item] as usize)
        };
        first_value(rows.start)..first_value(rows.end)
    }
}

/// Whether each of Parquet's columns within `field` is a [`Leaf`].
pub fn holds_only_leaves(field: &Field) -> bool {
    fn within(lists: usize, field: &Field) -> bool {
        !field.is_nullable()
            && match field.data_type() {
                DataType::List(item) | DataType::FixedSizeList(item, _) => within(lists + 1, item),
                DataType::Struct(fields) => fields.iter().all(|field| within(lists, field)),
                other => matches!(lists, 1 | 2) && values::encoder(other).is_some(),
            }
    }
    within(0, field)
}

/// The leaves of a column that [holds only leaves](holds_only_leaves), in Parquet's order.
pub fn leaves(column: &ArrayRef) -> Vec<Leaf> {
    fn within(lists: &[OffsetBuffer<i32>], array: &ArrayRef) -> Vec<Leaf> {
        let descend = |offsets, items| within(&[lists, &[offsets]].concat(), items);
        if let Some(list) = array.as_list_opt() {
            descend(list.offsets().clone(), list.values())
        } else if let Some(list) = array.as_fixed_size_list_opt() {
            descend(
                OffsetBuffer::from_repeated_length(list.value_length() as usize, list.len()),
                list.values(),
            )
        } else if let Some(structs) = array.as_struct_opt() {
            structs.columns().iter().flat_map(|field| within(lists, field)).collect()
        } else {
            vec![Leaf { outer: lists[0].clone(), inner: lists.get(1).cloned(), values: array.clone() }]
        }
    }
    within(&[], column)
}

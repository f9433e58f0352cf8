//! Reads a collection of a table by its declared fields.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice::Iter;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use bytemuck::Pod;
use hitforge_kernels::collection::{Arrays, Collection, Field, Read, Shape};
use hitforge_kernels::kernel::In;

use crate::arrow::{bytes_of, data_type};
use crate::{Error, Result, Rows};

/// The rows of one collection in all events of a table, with a typed column for each field. No value is copied.
pub struct Table<C> {
    offsets: Vec<u32>,
    arrays: Vec<Buffer>,
    collection: PhantomData<C>,
}

impl<C: Collection> Table<C> {
    /// The collection called `name`, which must be one of those that `C` declares.
    pub fn of(events: &RecordBatch, name: &str) -> Result<Self> {
        let collection = C::SCHEMA.names.iter().position(|own| *own == name);
        let collection = collection.ok_or_else(|| Error::Column(name.into()))?;
        let Rows { offsets, fields } = Rows::of(events, name)?;
        let mut arrays = Vec::new();
        for field in C::SCHEMA.fields() {
            let is_there = |own: &&str| !field.is_optional || fields.column_by_name(own).is_some();
            match field.name(collection).filter(is_there) {
                Some(own) => fields
                    .column_by_name(own)
                    .and_then(|column| push_arrays(field, column, &mut arrays))
                    .ok_or_else(|| Error::Column(format!("{name}.{own}")))?,
                None if field.shape == Shape::List => arrays.extend([Buffer::default(), Buffer::default()]),
                None => arrays.push(Buffer::default()),
            }
        }
        Ok(Self { offsets, arrays, collection: PhantomData })
    }

    /// A slice for each field. It is empty if the collection lacks the field.
    pub fn columns(&self) -> C::With<Read<'_>> {
        C::view(&mut Unviewed(self.arrays.iter()))
    }

    /// The first row of each event, and then the number of rows.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The rows of each event.
    pub fn events(&self) -> impl Iterator<Item = Range<usize>> {
        self.offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }
}

/// Adds the memory of `column`, if it has the field's type.
fn push_arrays(field: &Field, column: &ArrayRef, arrays: &mut Vec<Buffer>) -> Option<()> {
    let values = match field.shape {
        Shape::Single => column,
        Shape::Array(len) => {
            column.as_fixed_size_list_opt().filter(|lists| lists.value_length() as usize == len)?.values()
        }
        Shape::List => {
            let lists = column.as_list_opt::<i32>()?;
            arrays.push(lists.offsets().inner().inner().clone());
            lists.values()
        }
    };
    let size = bytes_of(field.number);
    let data = Some(values.to_data()).filter(|data| *data.data_type() == data_type(field.number))?;
    arrays.push(match values.as_boolean_opt() {
        Some(bits) => bits.values().iter().map(u8::from).collect::<Vec<_>>().into(),
        None => data.buffers()[0].slice_with_length(data.offset() * size, data.len() * size),
    });
    Some(())
}

struct Unviewed<'a>(Iter<'a, Buffer>);

impl<'a> Arrays<Read<'a>> for Unviewed<'a> {
    fn next<T: Pod>(&mut self) -> In<'a, T> {
        bytemuck::cast_slice(self.0.next().expect("each field has its arrays")).into()
    }
}

//! The Arrow arrays of declared fields.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, FixedSizeListArray, ListArray, StructArray, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, OffsetBuffer, ScalarBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, FieldRef};
use hitforge_kernels::collection::{Field, Number, Shape};

pub(crate) fn data_type(number: Number) -> DataType {
    match number {
        Number::U8 => DataType::UInt8,
        Number::U16 => DataType::UInt16,
        Number::U32 => DataType::UInt32,
        Number::I8 => DataType::Int8,
        Number::I16 => DataType::Int16,
        Number::F32 => DataType::Float32,
        Number::Bool => DataType::Boolean,
    }
}

/// The size of a value on the device.
pub(crate) fn bytes_of(number: Number) -> usize {
    data_type(number).primitive_width().unwrap_or(1)
}

/// The array of a field, in the memory that a kernel wrote: the next of `buffers`, and for a list its offsets first.
pub(crate) fn array_of(field: &Field, buffers: &mut impl Iterator<Item = Buffer>) -> ArrayRef {
    let mut next = || buffers.next().expect("each field has its buffers");
    let list_offsets = (field.shape == Shape::List).then(&mut next);
    let bytes = next();
    let len = bytes.len() / bytes_of(field.number);
    let values = if field.number == Number::Bool {
        Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(len, |row| bytes[row] != 0), None))
    } else {
        let data = ArrayData::builder(data_type(field.number)).len(len).add_buffer(bytes).build();
        make_array(data.expect("a buffer is aligned, and has whole values"))
    };
    match (field.shape, list_offsets) {
        (Shape::Array(len), _) => Arc::new(FixedSizeListArray::new(item(&values), len as i32, values, None)),
        (_, Some(offsets)) => lists(offsets.into(), values),
        _ => values,
    }
}

fn item(values: &ArrayRef) -> FieldRef {
    Arc::new(arrow_schema::Field::new_list_field(values.data_type().clone(), false))
}

/// The lists that `offsets` cut out of `values`.
pub fn lists(offsets: ScalarBuffer<i32>, values: ArrayRef) -> ArrayRef {
    Arc::new(ListArray::new(item(&values), OffsetBuffer::new(offsets), values, None))
}

pub fn structs(columns: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> ArrayRef {
    let field = |(name, array): (_, ArrayRef)| {
        (Arc::new(arrow_schema::Field::new(name, array.data_type().clone(), false)), array)
    };
    Arc::new(StructArray::from(columns.into_iter().map(field).collect::<Vec<_>>()))
}

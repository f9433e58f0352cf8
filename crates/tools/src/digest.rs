//! A fingerprint of reconstructed events.

use std::fmt;
use std::hash::Hasher;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use twox_hash::XxHash3_64;

/// A hash of every bit of some events. It does not depend on their order, nor on how they are cut into tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest(u64);

impl Digest {
    pub fn add(&mut self, table: &RecordBatch) {
        for event in 0..table.num_rows() {
            let mut hasher = XxHash3_64::new();
            table.columns().iter().for_each(|column| hash(&column.slice(event, 1), &mut hasher));
            self.0 = self.0.wrapping_add(hasher.finish());
        }
    }

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

fn hash(array: &dyn Array, hasher: &mut XxHash3_64) {
    match array.data_type() {
        DataType::Struct(_) => array.as_struct().columns().iter().for_each(|column| hash(column, hasher)),
        DataType::FixedSizeList(..) => hash(array.as_fixed_size_list().values(), hasher),
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let lengths: Vec<u32> = lists.offsets().lengths().map(|length| length as u32).collect();
            hasher.write(bytemuck::cast_slice(&lengths));
            let first = lists.offsets()[0] as usize;
            let end = lists.offsets()[lists.len()] as usize;
            hash(&lists.values().slice(first, end - first), hasher);
        }
        DataType::Utf8 => {
            array.as_string::<i32>().iter().for_each(|text| std::hash::Hash::hash(&text, hasher))
        }
        DataType::Boolean => {
            array.as_boolean().values().iter().for_each(|value| hasher.write_u8(value.into()))
        }
        number => {
            let data = array.to_data();
            let width = number.primitive_width().expect("all other columns are numbers");
            hasher.write(&data.buffers()[0][data.offset() * width..][..data.len() * width]);
        }
    }
}

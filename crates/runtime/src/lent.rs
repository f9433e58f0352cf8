//! Lends collections to another library, where they are.

use std::sync::Arc;

use arrow_schema::DataType;
use hitforge_kernels::collection::Shape;

use crate::arrow::{bytes_of, data_type};
use crate::group::Column;
use crate::{Buffer, CallersContext, Device, Queue, Result, Settled};

/// A dense array in the memory of a device. It is complete, so any stream of a GPU may read it at once.
#[derive(Clone)]
pub struct LentArray {
    address: u64,
    data_type: DataType,
    shape: Vec<usize>,
    owner: Arc<Owner>,
}

pub struct LentField {
    pub name: &'static str,
    /// For a list, the first value of each row, and then the end of the last.
    pub offsets: Option<LentArray>,
    pub values: LentArray,
}

pub struct LentCollection {
    pub name: &'static str,
    /// The first row of each event, and then the number of rows.
    pub offsets: LentArray,
    pub fields: Vec<LentField>,
}

struct Owner {
    device: Device,
    collections: Settled,
    offsets: Vec<Buffer<i32>>,
    /// The last field, so that it is dropped after the memory.
    callers_context: Option<CallersContext>,
}

impl Drop for Owner {
    /// The next batch will reuse the memory. A borrower lets go of an array as soon as its kernels are queued, and does
    /// not say on which streams.
    fn drop(&mut self) {
        self.callers_context = self.device.callers_context();
        // A card that has failed has stopped reading.
        let _ = self.device.wait();
    }
}

impl LentArray {
    /// It stays valid for as long as this array or a clone of it exists, and hitforge does not touch it meanwhile.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// A `Boolean` takes a byte.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn device(&self) -> &Device {
        &self.owner.device
    }
}

impl Settled {
    /// Hands its arrays out. `queue` must be of `device`, and is waited for. So must the one that made them have been.
    pub fn lend(self, device: &Device, queue: &Queue) -> Result<Vec<LentCollection>> {
        let offsets = self.collections().map(|own| queue.copy(&own.member.offsets_from_zero()));
        let offsets = offsets.collect::<Result<_>>()?;
        queue.wait()?;
        let owner =
            Arc::new(Owner { device: device.clone(), collections: self, offsets, callers_context: None });
        let collections = owner.collections.collections().zip(&owner.offsets).map(|(own, offsets)| {
            let field = |(name, column)| owner.lend(name, column, own.offsets()[0] as usize, own.count());
            LentCollection {
                name: own.name(),
                offsets: owner.array(offsets.address(), DataType::Int32, vec![offsets.len()]),
                fields: own.columns().map(field).collect(),
            }
        });
        Ok(collections.collect())
    }
}

impl Owner {
    fn array(self: &Arc<Self>, address: u64, data_type: DataType, shape: Vec<usize>) -> LentArray {
        LentArray { address, data_type, shape, owner: self.clone() }
    }

    /// So many `rows` of a column, from the `first` on.
    fn lend(self: &Arc<Self>, name: &'static str, column: &Column, first: usize, rows: usize) -> LentField {
        let number = column.field.number;
        let shape = match column.field.shape {
            Shape::Single => vec![rows],
            Shape::Array(len) => vec![rows, len],
            Shape::List => vec![column.values.len() / bytes_of(number)],
        };
        let start = column.values.address() + (first * column.row_bytes().unwrap_or(0)) as u64;
        let offsets = column.list_offsets.as_ref().map(|offsets| {
            self.array(offsets.address() + (first * size_of::<i32>()) as u64, DataType::Int32, vec![rows + 1])
        });
        LentField { name, offsets, values: self.array(start, data_type(number), shape) }
    }
}

//! Products as Arrow columns, without a copy.
//!
//! A chain hands its buffers over as named [`Columns`], and groups their rows by event to make a collection. All
//! buffers then go to the host together, and become the memory of the Arrow arrays.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, ListArray, PrimitiveArray, StructArray, types,
};
use arrow_buffer::{BooleanBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{Field, FieldRef};
use bytemuck::Pod;

use crate::log::{FaultLog, Findings};
use crate::{Buffer, Error, Queue, Result};

type Bytes = arrow_buffer::Buffer;
/// Makes an array from the next few buffers, once they are on the host.
type Build = Box<dyn FnOnce(&mut dyn FnMut() -> Bytes) -> ArrayRef>;

/// A type that a column can hold: a number, or an array of them.
pub trait Element: Pod {
    /// The Arrow array of the values in `bytes`.
    fn array(bytes: Bytes) -> ArrayRef;
}

/// A number that a column can hold.
pub trait Number: Element + arrow_array::ArrowNativeTypeOp {
    /// Arrow's name for it.
    type Arrow: arrow_array::ArrowPrimitiveType<Native = Self>;
}

macro_rules! numbers {
    ($($number:ty: $arrow:ident),*) => {$(
        impl Number for $number {
            type Arrow = types::$arrow;
        }

        impl Element for $number {
            fn array(bytes: Bytes) -> ArrayRef {
                Arc::new(PrimitiveArray::<types::$arrow>::new(bytes.into(), None))
            }
        }
    )*};
}

numbers!(u8: UInt8Type, u16: UInt16Type, u32: UInt32Type, u64: UInt64Type);
numbers!(i8: Int8Type, i16: Int16Type, i32: Int32Type, f32: Float32Type);

impl<T: Element, const N: usize> Element for [T; N] {
    fn array(bytes: Bytes) -> ArrayRef {
        let values = T::array(bytes);
        Arc::new(FixedSizeListArray::new(item(&values), N as i32, values, None))
    }
}

fn item(values: &ArrayRef) -> FieldRef {
    Arc::new(Field::new_list_field(values.data_type().clone(), false))
}

/// The lists that `offsets` cut out of `values`.
pub fn lists(offsets: ScalarBuffer<i32>, values: ArrayRef) -> ArrayRef {
    Arc::new(ListArray::new(item(&values), OffsetBuffer::new(offsets), values, None))
}

/// The named arrays as one array of structs.
pub fn structs(columns: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> ArrayRef {
    let field =
        |(name, array): (_, ArrayRef)| (Arc::new(Field::new(name, array.data_type().clone(), false)), array);
    Arc::new(StructArray::from(columns.into_iter().map(field).collect::<Vec<_>>()))
}

/// Named columns of the same length, still on the device. Use [`Buffer::cast`] for a buffer of ids.
#[derive(Default)]
pub struct Columns {
    buffers: Vec<Buffer<u8>>,
    /// Each column's name in each collection; the last name also holds for any further ones.
    builds: Vec<(Vec<Option<&'static str>>, Build)>,
}

impl Columns {
    /// No columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn push<const N: usize>(mut self, name: &'static str, buffers: [Buffer<u8>; N], build: Build) -> Self {
        self.buffers.extend(buffers);
        self.builds.push((vec![Some(name)], build));
        self
    }

    /// Adds a column of numbers, or of arrays of a fixed length.
    pub fn with<T: Element>(self, name: &'static str, values: Buffer<T>) -> Self {
        self.push(name, [values.cast()], Box::new(|next| T::array(next())))
    }

    /// Adds a column that has another name in each collection, and is left out of those where it has none.
    pub fn with_names<T: Element>(mut self, names: &[Option<&'static str>], values: Buffer<T>) -> Self {
        self.buffers.push(values.cast());
        self.builds.push((names.to_vec(), Box::new(|next| T::array(next()))));
        self
    }

    /// Adds a column of booleans, which are true where the byte is not 0.
    pub fn with_bools(self, name: &'static str, values: Buffer<u8>) -> Self {
        let pack = |bytes: Bytes| BooleanBuffer::collect_bool(bytes.len(), |row| bytes[row] != 0);
        self.push(name, [values], Box::new(move |next| Arc::new(BooleanArray::new(pack(next()), None))))
    }

    /// Adds a column of lists: row `i` holds `values[offsets[i]..offsets[i + 1]]`.
    pub fn with_lists<T: Element>(self, name: &'static str, offsets: Buffer<u32>, values: Buffer<T>) -> Self {
        self.push(
            name,
            [offsets.cast(), values.cast()],
            Box::new(|next| lists(next().into(), T::array(next()))),
        )
    }
}

/// The collections of a batch, still on the device.
#[derive(Default)]
pub struct Collections(Vec<(&'static [&'static str], Buffer<u32>, Columns)>);

impl Collections {
    /// Does `work` under [`FaultLog::record`] with an empty output, and downloads what it added.
    pub fn record<E: From<Error>>(
        queue: &Queue,
        mut work: impl FnMut(&mut FaultLog, &mut Self) -> Result<(), E>,
    ) -> Result<(Vec<(&'static str, ArrayRef)>, Findings), E> {
        FaultLog::record(queue, |log| {
            let mut out = Self::default();
            work(log, &mut out)?;
            Ok(out.download(queue)?)
        })
    }

    /// Adds a collection for each name. The rows of `columns` are ordered by collection and then by event, and
    /// `offsets` has the first row of each such group, and then the number of rows.
    pub fn add(&mut self, names: &'static [&'static str], offsets: Buffer<u32>, columns: Columns) {
        self.0.push((names, offsets, columns));
    }

    /// Moves everything to the host: each collection as an array with a list of structs per event.
    pub fn download(self, queue: &Queue) -> Result<Vec<(&'static str, ArrayRef)>> {
        let (mut buffers, mut plans) = (Vec::new(), Vec::new());
        for (names, offsets, columns) in self.0 {
            buffers.push(offsets.cast());
            buffers.extend(columns.buffers);
            plans.push((names, columns.builds));
        }
        let mut arrived = queue.download_all(buffers)?.into_iter();
        let mut next = || arrived.next().expect("each build takes the buffers that came with it");

        let mut collections = Vec::new();
        for (names, builds) in plans {
            let offsets = ScalarBuffer::<i32>::from(next());
            let arrays: Vec<_> = builds.into_iter().map(|(names, build)| (names, build(&mut next))).collect();
            let events = (offsets.len() - 1) / names.len();
            for (index, &name) in names.iter().enumerate() {
                let own = &offsets[index * events..][..=events];
                let named = |(names, array): &(Vec<Option<_>>, ArrayRef)| {
                    Some((names[index.min(names.len() - 1)]?, array.clone()))
                };
                let rows = structs(arrays.iter().filter_map(named))
                    .slice(own[0] as usize, (own[events] - own[0]) as usize);
                collections.push((name, lists(own.iter().map(|offset| offset - own[0]).collect(), rows)));
            }
        }
        Ok(collections)
    }
}

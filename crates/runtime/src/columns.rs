//! Collections on a device, and their way into Arrow arrays without a copy.
//!
//! A step allocates [`Columns`], has a kernel fill them, and adds them to the batch's [`Collections`]. All buffers then go
//! to the host together, and become the memory of the Arrow arrays.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice::IterMut;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::ScalarBuffer;
use bytemuck::Pod;
use hitforge_kernels::collection::{Arrays, Collection, Field, Schema, Shape, Write};
use hitforge_kernels::kernel::Out;

use crate::arrow::{array_of, bytes_of, lists, structs};
use crate::{Buffer, Device, Error, FaultLog, Findings, Queue, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub rows: usize,
    /// The values of all rows, in each field that is a list.
    pub values: usize,
    /// The place of one collection among the schema's names, if the columns are not for all of them.
    pub only: Option<usize>,
    pub has_optional: bool,
}

impl Extent {
    fn collections(self, schema: Schema) -> Range<usize> {
        self.only.map_or(0..schema.names.len(), |only| only..only + 1)
    }

    fn has(self, schema: Schema, field: &Field) -> bool {
        let is_named = self.collections(schema).any(|collection| field.name(collection).is_some());
        is_named && (self.has_optional || !field.is_optional)
    }
}

/// The columns of `C` on a device. Those that its [`Extent`] leaves out are empty.
pub struct Columns<C> {
    buffers: Vec<Buffer<u8>>,
    extent: Extent,
    collection: PhantomData<C>,
}

impl<C: Collection> Columns<C> {
    /// Columns without lists, for a kernel to fill.
    pub fn new(queue: &Queue, rows: usize) -> Result<Self> {
        Self::with_extent(queue, Extent { rows, ..Extent::default() })
    }

    /// Any columns, for a kernel to fill.
    pub fn with_extent(queue: &Queue, extent: Extent) -> Result<Self> {
        let mut buffers = Vec::new();
        for field in C::SCHEMA.fields() {
            let is_there = usize::from(extent.has(C::SCHEMA, field));
            let values = match field.shape {
                Shape::Single => extent.rows,
                Shape::Array(len) => extent.rows * len,
                Shape::List => {
                    let offsets = is_there * (extent.rows + 1) * size_of::<u32>();
                    // No kernel runs for no rows, so none would write the only offset.
                    buffers.push(if extent.rows == 0 {
                        queue.zeroed(offsets)?
                    } else {
                        queue.scratch(offsets)?
                    });
                    extent.values
                }
            };
            buffers.push(queue.scratch(is_there * values * bytes_of(field.number))?);
        }
        Ok(Self { buffers, extent, collection: PhantomData })
    }

    /// Columns without lists, which `fill` writes on the host.
    pub fn from_host(queue: &Queue, rows: usize, fill: impl FnOnce(C::With<Write>)) -> Result<Self> {
        let mut columns = Self::new(&Device::cpu().queue()?, rows)?;
        fill(columns.write());
        let buffers =
            columns.buffers.iter().map(|buffer| queue.copy(&buffer.read())).collect::<Result<_>>()?;
        Ok(Self { buffers, ..columns })
    }

    pub fn write(&mut self) -> C::With<Write<'_>> {
        C::view(&mut Unviewed(self.buffers.iter_mut()))
    }
}

struct Unviewed<'a>(IterMut<'a, Buffer<u8>>);

impl<'a> Arrays<Write<'a>> for Unviewed<'a> {
    fn next<T: Pod>(&mut self) -> Out<'a, T> {
        self.0.next().expect("each field has its buffers").write_as()
    }
}

#[derive(Default)]
pub struct Collections {
    contents: Vec<(Schema, Extent)>,
    /// For each of those, its offsets and then its columns.
    buffers: Vec<Buffer<u8>>,
}

impl Collections {
    /// Does `work` under [`FaultLog::record`] with an empty output, and downloads what it added.
    pub fn record<E: From<Error>>(
        queue: &Queue,
        mut work: impl FnMut(&mut FaultLog, &mut Self) -> Result<(), E>,
    ) -> Result<(NamedArrays, Findings), E> {
        FaultLog::record(queue, |log| {
            let mut out = Self::default();
            work(log, &mut out)?;
            Ok(out.download(queue)?)
        })
    }

    /// Adds the collections of `columns`, whose rows are ordered by collection and then by event. `offsets` has the first
    /// row of each such group, and then the number of rows.
    pub fn add<C: Collection>(&mut self, offsets: Buffer<u32>, columns: Columns<C>) {
        self.contents.push((C::SCHEMA, columns.extent));
        self.buffers.push(offsets.cast());
        self.buffers.extend(columns.buffers);
    }

    pub fn append(&mut self, other: Self) {
        self.contents.extend(other.contents);
        self.buffers.extend(other.buffers);
    }

    /// Moves everything to the host: each collection as an array with a list of structs per event.
    pub fn download(self, queue: &Queue) -> Result<NamedArrays> {
        let mut arrived = queue.download_all(self.buffers)?.into_iter();
        let mut next = || arrived.next().expect("each field has its buffers");
        let mut collections = Vec::new();
        for (schema, extent) in self.contents {
            let offsets = ScalarBuffer::<i32>::from(next());
            let mut columns = Vec::new();
            for field in schema.fields() {
                let list_offsets = (field.shape == Shape::List).then(&mut next);
                let values = next();
                if extent.has(schema, field) {
                    columns.push((field, array_of(field, list_offsets, values)));
                }
            }
            let events = (offsets.len() - 1) / extent.collections(schema).len();
            for (index, collection) in extent.collections(schema).enumerate() {
                let own = &offsets[index * events..][..=events];
                let named = columns
                    .iter()
                    .filter_map(|(field, array)| Some((field.name(collection)?, array.clone())));
                let rows = structs(named).slice(own[0] as usize, (own[events] - own[0]) as usize);
                let from_zero = own.iter().map(|offset| offset - own[0]).collect();
                collections.push((schema.names[collection], lists(from_zero, rows)));
            }
        }
        Ok(collections)
    }
}

/// Collections on the host, each with its name.
pub type NamedArrays = Vec<(&'static str, ArrayRef)>;

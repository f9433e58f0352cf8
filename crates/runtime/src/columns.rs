//! The columns that a step allocates, for a kernel to fill.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice::IterMut;

use bytemuck::Pod;
use hitforge_kernels::collection::{Arrays, Collection, Field, Schema, Shape, Write};
use hitforge_kernels::kernel::Out;

use crate::arrow::bytes_of;
use crate::group::Column;
use crate::{Buffer, Device, Queue, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub rows: usize,
    /// The values of all rows, in each field that is a list.
    pub values: usize,
    /// The place of one collection among the schema's names, if the columns are not for all of them.
    pub only: Option<usize>,
    pub has_optional: bool,
    /// Whether the fields that are lists are left out.
    pub lacks_lists: bool,
}

impl Extent {
    pub(crate) fn collections(self, schema: Schema) -> Range<usize> {
        self.only.map_or(0..schema.names.len(), |only| only..only + 1)
    }

    fn has(self, schema: Schema, field: &Field) -> bool {
        let is_named = self.collections(schema).any(|collection| field.name(collection).is_some());
        let is_left_out =
            field.is_optional && !self.has_optional || field.shape == Shape::List && self.lacks_lists;
        is_named && !is_left_out
    }
}

/// The columns of `C` on a device. Those that its [`Extent`] leaves out are empty.
pub struct Columns<C> {
    buffers: Vec<Buffer<u8>>,
    pub(crate) extent: Extent,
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

    /// Those that its extent has, without their types.
    pub(crate) fn take_apart(self) -> Vec<Column> {
        let mut buffers = self.buffers.into_iter();
        let mut next = || buffers.next().expect("each field has its buffers");
        let columns = C::SCHEMA.fields().map(|field| {
            let list_offsets = (field.shape == Shape::List).then(|| next().cast());
            Column { field, list_offsets, values: next() }
        });
        columns.filter(|column| self.extent.has(C::SCHEMA, column.field)).collect()
    }
}

struct Unviewed<'a>(IterMut<'a, Buffer<u8>>);

impl<'a> Arrays<Write<'a>> for Unviewed<'a> {
    fn next<T: Pod>(&mut self) -> Out<'a, T> {
        self.0.next().expect("each field has its buffers").write_as()
    }
}

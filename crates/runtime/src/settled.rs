//! The collections of a batch on the device, and their way into Arrow arrays without a copy.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use bytemuck::Pod;
use hitforge_kernels::kernel::In;
use hitforge_kernels::select::MarkRows;

use crate::arrow::{array_of, lists, structs};
use crate::group::{Column, Group, Member};
use crate::{Choice, Queue, Result};

/// Collections on the host, each with its name.
pub type NamedArrays = Vec<(&'static str, ArrayRef)>;

/// Collections on a device, whose numbers of rows the host knows.
pub struct Settled {
    pub(crate) choice: Arc<Choice>,
    pub(crate) groups: Vec<Group>,
}

/// One of them.
#[derive(Clone, Copy)]
pub struct SettledRows<'a> {
    pub(crate) member: &'a Member,
    group: &'a Group,
    choice: &'a Choice,
}

impl<'a> SettledRows<'a> {
    pub fn name(self) -> &'static str {
        self.member.name
    }

    /// The first row of each event, and then the end of the last. The first need not be 0.
    pub fn offsets(self) -> &'a [u32] {
        &self.member.offsets
    }

    pub fn count(self) -> usize {
        let [first, end] = self.member.rows();
        (end - first) as usize
    }

    pub fn has(self, field: &str) -> bool {
        self.columns().any(|(name, _)| name == field)
    }

    /// The values of a field, or none if it was not chosen.
    pub fn values<T: Pod>(self, field: &str) -> In<'a, T> {
        let found = self.columns().find(|(name, _)| *name == field);
        found.map(|(_, column)| column.values.read_as()).unwrap_or_default()
    }

    pub(crate) fn columns(self) -> impl Iterator<Item = (&'static str, &'a Column)> {
        let named = move |column| Some((self.member.name_of(column, self.choice)?, column));
        self.group.columns.iter().filter_map(named)
    }
}

impl Settled {
    pub fn collections(&self) -> impl Iterator<Item = SettledRows<'_>> {
        let choice = &*self.choice;
        self.groups.iter().flat_map(move |group| {
            group.members.iter().map(move |member| SettledRows { member, group, choice })
        })
    }

    /// Sets a `bit` of `quality` in the row of each `(event, detId)`, in every collection that has both.
    pub fn mark(&mut self, queue: &Queue, mut hits: Vec<(usize, u32)>, bit: u32) -> Result<()> {
        hits.sort_unstable();
        hits.dedup();
        for Group { members, columns } in self.groups.iter_mut().filter(|_| !hits.is_empty()) {
            let place_of = |name| columns.iter().position(|column| column.field.names == [name]);
            let Some((det_ids, quality)) = place_of("detId").zip(place_of("quality")) else { continue };
            let [det_ids, quality] =
                columns.get_disjoint_mut([det_ids, quality]).expect("they are two columns");
            let mut channels = Vec::new();
            for Member { offsets, .. } in members {
                channels.extend(hits.iter().map(|&(event, id)| [offsets[event], offsets[event + 1], id]));
            }
            let uploaded = queue.upload(&channels)?;
            let kernel = MarkRows {
                channels: uploaded.read(),
                det_ids: det_ids.values.read_as(),
                bit,
                words: quality.values.write_as(),
            };
            queue.launch(channels.len(), kernel)?;
        }
        Ok(())
    }

    /// Drops the columns and the rows that its choice does not give. If there are cuts, it waits.
    pub fn select(&mut self, queue: &Queue) -> Result<()> {
        let kept = self.groups.iter().map(|group| group.judge(queue, &self.choice));
        let kept = kept.collect::<Result<Vec<_>>>()?;
        self.groups.iter_mut().zip(kept).try_for_each(|(group, kept)| group.reduce(queue, &self.choice, kept))
    }

    /// Moves everything to the host: each collection as an array with a list of structs per event.
    pub fn download(mut self, queue: &Queue) -> Result<NamedArrays> {
        let mut buffers = Vec::new();
        let mut fields = Vec::new();
        for group in &mut self.groups {
            let rows = group.rows();
            fields.push(Vec::from_iter(group.columns.iter().map(|column| column.field)));
            for mut column in group.columns.drain(..) {
                if let Some(row_bytes) = column.row_bytes() {
                    column.values.truncate(rows * row_bytes);
                }
                column.list_offsets.iter_mut().for_each(|offsets| offsets.truncate(rows + 1));
                buffers.extend(column.list_offsets.map(|offsets| offsets.cast()));
                buffers.push(column.values);
            }
        }

        let mut arrived = queue.send(buffers)?.wait()?.into_iter();
        let mut collections = Vec::new();
        for (group, fields) in self.groups.iter().zip(fields) {
            let arrays: Vec<_> =
                fields.into_iter().map(|field| (field, array_of(field, &mut arrived))).collect();
            for member in &group.members {
                let named =
                    arrays.iter().filter_map(|(field, array)| Some((field.name(member.place)?, array)));
                let chosen = named.filter(|(name, _)| self.choice.gives(member.name, name));
                let [first, end] = member.rows();
                let all = structs(chosen.map(|(name, array)| (name, array.clone())));
                let rows = all.slice(first as usize, (end - first) as usize);
                collections.push((member.name, lists(member.offsets_from_zero().into(), rows)));
            }
        }
        Ok(collections)
    }
}

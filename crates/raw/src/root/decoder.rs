//! Follows a [`Plan`] through the bytes of an entry.
//!
//! ROOT stores a vector of objects element by element, or member by member: the first member of all elements, and then the
//! next. Each branch of a split vector is one such member. So every step here reads a member of `count` objects at once.

use std::ops::Range;
use std::sync::Arc;

use hep_root::cursor::STREAMED_MEMBER_WISE;

use super::column::Column;
use super::members::Members;
use super::object::{Cursor, counted, string_bytes};
use super::plan::{Plan, Step, Version};
use crate::error::{Result, malformed};
use crate::limits;
use crate::storage::Storage;

/// Decodes some entries of a branch and of those below it.
pub(crate) struct Decoder {
    plan: Arc<Plan>,
    /// One for each of the plan's leaves.
    columns: Vec<Column>,
    members: Members,
}

impl Decoder {
    pub fn new(plan: Arc<Plan>, entries: &Range<u64>) -> Self {
        let columns = plan.branches().map(|branch| Column::new(&branch.part(entries))).collect();
        Self { columns, members: Members::new(plan.slots.clone()), plan }
    }

    pub fn read(&mut self, storage: &Storage, entry: u64) -> Result<&Members> {
        let mut out = Output(&mut self.members.columns);
        out.0.iter_mut().for_each(Vec::clear);
        let mut bytes = 0;
        for (leaf, column) in self.plan.leaves.iter().zip(&mut self.columns) {
            column.entry(entry)?.decode(storage, |cursor| {
                bytes += cursor.remaining() as u64;
                limits::check("a product", bytes, limits::PRODUCT_BYTES)?;
                match leaf.size.map(|slot| out.last_size(slot)) {
                    Some(0) => return Ok(()),
                    Some(count) => out.read(&leaf.step, cursor, count, Order::MemberWise)?,
                    None => out.read(&leaf.step, cursor, 1, Order::ObjectWise)?,
                }
                expect_end(cursor)
            })?;
        }
        Ok(&self.members)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    ObjectWise,
    MemberWise,
}

/// The column of each slot. It grows only by bytes that the entry has, whatever sizes that claims.
struct Output<'a>(&'a mut [Vec<u8>]);

impl Output<'_> {
    #[inline]
    fn read(&mut self, step: &Step, cursor: &mut Cursor<'_>, count: usize, order: Order) -> Result<()> {
        match *step {
            Step::Number { slot, bytes } => self.copy(slot, cursor, count.saturating_mul(bytes)),
            _ => self.read_compound(step, cursor, count, order),
        }
    }

    fn read_compound(
        &mut self,
        step: &Step,
        cursor: &mut Cursor<'_>,
        count: usize,
        order: Order,
    ) -> Result<()> {
        match step {
            Step::Number { .. } => self.read(step, cursor, count, order),
            Step::Array(length, element) => self.read(element, cursor, count.saturating_mul(*length), order),
            Step::Members(members) => self.read_all(members, cursor, count, order),
            Step::Base(versions) if order == Order::MemberWise => {
                let base = versions.first().ok_or_else(|| malformed!("a base class is not described"))?;
                self.read_all(&base.members, cursor, count, order)
            }
            Step::Base(versions) | Step::Object(versions) => {
                (0..count).try_for_each(|_| self.object(versions, cursor))
            }
            &Step::Vector { sizes, ref element } => self.vectors(sizes, element, cursor, count),
            &Step::Text { sizes, letters } => self.texts(sizes, letters, cursor, count),
            Step::Skip => counted(cursor).map(drop),
        }
    }

    #[inline]
    fn read_all(
        &mut self,
        members: &[Step],
        cursor: &mut Cursor<'_>,
        count: usize,
        order: Order,
    ) -> Result<()> {
        members.iter().try_for_each(|member| self.read(member, cursor, count, order))
    }

    #[inline]
    fn object(&mut self, versions: &[Version], cursor: &mut Cursor<'_>) -> Result<()> {
        let mut object = counted(cursor)?;
        if versions.iter().all(|version| version.members.is_empty()) {
            return Ok(());
        }
        let version = version(versions, &mut object)?;
        self.read_all(&version.members, &mut object, 1, Order::ObjectWise)?;
        expect_end(&object)
    }

    /// The vectors of all objects share one header.
    fn vectors(&mut self, sizes: usize, element: &Step, cursor: &mut Cursor<'_>, count: usize) -> Result<()> {
        let mut vectors = counted(cursor)?;
        let is_member_wise = vectors.u16()? & STREAMED_MEMBER_WISE != 0;
        let members = match element {
            &Step::Number { slot, bytes } => {
                return self.vectors_of_numbers([sizes, slot], bytes, vectors, count);
            }
            Step::Object(versions) if is_member_wise => Some(&version(versions, &mut vectors)?.members),
            _ => None,
        };
        for _ in 0..count {
            let size = vectors.u32()?;
            self.0[sizes].extend(size.to_be_bytes());
            match members {
                _ if size == 0 => {}
                Some(members) => self.read_all(members, &mut vectors, size as usize, Order::MemberWise)?,
                None => self.read(element, &mut vectors, size as usize, Order::ObjectWise)?,
            }
        }
        expect_end(&vectors)
    }

    /// The amplitudes of strip clusters are most of a file, in vectors of a few bytes each.
    fn vectors_of_numbers(
        &mut self,
        slots: [usize; 2],
        bytes: usize,
        mut cursor: Cursor<'_>,
        count: usize,
    ) -> Result<()> {
        /// A copy of this fixed length, cut back afterwards, is quicker than one of each vector's own.
        const SHORT: usize = 16;
        let cut_short = || malformed!("an object ends within a vector");
        let [sizes, values] = self.0.get_disjoint_mut(slots).expect("their paths differ");
        let mut rest = cursor.bytes(cursor.remaining())?;
        for _ in 0..count {
            let (size, after) = rest.split_first_chunk().ok_or_else(cut_short)?;
            sizes.extend_from_slice(size);
            let length = (u32::from_be_bytes(*size) as usize).saturating_mul(bytes);
            rest = after.get(length..).ok_or_else(cut_short)?;
            match after.first_chunk::<SHORT>() {
                Some(window) if length <= SHORT => {
                    let end = values.len() + length;
                    values.extend_from_slice(window);
                    values.truncate(end);
                }
                _ => values.extend_from_slice(&after[..length]),
            }
        }
        expect_end(&Cursor::new(rest, 0))
    }

    fn texts(&mut self, sizes: usize, letters: usize, cursor: &mut Cursor<'_>, count: usize) -> Result<()> {
        let mut texts = counted(cursor)?;
        texts.skip(2)?; // the version
        for _ in 0..count {
            let text = string_bytes(&mut texts)?;
            self.0[sizes].extend((text.len() as u32).to_be_bytes());
            self.0[letters].extend(text);
        }
        expect_end(&texts)
    }

    #[inline]
    fn copy(&mut self, slot: usize, cursor: &mut Cursor<'_>, bytes: usize) -> Result<()> {
        self.0[slot].extend_from_slice(cursor.bytes(bytes)?);
        Ok(())
    }

    fn last_size(&self, slot: usize) -> usize {
        self.0[slot].last_chunk().map_or(0, |&bytes| u32::from_be_bytes(bytes) as usize)
    }
}

/// Takes a class version, or the 0 and the checksum of a class that has none.
#[inline]
fn version<'a>(versions: &'a [Version], cursor: &mut Cursor<'_>) -> Result<&'a Version> {
    let found = match cursor.u16()? {
        0 => {
            let checksum = cursor.u32()?;
            versions.iter().find(|version| version.checksum == checksum)
        }
        number => versions.iter().find(|version| version.number == number),
    };
    found.ok_or_else(|| malformed!("an object has a version of its class that the file does not describe"))
}

#[inline]
fn expect_end(cursor: &Cursor<'_>) -> Result<()> {
    match cursor.remaining() {
        0 => Ok(()),
        left => Err(malformed!("an object has {left} bytes more than its class describes")),
    }
}

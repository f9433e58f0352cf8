//! What the members of CMSSW's classes mean. Each kind of object is checked here, so that its user need not.

mod ecal;
mod hcal;
mod hit;
mod strip;

use std::ops::Range;

pub use self::ecal::{EcalDigi, SrFlag, TriggerPrimitive};
pub use self::hcal::HcalDigi;
pub use self::hit::{Hit, Member};
pub use self::strip::{Cluster, StripDigi};
use super::standard::Kind;
use crate::Cause;
use crate::root::Members;

type Result<T> = std::result::Result<T, Cause>;

/// What a product holds many of.
pub trait Object: Sized {
    /// What each has a list of, if anything.
    type Value;
    /// Whether only the first is kept of those with one key, as the unpackers do.
    const IS_UNIQUE: bool = true;

    /// What an event's objects are sorted by.
    fn key(&self) -> impl Ord;

    /// Adds those of one product in one event.
    #[doc(hidden)]
    fn add(kind: &Kind, members: &Members, out: &mut Objects<Self>) -> Result<()>;
}

/// The objects of some events, sorted within each.
pub struct Objects<T: Object> {
    /// The first row of each event, and then the number of rows.
    pub offsets: Vec<u32>,
    pub rows: Vec<T>,
    /// What the rows' ranges point into.
    pub values: Vec<T::Value>,
}

impl<T: Object> Objects<T> {
    /// So many events with no objects.
    pub fn empty(events: usize) -> Self {
        Self { offsets: vec![0; events + 1], rows: Vec::new(), values: Vec::new() }
    }

    /// The rows of each event.
    pub fn events(&self) -> impl Iterator<Item = &[T]> {
        self.offsets.windows(2).map(|ends| &self.rows[ends[0] as usize..ends[1] as usize])
    }

    pub(super) fn end_event(&mut self) {
        let first = self.offsets[self.offsets.len() - 1] as usize;
        if !self.rows[first..].is_sorted_by(|a, b| a.key() < b.key()) {
            let mut own = self.rows.split_off(first);
            own.sort_by(|a, b| a.key().cmp(&b.key()));
            own.dedup_by(|a, b| T::IS_UNIQUE && a.key().cmp(&b.key()).is_eq());
            self.rows.extend(own);
        }
        self.offsets.push(self.rows.len() as u32);
    }
}

/// `values`, if there are `count` of them.
fn exactly<T>(count: usize, values: Vec<T>) -> Result<Vec<T>> {
    if values.len() == count { Ok(values) } else { Err(uneven()) }
}

fn uneven() -> Cause {
    Cause::Malformed("its members do not have the same number of objects".into())
}

fn foreign(id: u32) -> Cause {
    Cause::Unsupported(format!("it has the id {id}, which is not of that collection"))
}

/// The place of each of some lists that have these sizes, and `total` values together.
fn spans(sizes: &[u32], total: usize) -> Result<Vec<Range<usize>>> {
    let mut end = 0;
    let span = |&size: &u32| {
        end += size as usize;
        end - size as usize..end
    };
    let spans = sizes.iter().map(span).collect();
    if end == total { Ok(spans) } else { Err(uneven()) }
}

/// An `edm::DataFrameContainer`: for each id, the same number of 16-bit words.
///
/// Source: `DataFormats/Common/interface/DataFrameContainer.h` (francescobrivio/BeamSpot 55ed5498ff47).
struct Frames {
    ids: Vec<u32>,
    stride: usize,
    words: Vec<u32>,
}

impl Frames {
    fn new(members: &Members) -> Result<Self> {
        let ids = members.integers("obj.m_ids[]")?;
        let stride = exactly(1, members.integers("obj.m_stride")?)?[0] as usize;
        let words = exactly(ids.len() * stride, members.integers("obj.m_data[]")?)?;
        Ok(Self { ids, stride, words })
    }

    fn iter(&self) -> impl Iterator<Item = (u32, &[u32])> {
        self.ids.iter().enumerate().map(|(row, &id)| (id, &self.words[row * self.stride..][..self.stride]))
    }
}

//! Turns the rows of a tag into intervals of validity, a group at a time.
//!
//! The rules are those of `CondCore/CondDB/src/IOVProxy.cc` (CMSSW 052b7b6b67c3).

use hitforge_kernels::clock::join;

use super::store::{Axis, Store, Tag};
use crate::{Result, Validity};

/// A tag, and where each group of its intervals begins.
pub(super) struct Groups {
    pub tag: Tag,
    pub axis: Axis,
    pub starts: Vec<u64>,
    snapshot: Option<String>,
}

impl Groups {
    /// Intervals that were inserted after `snapshot` do not count, unless all in a file were: `conddb copy` selects by the snapshot,
    /// and then dates each row anew.
    pub fn fetch(store: &dyn Store, tag: Tag, mut snapshot: Option<&str>) -> Result<Self> {
        let axis = tag.axis(store)?;
        let mut starts = store.groups(&tag, snapshot)?;
        if starts.is_empty() && !store.is_remote() && snapshot.take().is_some() {
            starts = store.groups(&tag, None)?;
        }
        Ok(Self { tag, axis, starts, snapshot: snapshot.map(str::to_owned) })
    }

    /// The events that the intervals of a group hold together.
    pub fn span(&self, group: usize) -> Validity {
        self.validity(self.starts[group], self.starts.get(group + 1).copied())
    }

    /// The start of each interval of a group, with the hash of its payload. Of equal starts the latest insertion counts.
    pub fn rows(&self, store: &dyn Store, group: usize) -> Result<Vec<(u64, String)>> {
        let next = self.starts.get(group + 1).copied();
        let mut rows = store.starts(&self.tag, self.snapshot.as_deref(), self.starts[group], next)?;
        rows.dedup_by_key(|(since, _)| *since);
        Ok(rows)
    }

    /// The intervals that those [`rows`](Self::rows) make. Neighbours with the same payload are joined.
    pub fn intervals(&self, group: usize, mut rows: Vec<(u64, String)>) -> Vec<(Validity, String)> {
        rows.dedup_by(|(_, later), (_, earlier)| later == earlier);
        let later_starts = rows.iter().skip(1).map(|(since, _)| Some(*since));
        let nexts: Vec<_> = later_starts.chain([self.starts.get(group + 1).copied()]).collect();
        let intervals =
            rows.into_iter().zip(nexts).map(|((since, hash), next)| (self.validity(since, next), hash));
        intervals.filter(|(validity, _)| !validity.is_empty()).collect()
    }

    fn validity(&self, since: u64, next: Option<u64>) -> Validity {
        let beginning = if self.axis == Axis::Lumi { join([1, 1]) } else { 1 };
        let first = if since == self.starts[0] && since <= beginning { 0 } else { since };
        self.axis.validity(first, next.map_or(self.tag.end, |next| self.tag.end.min(next - 1)))
    }
}

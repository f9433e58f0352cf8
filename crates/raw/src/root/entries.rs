//! The events of a tree, one an entry.

use std::sync::Arc;

use crate::Loss;
use crate::error::Result;
use crate::handle::Located;
use crate::opened::Events;
use crate::storage::Storage;

/// How a kind of file spreads an event over branches.
pub(crate) trait Layout: Send {
    fn locate(&mut self, storage: &Storage, entry: u64) -> Result<Located>;

    /// The next entry worth trying after `entry` could not be located.
    fn resume_after(&self, entry: u64) -> Option<u64>;
}

pub(crate) struct Entries<L> {
    pub layout: L,
    pub storage: Arc<Storage>,
    pub description: String,
    pub count: u64,
    pub next: u64,
}

impl<L: Layout> Events for Entries<L> {
    fn next(&mut self) -> Result<Option<Located>> {
        if self.next >= self.count {
            return Ok(None);
        }
        let located = self.layout.locate(&self.storage, self.next)?;
        self.next += 1;
        Ok(Some(located))
    }

    fn recover(&mut self) -> Result<Loss> {
        let failed = self.next;
        self.next = self.layout.resume_after(failed).map_or(self.count, |next| next.min(self.count));
        Ok(Loss { bytes: None, events: Some(self.next - failed) })
    }

    fn jump_towards(&mut self, entry: u64) -> u64 {
        self.next = entry.min(self.count);
        self.next
    }

    fn progress(&self) -> f64 {
        self.next as f64 / self.count.max(1) as f64
    }

    fn describe(&self) -> String {
        self.description.clone()
    }
}

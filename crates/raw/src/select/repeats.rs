//! Real events that come twice, as when two datasets overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use hitforge_kernels::clock::join;

use crate::EventId;

/// The real events that have been met, and how many came again.
#[derive(Clone, Debug, Default)]
pub struct Repeats {
    numbers: Keys,
    /// The events whose number may be only a Level-1 id, which restarts: each number joined with a checksum.
    contents: Keys,
    count: u64,
    first: Option<EventId>,
}

impl Repeats {
    /// How many events came again, and the first that did.
    pub fn found(&self) -> Option<(u64, EventId)> {
        self.first.map(|first| (self.count, first))
    }

    /// Notes an event, and tells whether it is to be taken. Two that both have a `checksum` differ if those do.
    pub(super) fn is_new(&mut self, id: EventId, checksum: Option<u32>) -> bool {
        if !id.is_unique() {
            return true;
        }
        let lumi = [id.run, id.lumi];
        let is_new = match (u32::try_from(id.event), checksum) {
            (Ok(number), Some(checksum)) => {
                !self.numbers.has_any(lumi, id.event..=id.event)
                    && self.contents.insert(lumi, join([number, checksum]))
            }
            (Ok(number), None)
                if self.contents.has_any(lumi, join([number, 0])..=join([number, u32::MAX])) =>
            {
                false
            }
            _ => self.numbers.insert(lumi, id.event),
        };
        if !is_new {
            self.count += 1;
            self.first.get_or_insert(id);
        }
        is_new
    }
}

/// A set of keys for each `[run, lumi]`. Only the block of the latest key has a tree; the others take 8 bytes a key.
#[derive(Clone, Debug, Default)]
struct Keys {
    closed: BTreeMap<[u32; 2], Vec<Arc<[u64]>>>,
    open: BTreeSet<u64>,
    open_lumi: [u32; 2],
}

impl Keys {
    fn has_any(&self, lumi: [u32; 2], keys: RangeInclusive<u64>) -> bool {
        let is_in = |sorted: &Arc<[u64]>| {
            sorted.get(sorted.partition_point(|key| key < keys.start())).is_some_and(|key| keys.contains(key))
        };
        self.closed.get(&lumi).into_iter().flatten().any(is_in)
            || (lumi == self.open_lumi && self.open.range(keys).next().is_some())
    }

    /// Tells whether the key is new.
    fn insert(&mut self, lumi: [u32; 2], key: u64) -> bool {
        if lumi != self.open_lumi {
            self.close();
            self.open_lumi = lumi;
        }
        !self.has_any(lumi, key..=key) && self.open.insert(key)
    }

    /// Keeps the open block's keys as a sorted list. Lists of like length are joined, so that a block that is opened
    /// again and again has few.
    fn close(&mut self) {
        let mut keys = Vec::from_iter(std::mem::take(&mut self.open));
        if keys.is_empty() {
            return;
        }
        let lists = self.closed.entry(self.open_lumi).or_default();
        while let Some(last) = lists.pop_if(|last| last.len() <= 2 * keys.len()) {
            keys.extend_from_slice(&last);
        }
        keys.sort_unstable();
        lists.push(keys.into());
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_real_event_is_new_once_however_the_blocks_alternate() {
        let mut repeats = Repeats::default();
        let mut plain = HashSet::new();
        for step in 0..5000u64 {
            let id = EventId::new(300_000 + (step % 2) as u32, (step / 7 % 5) as u32, step * step % 211);
            assert_eq!(repeats.is_new(id, None), plain.insert(id), "{id}");
        }
        assert_eq!(repeats.found().unwrap().0, 5000 - plain.len() as u64);
    }

    #[test]
    fn a_level_1_id_that_restarts_is_no_repeat() {
        let id = EventId::new(300_000, 1, 7);
        let are_new = |checksums: [Option<u32>; 4]| {
            let mut repeats = Repeats::default();
            checksums.map(|checksum| repeats.is_new(id, checksum))
        };
        assert_eq!(are_new([Some(1), Some(2), Some(1), None]), [true, true, false, false]);
        assert_eq!(are_new([None, Some(1), Some(2), None]), [true, false, false, false]);
    }

    #[test]
    fn simulations_and_unnumbered_local_runs_may_repeat() {
        let simulated = EventId { is_real: false, ..EventId::new(300_000, 1, 1) };
        let local = EventId { is_real: true, ..EventId::new(1, 1, 1) };
        let mut repeats = Repeats::default();
        assert!([simulated, local, simulated, local].into_iter().all(|id| repeats.is_new(id, None)));
    }
}

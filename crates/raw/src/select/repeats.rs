//! Real events that come twice, as when two datasets overlap.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::EventId;

/// The real events that have been met, and how many came again.
#[derive(Clone, Debug, Default)]
pub struct Repeats {
    /// The event numbers of each `[run, lumi]`. Only the open block needs a hash table.
    closed: BTreeMap<[u32; 2], Vec<Arc<[u64]>>>,
    open: HashSet<u64>,
    open_lumi: [u32; 2],
    count: u64,
    first: Option<EventId>,
}

impl Repeats {
    /// How many events came again, and the first that did.
    pub fn found(&self) -> Option<(u64, EventId)> {
        self.first.map(|first| (self.count, first))
    }

    /// Notes an event, and tells whether it is to be taken.
    pub(super) fn is_new(&mut self, id: EventId) -> bool {
        if !id.is_unique() {
            return true;
        }
        if self.open_lumi != [id.run, id.lumi] {
            self.close();
            self.open_lumi = [id.run, id.lumi];
        }
        let mut earlier = self.closed.get(&self.open_lumi).into_iter().flatten();
        if earlier.all(|numbers| numbers.binary_search(&id.event).is_err()) && self.open.insert(id.event) {
            return true;
        }
        self.count += 1;
        self.first.get_or_insert(id);
        false
    }

    /// Keeps the open block's numbers as a sorted list, at 8 bytes each. Lists of like length are joined, so that a
    /// block that is opened again and again has few.
    fn close(&mut self) {
        let mut numbers = Vec::from_iter(std::mem::take(&mut self.open));
        if numbers.is_empty() {
            return;
        }
        let lists = self.closed.entry(self.open_lumi).or_default();
        while let Some(last) = lists.pop_if(|last| last.len() <= 2 * numbers.len()) {
            numbers.extend_from_slice(&last);
        }
        numbers.sort_unstable();
        lists.push(numbers.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_real_event_is_new_once_however_the_blocks_alternate() {
        let mut repeats = Repeats::default();
        let mut plain = HashSet::new();
        for step in 0..5000u64 {
            let id = EventId::new(300_000 + (step % 2) as u32, (step / 7 % 5) as u32, step * step % 211);
            assert_eq!(repeats.is_new(id), plain.insert(id), "{id}");
        }
        assert_eq!(repeats.found().unwrap().0, 5000 - plain.len() as u64);
    }

    #[test]
    fn simulations_and_unnumbered_local_runs_may_repeat() {
        let simulated = EventId { is_real: false, ..EventId::new(300_000, 1, 1) };
        let local = EventId { is_real: true, ..EventId::new(1, 1, 1) };
        let mut repeats = Repeats::default();
        assert!([simulated, local, simulated, local].into_iter().all(|id| repeats.is_new(id)));
    }
}

//! Brings together the two copies of each event, in bounded memory.
//!
//! The file with the larger blocks leads. A thread takes a stretch of its blocks, holds a window of their events, and
//! reads the partners in the other file's order. Files in the same order are thus streamed side by side.

use arrow_array::RecordBatch;
use hitforge::Result;
use hitforge::output::HitsFile;
use hitforge_raw::EventId;

use super::pairing::pair_up;
use crate::blocks::{self, Slot};
use crate::tally::Merge;

/// The memory that a thread's window of events may keep alive.
const WINDOW_BYTES: usize = 256 << 20;

/// One event, as a table of one row from each file.
pub struct Pair {
    pub id: EventId,
    pub tables: [RecordBatch; 2],
}

/// Where an event is in the leading file and in the other.
struct Match {
    id: EventId,
    leader: Slot,
    partner: Slot,
}

/// The events of two files, matched by their ids.
pub struct Matching<'a> {
    files: [&'a HitsFile; 2],
    leader: usize,
    /// In the leader's order.
    matches: Vec<Match>,
    /// The events that only A has, and those that only B has.
    pub unmatched: [Vec<EventId>; 2],
}

type Events<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// Reads the events of a file. Going back means decoding a block from its start.
struct Cursor<'a, W> {
    file: &'a HitsFile,
    wanted: &'a W,
    /// The events from some slot to the end of its block.
    rest: Option<(Slot, Events<'a>)>,
}

impl<W: Fn(&str) -> bool> Cursor<'_, W> {
    fn read(&mut self, slot: Slot) -> Result<RecordBatch> {
        let (next, mut events) = match self.rest.take() {
            Some((next, events)) if next.block == slot.block && next.row <= slot.row => (next.row, events),
            _ => (0, Box::new(blocks::each_event(self.file, slot.block, self.wanted)?) as Box<_>),
        };
        let event = blocks::nth(self.file, &mut events, slot.row - next);
        self.rest = Some((Slot { row: slot.row + 1, ..slot }, events));
        event
    }
}

impl<'a> Matching<'a> {
    pub fn new(files: [&'a HitsFile; 2]) -> Result<Self> {
        let events = [blocks::events(files[0])?, blocks::events(files[1])?];
        let keys = events
            .each_ref()
            .map(|all| all.iter().map(|(id, _)| (id.run, id.lumi, id.event)).zip(0..).collect());
        let (pairs, rest) = pair_up(keys, |key_and_place| key_and_place);
        let leader = usize::from(events[1].len() * files[0].blocks() > events[0].len() * files[1].blocks());
        let found = |pair: [usize; 2]| {
            let [(id, own), (_, partner)] = [leader, 1 - leader].map(|side| events[side][pair[side]]);
            Match { id, leader: own, partner }
        };
        let mut matches: Vec<_> = pairs.into_iter().map(found).collect();
        matches.sort_unstable_by_key(|found| found.leader);
        let unmatched = [0, 1].map(|side| rest[side].iter().map(|&place| events[side][place].0).collect());
        Ok(Self { files, leader, matches, unmatched })
    }

    pub fn pairs(&self) -> usize {
        self.matches.len()
    }

    /// The matches, in ever shorter stretches of the leader's blocks, from its end.
    ///
    /// A stretch may begin within a block of the other file, whose start is then decoded twice, so long ones waste
    /// least. Short ones, and the small blocks that a file begins with, let the threads finish together.
    fn stretches(&self) -> impl Iterator<Item = &[Match]> + Send {
        let (mut rest, shares) = (&self.matches[..], 2 * rayon::current_num_threads());
        std::iter::from_fn(move || {
            let first = rest.get(rest.len() - rest.len().div_ceil(shares))?.leader.block;
            rest.split_off(rest.partition_point(|found| found.leader.block < first)..)
        })
    }

    /// Calls `add` for each event that both files have, with the columns that are `wanted`, and merges the threads' totals.
    pub fn fold<T: Default + Merge + Send>(
        &self,
        wanted: impl Fn(&str) -> bool + Sync,
        add: impl Fn(&mut T, &Pair) -> Result<()> + Sync,
    ) -> Result<T> {
        blocks::fold(self.stretches(), |total, stretch| {
            let [mut leader, mut other] = [self.leader, 1 - self.leader].map(|side| Cursor {
                file: self.files[side],
                wanted: &wanted,
                rest: None,
            });
            let (mut window, mut bytes, mut matches) = (Vec::new(), 0, stretch.iter().peekable());
            while let Some(found) = matches.next() {
                let event = leader.read(found.leader)?;
                bytes += event.get_array_memory_size();
                window.push((found, event));
                // While the rest is in order, waiting gains nothing.
                let in_order = |next: &&Match| window.len() == 1 && found.partner < next.partner;
                if bytes < WINDOW_BYTES && matches.peek().is_some_and(|next| !in_order(next)) {
                    continue;
                }
                window.sort_unstable_by_key(|(found, _)| found.partner);
                for (found, event) in window.drain(..) {
                    let mut tables = [event, other.read(found.partner)?];
                    tables.rotate_left(self.leader);
                    add(total, &Pair { id: found.id, tables })?;
                }
                bytes = 0;
            }
            Ok(())
        })
    }
}

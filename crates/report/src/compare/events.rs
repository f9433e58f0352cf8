//! Brings together the two copies of each event, in bounded memory.
//!
//! The file with the larger blocks leads. A thread takes one of its blocks, holds a window of its events, and reads
//! their partners in the other file's order. Files in the same order are thus streamed side by side.

use std::cmp::Ordering;
use std::num::NonZeroUsize;

use arrow_array::RecordBatch;
use hitforge::Result;
use hitforge::output::HitsFile;
use hitforge::raw::EventId;

use crate::blocks::{self, Slot};
use crate::tally::Merge;

/// The memory that a thread's window of events may keep alive.
const WINDOW_BYTES: usize = 256 << 20;

/// Pairs the equal keys of two lists, and gives the places of the pairs and of the rest of each list. Keys that repeat
/// are paired in their order.
pub fn pair_up<K: Ord + Copy>(keys: [Vec<K>; 2]) -> (Vec<[usize; 2]>, [Vec<usize>; 2]) {
    let [a, b] = keys.each_ref().map(|keys| {
        let mut places = Vec::from_iter(0..keys.len());
        places.sort_by_key(|&place| keys[place]);
        places
    });
    let (mut pairs, mut rest) = (Vec::with_capacity(a.len().min(b.len())), [Vec::new(), Vec::new()]);
    let (mut a, mut b) = (&a[..], &b[..]);
    while let ([place_a, later_a @ ..], [place_b, later_b @ ..]) = (a, b) {
        let order = keys[0][*place_a].cmp(&keys[1][*place_b]);
        match order {
            Ordering::Less => rest[0].push(*place_a),
            Ordering::Greater => rest[1].push(*place_b),
            Ordering::Equal => pairs.push([*place_a, *place_b]),
        }
        (a, b) = (if order.is_le() { later_a } else { a }, if order.is_ge() { later_b } else { b });
    }
    rest[0].extend(a);
    rest[1].extend(b);
    (pairs, rest)
}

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
        let keys =
            events.each_ref().map(|all| all.iter().map(|(id, _)| (id.run, id.lumi, id.event)).collect());
        let (pairs, rest) = pair_up(keys);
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

    /// The number of events that both files have.
    pub fn pairs(&self) -> usize {
        self.matches.len()
    }

    /// Calls `add` for each of those, with the columns that are `wanted`, and merges the threads' totals.
    pub fn fold<T: Default + Merge + Send>(
        &self,
        threads: NonZeroUsize,
        wanted: impl Fn(&str) -> bool + Sync,
        add: impl Fn(&mut T, &Pair) -> Result<()> + Sync,
    ) -> Result<T> {
        let blocks: Vec<_> = self.matches.chunk_by(|a, b| a.leader.block == b.leader.block).collect();
        blocks::fold(blocks.len(), threads, |total, block| {
            let [mut leader, mut other] = [self.leader, 1 - self.leader].map(|side| Cursor {
                file: self.files[side],
                wanted: &wanted,
                rest: None,
            });
            let (mut window, mut bytes, mut matches) = (Vec::new(), 0, blocks[block].iter().peekable());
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

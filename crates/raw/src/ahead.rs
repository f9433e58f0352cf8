//! Walks through remote inputs on a thread of its own, and has the bytes of the selected events fetched before a worker wants
//! them. Opening the next file overlaps with the work on the last, too.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use hitforge_pool::lock;
use hitforge_remote::Claim;

use crate::load::Found;
use crate::storage::Storage;
use crate::{EventId, Handle, Reader};

/// The walk pauses when the events that no worker has taken keep so much memory.
const WINDOW_BYTES: u64 = 64 << 20;
/// It goes on when this is left. The burst of claims that follows makes large requests.
const REFILL_BYTES: u64 = 48 << 20;
/// What an event and an open file count as besides, so that their numbers are bounded too.
const EVENT_BYTES: u64 = 4 << 10;
const FILE_BYTES: u64 = 1 << 20;
/// How far a file of records is fetched beyond the walk, and the most that is added at a time.
const STREAM_BYTES: u64 = 32 << 20;
const STREAM_STEP_BYTES: u64 = 4 << 20;

struct Step {
    found: Found,
    weight: u64,
    estimated_events: u64,
}

/// What the walk finds, in order. After this is dropped, the walk ends at its next event.
pub(crate) struct Ahead {
    steps: Receiver<Step>,
    /// Gives back the weight of each step that is taken.
    taken: Sender<u64>,
    thread: Option<JoinHandle<()>>,
    /// The reader's estimate at the last step. The reader itself may be waiting for a server.
    pub estimated_events: u64,
}

impl Ahead {
    /// `tell` is called with each event when it is found.
    pub fn start(
        reader: Arc<Mutex<Reader>>,
        tell: impl Fn(&EventId) + Send + 'static,
    ) -> std::io::Result<Self> {
        let (found, steps) = channel();
        let (taken, freed) = channel();
        let thread = std::thread::Builder::new().spawn(move || _ = walk(&reader, &found, &freed, tell))?;
        Ok(Self { steps, taken, thread: Some(thread), estimated_events: 0 })
    }
}

impl Iterator for Ahead {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        let Ok(step) = self.steps.recv() else {
            // A panic must not look like the end of the inputs.
            return self.thread.take()?.join().err().map(|panic| std::panic::resume_unwind(panic));
        };
        _ = self.taken.send(step.weight);
        self.estimated_events = step.estimated_events;
        Some(step.found)
    }
}

fn walk(
    reader: &Mutex<Reader>,
    steps: &Sender<Step>,
    freed: &Receiver<u64>,
    tell: impl Fn(&EventId),
) -> Option<()> {
    let mut file: Option<Claims> = None;
    let mut waiting = 0;
    loop {
        let mut reader = lock(reader);
        let mut step =
            Step { found: reader.next()?, weight: EVENT_BYTES, estimated_events: reader.estimated_events() };
        if let Ok(handle) = &mut step.found {
            tell(&handle.id());
            file.take_if(|file| !Arc::ptr_eq(&file.storage, &handle.storage));
            let file = file.get_or_insert_with(|| {
                step.weight += FILE_BYTES;
                Claims::new(handle.storage.clone())
            });
            step.weight += file.claim(handle, reader.records_to_follow());
        }
        drop(reader);
        waiting += step.weight;
        steps.send(step).ok()?;
        if waiting >= WINDOW_BYTES {
            while waiting > REFILL_BYTES {
                waiting -= freed.recv().ok()?;
            }
        }
    }
}

/// What the walk itself keeps claimed of the file that it is in.
struct Claims {
    storage: Arc<Storage>,
    /// The last event's, since the next may lie in the same baskets.
    last: Claim,
    /// The entry after the last event, and where the unbroken row of selected events up to that began.
    next_entry: u64,
    row_start: u64,
    /// The stretches beyond the walk, each with its end.
    stream: VecDeque<(u64, Claim)>,
}

impl Claims {
    fn new(storage: Arc<Storage>) -> Self {
        Self { storage, last: Claim::default(), next_entry: 0, row_start: 0, stream: VecDeque::new() }
    }

    /// Has an event fetched, and gives the memory that this adds. At most `to_follow` records after it are wanted.
    fn claim(&mut self, handle: &mut Handle, to_follow: u64) -> u64 {
        let bytes = handle.located.bytes.clone();
        handle.claim = self.storage.claim(bytes.iter().cloned().chain(handle.located.payload.baskets()));
        self.last = handle.claim.clone();
        if let Some(record) = bytes.filter(|_| to_follow > 0) {
            self.stream_after(handle.entry, record, to_follow);
        }
        handle.claim.charge()
    }

    /// A record is found only by the header of the one before, so the bytes must be asked for by guess. The longer the row of
    /// selected events, the further the guess goes. Events that are passed over end it, and cost only their headers.
    fn stream_after(&mut self, entry: u64, record: Range<u64>, to_follow: u64) {
        if entry != self.next_entry {
            self.row_start = record.start;
        }
        self.next_entry = entry + 1;
        self.stream.retain(|&(end, _)| end > record.end);
        let wanted = to_follow.saturating_mul(record.end - record.start);
        let reach =
            record.start.saturating_sub(self.row_start).saturating_mul(4).min(wanted).min(STREAM_BYTES);
        let start = self.stream.back().map_or(record.end, |&(end, _)| end);
        let end = record.end + reach;
        if end > start + STREAM_STEP_BYTES.min(reach / 2) {
            self.stream.push_back((end, self.storage.claim(std::iter::once(start..end))));
        }
    }
}

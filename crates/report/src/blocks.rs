//! Goes through the blocks of a file on many threads.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow_array::RecordBatch;
use hitforge::job::Progress;
use hitforge::output::HitsFile;
use hitforge::raw::EventId;
use hitforge::table::{ID_COLUMNS, read_ids};
use hitforge::{Error, Result};

use crate::tally::Merge;

/// One thread for each available core.
pub fn all_threads() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// Where an event is in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub block: usize,
    pub row: usize,
}

/// The events of a file, in its order.
pub fn events(file: &HitsFile) -> Result<Vec<(EventId, Slot)>> {
    let mut events = Vec::new();
    for block in 0..file.blocks() {
        let mut slots = (0..).map(|row| Slot { block, row });
        for table in file.read(block, |name| ID_COLUMNS.contains(&name))? {
            events.extend(read_ids(&table?)?.into_iter().zip(&mut slots));
        }
    }
    Ok(events)
}

/// The events of one block, each as a table of one row with the columns that are `wanted`.
pub fn each_event<W: Fn(&str) -> bool>(
    file: &HitsFile,
    block: usize,
    wanted: W,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<W>> {
    Ok(file.read(block, wanted)?.flat_map(|table| match table {
        Ok(table) => (0..table.num_rows()).map(|row| Ok(table.slice(row, 1))).collect(),
        Err(error) => vec![Err(error)],
    }))
}

/// The event that follows `skipped` others of `file`. An error in those is not passed over.
pub fn nth(
    file: &HitsFile,
    mut events: impl Iterator<Item = Result<RecordBatch>>,
    skipped: usize,
) -> Result<RecordBatch> {
    events.by_ref().take(skipped).try_for_each(|event| event.map(drop))?;
    events
        .next()
        .ok_or_else(|| Error::Hits { path: file.path().into(), cause: "the file is damaged".into() })?
}

/// Counts the events that are done for a watcher, who can stop the work.
pub struct Meter<'a> {
    done: AtomicU64,
    expected_events: u64,
    watch: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync),
}

impl<'a> Meter<'a> {
    pub fn new(events: usize, watch: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync)) -> Self {
        Self { done: AtomicU64::new(0), expected_events: events as u64, watch }
    }

    /// Counts one event.
    pub fn tick(&self) -> Result<()> {
        let events = self.done.fetch_add(1, Relaxed) + 1;
        let verdict = (self.watch)(Progress { events, expected_events: self.expected_events });
        verdict.continue_value().ok_or(Error::Interrupted)
    }
}

/// Calls `add` for each of `0..pieces`. Each thread adds to a total of its own, and these are merged at the end.
pub fn fold<T: Default + Merge + Send>(
    pieces: usize,
    threads: NonZeroUsize,
    add: impl Fn(&mut T, usize) -> Result<()> + Sync,
) -> Result<T> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut total = T::default();
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&piece| piece < pieces)
            .try_for_each(|piece| add(&mut total, piece))
            .inspect_err(|_| next.store(pieces, Relaxed))?;
        Ok(total)
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads.get().min(pieces)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_fold(T::default(), |mut total, worker| {
            let own: Result<T> = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            total.merge(own?);
            Ok(total)
        })
    })
}

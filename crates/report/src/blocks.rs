//! Goes through the blocks of a file on many threads.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::RecordBatch;
use hitforge::job::{Progress, thread_pool};
use hitforge::output::HitsFile;
use hitforge::table::{ID_COLUMNS, read_ids};
use hitforge::{Error, Result};
use hitforge_raw::EventId;
use rayon::prelude::*;

use crate::tally::Merge;

/// Does `work`, in which [`events`] and [`fold`] get `threads` threads, or one for each of fewer `blocks`.
pub fn on_threads<T: Send>(
    threads: NonZeroUsize,
    blocks: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let needed = NonZeroUsize::new(blocks).unwrap_or(NonZeroUsize::MIN);
    thread_pool(Some(threads.min(needed)))?.install(work)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub block: usize,
    pub row: usize,
}

/// The events of a file, in its order.
pub fn events(file: &HitsFile) -> Result<Vec<(EventId, Slot)>> {
    file.expect_events()?;
    let of_block = |block| {
        let (mut events, mut slots) = (Vec::new(), (0..).map(|row| Slot { block, row }));
        for table in file.read(block, |name| ID_COLUMNS.contains(&name))? {
            events.extend(read_ids(&table?)?.into_iter().zip(&mut slots));
        }
        Ok(events)
    };
    Ok((0..file.blocks()).into_par_iter().map(of_block).collect::<Result<Vec<_>>>()?.concat())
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

/// What is told of the progress, and can stop the work.
pub type Watch<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// Counts the events that are done, for a [`Watch`].
pub struct Meter<'a> {
    done: AtomicU64,
    expected_events: u64,
    watch: Watch<'a>,
}

impl<'a> Meter<'a> {
    pub fn new(events: usize, watch: Watch<'a>) -> Self {
        Self { done: AtomicU64::new(0), expected_events: events as u64, watch }
    }

    pub fn tick(&self) -> Result<()> {
        let events = self.done.fetch_add(1, Relaxed) + 1;
        let verdict = (self.watch)(Progress { events, expected_events: self.expected_events });
        verdict.continue_value().ok_or(Error::Interrupted)
    }
}

/// Calls `add` for each of `pieces`, which the threads take in order. Each adds to a total of its own, and these are
/// merged at the end.
pub fn fold<P: Send, T: Default + Merge + Send>(
    pieces: impl Iterator<Item = P> + Send,
    add: impl Fn(&mut T, P) -> Result<()> + Sync,
) -> Result<T> {
    let totals =
        pieces.par_bridge().try_fold(T::default, |mut total, piece| add(&mut total, piece).map(|()| total));
    totals.try_reduce(T::default, |mut total, other| {
        total.merge(other);
        Ok(total)
    })
}

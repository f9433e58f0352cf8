//! Fetches remote constants before they are needed, and several at a time.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::Receiver;
use std::thread;

use crate::layer::{Layer, Supply};
use crate::{Error, Kind, Moment, Result, Sources, Validity};

/// The queries of one detector that are under way at once. Each detector of a job has its own.
const AT_A_TIME: usize = 4;

impl Sources {
    /// Brings near what records have for an event, and gives the events for which that holds too.
    pub(crate) fn prefetch(&self, kinds: &[Kind], moment: Moment) -> Result<Validity> {
        let found = several_at_a_time(&self.remote_layers(kinds), |layer| match layer.at(moment) {
            Ok((validity, supply)) => fetch(layer, &supply).map(|()| validity),
            // A job may do without such a record.
            Err(Error::OutsideIntervals { .. } | Error::NoTime { .. }) => Ok(layer.gap(moment)),
            Err(error) => Err(error),
        })?;
        Ok(found.into_iter().fold(Validity::ALWAYS, Validity::within))
    }

    /// Lists the records' intervals in `range`, which fails if they are too many, and then brings the first of each near.
    pub(crate) fn prefetch_range(&self, kinds: &[Kind], range: Validity) -> Result<()> {
        let layers = self.remote_layers(kinds);
        let listed = several_at_a_time(&layers, |layer| Ok((*layer, layer.overlapping(range, usize::MAX)?)))?;
        let fetch_first = |(layer, intervals): &(&Layer, Vec<(_, Supply)>)| {
            intervals.first().map(|own| fetch(layer, &own.1)).transpose()
        };
        several_at_a_time(&listed, fetch_first).map(drop)
    }

    /// Starts a thread that fetches, for events that are still to come, the records that have been read so far.
    pub fn scout(&self, coming: Receiver<Moment>) {
        let sources = self.clone();
        let work = move || {
            let mut fetched: Option<Validity> = None;
            for moment in coming {
                // Nobody else holds the sources once the job has ended.
                if sources.is_last() {
                    return;
                }
                if fetched.is_none_or(|validity| !validity.contains(moment)) {
                    // A failure comes again when the job reaches the event.
                    let Ok(validity) = sources.prefetch(&sources.read_so_far(), moment) else { return };
                    fetched = Some(validity);
                }
            }
        };
        // Without it, each interval is fetched when its first event comes.
        _ = thread::Builder::new().spawn(work);
    }

    fn remote_layers(&self, kinds: &[Kind]) -> Vec<&Layer> {
        kinds.iter().flat_map(|&kind| self.layers(kind)).filter(|layer| layer.is_remote()).collect()
    }
}

fn fetch(layer: &Layer, supply: &Supply) -> Result<()> {
    let Supply::Payload { store, hash, .. } = supply else { return Ok(()) };
    store.prefetch(hash).map_err(layer.kind.invalid(&layer.source))
}

/// The result for each item, in order. No further item is begun after an error.
pub(crate) fn several_at_a_time<'a, T: Sync, R: Send + Sync>(
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let take_turns = || {
        while !has_failed.load(Relaxed)
            && let index = next.fetch_add(1, Relaxed)
            && index < items.len()
        {
            has_failed.fetch_or(results[index].get_or_init(|| work(&items[index])).is_err(), Relaxed);
        }
    };
    thread::scope(|scope| {
        for _ in 1..AT_A_TIME.min(items.len()) {
            // Without room for a thread, the others do its share.
            _ = thread::Builder::new().spawn_scoped(scope, take_turns);
        }
        take_turns();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

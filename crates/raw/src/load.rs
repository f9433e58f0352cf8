//! Cuts the events of a reader into batches, which any thread may then read.

use std::sync::{Arc, Mutex, MutexGuard};

use hitforge_pool::lock;

use crate::ahead::Ahead;
use crate::{Batch, Error, EventId, Handle, Reader};

/// An event counts as at least this much in a batch, because the chains keep some tables of a fixed size for each.
const SMALLEST_EVENT_BYTES: u64 = 256 << 10;

/// An event, or the damage that was passed in its place.
pub(crate) type Found = Result<Handle, Error>;

/// The events of one batch, not yet read.
pub struct Load(pub(crate) Vec<Found>);

impl Load {
    /// Reads the events into `batch`. Damage that is being salvaged goes to `lost`.
    pub fn read(self, batch: &mut Batch, lost: &mut Vec<String>) -> Result<(), Error> {
        batch.clear();
        for found in self.0 {
            match found.and_then(|handle| handle.load(batch)) {
                Err(error) if error.place.lost.is_some() => lost.push(error.to_string()),
                loaded => loaded?,
            }
        }
        Ok(())
    }
}

/// Gives the events of a reader as [`Load`]s.
pub struct Loader {
    reader: Arc<Mutex<Reader>>,
    /// What drives the reader if it looks ahead.
    ahead: Option<Ahead>,
    /// What the events of all loads so far count as.
    pub bytes_loaded: u64,
    /// The event that did not fit into the last load.
    next: Option<Found>,
}

impl Loader {
    pub fn new(reader: Reader) -> Self {
        if reader.has_remote_input() {
            return Self::looking_ahead(reader, |_| ());
        }
        Self { reader: Arc::new(Mutex::new(reader)), ahead: None, bytes_loaded: 0, next: None }
    }

    /// One that finds the events well before they are loaded, and calls `tell` with each.
    pub fn looking_ahead(reader: Reader, tell: impl Fn(&EventId) + Send + 'static) -> Self {
        let reader = Arc::new(Mutex::new(reader));
        // Without that thread, each event is fetched when it is loaded.
        let ahead = Ahead::start(reader.clone(), tell).ok();
        Self { reader, ahead, bytes_loaded: 0, next: None }
    }

    /// It may be ahead of the loads.
    pub fn reader(&self) -> MutexGuard<'_, Reader> {
        lock(&self.reader)
    }

    /// As [`Reader::estimated_events`], and without waiting for a server.
    pub fn estimated_events(&self) -> u64 {
        self.ahead.as_ref().map_or_else(|| self.reader().estimated_events(), |ahead| ahead.estimated_events)
    }

    fn find(&mut self) -> Option<Found> {
        self.ahead.as_mut().map_or_else(|| lock(&self.reader).next(), Ahead::next)
    }

    /// The event with which the next load will begin, if that is sound so far.
    pub fn peek(&mut self) -> Option<&Handle> {
        self.next = self.next.take().or_else(|| self.find());
        self.next.as_ref()?.as_ref().ok()
    }

    /// At least one event, and as many more as fit in `bytes` or were compressed together with the last.
    pub fn load(&mut self, bytes: u64) -> Option<Load> {
        let mut found = Vec::<Found>::new();
        let mut filled = 0;
        while let Some(next) = self.next.take().or_else(|| self.find()) {
            let weight = next.as_ref().map_or(0, Handle::size).max(SMALLEST_EVENT_BYTES);
            let together =
                matches!((found.last(), &next), (Some(Ok(last)), Ok(next)) if last.shares_block_with(next));
            if !found.is_empty() && filled + weight > if together { bytes.saturating_mul(4) } else { bytes } {
                self.next = Some(next);
                break;
            }
            filled += weight;
            found.push(next);
        }
        self.bytes_loaded += filled;
        (!found.is_empty()).then_some(Load(found))
    }
}

//! Cuts the events of the input files into the pieces that threads take.

use std::iter::Peekable;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hitforge_raw::{self as raw, Batch, Handle, Reader};

use crate::Result;

/// An event counts as at least this much in a batch, because the chains keep some tables of a fixed size for each.
const SMALLEST_EVENT_BYTES: u64 = 256 << 10;

/// A part grows to this share of what each thread has done, so that the last to finish keeps the others waiting little.
const GROWTH: u64 = 8;

/// The events of one batch, not yet read, and the damage that was passed among them.
pub(crate) struct Load(Vec<Result<Handle, raw::Error>>);

impl Load {
    /// Reads the events into `batch`. Damage that is being salvaged goes to `lost`.
    pub fn read(self, batch: &mut Batch, lost: &mut Vec<String>) -> Result<()> {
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

/// The reader, shared so that it can be asked how far it is.
#[derive(Clone)]
pub(crate) struct SharedReader(Arc<Mutex<Reader>>);

impl SharedReader {
    pub fn new(reader: Reader) -> Self {
        Self(Arc::new(Mutex::new(reader)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Reader> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Iterator for SharedReader {
    type Item = Result<Handle, raw::Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.lock().next()
    }
}

/// How large the pieces are, in bytes of fragments.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// What the kernels get at a time.
    pub batch: u64,
    /// The most that a thread takes at a time. It becomes one block of the output.
    pub part: u64,
    pub threads: u64,
}

/// Yields parts: one or more loads that follow each other.
pub(crate) struct Feed {
    handles: Peekable<SharedReader>,
    sizes: Sizes,
    bytes_fed: u64,
}

impl Feed {
    pub fn new(reader: SharedReader, sizes: Sizes) -> Self {
        Self { handles: reader.peekable(), sizes, bytes_fed: 0 }
    }

    /// At least one event, and as many more as `room` holds or were compressed together with the last.
    pub fn load(&mut self, room: u64) -> Option<Load> {
        let weight =
            |found: &Result<Handle, _>| found.as_ref().map_or(0, Handle::size).max(SMALLEST_EVENT_BYTES);
        let mut found = vec![self.handles.next()?];
        let mut filled = weight(&found[0]);
        while let Some(next) = self.handles.next_if(|next| {
            let together =
                matches!((&found[found.len() - 1], next), (Ok(a), Ok(b)) if a.shares_block_with(b));
            filled + weight(next) <= if together { 4 * room } else { room }
        }) {
            filled += weight(&next);
            found.push(next);
        }
        self.bytes_fed += filled;
        Some(Load(found))
    }
}

impl Iterator for Feed {
    type Item = Vec<Load>;

    fn next(&mut self) -> Option<Vec<Load>> {
        let end = self.bytes_fed + self.sizes.part.min(self.bytes_fed / (GROWTH * self.sizes.threads));
        let mut loads = vec![self.load(self.sizes.batch)?];
        while self.bytes_fed + self.sizes.batch <= end
            && let Some(load) = self.load(self.sizes.batch)
        {
            loads.push(load);
        }
        Some(loads)
    }
}

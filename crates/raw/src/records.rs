//! Files that are a plain sequence of records, each of which gives its own length: FRD and streamer files.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::error::Result;
use crate::handle::Located;
use crate::opened::Events;
use crate::storage::Storage;
use crate::{Loss, limits};

/// How many bytes of a record [`Framing::starts_event`] is shown at least, where the file has them.
pub(crate) const HEAD_BYTES: usize = 64;

/// A format's way of delimiting records.
pub(crate) trait Framing: Send {
    /// What the first byte of an event can be.
    const FIRST_BYTES: RangeInclusive<u8>;

    /// The length of the record at `offset`, which is not 0, and its event if it is one.
    fn record(&mut self, storage: &Storage, offset: u64) -> Result<(u64, Option<Located>)>;

    /// Whether an event begins at `offset`, where the file reads `head`. Chance must hardly ever say yes.
    fn starts_event(storage: &Storage, offset: u64, head: &[u8]) -> bool;

    /// Fails, once, if the file promised more than it held.
    fn end(&mut self, _storage: &Storage) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> String;
}

pub(crate) struct Records<F> {
    framing: F,
    storage: Arc<Storage>,
    offset: u64,
    /// Where a search after damage begins: within the record before, whose length may be what was damaged.
    search_from: u64,
    has_event: bool,
}

impl<F: Framing> Records<F> {
    pub fn new(storage: Arc<Storage>, framing: F) -> Self {
        Self { framing, storage, offset: 0, search_from: 1, has_event: false }
    }

    /// The offset of the first event that begins within `from..to`.
    pub fn search(storage: &Storage, from: u64, to: u64) -> Result<Option<u64>> {
        const STEP: usize = 1 << 16;
        /// So many bytes are ruled out at once, with SIMD. That passes a hole in a file as fast as it is read.
        const GROUP: usize = 32;
        let may_start =
            |group: &[u8]| group.iter().fold(false, |any, byte| any | F::FIRST_BYTES.contains(byte));
        for start in (from..to.min(storage.len())).step_by(STEP) {
            let window = storage.read_up_to(start, STEP + HEAD_BYTES)?;
            let starts = |&at: &usize| F::starts_event(storage, start + at as u64, &window[at..]);
            let groups = window[..window.len().min(STEP)].chunks(GROUP).zip((0..).step_by(GROUP));
            let mut places =
                groups.filter(|(group, _)| may_start(group)).flat_map(|(group, at)| at..at + group.len());
            if let Some(at) = places.find(starts) {
                return Ok(Some(start + at as u64));
            }
        }
        Ok(None)
    }
}

impl<F: Framing> Events for Records<F> {
    fn next(&mut self) -> Result<Option<Located>> {
        while self.offset < self.storage.len() {
            let (length, event) =
                self.framing.record(&self.storage, self.offset).map_err(|p| p.at(self.offset))?;
            self.search_from = self.offset + 1;
            self.offset += length;
            if event.is_some() {
                self.has_event = true;
                return Ok(event);
            }
        }
        self.framing.end(&self.storage).map_err(|problem| problem.at(self.offset))?;
        Ok(None)
    }

    fn recover(&mut self) -> Result<Loss> {
        let (failed, end) = (self.offset, self.storage.len());
        if failed == end {
            return Ok(Loss { bytes: None, events: None });
        }
        let reach = if self.has_event { end } else { failed + limits::LEADING_DAMAGE_BYTES };
        let mut found = Self::search(&self.storage, self.search_from, reach)?;
        if found == Some(failed) {
            found = Self::search(&self.storage, failed + 1, reach)?;
        }
        self.offset = found.unwrap_or(end);
        self.search_from = self.offset + 1;
        Ok(match self.offset {
            // The record before claimed too much, and is reported when it is loaded.
            next if next < failed => Loss { bytes: None, events: Some(0) },
            next => Loss { bytes: Some(failed..next), events: None },
        })
    }

    fn resume_at(&mut self, byte: u64) -> bool {
        self.offset = byte;
        self.search_from = byte + 1;
        true
    }

    fn progress(&self) -> f64 {
        self.offset as f64 / self.storage.len() as f64
    }

    fn describe(&self) -> String {
        self.framing.describe()
    }
}

/// The little-endian number of `N` bytes at `offset`, if `bytes` reaches that far.
pub(crate) fn little_endian<const N: usize>(bytes: &[u8], offset: usize) -> Option<u64> {
    let mut number = [0; 8];
    number[..N].copy_from_slice(bytes.get(offset..)?.first_chunk::<N>()?);
    Some(u64::from_le_bytes(number))
}

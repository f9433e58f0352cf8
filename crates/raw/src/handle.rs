//! An event that has been found in a file and not yet read.

use std::ops::Range;
use std::sync::Arc;

use hitforge_remote::Claim;

use crate::batch::PendingEvent;
use crate::error::{Result, contain_panic};
use crate::storage::Storage;
use crate::{Batch, Error, EventId, Loss, limits};

/// The heavy half of reading an event, which each format has its own way of doing.
pub(crate) trait Payload: Send + Sync {
    /// Adds the fragments to `event`, and to `id` what is stored beside them.
    fn load(&self, storage: &Storage, event: &mut PendingEvent<'_>, id: &mut EventId) -> Result<()>;

    /// If the file has the fragments as they are: where they begin, and how to load them without the event's checksum.
    fn as_stored(&self) -> Option<(u64, Box<dyn Payload>)> {
        None
    }

    /// Corrects the id from the headers with what a few more reads can tell, so that events can be selected by it. If
    /// other events may have the same number, it gives a checksum of the contents.
    fn identify(&self, _storage: &Storage, _id: &mut EventId) -> Option<u32> {
        None
    }

    /// The bytes of the file that [`load`](Self::load) reads besides [`Located::bytes`], so that a server can be asked early.
    fn baskets(&self) -> Vec<Range<u64>> {
        Vec::new()
    }
}

/// What a format's headers tell about an event.
pub(crate) struct Located {
    pub id: EventId,
    /// About how many bytes its fragments take.
    pub size: u64,
    /// The bytes of the file that hold it, if they are in one piece. A ROOT basket may hold other events too.
    pub bytes: Option<Range<u64>>,
    pub payload: Box<dyn Payload>,
}

/// An event that a [`Reader`](crate::Reader) has found, for any thread to load.
pub struct Handle {
    pub(crate) storage: Arc<Storage>,
    pub(crate) located: Located,
    pub(crate) entry: u64,
    pub(crate) previous: Option<EventId>,
    pub(crate) salvage: bool,
    /// Its bytes, if they come from a server.
    pub(crate) claim: Claim,
}

impl Handle {
    /// The run, luminosity block and event number. The time, the bunch crossing and the trigger type may be
    /// known only once the event is in a batch.
    pub fn id(&self) -> EventId {
        self.located.id
    }

    /// About how many bytes the event will take in a batch.
    pub fn size(&self) -> u64 {
        self.located.size.min(limits::EVENT_BYTES)
    }

    /// Whether both events were compressed as one block. It is decompressed once, by the first thread that needs
    /// it while any other waits, so such events are best loaded by one thread.
    pub fn shares_block_with(&self, other: &Self) -> bool {
        let (bytes, other_bytes) = (&self.located.bytes, &other.located.bytes);
        Arc::ptr_eq(&self.storage, &other.storage) && bytes.is_some() && bytes == other_bytes
    }

    /// Reads, decompresses and checks the event, and appends it to `batch`. On an error the batch is unchanged.
    pub fn load(&self, batch: &mut Batch) -> Result<(), Error> {
        contain_panic(|| -> Result<()> {
            let full = 8 * u64::from(u32::MAX) - limits::EVENT_BYTES;
            limits::check("the batch", size_of_val(batch.words()) as u64, full)?;
            let (mut event, mut id) = (batch.begin_event(), self.id());
            self.located.payload.load(&self.storage, &mut event, &mut id)?;
            event.finish(id);
            batch.complete_last_id();
            Ok(())
        })
        .map_err(|problem| {
            let bytes = self.located.bytes.clone();
            let problem = if self.salvage { problem } else { self.storage.blame(problem) };
            let mut error = problem.in_file(self.storage.path());
            let place = &mut *error.place;
            place.byte = place.byte.or(bytes.as_ref().map(|bytes| bytes.start));
            (place.entry, place.event, place.last_good) = (Some(self.entry), Some(self.id()), self.previous);
            place.lost = (self.salvage && error.cause.is_damage()).then_some(Loss { bytes, events: Some(1) });
            error
        })
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "event {} at entry {} of {}", self.id(), self.entry, self.storage.path().display())
    }
}

//! Which events a job wants.

mod feds;
mod mask;
mod picks;
mod repeats;

use std::path::Path;

pub use self::feds::Feds;
pub use self::mask::LumiMask;
pub use self::picks::{Pick, Picks};
pub use self::repeats::Repeats;
use crate::{Error, EventId};

/// Filters that apply in the order of the fields. The default admits every event, and a real one only once.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only these luminosity blocks.
    pub mask: Option<LumiMask>,
    /// Only these events.
    pub picks: Option<Picks>,
    /// The real events so far, which are not taken again.
    pub repeats: Repeats,
    /// How many events are still to be passed over.
    pub skip: u64,
    /// How many events are still to be admitted.
    pub limit: Option<u64>,
}

impl Selection {
    /// The events in the certification JSON `mask` that are among `picks` or are listed in `pick_file`. What is
    /// `None` does not filter.
    pub fn read(
        mask: Option<&Path>,
        picks: Option<Vec<Pick>>,
        pick_file: Option<&Path>,
    ) -> Result<Self, Error> {
        let mut all = pick_file.map(Picks::read).transpose()?;
        if let Some(picks) = picks {
            all.get_or_insert_default().extend(picks);
        }
        Ok(Self { mask: mask.map(LumiMask::read).transpose()?, picks: all, ..Self::default() })
    }

    /// Whether the next event of the inputs is wanted. Each event is to be offered once, in order.
    pub fn admit(&mut self, id: EventId) -> bool {
        self.admit_with(id, None)
    }

    /// The same, for an event that a `checksum` tells from others with its number.
    pub(crate) fn admit_with(&mut self, id: EventId, checksum: Option<u32>) -> bool {
        let passes = !self.is_complete()
            && self.admits_block_of(id)
            && self.picks.as_mut().is_none_or(|picks| picks.find(id))
            && self.repeats.is_new(id, checksum);
        if !passes {
            false
        } else if self.skip > 0 {
            self.skip -= 1;
            false
        } else {
            self.limit = self.limit.map(|limit| limit - 1);
            true
        }
    }

    pub(crate) fn admits_block_of(&self, id: EventId) -> bool {
        self.mask.as_ref().is_none_or(|mask| mask.contains(id.run, id.lumi))
    }

    /// Whether it has no filter.
    pub fn takes_all(&self) -> bool {
        self.mask.is_none() && self.picks.is_none() && self.skip == 0 && self.limit.is_none()
    }

    /// Whether no further event will be admitted.
    pub fn is_complete(&self) -> bool {
        self.limit == Some(0)
    }
}

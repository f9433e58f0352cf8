//! Bytes of an event that could not be given to any unpacker.

use hitforge_kernels::fault::{DaqKind, Fault};
use hitforge_kernels::fed::FedId;

/// A part of an event that was dropped because its framing is broken. The rest of the event is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The event's index in the batch.
    pub event: u32,
    /// The FED that the bytes belong to, where that can be told.
    pub fed: Option<FedId>,
    pub kind: DaqKind,
    /// Where the dropped bytes begin, counted from the start of the event's FED data.
    pub offset: u32,
    /// How many bytes were dropped. It is 0 if that was before the event was extracted to this file.
    pub bytes: u32,
}

impl From<Damage> for Fault {
    /// Its byte counts from the start of the event's FED data, since the bytes are in no fragment.
    fn from(damage: Damage) -> Self {
        let fed = damage.fed.map_or(Self::NO_FED, FedId::get);
        Self { byte: damage.offset, ..Self::new(damage.kind, damage.event, fed) }
    }
}

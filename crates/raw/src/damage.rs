//! Bytes of an event that could not be given to any unpacker.

use std::fmt;

use hitforge_kernels::fed::FedId;

/// A part of an event that was dropped because its framing is broken. The rest of the event is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The event's index in the batch.
    pub event: u32,
    /// The FED that the bytes belong to, where that can be told.
    pub fed: Option<FedId>,
    /// What is wrong.
    pub kind: DamageKind,
    /// Where the dropped bytes begin, counted from the start of the event's FED data.
    pub offset: u32,
    /// How many bytes were dropped.
    pub bytes: u32,
}

/// The ways in which an event's framing can be broken. Each loses data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DamageKind {
    /// The size is not a whole number of 64-bit words.
    OddSize,
    /// No header and trailer frame these words.
    BrokenChain,
    /// The event holds this FED more than once. The first copy is kept.
    RepeatedFed,
    /// The file puts the fragment under an id that no FED can have.
    InvalidId,
}

impl DamageKind {
    /// Every kind, in the order of its discriminant.
    pub const ALL: [Self; 4] = [Self::OddSize, Self::BrokenChain, Self::RepeatedFed, Self::InvalidId];

    /// The name under which the fault is reported.
    pub const fn name(self) -> &'static str {
        match self {
            Self::OddSize => "odd_size",
            Self::BrokenChain => "broken_chain",
            Self::RepeatedFed => "repeated_fed",
            Self::InvalidId => "invalid_fed_id",
        }
    }

    /// What happened, as a clause for messages.
    pub const fn description(self) -> &'static str {
        match self {
            Self::OddSize => "the size is not a whole number of 64-bit words",
            Self::BrokenChain => "no FED header and trailer frame these words",
            Self::RepeatedFed => "the FED occurs again in the event, and only its first copy is kept",
            Self::InvalidId => "the fragment is filed under an id above 4095",
        }
    }
}

impl fmt::Display for DamageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description())
    }
}

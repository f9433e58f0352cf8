//! What identifies an event.

use std::fmt;

/// An event's place in the data taking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct EventId {
    /// The run number.
    pub run: u32,
    /// The luminosity block within the run.
    pub lumi: u32,
    /// The event number within the run.
    pub event: u64,
    /// The bunch crossing within the orbit, or 0 if nothing in the event gives it.
    pub bunch_crossing: u16,
    /// The time as CMS stores it: Unix seconds in the high 32 bits, microseconds in the low 32.
    pub time: Option<u64>,
}

impl EventId {
    /// An event with no bunch crossing and no time.
    pub const fn new(run: u32, lumi: u32, event: u64) -> Self {
        Self { run, lumi, event, bunch_crossing: 0, time: None }
    }
}

impl fmt::Display for EventId {
    /// Writes `run:lumi:event`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.run, self.lumi, self.event)
    }
}

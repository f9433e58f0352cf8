//! What identifies an event.

use std::fmt;

use hitforge_kernels::fed::Header;

use crate::Era;

/// The run number that simulations have unless they are given another.
const SIMULATION_RUN: u32 = 1;

/// An event's place in the data taking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct EventId {
    pub run: u32,
    pub lumi: u32,
    /// The event number within the run.
    pub event: u64,
    /// The bunch crossing within the orbit, or 0 if nothing in the event gives it.
    pub bunch_crossing: u16,
    /// The time as CMS stores it: Unix seconds in the high 32 bits, microseconds in the low 32.
    pub time: Option<u64>,
    /// Whether it comes from the detector. A simulation can have a real run's number.
    pub is_real: bool,
    /// 1 for physics, 2 for calibration and 3 for a random trigger, or 0 if nothing in the event tells.
    pub trigger_type: u8,
    /// When its luminosity block began, if the file tells.
    pub lumi_time: Option<u64>,
    /// The time between the bunches of a simulation, in ns, if the file tells.
    pub bunch_spacing_ns: Option<u16>,
    /// The era that a simulation is of, if the file's history tells.
    pub simulated_era: Option<Era>,
}

impl EventId {
    /// A physics trigger with no bunch crossing and no time. It is real unless it is in run 1.
    pub const fn new(run: u32, lumi: u32, event: u64) -> Self {
        Self {
            run,
            lumi,
            event,
            bunch_crossing: 0,
            time: None,
            is_real: run != SIMULATION_RUN,
            trigger_type: Header::PHYSICS,
            lumi_time: None,
            bunch_spacing_ns: None,
            simulated_era: None,
        }
    }

    /// Whether no other event of CMS has its numbers. Simulations repeat theirs, and so do local runs that have no run
    /// number.
    pub const fn is_unique(&self) -> bool {
        self.is_real && self.run > SIMULATION_RUN
    }
}

impl fmt::Display for EventId {
    /// Writes `run:lumi:event`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.run, self.lumi, self.event)
    }
}

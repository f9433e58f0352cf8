//! What to simulate.

use std::fmt;
use std::str::FromStr;

/// The settings of a [`Simulation`](crate::Simulation).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Decides the constants and the events.
    pub seed: u64,
    /// How busy the events are. The detector does not depend on it.
    pub occupancy: Occupancy,
    pub ecal: bool,
    pub hcal: bool,
    pub strip: bool,
}

impl Options {
    pub const fn new(occupancy: Occupancy) -> Self {
        Self { seed: 1, occupancy, ecal: true, hcal: true, strip: true }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new(Occupancy::Standard)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupancy {
    /// Every FED answers, but no channel is read out.
    Empty,
    /// Run 3 at a pile-up of 60 to 70.
    Standard,
    /// A central collision of lead ions.
    HeavyIon,
    /// The standard event with no zero suppression in the calorimeters.
    Full,
    /// No signal, and no zero suppression in the calorimeters.
    Pedestal,
    /// The same, with ECAL in gain 12, 6 and 1 by turns.
    GainScan,
}

impl Occupancy {
    pub const ALL: [Self; 6] =
        [Self::Empty, Self::Standard, Self::HeavyIon, Self::Full, Self::Pedestal, Self::GainScan];

    pub const fn name(self) -> &'static str {
        ["empty", "standard", "heavy-ion", "full", "pedestal", "gain-scan"][self as usize]
    }

    /// Whether the events have only noise.
    pub const fn is_pedestal_run(self) -> bool {
        matches!(self, Self::Pedestal | Self::GainScan)
    }
}

impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Occupancy {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| {
            format!("no occupancy is called `{name}`: use {}", Self::ALL.map(Self::name).join(", "))
        })
    }
}

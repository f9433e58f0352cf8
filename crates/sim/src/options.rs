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
    pub strip_mode: StripMode,
}

impl Options {
    pub const fn new(occupancy: Occupancy) -> Self {
        Self {
            seed: 1,
            occupancy,
            ecal: true,
            hcal: true,
            strip: true,
            strip_mode: StripMode::ZeroSuppressed,
        }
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
        named("occupancy", Self::ALL, Self::name, name)
    }
}

/// What the strip FEDs send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StripMode {
    /// The strips above threshold, as in proton collisions.
    ZeroSuppressed,
    /// Every strip, with its pedestal. The conditions then have `strip.pedestals`.
    VirginRaw,
    /// The strips above threshold in ten bits, and every strip of an APV whose baseline has dropped.
    Hybrid,
}

impl StripMode {
    pub const ALL: [Self; 3] = [Self::ZeroSuppressed, Self::VirginRaw, Self::Hybrid];

    pub const fn name(self) -> &'static str {
        ["zero-suppressed", "virgin-raw", "hybrid"][self as usize]
    }
}

impl FromStr for StripMode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        named("strip mode", Self::ALL, Self::name, name)
    }
}

fn named<T: Copy, const N: usize>(
    what: &str,
    all: [T; N],
    name_of: fn(T) -> &'static str,
    name: &str,
) -> Result<T, String> {
    let known = all.into_iter().find(|&known| name_of(known).eq_ignore_ascii_case(name));
    known.ok_or_else(|| format!("no {what} is called `{name}`: use {}", all.map(name_of).join(", ")))
}

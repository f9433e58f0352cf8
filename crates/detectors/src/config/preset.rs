//! The named configurations, one for each era and use.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use hitforge_raw::Era;
use toml::{Table, Value};

use super::check::named;
use crate::{Description, DetectorId, Error, Result};

/// A complete configuration, with the values of CMSSW's for an era.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Preset {
    /// These algorithms for the detector of Run 1. That era's CMSSW used others.
    Run1,
    /// Offline, 2015 to 2018, as in the Ultra-Legacy reconstruction.
    Run2,
    /// The trigger of 2018.
    Run2Hlt,
    /// Offline, 2022 to 2024.
    Run3,
    /// The trigger of Run 3.
    Run3Hlt,
    /// Offline, from 2025.
    Run3_2025,
}

impl Preset {
    pub const ALL: [Self; 6] =
        [Self::Run1, Self::Run2, Self::Run2Hlt, Self::Run3, Self::Run3Hlt, Self::Run3_2025];

    pub const fn name(self) -> &'static str {
        ["run1", "run2", "run2-hlt", "run3", "run3-hlt", "run3-2025"][self as usize]
    }

    /// The offline preset of an era.
    pub const fn of_era(era: Era) -> Self {
        [Self::Run1, Self::Run2, Self::Run3, Self::Run3_2025][era as usize]
    }

    /// Whether CMSSW had these settings in `era`, offline or in the trigger.
    pub fn suits(self, era: Era) -> bool {
        match self {
            Self::Run2Hlt => era == Era::Run2,
            Self::Run3Hlt => era >= Era::Run3,
            offline => offline == Self::of_era(era),
        }
    }

    pub(crate) const fn is_trigger(self) -> bool {
        matches!(self, Self::Run2Hlt | Self::Run3Hlt)
    }

    /// The tables of each detector's `presets.toml` that make it, of which the later override the earlier.
    fn layers(self) -> Vec<&'static str> {
        let parent = (self == Self::Run3_2025).then_some(Self::Run3.name());
        ["common"].into_iter().chain(parent).chain([self.name()]).collect()
    }

    pub(super) fn table(self) -> &'static Table {
        static TABLES: [OnceLock<Table>; Preset::ALL.len()] = [const { OnceLock::new() }; Preset::ALL.len()];
        let detector = |detector: DetectorId| {
            let mut tables: Table = Description::get(detector).presets.parse().expect("the presets are TOML");
            let mut whole = Table::new();
            for name in self.layers() {
                if let Some(Value::Table(layer)) = tables.remove(name) {
                    merge(&mut whole, layer);
                }
            }
            (detector.to_string(), Value::Table(whole))
        };
        TABLES[self as usize].get_or_init(|| DetectorId::ALL.into_iter().map(detector).collect())
    }
}

/// Lays `layer` over `base`, table by table.
fn merge(base: &mut Table, layer: Table) {
    for (key, value) in layer {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(layer)) => merge(inner, layer),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

impl FromStr for Preset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("preset", Self::ALL, Self::name, name)
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

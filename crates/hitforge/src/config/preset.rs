//! The named configurations, one for each era and use.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use toml::{Table, Value};

use super::check::named;
use crate::{Error, Result};

const PRESETS: [(&str, &str); 3] = [
    ("ecal", include_str!("../ecal/presets.toml")),
    ("hcal", include_str!("../hcal/presets.toml")),
    ("strip", include_str!("../strip/presets.toml")),
];

/// A complete configuration, with the values of CMSSW's for an era.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Preset {
    /// These algorithms with 50 ns between crossings. That era's CMSSW used others.
    Run1,
    /// Offline, 2015 to 2018.
    Run2,
    /// The trigger, 2015 to 2018.
    Run2Hlt,
    /// Offline, from 2019.
    Run3,
    /// The trigger, from 2019.
    Run3Hlt,
}

impl Preset {
    /// All of them.
    pub const ALL: [Self; 5] = [Self::Run1, Self::Run2, Self::Run2Hlt, Self::Run3, Self::Run3Hlt];

    /// The name that users type.
    pub const fn name(self) -> &'static str {
        ["run1", "run2", "run2-hlt", "run3", "run3-hlt"][self as usize]
    }

    /// The offline preset for a CMS run. Simulation and test stands have run numbers that tell no era.
    ///
    /// Each long shutdown goes with the era that it prepared: the first began after run 211831, in February 2013, and
    /// the second after run 327564, in December 2018.
    pub const fn of_run(run: u32) -> Option<Self> {
        match run {
            50_000..=212_000 => Some(Self::Run1),
            212_001..=328_000 => Some(Self::Run2),
            328_001..=499_999 => Some(Self::Run3),
            _ => None,
        }
    }

    /// Whether a run is simulated, as all are that belong to no era.
    pub(crate) const fn is_simulated(run: u32) -> bool {
        Self::of_run(run).is_none()
    }

    /// Its keys and values. In each detector's `presets.toml`, the preset's own table overrides `common`.
    pub(super) fn table(self) -> &'static Table {
        static TABLES: [OnceLock<Table>; Preset::ALL.len()] = [const { OnceLock::new() }; Preset::ALL.len()];
        let detector = |(name, presets): (&str, &str)| {
            let mut tables: Table = presets.parse().expect("the presets are TOML");
            let mut whole = Table::new();
            for name in ["common", self.name()] {
                if let Some(Value::Table(layer)) = tables.remove(name) {
                    merge(&mut whole, layer);
                }
            }
            (name.to_owned(), Value::Table(whole))
        };
        TABLES[self as usize].get_or_init(|| PRESETS.into_iter().map(detector).collect())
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

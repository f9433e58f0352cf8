//! The settings of the algorithms: a [`Preset`], and the user's [`Changes`] to it.
//!
//! ```
//! use hitforge_detectors::config::{Changes, Preset};
//!
//! let mut changes = Changes::default();
//! changes.set("ecal.fit.amplitude_error=false")?;
//! assert!(!changes.apply(Preset::Run3)?.ecal.fit.amplitude_error);
//! # Ok::<_, hitforge_detectors::Error>(())
//! ```

mod changes;
pub(crate) mod check;
mod preset;
mod spacing;

pub use changes::Changes;
pub use preset::Preset;
use serde::{Deserialize, Serialize};
pub use spacing::BunchSpacing;

use crate::{Result, ecal, hcal, strip};

/// Every setting of the three detectors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The electromagnetic calorimeter's.
    pub ecal: ecal::Config,
    /// The hadron calorimeter's.
    pub hcal: hcal::Config,
    /// The strip tracker's.
    pub strip: strip::Config,
}

impl Config {
    /// The values of a preset.
    pub fn of(preset: Preset) -> Self {
        preset.table().clone().try_into().expect("a preset is a whole configuration")
    }

    /// Checks that every value is within its range.
    pub fn validate(&self) -> Result<()> {
        self.ecal.validate()?;
        self.hcal.validate()?;
        self.strip.validate()
    }

    /// The TOML that [`Changes::read`] takes.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a configuration is made of tables")
    }

    /// The keys and values, with each number in its shortest form.
    pub fn to_table(&self) -> toml::Table {
        self.to_toml().parse().expect("what was written as TOML reads as TOML")
    }
}

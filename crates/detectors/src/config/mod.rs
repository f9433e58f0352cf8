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
pub use spacing::BunchSpacing;

use crate::Config;

impl Config {
    pub fn of(preset: Preset) -> Self {
        preset.table().clone().try_into().expect("a preset is a whole configuration")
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

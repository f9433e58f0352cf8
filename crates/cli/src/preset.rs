//! `hitforge preset`.

use clap::Args;
use hitforge_detectors::config::Preset;

use crate::arguments::ChangeArguments;
use crate::terminal::print;
use crate::{DONE, Result};

/// Print a preset as TOML, to read or to edit for --config
#[derive(Args)]
#[command(after_help = "Example:\n  hitforge preset run3 --set ecal.fit.amplitude_error=false > mine.toml")]
pub struct PrintPreset {
    /// run3-2025, run3, run3-hlt, run2, run2-hlt or run1
    name: Preset,
    #[command(flatten)]
    changes: ChangeArguments,
}

impl PrintPreset {
    pub fn run(self) -> Result {
        let config = self.changes.changes(Some(self.name))?.apply(self.name)?;
        print(format_args!("preset = \"{}\"\n\n{}", self.name, config.to_toml().trim_end()))?;
        Ok(DONE)
    }
}

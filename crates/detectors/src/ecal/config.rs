//! The settings of the whole ECAL chain.

use serde::{Deserialize, Serialize};

use super::{hits, multifit, time};
use crate::Result;

/// The `[ecal]` table of a configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub fit: multifit::Config,
    pub time: time::Config,
    /// Calibration, and the channels that are left out.
    pub hits: hits::Config,
    pub recovery: hits::RecoveryConfig,
    pub spikes: hits::SpikeConfig,
}

impl Config {
    /// Checks that every value is within its range.
    pub fn validate(&self) -> Result<()> {
        self.fit.validate()?;
        self.time.validate()?;
        self.hits.validate()?;
        self.recovery.validate()?;
        self.spikes.validate()
    }
}

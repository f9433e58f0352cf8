//! The settings of the whole ECAL chain.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{hits, multifit, time};
use crate::{Error, Result};

/// The `[ecal]` table of a configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The multifit.
    pub fit: multifit::Config,
    /// The time of a pulse.
    pub time: time::Config,
    /// Calibration, and the channels that are left out.
    pub hits: hits::Config,
    /// Hits for dead channels.
    pub recovery: hits::RecoveryConfig,
    /// Spike flags.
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

/// Any finite number.
pub(super) const FINITE: RangeInclusive<f32> = f32::MIN..=f32::MAX;
/// Any finite number from 0 on.
pub(super) const NOT_NEGATIVE: RangeInclusive<f32> = 0.0..=f32::MAX;

/// Checks the values of a key of `table`, which is named from `ecal` on.
pub(super) fn within(table: &str, key: &str, values: &[f32], range: RangeInclusive<f32>) -> Result<()> {
    let Some(value) = values.iter().find(|value| !range.contains(value)) else { return Ok(()) };
    let rule = match range.into_inner() {
        (f32::MIN, f32::MAX) => "finite".to_owned(),
        (least, f32::MAX) => format!("finite, and at least {least}"),
        (least, most) => format!("from {least} to {most}"),
    };
    Err(wrong(table, key, value, &format!("it must be {rule}")))
}

/// The same for a lower and an upper limit.
pub(super) fn limits(table: &str, key: &str, limits: [f32; 2], range: RangeInclusive<f32>) -> Result<()> {
    within(table, key, &limits, range)?;
    if limits[0] < limits[1] {
        Ok(())
    } else {
        Err(wrong(table, key, limits, "the first must be below the second"))
    }
}

pub(super) fn wrong(table: &str, key: &str, value: impl Debug, why: &str) -> Error {
    Error::Usage(format!("ecal.{table}.{key} has {value:?}: {why}"))
}

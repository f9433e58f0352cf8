//! The settings of the strip chain.

use hitforge_kernels::strip::calibration::Cuts;
use hitforge_kernels::strip::index::Policy;
use hitforge_kernels::strip::suppression::{MAX_FIFTHS, Rules};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::config::check::{NOT_NEGATIVE, within, wrong};

/// Which of CMSSW's two ways from RAW to clusters to follow where data is damaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Path {
    /// Drops a FED with a wrong CRC, and the whole of a channel whose strips are out of order.
    Offline,
    /// Keeps a FED with a wrong CRC, and the strips before one that is out of order.
    Trigger,
}

/// How to find the shift that all strips of an APV share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommonMode {
    /// That of all strips, as in the FED.
    Median,
    /// That of the good strips, taken twice more without those that have a signal.
    IteratedMedian,
}

/// The `[strip]` table of the configuration. Thresholds are in units of the noise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// `offline` or `trigger`.
    pub chain: Path,
    /// Drops the front-end units whose APVs disagree with the APV emulator. A misaligned emulator then costs all their hits.
    pub apv_emulator_check: bool,
    /// Keeps the channels whose status bits flag a problem. Their strips may belong to another bunch crossing.
    pub unpack_bad_channels: bool,
    /// For APVs that were sent whole: `median` or `iterated-median`. In a busy APV the first is too high.
    pub common_mode: CommonMode,
    /// Takes a virgin raw value below its pedestal for 0, as the FED does. That hides a negative common mode.
    pub clip_at_pedestal: bool,
    /// In an APV that was sent whole, a strip is kept from here if its larger neighbour is too. Too high, clusters lose
    /// their tails.
    pub fed_low_threshold: f32,
    /// From here such a strip is kept on its own. Too high, clusters of one strip are lost.
    pub fed_high_threshold: f32,
    /// Subtracts the median of an APV that has more than 64 digis. Without it, such an APV gives very wide clusters.
    pub remove_apv_shots: bool,
    /// From here a strip joins a cluster. Too low, noise widens clusters; too high, they lose their tails and split.
    pub channel_threshold: f32,
    /// One strip of a cluster must reach this. Too low, noise makes clusters; too high, inclined tracks make none.
    pub seed_threshold: f32,
    /// A cluster as a whole must reach this. Too low, noise makes clusters; too high, hits are lost.
    pub cluster_threshold: f32,
    /// The longest gap that a cluster bridges. Too high, the hits of neighbouring tracks merge.
    pub max_sequential_holes: u8,
    /// The longest gap of bad strips that a cluster bridges. At 0, a bad strip splits a cluster in two.
    pub max_sequential_bad: u8,
    /// The most bad strips added, as zeros, at each end of a cluster. They change its size and not its barycenter.
    pub max_adjacent_bad: u8,
    /// Wider clusters are dropped. Too low, hits in dense jets and of slow particles are lost.
    pub max_cluster_size: u16,
    /// The charge after gain, in ADC counts per cm of sensor, that a cluster must exceed; 0 is no cut. Around 1620 it
    /// rejects hits of other bunch crossings; too high, it costs efficiency.
    pub min_charge_per_cm: f32,
}

impl Config {
    /// Refuses values that make no sense.
    pub fn validate(&self) -> Result<()> {
        within("strip", "channel_threshold", self.channel_threshold, NOT_NEGATIVE)?;
        within("strip", "seed_threshold", self.seed_threshold, NOT_NEGATIVE)?;
        within("strip", "cluster_threshold", self.cluster_threshold, NOT_NEGATIVE)?;
        within("strip", "min_charge_per_cm", self.min_charge_per_cm, NOT_NEGATIVE)?;
        for (key, threshold) in
            [("fed_low_threshold", self.fed_low_threshold), ("fed_high_threshold", self.fed_high_threshold)]
        {
            let is_held = (f32::from(fifths(threshold)) / 5.0 - threshold).abs() < 1e-4;
            if !is_held || fifths(threshold) > MAX_FIFTHS {
                return Err(wrong(
                    "strip",
                    key,
                    threshold,
                    "it should be from 0 to 12.6, in steps of 0.2 as in CMSSW",
                ));
            }
        }
        if self.max_cluster_size == 0 {
            return Err(wrong("strip", "max_cluster_size", 0, "that drops every cluster; 768 is no limit"));
        }
        Ok(())
    }

    pub(super) fn policy(&self) -> Policy {
        Policy {
            offline: self.chain == Path::Offline,
            emulator_check: self.apv_emulator_check,
            keep_flagged: self.unpack_bad_channels,
        }
    }

    pub(super) fn rules(&self) -> Rules {
        Rules {
            low_fifths: fifths(self.fed_low_threshold),
            high_fifths: fifths(self.fed_high_threshold),
            iterates: self.common_mode == CommonMode::IteratedMedian,
            clips: self.clip_at_pedestal,
        }
    }

    pub(super) fn cuts(&self, keep_candidates: bool) -> Cuts {
        Cuts {
            channel: self.channel_threshold,
            seed: self.seed_threshold,
            cluster: self.cluster_threshold,
            charge_per_cm: self.min_charge_per_cm,
            max_size: self.max_cluster_size,
            max_holes: self.max_sequential_holes,
            max_bad: self.max_sequential_bad,
            max_adjacent_bad: self.max_adjacent_bad,
            keep_candidates,
        }
    }
}

fn fifths(threshold: f32) -> u16 {
    (5.0 * threshold).round() as u16
}

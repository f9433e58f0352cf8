//! The settings of calibration, recovery and spike flags.

use hitforge_kernels::ecal::flags::rechit::NAMES;
use hitforge_kernels::ecal::hit::{Health, STATUS_CODES, SpikeCuts, Switches};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::config::check::{FINITE, NOT_NEGATIVE, each_within, limits, within, wrong_entry};

/// In place of a flag's name, for a status that has no flag.
const NO_FLAG: &str = "none";

/// The `[ecal.hits]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The channel status codes whose digis give no hit. Too few let noisy channels in, and too many leave holes.
    pub excluded_statuses: Vec<u8>,
    /// CMSSW's name of the flag for each status code from 0 on, or `none`. It becomes a hit's `statusFlags`.
    pub status_flags: Vec<String>,
    /// Whether digis of channels with one of the `dead_flags` give no hit, and dead channels that are not recovered get
    /// one of no energy.
    pub kill_dead_channels: bool,
    /// The mask of status flags that mean a dead channel.
    pub dead_flags: Vec<String>,
    /// Whether to apply the laser and linear corrections.
    pub laser_correction: bool,
    /// The laser corrections in the barrel beyond which a hit is poorly calibrated. They only set a flag.
    pub barrel_laser_limits: [f32; 2],
    /// The same in the endcaps.
    pub endcap_laser_limits: [f32; 2],
    /// Whether to add the time calibration and offset to a hit's time.
    pub time_calibration: bool,
}

/// The `[ecal.recovery]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecoveryConfig {
    /// The whole status words of crystals that add nothing to the trigger primitives, and so get no share of them.
    pub no_trigger_statuses: Vec<u16>,
    /// The least energy of each of an isolated crystal's neighbours. Too low a value fits showers to noise, and too high
    /// a one leaves all but the largest unrecovered.
    pub neighbour_gev: f32,
    /// The least sum of their energies, to the same effect.
    pub neighbour_sum_gev: f32,
    pub barrel: Recovered,
    pub endcap: Recovered,
}

/// The kinds of dead channel to recover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recovered {
    /// Single crystals, from their neighbours.
    pub isolated: bool,
    /// Very-front-end boards. Nothing is known of their energy, so as in CMSSW they only get hits that are flagged dead.
    pub vfe: bool,
    /// Front-end boards, from their trigger primitives.
    pub fe: bool,
}

/// The `[ecal.spikes]` table. Each cut flags showers if it is too loose, and misses spikes if it is too tight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpikeConfig {
    pub enabled: bool,
    /// The least energy of a double spike. They are looked for in the barrel only.
    pub double_gev: f32,
    /// The `E6 / E2` below which a pair is a double spike.
    pub double_ratio: f32,
    /// What the least energy of a single spike, and that of a double one, are multiplied by next to a crack.
    pub crack_energy_factors: [f32; 2],
    /// What their cuts on the ratio are divided by there.
    pub crack_ratio_divisors: [f32; 2],
    pub barrel: SingleSpikes,
    pub endcap: SingleSpikes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SingleSpikes {
    /// The least energy.
    pub single_gev: f32,
    /// `a` and `b`: a hit is a spike if `E4 / E1` is below `a log10(E1 / GeV) + b`.
    pub single_ratio: [f32; 2],
    /// Neighbours below this energy are not counted. Too low a value lets noise hide a spike.
    pub noise_gev: f32,
}

fn flag(key: &str, name: &str) -> Result<u32> {
    match NAMES.iter().position(|&known| known == name) {
        Some(bit) => Ok(1 << bit),
        None if name == NO_FLAG => Ok(0),
        None => {
            Err(wrong_entry("ecal.hits", key, name, &format!("use {NO_FLAG} or one of {}", NAMES.join(", "))))
        }
    }
}

impl Config {
    /// Checks that every value is within its range.
    pub fn validate(&self) -> Result<()> {
        limits("ecal.hits", "barrel_laser_limits", self.barrel_laser_limits, NOT_NEGATIVE)?;
        limits("ecal.hits", "endcap_laser_limits", self.endcap_laser_limits, NOT_NEGATIVE)?;
        self.accepted_statuses().map(drop)
    }

    pub(super) fn flags_by_status(&self) -> Result<[u32; STATUS_CODES]> {
        if let Some(name) = self.status_flags.get(STATUS_CODES) {
            return Err(wrong_entry(
                "ecal.hits",
                "status_flags",
                name,
                "that is an entry too many, as status codes end at 31",
            ));
        }
        let mut flags = [0; STATUS_CODES];
        for (slot, name) in flags.iter_mut().zip(&self.status_flags) {
            *slot = flag("status_flags", name)?;
        }
        Ok(flags)
    }

    /// For each status code, whether its digis give hits.
    pub(super) fn accepted_statuses(&self) -> Result<[bool; STATUS_CODES]> {
        let dead = self
            .dead_flags
            .iter()
            .try_fold(0, |mask, name| flag("dead_flags", name).map(|bit| mask | bit))?;
        let mut accepted = self.flags_by_status()?.map(|flags| !self.kill_dead_channels || flags & dead == 0);
        for &code in &self.excluded_statuses {
            let slot = accepted.get_mut(usize::from(code));
            *slot.ok_or_else(|| {
                wrong_entry("ecal.hits", "excluded_statuses", code, "status codes are 0 to 31")
            })? = false;
        }
        Ok(accepted)
    }
}

impl RecoveryConfig {
    /// Checks that every value is within its range.
    pub fn validate(&self) -> Result<()> {
        within("ecal.recovery", "neighbour_gev", self.neighbour_gev, NOT_NEGATIVE)?;
        within("ecal.recovery", "neighbour_sum_gev", self.neighbour_sum_gev, NOT_NEGATIVE)
    }

    pub(super) fn switches(&self, kill_dead_channels: bool) -> Switches {
        let bits = |kinds: Recovered| {
            (u32::from(kinds.isolated) * Health::ISOLATED)
                | (u32::from(kinds.vfe) * Health::VERY_FRONT_END)
                | (u32::from(kinds.fe) * Health::FRONT_END)
        };
        Switches {
            barrel: bits(self.barrel),
            endcap: bits(self.endcap),
            kill: u32::from(kill_dead_channels) * Health::DEAD,
        }
    }
}

impl SpikeConfig {
    /// Checks that every value is within its range.
    pub fn validate(&self) -> Result<()> {
        within("ecal.spikes", "double_gev", self.double_gev, NOT_NEGATIVE)?;
        within("ecal.spikes", "double_ratio", self.double_ratio, FINITE)?;
        each_within("ecal.spikes", "crack_energy_factors", &self.crack_energy_factors, 1.0..=f32::MAX)?;
        each_within("ecal.spikes", "crack_ratio_divisors", &self.crack_ratio_divisors, 1.0..=f32::MAX)?;
        for (table, part) in [("ecal.spikes.barrel", &self.barrel), ("ecal.spikes.endcap", &self.endcap)] {
            within(table, "single_gev", part.single_gev, NOT_NEGATIVE)?;
            each_within(table, "single_ratio", &part.single_ratio, FINITE)?;
            within(table, "noise_gev", part.noise_gev, NOT_NEGATIVE)?;
        }
        Ok(())
    }

    pub(super) fn cuts(&self) -> [SpikeCuts; 2] {
        [(&self.barrel, self.double_gev), (&self.endcap, f32::INFINITY)].map(|(part, double_gev)| SpikeCuts {
            noise: part.noise_gev,
            single_energy: [part.single_gev, part.single_gev * self.crack_energy_factors[0]],
            single_ratio: part.single_ratio,
            crack_divisor: self.crack_ratio_divisors[0],
            double_energy: [double_gev, double_gev * self.crack_energy_factors[1]],
            double_ratio: [self.double_ratio, self.double_ratio / self.crack_ratio_divisors[1]],
        })
    }
}

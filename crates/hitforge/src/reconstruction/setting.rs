//! What an event's configuration depends on: its preset, its bunch spacing, and whether it is real.

use std::collections::BTreeMap;

use hitforge_conditions::Sources;
use hitforge_detectors::Config;
use hitforge_detectors::config::{BunchSpacing, Changes, Preset};
use hitforge_raw::{Era, EventId};

use crate::Result;
use crate::error::Refusal;

/// Events that agree in this have the same configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Setting {
    pub preset: Preset,
    spacing: Option<BunchSpacing>,
    pub is_real: bool,
    /// The era of a real run.
    era: Option<Era>,
}

impl Setting {
    /// That of an event. In a job that `only_unpacks`, any preset will do.
    pub fn of(id: &EventId, changes: &Changes, sources: &Sources, only_unpacks: bool) -> Result<Self> {
        let era = Era::of_run(id.run).filter(|_| id.is_real);
        let preset = match changes.preset.or(era.map(Preset::of_era)) {
            Some(preset) => preset,
            None => preset_without_era(id, sources, only_unpacks)?,
        };
        Ok(Self { preset, spacing: BunchSpacing::of(id), is_real: id.is_real, era })
    }

    /// The settings as they are really applied.
    pub fn config(self, changes: &Changes) -> Result<Config> {
        let mut config = changes.apply_at(self.preset, self.spacing)?;
        if !self.is_real {
            config.hcal.hbhe.damaged_photodiodes.clear();
        }
        Ok(config)
    }

    /// What to tell the user, if the preset that was asked for is not of the run's era.
    pub fn alert(self) -> Option<String> {
        let era = self.era.filter(|&era| !self.preset.suits(era))?;
        let own = Preset::of_era(era);
        Some(format!("the preset {} was used on real data of {era}, whose own is {own}", self.preset))
    }

    fn full_name(self) -> String {
        let spacing = self.spacing.map(|spacing| format!(", {} ns", spacing.ns())).unwrap_or_default();
        format!("{} ({}{spacing})", self.preset, if self.is_real { "real" } else { "simulated" })
    }
}

fn preset_without_era(id: &EventId, sources: &Sources, only_unpacks: bool) -> Result<Preset> {
    if let Some(name) = sources.preset() {
        return Ok(name.parse()?);
    }
    let of_tag = sources.global_tag().and_then(Era::of_global_tag);
    match of_tag.or(id.simulated_era).or(Era::of_run(id.run)) {
        Some(era) => Ok(Preset::of_era(era)),
        None if sources.has_nominal() || only_unpacks => Ok(Preset::Run3),
        None => Err(Refusal::NoEra { run: id.run }.into()),
    }
}

/// Each configuration under the name of its preset, and of what else it depends on if that preset gave several.
pub(super) fn by_name(configs: &BTreeMap<Setting, Config>) -> BTreeMap<String, toml::Table> {
    let named = |(setting, config): (&Setting, &Config)| {
        let is_only = configs.iter().all(|(other, own)| other.preset != setting.preset || own == config);
        (if is_only { setting.preset.to_string() } else { setting.full_name() }, config.to_table())
    };
    configs.iter().map(named).collect()
}

/// Each configuration under a name that does not depend on which others there are, so that those of jobs can be compared.
pub(super) fn by_full_name(configs: &BTreeMap<Setting, Config>) -> BTreeMap<String, toml::Table> {
    configs.iter().map(|(setting, config)| (setting.full_name(), config.to_table())).collect()
}

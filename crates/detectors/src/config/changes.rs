//! What the user changes in a preset, from files and from single keys.

use std::path::Path;

use hitforge_raw::read_text;
use toml::{Table, Value};

use super::{BunchSpacing, Preset};
use crate::{Config, Error, Result};

/// The key of a file that names the preset to start from.
const PRESET_KEY: &str = "preset";
const CROSSINGS_KEY: &str = "ecal.fit.crossings";

/// A choice of preset, and keys that override it. Later changes win. Each is checked when it is made.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The preset to start from. Without one, each event gets that of its run.
    pub preset: Option<Preset>,
    values: Vec<(String, Value)>,
    /// Whether the multifit's crossings are the user's own, which no bunch spacing changes.
    has_own_crossings: bool,
}

impl Changes {
    /// Whether it has neither a preset nor a key.
    pub fn is_empty(&self) -> bool {
        self.preset.is_none() && self.values.is_empty()
    }

    /// Takes the keys of a TOML file, which may hold few or all of them.
    pub fn read(&mut self, path: &Path) -> Result<()> {
        let in_file = |cause: String| Error::SettingsFile { path: path.to_owned(), cause };
        let text = read_text(path).map_err(Error::SettingsUnread)?;
        let table =
            text.parse::<Table>().map_err(|cause| in_file(cause.to_string().trim_end().to_owned()))?;
        self.extend(table).map_err(|cause| in_file(cause.to_string()))
    }

    /// Takes one `KEY=VALUE`. The value is written as in TOML, but a word needs no quotes.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let Some((key, text)) = assignment.split_once('=') else {
            return Err(Error::Assignment { given: assignment.to_owned() });
        };
        let text = text.trim();
        let value = text.parse().or_else(|_| text.to_lowercase().parse()).unwrap_or_else(|_| text.into());
        self.extend(Table::from_iter([(key.trim().to_owned(), value)]))
    }

    /// Takes the keys of a table. Nested tables and dotted keys mean the same.
    pub fn extend(&mut self, table: Table) -> Result<()> {
        let named: Option<Preset> = table.get(PRESET_KEY).and_then(|name| name.as_str()?.parse().ok());
        for (key, value) in leaves(table) {
            if key == PRESET_KEY {
                self.preset = Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned).parse()?);
            } else {
                // Every preset has the same keys, so any will tell whether this one exists and has the right type.
                let change = (key, value);
                with_values(Preset::Run3, std::slice::from_ref(&change))?;
                if change.0 == CROSSINGS_KEY {
                    // A whole preset that was printed, and edited elsewhere, goes on acting as that preset.
                    let is_printed =
                        named.is_some_and(|preset| leaves(preset.table().clone()).contains(&change));
                    self.has_own_crossings = !is_printed;
                }
                self.values.push(change);
            }
        }
        Ok(())
    }

    /// The configuration that the changes make of `preset`.
    pub fn apply(&self, preset: Preset) -> Result<Config> {
        let config = with_values(preset, &self.values)?;
        config.validate()?;
        Ok(config)
    }

    /// The value of `hcal.extra_feds`, which is the same in every preset, and is needed before an event has one.
    pub fn extra_hcal_feds(&self) -> Result<Vec<u16>> {
        Ok(with_values(Preset::Run3, &self.values)?.hcal.extra_feds)
    }

    /// The configuration for events with this bunch spacing. The trigger does not look at it.
    pub fn apply_at(&self, preset: Preset, spacing: Option<BunchSpacing>) -> Result<Config> {
        let mut config = self.apply(preset)?;
        if let Some(spacing) = spacing.filter(|_| !self.has_own_crossings && !preset.is_trigger()) {
            config.ecal.fit.crossings = spacing.crossings();
        }
        Ok(config)
    }
}

/// The last of `values` takes the blame for a wrong type, since the others were checked when they were set.
fn with_values(preset: Preset, values: &[(String, Value)]) -> Result<Config> {
    let refusal = |(key, value): &(String, Value), cause| Error::Key {
        key: key.clone(),
        value: value.to_string(),
        cause,
    };
    let Some(last) = values.last() else { return Ok(Config::of(preset)) };
    let mut root = Value::Table(preset.table().clone());
    for change @ (key, value) in values {
        let slot = key.split('.').try_fold(&mut root, |table, name| table.get_mut(name));
        let unknown = || refusal(change, format!("there is no such key; did you mean {}?", nearest(key)));
        *slot.filter(|slot| !slot.is_table()).ok_or_else(unknown)? = value.clone();
    }
    root.try_into().map_err(|cause: toml::de::Error| refusal(last, cause.message().to_owned()))
}

/// The values of nested tables, by their dotted keys.
fn leaves(table: Table) -> Vec<(String, Value)> {
    let within = |(name, value): (String, Value)| match value {
        Value::Table(inner) => {
            leaves(inner).into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
        }
        value => vec![(name, value)],
    };
    table.into_iter().flat_map(within).collect()
}

/// The key most like `wrong`. Pairs of letters are compared, which also finds a key whose tables were left out.
fn nearest(wrong: &str) -> String {
    let plain = |key: &str| key.to_lowercase().replace(['_', '-'], "");
    let likeness = |key: &String| strsim::sorensen_dice(&plain(key), &plain(wrong));
    let keys = leaves(Preset::Run3.table().clone()).into_iter().map(|(key, _)| key);
    keys.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

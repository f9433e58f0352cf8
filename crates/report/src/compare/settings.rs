//! How the configurations and the conditions of two files differ.

use std::collections::{BTreeMap, BTreeSet};

use hitforge::Metadata;
use hitforge_conditions::Provenance;
use serde::Serialize;
use serde_json::Value;

const ABSENT: &str = "none";
const HASH_DIGITS: usize = 12;

/// A key of the configuration, or a conditions record, that differs.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    pub name: String,
    /// What A has and what B has, in words.
    pub values: [String; 2],
}

fn flatten(key: String, value: Value, leaves: &mut BTreeMap<String, String>) {
    match value {
        Value::Object(table) => table.into_iter().for_each(|(name, value)| {
            flatten(if key.is_empty() { name } else { format!("{key}.{name}") }, value, leaves);
        }),
        value => drop(leaves.insert(key, value.to_string())),
    }
}

/// What differs in the options of the jobs. If each used one preset, the two are compared whatever their names.
pub(super) fn configuration(a: &Metadata, b: &Metadata, option_prefix: &str) -> Vec<Setting> {
    let by_preset = a.configuration.len() > 1 || b.configuration.len() > 1;
    let [a, b] = [a, b].map(|own| {
        let presets: Vec<_> = own.configuration.keys().cloned().collect();
        let general = [
            ("hitforge".to_owned(), own.program_version.clone()),
            (format!("{option_prefix}detectors"), own.detectors.join(",")),
            (format!("{option_prefix}keep"), own.keep.join(",")),
            (format!("{option_prefix}columns"), own.columns.join(",")),
            (format!("{option_prefix}cut"), own.cuts.join(" ")),
            (format!("{option_prefix}preset"), presets.join(",")),
            ("losses in the input".to_owned(), own.lost.len().to_string()),
        ];
        let mut leaves: BTreeMap<_, _> = general.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        for (preset, table) in &own.configuration {
            let table = serde_json::to_value(table).expect("it was read from JSON");
            flatten(if by_preset { preset.clone() } else { String::new() }, table, &mut leaves);
        }
        leaves
    });
    let names: BTreeSet<_> = a.keys().chain(b.keys()).filter(|&name| a.get(name) != b.get(name)).collect();
    let values = |name| [&a, &b].map(|own| own.get(name).map_or(ABSENT, String::as_str).to_owned());
    names.into_iter().map(|name| Setting { name: name.clone(), values: values(name) }).collect()
}

/// The records whose constants differ. Where they were read from does not count.
pub(super) fn conditions(a: &Metadata, b: &Metadata) -> Vec<Setting> {
    let hashes = |own: &Provenance| -> Vec<String> {
        own.origins.iter().map(|origin| origin.sha1.chars().take(HASH_DIGITS).collect()).collect()
    };
    let records: BTreeSet<_> = a.conditions.iter().chain(&b.conditions).map(|own| &own.record).collect();
    let setting = |record: &String| {
        let intervals = [a, b].map(|all| {
            let own = all.conditions.iter().filter(|own| own.record == *record);
            own.map(|own| ((hashes(own), &own.validity), own)).collect::<BTreeMap<_, _>>()
        });
        let values = [0, 1].map(|side| {
            let mut own = intervals[side].iter().filter(|(key, _)| !intervals[1 - side].contains_key(key));
            let Some(((hashes, validity), first)) = own.next() else {
                return if intervals[side].is_empty() { ABSENT } else { "no other interval" }.to_owned();
            };
            let more =
                Some(own.count()).filter(|&more| more > 0).map(|more| format!(", and {more} more intervals"));
            format!("{} ({}; {validity}){}", first.sources(), hashes.join(" + "), more.unwrap_or_default())
        });
        intervals[0].keys().ne(intervals[1].keys()).then(|| Setting { name: record.clone(), values })
    };
    records.into_iter().filter_map(setting).collect()
}

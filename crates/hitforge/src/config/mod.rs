//! The settings of the algorithms.

use toml::{Table, Value};

/// One detector's configuration from its `presets.toml`: the table `common`, overridden by the preset's own.
pub fn layered<T: serde::de::DeserializeOwned>(presets: &str, preset: &str) -> T {
    let mut tables: Table = presets.parse().expect("the presets are TOML");
    let mut whole = Table::new();
    for name in ["common", preset] {
        if let Some(Value::Table(layer)) = tables.remove(name) {
            merge(&mut whole, layer);
        }
    }
    whole.try_into().expect("a preset is a whole configuration")
}

/// Lays `layer` over `base`, table by table.
fn merge(base: &mut Table, layer: Table) {
    for (key, value) in layer {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(layer)) => merge(inner, layer),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

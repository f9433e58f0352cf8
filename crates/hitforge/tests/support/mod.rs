//! What the conformance tests, the suite and the benchmarks share.

#![allow(dead_code, reason = "each of the three uses its own part")]

pub mod dcc;
pub mod global_tag;
pub mod harness;
pub mod hcal_raw;
pub mod hf_ho;
pub mod hits;
pub mod jobs;
pub mod mahi;
pub mod multifit;
pub mod mutations;
pub mod pedestals;
pub mod rechit;
pub mod simulated;
pub mod strip;
pub mod strip_reference;
pub mod table;
pub mod times;
pub mod tolerance;

use std::path::{Path, PathBuf};

use hitforge_runtime::{Collections, FaultLog, Findings, Queue};
use table::Table;

/// The variable that names the folder of reference data.
pub const DATA_VARIABLE: &str = "HITFORGE_TEST_DATA";

/// A file or folder of the reference data, which must exist. A relative folder is taken from the project's root.
pub fn data(path: &str) -> PathBuf {
    let folder = std::env::var_os(DATA_VARIABLE).unwrap_or_else(|| panic!("{DATA_VARIABLE} is not set"));
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..");
    let path = root.join(folder).join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// A file or folder of those that are kept with the tests.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

/// The contents of a JSON file.
pub fn json(path: &Path) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// A part of a JSON file, as numbers or lists of them.
pub fn read<T: serde::de::DeserializeOwned>(value: &serde_json::Value) -> T {
    T::deserialize(value).unwrap()
}

/// The configuration of a preset.
pub fn preset(name: &str) -> hitforge_detectors::Config {
    hitforge_detectors::Config::of(name.parse().unwrap())
}

/// A text file of the reference data, unpacked if its name ends in `.zst`.
pub fn text(path: &str) -> String {
    let bytes = std::fs::read(data(path)).unwrap();
    String::from_utf8(if path.ends_with(".zst") { zstd::decode_all(&bytes[..]).unwrap() } else { bytes })
        .unwrap()
}

/// Does `work` with a log and an empty output, and returns the output's events and what was reported.
pub fn collect(
    queue: &Queue,
    work: impl FnMut(&mut FaultLog, &mut Collections) -> hitforge_detectors::Result<()>,
) -> hitforge_detectors::Result<(Table, Findings)> {
    let (collections, findings) = Collections::record(queue, work)?;
    Ok((Table::of_collections(collections), findings))
}

/// The median of at least ten values.
pub fn median(mut values: Vec<f32>) -> f32 {
    assert!(values.len() >= 10, "{values:?}");
    values.sort_by(f32::total_cmp);
    values[values.len() / 2]
}

//! The conditions folder: a manifest, `conditions.toml`, and a file for each record and interval.

mod writer;

use std::path::{Path, PathBuf};

use hitforge_kernels::clock::join;
use serde::{Deserialize, Serialize};
pub use writer::check_replaceable;
pub(crate) use writer::{Stored, Writer};

use crate::layer::{Supply, layers};
use crate::source::Offer;
use crate::{Error, Kind, Result, Text, Validity, file};

pub(crate) const MANIFEST: &str = "conditions.toml";
const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    format: u32,
    preset: Option<String>,
    global_tag: Option<String>,
    /// Whether its records patch those of earlier sources.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    patch: bool,
    #[serde(default, rename = "record")]
    records: Vec<Entry>,
}

/// One interval of one record. Each range includes both ends.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    file: PathBuf,
    runs: Option<[u32; 2]>,
    /// `[run, lumi]` at each end.
    lumis: Option<[[u32; 2]; 2]>,
    /// `[seconds, microseconds]` at each end.
    times: Option<[[u32; 2]; 2]>,
    /// The last `[run, lumi]` and the last `[seconds, microseconds]` that its global tag can know of.
    known_until_lumi: Option<[u32; 2]>,
    known_until_time: Option<[u32; 2]>,
    sha1: Option<String>,
    origin: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    nominal: bool,
}

impl Entry {
    fn validity(&self) -> Validity {
        let ranges = [
            self.runs.map(|[first, last]| Validity::runs(first..=last)),
            self.lumis.map(|[first, last]| Validity::lumis(first..=last)),
            self.times.map(|[first, last]| Validity::times(join(first)..=join(last))),
        ];
        ranges.into_iter().flatten().fold(Validity::ALWAYS, Validity::within)
    }

    fn known(&self) -> Validity {
        let ranges = [
            self.known_until_lumi.map(|last| Validity::lumis([0, 0]..=last)),
            self.known_until_time.map(|last| Validity::times(0..=join(last))),
        ];
        ranges.into_iter().flatten().fold(Validity::ALWAYS, Validity::within)
    }
}

impl Manifest {
    fn parse(text: &str) -> Result<Self, String> {
        let Version { format } = toml::from_str(text).map_err(|error| error.to_string())?;
        if format != FORMAT {
            return Err(format!(
                "it has format {format}, and this version of hitforge reads format {FORMAT}"
            ));
        }
        toml::from_str(text).map_err(|error| error.to_string())
    }
}

pub(crate) fn open(folder: &Path) -> Result<Offer> {
    let path = folder.join(MANIFEST);
    if !path.exists() {
        let cause = match folder.join("conditions") {
            inner if inner.join(MANIFEST).exists() => {
                format!("it has no {MANIFEST}; did you mean {}?", inner.display())
            }
            _ => format!("it has no {MANIFEST}; give single files as RECORD=FILE"),
        };
        return Err(Error::bad_source(folder.display(), cause));
    }
    let manifest = Manifest::parse(Text::decode(&file::read(&path)?).as_str())
        .map_err(|cause| Error::bad_source(path.display(), cause))?;
    let mut intervals = Vec::new();
    for entry in manifest.records {
        let kind = Kind::named(&entry.name).map_err(|error| Error::bad_source(folder.display(), error))?;
        let validity = entry.validity();
        let known = entry.known();
        let supply =
            Supply::File { path: folder.join(entry.file), sha1: entry.sha1, nominal: entry.nominal, known };
        intervals.push((kind, validity, supply));
    }
    Ok(Offer {
        layers: layers(&folder.display().to_string(), intervals)?,
        preset: manifest.preset,
        global_tag: manifest.global_tag,
        is_patch: manifest.patch,
        ..Offer::default()
    })
}

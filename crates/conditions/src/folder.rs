//! The conditions folder: a manifest, `conditions.toml`, and a file for each record and interval.
//!
//! The files that are written here hold [`Arrays`](crate::Arrays) in the safetensors format, which
//! loads at the speed of a copy. They are named after their contents, and the manifest is replaced
//! last, so an interrupted write leaves an earlier folder whole.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hitforge_kernels::clock::{join, split};
use serde::{Deserialize, Serialize};

use crate::layer::{Supply, layers};
use crate::record::Erased;
use crate::source::Offer;
use crate::validity::Span;
use crate::{Error, Kind, Result, Text, Validity, file};

const MANIFEST: &str = "conditions.toml";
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

    /// The name of a file that was written for these contents, and so is ours to remove.
    fn written_name(name: &str, sha1: &str) -> PathBuf {
        format!("{name}-{sha1:.12}.safetensors").into()
    }
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST);
    let refuse = |cause: String| Error::bad_source(path.display(), cause);
    let bytes = file::read(&path)?;
    let text = Text::decode(&bytes);
    let Version { format } = toml::from_str(text.as_str()).map_err(|error| refuse(error.to_string()))?;
    if format != FORMAT {
        return Err(refuse(format!(
            "it has format {format}, and this version of hitforge reads format {FORMAT}"
        )));
    }
    toml::from_str(text.as_str()).map_err(|error| refuse(error.to_string()))
}

pub(crate) fn open(folder: &Path) -> Result<Offer> {
    if !folder.join(MANIFEST).exists() {
        let cause = format!("it has no {MANIFEST}; give single files as -c RECORD=FILE");
        return Err(Error::bad_source(folder.display(), cause));
    }
    let manifest = read_manifest(folder)?;
    let mut intervals = Vec::new();
    for entry in manifest.records {
        let kind = Kind::named(&entry.name).map_err(|error| Error::bad_source(folder.display(), error))?;
        let validity = entry.validity();
        let supply = Supply::File { path: folder.join(entry.file), sha1: entry.sha1, nominal: entry.nominal };
        intervals.push((kind, validity, supply));
    }
    Ok(Offer {
        layers: layers(&folder.display().to_string(), intervals)?,
        preset: manifest.preset,
        unused: Vec::new(),
    })
}

/// Writes a conditions folder, one record at a time.
pub(crate) struct Writer {
    folder: PathBuf,
    manifest: Manifest,
}

impl Writer {
    pub fn create(folder: &Path, preset: Option<String>) -> Result<Self> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        Ok(Self {
            folder: folder.to_owned(),
            manifest: Manifest { format: FORMAT, preset, records: Vec::new() },
        })
    }

    pub fn add(
        &mut self,
        kind: Kind,
        validity: Validity,
        data: &Erased,
        origin: String,
        nominal: bool,
    ) -> Result<()> {
        let bytes = (kind.to_arrays)(data).encode().map_err(kind.invalid(&origin))?;
        let sha1 = file::sha1(&[&bytes]);
        let file = Entry::written_name(kind.name, &sha1);
        self.write(&file, &bytes)?;
        let ends = |span: Span| (span != Span::ALL).then(|| [split(span.first), split(span.last)]);
        let runs = validity.whole_runs().filter(|_| validity.lumis != Span::ALL);
        self.manifest.records.push(Entry {
            name: kind.name.to_owned(),
            file,
            runs,
            lumis: ends(validity.lumis).filter(|_| runs.is_none()),
            times: ends(validity.times),
            sha1: Some(sha1),
            origin: Some(origin),
            nominal,
        });
        Ok(())
    }

    /// Writes the manifest, and removes the files that were written for the one that it replaces.
    pub fn finish(self) -> Result<()> {
        let earlier = read_manifest(&self.folder).map(|manifest| manifest.records).unwrap_or_default();
        let text =
            toml::to_string(&self.manifest).map_err(io::Error::other).map_err(Error::io(&self.folder))?;
        self.write(Path::new(MANIFEST), text.as_bytes())?;
        for entry in earlier {
            let is_ours = Kind::named(&entry.name).is_ok()
                && entry.sha1.is_some_and(|sha1| entry.file == Entry::written_name(&entry.name, &sha1));
            let path = self.folder.join(&entry.file);
            if is_ours && path.exists() && self.manifest.records.iter().all(|kept| kept.file != entry.file) {
                fs::remove_file(&path).map_err(Error::io(&path))?;
            }
        }
        Ok(())
    }

    /// The file appears under its name only when it is complete.
    fn write(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        let path = self.folder.join(name);
        let write = || {
            let mut file =
                tempfile::Builder::new().make_in(&self.folder, |path| fs::File::create_new(path))?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(Error::io(&path))
    }
}

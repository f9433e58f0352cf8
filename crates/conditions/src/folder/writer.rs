//! Writes a conditions folder, in place of nothing but an earlier one that was written here.
//!
//! The files hold [`Arrays`](crate::Arrays) in the safetensors format, which loads at the speed of a copy. They are
//! named after their contents, and the manifest is replaced last, so an interrupted write leaves an earlier folder whole.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hitforge_kernels::clock::split;
use tempfile::TempDir;

use super::{Entry, FORMAT, MANIFEST, Manifest};
use crate::record::Erased;
use crate::validity::Span;
use crate::{Error, Kind, NominalChannels, Result, Validity, file};

/// One interval of a record, with what a folder keeps of its history.
pub(crate) struct Stored<'a> {
    pub data: &'a Erased,
    pub origin: String,
    pub is_nominal: bool,
    pub nominal: NominalChannels,
    pub known: Validity,
}

/// Writes a conditions folder, one record at a time. Nothing appears in it before [`finish`](Self::finish).
pub(crate) struct Writer {
    folder: PathBuf,
    unfinished: TempDir,
    manifest: Manifest,
    written: BTreeSet<PathBuf>,
    earlier: BTreeSet<PathBuf>,
}

impl Writer {
    /// `sources` are the files and folders that the records come from.
    pub fn create(
        folder: &Path,
        sources: &[PathBuf],
        preset: Option<&str>,
        global_tag: Option<&str>,
    ) -> Result<Self> {
        let earlier = replaceable_files(folder, None)?;
        check_no_source(folder, &earlier, sources)?;
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let unfinished =
            tempfile::Builder::new().prefix(".unfinished").tempdir_in(folder).map_err(Error::io(folder))?;
        let manifest = Manifest {
            format: FORMAT,
            preset: preset.map(str::to_owned),
            global_tag: global_tag.map(str::to_owned),
            patch: false,
            records: Vec::new(),
        };
        Ok(Self { folder: folder.to_owned(), unfinished, manifest, written: BTreeSet::new(), earlier })
    }

    /// Says whether the folder patches the sources before it.
    pub fn set_patch(&mut self, is_patch: bool) {
        self.manifest.patch = is_patch;
    }

    pub fn add(&mut self, kind: Kind, validity: Validity, record: &Stored) -> Result<()> {
        let channels = (kind.ids)(record.data).len();
        let arrays = record.nominal.store((kind.to_arrays)(record.data), channels, record.is_nominal);
        let bytes = arrays.encode().map_err(kind.invalid(&record.origin))?;
        let sha1 = file::sha1(&[&bytes]);
        let file = written_name(kind.name, &sha1);
        if self.written.insert(file.clone()) {
            self.write(&file, &bytes)?;
        }
        let ends = |span: Span| (span != Span::ALL).then(|| [split(span.first), split(span.last)]);
        let runs = validity.whole_runs().filter(|_| validity.lumis != Span::ALL);
        self.manifest.records.push(Entry {
            name: kind.name.to_owned(),
            file,
            runs,
            lumis: ends(validity.lumis).filter(|_| runs.is_none()),
            times: ends(validity.times),
            known_until_lumi: ends(record.known.lumis).map(|[_, last]| last),
            known_until_time: ends(record.known.times).map(|[_, last]| last),
            sha1: Some(sha1),
            origin: Some(record.origin.clone()),
            nominal: record.is_nominal,
        });
        Ok(())
    }

    /// Puts the files and the manifest in place, removes those of the earlier folder, and returns the number of tables.
    pub fn finish(self) -> Result<usize> {
        let text =
            toml::to_string(&self.manifest).map_err(io::Error::other).map_err(Error::io(&self.folder))?;
        let manifest = PathBuf::from(MANIFEST);
        self.write(&manifest, text.as_bytes())?;
        for name in &self.written {
            check_writable(&self.folder.join(name))?;
        }
        for name in self.written.iter().chain([&manifest]) {
            let path = self.folder.join(name);
            fs::rename(self.unfinished.path().join(name), &path).map_err(Error::io(&path))?;
        }
        for path in self.earlier.difference(&self.written).map(|name| self.folder.join(name)) {
            fs::remove_file(&path).map_err(Error::io(&path))?;
        }
        Ok(self.manifest.records.len())
    }

    fn write(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        let write = || {
            let mut file = fs::File::create_new(self.unfinished.path().join(name))?;
            file.write_all(bytes)?;
            file.sync_all()
        };
        write().map_err(Error::io(&self.folder.join(name)))
    }
}

fn written_name(record: &str, sha1: &str) -> PathBuf {
    format!("{record}-{sha1:.12}.safetensors").into()
}

/// Checks that the [`RecordSet`](crate::RecordSet) called `origin` may be written to a folder: no file that it would
/// replace is read-only, among `sources`, or from anything but such a set.
pub fn check_replaceable(folder: &Path, origin: &str, sources: &[PathBuf]) -> Result<()> {
    check_no_source(folder, &replaceable_files(folder, Some(origin))?, sources)
}

/// Refuses a folder that is among `sources`, or one of whose `earlier` tables is.
fn check_no_source(folder: &Path, earlier: &BTreeSet<PathBuf>, sources: &[PathBuf]) -> Result<()> {
    let sources: BTreeSet<_> = sources.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_source = |path: &PathBuf| path.canonicalize().is_ok_and(|path| sources.contains(&path));
    let replaced = earlier.iter().map(|name| folder.join(name));
    match [folder.to_owned()].into_iter().chain(replaced).find(is_source) {
        Some(source) => Err(kept(&source, "it is a source of these conditions")),
        None => Ok(()),
    }
}

/// The names of the tables that an earlier write left in a folder. If `origin` is given, all must have it.
fn replaceable_files(folder: &Path, origin: Option<&str>) -> Result<BTreeSet<PathBuf>> {
    let path = folder.join(MANIFEST);
    check_writable(folder)?;
    check_writable(&path)?;
    if !path.exists() {
        return Ok(BTreeSet::new());
    }
    let bytes = file::read(&path)?;
    if bytes.is_empty() {
        return Ok(BTreeSet::new());
    }
    let manifest =
        as_written(&bytes).ok_or_else(|| kept(&path, "hitforge did not write it, or it was edited"))?;
    let mut origins = manifest.records.iter().filter_map(|entry| entry.origin.as_deref());
    if let Some(other) = origins.find(|own| origin.is_some_and(|origin| origin != *own)) {
        return Err(kept(&path, &format!("it holds conditions from {other}")));
    }
    let mut names: BTreeSet<_> = manifest.records.into_iter().map(|entry| entry.file).collect();
    names.retain(|name| folder.join(name).exists());
    names.iter().try_for_each(|name| check_writable(&folder.join(name)))?;
    Ok(names)
}

/// The manifest, if it is to the byte one that a [`Writer`] makes.
fn as_written(bytes: &[u8]) -> Option<Manifest> {
    let text = str::from_utf8(bytes).ok()?;
    let manifest = Manifest::parse(text).ok()?;
    let is_ours = |entry: &Entry| {
        Kind::named(&entry.name).is_ok()
            && entry.origin.is_some()
            && entry.sha1.as_ref().is_some_and(|sha1| entry.file == written_name(&entry.name, sha1))
    };
    (manifest.records.iter().all(is_ours) && toml::to_string(&manifest).ok()? == text).then_some(manifest)
}

/// The system would let the folder's owner replace a read-only file, and its administrator anything.
fn check_writable(path: &Path) -> Result<()> {
    match path.metadata() {
        Ok(metadata) if metadata.permissions().readonly() => Err(kept(path, "it is read-only")),
        _ => Ok(()),
    }
}

fn kept(path: &Path, reason: &str) -> Error {
    Error::io(path)(io::Error::other(format!("{reason}, so it is not replaced; write to another folder")))
}

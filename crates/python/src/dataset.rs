//! What `hitforge.dask` needs besides jobs.

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use hitforge::output::HitsFile;
use hitforge::{Error, table};
use hitforge_destination::{Destination, Kind};
use hitforge_raw::{Bookmark, Input, without_secrets};
use pyo3::prelude::*;

use crate::error::{Result, message};
use crate::job::Fields;

/// The fields of `hitforge.dask.Part` that say which events it has.
#[derive(FromPyObject)]
pub struct Part {
    entries: Option<(u64, u64)>,
    bookmark: Option<(u64, u64)>,
}

impl Part {
    pub fn apply(self, job: &mut hitforge::Job) {
        job.is_part = true;
        job.reading.entries = self.entries.map(|(first, end)| first..end);
        job.reading.bookmark = self.bookmark.map(|(entry, place)| Bookmark { entry, place });
    }
}

/// The event files that some names stand for. Each has its whole name, the name to show if it is remote, and the reason if it
/// cannot be read. They are text, since a path would join the slashes of an address.
#[pyfunction]
pub fn resolve(py: Python<'_>, names: Vec<PathBuf>) -> Vec<(OsString, Option<OsString>, Option<String>)> {
    let describe = |(path, input): (PathBuf, std::result::Result<Input, _>)| {
        let shown = path
            .to_str()
            .filter(|_| Input::is_address(&path))
            .map(|name| without_secrets(name).into_owned().into());
        (path.into_os_string(), shown, input.err().map(|error: hitforge_raw::Error| message(&error.into())))
    };
    py.detach(|| Input::survey(names).map(describe).collect())
}

/// An event file's size, and its first and last `bytes`.
#[pyfunction]
pub fn ends(py: Python<'_>, name: PathBuf, bytes: usize) -> Result<(u64, [Vec<u8>; 2])> {
    py.detach(|| {
        let input = Input::resolve([name])?.remove(0);
        Ok((input.size, input.ends(bytes)?))
    })
}

type Index = (u64, Vec<(u64, u64)>, u64);

/// An event file's number of events, the bookmark of each `stretch` of them, and the checksum of their headers.
#[pyfunction]
pub fn index(py: Python<'_>, name: PathBuf, raw_label: Option<&str>, stretch: NonZeroU64) -> Result<Index> {
    let index = py.detach(|| hitforge::job::index(&Input::resolve([name])?[0], raw_label, stretch))?;
    let bookmarks = index.bookmarks.iter().map(|bookmark| (bookmark.entry, bookmark.place));
    Ok((index.events, bookmarks.collect(), index.checksum))
}

/// The events that a job picks, and that none of `outputs` has.
#[pyfunction]
pub fn missing_picks(py: Python<'_>, fields: Fields, outputs: Vec<PathBuf>) -> Result<Vec<String>> {
    py.detach(|| {
        let mut selection = fields.selection()?;
        if selection.picks.is_none() {
            return Ok(Vec::new());
        }
        for output in &outputs {
            for ids in HitsFile::open(output)?.tables(|column| table::ID_COLUMNS.contains(&column)) {
                table::read_ids(&ids?)?.into_iter().for_each(|id| _ = selection.admit(id));
            }
        }
        Ok(selection.picks.iter().flat_map(|picks| picks.missing()).map(|pick| pick.to_string()).collect())
    })
}

const MANIFEST: Kind = Kind { name: "manifest of a dataset", recognises: is_manifest };

fn is_manifest(path: &Path) -> bool {
    let json =
        std::fs::read(path).ok().and_then(|text| serde_json::from_slice::<serde_json::Value>(&text).ok());
    json.is_some_and(|json| json["settings"]["program version"].is_string())
}

/// Replaces a dataset's manifest.
#[pyfunction]
pub fn write_manifest(py: Python<'_>, path: PathBuf, text: &str) -> Result<()> {
    let write = || -> hitforge::Result<()> {
        let (destination, mut file) = Destination::create(&path, MANIFEST, [])?;
        file.write_all(text.as_bytes()).map_err(Error::writing(&path))?;
        Ok(destination.commit()?)
    };
    Ok(py.detach(write)?)
}

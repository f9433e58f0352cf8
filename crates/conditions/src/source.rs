//! One source of conditions, as the user names it after `-c`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::layer::{Layer, Supply, layers};
use crate::{Error, Kind, RecordSet, Result, Validity, folder};

/// What a source does to a record that earlier sources have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It takes the place of the whole record, so that no stale row survives.
    Replace,
    /// It replaces or adds the channels that it has.
    Patch,
}

/// A source of conditions. It is parsed from one of these forms, or made from a [`RecordSet`]:
///
/// | Form | Meaning |
/// |---|---|
/// | `FOLDER`, `FILE.db` | every record of a conditions folder or CondDB file |
/// | `FILE.db#NAME` | one global tag or tag of a CondDB file |
/// | `RECORD=FILE` | one record from a text table, an XML dump, or any of the above |
/// | `RECORD+=FILE` | the same, as a patch |
#[derive(Clone)]
pub struct Source {
    place: Place,
    /// The only record to take from it.
    record: Option<Kind>,
    mode: Mode,
}

#[derive(Clone)]
enum Place {
    Path(PathBuf),
    Memory(RecordSet),
}

/// What a source has.
pub(crate) struct Offer {
    pub layers: Vec<Layer>,
    pub preset: Option<String>,
}

impl Source {
    /// Every record of a conditions folder or CondDB file.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self { place: Place::Path(path.into()), record: None, mode: Mode::Replace }
    }

    /// One record from a file or folder.
    pub fn record(kind: Kind, path: impl Into<PathBuf>) -> Self {
        Self { record: Some(kind), ..Self::path(path) }
    }

    /// The same source, in another mode.
    #[must_use]
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// What it does to a record that earlier sources have.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The file or folder that it reads.
    pub fn file(&self) -> Option<&Path> {
        match &self.place {
            Place::Path(path) => Some(path),
            Place::Memory(_) => None,
        }
    }

    pub(crate) fn open(&self) -> Result<Offer> {
        let mut offer = match &self.place {
            Place::Memory(set) => return set.offer(),
            Place::Path(path) => self.open_path(path)?,
        };
        if let Some(kind) = self.record {
            offer.preset = None;
            offer.layers.retain(|layer| layer.kind.name == kind.name);
            if offer.layers.is_empty() {
                return Err(Error::bad_source(self, format!("it does not hold {}", kind.name)));
            }
        }
        Ok(offer)
    }

    fn open_path(&self, path: &Path) -> Result<Offer> {
        if path.metadata().map_err(Error::io(path))?.is_dir() {
            return folder::open(path);
        }
        let Some(kind) = self.record else {
            let cause = "it is neither a conditions folder nor a CondDB file; say which record it holds";
            return Err(Error::bad_source(self, format!("{cause}, as in -c RECORD={self}")));
        };
        let supply = Supply::File { path: path.to_owned(), sha1: None, nominal: false };
        Ok(Offer {
            layers: layers(&path.display().to_string(), [(kind, Validity::ALWAYS, supply)])?,
            preset: None,
        })
    }
}

impl From<RecordSet> for Source {
    fn from(set: RecordSet) -> Self {
        Self { place: Place::Memory(set), record: None, mode: Mode::Replace }
    }
}

impl FromStr for Source {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        // A path may have `=` in it too, as in `conditions/run=1`.
        let assignment = given.split_once('=').filter(|(name, _)| !name.contains(['/', '\\']));
        let Some((name, path)) = assignment.filter(|_| !Path::new(given).exists()) else {
            return Ok(Self::path(given));
        };
        let (name, mode) = name.strip_suffix('+').map_or((name, Mode::Replace), |name| (name, Mode::Patch));
        // Shells expand `~` only at the start of a word.
        let home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        Ok(Self::record(Kind::named(name.trim())?, home.unwrap_or_else(|| path.into())).with_mode(mode))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kind) = self.record {
            write!(f, "{}{}=", kind.name, if self.mode == Mode::Patch { "+" } else { "" })?;
        }
        match &self.place {
            Place::Path(path) => path.display().fmt(f),
            Place::Memory(set) => f.write_str(set.name()),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

//! One source of conditions, as the user names it after `-c`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::conddb::{self, SQLITE_MAGIC};
use crate::layer::{Layer, Supply, layers};
use crate::{Error, Kind, RecordSet, Result, Validity, file, folder};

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
    /// The tags that serve none of our records, each with its type.
    pub unused: Vec<String>,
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
            Place::Path(path) => Some(locate(path).0),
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
                let others = if offer.unused.is_empty() {
                    String::new()
                } else {
                    format!(", but {}", some_of(&offer.unused))
                };
                return Err(Error::bad_source(self, format!("it does not have {}{others}", kind.name)));
            }
        }
        Ok(offer)
    }

    fn open_path(&self, given: &Path) -> Result<Offer> {
        let (path, tag) = locate(given);
        let metadata = path.metadata().map_err(|cause| match copy_command(&path.to_string_lossy()) {
            Some(advice) if self.record.is_none() || path.to_string_lossy().contains("://") => {
                Error::bad_source(self, advice)
            }
            _ => Error::io(path)(cause),
        })?;
        // A pipe can be read only once, and is never a database.
        if metadata.is_file() && file::start(path, SQLITE_MAGIC.len())? == SQLITE_MAGIC {
            return conddb::open(path, tag, self.record);
        }
        match (self.record, tag) {
            (_, Some(_)) => Err(Error::bad_source(self, "only a CondDB file has tags to choose with #")),
            _ if metadata.is_dir() => folder::open(path),
            (Some(kind), None) => {
                let supply = Supply::File { path: path.to_owned(), sha1: None, nominal: false };
                let layers = layers(&path.display().to_string(), [(kind, Validity::ALWAYS, supply)])?;
                Ok(Offer { layers, preset: None, unused: Vec::new() })
            }
            (None, None) => {
                let cause = "it is neither a conditions folder nor a CondDB file; say which record it holds";
                Err(Error::bad_source(self, format!("{cause}, as in -c RECORD={self}")))
            }
        }
    }
}

/// The file, and the tag after its `#`. CMSSW's prefix for a local database is allowed.
fn locate(given: &Path) -> (&Path, Option<&str>) {
    let Some(text) = given.to_str().filter(|_| !given.exists()) else { return (given, None) };
    let text = text.strip_prefix("sqlite_file:").unwrap_or(text);
    match text.rsplit_once('#').filter(|_| !Path::new(text).exists()) {
        Some((path, tag)) => (Path::new(path), Some(tag)),
        None => (Path::new(text), None),
    }
}

/// How to bring conditions to a local file, if a name that is no file looks like a tag or a server.
fn copy_command(name: &str) -> Option<String> {
    let is_word = |word: &str| {
        word.contains('_') && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let tag = match name.split_once(':') {
        Some(("frontier" | "oracle" | "auto", _)) => "GLOBAL_TAG",
        None if is_word(name) && name.contains(|c: char| c.is_ascii_uppercase()) => name,
        _ => return None,
    };
    Some(format!(
        "there is no such file, and hitforge reads no remote database. Where CMSSW is set up, run `conddb --yes copy \
         --destdb {tag}.db --from FIRST_RUN --to LAST_RUN {tag}`, and then pass -c {tag}.db"
    ))
}

/// The first few of a long list.
pub(crate) fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 5;
    match names.split_at_checked(SHOWN) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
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

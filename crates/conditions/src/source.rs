//! One source of conditions, as the user names it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use clap_lex::OsStrExt;

use crate::conddb::{self, SQLITE_MAGIC};
use crate::frontier::{self, Frontier, Name};
use crate::layer::{Layer, Supply, layers};
use crate::{Arrays, Error, Kind, RecordSet, Result, Validity, file, folder};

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
/// | `GLOBAL_TAG` | every record of a global tag, from Frontier, unless a file has that name |
/// | `frontier:NAME` | a global tag or tag from Frontier, whatever its name looks like |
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
    Frontier(Name),
    Memory(RecordSet),
}

/// What a source has.
#[derive(Default)]
pub(crate) struct Offer {
    pub layers: Vec<Layer>,
    pub preset: Option<String>,
    pub global_tag: Option<String>,
    /// Whether it says that its records patch those of earlier sources.
    pub is_patch: bool,
    /// The tags that serve none of our records, each with its type.
    pub unused: Vec<String>,
    pub service: Option<Arc<Frontier>>,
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

    /// One record for all events, from arrays like those of [`Snapshot::arrays`](crate::Snapshot::arrays).
    pub fn arrays(kind: Kind, arrays: &Arrays) -> Result<Self> {
        let mut set = RecordSet::new("arrays");
        set.insert_arrays(kind, Validity::ALWAYS, arrays)?;
        Ok(Self { record: Some(kind), ..set.into() })
    }

    /// One of the forms above. The name of a file need not be UTF-8.
    pub fn parse(given: &OsStr) -> Result<Self> {
        // A path may have `=` in it too, as in `conditions/run=1`.
        let assignment =
            given.split_once("=").filter(|(name, _)| !name.contains("/") && !name.contains("\\"));
        let Some((name, path)) = assignment.filter(|_| !Path::new(given).exists()) else {
            return Self::of_place(given.as_ref());
        };
        let name = name.to_string_lossy();
        let (name, mode) = name.strip_suffix('+').map_or((&*name, Mode::Replace), |name| (name, Mode::Patch));
        // Shells expand `~` only at the start of a word.
        let home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        let record = Some(Kind::named(name.trim())?);
        Ok(Self { record, mode, ..Self::of_place(home.as_deref().unwrap_or(path.as_ref()))? })
    }

    /// A file wins over a name on the server, and so does a link that leads nowhere.
    fn of_place(given: &Path) -> Result<Self> {
        let text = given.to_str().filter(|_| given.symlink_metadata().is_err());
        let name = text.and_then(Name::in_source).transpose();
        let name = name.map_err(|cause| Error::bad_source(given.display(), cause))?;
        Ok(Self { place: name.map_or_else(|| Place::Path(given.into()), Place::Frontier), ..Self::path("") })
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

    /// The same, once it is open. A folder may say that it is a patch, which holds unless one record of it was named.
    pub(crate) fn mode_of(&self, offer: &Offer) -> Mode {
        if offer.is_patch && self.record.is_none() { Mode::Patch } else { self.mode }
    }

    /// The file or folder that it reads.
    pub fn file(&self) -> Option<&Path> {
        match &self.place {
            Place::Path(path) => Some(locate(path).0),
            Place::Frontier(_) | Place::Memory(_) => None,
        }
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        matches!(self.place, Place::Memory(_))
    }

    /// Every file that it may read. For a folder, those are its manifest and then the tables that this names.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        self.file().map_or(Ok(Vec::new()), |_| Ok(self.files_of(&self.open()?)))
    }

    pub(crate) fn files_of(&self, offer: &Offer) -> Vec<PathBuf> {
        match self.file() {
            Some(folder) if folder.is_dir() => {
                let tables: BTreeSet<_> = offer.layers.iter().flat_map(Layer::files).cloned().collect();
                [folder.join(folder::MANIFEST)].into_iter().chain(tables).collect()
            }
            file => file.map(Path::to_owned).into_iter().collect(),
        }
    }

    /// Whether it was given for one record: by name, or as a single tag of ours.
    pub(crate) fn is_for_one_record(&self, offer: &Offer) -> bool {
        let is_database = offer.service.is_some() || self.file().is_some_and(Path::is_file);
        self.record.is_some() || is_database && offer.layers.len() == 1 && offer.global_tag.is_none()
    }

    pub(crate) fn open(&self) -> Result<Offer> {
        let mut offer = match &self.place {
            Place::Memory(set) => return set.offer(),
            Place::Path(path) => self.open_path(path)?,
            Place::Frontier(name) => frontier::open(name, self.record)?,
        };
        if let Some(kind) = self.record {
            offer.preset = None;
            offer.global_tag = None;
            offer.layers.retain(|layer| layer.kind == kind);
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
        let metadata = path.metadata().map_err(Error::io(path))?;
        // A pipe can be read only once, and is never a database.
        if metadata.is_file() && file::start(path, SQLITE_MAGIC.len())? == SQLITE_MAGIC {
            return conddb::open(path, tag, self.record);
        }
        match (self.record, tag) {
            (_, Some(_)) => Err(Error::bad_source(self, "only a CondDB file has tags to choose with #")),
            _ if metadata.is_dir() => folder::open(path),
            (Some(kind), None) => {
                let supply = Supply::File {
                    path: path.to_owned(),
                    sha1: None,
                    nominal: false,
                    known: Validity::ALWAYS,
                };
                let layers = layers(&path.display().to_string(), [(kind, Validity::ALWAYS, supply)])?;
                Ok(Offer { layers, ..Offer::default() })
            }
            (None, None) => {
                let cause = "it is neither a conditions folder nor a CondDB file; say which record it holds";
                Err(Error::bad_source(self, format!("{cause}, as in RECORD={}", quoted(&self.to_string()))))
            }
        }
    }
}

/// The file, and the tag after its `#`. CMSSW's prefix for a local database is allowed.
fn locate(given: &Path) -> (&Path, Option<&str>) {
    if given.exists() {
        return (given, None);
    }
    let text = given.as_os_str();
    let text = text.strip_prefix("sqlite_file:").unwrap_or(text);
    let tag = text.split("#").skip(1).last().and_then(OsStr::to_str).filter(|_| !Path::new(text).exists());
    let path = tag.and_then(|tag| text.split_once(&format!("#{tag}"))).map_or(text, |(path, _)| path);
    (Path::new(path), tag)
}

/// A part of a suggested source, in the form in which a shell takes it as one word.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from)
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
        Self::parse(given.as_ref())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kind) = self.record {
            write!(f, "{}{}=", kind.name, if self.mode == Mode::Patch { "+" } else { "" })?;
        }
        match &self.place {
            Place::Path(path) => path.display().fmt(f),
            Place::Frontier(name) => name.fmt(f),
            Place::Memory(set) => f.write_str(set.name()),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

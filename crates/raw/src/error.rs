//! Why an input cannot be read, and where.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use crate::EventId;

/// An input that cannot be read, wholly or from some place on.
#[derive(Clone, Debug)]
pub struct Error {
    pub path: PathBuf,
    pub cause: Cause,
    /// Where it is wrong, as far as that is known.
    pub place: Box<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The line of a text file, from 1.
    pub line: Option<usize>,
    /// The offset in the file.
    pub byte: Option<u64>,
    /// The event's position in the file, from 0.
    pub entry: Option<u64>,
    pub event: Option<EventId>,
    /// The event that the reader gave before it, perhaps from an earlier file.
    pub last_good: Option<EventId>,
    /// What is given up by reading on. Set for damage when [salvaging](crate::Options::salvage), and only then.
    pub lost: Option<Loss>,
}

/// The part of a damaged file that salvage skips.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// The bytes, where the events lie in one piece.
    pub bytes: Option<Range<u64>>,
    /// The number of events, where the file still tells it.
    pub events: Option<u64>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    /// The system refused to open or read it.
    #[error(transparent)]
    Io(Arc<io::Error>),
    /// It lies on a server, which does not give it. That is never damage.
    #[error(transparent)]
    Remote(hitforge_remote::Error),
    /// It names a file on the grid by a protocol that is not read.
    #[error("this cannot be read where it is. Fetch it with\n    {command}")]
    NotLocal { command: String },
    /// It is not in a form that can be read. The text says what it is, and what to do.
    #[error("{0}")]
    Unsupported(String),
    /// It is a sound file without the RAW data asked for. The text says what it holds.
    #[error("{0}")]
    NoRaw(String),
    /// It holds several RAW collections, and none is the obvious one.
    #[error("there are several RAW collections: {}", .0.join(", "))]
    AmbiguousRaw(Vec<String>),
    /// It is not clear which of its hits or digis to read. The text says what it holds.
    #[error("{0}")]
    NoProduct(String),
    /// It has the clusters of this product where the strip FEDs should be.
    #[error(
        "it holds approximate strip clusters ({0}) in place of the strip FEDs, so no clusters can be made from it"
    )]
    ApproximateClusters(String),
    /// It is an SQLite file, as conditions are.
    #[error("this is a database, not events")]
    Database,
    #[error("{0}")]
    Syntax(String),
    #[error("the file is truncated: it has {size} bytes, and needs at least {needed}")]
    Truncated { size: u64, needed: u64 },
    /// Its bytes are not those that were written.
    #[error("wrong {name} checksum: the file says {stored:#010x}, and the data give {computed:#010x}")]
    Checksum { name: &'static str, stored: u32, computed: u32 },
    #[error("the file is damaged: {0}")]
    Malformed(String),
    /// It claims a size beyond one of the [`limits`](crate::limits).
    #[error("{what} claims {size} bytes, and the limit is {limit}")]
    TooLarge { what: &'static str, size: u64, limit: u64 },
}

impl Cause {
    /// Whether the file is of the right kind but damaged, so that salvage can go past this place.
    pub fn is_damage(&self) -> bool {
        matches!(
            self,
            Self::Truncated { .. } | Self::Checksum { .. } | Self::Malformed(_) | Self::TooLarge { .. }
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { line, byte, entry, event, last_good, lost } = &*self.place;
        write!(f, "{}", self.path.display())?;
        let parts: [(_, Option<&dyn fmt::Display>); 4] = [
            ("line", line.as_ref().map(|x| x as _)),
            ("entry", entry.as_ref().map(|x| x as _)),
            ("event", event.as_ref().map(|x| x as _)),
            ("byte", byte.as_ref().map(|x| x as _)),
        ];
        for (name, value) in parts {
            value.map_or(Ok(()), |value| write!(f, ", {name} {value}"))?;
        }
        write!(f, ": {}", self.cause)?;
        match last_good {
            _ if !self.cause.is_damage() => {}
            Some(event) => write!(f, ". The last good event is {event}")?,
            None if entry.is_some() => write!(f, ". No event was read before it")?,
            None => {}
        }
        lost.as_ref().map_or(Ok(()), |loss| write!(f, ". Lost: {loss}"))
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.events {
            Some(1) => write!(f, "1 event")?,
            Some(events) => write!(f, "{events} events")?,
            None => write!(f, "an unknown number of events")?,
        }
        self.bytes.as_ref().map_or(Ok(()), |bytes| write!(f, " in bytes {} to {}", bytes.start, bytes.end))
    }
}

/// A cause on its way up to the code that knows the file and the event.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub cause: Cause,
    pub byte: Option<u64>,
    pub line: Option<usize>,
}

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// The [`Problem`] of a file that contradicts its format, with the text that `format!` gives.
macro_rules! malformed {
    ($($text:tt)*) => { crate::error::Problem::from(crate::Cause::Malformed(format!($($text)*))) };
}

/// The same for a file in a form that is not read.
macro_rules! unsupported {
    ($($text:tt)*) => { crate::error::Problem::from(crate::Cause::Unsupported(format!($($text)*))) };
}
pub(crate) use malformed;
pub(crate) use unsupported;

impl Problem {
    /// Places the problem at `byte`, unless it has a place already.
    pub fn at(self, byte: u64) -> Self {
        Self { byte: self.byte.or(Some(byte)), ..self }
    }

    pub fn on_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn in_file(self, path: &Path) -> Error {
        let place = Box::new(Place { byte: self.byte, line: self.line, ..Place::default() });
        Error { path: shown(path), cause: self.cause, place }
    }
}

/// A name for messages. An address loses its password and its query.
pub(crate) fn shown(name: &Path) -> PathBuf {
    name.to_str().map_or_else(|| name.to_owned(), |name| crate::without_secrets(name).into_owned().into())
}

impl From<hitforge_remote::Error> for Problem {
    fn from(error: hitforge_remote::Error) -> Self {
        Cause::Remote(error).into()
    }
}

impl From<Cause> for Problem {
    fn from(cause: Cause) -> Self {
        Self { cause, byte: None, line: None }
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Cause::Io(Arc::new(error)).into()
    }
}

impl From<hep_root::Error> for Problem {
    fn from(error: hep_root::Error) -> Self {
        match error {
            // Its offset counts within a decompressed record, which would mislead as a place in the file.
            hep_root::Error::Format { message, .. } => malformed!("in a ROOT record, {message}"),
            other => malformed!("{other}"),
        }
    }
}

/// The first few of `names` for a message, and how many more there are.
pub(crate) fn list_some<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(12).map(|name| name.escape_debug().to_string()).collect();
    match names.count() {
        _ if shown.is_empty() => "nothing".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Runs a decoder, and takes a panic in it, or in a library below it, for damage in what it was decoding.
pub fn contain_panic<T, E: From<Cause>>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Cause::Malformed(format!("a decoder failed on it ({})", text.unwrap_or("no reason given")))
            .into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_a_decoder_is_an_error_that_names_the_file() {
        let error = contain_panic::<(), Problem>(|| panic!("index {} out of range", 7)).unwrap_err();
        assert_eq!(
            error.at(40).in_file(Path::new("a.root")).to_string(),
            "a.root, byte 40: the file is damaged: a decoder failed on it (index 7 out of range)"
        );
    }
}

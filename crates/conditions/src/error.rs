//! What can be wrong with conditions, and what the user can do about it.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::Moment;

/// The result of anything that reads or writes conditions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why conditions could not be supplied.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("conditions source {given}: {cause}")]
    Source { given: String, cause: String },
    /// A variable or a site's file does not say rightly where the server is.
    #[error("{place}: {cause}")]
    Setting { place: String, cause: Invalid },
    #[error("there is no conditions record called {name}; did you mean {nearest}?")]
    UnknownRecord { name: String, nearest: &'static str },
    /// Records are needed that no source supplies.
    #[error("missing conditions: {}", by_detector(records))]
    Missing { records: Vec<&'static str>, without_nominal: Vec<&'static str> },
    /// The source of a record does not reach the event.
    #[error(
        "{record} from {origin} has no interval of validity for {moment}; supply conditions that cover it"
    )]
    OutsideIntervals { record: &'static str, origin: String, moment: Moment },
    /// A record changes with time, and the event has no time.
    #[error("{record} from {origin} changes with time, but no time is known for {moment}")]
    NoTime { record: &'static str, origin: String, moment: Moment },
    /// A record has several intervals, and nothing says which is meant.
    #[error("{record} has several intervals")]
    Ambiguous {
        record: &'static str,
        /// Whether they differ in time, and not in the run.
        by_time: bool,
    },
    /// More intervals are asked of a server than one client should take.
    #[error("{record} has more than {limit} intervals in this range, which is too much to fetch")]
    TooManyIntervals {
        record: &'static str,
        limit: usize,
        /// Whether they differ in time, and not in the run.
        by_time: bool,
    },
    /// A record lacks what later tables have.
    #[error("{record} has the form of {form}: give a newer table, or leave it out")]
    Obsolete { record: &'static str, form: &'static str },
    /// A file has tags of the record's type, and their names do not tell. `example` is the source of one.
    #[error(
        "{record} from {origin}: it cannot be told which record, if any, is in {tags}; in place of this source, name each \
         record and its tag"
    )]
    Undecided { record: &'static str, origin: String, tags: String, example: String },
    #[error("{record} from {origin}: {cause}")]
    Invalid { record: &'static str, origin: String, cause: Invalid },
    /// A record can be read, but its values are implausible, or it does not suit the event.
    #[error("{record} from {origin}: {cause}")]
    Unmatched { record: &'static str, origin: String, cause: String },
    /// A source names a record, and would change nothing.
    #[error("conditions source {given} has no effect: {cause}")]
    NoEffect { given: String, cause: String },
    /// Records that are sound one by one do not fit together, or do not fit the configuration.
    #[error("{0}")]
    Inconsistent(String),
}

/// The first few records of each detector.
fn by_detector(records: &[&str]) -> String {
    const SHOWN: usize = 4;
    let detector = |record: &str| record.split('.').next().map(str::to_owned);
    let groups = records.chunk_by(|a, b| detector(a) == detector(b)).map(|own| match own.len() {
        ..=SHOWN => own.join(", "),
        count => format!("{} and {} more", own[..SHOWN - 1].join(", "), count + 1 - SHOWN),
    });
    groups.collect::<Vec<_>>().join(", ")
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn setting(place: impl Display, cause: Invalid) -> Self {
        Self::Setting { place: place.to_string(), cause }
    }

    pub(crate) fn bad_source(given: impl Display, cause: impl Display) -> Self {
        Self::Source { given: given.to_string(), cause: cause.to_string() }
    }
}

/// What is wrong with the contents of a record. The record's name and source are added by [`Error`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Invalid {
    /// The line of a text file, counted from 1.
    pub line: Option<usize>,
    /// What was found, and what was expected.
    pub cause: String,
}

impl Invalid {
    /// A fault that belongs to no single line.
    pub fn new(cause: impl Display) -> Self {
        Self { line: None, cause: cause.to_string() }
    }

    pub fn at(line: usize, cause: impl Display) -> Self {
        Self { line: Some(line), cause: cause.to_string() }
    }
}

/// An [`Invalid`] with the text that `format!` gives.
macro_rules! invalid {
    ($($text:tt)*) => { crate::Invalid::new(format_args!($($text)*)) };
}
pub(crate) use invalid;

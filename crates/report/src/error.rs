//! What a report or a comparison refuses.

use std::path::PathBuf;

use hitforge::{Error, ErrorKind};

/// What a report or a comparison refuses. It is the cause of an [`Error::Other`].
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The page's name is that of another format.
    #[error("{}: the page's name must end in .html", path.display())]
    PageName { path: PathBuf },
    #[error("{} has no event {event}: give RUN:LUMI:EVENT", path.display())]
    NoEvent { path: PathBuf, event: String },
    /// A tolerance is for something that neither file has.
    #[error("neither file has a collection or a field called {name}")]
    UnknownName { name: String },
    /// Products were named.
    #[error("products are chosen in an EDM file, and neither file is one")]
    NoEdm,
    /// There is nothing on which to agree with CMSSW.
    #[error("the two files have no {what} in common")]
    NothingShared { what: &'static str },
    #[error("{} has no {collection}.detId, by which its rows are matched with CMSSW's", path.display())]
    NoIds { path: PathBuf, collection: String },
    #[error("{collection}.{field} has other types in the two files")]
    Types { collection: String, field: String },
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal {
            Refusal::Types { .. } | Refusal::NothingShared { .. } | Refusal::NoIds { .. } => ErrorKind::Input,
            _ => ErrorKind::Usage,
        };
        Self::Other { kind, cause: refusal.into() }
    }
}

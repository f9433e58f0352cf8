//! Output files: Parquet, Arrow IPC and ROOT, which appear under their names only when complete.

mod arrow;
mod checked;
mod parquet;
mod read;
mod root;
mod seal;

use std::path::Path;

pub(crate) use hitforge_destination::{Destination, Kind};
pub use read::HitsFile;
pub use root::{RootLibrary, RootTree};

pub(crate) use self::arrow::ArrowFile;
pub(crate) use self::parquet::ParquetFile;
pub(crate) use self::root::RootFile;
pub(crate) use self::seal::Damaged;
use crate::error::Refusal;
use crate::reconstruction::Piece;
use crate::{Metadata, Result};

/// Why a file format's library failed.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Parquet,
    Arrow,
    Root(RootLibrary),
}

impl Format {
    pub fn of_name(path: &Path, root: Option<RootLibrary>) -> Result<Self> {
        let expected = match (path.extension().unwrap_or_default().to_ascii_lowercase().to_str(), root) {
            (Some("parquet"), _) => return Ok(Self::Parquet),
            (Some("arrow"), _) => return Ok(Self::Arrow),
            (Some("root"), Some(library)) => return Ok(Self::Root(library)),
            (Some("root"), None) => {
                "ROOT files are written by the `hitforge` command of the Python package: run `pip install .` in \
                 hitforge's source folder, or end the name in .parquet or .arrow"
            }
            (_, Some(_)) => "the output's name must end in .parquet, .arrow or .root",
            (_, None) => "the output's name must end in .parquet or .arrow",
        };
        Err(Refusal::OutputName { path: path.to_owned(), expected }.into())
    }

    /// The files that an output of hits in this format may replace.
    pub fn kind(self) -> Kind {
        match self {
            Self::Parquet => {
                Kind { name: "Parquet output of hitforge with hits", recognises: read::is_parquet_output }
            }
            Self::Arrow => {
                Kind { name: "Arrow output of hitforge with hits", recognises: read::is_arrow_output }
            }
            Self::Root(library) => Kind { name: "ROOT output of hitforge", recognises: library.is_output },
        }
    }

    /// The format of a file of sums, and the files that it may replace.
    pub fn of_sums(path: &Path) -> Result<(Self, Kind)> {
        const NAME: &str = "file of sums in this format";
        match Self::of_name(path, None) {
            Ok(Self::Parquet) => Ok((Self::Parquet, Kind { name: NAME, recognises: read::is_parquet_sums })),
            Ok(Self::Arrow) => Ok((Self::Arrow, Kind { name: NAME, recognises: read::is_arrow_sums })),
            _ => {
                let expected = "the name of a file of sums must end in .parquet or .arrow";
                Err(Refusal::OutputName { path: path.to_owned(), expected }.into())
            }
        }
    }
}

/// The half of writing that every thread does for itself: making a block of some tables.
pub(crate) trait Packer: Send + Sync + 'static {
    /// A block being filled.
    type Open;
    /// A block that is ready for the file.
    type Block: Send + 'static;

    fn open(&self) -> Result<Self::Open>;
    fn pack(&self, open: &mut Self::Open, piece: Piece) -> Result<()>;
    fn close(&self, open: Self::Open) -> Result<Self::Block>;
}

/// The half of writing that one thread does, in order.
pub(crate) trait Sink<Block> {
    fn write(&mut self, block: Block) -> Result<()>;
    /// Writes the footer, and all that is buffered.
    fn finish(self, metadata: &Metadata) -> Result<()>;
}

//! ROOT files, which a library outside this crate encodes. The Python package supplies uproot.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::{Cause, Sink};
use crate::reconstruction::Piece;
use crate::{Error, Metadata, Result};

type CreateTree = fn(File, &Schema) -> Result<Box<dyn RootTree>, Cause>;

/// What writes and recognises ROOT outputs.
#[derive(Clone, Copy)]
pub struct RootLibrary {
    /// Starts a tree with these columns in an empty file.
    pub create: CreateTree,
    /// Whether the file at a path has such a tree's metadata.
    pub is_output: fn(&Path) -> bool,
}

/// A tree of events that is being written. It is dropped unfinished if the job fails.
pub trait RootTree {
    /// Appends some events.
    fn write(&mut self, table: &RecordBatch) -> Result<(), Cause>;
    /// Stores the metadata, and writes out all that is buffered.
    fn finish(&mut self, metadata: &Metadata) -> Result<(), Cause>;
}

pub(crate) struct RootFile {
    tree: Box<dyn RootTree>,
    path: PathBuf,
}

impl RootFile {
    pub fn new(library: RootLibrary, file: File, path: &Path, schema: &Schema) -> Result<Self> {
        Ok(Self {
            tree: (library.create)(file, schema).map_err(Error::writing(path))?,
            path: path.to_owned(),
        })
    }
}

impl Sink<Vec<Piece>> for RootFile {
    fn write(&mut self, pieces: Vec<Piece>) -> Result<()> {
        pieces.iter().try_for_each(|piece| self.tree.write(&piece.table)).map_err(Error::writing(&self.path))
    }

    fn finish(mut self, metadata: &Metadata) -> Result<()> {
        self.tree.finish(metadata).map_err(Error::writing(&self.path))
    }
}

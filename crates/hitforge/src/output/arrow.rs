//! Arrow IPC files: the columns as they are in memory.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::Schema;

use super::seal::{Checksums, Sealer, Signature};
use super::{Packer, Sink};
use crate::reconstruction::Piece;
use crate::{Error, Metadata, Result};

/// The schema is written first, so its metadata is that of the first event. The footer's covers all events.
pub(crate) struct ArrowFile {
    writer: FileWriter<Sealer>,
    path: PathBuf,
}

/// Makes the checksums of tables for an [`ArrowFile`], whose one thread already sets the pace of a fast job. A table has
/// the same bytes in a stream as in a file, and the library hands them over without a copy.
pub(crate) struct Summer {
    path: PathBuf,
}

/// A table, with the seal's entries for it.
pub(crate) type Summed = (RecordBatch, Vec<u8>);

impl ArrowFile {
    pub fn new(file: File, path: &Path, schema: &Schema) -> Result<(Self, Summer)> {
        let sealer = Sealer::new(BufWriter::new(file));
        let writer = FileWriter::try_new(sealer, schema).map_err(Error::writing(path))?;
        let summer = Summer { path: path.to_owned() };
        Ok((Self { writer, path: path.to_owned() }, summer))
    }
}

impl Sink<Vec<Summed>> for ArrowFile {
    fn write(&mut self, tables: Vec<Summed>) -> Result<()> {
        for (table, entries) in tables {
            self.writer.get_mut().expect(&entries);
            self.writer.write(&table).map_err(Error::writing(&self.path))?;
        }
        Ok(())
    }

    fn finish(mut self, metadata: &Metadata) -> Result<()> {
        self.writer.write_metadata(Metadata::KEY, metadata.to_json());
        self.writer.get_mut().begin_end();
        let sealer = self.writer.into_inner().map_err(Error::writing(&self.path))?;
        sealer.finish(Signature::ARROW).map_err(Error::writing(&self.path))
    }
}

impl Packer for Summer {
    type Open = Vec<Summed>;
    type Block = Vec<Summed>;

    fn open(&self) -> Result<Self::Open> {
        Ok(Vec::new())
    }

    fn pack(&self, tables: &mut Self::Open, Piece { table, .. }: Piece) -> Result<()> {
        let stream = StreamWriter::try_new(Checksums::new(), table.schema_ref());
        let mut stream = stream.map_err(Error::writing(&self.path))?;
        // The file has its own copy of the schema.
        stream.get_mut().take();
        stream.write(&table).map_err(Error::writing(&self.path))?;
        tables.push((table, stream.get_mut().take()));
        Ok(())
    }

    fn close(&self, tables: Self::Open) -> Result<Self::Block> {
        Ok(tables)
    }
}

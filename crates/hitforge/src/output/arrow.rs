//! Arrow IPC files: the columns as they are in memory.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use arrow_schema::Schema;

use super::Sink;
use crate::{Error, Metadata, Result};

/// The schema is written first, so its metadata is that of the first event. The footer's covers all events.
pub(crate) struct ArrowFile {
    writer: FileWriter<BufWriter<File>>,
    path: PathBuf,
}

impl ArrowFile {
    pub fn new(file: File, path: &Path, schema: &Schema) -> Result<Self> {
        let writer = FileWriter::try_new_buffered(file, schema).map_err(Error::writing(path))?;
        Ok(Self { writer, path: path.to_owned() })
    }
}

impl Sink<Vec<RecordBatch>> for ArrowFile {
    fn write(&mut self, tables: Vec<RecordBatch>) -> Result<()> {
        tables.iter().try_for_each(|table| self.writer.write(table)).map_err(Error::writing(&self.path))
    }

    fn finish(mut self, metadata: &Metadata) -> Result<File> {
        self.writer.write_metadata(Metadata::KEY, metadata.to_json());
        let buffered = self.writer.into_inner().map_err(Error::writing(&self.path))?;
        buffered.into_inner().map_err(Error::writing(&self.path))
    }
}

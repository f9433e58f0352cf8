//! Parquet files. Each thread encodes row groups of its own and makes their checksums, and one thread appends them.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use arrow_schema::SchemaRef;
use hitforge_parquet::{Encoder, FileWriter, Layout, RowGroup};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::file::metadata::KeyValue;

use super::seal::{Checksums, Sealer, Signature};
use super::{Packer, Sink};
use crate::reconstruction::Piece;
use crate::{Error, Metadata, Result};

pub(crate) struct ParquetFile {
    writer: FileWriter<Sealer>,
    schema: SchemaRef,
    path: PathBuf,
}

pub(crate) struct RowGroups {
    layout: Layout,
    path: PathBuf,
}

/// A row group, with the seal's entries for it.
pub(crate) type Summed = (RowGroup, Vec<u8>);

impl ParquetFile {
    pub fn new(file: File, path: &Path, schema: &SchemaRef) -> Result<(Self, RowGroups)> {
        let layout = Layout::new(schema).map_err(Error::writing(path))?;
        let sealer = Sealer::new(BufWriter::new(file));
        let writer = FileWriter::new(sealer, &layout).map_err(Error::writing(path))?;
        let packer = RowGroups { layout, path: path.into() };
        Ok((Self { writer, schema: schema.clone(), path: path.into() }, packer))
    }
}

impl Sink<Summed> for ParquetFile {
    fn write(&mut self, (group, entries): Summed) -> Result<()> {
        self.writer.get_mut().expect(&entries);
        self.writer.append(group).map_err(Error::writing(&self.path))
    }

    fn finish(mut self, metadata: &Metadata) -> Result<()> {
        // Readers look for the metadata in the file's own keys, or in the Arrow schema that is stored among them.
        let schema = encode_arrow_schema(&metadata.attach(&self.schema));
        let entries = [(Metadata::KEY, metadata.to_json()), (ARROW_SCHEMA_META_KEY, schema)];
        let entries = entries.map(|(key, value)| KeyValue::new(key.to_owned(), value));
        self.writer.get_mut().begin_end();
        let sealer = self.writer.finish(entries.into()).map_err(Error::writing(&self.path))?;
        sealer.finish(Signature::PARQUET).map_err(Error::writing(&self.path))
    }
}

impl Packer for RowGroups {
    type Open = Encoder;
    type Block = Summed;

    fn open(&self) -> Result<Encoder> {
        Encoder::new(&self.layout).map_err(Error::writing(&self.path))
    }

    fn pack(&self, encoder: &mut Encoder, Piece { table, .. }: Piece) -> Result<()> {
        encoder.push(&table).map_err(Error::writing(&self.path))
    }

    fn close(&self, encoder: Encoder) -> Result<Summed> {
        let group = encoder.finish().map_err(Error::writing(&self.path))?;
        let mut checksums = Checksums::new();
        group
            .pieces()
            .try_for_each(|piece| checksums.write_all(piece))
            .map_err(Error::writing(&self.path))?;
        Ok((group, checksums.take()))
    }
}

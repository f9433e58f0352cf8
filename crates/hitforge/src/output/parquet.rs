//! Parquet files. Each thread encodes row groups of its own, and one thread appends them.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::basic::{Compression, Encoding, Type, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use super::seal::{Sealer, Signature};
use super::{Packer, Sink};
use crate::{Error, Metadata, Result};

const WRITE_BUFFER_BYTES: usize = 1 << 20;

fn properties(columns: &SchemaDescriptor) -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_write_batch_size(1 << 14);
    for column in columns.columns() {
        let path = column.path().clone();
        builder = match column.physical_type() {
            // The event's own columns get statistics, so that a reader can go straight to a run or an event.
            _ if column.max_rep_level() == 0 => {
                builder.set_column_statistics_enabled(path, EnabledStatistics::Chunk)
            }
            Type::BYTE_ARRAY => builder.set_column_dictionary_enabled(path, true),
            Type::INT32 | Type::FLOAT => builder.set_column_encoding(path, Encoding::BYTE_STREAM_SPLIT),
            _ => builder,
        };
    }
    builder.build()
}

pub(crate) struct ParquetFile {
    writer: SerializedFileWriter<Sealer>,
    schema: SchemaRef,
    path: PathBuf,
}

pub(crate) struct RowGroups {
    factory: ArrowRowGroupWriterFactory,
    path: PathBuf,
}

impl ParquetFile {
    pub fn new(file: File, path: &Path, schema: &SchemaRef) -> Result<(Self, RowGroups)> {
        let columns = ArrowSchemaConverter::new().convert(schema).map_err(Error::writing(path))?;
        let properties = Arc::new(properties(&columns));
        let sealer = Sealer::new(BufWriter::with_capacity(WRITE_BUFFER_BYTES, file));
        let writer = SerializedFileWriter::new(sealer, columns.root_schema_ptr(), properties);
        let writer = writer.map_err(Error::writing(path))?;
        let factory =
            ArrowRowGroupWriterFactory::try_new(&writer, schema.clone()).map_err(Error::writing(path))?;
        let packer = RowGroups { factory, path: path.into() };
        Ok((Self { writer, schema: schema.clone(), path: path.into() }, packer))
    }

    fn append(&mut self, chunks: Vec<ArrowColumnChunk>) -> Result<(), ParquetError> {
        if chunks.first().is_some_and(|chunk| chunk.close().rows_written > 0) {
            let mut group = self.writer.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close()?;
            self.writer.flush()?;
            self.writer.inner_mut().end_block();
        }
        Ok(())
    }
}

impl Sink<Vec<ArrowColumnChunk>> for ParquetFile {
    fn write(&mut self, chunks: Vec<ArrowColumnChunk>) -> Result<()> {
        self.append(chunks).map_err(Error::writing(&self.path))
    }

    fn finish(mut self, metadata: &Metadata) -> Result<()> {
        // Readers look for the metadata in the file's own keys, or in the Arrow schema that is stored among them.
        let schema = encode_arrow_schema(&metadata.attach(&self.schema));
        for (key, value) in [(Metadata::KEY, metadata.to_json()), (ARROW_SCHEMA_META_KEY, schema)] {
            self.writer.append_key_value_metadata(KeyValue::new(key.to_owned(), value));
        }
        self.writer.inner_mut().begin_end();
        let sealer = self.writer.into_inner().map_err(Error::writing(&self.path))?;
        sealer.finish(Signature::PARQUET).map_err(Error::writing(&self.path))
    }
}

impl Packer for RowGroups {
    type Open = Vec<ArrowColumnWriter>;
    type Block = Vec<ArrowColumnChunk>;

    fn open(&self) -> Result<Self::Open> {
        // The row group's number matters only to encryption.
        self.factory.create_column_writers(0).map_err(Error::writing(&self.path))
    }

    fn pack(&self, writers: &mut Self::Open, table: RecordBatch) -> Result<()> {
        let mut writers = writers.iter_mut();
        let mut columns = table.schema_ref().fields().iter().zip(table.columns());
        let written = columns.try_for_each(|(field, column)| {
            compute_leaves(field, column)?
                .iter()
                .zip(&mut writers)
                .try_for_each(|(leaf, writer)| writer.write(leaf))
        });
        written.map_err(Error::writing(&self.path))
    }

    fn close(&self, writers: Self::Open) -> Result<Self::Block> {
        writers.into_iter().map(|writer| writer.close().map_err(Error::writing(&self.path))).collect()
    }
}

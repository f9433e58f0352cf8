//! Encodes tables as a row group, apart from any file.

use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Type, ZstdLevel};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::chunk::{Chunk, ChunkEncoder};
use crate::compressor::Compressor;
use crate::{Layout, leaf};

/// Some rows, encoded and compressed.
#[derive(Default)]
pub struct RowGroup {
    pub(crate) rows: usize,
    pub(crate) chunks: Vec<Chunk>,
}

impl RowGroup {
    /// The bytes that it will add to a file, in order.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.chunks.iter().flat_map(|chunk| &chunk.pieces).map(|piece| &piece[..])
    }
}

/// Makes one [`RowGroup`].
pub struct Encoder {
    layout: Layout,
    rows: usize,
    own: Vec<ChunkEncoder>,
    compressor: Compressor,
    /// The library writes its columns as a file in memory, from which their chunks are cut.
    others: ArrowWriter<Vec<u8>>,
}

impl Encoder {
    /// An encoder with no rows yet.
    pub fn new(layout: &Layout) -> Result<Self> {
        let own = layout.columns().filter_map(|(column, is_own)| is_own.then(|| ChunkEncoder::new(column)));
        let options =
            ArrowWriterOptions::new().with_properties(properties(layout)).with_skip_arrow_metadata(true);
        Ok(Self {
            layout: layout.clone(),
            rows: 0,
            own: own.collect(),
            compressor: Compressor::new()?,
            others: ArrowWriter::try_new_with_options(Vec::new(), layout.schema_of_others()?, options)?,
        })
    }

    /// Adds the rows of a table, which must have the layout's columns.
    pub fn push(&mut self, table: &RecordBatch) -> Result<()> {
        if *table.schema_ref().fields() != self.layout.fields {
            return Err(ParquetError::General("a table has other columns than its file".into()));
        }
        let leaves = self.layout.own.iter().flat_map(|&place| leaf::leaves(table.column(place)));
        for (chunk, leaf) in self.own.iter_mut().zip(leaves) {
            chunk.push(&leaf, &mut self.compressor)?;
        }
        self.rows += table.num_rows();
        self.others.write(&table.project(&self.layout.others)?)
    }

    /// Ends the row group.
    pub fn finish(mut self) -> Result<RowGroup> {
        if self.rows == 0 {
            return Ok(RowGroup::default());
        }
        let footer = self.others.finish()?;
        let file = Bytes::from(std::mem::take(self.others.inner_mut()));
        let cut = |metadata: &ColumnChunkMetaData| {
            let (start, length) = metadata.byte_range();
            Ok(Chunk {
                pieces: vec![file.slice(start as usize..(start + length) as usize)],
                metadata: metadata.clone(),
            })
        };
        let mut others = footer.row_groups().iter().flat_map(|group| group.columns()).map(cut);
        let mut own = self.own.into_iter().map(|chunk| chunk.finish(&mut self.compressor));
        let chunks = self.layout.columns().map(|(_, is_own)| {
            if is_own { own.next() } else { others.next() }.expect("each column has an encoder")
        });
        Ok(RowGroup { rows: self.rows, chunks: chunks.collect::<Result<_>>()? })
    }
}

/// For the columns that the library encodes.
fn properties(layout: &Layout) -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_max_row_group_row_count(None);
    for column in layout.parquet.columns() {
        let path = || column.path().clone();
        builder = match column.physical_type() {
            // The statistics of floats, also those of 16 bits, would be in the order that the footer does not name.
            Type::FLOAT | Type::DOUBLE | Type::FIXED_LEN_BYTE_ARRAY => builder,
            // With statistics, a reader can go straight to a run or an event.
            _ if column.max_rep_level() == 0 => {
                builder.set_column_statistics_enabled(path(), EnabledStatistics::Chunk)
            }
            Type::BYTE_ARRAY => builder.set_column_dictionary_enabled(path(), true),
            _ => builder,
        };
    }
    builder.build()
}

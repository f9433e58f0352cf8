//! Joins row groups into a file ("File format" in `README.md`).

use std::io::{self, ErrorKind, IoSlice, Write};

use parquet::errors::{ParquetError, Result};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{DEFAULT_CREATED_BY, DEFAULT_WRITER_VERSION};
use parquet::schema::types::SchemaDescPtr;

use crate::{Layout, RowGroup};

const MAGIC: &[u8] = b"PAR1";

/// Writes a file. It neither copies nor looks at the pages, so one thread keeps up with many encoders.
pub struct FileWriter<W> {
    out: W,
    written: i64,
    schema: SchemaDescPtr,
    groups: Vec<RowGroupMetaData>,
}

impl<W: Write> FileWriter<W> {
    /// Begins a file.
    pub fn new(mut out: W, layout: &Layout) -> Result<Self> {
        out.write_all(MAGIC)?;
        Ok(Self { out, written: MAGIC.len() as i64, schema: layout.parquet.clone(), groups: Vec::new() })
    }

    /// Where the bytes go.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Writes the [pieces](RowGroup::pieces) of a row group, and nothing else.
    pub fn append(&mut self, group: RowGroup) -> Result<()> {
        if group.rows == 0 {
            return Ok(());
        }
        write_all_vectored(&mut self.out, group.pieces())?;

        let mut metadata = RowGroupMetaData::builder(self.schema.clone())
            .set_num_rows(group.rows as i64)
            .set_file_offset(self.written)
            .set_total_byte_size(group.chunks.iter().map(|chunk| chunk.metadata.uncompressed_size()).sum());
        let mut columns = Vec::with_capacity(group.chunks.len());
        for chunk in group.chunks {
            let size = chunk.metadata.compressed_size();
            columns.push(moved(chunk.metadata, self.written)?);
            self.written += size;
        }
        metadata = metadata.set_column_metadata(columns);
        self.groups.push(metadata.build()?);
        Ok(())
    }

    /// Writes the footer, with these entries as the file's metadata.
    pub fn finish(mut self, entries: Vec<KeyValue>) -> Result<W> {
        let columns = self.schema.num_columns();
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let version = DEFAULT_WRITER_VERSION.as_num();
        let file = FileMetaData::new(
            version,
            rows,
            Some(DEFAULT_CREATED_BY.into()),
            Some(entries),
            self.schema,
            None,
        );
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, self.groups)).finish()?;
        name_type_order(&mut footer, columns)?;
        self.out.write_all(&footer)?;
        Ok(self.out)
    }
}

/// The metadata of a chunk that begins at `start`.
fn moved(chunk: ColumnChunkMetaData, start: i64) -> Result<ColumnChunkMetaData> {
    let shift = start - chunk.byte_range().0 as i64;
    let dictionary = chunk.dictionary_page_offset().map(|offset| offset + shift);
    let data = chunk.data_page_offset() + shift;
    chunk.into_builder().set_dictionary_page_offset(dictionary).set_data_page_offset(data).build()
}

fn write_all_vectored<'a>(out: &mut impl Write, pieces: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
    let mut pieces: Vec<_> = pieces.map(IoSlice::new).collect();
    let mut rest = &mut pieces[..];
    while !rest.is_empty() {
        match out.write_vectored(rest) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut rest, written),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Gives every column `TYPE_ORDER`. For floats the library insists on `IEEE_754_TOTAL_ORDER`, and polars up to 1.42
/// refuses a file with that. The order is that of the statistics, of which floats have none here.
///
/// `column_orders` is the last field that is written of `FileMetaData` in `parquet.thrift`, and each entry is a union
/// of empty structs. The bytes are those of `ColumnOrder::write_thrift` in `src/basic.rs` of the library's version 60.
fn name_type_order(footer: &mut [u8], columns: usize) -> Result<()> {
    const STOP: u8 = 0;
    const TYPE_ORDER: [u8; 3] = [0x1c, STOP, STOP];
    const IEEE_754_TOTAL_ORDER: [u8; 3] = [0x2c, STOP, STOP];
    let end = footer.len() - FOOTER_SIZE - size_of_val(&STOP);
    for order in footer[..end].as_rchunks_mut().1.iter_mut().rev().take(columns) {
        if !matches!(*order, TYPE_ORDER | IEEE_754_TOTAL_ORDER) {
            return Err(ParquetError::General("the footer does not end in the columns' orders".into()));
        }
        *order = TYPE_ORDER;
    }
    Ok(())
}

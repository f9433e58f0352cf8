//! A column chunk: the pages of one column in one row group.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, EncodingMask, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::compressor::Compressor;
use crate::leaf::Leaf;
use crate::levels::Levels;
use crate::values::{self, Dictionary};

/// The most values in a page of several rows, so that it stays in the cache. A row is never split.
const PAGE_VALUES: usize = 1 << 18;
/// More than a page's header takes without statistics.
const HEADER_BYTES: usize = 64;

/// A finished column chunk.
pub struct Chunk {
    pub pieces: Vec<Bytes>,
    /// Its offsets are right relative to each other only.
    pub metadata: ColumnChunkMetaData,
}

/// Encodes a column chunk, a page at a time.
pub struct ChunkEncoder {
    column: ColumnDescPtr,
    dictionary: Dictionary,
    /// Each with its header.
    pages: Vec<Bytes>,
    encodings: EncodingMask,
    entries: usize,
    uncompressed_bytes: usize,
}

impl ChunkEncoder {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self {
            column,
            dictionary: Dictionary::default(),
            pages: Vec::new(),
            encodings: EncodingMask::new_from_encodings([Encoding::RLE].iter()),
            entries: 0,
            uncompressed_bytes: 0,
        }
    }

    pub fn push(&mut self, leaf: &Leaf, compressor: &mut Compressor) -> Result<()> {
        let mut start = 0;
        for end in 1..=leaf.rows() {
            if end == leaf.rows() || leaf.values_of(start..end + 1).len() > PAGE_VALUES {
                self.push_page(leaf, start..end, compressor)?;
                start = end;
            }
        }
        Ok(())
    }

    fn push_page(&mut self, leaf: &Leaf, rows: Range<usize>, compressor: &mut Compressor) -> Result<()> {
        let body = compressor.begin();
        let levels = Levels::new(leaf, rows.clone());
        levels.write(&mut body.bytes);
        body.end_part();

        let values = leaf.values_of(rows);
        let encode = values::encoder(leaf.values.data_type()).expect("a leaf's values have an encoder");
        let encoding = encode(&leaf.values.slice(values.start, values.len()), &mut self.dictionary, body);

        let num_values = i32::try_from(levels.entries)? as u32;
        let page = self.serialize(compressor, |buf| Page::DataPage {
            buf,
            num_values,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.pages.push(page);
        self.entries += levels.entries;
        Ok(())
    }

    /// Compresses the body, and puts the header of `page` before it.
    fn serialize(&mut self, compressor: &mut Compressor, page: impl FnOnce(Bytes) -> Page) -> Result<Bytes> {
        let (frame, size) = compressor.finish()?;
        let mut bytes = TrackedWrite::new(Vec::with_capacity(HEADER_BYTES + frame.len()));
        let page = CompressedPage::new(page(frame.into()), size);
        self.encodings.insert(page.encoding());
        self.uncompressed_bytes += SerializedPageWriter::new(&mut bytes).write_page(page)?.uncompressed_size;
        Ok(bytes.into_inner()?.into())
    }

    pub fn finish(mut self, compressor: &mut Compressor) -> Result<Chunk> {
        let mut metadata = ColumnChunkMetaData::builder(self.column.clone());
        if let num_values @ 1.. = self.dictionary.entries() {
            self.dictionary.write(compressor.begin());
            let page = self.serialize(compressor, |buf| Page::DictionaryPage {
                buf,
                num_values,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            })?;
            metadata = metadata.set_dictionary_page_offset(Some(0)).set_data_page_offset(page.len() as i64);
            self.pages.insert(0, page);
        }
        let metadata = metadata
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_encodings_mask(self.encodings)
            .set_num_values(self.entries as i64)
            .set_total_compressed_size(self.pages.iter().map(Bytes::len).sum::<usize>() as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .build()?;
        Ok(Chunk { pieces: self.pages, metadata })
    }
}

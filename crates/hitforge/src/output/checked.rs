//! Checks the sizes that a Parquet or Arrow file claims, where the libraries would allocate them unchecked.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::{Block, MetadataVersion};
use arrow_schema::{DataType, FieldRef, SchemaRef};
use bytes::Bytes;
use hitforge_raw::limits::RECORD_BYTES;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::Cause;
use super::seal::Seal;
use crate::Metadata;

/// The most that a compressed record batch may hold: some hundreds of events.
const BATCH_BYTES: u64 = 2 << 30;

pub(super) struct ArrowFooter {
    pub schema: SchemaRef,
    /// Our [`Metadata`], as it stood when the file was finished.
    pub metadata: Option<String>,
    version: MetadataVersion,
    blocks: Vec<Block>,
}

impl ArrowFooter {
    pub fn read(file: &File) -> Result<Self, Cause> {
        /// The footer's length, and the signature.
        const TAIL: usize = 10;
        let tail_at = i128::from(file.len()) - TAIL as i128;
        let length = read_footer_length(read(file, tail_at, TAIL as i128)?[..].try_into()?)? as i128;
        let bytes = read(file, tail_at - length, length)?;
        let footer = arrow_ipc::root_as_footer(&bytes).map_err(|_| "its footer is damaged")?;
        let schema = footer.schema().filter(|schema| schema.endianness().equals_to_target_endianness());
        let schema = arrow_ipc::convert::try_fb_to_schema(schema.ok_or("its schema is damaged")?)?;
        let entry =
            footer.custom_metadata().into_iter().flatten().find(|entry| entry.key() == Some(Metadata::KEY));
        Ok(Self {
            schema: Arc::new(schema),
            metadata: entry.and_then(|entry| entry.value()).map(str::to_owned),
            version: footer.version(),
            blocks: footer.recordBatches().into_iter().flatten().copied().collect(),
        })
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    /// Some columns of one record batch. For the ids alone, only its start is read.
    pub fn read_block(
        &self,
        file: &File,
        seal: Option<&Seal>,
        index: usize,
        columns: Vec<usize>,
    ) -> Result<RecordBatch, Cause> {
        let block = &self.blocks[index];
        let start = i128::from(block.offset());
        let read_start = |length: i128| match seal {
            Some(seal) => seal.read(file, start.try_into()?..(start + length).try_into()?),
            None => read(file, start, length),
        };
        let header_bytes = i128::from(block.metaDataLength());
        let (buffers, is_compressed) = buffers(&read_start(header_bytes)?).ok_or("a block is damaged")?;
        let end = |buffer: &arrow_ipc::Buffer| i128::from(buffer.offset()) + i128::from(buffer.length());
        let body_bytes = match self.buffers_up_to(&columns) {
            Some(count) => buffers.iter().take(count).map(end).max().unwrap_or(0),
            None => block.bodyLength().into(),
        };
        let bytes = read_start(header_bytes + body_bytes)?;
        if is_compressed {
            check_decompressed_size(&buffers, &bytes[header_bytes as usize..])?;
        }
        let decoder = FileDecoder::new(self.schema.clone(), self.version).with_projection(columns);
        Ok(decoder.read_record_batch(block, &bytes.into())?.ok_or("a block holds no events")?)
    }

    /// How many buffers hold `columns` and all before them, if those are plain numbers such as the ids.
    fn buffers_up_to(&self, columns: &[usize]) -> Option<usize> {
        /// Which values are null, and the values.
        const BUFFERS_PER_COLUMN: usize = 2;
        let fields = &self.schema.fields()[..=*columns.iter().max()?];
        let is_plain =
            |field: &FieldRef| field.data_type().is_primitive() || *field.data_type() == DataType::Boolean;
        fields.iter().all(is_plain).then_some(BUFFERS_PER_COLUMN * fields.len())
    }
}

/// From the header of a record batch: where its buffers are in the body, and whether they are compressed.
fn buffers(header: &[u8]) -> Option<(Vec<arrow_ipc::Buffer>, bool)> {
    const CONTINUATION: &[u8] = &[0xff; 4];
    let message = header.strip_prefix(CONTINUATION).unwrap_or(header).get(size_of::<u32>()..)?;
    let batch = arrow_ipc::root_as_message(message).ok()?.header_as_record_batch()?;
    Some((batch.buffers()?.iter().copied().collect(), batch.compression().is_some()))
}

/// A compressed buffer begins with its decompressed size, or with -1 if it was left as it is.
fn check_decompressed_size(buffers: &[arrow_ipc::Buffer], body: &[u8]) -> Result<(), Cause> {
    let size = |buffer: &arrow_ipc::Buffer| {
        let size = body.get(buffer.offset() as usize..)?.first_chunk().filter(|_| buffer.length() > 0)?;
        u64::try_from(i64::from_le_bytes(*size)).ok()
    };
    let total = buffers.iter().filter_map(size).fold(0, u64::saturating_add);
    if total > BATCH_BYTES {
        return Err(format!(
            "a record batch claims {total} bytes, and the limit is {BATCH_BYTES}: save it in smaller batches"
        )
        .into());
    }
    Ok(())
}

/// Reads bytes that the file's own contents point to.
pub(super) fn read(file: &File, start: i128, length: i128) -> Result<Bytes, Cause> {
    let size = file.len();
    if start < 0 || length < 0 || start + length > size.into() {
        return Err(format!(
            "the file is damaged: a part claims {length} bytes at {start}, and there are {size} in all"
        )
        .into());
    }
    Ok(file.get_bytes(start as u64, length as usize)?)
}

/// The pages of a Parquet file. The library asks for a reader at the header of each, and also at its body if it has
/// looked ahead.
pub(super) struct Pages(pub File);

impl Length for Pages {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Pages {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut reader = self.0.get_read(start)?;
        match page_size(reader.fill_buf()?) {
            Some(size) if size > RECORD_BYTES => Err(ParquetError::General(format!(
                "the page at byte {start} claims {size} bytes, and the limit is {RECORD_BYTES}"
            ))),
            _ => Ok(reader),
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.0.get_bytes(start, length)
    }
}

/// The memory that a page asks for. Its header begins with its type, its decompressed and stored sizes and perhaps a
/// checksum. A dictionary's goes on with a struct that begins with the number of entries.
fn page_size(mut header: &[u8]) -> Option<u64> {
    const DICTIONARY: u64 = 2;
    const ENTRY_BYTES: u64 = 8;
    let (kind, size) = (take_number(&mut header)?, take_number(&mut header)?);
    if kind != DICTIONARY {
        return Some(size);
    }
    while take_number(&mut header).is_some() {}
    Some(size.max(ENTRY_BYTES * take_number(&mut header.get(1..)?)?))
}

/// Takes the next field if it is an `i32`. In Thrift's compact protocol that is a tag, and then twice the number in
/// groups of seven bits.
fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    const NEXT_I32: u8 = 0x15;
    let groups = bytes.strip_prefix(&[NEXT_I32])?;
    let (number, rest) = groups.split_at(1 + groups.iter().take(5).position(|&group| group < 0x80)?);
    *bytes = rest;
    Some(number.iter().rev().fold(0, |value, &group| value << 7 | u64::from(group & 0x7f)) / 2)
}

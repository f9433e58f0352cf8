//! The checksums of a Parquet or Arrow file.
//!
//! Both formats end in a footer that gives the place of everything else, so other readers never look at what lies just
//! before it. The seal is there, and not in the metadata: a program that saves the events again copies the metadata, and
//! would pass on checksums of bytes that it did not write.
//!
//! | Bytes | Holds, little-endian |
//! |---|---|
//! | 4 + 4, for each span of the file up to here | Its length and its CRC-32C |
//! | 4 | The number of spans |
//! | 4 | The CRC-32C of the above, and of the file from its footer on |
//! | 8 | `HFCRC32C` |

use std::fs::File;
use std::io::{self, BufWriter, IoSlice, Read, Write};
use std::ops::Range;

use bytes::Bytes;
use crc_fast::{CrcAlgorithm, Digest, crc32_iscsi};
use parquet::file::reader::{ChunkReader, Length};

use super::Cause;
use super::checked::read;

const MAGIC: &[u8; 8] = b"HFCRC32C";
const ENTRY_BYTES: u64 = 8;
/// The number of spans, the seal's own checksum, and the magic.
const TRAILER_BYTES: u64 = 16;
/// The longest span. Whole spans are read to check any part of them.
const SPAN_BYTES: usize = 256 << 10;

/// What a file ends in, after its footer and the four bytes of the footer's length.
#[derive(Clone, Copy)]
pub(super) struct Signature(&'static [u8]);

impl Signature {
    pub const PARQUET: Self = Self(b"PAR1");
    pub const ARROW: Self = Self(b"ARROW1");

    fn tail_bytes(self) -> usize {
        size_of::<u32>() + self.0.len()
    }

    /// The bytes from the footer to the end, in a file that ends in `end`.
    fn footer_bytes(self, end: &[u8]) -> Option<u64> {
        let length = end.strip_suffix(self.0)?.last_chunk()?;
        Some(u64::from(u32::from_le_bytes(*length)) + self.tail_bytes() as u64)
    }
}

fn digest() -> Digest {
    Digest::new(CrcAlgorithm::Crc32Iscsi)
}

/// Cuts what is written to it into spans, and keeps the entry of each.
pub(crate) struct Checksums {
    entries: Vec<u8>,
    span: Digest,
}

impl Checksums {
    pub fn new() -> Self {
        Self { entries: Vec::new(), span: digest() }
    }

    fn end_span(&mut self) {
        if self.span.get_amount() > 0 {
            self.entries.extend((self.span.get_amount() as u32).to_le_bytes());
            self.entries.extend((self.span.finalize() as u32).to_le_bytes());
            self.span = digest();
        }
    }

    /// Ends the span, and gives all entries since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        self.end_span();
        std::mem::take(&mut self.entries)
    }
}

impl Write for Checksums {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(SPAN_BYTES - self.span.get_amount() as usize);
        self.span.update(&bytes[..taken]);
        if self.span.get_amount() == SPAN_BYTES as u64 {
            self.end_span();
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Stands between a format's library and the file, and puts the seal before the footer.
pub(super) struct Sealer {
    file: BufWriter<File>,
    checksums: Checksums,
    stage: Stage,
}

enum Stage {
    Summing,
    /// Another thread has made the checksums of what is being written.
    Summed,
    /// The end of the file waits here.
    Ending(Vec<u8>),
}

impl Sealer {
    pub fn new(file: BufWriter<File>) -> Self {
        Self { file, checksums: Checksums::new(), stage: Stage::Summing }
    }

    /// Takes the `entries` of the block of events that comes next. It has spans of its own, so that damage in one block
    /// costs no other.
    pub fn expect(&mut self, entries: &[u8]) {
        self.checksums.end_span();
        self.checksums.entries.extend(entries);
        self.stage = Stage::Summed;
    }

    /// Call this before the library writes its footer.
    pub fn begin_end(&mut self) {
        self.stage = Stage::Ending(Vec::new());
    }

    /// Writes the seal and the footer.
    pub fn finish(mut self, signature: Signature) -> io::Result<()> {
        let Stage::Ending(end) = std::mem::replace(&mut self.stage, Stage::Summing) else {
            panic!("the footer was written before the seal")
        };
        let footer_bytes = signature.footer_bytes(&end).expect("the library ends in its signature");
        let (rest, footer) = end.split_at(end.len() - footer_bytes as usize);
        self.write_all(rest)?;

        let mut table = self.checksums.take();
        table.extend(((table.len() as u64 / ENTRY_BYTES) as u32).to_le_bytes());
        let mut own = digest();
        own.update(&table);
        own.update(footer);
        for part in [&table[..], &(own.finalize() as u32).to_le_bytes(), MAGIC, footer] {
            self.file.write_all(part)?;
        }
        self.file.flush()
    }
}

impl Write for Sealer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.stage {
            Stage::Ending(end) => end.write(bytes),
            Stage::Summed => self.file.write(bytes),
            Stage::Summing => {
                let written = self.file.write(bytes)?;
                self.checksums.write_all(&bytes[..written])?;
                Ok(written)
            }
        }
    }

    fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        match self.stage {
            Stage::Summed => self.file.write_vectored(pieces),
            _ => pieces.iter().find(|piece| !piece.is_empty()).map_or(Ok(0), |piece| self.write(piece)),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// The spans of a file, in order, each with its checksum.
pub(super) struct Seal(Vec<(Range<u64>, u32)>);

/// Some bytes of a file do not have the checksum that its seal gives.
#[derive(Debug, thiserror::Error)]
#[error("the file is damaged: wrong checksum for bytes {} to {}", .0.start, .0.end)]
pub(crate) struct Damaged(Range<u64>);

fn damaged(bytes: &Range<u64>) -> Cause {
    Damaged(bytes.clone()).into()
}

impl Seal {
    /// Reads the seal, and checks it and the footer. Other programs and hitforge up to 0.2.0 write none.
    pub fn find(file: &File, signature: Signature) -> Result<Option<Self>, Cause> {
        let size = file.len();
        let tail_bytes = signature.tail_bytes() as i128;
        let tail = read(file, i128::from(size) - tail_bytes, tail_bytes)?;
        let footer_bytes = signature.footer_bytes(&tail);
        let Some(trailer_at) = footer_bytes.and_then(|bytes| size.checked_sub(bytes + TRAILER_BYTES)) else {
            return Ok(None);
        };
        let trailer = file.get_bytes(trailer_at, TRAILER_BYTES as usize)?;
        let Some(numbers) = trailer.strip_suffix(MAGIC) else { return Ok(None) };
        let [spans, stored] = pair(numbers);

        let table_at = trailer_at.saturating_sub(u64::from(spans) * ENTRY_BYTES);
        let table_bytes = trailer_at - table_at;
        let mut own = digest();
        io::copy(&mut file.get_read(table_at)?.take(table_bytes + size_of::<u32>() as u64), &mut own)?;
        io::copy(&mut file.get_read(trailer_at + TRAILER_BYTES)?, &mut own)?;
        if own.finalize() as u32 != stored {
            return Err(damaged(&(table_at..size)));
        }

        let table = file.get_bytes(table_at, table_bytes as usize)?;
        let mut end = 0;
        let span = |entry| {
            let [length, checksum] = pair(entry);
            let start = end;
            end += u64::from(length);
            (start..end, checksum)
        };
        let seal = Self(table.chunks_exact(ENTRY_BYTES as usize).map(span).collect());
        if end == table_at { Ok(Some(seal)) } else { Err(damaged(&(0..table_at))) }
    }

    fn spans_of(&self, bytes: &Range<u64>) -> &[(Range<u64>, u32)] {
        let rest = &self.0[self.0.partition_point(|(span, _)| span.end <= bytes.start)..];
        &rest[..rest.partition_point(|(span, _)| span.start < bytes.end)]
    }

    pub fn read(&self, file: &File, bytes: Range<u64>) -> Result<Bytes, Cause> {
        let spans = self.spans_of(&bytes);
        let first = spans.first().map_or(bytes.start, |(span, _)| span.start);
        let end = spans.last().map_or(first, |(span, _)| span.end);
        if end < bytes.end {
            return Err(damaged(&bytes));
        }
        let contents = file.get_bytes(first, (end - first) as usize)?;
        let within = |range: &Range<u64>| (range.start - first) as usize..(range.end - first) as usize;
        match spans.iter().find(|(span, stored)| crc32_iscsi(&contents[within(span)]) != *stored) {
            Some((span, _)) => Err(damaged(span)),
            None => Ok(contents.slice(within(&bytes))),
        }
    }

    /// Fails unless some bytes of the file are sound. It holds one span at a time.
    pub fn verify(&self, file: &File, bytes: Range<u64>) -> Result<(), Cause> {
        self.spans_of(&bytes).iter().try_for_each(|(span, _)| self.read(file, span.clone()).map(drop))
    }
}

fn pair(bytes: &[u8]) -> [u32; 2] {
    let numbers = bytes.as_chunks().0;
    [numbers[0], numbers[1]].map(u32::from_le_bytes)
}

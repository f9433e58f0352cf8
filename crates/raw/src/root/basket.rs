//! A `TBasket`: some consecutive entries of one branch, which are compressed together.

use std::ops::Range;

use hep_root::file::parse_key;

use super::object::Cursor;
use super::record;
use crate::error::{Result, malformed};
use crate::storage::Storage;

pub(super) struct Basket {
    data: Vec<u8>,
    entries: usize,
    /// Where each entry starts in `data`. Empty if all have one size.
    starts: Vec<usize>,
}

/// A basket's key, with the members that follow it.
pub(super) struct Header {
    key_len: usize,
    pub entries: usize,
    /// The bytes of the entries.
    size: usize,
    /// What follows the header within a tree's record.
    flag: u8,
}

impl Header {
    pub fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        let key_len = parse_key(cursor)?.key_len.into();
        cursor.skip(2 + 4)?; // the class version, fBufferSize
        let has_io_bits = cursor.i32()? < 0;
        cursor.skip(has_io_bits.into())?;
        let (entries, last, flag) = (cursor.u32()? as usize, cursor.u32()? as usize, cursor.u8()?);
        let size = last.checked_sub(key_len).ok_or_else(|| malformed!("a basket ends within its key"))?;
        Ok(Self { key_len, entries, size, flag })
    }

    /// Takes the table of the entries' offsets, which count from the start of the key.
    fn starts(&self, cursor: &mut Cursor<'_>) -> Result<Vec<usize>> {
        let slots = cursor.u32()? as usize;
        let table = cursor.bytes(slots.saturating_mul(4))?.as_chunks().0.iter().take(self.entries);
        Ok(table.map(|&offset| (u32::from_be_bytes(offset) as usize).wrapping_sub(self.key_len)).collect())
    }
}

impl Basket {
    /// Reads and decompresses the basket at `bytes` of the file.
    pub fn read(storage: &Storage, bytes: &Range<u64>) -> Result<Self> {
        let record::Record { header, mut data } =
            record::read(storage, bytes.start, bytes.end - bytes.start, "TBasket")?;
        let header = Header::parse(&mut Cursor::new(&header, 0))?;
        let mut table = Cursor::new(&data, 0);
        table.skip(header.size)?;
        let starts = if table.at_end() { Vec::new() } else { header.starts(&mut table)? };
        data.truncate(header.size);
        Ok(Self { data, entries: header.entries, starts })
    }

    /// Parses a basket within a tree's record: the header, the table of offsets, and the key again with the entries.
    pub fn parse_embedded(cursor: &mut Cursor<'_>) -> Result<Self> {
        const FIXED_SIZE: u8 = 12;
        const WITH_DISPLACEMENTS: u8 = 51;
        let header = Header::parse(cursor)?;
        let starts = if header.flag == FIXED_SIZE { Vec::new() } else { header.starts(cursor)? };
        if header.flag == WITH_DISPLACEMENTS {
            header.starts(cursor)?;
        }
        cursor.skip(header.key_len)?;
        Ok(Self { data: cursor.bytes(header.size)?.to_vec(), entries: header.entries, starts })
    }

    pub fn entries(&self) -> u64 {
        self.entries as u64
    }

    /// The bytes of an entry, counted from the basket's first.
    pub fn entry(&self, index: usize) -> Result<&[u8]> {
        let bytes = if self.starts.is_empty() {
            let size = self
                .data
                .len()
                .checked_div(self.entries)
                .filter(|size| size * self.entries == self.data.len());
            size.map(|size| index * size..(index + 1) * size)
        } else {
            let end = self.starts.get(index + 1).copied().unwrap_or(self.data.len());
            self.starts.get(index).map(|&start| start..end)
        };
        let entry = bytes.and_then(|bytes| self.data.get(bytes));
        entry.ok_or_else(|| malformed!("a basket's entries do not fit its data"))
    }
}

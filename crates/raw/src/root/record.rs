//! One record of a ROOT file: a key, then an object that may be compressed in blocks of up to 16 MiB.

use hep_root::cursor::Cursor;
use hep_root::file::parse_key;

use crate::codec::Codec;
use crate::error::{Result, malformed};
use crate::limits;
use crate::storage::Storage;

pub(super) struct Record {
    /// The key as stored. Positions within the object count from its start.
    pub header: Vec<u8>,
    /// The object, decompressed.
    pub data: Vec<u8>,
}

/// Reads the record of `bytes` bytes at `offset`, which must hold an object of `class`.
pub(super) fn read(storage: &Storage, offset: u64, bytes: u64, class: &str) -> Result<Record> {
    let stored = storage.read(offset, limits::check("a ROOT record", bytes, limits::RECORD_BYTES)?)?;
    let key = parse_key(&mut Cursor::new(&stored, 0))?;
    let is_expected =
        (key.seek_key, u64::from(key.nbytes), key.class_name.as_str()) == (offset, bytes, class);
    let parts = stored.split_at_checked(key.key_len.into()).filter(|_| is_expected);
    let (header, body) = parts.ok_or_else(|| malformed!("the key of a {class} should be here"))?;
    let size = limits::check("a decompressed ROOT record", key.obj_len.into(), limits::RECORD_BYTES)?;
    let data = if body.len() < size { decompress(body, size)? } else { body[..size].to_vec() };
    Ok(Record { header: header.to_vec(), data })
}

/// A compressed block, with its header of algorithm (2 bytes), method (1) and the two sizes (3 each).
struct Block<'a> {
    bytes: &'a [u8],
    size: usize,
}

impl<'a> Block<'a> {
    const HEADER: usize = 9;

    fn take(rest: &mut &'a [u8]) -> Option<Self> {
        let &[_, _, _, s0, s1, s2, d0, d1, d2] = rest.first_chunk()?;
        let (stored, size) = (u32::from_le_bytes([s0, s1, s2, 0]), u32::from_le_bytes([d0, d1, d2, 0]));
        let bytes = rest.split_off(..Self::HEADER + stored as usize)?;
        (size > 0).then_some(Self { bytes, size: size as usize })
    }

    fn decompress(&self, output: &mut [u8]) -> Result<()> {
        let codec = match &self.bytes[..2] {
            b"ZL" => Codec::Zlib,
            b"XZ" => Codec::Lzma,
            b"ZS" => Codec::Zstd,
            // `hep-root` does this one at full speed, and verifies the checksum that ROOT adds to it.
            b"L4" => {
                output.copy_from_slice(&hep_root::decompress::decompress(self.bytes, self.size)?);
                return Ok(());
            }
            other => {
                return Err(malformed!("unknown compression \"{}\"", other.escape_ascii()));
            }
        };
        codec.decompress(&self.bytes[Self::HEADER..], output)
    }
}

fn decompress(mut body: &[u8], size: usize) -> Result<Vec<u8>> {
    let blocks: Vec<_> = std::iter::from_fn(|| Block::take(&mut body)).collect();
    if blocks.iter().map(|block| block.size).sum::<usize>() != size {
        return Err(malformed!("a record's compressed blocks do not add up to its {size} bytes"));
    }
    let mut data = vec![0; size];
    let mut start = 0;
    for block in blocks {
        block.decompress(&mut data[start..start + block.size])?;
        start += block.size;
    }
    Ok(data)
}

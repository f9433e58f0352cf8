//! Reads a whole file of conditions, compressed or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use sha1::{Digest, Sha1};

use crate::{Error, Result};

/// The largest file or payload of one record, after decompression. The largest real payload, the ECAL's
/// pulse covariances, has about 50 MiB, and its XML dump about 400 MiB.
pub(crate) const MAX_BYTES: u64 = 512 << 20;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// The contents of a file, unpacked if it is gzip or zstd.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    read_limited(path).map_err(Error::io(path))
}

/// The first bytes of what [`read`] would give.
pub(crate) fn start(path: &Path, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path).and_then(|file| file.take(count as u64).read_to_end(&mut bytes)).map_err(Error::io(path))?;
    Ok(bytes)
}

pub(crate) fn is_compressed(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).map_err(Error::io(path))?;
    Ok(start.starts_with(GZIP) || start.starts_with(ZSTD))
}

fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it holds more than the limit of {} MiB", MAX_BYTES >> 20));
    let size = path.metadata()?.len();
    if size > MAX_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path)?);
    let start = file.fill_buf()?;
    Ok(if start.starts_with(GZIP) {
        Box::new(flate2::bufread::MultiGzDecoder::new(file))
    } else if start.starts_with(ZSTD) {
        Box::new(zstd::Decoder::with_buffer(file)?)
    } else {
        Box::new(file)
    })
}

/// The SHA-1 of some pieces laid end to end, in hexadecimal.
pub(crate) fn sha1(pieces: &[&[u8]]) -> String {
    hexadecimal(&pieces.iter().fold(Sha1::new(), Digest::chain_update).finalize())
}

pub(crate) fn hexadecimal(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

//! The checksums of whole events.

use crate::error::{Cause, Result};

/// The checksum that a file gives for an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Checksum {
    Adler32(u32),
    Crc32c(u32),
}

impl Checksum {
    pub fn verify(self, bytes: &[u8]) -> Result<()> {
        let (name, stored, computed) = match self {
            Self::Adler32(stored) => ("Adler-32", stored, zlib_rs::adler32::adler32(1, bytes)),
            Self::Crc32c(stored) => ("CRC-32C", stored, crc_fast::crc32_iscsi(bytes)),
        };
        if stored == computed { Ok(()) } else { Err(Cause::Checksum { name, stored, computed }.into()) }
    }
}

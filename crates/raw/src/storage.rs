//! An open file that many threads read at once, each at its own position.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{Cause, Problem, Result};

#[derive(Debug)]
pub(crate) struct Storage {
    file: fs::File,
    path: PathBuf,
    len: u64,
}

impl Storage {
    pub fn open(path: &Path) -> Result<Self> {
        // Asked before opening, which would wait for a pipe's writer.
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            return Err(Problem::unsupported("this is a folder. Name the event files in it"));
        }
        if !metadata.is_file() {
            return Err(Problem::unsupported(
                "this is a pipe or a device. Copy its contents to a file first",
            ));
        }
        Ok(Self { file: fs::File::open(path)?, path: path.to_owned(), len: metadata.len() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Fails unless the file has `bytes` bytes from `offset` on.
    pub fn require(&self, offset: u64, bytes: u64) -> Result<()> {
        match offset.saturating_add(bytes) {
            needed if needed > self.len => Err(Cause::Truncated { size: self.len, needed }.into()),
            _ => Ok(()),
        }
    }

    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.require(offset, buffer.len() as u64)?;
        read_exact_at(&self.file, offset, buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Problem::malformed("it became shorter while it was being read"),
            _ => error.into(),
        })
    }

    /// Reads `bytes` bytes, a number that the caller has checked against its limit.
    pub fn read(&self, offset: u64, bytes: usize) -> Result<Vec<u8>> {
        self.require(offset, bytes as u64)?;
        let mut buffer = vec![0; bytes];
        self.read_into(offset, &mut buffer)?;
        Ok(buffer)
    }

    /// Reads `bytes` bytes, or as many as the file still has.
    pub fn read_up_to(&self, offset: u64, bytes: usize) -> Result<Vec<u8>> {
        self.read(offset, self.len.saturating_sub(offset).min(bytes as u64) as usize)
    }
}

#[cfg(unix)]
fn read_exact_at(file: &fs::File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_exact_at(file: &fs::File, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
    while !buffer.is_empty() {
        match std::os::windows::fs::FileExt::seek_read(file, buffer, offset)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => (offset, buffer) = (offset + read as u64, &mut buffer[read..]),
        }
    }
    Ok(())
}

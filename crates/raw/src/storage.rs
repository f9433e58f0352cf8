//! A file that many threads read at once, each at its own position.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;
use std::{fs, io};

use crate::error::{Cause, Result, malformed, unsupported};

/// The files that the process keeps open between reads. The events that wait for a thread may lie in thousands of small
/// files, and the others of those are opened for each read.
const MOST_KEPT_OPEN: usize = 16;
static KEPT_OPEN: AtomicUsize = AtomicUsize::new(0);

/// A file that counts among those.
#[derive(Debug)]
struct Kept(fs::File);

impl Drop for Kept {
    fn drop(&mut self) {
        KEPT_OPEN.fetch_sub(1, Relaxed);
    }
}

#[derive(Debug)]
pub(crate) struct Storage {
    kept: OnceLock<Kept>,
    path: PathBuf,
    /// The path for opening it again, since the working directory may change.
    absolute: PathBuf,
    len: u64,
    modified: SystemTime,
}

impl Storage {
    pub fn open(path: &Path) -> Result<Self> {
        // Asked before opening, which would wait for a pipe's writer.
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            return Err(unsupported!("this is a folder. Name the event files in it"));
        }
        if !metadata.is_file() {
            return Err(unsupported!("this is a pipe or a device. Copy its contents to a file first"));
        }
        let storage = Self {
            kept: OnceLock::new(),
            path: path.to_owned(),
            absolute: std::path::absolute(path)?,
            len: metadata.len(),
            modified: metadata.modified()?,
        };
        storage.keep_if_room(fs::File::open(path)?);
        Ok(storage)
    }

    fn keep_if_room(&self, file: fs::File) {
        let others = KEPT_OPEN.fetch_add(1, Relaxed);
        let file = Kept(file);
        if others < MOST_KEPT_OPEN {
            // Another thread may have been first.
            _ = self.kept.set(file);
        }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if let Some(Kept(file)) = self.kept.get() {
            return file.read_exact_at(buffer, offset);
        }
        let file = fs::File::open(&self.absolute)?;
        let now = file.metadata()?;
        if now.len() != self.len || now.modified()? != self.modified {
            return Err(io::Error::other("it was changed while it was being read"));
        }
        file.read_exact_at(buffer, offset)?;
        self.keep_if_room(file);
        Ok(())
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
        self.read_at(offset, buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => malformed!("it became shorter while it was being read"),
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

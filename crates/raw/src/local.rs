//! A file on a disk, which stays open unless too many others are.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;
use std::{fs, io};

use crate::error::{Result, unsupported};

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
pub(crate) struct Local {
    kept: OnceLock<Kept>,
    /// The path for opening it again, since the working directory may change.
    absolute: PathBuf,
    pub len: u64,
    modified: SystemTime,
}

impl Local {
    pub fn open(path: &Path) -> Result<Self> {
        // Asked before opening, which would wait for a pipe's writer.
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            return Err(unsupported!("this is a folder. Name the event files in it"));
        }
        if !metadata.is_file() {
            return Err(unsupported!("this is a pipe or a device. Copy its contents to a file first"));
        }
        let local = Self {
            kept: OnceLock::new(),
            absolute: std::path::absolute(path)?,
            len: metadata.len(),
            modified: metadata.modified()?,
        };
        local.keep_if_room(fs::File::open(path)?);
        Ok(local)
    }

    fn keep_if_room(&self, file: fs::File) {
        let others = KEPT_OPEN.fetch_add(1, Relaxed);
        let file = Kept(file);
        if others < MOST_KEPT_OPEN {
            // Another thread may have been first.
            _ = self.kept.set(file);
        }
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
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
}

//! A file that many threads read at once, each at its own position. It lies on a disk or on a server.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use hitforge_remote::{Claim, File};

use crate::error::{Cause, Problem, Result, malformed};
use crate::limits;
use crate::local::Local;

#[derive(Debug)]
enum Medium {
    Local(Local),
    Remote(File),
}

#[derive(Debug)]
pub(crate) struct Storage {
    medium: Medium,
    path: PathBuf,
    len: u64,
}

impl Storage {
    pub fn open(path: &Path) -> Result<Self> {
        let file = Local::open(path)?;
        Ok(Self { len: file.len, medium: Medium::Local(file), path: path.to_owned() })
    }

    /// `name` is for messages.
    pub fn of_remote(file: File, name: &Path) -> Self {
        Self { len: file.version().size(), medium: Medium::Remote(file), path: name.to_owned() }
    }

    fn remote(&self) -> Option<&File> {
        match &self.medium {
            Medium::Local(_) => None,
            Medium::Remote(file) => Some(file),
        }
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
        match &self.medium {
            Medium::Local(file) => file.read_at(offset, buffer).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => malformed!("it became shorter while it was being read"),
                _ => error.into(),
            }),
            Medium::Remote(file) => Ok(file.read_into(offset, buffer)?),
        }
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

    /// Has a server send these bytes, which stay in memory while the claim lives.
    pub fn claim(&self, ranges: impl Iterator<Item = Range<u64>>) -> Claim {
        // A longer one is refused when it is read.
        let sound = ranges.filter(|range| range.end - range.start <= limits::RECORD_BYTES);
        self.remote().map(|file| file.claim(sound)).unwrap_or_default()
    }

    /// Says that the first of these ranges is about to be read. If a server must be asked for it, some others come with it.
    pub fn expect(&self, ranges: impl Iterator<Item = Range<u64>>) {
        if let Some(file) = self.remote() {
            file.expect(ranges);
        }
    }

    /// Fails unless all that was asked of a server has come, and from a file that is still the same. That also brings out
    /// a failure which a reader took for the lack of something.
    pub fn finish(&self) -> Result<()> {
        Ok(self.remote().map_or(Ok(()), File::finish)?)
    }

    /// What to report for a problem that ends a job. A remote file that is changed meanwhile looks damaged.
    pub fn blame(&self, problem: Problem) -> Problem {
        problem.cause.is_damage().then(|| self.finish().err()).flatten().unwrap_or(problem)
    }
}

//! What HTTP and XRootD have in common.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::error::Result;

/// So many of a file's first bytes come with opening it. They hold a ROOT file's unique id, and the checksum of the first
/// event of an FRD file.
pub(crate) const HEAD_BYTES: u64 = 4096;

/// A file that is open on a server.
pub(crate) trait Link: Send + Sync {
    /// Asks for `ranges`, which ascend and lie within the file, and delivers their bytes in that order. It may leave out the
    /// last ones. It may leave out all if it clears `takes_many`, on learning that the server wants one range at a time.
    fn read(
        &self,
        ranges: &[Range<u64>],
        takes_many: &AtomicBool,
        deliver: &mut dyn FnMut(Vec<u8>),
    ) -> Result<()>;
}

pub(crate) struct Opened {
    pub link: Arc<dyn Link>,
    pub stamp: Stamp,
    pub head: Vec<u8>,
}

/// What a server says about a file besides its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marks {
    /// Tells the copies of a file apart, which are the same though their times differ.
    copy: u64,
    /// Changes when that copy is written.
    time: u64,
}

impl Marks {
    pub fn new(copy: impl Hash, time: impl Hash) -> Self {
        Self { copy: hash(copy), time: hash(time) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub size: u64,
    pub marks: Marks,
}

impl Stamp {
    pub fn contradicts(&self, other: &Self) -> bool {
        let is_same_copy = self.marks.copy == other.marks.copy;
        self.size != other.size || (is_same_copy && self.marks.time != other.marks.time)
    }
}

/// The state in which a file was found. It means something only within one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    stamp: Stamp,
    head: u64,
}

impl Version {
    pub(crate) fn of(opened: &Opened) -> Self {
        Self { stamp: opened.stamp, head: hash(&opened.head) }
    }

    pub(crate) fn contradicts(&self, other: &Self) -> bool {
        self.stamp.contradicts(&other.stamp) || self.head != other.head
    }

    /// The file's size in bytes.
    pub fn size(&self) -> u64 {
        self.stamp.size
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

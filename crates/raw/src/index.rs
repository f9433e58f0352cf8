//! One pass over a file's headers, for jobs that share the file out.

use std::num::NonZeroU64;

use crc_fast::{CrcAlgorithm, Digest};

use crate::error::Result;
use crate::file::EventFile;
use crate::{Bookmark, Error, Format, Input, Options};

/// The header of an event in an FRD or streamer file, with the checksum of the event, lies within so many bytes.
const HEADER_BYTES: u64 = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Index {
    pub events: u64,
    /// For each stretch of events, a place at its start or shortly before. A ROOT file needs none.
    pub bookmarks: Vec<Bookmark>,
    /// In an FRD or streamer file, a checksum of all events' headers, and so of the checksums of the events.
    pub checksum: u64,
}

impl Index {
    /// Walks through the headers, and marks each `stretch` of events. `raw_label` is as in [`Options`].
    pub fn of(input: &Input, raw_label: Option<&str>, stretch: NonZeroU64) -> Result<Self, Error> {
        let options = Options { raw_label: raw_label.map(String::from), ..Options::default() };
        let mut file = EventFile::open(input, &options).map_err(|problem| problem.in_file(&input.path))?;
        if input.format == Format::Root {
            file.advance_to(u64::MAX).map_err(|problem| file.error(problem))?;
            return Ok(Self { events: file.entry(), ..Self::default() });
        }
        walk(&mut file, stretch).map_err(|problem| file.error(file.storage().blame(problem)))
    }
}

fn walk(file: &mut EventFile, stretch: NonZeroU64) -> Result<Index> {
    let mut bookmarks = Vec::new();
    let mut headers = Digest::new(CrcAlgorithm::Crc64Nvme);
    while let Some(event) = file.next()? {
        let bytes = event.located.bytes.expect("a record is in one piece");
        if event.entry % stretch == 0 {
            bookmarks.push(Bookmark { entry: event.entry, place: bytes.start });
        }
        headers.update(&event.storage.read(bytes.start, HEADER_BYTES.min(bytes.end - bytes.start) as usize)?);
    }
    file.storage().finish()?;
    Ok(Index { events: file.entry(), bookmarks, checksum: headers.finalize() })
}

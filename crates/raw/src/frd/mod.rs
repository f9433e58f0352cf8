//! The DAQ's FRD ("FED raw data") files: an optional file header, then events that are each a short header and the
//! FEDs' fragments back to back.

mod excerpt;
mod header;
pub(crate) mod note;
mod writer;

use std::ops::RangeInclusive;
use std::path::Path;

use hitforge_kernels::fed::{Header, Subdetector, Trailer};

pub use self::excerpt::Excerpt;
use self::header::{EventHeader, FileHeader};
pub use self::writer::FrdWriter;
use crate::batch::PendingEvent;
use crate::checksum::Checksum;
use crate::error::{Result, malformed};
use crate::handle::{Located, Payload};
use crate::records::{Framing, HEAD_BYTES, little_endian};
use crate::storage::Storage;
use crate::{EventId, limits, trigger};

/// Whether a file that begins with `head` is an FRD file.
pub(crate) fn recognise(head: &[u8]) -> bool {
    head.starts_with(FileHeader::SIGNATURE) || EventHeader::version(head).is_some()
}

/// Whether a file is one that [`FrdWriter::for_extraction`] began.
pub fn is_extraction(path: &Path) -> bool {
    let head = Storage::open(path).and_then(|storage| storage.read_up_to(0, HEAD_BYTES)).unwrap_or_default();
    FileHeader::parse(&head).is_some_and(|header| header.data_type == FileHeader::EXTRACTED)
}

#[derive(Default)]
pub(crate) struct Frd {
    file_header: Option<u16>,
    version: Option<u16>,
    /// The size that the file headers call for. Files joined with `cat` have several.
    promised: u64,
}

impl Framing for Frd {
    /// The versions.
    const FIRST_BYTES: RangeInclusive<u8> = 3..=6;

    fn record(&mut self, storage: &Storage, offset: u64) -> Result<(u64, Option<Located>)> {
        let head = storage.read_up_to(offset, HEAD_BYTES)?;
        if let Some(header) = FileHeader::parse(&head) {
            storage.require(offset, header.length)?;
            if offset < self.promised {
                let missing = std::mem::take(&mut self.promised) - offset;
                return Err(malformed!("{missing} bytes are missing before this file header"));
            }
            self.file_header = Some(header.version);
            self.promised = offset.saturating_add(header.file_size);
            return Ok((header.length, None));
        }
        let Some(header) = EventHeader::parse(&head) else {
            let shortest = EventHeader::length(EventHeader::version(&head).unwrap_or(6));
            storage.require(offset, shortest)?;
            return Err(malformed!("this is no FRD event header (versions 3 to 6) or file header (1 or 2)"));
        };
        let size = limits::check("an event", header.size.into(), limits::EVENT_BYTES)?;
        let start = offset + EventHeader::length(header.version);
        let end = start + u64::from(header.size) + u64::from(header.padding);
        storage.require(offset, end - offset)?;
        self.version = Some(header.version);
        let located = Located {
            id: header.id,
            size: size as u64,
            bytes: Some(offset..end),
            payload: Box::new(Fragments { start, size, checksum: header.checksum, is_verified: true }),
        };
        Ok((end - offset, Some(located)))
    }

    fn starts_event(storage: &Storage, offset: u64, head: &[u8]) -> bool {
        let Some(header) = EventHeader::parse(head) else { return false };
        let (length, size) = (EventHeader::length(header.version), u64::from(header.size));
        let mut last = [0; 8];
        (16..=limits::EVENT_BYTES).contains(&size)
            && little_endian::<8>(head, length as usize).is_some_and(|word| Header(word).is_marked())
            && storage.read_into(offset + length + size - 8, &mut last).is_ok()
            && Trailer(u64::from_le_bytes(last)).is_marked()
    }

    fn end(&mut self, storage: &Storage) -> Result<()> {
        storage.require(0, std::mem::take(&mut self.promised))
    }

    fn describe(&self) -> String {
        let version = self.version.map(|version| format!(" version {version}")).unwrap_or_default();
        match self.file_header {
            Some(header) => format!("FRD{version}, file header version {header}"),
            None => format!("FRD{version}, no file header"),
        }
    }
}

/// An event's fragments, which are read straight into the batch.
#[derive(Clone, Copy)]
struct Fragments {
    start: u64,
    size: usize,
    checksum: Checksum,
    is_verified: bool,
}

impl Fragments {
    /// The word with this index among the fragments.
    fn word(&self, storage: &Storage, index: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        storage.read_into(self.start + 8 * index as u64, &mut bytes).ok()?;
        Some(u64::from_le_bytes(bytes))
    }

    /// The index of the TCDS fragment's first word. Only the first fragment can be found without the trailers of all
    /// that follow it.
    fn find_tcds(&self, storage: &Storage) -> Option<usize> {
        let is_tcds = |header: Header| header.is_marked() && header.fed().subdetector() == Subdetector::Tcds;
        let mut end = self.size / 8;
        if end > trigger::TCDS_WORDS_READ && is_tcds(Header(self.word(storage, 0)?)) {
            return Some(0);
        }
        loop {
            let trailer = Trailer(self.word(storage, end.checked_sub(1)?)?);
            let length = trailer.length() as usize;
            let start = end.checked_sub(length).filter(|_| trailer.is_marked() && length >= 2)?;
            if length > trigger::TCDS_WORDS_READ && is_tcds(Header(self.word(storage, start)?)) {
                return Some(start);
            }
            end = start;
        }
    }
}

impl Payload for Fragments {
    /// The DAQ puts the 24-bit Level-1 id in the header, which wraps and restarts. The event number is the TCDS record's.
    /// A record that an extraction added may have no more than that id.
    fn identify(&self, storage: &Storage, id: &mut EventId) -> Option<u32> {
        let tcds = self.find_tcds(storage);
        let word = |index| self.word(storage, tcds? + index);
        let number = word(trigger::TCDS_EVENT).filter(|&number| number != 0);
        id.event = number.unwrap_or(id.event);
        let (Checksum::Adler32(checksum) | Checksum::Crc32c(checksum)) = self.checksum;
        (number.is_none() || word(note::IN_TCDS) == Some(note::SIGNATURE)).then_some(checksum)
    }

    fn as_stored(&self) -> Option<(u64, Box<dyn Payload>)> {
        Some((self.start, Box::new(Self { is_verified: false, ..*self })))
    }

    fn load(&self, storage: &Storage, event: &mut PendingEvent<'_>, id: &mut EventId) -> Result<()> {
        let bytes = event.reserve(self.size);
        storage.read_into(self.start, bytes)?;
        if self.is_verified {
            self.checksum.verify(bytes)?;
        }
        event.split_chain(self.size);
        // A broken chain may have hidden the record from `identify`.
        id.event = trigger::tcds_number(event.feds()).unwrap_or(id.event);
        event.follow_note(id);
        Ok(())
    }
}

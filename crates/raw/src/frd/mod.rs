//! The DAQ's FRD ("FED raw data") files: an optional file header, then events that are each a short header and the
//! FEDs' fragments back to back.

mod header;
mod writer;

use std::ops::RangeInclusive;

use hitforge_kernels::fed::{Header, Trailer};

use self::header::{EventHeader, FileHeader};
pub use self::writer::FrdWriter;
use crate::batch::PendingEvent;
use crate::checksum::Checksum;
use crate::error::{Problem, Result};
use crate::handle::{Located, Payload};
use crate::records::{Framing, HEAD_BYTES, little_endian};
use crate::storage::Storage;
use crate::{EventId, limits};

/// Whether a file that begins with `head` is an FRD file.
pub(crate) fn recognise(head: &[u8]) -> bool {
    head.starts_with(FileHeader::SIGNATURE) || EventHeader::version(head).is_some()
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
                return Err(Problem::malformed(format!(
                    "{missing} bytes are missing before this file header"
                )));
            }
            self.file_header = Some(header.version);
            self.promised = offset.saturating_add(header.file_size);
            return Ok((header.length, None));
        }
        let Some(header) = EventHeader::parse(&head) else {
            let shortest = EventHeader::length(EventHeader::version(&head).unwrap_or(6));
            storage.require(offset, shortest)?;
            return Err(Problem::malformed(
                "this is no FRD event header (versions 3 to 6) or file header (1 or 2)",
            ));
        };
        let size = limits::check("an event", header.size.into(), limits::EVENT_BYTES)?;
        let start = offset + EventHeader::length(header.version);
        let end = start + u64::from(header.size) + u64::from(header.padding);
        storage.require(offset, end - offset)?;
        self.version = Some(header.version);
        let located = Located {
            id: header.id,
            short_number: header.version != 4,
            size: size as u64,
            bytes: Some(offset..end),
            payload: Box::new(Fragments { start, size, checksum: header.checksum }),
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
struct Fragments {
    start: u64,
    size: usize,
    checksum: Checksum,
}

impl Payload for Fragments {
    fn load(&self, storage: &Storage, event: &mut PendingEvent<'_>, _: &mut EventId) -> Result<()> {
        let bytes = event.reserve(self.size);
        storage.read_into(self.start, bytes)?;
        self.checksum.verify(bytes)?;
        event.split_chain(self.size);
        Ok(())
    }
}

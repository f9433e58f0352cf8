//! The headers of FRD files and events, as in CMSSW's `FRDFileHeader.h` and `FRDEventMessage.h`, and as
//! `EventFilter/Utilities/src/DAQSourceModelsFRD.cc` (cms-sw/cmssw 0cc3d0206c52) reads them. All numbers are little-endian.

use crate::EventId;
use crate::checksum::Checksum;
use crate::records::little_endian;

/// The flag of version 6 that marks a simulation, `FRDEVENT_MASK_ISGENDATA`, in the header's first word.
const SIMULATED: u32 = 1 << 16;

/// What stands before each event's fragments.
///
/// | Version | 32-bit fields |
/// |---|---|
/// | 3 | version, run, lumi, event, size, padding, Adler-32 |
/// | 4 | version, run, lumi, event (low), event (high), size, padding, Adler-32 |
/// | 5, 6 | version (in 6, flags in the upper half), run, lumi, event, size, CRC-32C |
#[derive(Clone, Copy, Debug)]
pub(super) struct EventHeader {
    pub version: u16,
    pub id: EventId,
    /// The bytes of the fragments.
    pub size: u32,
    /// The unused bytes after the fragments.
    pub padding: u32,
    pub checksum: Checksum,
}

impl EventHeader {
    /// The version that `bytes` begin with, if it is one of 3 to 6.
    pub fn version(bytes: &[u8]) -> Option<u16> {
        match little_endian::<4>(bytes, 0)? {
            version @ 3..=5 => Some(version as u16),
            word => (word as u16 == 6).then_some(6),
        }
    }

    pub fn length(version: u16) -> u64 {
        match version {
            3 => 28,
            4 => 32,
            _ => 24,
        }
    }

    /// The header that `bytes` begin with, if its version is known and they hold all of it.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let version = Self::version(bytes)?;
        let mut fields = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let flags = fields.next()?;
        let mut id = EventId::new(fields.next()?, fields.next()?, fields.next()?.into());
        id.is_real &= flags & SIMULATED == 0;
        id.trigger_type = 0;
        if version == 4 {
            id.event |= u64::from(fields.next()?) << 32;
        }
        let size = fields.next()?;
        let (padding, checksum) = match version {
            3 | 4 => (fields.next()?, Checksum::Adler32(fields.next()?)),
            _ => (0, Checksum::Crc32c(fields.next()?)),
        };
        Some(Self { version, id, size, padding, checksum })
    }

    /// The header of an event in version 6.
    pub fn write(id: EventId, size: u32, crc: u32) -> Vec<u8> {
        let flags = if id.is_real { 0 } else { SIMULATED };
        [6 | flags, id.run, id.lumi, id.event as u32, size, crc].map(u32::to_le_bytes).concat()
    }
}

/// What the DAQ has put before a file's events since 2019.
///
/// | Signature | Fields, with their bytes |
/// |---|---|
/// | `RAW_0001` | header size 2, events 2, lumi 4, file size 8 |
/// | `RAW_0002` | header size 2, data type 2, events 4, run 4, lumi 4, file size 8 |
#[derive(Clone, Copy, Debug)]
pub(super) struct FileHeader {
    pub version: u16,
    pub length: u64,
    pub data_type: u16,
    /// The size of the whole file, or 0 if its writer did not finish.
    pub file_size: u64,
}

impl FileHeader {
    pub const SIGNATURE: &[u8] = b"RAW_";
    pub const LENGTH: u16 = 32;
    /// The data type by which an extraction is told from a file that cannot be made again. CMSSW's sources pass over it
    /// (`EventFilter/Utilities/src/DAQSource.cc`, cms-sw/cmssw 05bfe1a3ff1c).
    pub const EXTRACTED: u16 = u16::from_le_bytes(*b"hf");

    /// The header that `bytes` begin with, if its version is known and they hold all of it.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (version, file_size_at) = match bytes.strip_prefix(Self::SIGNATURE)?.get(..4)? {
            b"0001" => (1, 16),
            b"0002" => (2, 24),
            _ => return None,
        };
        let (length, file_size) = (little_endian::<2>(bytes, 8)?, little_endian::<8>(bytes, file_size_at)?);
        let data_type = if version == 1 { 0 } else { little_endian::<2>(bytes, 10)? as u16 };
        (length >= file_size_at as u64 + 8).then_some(Self { version, length, data_type, file_size })
    }

    /// The header, in version 2, of a file whose first event is `first`.
    pub fn write(data_type: u16, first: EventId, events: u32, file_size: u64) -> Vec<u8> {
        let sizes = [Self::LENGTH, data_type].map(u16::to_le_bytes);
        let counts = [events, first.run, first.lumi].map(u32::to_le_bytes);
        [Self::SIGNATURE, b"0002", sizes.as_flattened(), counts.as_flattened(), &file_size.to_le_bytes()]
            .concat()
    }
}

//! Writes FRD files.

use std::io::{self, BufWriter, Seek, Write};

use crc_fast::{CrcAlgorithm, Digest};
use hitforge_kernels::fed::{Header, Subdetector};

use super::Excerpt;
use super::header::{EventHeader, FileHeader};
use crate::batch::majority;
use crate::{EventId, limits, trigger};

/// Writes events in FRD version 6, under a file header that lets a reader notice a missing tail.
#[derive(Debug)]
pub struct FrdWriter<W: Write + Seek> {
    output: BufWriter<W>,
    data_type: u16,
    first: Option<EventId>,
    events: u32,
    size: u64,
}

impl<W: Write + Seek> FrdWriter<W> {
    /// Starts a file in `output`, which must be empty.
    pub fn new(output: W) -> io::Result<Self> {
        Self::start(output, 0)
    }

    /// Starts a file that is [known](crate::is_extraction) for an extraction.
    pub fn for_extraction(output: W) -> io::Result<Self> {
        Self::start(output, FileHeader::EXTRACTED)
    }

    fn start(output: W, data_type: u16) -> io::Result<Self> {
        let mut output = BufWriter::with_capacity(1 << 20, output);
        output.write_all(&FileHeader::write(data_type, EventId::default(), 0, 0))?;
        Ok(Self { output, data_type, first: None, events: 0, size: FileHeader::LENGTH.into() })
    }

    /// Appends an event made of `fragments`, each with its FED header and trailer.
    ///
    /// An FRD header has no room for a time, a bunch crossing, a trigger type or an event number above 32 bits. If `id`
    /// has any of them and no fragment is from the TCDS, a TCDS fragment is added to hold them.
    pub fn write_event(
        &mut self,
        id: EventId,
        fragments: impl IntoIterator<Item = impl AsRef<[u64]>>,
    ) -> io::Result<()> {
        let owned: Vec<_> = fragments.into_iter().collect();
        let mut fragments: Vec<&[u64]> = owned.iter().map(AsRef::as_ref).collect();
        let is_tcds = |words: &&[u64]| {
            words.first().is_some_and(|&w| Header(w).fed().subdetector() == Subdetector::Tcds)
        };
        let l1_ids = fragments.iter().filter_map(|words| words.first()).map(|&word| Header(word).l1_id());
        let tcds = trigger::tcds_fragment(id, majority(l1_ids, 1).unwrap_or(id.event as u32), &[]);
        let fits_header = id.time.is_none()
            && id.bunch_crossing == 0
            && id.trigger_type <= Header::PHYSICS
            && u32::try_from(id.event).is_ok();
        if !fits_header && !fragments.iter().any(is_tcds) {
            fragments.push(&tcds);
        }
        self.size += encode(id, &fragments, &mut self.output)?;
        self.first.get_or_insert(id);
        self.events = self.events.saturating_add(1);
        Ok(())
    }

    /// Appends events that are ready.
    pub fn write_excerpt(&mut self, excerpt: &Excerpt) -> io::Result<()> {
        self.output.write_all(&excerpt.bytes)?;
        self.size += excerpt.bytes.len() as u64;
        self.first = self.first.or(excerpt.first);
        self.events = self.events.saturating_add(excerpt.events);
        Ok(())
    }

    /// The bytes of the file so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Completes the file header, and gives the output back with everything written to it.
    pub fn finish(mut self) -> io::Result<W> {
        self.output.rewind()?;
        self.output.write_all(&FileHeader::write(
            self.data_type,
            self.first.unwrap_or_default(),
            self.events,
            self.size,
        ))?;
        Ok(self.output.into_inner()?)
    }
}

/// Writes an event with its header, and gives the number of bytes.
pub(super) fn encode(id: EventId, fragments: &[&[u64]], output: &mut impl Write) -> io::Result<u64> {
    let size: u64 = fragments.iter().map(|&words| size_of_val(words) as u64).sum();
    limits::check("an event", size, limits::EVENT_BYTES)
        .map_err(|problem| io::Error::other(problem.cause))?;
    let mut crc = Digest::new(CrcAlgorithm::Crc32Iscsi);
    fragments.iter().for_each(|words| crc.update(bytemuck::cast_slice(words)));
    let header = EventHeader::write(id, size as u32, crc.finalize() as u32);
    output.write_all(&header)?;
    fragments.iter().try_for_each(|words| output.write_all(bytemuck::cast_slice(words)))?;
    Ok(header.len() as u64 + size)
}

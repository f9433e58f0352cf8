//! The files of HCAL's local runs and test stands: a tree `CMSRAW` with a `CDFChunk` branch for each FED, and a
//! `CDFEventInfo` branch. They have no luminosity blocks and no time. CMSSW reads them with
//! `IORawData/HcalTBInputService/plugins/HcalTBSource.cc` (francescobrivio/BeamSpot f3c87114ec86).

use std::ops::Range;

use hitforge_kernels::fed::Header;

use crate::batch::PendingEvent;
use crate::error::{Cause, Result, unsupported};
use crate::handle::{Located, Payload};
use crate::opened::Opened;
use crate::root::{Branch, Column, Entries, Entry, Layout, RootFile, Tree};
use crate::storage::Storage;
use crate::{EventId, limits};

pub(crate) const TREE: &str = "CMSRAW";

struct HcalLocal {
    /// The run number, event number and bunch crossing.
    info: [Column; 3],
    chunks: Vec<Column>,
    event_size: u64,
    /// 1 if the file numbers its events from 0, which CMSSW does not allow and corrects in this way.
    event_offset: u64,
}

pub(crate) fn open(file: &RootFile, tree: &Tree) -> Result<Opened> {
    fn member<'a>(branch: &'a Branch, name: &str) -> Result<&'a Branch> {
        let unsplit = || unsupported!("the branch {} has no branch {name} below it", branch.name);
        branch.member(name).ok_or_else(unsplit)
    }
    let of_class = |class| tree.branches.iter().filter(move |branch| branch.class == class);
    let chunks: Vec<_> = of_class("CDFChunk").map(|chunk| member(chunk, "fChunk")).collect::<Result<_>>()?;
    if chunks.is_empty() {
        return Err(
            Cause::NoRaw(format!("there is no RAW data: its {TREE} tree has no CDFChunk branch")).into()
        );
    }
    let info = of_class("CDFEventInfo").next();
    let info = info.ok_or_else(|| unsupported!("it has no CDFEventInfo branch to number its events"))?;
    let column = |name| member(info, name).map(Column::new);
    let mut layout = HcalLocal {
        info: [column("fRunNumber")?, column("fEventNumber")?, column("fBunchNumber")?],
        event_size: chunks.iter().fold(0, |sum, chunk| chunk.entry_size.saturating_add(sum)),
        chunks: chunks.into_iter().map(Column::new).collect(),
        event_offset: 0,
    };
    layout.event_offset = layout.locate(&file.storage, 0).is_ok_and(|first| first.id.event == 0).into();
    let description = format!("HCAL local run, {}", file.release());
    let events = Entries { layout, storage: file.storage.clone(), description, count: tree.entries, next: 0 };
    Ok(Opened { events: Box::new(events), products: Vec::new() })
}

impl Layout for HcalLocal {
    fn locate(&mut self, storage: &Storage, entry: u64) -> Result<Located> {
        let [run, event, crossing] = &mut self.info;
        let run = run.entry(entry)?.decode(storage, |cursor| Ok(cursor.u32()?))?;
        let event = event.entry(entry)?.decode(storage, |cursor| Ok(cursor.u64()?))?;
        let crossing = crossing.entry(entry)?.decode(storage, |cursor| Ok(cursor.u32()?))?;
        let id = EventId {
            bunch_crossing: crossing.try_into().unwrap_or(0),
            is_real: true,
            trigger_type: 0,
            ..EventId::new(run.max(1), 1, event.saturating_add(self.event_offset))
        };
        let chunks = self.chunks.iter_mut().map(|chunk| chunk.entry(entry)).collect::<Result<_>>()?;
        Ok(Located { id, size: self.event_size, bytes: None, payload: Box::new(Chunks(chunks)) })
    }

    fn resume_after(&self, entry: u64) -> Option<u64> {
        self.info.iter().filter_map(|column| column.basket_end(entry)).min()
    }
}

/// Each is a byte that is 0 for a null pointer, then the fragment's words in big-endian order.
struct Chunks(Vec<Entry>);

impl Payload for Chunks {
    fn baskets(&self) -> Vec<Range<u64>> {
        self.0.iter().filter_map(Entry::basket_bytes).collect()
    }

    fn load(&self, storage: &Storage, event: &mut PendingEvent<'_>, _: &mut EventId) -> Result<()> {
        let mut size = 0;
        for chunk in &self.0 {
            chunk.decode(storage, |cursor| {
                cursor.skip(1)?;
                let mut bytes = cursor.bytes(cursor.remaining())?.to_vec();
                size += bytes.len() as u64;
                limits::check("an event", size, limits::EVENT_BYTES)?;
                bytes.chunks_exact_mut(8).for_each(<[u8]>::reverse);
                let header = Header(bytes.first_chunk().map_or(0, |&word| u64::from_le_bytes(word)));
                event.push_fed(header.source_id().into(), &bytes);
                Ok(())
            })?;
        }
        Ok(())
    }
}

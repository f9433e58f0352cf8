//! Some FEDs of some events, untouched, as the events of an FRD file.
//!
//! CMSSW's sources follow the chain of trailers with no check of their markers, and take an event's number, time and
//! trigger type from its TCDS record (`EventFilter/Utilities/src/FedRawDataInputSource.cc`, cms-sw/cmssw 0089ae1bc70f).
//! So an event without that record is given one, and a fragment that would break the chain goes into a [`Note`].

use std::io;

use hitforge_kernels::fed::{Header, Subdetector, check_framing};

use super::header::EventHeader;
use super::note::{self, Note};
use super::writer::encode;
use crate::{Batch, EventId, Feds, trigger};

/// Events in the form that a file has them in. Any thread may make one, for an [`FrdWriter`](super::FrdWriter) to append.
#[derive(Debug, Default)]
pub struct Excerpt {
    pub(super) bytes: Vec<u8>,
    pub(super) first: Option<EventId>,
    pub events: u32,
    /// The FEDs of the input that it has, the trigger's included.
    pub feds: Feds,
    /// The fragments with a wrong header or trailer, which only hitforge finds again.
    pub unframed: u64,
    /// The bytes that were left out, since they belong to no fragment.
    pub stray_bytes: u64,
}

impl Excerpt {
    /// The events of a batch, with the `chosen` FEDs and those of the trigger.
    pub fn of(batch: &Batch, chosen: &Feds) -> io::Result<Self> {
        let mut excerpt = Self { first: batch.events().first().copied(), ..Self::default() };
        let kept = batch.fragments().iter().filter(|fragment| chosen.contains(fragment.fed));
        let words: usize = kept.map(|fragment| fragment.len as usize).sum();
        excerpt.bytes.reserve(8 * (words + 2 * trigger::TCDS_WORDS * batch.len()));
        for (event, id) in batch.events().iter().enumerate() {
            excerpt
                .add(batch, event, chosen)
                .map_err(|cause| io::Error::other(format!("event {id}: {cause}")))?;
        }
        Ok(excerpt)
    }

    fn add(&mut self, batch: &Batch, event: usize, chosen: &Feds) -> io::Result<()> {
        let id = batch.events()[event];
        let all = batch.event_fragments(event).iter().map(|own| (own.fed, own.words(batch.words())));
        let original = all.filter(|&(fed, words)| Note::of(fed, words).is_none());
        let kept =
            original.filter(|&(fed, words)| chosen.contains(fed) || trigger::tells_of_event(fed, words));
        let (mut framed, unframed): (Vec<_>, Vec<_>) =
            kept.partition(|&(fed, words)| check_framing(fed, words).is_ok());
        let mut damage = batch.damage().to_vec();
        damage.retain(|own| {
            own.event as usize == event && own.fed.is_none_or(|fed| chosen.contains(fed.get()))
        });

        self.events += 1;
        self.feds.extend(framed.iter().chain(&unframed).map(|&(fed, _)| fed));
        self.unframed += unframed.len() as u64;
        self.stray_bytes += damage.iter().map(|own| u64::from(own.bytes)).sum::<u64>();

        let reference = batch.reference(event);
        let note = note::write(id, reference, &unframed, &damage);
        let l1_id = reference.and_then(|own| own.l1_id).unwrap_or(id.event as u32);
        let has_tcds =
            framed.iter().chain(&unframed).any(|&(fed, _)| Subdetector::of(fed) == Subdetector::Tcds);
        let added = if !has_tcds {
            Some(trigger::tcds_fragment(id, l1_id, &note))
        } else if !unframed.is_empty() || !damage.is_empty() || as_read(id, &framed) != id {
            Some(note::fragment(&note, l1_id))
        } else {
            None
        };
        if let Some(words) = &added {
            let fed = Header(words[0]).source_id();
            let too_long =
                |_| io::Error::other("its broken fragments pass the limit of 128 MiB; leave them out");
            check_framing(fed, words).map_err(too_long)?;
            framed.insert(framed.partition_point(|&(other, _)| other < fed), (fed, words));
        }
        let fragments: Vec<_> = framed.into_iter().map(|(_, words)| words).collect();
        encode(id, &fragments, &mut self.bytes).map(drop)
    }
}

/// What a reader makes of an event that has no note.
fn as_read(id: EventId, feds: &[(u16, &[u64])]) -> EventId {
    let mut read = EventHeader::parse(&EventHeader::write(id, 0, 0)).expect("the header is whole").id;
    read.event = trigger::tcds_number(feds.iter().copied()).unwrap_or(read.event);
    trigger::complete(&mut read, feds.iter().copied());
    read
}

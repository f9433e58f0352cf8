//! Finds the FEDs whose data belong to another trigger than their event's.
//!
//! Each header has the FED's own count of Level-1 accepts, and of bunch crossings within the orbit.

use std::ops::RangeInclusive;

use hitforge_kernels::clock::CROSSINGS_PER_ORBIT;
use hitforge_kernels::fault::{DaqKind, Fault};
use hitforge_kernels::fed::{Fragment, Header, Subdetector};

use super::Batch;
use crate::frd::note::Note;
use crate::{EventId, trigger};

/// The FEDs that count crossings from one origin. HCAL's uTCA crates had their own while they were commissioned.
const SYSTEMS: [RangeInclusive<u16>; 4] = [50..=489, 600..=670, 700..=731, 1100..=1199];

/// What the headers of an event's FEDs are compared with. A number is unknown if no trigger and no majority gives it.
#[derive(Clone, Copy)]
pub(crate) struct Reference {
    pub l1_id: Option<u32>,
    pub crossing: Option<u32>,
}

impl Batch {
    /// That of the event with this index, unless its FEDs are not compared.
    pub(crate) fn reference(&self, event: usize) -> Option<Reference> {
        Event { id: self.events[event], words: self.words() }.reference(self.event_fragments(event))
    }

    /// Sets [`Fragment::OUT_OF_SYNC`] on each fragment of `subdetectors` whose Level-1 id or crossing is not the event's.
    ///
    /// Those are the trigger FED's or, without one, those of most FEDs of the calorimeters and strips. CMSSW's packers each
    /// write their own crossing, so a simulation is judged only by its Level-1 ids, and only if it has a TCDS record.
    pub fn check_sync(&mut self, subdetectors: &[Subdetector]) {
        let words = &self.buffer[..self.used];
        for fragments in self.fragments.chunk_by_mut(|a, b| a.event == b.event) {
            let id = self.events[fragments[0].event as usize];
            let event = Event { id, words };
            let Some(Reference { l1_id, crossing: event_crossing }) = event.reference(fragments) else {
                continue;
            };
            for system in
                SYSTEMS.chunks(1).filter(|own| subdetectors.contains(&Subdetector::of(*own[0].start())))
            {
                // A whole system may count from another origin, as the muon chambers of Run 1 did.
                let own_crossing = majority(event.headers(fragments, system).map(crossing), 2);
                for fragment in fragments.iter_mut().filter(|own| system[0].contains(&own.fed)) {
                    let Some(header) = event.header(*fragment) else { continue };
                    let is_on_time = [event_crossing, own_crossing].contains(&Some(crossing(header)));
                    if Some(header.l1_id()) != l1_id || (id.is_real && !is_on_time) {
                        fragment.flags |= Fragment::OUT_OF_SYNC;
                    }
                }
            }
        }
    }

    /// A fault for each fragment that [`check_sync`](Self::check_sync) has flagged.
    pub fn sync_faults(&self) -> impl Iterator<Item = Fault> {
        let flagged = self.fragments.iter().filter(|fragment| fragment.is_out_of_sync());
        flagged.map(|fragment| Fault::new(DaqKind::OutOfSync, fragment.event, fragment.fed))
    }
}

struct Event<'a> {
    id: EventId,
    words: &'a [u64],
}

impl Event<'_> {
    /// An extracted event keeps that of the whole event.
    fn reference(&self, fragments: &[Fragment]) -> Option<Reference> {
        if let Some(note) = fragments.iter().find_map(|own| Note::of(own.fed, own.words(self.words))) {
            return note.reference();
        }
        let trigger = self.trigger(fragments);
        let of_event = |field: fn(Header) -> u32| {
            trigger.map(field).or_else(|| majority(self.headers(fragments, &SYSTEMS).map(field), 1))
        };
        (trigger.is_some() || self.id.is_real)
            .then(|| Reference { l1_id: of_event(Header::l1_id), crossing: of_event(crossing) })
    }

    /// Whether a header has the event's number as its Level-1 id, which is what CMSSW's packers write.
    fn has_own_number(&self, header: Header) -> bool {
        header == header.with_l1_id(self.id.event as u32)
    }

    /// The trigger's header. That of FED 812 may be from an emulation (`L1GTEvmDigiToRaw.cc`).
    fn trigger(&self, fragments: &[Fragment]) -> Option<Header> {
        let header = trigger::header(fragments.iter().map(|own| (own.fed, own.words(self.words))))?;
        let is_tcds = header.fed().subdetector() == Subdetector::Tcds;
        (is_tcds || (self.id.is_real && !self.has_own_number(header))).then_some(header)
    }

    /// A fragment's header, if it tells anything. One that is broken is for its unpacker to report. Heavy-ion data had
    /// their strips packed again, before cms-sw/cmssw #12674 with the event's number and no crossing (`SiStripDigiToRaw.cc`,
    /// francescobrivio/BeamSpot 55ed5498ff47).
    fn header(&self, fragment: Fragment) -> Option<Header> {
        let header = Header(self.words[fragment.start as usize]);
        let is_repacked = Subdetector::of(fragment.fed) == Subdetector::Strip
            && header.bunch_crossing() == 0
            && self.has_own_number(header);
        (header.is_marked() && !is_repacked).then_some(header)
    }

    fn headers(
        &self,
        fragments: &[Fragment],
        of: &[RangeInclusive<u16>],
    ) -> impl Iterator<Item = Header> + Clone {
        let own = fragments.iter().filter(|fragment| of.iter().any(|feds| feds.contains(&fragment.fed)));
        own.filter_map(|&fragment| self.header(fragment))
    }
}

/// The last crossing of an orbit is 0 to some systems.
fn crossing(header: Header) -> u32 {
    (header.bunch_crossing() % CROSSINGS_PER_ORBIT).into()
}

/// The value that more than half have, and at least `least`, by the vote of Boyer and Moore.
pub(crate) fn majority(values: impl Iterator<Item = u32> + Clone, least: usize) -> Option<u32> {
    let vote = |(leader, lead): (u32, usize), value| match lead {
        0 => (value, 1),
        _ if value == leader => (leader, lead + 1),
        _ => (leader, lead - 1),
    };
    let (leader, _) = values.clone().fold((0, 0), vote);
    let (votes, all) =
        values.fold((0, 0), |(votes, all), value| (votes + usize::from(value == leader), all + 1));
    (2 * votes > all && votes >= least).then_some(leader)
}

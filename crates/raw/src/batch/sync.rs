//! Finds the FEDs whose data belong to another trigger than their event's.
//!
//! Each header has the FED's own count of Level-1 accepts, and of bunch crossings within the orbit.

use hitforge_kernels::clock::CROSSINGS_PER_ORBIT;
use hitforge_kernels::fed::{Fragment, Header, Subdetector};

use super::Batch;
use crate::trigger;

const DETECTORS: [Subdetector; 3] = [Subdetector::Ecal, Subdetector::Hcal, Subdetector::Strip];

impl Batch {
    /// Sets [`Fragment::OUT_OF_SYNC`] on each fragment of `subdetectors` whose Level-1 id or crossing is not the event's.
    ///
    /// Those are the trigger FED's or, without one, those of most FEDs of the calorimeters and strips. CMSSW's packers each
    /// write their own crossing, so a simulation is judged only by its Level-1 ids, and only if it has a TCDS record.
    pub fn check_sync(&mut self, subdetectors: &[Subdetector]) {
        let words = &self.buffer[..self.used];
        for event in self.fragments.chunk_by_mut(|a, b| a.event == b.event) {
            let is_real = !event[0].is_simulated();
            let trigger = trigger::header(event.iter().map(|own| (own.fed, own.words(words))));
            let trigger = trigger.filter(|header| is_real || header.fed().subdetector() == Subdetector::Tcds);
            if trigger.is_none() && !is_real {
                continue;
            }
            let of_event = |field: fn(Header) -> u32| {
                trigger.map(field).or_else(|| majority(headers(event, words, &DETECTORS).map(field), 1))
            };
            let l1_id = of_event(Header::l1_id);
            let event_crossing = of_event(crossing);
            for &subdetector in subdetectors {
                // A whole system may count its crossings from another origin, as the muon chambers of Run 1 did.
                let own_crossing = majority(headers(event, words, &[subdetector]).map(crossing), 2);
                for fragment in event.iter_mut().filter(|own| Subdetector::of(own.fed) == subdetector) {
                    let Some(header) = header(*fragment, words) else { continue };
                    let is_on_time = [event_crossing, own_crossing].contains(&Some(crossing(header)));
                    if Some(header.l1_id()) != l1_id || (is_real && !is_on_time) {
                        fragment.flags |= Fragment::OUT_OF_SYNC;
                    }
                }
            }
        }
    }
}

/// A fragment's header. One that is broken is for its unpacker to report.
fn header(fragment: Fragment, words: &[u64]) -> Option<Header> {
    Some(Header(words[fragment.start as usize])).filter(|header| header.is_marked())
}

fn headers(event: &[Fragment], words: &[u64], of: &[Subdetector]) -> impl Iterator<Item = Header> + Clone {
    event.iter().filter(|own| of.contains(&Subdetector::of(own.fed))).filter_map(|&own| header(own, words))
}

/// The last crossing of an orbit is 0 to some systems.
fn crossing(header: Header) -> u32 {
    (header.bunch_crossing() % CROSSINGS_PER_ORBIT).into()
}

/// The value that more than half have, and at least `least`, by the vote of Boyer and Moore.
fn majority(values: impl Iterator<Item = u32> + Clone, least: usize) -> Option<u32> {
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

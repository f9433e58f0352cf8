//! An event's number, time, bunch crossing and trigger type, from the FEDs of the trigger.
//!
//! Since 2015 they are in the record of the trigger control and distribution system (TCDS), whose layout is that of
//! `DataFormats/TCDS/interface/TCDSRaw.h` (cms-sw/cmssw 09cce7121e62). Before that, the global trigger's event manager
//! FED gave the GPS time (`EventFilter/FEDInterface/src/GlobalEventNumber.cc`, francescobrivio/BeamSpot f3c87114ec86).

use hitforge_kernels::bits::Field;
use hitforge_kernels::fed::{FedId, Header, Subdetector};

use crate::{EventId, frame};

/// Places in a TCDS fragment, in words from its FED header.
mod tcds {
    pub const RUN: usize = 5;
    pub const LUMI: usize = 8;
    pub const CROSSING: usize = 10;
    pub const TIME: usize = 45;
}
/// The length of a TCDS fragment.
pub(crate) const TCDS_WORDS: usize = 119;
/// The word of a TCDS fragment that holds the event number.
pub(crate) const TCDS_EVENT: usize = 12;
/// A TCDS fragment must have more words than this to be read.
pub(crate) const TCDS_WORDS_READ: usize = tcds::TIME;
const TCDS_RUN: Field = Field::new(0, 32);
const TCDS_LUMI: Field = Field::new(32, 32);
const TCDS_CROSSING: Field = Field::new(0, 16);
/// The orbit's number over 2¹⁸, in the crossing's word. CMSSW warns unless that is the luminosity block less 1
/// (`EventFilter/Utilities/src/AuxiliaryMakers.cc`, cms-sw/cmssw 026248061fb3).
const TCDS_EARLIER_LUMIS: Field = Field::new(34, 30);

const EVENT_MANAGER: u16 = 812;
const EVENT_MANAGER_TIME: usize = 3;
/// The last id of the first pixel detector.
const LAST_LOCAL_FED: u16 = 40;

type Fed<'a> = (u16, &'a [u64]);

/// The system that a fragment is from.
///
/// HCAL's local runs keep the records of their trigger and of slow data under the lowest ids, which in CMS are the
/// pixels'. They have a second header word, and the pixels have none (`HcalTBTriggerDataUnpacker.cc` and
/// `PixelDataFormatter.cc`, francescobrivio/BeamSpot 55ed5498ff47).
pub fn subdetector_of(fed: u16, words: &[u64]) -> Subdetector {
    if is_of_local_run(fed, words) { Subdetector::Trigger } else { Subdetector::of(fed) }
}

fn is_of_local_run(fed: u16, words: &[u64]) -> bool {
    let has_more_headers = |&word: &u64| Header(word).is_marked() && Header(word).more_headers();
    fed <= LAST_LOCAL_FED && words.first().is_some_and(has_more_headers)
}

/// Whether a fragment is the trigger's own record of the event.
pub(crate) fn tells_of_event(fed: u16, words: &[u64]) -> bool {
    fed == EVENT_MANAGER || Subdetector::of(fed) == Subdetector::Tcds || is_of_local_run(fed, words)
}

fn has_header(&(_, words): &Fed) -> bool {
    Header(words[0]).is_marked()
}

fn is_tcds(fed: &Fed) -> bool {
    has_header(fed) && Subdetector::of(fed.0) == Subdetector::Tcds && fed.1.len() > TCDS_WORDS_READ
}

/// The event number in the TCDS record, if there is one.
pub(crate) fn tcds_number<'a>(mut feds: impl DoubleEndedIterator<Item = Fed<'a>>) -> Option<u64> {
    feds.rfind(is_tcds).map(|(_, words)| words[TCDS_EVENT]).filter(|&number| number != 0)
}

/// The header of the trigger's own FED, if the event has one.
pub(crate) fn header<'a>(feds: impl DoubleEndedIterator<Item = Fed<'a>>) -> Option<Header> {
    let mut sound = feds.filter(|fed| fed.0 == EVENT_MANAGER || Subdetector::of(fed.0) == Subdetector::Tcds);
    sound.rfind(has_header).map(|(_, words)| Header(words[0]))
}

/// Fills in what the file's own header left out of `id`, from the event's FEDs in order of their ids.
///
/// Without a trigger FED, the bunch crossing is that of the first FED's header, and the trigger type that of the first
/// that has one.
pub(crate) fn complete<'a>(id: &mut EventId, feds: impl DoubleEndedIterator<Item = Fed<'a>> + Clone) {
    let sound = feds.filter(has_header);
    let tcds = sound.clone().rfind(is_tcds);
    let manager = sound.clone().rfind(|&(fed, _)| fed == EVENT_MANAGER);
    let mut headers = tcds.into_iter().chain(manager).chain(sound).map(|(_, words)| Header(words[0]));
    let time = match (tcds, manager) {
        (Some((_, words)), _) => Some(words[tcds::TIME]),
        (_, Some((_, words))) => words.get(EVENT_MANAGER_TIME).copied(),
        _ => None,
    };
    id.time = id.time.or(time.filter(|&time| time != 0));
    if id.bunch_crossing == 0 {
        id.bunch_crossing = match tcds {
            Some((_, words)) => TCDS_CROSSING.get(words[tcds::CROSSING]) as u16,
            None => headers.clone().next().map_or(0, Header::bunch_crossing),
        };
    }
    if id.trigger_type == 0 {
        id.trigger_type = headers.find(|header| header.trigger_type() != 0).map_or(0, Header::trigger_type);
    }
}

/// A TCDS fragment that tells all of `id`, with `more` words after its record.
pub(crate) fn tcds_fragment(id: EventId, l1_id: u32, more: &[u64]) -> Vec<u64> {
    let mut words = [0; TCDS_WORDS];
    words[tcds::RUN] = TCDS_RUN.put(id.run);
    words[tcds::LUMI] = TCDS_LUMI.put(id.lumi);
    words[tcds::CROSSING] =
        TCDS_CROSSING.put(id.bunch_crossing.into()) | TCDS_EARLIER_LUMIS.put(id.lumi.saturating_sub(1));
    words[TCDS_EVENT] = id.event;
    words[tcds::TIME] = id.time.unwrap_or(0);
    let header = Header::new(FedId::TCDS).with_l1_id(l1_id).with_bunch_crossing(id.bunch_crossing);
    let header = header.with_trigger_type(id.trigger_type);
    frame(header, &[&words[1..TCDS_WORDS - 1], more].concat())
}

//! An event's time and bunch crossing, from the FEDs of the trigger.
//!
//! Since 2015 they are in the record of the trigger control and distribution system (TCDS; CMSSW's
//! `tcds::Raw_v1`). Before that, the global trigger's event manager FED gave the GPS time.

use hitforge_kernels::bits::Field;
use hitforge_kernels::fed::{FedId, Header, Subdetector};

use crate::{EventId, frame};

/// Places in a TCDS fragment, in words from its FED header.
mod tcds {
    pub const RUN: usize = 5;
    pub const LUMI: usize = 8;
    pub const CROSSING: usize = 10;
    pub const EVENT: usize = 12;
    pub const TIME: usize = 45;
    pub const WORDS: usize = 119;
}
const TCDS_RUN: Field = Field::new(0, 32);
const TCDS_LUMI: Field = Field::new(32, 32);
const TCDS_CROSSING: Field = Field::new(0, 16);

const EVENT_MANAGER: u16 = 812;
const EVENT_MANAGER_TIME: usize = 3;

/// Fills in what the file's own header left out of `id`, from the event's FEDs in order of their ids.
///
/// An event number that was cut to 32 bits gets its upper half back. Without a trigger FED the bunch crossing is
/// that of the first FED's header.
pub(crate) fn complete<'a>(
    id: &mut EventId,
    feds: impl DoubleEndedIterator<Item = (u16, &'a [u64])> + Clone,
) {
    let sound = feds.filter(|(_, words)| Header(words[0]).is_marked());
    let is_tcds =
        |&(fed, words): &(u16, &[u64])| Subdetector::of(fed) == Subdetector::Tcds && words.len() > tcds::TIME;
    let (time, crossing) = if let Some((_, words)) = sound.clone().rfind(is_tcds) {
        if id.event == words[tcds::EVENT] & u64::from(u32::MAX) {
            id.event = words[tcds::EVENT];
        }
        (words[tcds::TIME], TCDS_CROSSING.get(words[tcds::CROSSING]) as u16)
    } else if let Some((_, words)) = sound.clone().rfind(|&(fed, _)| fed == EVENT_MANAGER) {
        (words.get(EVENT_MANAGER_TIME).copied().unwrap_or(0), Header(words[0]).bunch_crossing())
    } else {
        (0, sound.map(|(_, words)| Header(words[0]).bunch_crossing()).next().unwrap_or(0))
    };
    id.time = id.time.or((time != 0).then_some(time));
    if id.bunch_crossing == 0 {
        id.bunch_crossing = crossing;
    }
}

/// A TCDS fragment that tells all of `id`.
pub(crate) fn tcds_fragment(id: EventId) -> Vec<u64> {
    let mut words = [0; tcds::WORDS];
    words[tcds::RUN] = TCDS_RUN.put(id.run);
    words[tcds::LUMI] = TCDS_LUMI.put(id.lumi);
    words[tcds::CROSSING] = TCDS_CROSSING.put(id.bunch_crossing.into());
    words[tcds::EVENT] = id.event;
    words[tcds::TIME] = id.time.unwrap_or(0);
    let header = Header::new(FedId::TCDS).with_l1_id(id.event as u32).with_bunch_crossing(id.bunch_crossing);
    frame(header, &words[1..tcds::WORDS - 1])
}

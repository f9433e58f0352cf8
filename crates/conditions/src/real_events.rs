//! What a record must be to serve real events: not made up, and not older than the event.

use chrono::DateTime;
use hitforge_kernels::clock::split;

use crate::record::Erased;
use crate::validity::Span;
use crate::{Error, Kind, Moment, Record, Result, Validity, ecal, hcal, strip};

/// The fingerprint of each map that `hitforge simulate` has ever made up. They do not depend on the seed, and since they
/// are those of the contents, a map is known in any form: as a folder, as text or in a global tag.
const MADE_UP: &[(&str, &str)] = &[
    (ecal::ElectronicsMap::NAME, "fba5495d820c3c12d4ab82dae22b50d502998214"),
    (hcal::ElectronicsMap::NAME, "8d3ccfed99db6798acc1065f1ca6c67133179acd"),
    (strip::Cabling::NAME, "d417ecd95370bf30d2498320ae8e1ea3f2242cb4"),
    (strip::Modules::NAME, "d7cd224107ac90bae7ae50574aa7e0a786ce9e5c"),
];

/// What constants know of real events if they were measured in simulated ones.
pub(crate) fn known_to_simulation() -> Validity {
    Validity::lumis([0, 0]..=[0, 0])
}

pub(crate) fn is_made_up(kind: Kind, data: &Erased) -> bool {
    let mut known = MADE_UP.iter().filter(|(record, _)| *record == kind.name);
    known.any(|(_, fingerprint)| kind.fingerprint(data).is_ok_and(|own| own == *fingerprint))
}

/// How far one source of one record is fit for real events.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fitness {
    pub record: &'static str,
    pub origin: String,
    pub is_made_up: bool,
    /// The events that the source can know of. Its last interval is open, and holds stale constants for later ones.
    pub known: Validity,
}

impl Fitness {
    /// Refuses a real event that the source cannot serve, and otherwise gives the events that would pass too.
    pub fn check(&self, moment: Moment) -> Result<Validity> {
        let Validity { lumis, times } = self.known;
        let cause = match moment.time {
            _ if self.is_made_up => format!(
                "it is the simulator's made-up map, but run {} is real data; give the detector's own map",
                moment.run
            ),
            _ if lumis == known_to_simulation().lumis => format!(
                "it was measured in simulated events, but run {} is real data; measure it in a real run",
                moment.run
            ),
            _ if !self.known.contains_lumi(moment) => format!(
                "its global tag was copied only up to {}, so its constants are stale for run {}, lumi {}; copy it again \
                 with a later --to",
                describe_lumi(lumis.last),
                moment.run,
                moment.lumi
            ),
            Some(time) if time > times.last => format!(
                "its global tag knows nothing after {}, when it was frozen or its copy ends, but an event of run {} \
                 was taken on {}; use a global tag that covers this run",
                date(times.last),
                moment.run,
                date(time)
            ),
            None if times != Span::ALL => return Ok(Validity { lumis, times: Span::NO_TIME }),
            _ => return Ok(self.known),
        };
        Err(Error::Unmatched { record: self.record, origin: self.origin.clone(), cause })
    }
}

fn describe_lumi(last: u64) -> String {
    match split(last) {
        [run, u32::MAX] => format!("run {run}"),
        [run, lumi] => format!("run {run}, lumi {lumi}"),
    }
}

fn date(time: u64) -> String {
    DateTime::from_timestamp(split(time)[0].into(), 0).unwrap_or_default().to_string()
}

//! Runs the unpackers on a batch for their faults alone, and adds the checks that they do not make.

use hitforge::{DetectorId, Result};
use hitforge_detectors::{Description, Raw};
use hitforge_kernels::fault::{DaqKind, Fault};
use hitforge_kernels::fed::{FedId, Fragment, FramingError, Subdetector, Trailer, check_framing};
use hitforge_raw::{Batch, EventId, Feds, Whereabouts, has_valid_crc, subdetector_of};
use hitforge_runtime::{FaultLog, Queue};

use super::attendance::is_regular;
use super::kind::{Kind, throttle_state};

/// What is kept of an event.
pub(super) struct Checked {
    pub id: EventId,
    pub whereabouts: Whereabouts,
    pub fragments: Vec<Seen>,
    /// The [regular](is_regular) FEDs that sent anything, sound or not.
    pub senders: Feds,
    /// By FED, with those of no FED last.
    pub faults: Vec<Found>,
}

/// What is kept of a fragment.
pub(super) struct Seen {
    pub fed: u16,
    pub bytes: u64,
    pub subdetector: Subdetector,
    pub readout_mode: Option<&'static str>,
}

/// A fault within an event.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub kind: Kind,
    pub fed: Option<u16>,
    /// The offset in the fragment or, for bytes that are in none, in the event's FED data.
    pub byte: u32,
    pub is_in_fragment: bool,
    pub file_offset: Option<u64>,
}

impl Found {
    /// A fault that no byte holds.
    pub fn nowhere(kind: Kind, fed: Option<u16>) -> Self {
        Self { kind, fed, byte: 0, is_in_fragment: false, file_offset: None }
    }
}

pub(super) fn run(queue: &Queue, batch: &mut Batch, whereabouts: Vec<Whereabouts>) -> Result<Vec<Checked>> {
    let faults = unpackers_faults(queue, batch)?;
    let before = |event: usize| faults.partition_point(|fault| (fault.event as usize) < event);
    let check = |(event, own)| check_event(batch, event, own, &faults[before(event)..before(event + 1)]);
    Ok(whereabouts.into_iter().enumerate().map(check).collect())
}

/// The faults within fragments, by event.
fn unpackers_faults(queue: &Queue, batch: &mut Batch) -> Result<Vec<Fault>> {
    DetectorId::ALL.iter().for_each(|detector| batch.check_crc(detector.feds()));
    batch.check_sync(&DetectorId::ALL.map(DetectorId::feds));
    let raw = Raw::upload(queue, batch)?;
    let has = |subdetector| batch.fragments_of(subdetector).next().is_some();
    let ((), findings) = FaultLog::record(queue, |log| {
        batch.sync_faults().for_each(|fault| log.report(fault));
        let others = batch.fragments().iter().filter_map(|&fragment| check_other(fragment, batch.words()));
        others.for_each(|fault| log.report(fault));
        for detector in DetectorId::ALL.into_iter().filter(|detector| has(detector.feds())) {
            (Description::get(detector).check)(queue, &raw, log)?;
        }
        Ok::<_, hitforge_detectors::Error>(())
    })?;
    Ok(findings.faults)
}

fn check_event(batch: &Batch, event: usize, whereabouts: Whereabouts, faults: &[Fault]) -> Checked {
    let fragments = batch.event_fragments(event);
    let in_fragment = |kind, fed: u16, byte: u32| {
        let fragment = fragments.binary_search_by_key(&fed, |own| own.fed).ok().map(|place| fragments[place]);
        let start = fragment.and_then(|fragment| whereabouts.offset_of(fragment));
        let file_offset = start.map(|start| start + u64::from(byte));
        Found { kind, fed: FedId::new(fed).map(FedId::get), byte, is_in_fragment: true, file_offset }
    };
    let mut found = Vec::new();
    let id = batch.events()[event];
    let mut senders = Feds::default();
    for &damage in batch.damage().iter().filter(|damage| damage.event as usize == event) {
        let place = Found::nowhere(Fault::from(damage).kind.into(), damage.fed.map(FedId::get));
        found.push(Found { byte: damage.offset, file_offset: whereabouts.offset_of_damage(damage), ..place });
        senders.extend(place.fed.filter(|&fed| is_regular(fed, &id)));
    }
    found.extend(faults.iter().map(|fault| in_fragment(fault.kind.into(), fault.fed, fault.byte)));
    for fragment in fragments {
        let kind = check_throttling(fragment.words(batch.words()));
        found.extend(kind.map(|kind| in_fragment(kind, fragment.fed, trailer_byte(*fragment))));
    }
    if whereabouts.fails_checksum {
        found.push(Found::nowhere(Kind::EVENT_CHECKSUM, None));
    }
    found.sort_by_key(|own| own.fed.unwrap_or(Fault::NO_FED));

    senders.extend(fragments.iter().map(|fragment| fragment.fed).filter(|&fed| is_regular(fed, &id)));
    let fragments =
        fragments.iter().map(|fragment| see(fragment.fed, fragment.words(batch.words()))).collect();
    Checked { id, whereabouts, fragments, senders, faults: found }
}

fn see(fed: u16, words: &[u64]) -> Seen {
    let readout_mode = Description::of_fed(fed).and_then(|detector| (detector.readout_mode)(words));
    Seen { fed, bytes: size_of_val(words) as u64, subdetector: subdetector_of(fed, words), readout_mode }
}

fn trailer_byte(fragment: Fragment) -> u32 {
    8 * (fragment.len - 1)
}

/// The fault in the common framing of a FED that has no unpacker here.
fn check_other(fragment: Fragment, buffer: &[u64]) -> Option<Fault> {
    if Description::of_fed(fragment.fed).is_some() {
        return None;
    }
    let words = fragment.words(buffer);
    let trailer = trailer_byte(fragment);
    let (kind, byte) = match check_framing(fragment.fed, words) {
        // FEDs that are made by software often leave the CRC at 0.
        Ok((_, last)) if last.crc() == 0 || has_valid_crc(words) => return None,
        Ok(_) => (DaqKind::OtherCrc, trailer),
        Err(FramingError::NoTrailer | FramingError::WrongLength) => (DaqKind::OtherFraming, trailer),
        Err(_) => (DaqKind::OtherFraming, 0),
    };
    Some(Fault { byte, ..Fault::new(kind, fragment.event, fragment.fed) })
}

fn check_throttling(words: &[u64]) -> Option<Kind> {
    let trailer = Some(Trailer(*words.last()?)).filter(|trailer| trailer.is_marked())?;
    throttle_state(trailer.throttle_state()).1
}

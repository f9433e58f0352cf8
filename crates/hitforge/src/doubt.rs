//! Hits from a FED that is out of sync, or whose CRC is wrong in real data. They are made, and marked.
//!
//! That is rare, so the host finds them, from the faults alone. Stored digis then get the same marks.

use hitforge_detectors::wiring::{Group, Wiring};
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::fault::{DaqKind, Fault};
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::unpack::amc13;
use hitforge_kernels::hcal::{ElectronicsId, HcalId};
use hitforge_raw::{Batch, EventId};

/// The bit of `quality` that marks such a hit, in every collection that has the column.
pub const IN_DOUBT: u32 = 1 << 31;

/// The faults of sync, and one for each uHTR of a FED in doubt, since only its data tell which boards a FED reads.
pub(crate) fn faults(batch: &Batch) -> impl Iterator<Item = Fault> {
    let in_doubt = batch.fragments_of(Subdetector::Hcal).filter(|fragment| {
        fragment.is_out_of_sync() || (fragment.has_wrong_crc() && !fragment.is_simulated())
    });
    let boards = in_doubt.flat_map(|fragment| {
        uhtrs(fragment.words(batch.words())).map(move |board| Fault {
            electronics_id: board.raw(),
            ..Fault::new(DaqKind::BoardInDoubt, fragment.event, fragment.fed)
        })
    });
    batch.sync_faults().chain(boards)
}

/// The boards that an HCAL fragment lists, if it is from a uTCA crate.
pub(crate) fn uhtrs(words: &[u64]) -> impl Iterator<Item = ElectronicsId> {
    let header = words.get(1).filter(|&&header| amc13::VERSION.is_set(header));
    let boards = header.map_or(0, |&header| amc13::BOARDS.get(header) as usize);
    let list = words.iter().skip(amc13::HEADER_WORDS).take(boards);
    list.map(|&entry| {
        ElectronicsId::utca(amc13::entry::CRATE.get(entry), amc13::entry::SLOT.get(entry), 0, 0)
    })
}

/// The channels whose hits a fault of this event puts in doubt.
pub(crate) fn group(fault: &Fault, event: &EventId) -> Option<Group> {
    let is_crc = fault.kind == EcalKind::Crc.into() || fault.kind == HcalKind::Crc.into();
    if fault.kind == DaqKind::OutOfSync.into() || (is_crc && event.is_real) {
        Some(Group::Fed(fault.fed))
    } else if fault.kind == DaqKind::BoardInDoubt.into() {
        Some(Group::board(ElectronicsId::from_raw(fault.electronics_id)))
    } else {
        None
    }
}

/// The event and the id of each hit that `faults` put in doubt.
pub(crate) fn hits<'a>(
    events: &[EventId],
    faults: impl Iterator<Item = Fault>,
    wirings: impl Iterator<Item = &'a Wiring> + Clone,
) -> Vec<(usize, u32)> {
    let mut hits = Vec::new();
    for fault in faults {
        let Some(group) = group(&fault, &events[fault.event as usize]) else { continue };
        let channels = wirings.clone().filter_map(|wiring| wiring.groups().get(&group)).flatten();
        let hit_id = |&det_id| HcalId::from_raw(det_id).map_or(det_id, |cell| cell.first_anode().raw());
        hits.extend(channels.map(|det_id| (fault.event as usize, hit_id(det_id))));
    }
    hits
}

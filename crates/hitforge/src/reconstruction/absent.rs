//! Conditions for a detector that has no data in an event. Its chain then only gives the empty collections.

use std::sync::LazyLock;

use hitforge_conditions::{Moment, RecordSet, Snapshot, Sources};
use hitforge_detectors::{Description, DetectorId};

/// Nominal constants, under maps that connect nothing or anything.
pub(super) fn snapshot() -> Snapshot {
    static SOURCES: LazyLock<Sources> = LazyLock::new(|| {
        let mut maps = RecordSet::new("no data");
        for detector in DetectorId::ALL {
            (Description::get(detector).add_stand_in_maps)(&mut maps);
        }
        Sources::open([maps.into()], true).expect("each record has one interval").allow_unmatched(true)
    });
    SOURCES.at(Moment::run(1))
}

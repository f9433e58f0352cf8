//! Conditions for a detector that has no data in an event. Its chain then only gives the empty collections.

use std::sync::LazyLock;

use hitforge_conditions::ecal::Wiring;
use hitforge_conditions::{Moment, RecordSet, Snapshot, Sources, Table, ecal, hcal, strip};
use hitforge_kernels::ecal::{Dcc, EcalId};

/// Nominal constants, under maps that connect nothing or anything.
pub(super) fn snapshot() -> Snapshot {
    static SOURCES: LazyLock<Sources> = LazyLock::new(|| {
        let mut maps = RecordSet::new("no data");
        maps.insert::<ecal::ElectronicsMap>(any_endcap_map());
        maps.insert::<hcal::ElectronicsMap>(hcal::Map::from_iter([]));
        maps.insert::<strip::Cabling>(Table::from_iter([]));
        maps.insert::<strip::Modules>(Table::from_iter([]));
        Sources::open([maps.into()], true).expect("each record has one interval").allow_unmatched(true)
    });
    SOURCES.at(Moment::run(1))
}

/// ECAL's map must have a channel for every crystal.
fn any_endcap_map() -> Table<EcalId, Wiring> {
    let cards = Dcc::all().filter(|dcc| !dcc.is_barrel());
    let towers =
        cards.flat_map(|dcc| (1..=dcc.last_tower()).map(move |tower| [dcc.number() as u8, tower as u8]));
    let channels = towers.flat_map(|[dcc, tower]| {
        (0..25).map(move |place| Wiring {
            dcc,
            tower,
            strip: 1 + place / 5,
            xtal: 1 + place % 5,
            tcc: 1,
            tcc_tower: 1,
        })
    });
    EcalId::all().filter(|crystal| !crystal.is_barrel()).zip(channels).collect()
}

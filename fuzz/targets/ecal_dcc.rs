//! Fragments of the ECAL's DCCs.

#![no_main]

use std::sync::LazyLock;

use hitforge_fuzz::fragment::{Input, Reports, launch, read, write, zeroed};
use hitforge_kernels::ecal::dcc::format::DccHeader;
use hitforge_kernels::ecal::dcc::format::tower::CRYSTAL_WORDS;
use hitforge_kernels::ecal::dcc::{CheckTowers, IndexDcc, TowerCabling, UnpackTrigger};
use hitforge_kernels::ecal::{
    CHANNELS_PER_TOWER, CRYSTALS, DigiLayout, READOUT_TOWERS, READOUT_UNITS, TOWERS, TOWERS_PER_DCC,
};
use hitforge_kernels::fed::Subdetector;

/// Channels have the crystals in order, for as long as those last. Every seventh tower is dead.
static CABLING: LazyLock<Vec<TowerCabling>> = LazyLock::new(|| {
    let mut towers = vec![TowerCabling::EMPTY; READOUT_TOWERS];
    for crystal in 0..CRYSTALS {
        let (index, channel) = (crystal / CHANNELS_PER_TOWER, crystal % CHANNELS_PER_TOWER);
        towers[index].crystals[channel] = crystal as u32;
        towers[index].dead &= !(u32::from(index % 7 != 0) << channel);
    }
    (0..READOUT_UNITS).zip(&mut towers).for_each(|(unit, tower)| tower.units[0] = unit as u16);
    towers
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(mut input) = Input::new(bytes) else { return };
    if Subdetector::of(input.list[0].fed) != Subdetector::Ecal {
        return;
    }
    if !input.option(2) && input.words.len() > 1 {
        input.words[1] = DccHeader::LENGTH.replace(input.words[1], input.list[0].len);
    }
    let (words, fragments, cabling) = (read(&input.words), read(&input.list), read(&CABLING));
    let (mut index, mut blocks, mut losses) = (zeroed(1), zeroed(TOWERS_PER_DCC), zeroed(READOUT_TOWERS));
    let (mut crystal_count, mut reports) = ([0], Reports::default());
    let kernel = IndexDcc {
        words,
        fragments,
        cabling,
        index: write(&mut index),
        blocks: write(&mut blocks),
        crystal_count: write(&mut crystal_count).into(),
        losses: write(&mut losses),
        log: reports.log(),
    };
    launch(1, kernel);

    let layout = DigiLayout { events: 1 };
    let (mut present, mut found) = (zeroed(layout.words()), zeroed(input.words.len() / CRYSTAL_WORDS));
    let kernel = CheckTowers {
        words,
        fragments,
        index: read(&index),
        blocks: read(&blocks),
        cabling,
        present: write(&mut present).into(),
        layout,
        found: write(&mut found),
        losses: write(&mut losses),
        log: reports.log(),
    };
    launch(TOWERS_PER_DCC, kernel);
    assert!(crystal_count[0] as usize <= found.len());

    let (mut primitives, mut flags) = (zeroed(TOWERS), zeroed(READOUT_UNITS));
    let (primitives, flags) = (write(&mut primitives), write(&mut flags));
    let kernel = UnpackTrigger { words, fragments, index: read(&index), cabling, primitives, flags };
    launch(UnpackTrigger::ITEMS_PER_FRAGMENT, kernel);
    reports.check(&input);
});

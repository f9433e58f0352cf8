//! Unpacks an input as an HCAL fragment, and decodes its frames.

use std::hint::black_box;
use std::sync::LazyLock;

use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::hcal::unpack::{
    BOARDS_PER_FED, CablingView, Fragments, IndexHcalBoards, ListHcalChannels, Places, amc13,
};
use hitforge_kernels::hcal::{Digi, ElectronicsId};

use crate::fragment::{Input, Reports, launch, read, total, write, zeroed};

const PLACES: Places = Places { starts: [0, 64, 128, 192, 256] };

/// The ids and places of a map that has channels of every kind on every board.
static MAP: LazyLock<(Vec<u32>, Vec<u16>)> = LazyLock::new(|| {
    let link = |index: usize| match index % (PLACES.count() + 7) {
        place if place < PLACES.count() => (1 + place as u32, place as u16),
        other => (0, [Places::UNCABLED, Places::AUXILIARY][other % 2]),
    };
    (0..ElectronicsId::TABLE_SIZE).map(link).unzip()
});

/// Takes only fragments of uTCA crates, or only those of VME crates.
pub fn unpack(bytes: &[u8], utca: bool) {
    let Some(input) = Input::new(bytes) else { return };
    let is_utca = input.words.get(1).is_some_and(|&word| amc13::VERSION.is_set(word));
    if Subdetector::of(input.list[0].fed) != Subdetector::Hcal || is_utca != utca {
        return;
    }
    let (ids, places) = (read(&MAP.0), read(&MAP.1));
    let cabling =
        CablingView { cells: ids, towers: ids, cell_places: places, tower_places: places, places: PLACES };
    let fragments = Fragments { list: read(&input.list), words: read(&input.words) };
    let mut reports = Reports::default();

    let (mut boards, mut offsets) = (zeroed(BOARDS_PER_FED), zeroed(BOARDS_PER_FED + 1));
    let (counts, log) = (write(&mut offsets), reports.log());
    launch(BOARDS_PER_FED, IndexHcalBoards { fragments, cabling, boards: write(&mut boards), counts, log });
    reports.check(&input);

    // The CPU takes a board whole, and a GPU in parts.
    let room = total(&mut offsets);
    let [whole, in_parts] = [1, 16].map(|parts| {
        let (items, mut reports) = (BOARDS_PER_FED * parts as usize, Reports::default());
        let (mut listed, mut extents) = (zeroed::<Digi>(room), zeroed(items));
        let (mut claims, mut count) = (vec![u32::MAX; PLACES.count()], [0]);
        let kernel = ListHcalChannels {
            fragments,
            boards: read(&boards),
            parts,
            offsets: read(&offsets),
            cabling,
            filter: input.option(2),
            listed: write(&mut listed),
            extents: write(&mut extents),
            claims: write(&mut claims).into(),
            count: write(&mut count).into(),
            log: reports.log(),
        };
        launch(items / ListHcalChannels::parts_per_item(parts), kernel);
        reports.check(&input);
        let digis = extents.iter().flat_map(|&[first, end]| &listed[first as usize..end as usize]);
        (Vec::from_iter(digis.copied()), count, reports)
    });
    assert!(whole == in_parts);

    for digi in whole.0 {
        let frame = digi.frame(&input.words);
        (0..frame.samples()).for_each(|sample| _ = black_box(frame.sample(sample)));
    }
}

//! Bookmarks, from which a part of a long file is read.

use hitforge_raw::{EventId, Index, Input, Options};

use crate::{file, frd_bytes, numbers, read_sound};

fn events(numbers: impl Iterator<Item = u64>) -> Vec<u8> {
    frd_bytes(numbers.map(|number| EventId::new(1, 1, number)))
}

fn index(bytes: &[u8]) -> Index {
    let file = file(bytes);
    Index::of(&Input::resolve([&file]).unwrap()[0], None, 4.try_into().unwrap()).unwrap()
}

#[test]
fn nothing_before_a_bookmark_is_read() {
    let mut bytes = events(1..=10);
    let Index { events, bookmarks, .. } = index(&bytes);
    assert_eq!((events, bookmarks.iter().map(|own| own.entry).collect()), (10, vec![0, 4, 8]));

    bytes[bookmarks[0].place as usize..bookmarks[1].place as usize].fill(0);
    let options = Options { entries: Some(5..8), bookmark: Some(bookmarks[1]), ..Options::default() };
    assert_eq!(numbers(&read_sound(file(bytes), options)), [6, 7, 8]);
}

#[test]
fn the_checksum_tells_of_every_event() {
    let checksum =
        |fifth| index(&events((1..=10).map(|number| if number == 5 { fifth } else { number }))).checksum;
    assert_eq!(checksum(5), checksum(5));
    assert_ne!(checksum(5), checksum(50));
}

//! The services that every back end gives the chains.

use hitforge::Device;
use hitforge_runtime::{Collections, Columns};

use crate::support::table::Table;

crate::tests! { device: [prefix_sums_of_any_length, copies_of_any_size_and_place, collections_split_by_name_and_event] }

fn prefix_sums_of_any_length(device: &Device) {
    let queue = device.queue().unwrap();
    for len in [1, 2, 31, 32, 33, 1024, 1025, 16_383, 16_384, 16_385, 70_000, 33 * 16_384 + 1] {
        let counts: Vec<u32> = (0..len).map(|i: u32| i.wrapping_mul(2_654_435_761) >> 27).collect();
        let expected: Vec<u32> =
            counts.iter().scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count))).collect();
        let mut buffer = queue.copy(&counts).unwrap();
        assert_eq!(queue.total(&mut buffer).unwrap(), expected[expected.len() - 1] as usize);
        assert_eq!(queue.to_vec(&buffer).unwrap(), expected);
    }
}

fn copies_of_any_size_and_place(device: &Device) {
    let queue = device.queue().unwrap();
    for len in [0, 1, 15, 16, 17, 4097, 256 << 10, (256 << 10) + 1, 3 << 20] {
        let bytes: Vec<u8> = (0..len).map(|i: u32| (i.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
        let buffer = queue.copy(&bytes).unwrap();
        for first in [0, 1, 16].into_iter().filter(|&first| first <= bytes.len()) {
            assert_eq!(queue.fetch(&buffer, first, bytes.len() - first).unwrap(), bytes[first..]);
        }
    }
}

fn collections_split_by_name_and_event(device: &Device) {
    let queue = device.queue().unwrap();
    let columns = Columns::new()
        .with("pair", queue.copy(&[[1u16, 2], [3, 4], [5, 6]]).unwrap())
        .with_bools("good", queue.copy(&[0, 7, 0]).unwrap())
        .with_lists("adc", queue.copy(&[0, 1, 1, 3]).unwrap(), queue.copy(&[9u8, 8, 7]).unwrap());
    let mut collections = Collections::default();
    collections.add(&["A", "B"], queue.copy(&[0, 0, 1, 3, 3]).unwrap(), columns);
    let events = Table::of_collections(collections.download(&queue).unwrap());

    assert_eq!((events.len(), events.collection("A", 0).len(), events.collection("B", 1).len()), (2, 0, 0));
    assert_eq!(events.collection("A", 1).column::<[u16; 2]>("pair"), [[1, 2]]);
    assert_eq!(events.collection("B", 0).column::<bool>("good"), [true, false]);
    assert_eq!(events.collection("B", 0).column::<Vec<u8>>("adc"), [vec![], vec![8, 7]]);
}

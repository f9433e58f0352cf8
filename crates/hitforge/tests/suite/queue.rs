//! The services that every back end gives the chains.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hitforge::Device;
use hitforge_kernels::ecal::columns::EcalDigis;
use hitforge_kernels::worklist::ListByBin;
use hitforge_runtime::{Collections, Columns};

use crate::support::table::Table;

crate::tests! {
    device: [prefix_sums_of_any_length, copies_of_any_size_and_place, collections_split_by_name_and_event],
    host: [the_rehearsal_finds_two_items_that_write_one_element]
}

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
    let columns = Columns::<EcalDigis>::from_host(&queue, 3, |mut out| {
        for row in 0..3 {
            out.crystal.iz[row] = row as i8;
            out.samples[row] = [row as u16 + 7; 10];
        }
    });
    let mut collections = Collections::default();
    collections.add(queue.copy(&[0, 0, 1, 3, 3]).unwrap(), columns.unwrap());
    let events = Table::of_collections(collections.download(&queue).unwrap());

    assert_eq!(events.len(), 2);
    assert_eq!([events.collection("DigiEB", 0).len(), events.collection("DigiEE", 1).len()], [0, 0]);
    assert_eq!(events.collection("DigiEB", 1).column::<[u16; 10]>("samples"), [[7; 10]]);
    assert_eq!(events.collection("DigiEE", 0).column::<i8>("iz"), [1, 2]);
    assert!(events.collection("DigiEB", 1).0.column_by_name("iz").is_none());
}

/// Two digis are given one place, which on a GPU would be a race.
fn the_rehearsal_finds_two_items_that_write_one_element() {
    let queue = "cpu:rehearsal".parse::<Device>().unwrap().queue().unwrap();
    let order = |places: [[u32; 2]; 3]| {
        let places = queue.copy(&places).unwrap();
        let starts = queue.copy(&[0]).unwrap();
        let mut order = queue.scratch(3).unwrap();
        queue
            .launch(3, ListByBin { places: places.read(), starts: starts.read(), order: order.write() })
            .unwrap();
        queue.to_vec(&order).unwrap()
    };
    assert_eq!(order([[0, 2], [0, 0], [0, 1]]), [1, 2, 0]);
    let failure = catch_unwind(AssertUnwindSafe(|| order([[0, 2], [0, 0], [0, 2]]))).unwrap_err();
    assert!(failure.downcast_ref::<String>().unwrap().starts_with("ListByBin: items 0 and 2 take element 2"));
}

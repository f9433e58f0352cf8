//! FRD files, sound and damaged.

use hitforge_raw::{EventId, Loss, Options, Selection};

use crate::{feds, file, fragment, frd_bytes, numbers, read, read_sound, refusal, salvage};

/// The bytes of an event of [`frd_bytes`], and of its file header.
const EVENT: usize = 24 + 56 + 40;
const FILE_HEADER: usize = 32;

/// An event of run 9 and luminosity block 2, laid out from CMSSW's description of each version.
pub fn event(version: u32, number: u64, payload: &[u8]) -> Vec<u8> {
    let (low, high, size) = (number as u32, (number >> 32) as u32, payload.len() as u32);
    let (adler, crc) = (zlib_rs::adler32::adler32(1, payload), crc_fast::crc32_iscsi(payload));
    let (header, padding) = match version {
        3 => (vec![3, 9, 2, low, size, 12, adler], 12),
        4 => (vec![4, 9, 2, low, high, size, 20, adler], 20),
        5 => (vec![5, 9, 2, low, size, crc], 0),
        _ => (vec![6 | 1 << 16, 9, 2, low, size, crc], 0),
    };
    [bytemuck::cast_slice(&header), payload, &vec![0; padding]].concat()
}

fn five_events() -> Vec<u8> {
    frd_bytes((1..=5).map(|event| EventId::new(9, 2, event)))
}

#[test]
fn every_version_is_read_under_every_file_header() {
    let words = fragment(601, 7);
    for version in 3..=6 {
        let second = if version == 4 { 1 << 40 } else { 2 };
        let events = [1, second].map(|number| event(version, number, bytemuck::cast_slice(&words))).concat();
        let size = |header: usize| ((header + events.len()) as u64).to_le_bytes();
        let first = [&b"RAW_0001"[..], &[24, 0, 2, 0, 2, 0, 0, 0], &size(24)].concat();
        let longer =
            [&b"RAW_0002"[..], &[40, 0, 0, 0, 2, 0, 0, 0, 9, 0, 0, 0, 2, 0, 0, 0], &size(40), &[0; 8]]
                .concat();
        for header in [vec![], first, longer] {
            let batch = read_sound(file([&header[..], &events].concat()), Options::default());
            let id = |number| EventId { is_real: version < 6, ..EventId::new(9, 2, number) };
            assert_eq!(batch.events(), [id(1), id(second)]);
            assert_eq!(feds(&batch, 1), [(601, words.clone())]);
        }
        let mut damaged = events;
        damaged[50] ^= 1;
        let name = if version < 5 { "Adler-32" } else { "CRC-32C" };
        assert!(refusal(file(damaged), Options::default()).contains(&format!("wrong {name} checksum")));
    }
}

#[test]
fn time_crossing_and_long_numbers_travel_in_the_tcds_fed() {
    let id = EventId {
        bunch_crossing: 3564,
        time: Some(1_700_000_000 << 32 | 9),
        trigger_type: 2,
        is_real: false,
        ..EventId::new(9, 2, (1 << 33) + 5)
    };
    let batch = read_sound(file(frd_bytes([id])), Options::default());
    assert_eq!(batch.events(), [id]);
    assert_eq!(feds(&batch, 0).iter().map(|(fed, _)| *fed).collect::<Vec<_>>(), [601, 700, 1024]);
}

#[test]
fn files_joined_with_cat_are_one_file() {
    let joined = file([five_events(), frd_bytes((6..=10).map(|event| EventId::new(9, 2, event)))].concat());
    assert_eq!(numbers(&read_sound(&joined, Options::default())), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    assert_eq!(crate::count_events(&joined), 10);
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = five_events();
    for size in 0..bytes.len() {
        assert!(!read(file(&bytes[..size]), Options::default()).1.is_empty(), "cut to {size} bytes");
    }
    assert_eq!(
        refusal(file(&bytes[..FILE_HEADER + 2 * EVENT + 30]), Options::default()),
        ", entry 2, byte 272: the file is truncated: it has 302 bytes, and needs at least 392. \
         The last good event is 9:2:2"
    );
}

#[test]
fn a_wrong_checksum_names_the_event_and_leaves_the_batch_as_it_was() {
    let mut bytes = five_events();
    bytes[FILE_HEADER + 2 * EVENT + 40] ^= 1;
    let (batch, errors) = read(file(&bytes), Options::default());
    assert_eq!((numbers(&batch), batch.fragments().len(), batch.words().len()), (vec![1, 2], 4, 24));
    let message = errors[0].to_string();
    assert!(message.contains(", entry 2, event 9:2:3, byte 272: wrong CRC-32C checksum"), "{message}");
    assert!(message.ends_with("The last good event is 9:2:2"), "{message}");
}

#[test]
fn salvage_loses_only_the_event_with_the_damaged_byte() {
    let sound = five_events();
    for event in 0..5 {
        let start = FILE_HEADER + event * EVENT;
        // No checksum covers the flags and the event's numbers, in bytes 2 to 15.
        for byte in (0..2).chain(16..EVENT) {
            for flip in [0x08, 0x80] {
                let mut bytes = sound.clone();
                bytes[start + byte] ^= flip;
                let (batch, errors) = read(file(bytes), salvage());
                let kept: Vec<_> = (1..=5).filter(|&number| number != event as u64 + 1).collect();
                assert_eq!(numbers(&batch), kept, "event {event}, byte {byte}");
                assert!(errors.iter().all(|error| error.place.lost.is_some()));
                assert_eq!(errors[0].place.lost.clone().unwrap().bytes.unwrap().start, start as u64);
            }
        }
    }
}

#[test]
fn salvage_finds_the_events_after_a_lost_beginning() {
    let (batch, errors) = read(file(&five_events()[FILE_HEADER + 33..]), salvage());
    assert_eq!(numbers(&batch), [2, 3, 4, 5]);
    assert_eq!(errors.len(), 1);
    assert_eq!(errors[0].place.lost, Some(Loss { bytes: Some(0..EVENT as u64 - 33), events: None }));
}

#[test]
fn salvage_passes_a_hole_of_any_size_but_only_after_an_event() {
    let hole = vec![0; hitforge_raw::limits::LEADING_DAMAGE_BYTES as usize + (1 << 17) + 5];
    let events = &five_events()[FILE_HEADER..];
    let later = frd_bytes((6..=10).map(|event| EventId::new(9, 2, event)));
    let (batch, _) = read(file([events, &hole, &later[FILE_HEADER..]].concat()), salvage());
    assert_eq!(batch.len(), 10);

    let bytes = [&[6, 0, 0, 0][..], &[0xff; 20], &hole, events].concat();
    let (batch, errors) = read(file(&bytes), salvage());
    assert_eq!((batch.len(), errors.len()), (0, 1));
    assert_eq!(errors[0].place.lost, Some(Loss { bytes: Some(0..bytes.len() as u64), events: None }));
}

#[test]
fn a_huge_size_is_refused_before_it_is_allocated() {
    let mut bytes = event(6, 1, &[]);
    bytes[16..20].copy_from_slice(&u32::MAX.to_le_bytes());
    assert!(
        refusal(file(bytes), Options::default())
            .contains("an event claims 4294967295 bytes, and the limit is")
    );
}

/// A TCDS fragment as `TCDSRaw.h` lays it out: 119 words, of which the thirteenth is the event number.
fn tcds(number: u64) -> Vec<u64> {
    let mut words = fragment(1024, 117);
    words[12] = number;
    words
}

#[test]
fn the_event_number_is_the_tcds_records_wherever_that_lies() {
    let true_numbers = [228_800_262, 228_800_263, (1 << 35) + 1];
    let level_1_ids = [1, 2, 1];
    let events = (0..3).map(|place| {
        let mut fragments = vec![fragment(601, 5), fragment(1100, 300)];
        fragments.insert(place, tcds(true_numbers[place]));
        event(5, level_1_ids[place], bytemuck::cast_slice(&fragments.concat()))
    });
    let daq = file(events.collect::<Vec<_>>().concat());
    let picked = |number: u64| {
        let picks = vec![format!("9:2:{number}").parse().unwrap()];
        let selection = Selection::read(None, Some(picks), None).unwrap();
        numbers(&read_sound(&daq, Options { selection, ..Options::default() }))
    };
    assert_eq!(numbers(&read_sound(&daq, Options::default())), true_numbers);
    assert_eq!(true_numbers.map(picked), true_numbers.map(|number| vec![number]));
    assert_eq!([1, 2].map(picked), [[0u64; 0]; 2]);
}

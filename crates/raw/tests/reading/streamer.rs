//! Streamer files, written here in the layout of real ones.

use std::io::Read;

use hitforge_raw::{EventId, Options};

use crate::{feds, file, fragment, numbers, read, read_sound, refusal, salvage};

fn counted(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(0x4000_0000 | body.len() as u32).to_be_bytes(), &body[..]].concat()
}

fn object(version: u16, members: &[&[u8]]) -> Vec<u8> {
    counted(&[&version.to_be_bytes(), &members.concat()])
}

fn string(text: &str) -> Vec<u8> {
    object(9, &[&[text.len() as u8], text.as_bytes()])
}

fn pointer(class: &str, members: &[&[u8]]) -> Vec<u8> {
    counted(&[&[0xff; 4], class.as_bytes(), &[0], &object(10, members)])
}

/// A `FEDRawDataCollection` that holds only `fed`.
fn raw(fed: u16) -> Vec<u8> {
    let words = fragment(fed, 3);
    let column =
        object(9, &[&vec![0; 4 * usize::from(fed)], &40u32.to_be_bytes(), bytemuck::cast_slice(&words)]);
    let vector = object(0x4009, &[&[0, 10], &(u32::from(fed) + 1).to_be_bytes(), &column]);
    pointer(
        "edm::Wrapper<FEDRawDataCollection>",
        &[&object(4, &[]), &object(11, &[&object(10, &[]), &vector]), &[1]],
    )
}

fn description(label: &str) -> Vec<u8> {
    let class = string("FEDRawDataCollection");
    let members: [&[u8]; 7] =
        [&[0; 4], &string(label), &string("HLT"), &object(10, &[&[0; 4]]), &class, &class, &string("")];
    pointer("edm::BranchDescription", &members)
}

/// An event with FED 3 in one collection, FED 5 in `rawDataCollector`, and a third collection absent.
fn send_event(id: EventId) -> Vec<u8> {
    let numbers = object(12, &[&id.run.to_be_bytes(), &id.lumi.to_be_bytes(), &id.event.to_be_bytes()]);
    let time = object(10, &[&[0, 0, 0, 2, 0, 0, 0, 1]]);
    let kind = [0, 0, 0, 0, id.is_real.into(), 0, 0, 0, id.trigger_type];
    let auxiliary =
        object(11, &[&object(11, &[]), &numbers, &string(""), &time, &kind, &[0, 0, 0, 77], &[0; 8]]);
    let descriptions = ["hltFEDSelector", "rawDataCollector", "absent"].map(description).concat();
    let products = object(0x4009, &[&[0, 13, 0, 0, 0, 3], &raw(3), &raw(5), &[0; 4], &descriptions]);
    pointer("edm::SendEvent", &[&auxiliary, &object(11, &[]), &products, &[0x40, 0, 0, 0]])
}

fn compress(codec: &str, event: &[u8]) -> Vec<u8> {
    let mut blob = Vec::new();
    match codec {
        "zlib" => flate2::read::ZlibEncoder::new(event, flate2::Compression::fast()).read_to_end(&mut blob),
        "lzma" => b"XZ\0\0".chain(liblzma::read::XzEncoder::new(event, 0)).read_to_end(&mut blob),
        "zstd" => b"ZS\0\0".chain(zstd::stream::read::Encoder::new(event, 1).unwrap()).read_to_end(&mut blob),
        _ => return event.to_vec(),
    }
    .unwrap();
    blob
}

fn message(code: u8, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    [&[code][..], &(6 + body.len() as u32).to_le_bytes(), &[11], &body].concat()
}

/// The message of an event that was serialised as `event`.
pub fn event_message(id: EventId, event: &[u8], codec: &str) -> Vec<u8> {
    let blob = compress(codec, event);
    let size = if blob == event { 0 } else { event.len() as u32 };
    let numbers = [id.lumi, size, 0, 0].map(u32::to_le_bytes);
    let bits = [9, 0, 0, 0, 0xff, 1, 5, 0, 0, 0, 0xaa, 2];
    let checksum = zlib_rs::adler32::adler32(1, &blob).to_le_bytes();
    let (run, number, length) =
        (id.run.to_le_bytes(), id.event.to_le_bytes(), (blob.len() as u32).to_le_bytes());
    message(2, &[&run, &number, numbers.as_flattened(), &bits, &checksum, b"\x04host", &length, &blob])
}

pub fn serialised(number: u64) -> (EventId, Vec<u8>) {
    let id = EventId::new(8, 3, number);
    (id, send_event(id))
}

/// The messages of a file: INIT, a record of provenance, and three events.
fn messages(codec: &str) -> Vec<Vec<u8>> {
    let events = (1..=3).map(serialised).map(|(id, event)| event_message(id, &event, codec));
    [message(1, &[&[0; 90]]), event_message(EventId::default(), &[0; 50], codec)]
        .into_iter()
        .chain(events)
        .collect()
}

#[test]
fn every_codec_gives_the_same_events() {
    for codec in ["none", "zlib", "lzma", "zstd"] {
        let messages = messages(codec);
        for bytes in [messages.concat(), messages[2..].concat(), messages.join(&[0xff; 100][..])] {
            let batch = read_sound(file(bytes), Options::default());
            assert_eq!(numbers(&batch), [1, 2, 3]);
            assert_eq!(
                batch.events()[2],
                EventId { bunch_crossing: 77, time: Some(1 << 32 | 2), ..EventId::new(8, 3, 3) }
            );
            assert_eq!(feds(&batch, 2), [(5, fragment(5, 3))]);
        }
    }
}

#[test]
fn a_label_chooses_among_the_collections() {
    let path = file(messages("zstd").concat());
    let with =
        |label: &str| read_sound(&path, Options { raw_label: Some(label.into()), ..Options::default() });
    assert_eq!(feds(&with("hltFEDSelector"), 0), [(3, fragment(3, 3))]);
    assert_eq!((with("absent").len(), with("absent").fragments().len()), (3, 0));
}

#[test]
fn salvage_loses_only_the_event_with_the_damaged_byte() {
    for event in 0..3 {
        // The code, the length, the protocol, the event number and the compressed event.
        for byte in [0, 1, 2, 4, 5, 10, 80] {
            let mut messages = messages("zlib");
            messages[2 + event][byte] ^= 0x20;
            let path = file(messages.concat());
            assert!(read(&path, Options::default()).1[0].cause.is_damage());
            let kept: Vec<_> = (1..=3).filter(|&number| number != event as u64 + 1).collect();
            assert_eq!(numbers(&read(&path, salvage()).0), kept, "event {event}, byte {byte}");
        }
    }
}

#[test]
fn a_huge_decompressed_size_is_refused_before_it_is_allocated() {
    let mut messages = messages("zstd");
    messages[3][22..26].fill(0xff);
    assert!(
        refusal(file(messages.concat()), Options::default())
            .contains("a decompressed event claims 4294967295")
    );
}

#[test]
fn an_old_protocol_is_named() {
    let mut bytes = messages("zlib").concat();
    bytes[5] = 8;
    assert!(refusal(file(bytes), salvage()).contains("streamer protocol 8"));
}

/// The fuzzer starts from this file, so it must stay sound.
#[test]
fn a_file_may_change_its_codec_from_event_to_event() {
    let batch = read_sound(crate::fixture("three_codecs.dat"), Options::default());
    assert_eq!((numbers(&batch), batch.fragments().len()), (vec![1, 2, 3], 3));
}

#[test]
fn only_real_events_are_taken_once() {
    for (is_real, expected) in [(true, &[5][..]), (false, &[5, 5])] {
        let id = EventId { is_real, ..EventId::new(320_000, 1, 5) };
        let twice = event_message(id, &send_event(id), "none").repeat(2);
        assert_eq!(numbers(&read_sound(file(twice), Options::default())), expected);
    }
}

//! `hitforge inspect --dump`.

use hitforge_raw::{EventId, FrdWriter};

use crate::support::Folder;

/// Two events. The first has FED 770, with the state "out of sync", and the second has FED 771.
fn with_events() -> Folder {
    let folder = Folder::empty();
    let mut writer = FrdWriter::new(std::fs::File::create(folder.path("in.raw")).unwrap()).unwrap();
    let first = [0x5100_002a_0c83_0210, 0x0123_4567_89ab_cdef, 0xa000_0003_0000_4020];
    writer.write_event(EventId::new(9, 2, 1), [first]).unwrap();
    writer.write_event(EventId::new(9, 2, 2), [[0x5100_002b_0c83_0300, 0xa000_0002_0000_0080]]).unwrap();
    writer.finish().unwrap();
    folder
}

#[test]
fn a_dump_has_the_words_with_their_header_trailer_and_faults() {
    let text = with_events().run("inspect in.raw --dump 770").succeeds();
    let parts = [
        "Event 9:2:1, entry 0 of in.raw\nFED 770 (dt): 3 words, from byte 56 of the file\n",
        "Header: source id 770, Level-1 id 42, bunch crossing 200, trigger type 1, version 1\n",
        "Trailer: length 3, CRC-16 0x0000 (the words give 0x",
        "TTS state 2 (out of sync), status 0, transmission error\n",
        "      1        8  0123456789abcdef\n",
        "      2       16  a000000300004020  <- warning: daq TtsState\n",
        "Event 9:2:2, entry 1 of in.raw\nFED 770 is not in this event\n",
    ];
    parts.iter().for_each(|part| assert!(text.contains(part), "{text} lacks {part}"));
}

#[test]
fn a_fragment_without_its_trailer_is_dumped_from_under_a_wrong_checksum() {
    let folder = with_events();
    let mut bytes = folder.read("in.raw");
    bytes[56 + 23] = 0;
    folder.write("in.raw", bytes);
    let ran = folder.run("inspect in.raw --dump 770 --events 1");
    let parts =
        ["EventChecksum", "dropped (error: daq Framing): 3 words", "NO TRAILER'S MARKER", "0123456789abcdef"];
    parts.iter().for_each(|part| assert!(ran.out.contains(part), "{} lacks {part}", ran.out));
    ran.fails(1, &["wrong CRC-32C checksum"]);
}

#[test]
fn a_fed_that_is_nowhere_is_an_error() {
    let folder = with_events();
    folder.run("inspect in.raw --dump 772").fails(1, &["no event has FED 772"]);
    folder.run("inspect in.raw --dump 4096").fails(2, &["from 0 to 4095"]);
    folder.run("inspect in.raw --dump 770 --json").fails(2, &["--json"]);
}

//! `inspect` on simulated events with known damage.

use std::ops::ControlFlow;
use std::path::Path;

use hitforge_kernels::fed::{FedId, Header, Subdetector, Trailer};
use hitforge_raw::{EventId, FrdWriter, Input, frame, seal};
use hitforge_sim::{Event, Options, Simulation};
use hitforge_tools::inspect::{Inspection, Report};
use tempfile::NamedTempFile;

crate::tests! {
    host: [
        sound_events_are_counted_and_have_no_faults,
        each_damaged_fed_is_named_with_its_event_and_byte,
        a_damaged_file_is_inspected_to_its_end,
        the_fed_under_a_wrong_checksum_is_named_with_its_offset_in_the_file,
        a_fed_is_missing_wherever_its_run_lacks_it,
        each_throttling_state_is_judged,
    ],
}

fn events() -> Vec<Event> {
    Simulation::new(Options::default()).events(0..3)
}

fn write(events: &[Event]) -> NamedTempFile {
    let mut writer = FrdWriter::new(NamedTempFile::new().unwrap()).unwrap();
    events.iter().for_each(|event| writer.write_event(event.id, &event.fragments).unwrap());
    writer.finish().unwrap()
}

fn inspect(path: &Path, max_faults: usize) -> Report {
    let inspection = Inspection { max_faults, ..Inspection::new(Input::resolve([path]).unwrap()) };
    inspection.run(|_| ControlFlow::Continue(())).unwrap()
}

fn fed(words: &[u64]) -> u16 {
    Header(words[0]).source_id()
}

fn sound_events_are_counted_and_have_no_faults() {
    let events = events();
    let report = inspect(write(&events).path(), 10);
    assert_eq!((report.events, report.runs.len(), report.runs[0].run), (3, 1, events[0].id.run));
    assert_eq!((&report.faults[..], &report.lost[..]), (&[][..], &[][..]));
    for subdetector in [Subdetector::Ecal, Subdetector::Hcal, Subdetector::Strip] {
        let all = events.iter().flat_map(|event| &event.fragments);
        let own: Vec<_> = all.filter(|words| Subdetector::of(fed(words)) == subdetector).collect();
        let counted = report.subdetectors.iter().find(|counted| counted.name == subdetector.name()).unwrap();
        assert_eq!(counted.bytes, own.iter().map(|words| 8 * words.len() as u64).sum::<u64>());
        assert_eq!(counted.modes.values().sum::<u64>(), own.len() as u64);
        assert_eq!(3 * counted.feds.len(), own.len());
    }
}

fn each_damaged_fed_is_named_with_its_event_and_byte() {
    let mut events = events();
    let mut damage = |event: usize, subdetector, change: fn(&mut Vec<u64>)| {
        let words =
            events[event].fragments.iter_mut().find(|words| Subdetector::of(fed(words)) == subdetector);
        change(words.unwrap());
    };
    damage(0, Subdetector::Hcal, |words| *words.last_mut().unwrap() ^= 1 << 16);
    damage(1, Subdetector::Strip, |words| {
        words[1] = 0;
        seal(words);
    });
    damage(2, Subdetector::Ecal, |words| *words.last_mut().unwrap() = 0);
    let mut pixels = frame(Header::new(FedId::from_bits(1200)), &[0; 3]);
    events[..2].iter_mut().for_each(|event| event.fragments.push(pixels.clone()));
    pixels[2] = 1;
    events[2].fragments.push(pixels);

    let first = |event: usize, subdetector| {
        let fragments = &events[event].fragments;
        let at = fragments.iter().position(|words| Subdetector::of(fed(words)) == subdetector).unwrap();
        (
            events[event].id.event,
            Some(fed(&fragments[at])),
            fragments[..at].iter().map(|words| 8 * words.len() as u32).sum(),
        )
    };
    let [hcal, strip, ecal] =
        [first(0, Subdetector::Hcal), first(1, Subdetector::Strip), first(2, Subdetector::Ecal)];
    let file = write(&events);
    let report = inspect(file.path(), 10);
    assert_eq!(
        report
            .faults
            .iter()
            .map(|fault| (fault.event, fault.fed, fault.byte, fault.kind))
            .collect::<Vec<_>>(),
        [
            (strip.0, strip.1, 8, "UnknownFormat"),
            (ecal.0, ecal.1, ecal.2, "Framing"),
            (hcal.0, hcal.1, 0, "Crc"),
            (ecal.0, Some(1200), 32, "OtherCrc"),
        ]
    );
    let short = inspect(file.path(), 1);
    assert_eq!((&short.faults[..], short.fault_count), (&report.faults[..1], 4));
    assert!(short.to_string().contains("... and 3 more"));
}

fn a_damaged_file_is_inspected_to_its_end() {
    let events = events();
    let file = write(&events);
    let mut bytes = std::fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    let report = inspect(file.path(), 10);
    assert_eq!((report.events, report.lost.len()), (3, 1));
    assert!(report.lost[0].contains(&format!("entry 1, event {}", events[1].id)), "{}", report.lost[0]);
}

/// The event, the FED and the kind of each fault.
fn blamed(report: &Report) -> Vec<(u64, Option<u16>, &str)> {
    report.faults.iter().map(|fault| (fault.event, fault.fed, fault.kind)).collect()
}

/// Events of FEDs that have no unpacker, numbered from 1. Each is its run and its FEDs with their throttling states.
fn write_plain(events: &[(u32, &[(u16, u8)])]) -> NamedTempFile {
    let mut writer = FrdWriter::new(NamedTempFile::new().unwrap()).unwrap();
    for (&(run, feds), number) in events.iter().zip(1..) {
        let fragment = |&(fed, state): &(u16, u8)| {
            let mut words = frame(Header::new(FedId::from_bits(fed)), &[number; 3]);
            words[4] = Trailer(words[4]).with_throttle_state(state).0;
            seal(&mut words);
            words
        };
        writer.write_event(EventId::new(run, 1, number), feds.iter().map(fragment)).unwrap();
    }
    writer.finish().unwrap()
}

fn the_fed_under_a_wrong_checksum_is_named_with_its_offset_in_the_file() {
    let file = write_plain(&[(9, &[(770, 8), (771, 8), (772, 8)][..]); 3]);
    let mut bytes = std::fs::read(&file).unwrap();
    // The file's header, one event, the second's header, and its first fragment.
    let fed_771 = 32 + (24 + 3 * 40) + 24 + 40;
    bytes[fed_771 + 17] ^= 4;
    std::fs::write(&file, &bytes).unwrap();
    let report = inspect(file.path(), 10);
    assert_eq!(blamed(&report), [(2, None, "EventChecksum"), (2, Some(771), "OtherCrc")]);
    assert_eq!((report.faults[1].entry, report.faults[1].file_offset), (1, Some(fed_771 as u64 + 32)));

    bytes[fed_771 + 39] = 0;
    std::fs::write(&file, &bytes).unwrap();
    let report = inspect(file.path(), 10);
    assert_eq!(blamed(&report), [(2, Some(771), "Framing"), (2, None, "EventChecksum")]);
    assert_eq!(report.faults[0].file_offset, Some(fed_771 as u64));
}

fn a_fed_is_missing_wherever_its_run_lacks_it() {
    let [a, b, c] = [770, 771, 772].map(|fed| (fed, Trailer::READY));
    let file =
        write_plain(&[(9, &[a, b]), (9, &[a]), (9, &[a, b, c]), (9, &[b, c]), (10, &[c]), (9, &[a, b, c])]);
    let report = inspect(file.path(), 10);
    let expected =
        [(1, 772), (2, 771), (2, 772), (4, 770)].map(|(event, fed)| (event, Some(fed), "FedMissing"));
    assert_eq!(blamed(&report), expected);
    assert_eq!((report.fault_count, report.fault_kinds[0].events), (4, 3));
    for most in 0..4 {
        let short = inspect(file.path(), most);
        assert_eq!((&blamed(&short)[..], short.fault_count), (&expected[..most], 4));
    }
}

fn each_throttling_state_is_judged() {
    let feds: Vec<_> = (0..16).map(|state| (1200 + u16::from(state), state)).collect();
    let report = inspect(write_plain(&[(9, &feds)]).path(), 20);
    let states = |name| {
        let own = report.faults.iter().filter(|fault| fault.kind == name && fault.byte == 32);
        own.map(|fault| fault.fed.unwrap() - 1200).collect::<Vec<_>>()
    };
    assert_eq!(states("TtsThrottling"), [1, 4]);
    assert_eq!(states("TtsState"), [2, 3, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15]);
}

//! `inspect` on simulated events with known damage.

use std::ops::ControlFlow;
use std::path::Path;

use hitforge_kernels::fed::{FedId, Header, Subdetector};
use hitforge_raw::{FrdWriter, Input, frame};
use hitforge_sim::{Event, Options, Simulation};
use hitforge_tools::inspect::{Inspection, Report};
use tempfile::NamedTempFile;

crate::tests! {
    host: [
        sound_events_are_counted_and_have_no_faults,
        each_damaged_fed_is_named_with_its_event_and_byte,
        a_damaged_file_is_inspected_to_its_end,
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
        hitforge_raw::seal(words);
    });
    damage(2, Subdetector::Ecal, |words| *words.last_mut().unwrap() = 0);
    let mut pixels = frame(Header::new(FedId::from_bits(1200)), &[0; 3]);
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
    assert_eq!((report.events, report.lost.len()), (2, 1));
    assert!(report.lost[0].contains(&format!("entry 1, event {}", events[1].id)), "{}", report.lost[0]);
}

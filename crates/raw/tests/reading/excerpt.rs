//! Events that are extracted to an FRD file, and read again.

use std::io::Cursor;

use hitforge_kernels::fault::Fault;
use hitforge_kernels::fed::{FedId, Header, Subdetector};
use hitforge_raw::{Batch, Era, EventId, Excerpt, Feds, FrdWriter, Options, frame, is_extraction};

use crate::{feds, file, fragment, frd_bytes, read_sound};

fn extract(batch: &Batch, chosen: &str) -> Vec<u8> {
    let mut writer = FrdWriter::for_extraction(Cursor::new(Vec::new())).unwrap();
    writer.write_excerpt(&Excerpt::of(batch, &chosen.parse().unwrap()).unwrap()).unwrap();
    writer.finish().unwrap().into_inner()
}

/// The events after an extraction, which a second one must leave as they are.
fn extracted(batch: &Batch, chosen: &str) -> Batch {
    let bytes = extract(batch, chosen);
    let again = read_sound(file(&bytes), Options::default());
    assert!(extract(&again, chosen) == bytes);
    again
}

fn ids(batch: &Batch, event: usize) -> Vec<u16> {
    batch.event_fragments(event).iter().map(|fragment| fragment.fed).collect()
}

const ALL: &str = "0-4095";

#[test]
fn all_of_an_identity_is_kept_with_and_without_a_tcds_record() {
    let full = EventId {
        bunch_crossing: 3564,
        time: Some(1_700_000_020 << 32 | 9),
        lumi_time: Some(1_700_000_001 << 32),
        trigger_type: 3,
        bunch_spacing_ns: Some(450),
        simulated_era: Some(Era::Run2),
        is_real: false,
        ..EventId::new(9, 2, (1 << 40) + 5)
    };
    let local = EventId { is_real: true, ..EventId::new(1, 1, 1) };
    let mut batch = Batch::new();
    batch.push_event(full, [(601, fragment(601, 5))]);
    batch.push_event(local, [(700, fragment(700, 5))]);
    batch.push_event(full, [(601, fragment(601, 5)), (1024, fragment(1024, 117))]);
    let again = extracted(&batch, ALL);
    assert_eq!(again.events(), batch.events());
    assert_eq!(
        [0, 1, 2].map(|event| ids(&again, event)),
        [vec![601, 1024], vec![700, 1024], vec![601, 1024, 4095]]
    );
    assert_eq!(feds(&again, 2)[..2], feds(&batch, 2));
}

#[test]
fn an_frd_event_with_a_tcds_record_is_copied_byte_for_byte() {
    let original = frd_bytes([EventId { time: Some(77 << 32), ..EventId::new(9, 2, 3) }]);
    let copy = extract(&read_sound(file(&original), Options::default()), ALL);
    assert_eq!(copy[12..], original[12..]);
    assert_eq!([&original, &copy].map(|bytes| is_extraction(file(bytes).path())), [false, true]);
}

#[test]
fn the_triggers_feds_go_along_and_the_pixels_do_not() {
    let local_trigger = frame(Header::new(FedId::from_bits(1)).with_more_headers(true), &[0; 4]);
    let others = [2, 601, 602, 812, 813, 1025].map(|fed| (fed, fragment(fed, 60)));
    let mut batch = Batch::new();
    let id = EventId { time: Some(77 << 32), bunch_crossing: 5, ..EventId::new(9, 2, 3) };
    batch.push_event(id, others.into_iter().chain([(1, local_trigger)]));
    assert_eq!(ids(&extracted(&batch, "602"), 0), [1, 602, 812, 1025, 4095]);
}

#[test]
fn a_fed_stays_out_of_sync_without_those_that_outvoted_it() {
    let with_l1_id = |(fed, l1_id)| (fed, frame(Header::new(FedId::from_bits(fed)).with_l1_id(l1_id), &[0]));
    let mut batch = Batch::new();
    for is_real in [true, false] {
        let id = EventId { is_real, ..EventId::new(9, 2, 3) };
        batch.push_event(id, [(601, 70), (602, 69), (603, 70)].map(with_l1_id));
    }
    let blamed = |mut batch: Batch| {
        batch.check_sync(&[Subdetector::Ecal]);
        batch.sync_faults().map(|fault| (fault.event, fault.fed)).collect::<Vec<_>>()
    };
    assert_eq!(blamed(extracted(&batch, "602")), [(0, 602)]);
    assert_eq!(blamed(extracted(&batch, "601")), []);
    assert_eq!(blamed(batch), [(0, 602)]);
}

#[test]
fn broken_fragments_and_earlier_damage_come_back() {
    let bytes = |words: Vec<u64>| bytemuck::cast_slice::<u64, u8>(&words).to_vec();
    let mut batch = Batch::new();
    let broken = [
        (601, bytes(fragment(655, 2))),
        (602, vec![7; 8]),
        (603, vec![7; 9]),
        (700, bytes(fragment(700, 1))),
    ];
    batch.push_event(EventId::new(9, 2, 3), broken);
    let excerpt = Excerpt::of(&batch, &Feds::ALL).unwrap();
    assert_eq!((excerpt.unframed, excerpt.stray_bytes), (2, 9));

    let again = extracted(&batch, ALL);
    let faults = |batch: &Batch| batch.damage().iter().map(|&own| Fault::from(own)).collect::<Vec<_>>();
    assert_eq!(feds(&again, 0)[..3], feds(&batch, 0));
    assert_eq!((faults(&again), again.damage().len()), (faults(&batch), 1));
    assert_eq!(faults(&extracted(&batch, "700")), []);
}

#[test]
fn events_whose_level_1_id_restarts_stay_two() {
    let mut batch = Batch::new();
    for words in [5, 6] {
        batch.push_event(EventId::new(300_000, 2, 3), [(601, fragment(601, words))]);
    }
    let bytes = extract(&batch, ALL);
    assert_eq!(read_sound(file(bytes.repeat(2)), Options::default()).len(), 2);
}

#[test]
fn a_note_that_makes_no_sense_is_followed_only_as_far_as_it_does() {
    let items = [u64::MAX, 601, 601 | 2 << 32, 5000 | 1 << 32, 601 | 0xffff_ffff << 32];
    for item in items {
        let words = [u64::from_le_bytes(*b"hitforge"), 3, 0, 0, 0, u64::MAX, item, 0];
        let mut writer = FrdWriter::new(Cursor::new(Vec::new())).unwrap();
        writer
            .write_event(EventId::new(9, 2, 3), [frame(Header::new(FedId::from_bits(4095)), &words)])
            .unwrap();
        let mut batch = read_sound(file(writer.finish().unwrap().into_inner()), Options::default());
        batch.check_sync(&[Subdetector::Ecal]);
        assert_eq!((ids(&batch, 0), batch.damage()), (vec![4095], &[][..]), "{item:#x}");
    }
}

#[test]
fn a_list_of_feds_is_refused_unless_each_word_names_some() {
    for text in ["", "601,", "654-601", "4096", "601-4096", "-5", "ECAL-HCAL", "6O1", "601 602"] {
        assert!(text.parse::<Feds>().unwrap_err().contains("names no FED"), "{text}");
    }
    assert_eq!("ECAL".parse::<Feds>(), " 600 - 669 , 670".parse());
}

//! Broken framing within an event is damage, and the event goes on.

use hitforge_kernels::fault::DaqKind;
use hitforge_kernels::fed::{FedId, Subdetector, Trailer};
use hitforge_raw::{Batch, Damage, EventId, Options};

use crate::{feds, file, fragment, frd, read_sound};

fn event_of(payload: &[u8]) -> Batch {
    read_sound(file(frd::event(6, 1, payload)), Options::default())
}

fn damage(kind: DaqKind, fed: Option<u16>, offset: u32, bytes: u32) -> Damage {
    Damage { event: 0, fed: fed.and_then(FedId::new), kind, offset, bytes }
}

#[test]
fn fragments_come_by_fed_id_and_the_first_copy_wins() {
    let batch =
        event_of(bytemuck::cast_slice(&[fragment(700, 1), fragment(50, 2), fragment(700, 3)].concat()));
    assert_eq!(feds(&batch, 0), [(50, fragment(50, 2)), (700, fragment(700, 1))]);
    assert_eq!(batch.damage(), [damage(DaqKind::RepeatedFed, Some(700), 56, 40)]);
}

#[test]
fn a_broken_link_loses_only_its_own_fed() {
    let sound = [fragment(50, 4), fragment(601, 4), fragment(700, 4)];
    for broken in 0..3 {
        let fed = [50, 601, 700][broken];
        let cases =
            [(5, 0), (5, Trailer::new(0).0), (5, Trailer::new(5).0), (5, Trailer::new(9999).0), (0, 0)];
        for (word, value) in cases {
            let mut fragments = sound.clone();
            fragments[broken][word] = value;
            let batch = event_of(bytemuck::cast_slice(&fragments.concat()));
            let kept: Vec<_> =
                [50, 601, 700].into_iter().filter(|&id| id != fed).map(|id| (id, fragment(id, 4))).collect();
            assert_eq!(feds(&batch, 0), kept);
            let named = (word != 0).then_some(fed);
            assert_eq!(batch.damage(), [damage(DaqKind::Framing, named, 48 * broken as u32, 48)]);
        }
    }
}

#[test]
fn stray_bytes_after_the_last_fragment_are_dropped() {
    let batch = event_of(&[bytemuck::cast_slice(&fragment(601, 2)), &[1u8, 2, 3][..]].concat());
    assert_eq!(feds(&batch, 0), [(601, fragment(601, 2))]);
    assert_eq!(batch.damage(), [damage(DaqKind::OddSize, None, 32, 3)]);
}

#[test]
fn filed_fragments_reach_their_unpacker_unless_they_are_not_words() {
    let mut batch = Batch::new();
    batch
        .push_event(EventId::default(), [(700, &[1u8; 12][..]), (601, &[0; 8]), (50, &[]), (4096, &[0; 16])]);
    assert_eq!(feds(&batch, 0), [(601, vec![0])]);
    assert_eq!(
        batch.damage(),
        [damage(DaqKind::OddSize, Some(700), 0, 12), damage(DaqKind::InvalidFedId, None, 8, 16)]
    );
}

#[test]
fn only_the_subdetector_asked_for_has_its_crc_checked() {
    let mut fragments = [50, 601, 602].map(|fed| (fed, fragment(fed, 3)));
    fragments[0].1[1] ^= 1;
    fragments[2].1[1] ^= 1;
    let mut batch = Batch::new();
    batch.push_event(EventId::default(), fragments);
    batch.check_crc(Subdetector::Ecal);
    assert_eq!(batch.fragments().iter().map(|f| f.has_wrong_crc()).collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn a_slice_keeps_its_events_fragments_and_damage() {
    let mut batch = Batch::new();
    for event in 0..4 {
        batch.push_event(EventId::new(1, 1, event), [(601, fragment(601, event)), (601, fragment(601, 0))]);
    }
    let slice = batch.slice(1..3);
    assert_eq!(slice.events(), &batch.events()[1..3]);
    assert_eq!([feds(&slice, 0), feds(&slice, 1)], [feds(&batch, 1), feds(&batch, 2)]);
    assert_eq!(slice.damage().iter().map(|d| (d.event, d.offset)).collect::<Vec<_>>(), [(0, 24), (1, 32)]);
}

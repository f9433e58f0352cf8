//! Each integrity check, with what it drops and what it keeps.

use hitforge_conditions::ecal::{ChannelStatus, ElectronicsMap};
use hitforge_conditions::{RecordSet, Table as Constants};
use hitforge_kernels::ecal::dcc::format::{BLOCK_CROSSING, BLOCK_L1, Readout, srp, status, tcc};
use hitforge_kernels::fed::{Header, Subdetector, Trailer};

use super::*;

crate::tests! {
    device: [
        a_bad_fragment_header_drops_the_fragment,
        a_bad_crc_or_trailer_is_only_a_warning,
        a_bad_tower_header_drops_that_tower,
        version_0_is_not_checked_for_synchronisation,
        an_impossible_block_length_drops_the_towers_from_there_on,
        a_block_that_is_not_announced_is_reported,
        a_forced_readout_may_have_blocks_of_suppressed_towers,
        a_full_readout_drops_only_the_misnumbered_crystal,
        a_bad_trigger_block_drops_its_primitives,
        a_bad_flag_block_drops_the_crystals,
        channels_known_to_be_dead_are_no_faults,
        feds_without_crystals_are_only_counted,
    ],
    host: [an_electronics_map_must_be_whole_and_unambiguous],
}

fn a_bad_fragment_header_drops_the_fragment(device: &Device) {
    let damages: [(fn(&mut Specimen), _); _] = [
        (|specimen| specimen.words[0] = Header(specimen.words[0]).with_source_id(611).0, EcalKind::FedId),
        (|specimen| specimen.set(1, DccHeader::LENGTH, 20), EcalKind::EventLength),
        (|specimen| specimen.words.truncate(1), EcalKind::EventLength),
        (|specimen| specimen.words.truncate(DccHeader::EMPTY_EVENT_WORDS), EcalKind::EmptyEvent),
    ];
    for (damage, kind) in damages {
        for mut specimen in specimens() {
            damage(&mut specimen);
            specimen.expect(device, |_| false, &[(kind, 0)]);
        }
    }
}

fn a_bad_crc_or_trailer_is_only_a_warning(device: &Device) {
    let mut specimen = Specimen::new(dcc(30));
    let last = specimen.words.len() - 1;
    specimen.words[last] = Trailer(specimen.words[last]).with_length(3).0;
    specimen.expect(device, |_| true, &[(EcalKind::Framing, 0)]);

    let mut batch = Batch::new();
    batch.push_event(EVENT, [(630, &specimen.words)]);
    batch.check_crc(Subdetector::Ecal);
    let (output, findings) = unpack(device, &batch, &CABLING);
    assert_eq!((digis_in(&output, 0).len(), findings.of(EcalKind::Crc).count()), (9, 1));
}

fn a_bad_tower_header_drops_that_tower(device: &Device) {
    let damages = [
        (tower::ID, EcalKind::TowerId),
        (BLOCK_CROSSING, EcalKind::TowerSync),
        (BLOCK_L1, EcalKind::TowerSync),
        (tower::SAMPLES, EcalKind::SampleCount),
    ];
    for (field, kind) in damages {
        for mut specimen in specimens() {
            specimen.set(specimen.header_of(5), field, 3);
            specimen.expect(device, |channel| channel.tower() != 5, &[(kind, 5)]);
        }
    }
    let mut specimen = Specimen::new(dcc(4));
    specimen.set_status(50, status::ENABLED);
    specimen.expect(device, |_| true, &[(EcalKind::NoSuchTower, 50)]);
}

fn version_0_is_not_checked_for_synchronisation(device: &Device) {
    let mut specimen = Specimen::with(dcc(30), &[3], DccEvent { version: 0, ..DccEvent::default() });
    specimen.set(specimen.header_of(5), BLOCK_L1, 3);
    specimen.expect(device, |_| true, &[]);
}

fn an_impossible_block_length_drops_the_towers_from_there_on(device: &Device) {
    for (length, kind) in [(1, EcalKind::BlockLength), (3, EcalKind::BlockLength), (40, EcalKind::Truncated)]
    {
        for mut specimen in specimens() {
            specimen.set(specimen.header_of(5), tower::LENGTH, length);
            specimen.expect(device, |channel| channel.tower() < 5, &[(kind, 5)]);
        }
    }
}

fn a_block_that_is_not_announced_is_reported(device: &Device) {
    for mut specimen in specimens() {
        specimen.set_status(9, status::SUPPRESSED);
        specimen.expect(device, |channel| channel.tower() != 9, &[(EcalKind::LeftOver, 0)]);
    }
}

fn a_forced_readout_may_have_blocks_of_suppressed_towers(device: &Device) {
    let mut specimen = Specimen::new(dcc(4));
    specimen.set(3, DccHeader::FORCED_READOUT, 1);
    specimen.set_status(5, status::SUPPRESSED);
    specimen.expect(device, |_| true, &[]);
}

fn a_full_readout_drops_only_the_misnumbered_crystal(device: &Device) {
    let (all, full): (Vec<_>, _) =
        ((0..25).collect(), DccEvent { readout: Readout::Full, ..DccEvent::default() });
    let mut specimen = Specimen::with(dcc(30), &all, full);
    specimen.set(specimen.header_of(5) + 1 + 7 * tower::CRYSTAL_WORDS, tower::STRIP, 4);
    let lost = ElectronicsId::in_tower(dcc(30), 5, 7).unwrap();
    let (_, findings) = specimen.expect(device, |channel| channel != lost, &[(EcalKind::CrystalId, 5)]);
    assert_eq!(EcalId::from_raw(findings.faults[0].det_id), CRYSTAL_ON[lost.index()]);

    specimen.set(specimen.header_of(5), tower::LENGTH, tower::FULL_WORDS as u32 - 3);
    specimen.expect(device, |channel| channel.tower() < 5, &[(EcalKind::BlockLength, 5)]);
}

fn a_bad_trigger_block_drops_its_primitives(device: &Device) {
    for field in [tcc::ID, BLOCK_CROSSING, BLOCK_L1] {
        for (mut specimen, left) in specimens().into_iter().zip([0, 88 - 28]) {
            specimen.set(DccHeader::WORDS, field, 100);
            let (output, _) = specimen.expect(device, |_| true, &[(EcalKind::TriggerBlock, 0)]);
            assert_eq!(output.collection("EcalTrigPrim", 0).len(), left);
        }
    }
}

fn a_bad_flag_block_drops_the_crystals(device: &Device) {
    for field in [srp::FLAGS, BLOCK_CROSSING, BLOCK_L1] {
        let mut specimen = Specimen::new(dcc(30));
        specimen.set(specimen.header_of(2) - srp::WORDS, field, 3);
        let (output, _) = specimen.expect(device, |_| false, &[(EcalKind::SrBlock, 0)]);
        assert_eq!(["EcalTrigPrim", "EcalSrFlag"].map(|name| output.collection(name, 0).len()), [68, 0]);
    }
    let mut specimen = Specimen::new(dcc(30));
    specimen.words.drain(specimen.header_of(2) - srp::WORDS..specimen.header_of(2));
    specimen.set(3, DccHeader::SRP_STATUS, status::DISABLED);
    specimen.reseal();
    specimen.expect(device, |_| true, &[]);
}

fn channels_known_to_be_dead_are_no_faults(device: &Device) {
    let mut specimen = Specimen::new(dcc(30));
    let stuck = specimen.content.channels[1].0;
    specimen.content.channels[1].1 = Frame::default();
    specimen.words = specimen.content.pack(dcc(30), EVENT);
    specimen.set_status(7, status::TIMEOUT);
    specimen.expect(
        device,
        |channel| channel != stuck,
        &[(EcalKind::TowerStatus, 7), (EcalKind::GainZero, 2)],
    );

    let code = |channel: ElectronicsId| match channel.tower() {
        7 => 14,
        _ if channel == stuck => 0x40 | 10,
        _ => 0,
    };
    let mut records = RecordSet::new("test");
    records.insert::<ElectronicsMap>(MAP.clone());
    records.insert::<ChannelStatus>(Constants::from_iter(
        EcalId::all().map(|id| (id, code(MAP.channel(id).unwrap()))),
    ));
    let cabling = Cabling::from_conditions(&records.snapshot(false).unwrap()).unwrap();
    let (output, findings) = specimen.unpack(device, &cabling);
    assert_eq!((digis_in(&output, 0).len(), findings.count(EcalKind::KnownDead)), (8, 2));
    assert_eq!(findings.faults, []);
}

fn feds_without_crystals_are_only_counted(device: &Device) {
    let mut batch = Batch::new();
    batch.push_event(EVENT, [600, 655, 664].map(|fed| (fed, Specimen::new(dcc(30)).words)));
    let (output, findings) = unpack(device, &batch, &CABLING);
    assert_eq!((digis_in(&output, 0), findings.count(EcalKind::OtherFeds)), (vec![], 3));
    assert_eq!(findings.faults, []);
}

fn an_electronics_map_must_be_whole_and_unambiguous() {
    let refusal = |change: fn(&mut Vec<(EcalId, Wiring)>)| {
        let mut rows: Vec<_> = MAP.iter().map(|(id, &wiring)| (id, wiring)).collect();
        change(&mut rows);
        let mut records = RecordSet::new("test");
        records.insert::<ElectronicsMap>(Constants::from_iter(rows));
        Cabling::from_conditions(&records.snapshot(true).unwrap()).err().unwrap().to_string()
    };
    assert!(refusal(|rows| rows.truncate(14_000)).contains("14000 of the 14648 endcap crystals"));
    assert!(refusal(|rows| rows[1].1 = rows[0].1).contains("are both on DCC"));
    assert!(refusal(|rows| rows[0].1.dcc = 10).contains("which the endcaps do not have"));
    assert!(refusal(|rows| rows[0].0 = EcalId::barrel(1, 1).unwrap()).contains("the barrel's map is fixed"));
}

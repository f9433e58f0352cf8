//! Inputs that broke CMSSW's ECAL unpackers, by the number of their report.

use hitforge_kernels::ecal::dcc::format::{Readout, status};
use hitforge_kernels::ecal::{CRYSTALS, ENDCAP_CRYSTALS};
use hitforge_kernels::fed::Header;

use super::*;

crate::tests! {
    device: [
        cmssw_37430_zero_length_tower,
        cmssw_37430_unknown_trigger_type,
        cmssw_39617_search_stops_at_the_trailer,
        cmssw_41977_strip_or_crystal_out_of_range,
        cmssw_42301_bad_channel_drops_the_rest_of_its_tower,
        cmssw_50981_monitoring_blocks_are_not_crystals,
        cmssw_38088_every_crystal_read_out,
        cmssw_44956_endcap_channel_with_no_crystal,
        cmssw_38321_digis_sorted_by_id,
    ]
}

fn cmssw_37430_zero_length_tower(device: &Device) {
    for number in [2, 5, 9] {
        for mut specimen in specimens() {
            specimen.set(specimen.header_of(number), tower::LENGTH, 0);
            specimen.expect(device, |channel| channel.tower() != number, &[(EcalKind::BlockLength, number)]);
        }
    }
}

fn cmssw_37430_unknown_trigger_type(device: &Device) {
    for trigger_type in [0, 3, 4, 15] {
        for mut specimen in specimens() {
            specimen.words[0] = Header(specimen.words[0]).with_trigger_type(trigger_type).0;
            specimen.expect(device, |_| false, &[(EcalKind::TriggerType, 0)]);
        }
    }
}

fn cmssw_39617_search_stops_at_the_trailer(device: &Device) {
    // The header announces towers after the last block, so the trailer is taken for a tower's header.
    for mut specimen in specimens() {
        specimen.set_status(10, status::ENABLED);
        specimen.set_status(11, status::ENABLED);
        specimen.expect(device, |_| true, &[(EcalKind::TowerId, 10), (EcalKind::TowerId, 11)]);
    }
    // The last block takes in the trailer as well, so nothing is left to read.
    for mut specimen in specimens() {
        specimen.set(specimen.header_of(9), tower::LENGTH, 11);
        specimen.set_status(10, status::ENABLED);
        specimen.expect(device, |_| true, &[(EcalKind::Truncated, 10)]);
    }
}

fn cmssw_41977_strip_or_crystal_out_of_range(device: &Device) {
    for (field, value) in
        [tower::STRIP, tower::XTAL].into_iter().flat_map(|field| [0, 6, 7].map(|n| (field, n)))
    {
        for mut specimen in specimens() {
            specimen.set(specimen.header_of(5) + 1 + 2 * tower::CRYSTAL_WORDS, field, value);
            let keep = |channel: ElectronicsId| (channel.tower(), channel.channel()) != (5, 24);
            specimen.expect(device, keep, &[(EcalKind::CrystalOrder, 5)]);
        }
    }
}

fn cmssw_42301_bad_channel_drops_the_rest_of_its_tower(device: &Device) {
    for mut specimen in specimens() {
        // The second crystal gets the number of the first.
        let second = specimen.header_of(5) + 1 + tower::CRYSTAL_WORDS;
        specimen.set(second, tower::STRIP, 1);
        specimen.set(second, tower::XTAL, 1);
        let keep = |channel: ElectronicsId| channel.tower() != 5 || channel.channel() == 0;
        let (_, findings) = specimen.expect(device, keep, &[(EcalKind::CrystalOrder, 5)]);
        assert_eq!(findings.faults[0].byte as usize, 8 * second);
    }
}

/// Unpacks an event with every channel that has a crystal, and asserts that all come back with no fault.
fn read_everything(device: &Device, mut content: DccEvent) -> (Table, Findings) {
    let cabled = (0..READOUT_CHANNELS).filter(|&index| CRYSTAL_ON[index].is_some());
    content.channels = cabled.filter_map(ElectronicsId::from_index).map(|id| (id, frame_of(id))).collect();
    let mut batch = Batch::new();
    batch.push_event(EVENT, Dcc::all().map(|dcc| (dcc.fed() as u16, content.pack(dcc, EVENT))));
    let (output, findings) = unpack(device, &batch, &CABLING);
    assert_eq!(findings.faults, []);
    assert!(digis_in(&output, 0) == digis_of(&content.channels));
    (output, findings)
}

fn cmssw_50981_monitoring_blocks_are_not_crystals(device: &Device) {
    let laser = DccEvent { readout: Readout::Full, calibration: true, ..DccEvent::default() };
    let (_, findings) = read_everything(device, laser);
    assert_eq!(findings.count(EcalKind::MonitoringBlocks), 2 * 54);
    assert_eq!(findings.count(EcalKind::Channels) - findings.count(EcalKind::Uncabled), CRYSTALS as u64);
}

fn cmssw_38088_every_crystal_read_out(device: &Device) {
    for readout in [Readout::Selective, Readout::ZeroSuppressed, Readout::Full] {
        let (output, _) = read_everything(device, DccEvent { readout, ..DccEvent::default() });
        assert_eq!(digis_in(&output, 0).len(), 75_848);
        assert_eq!(output.collection("DigiEE", 0).len(), ENDCAP_CRYSTALS);
    }
}

fn cmssw_44956_endcap_channel_with_no_crystal(device: &Device) {
    let channels = (0..READOUT_CHANNELS).filter_map(ElectronicsId::from_index);
    let mut spare =
        channels.filter(|id| id.tower() <= id.dcc().last_tower() && CRYSTAL_ON[id.index()].is_none());
    let spare = spare.next().unwrap();
    let mut specimen = Specimen::new(spare.dcc());
    // With nothing connected, the samples may be anything.
    specimen.content.channels.push((spare, Frame::default()));
    specimen.words = specimen.content.pack(spare.dcc(), EVENT);
    let (_, findings) = specimen.expect(device, |channel| channel != spare, &[]);
    assert_eq!((findings.count(EcalKind::Uncabled), findings.count(EcalKind::Channels)), (1, 10));
}

fn cmssw_38321_digis_sorted_by_id(device: &Device) {
    let (output, _) = read_everything(device, DccEvent::default());
    for name in ["DigiEB", "DigiEE", "EcalTrigPrim", "EcalSrFlag"] {
        let ids: Vec<u32> = output.collection(name, 0).column("detId");
        assert!(ids.len() > 3000 && ids.is_sorted_by(|a, b| a < b), "{name}");
    }
}

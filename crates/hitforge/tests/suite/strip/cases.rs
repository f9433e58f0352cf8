//! Inputs that broke CMSSW in production, named after their reports.

use hitforge::Device;
use hitforge_detectors::Keep;
use hitforge_kernels::strip::mode::{Content, Packing};
use hitforge_sim::strip::Readout;

use super::{FEDS, PAYLOAD, Tracker, fed, kinds, pack, poke, row, shapes};
use crate::support::strip::{Digis, clusterize, clusters, preset};

crate::tests! {
    device: [
        cmssw_50690_strips_out_of_order,
        cmssw_50690_run_into_the_next_channel,
        cmssw_42339_channel_length_outside_the_buffer,
        cmssw_24577_cabled_fed_sent_nothing,
        cmssw_43078_strips_beyond_the_module,
        cmssw_24654_adc_above_255,
        cmssw_47629_cluster_exactly_at_threshold,
        cmssw_47629_weighted_sum_over_16_bits,
    ]
}

fn cmssw_50690_strips_out_of_order(device: &Device) {
    let unordered = [row(100, &[60, 70]), row(20, &[80, 90]), row(200, &[50])].concat();
    let event = [fed(
        Readout::USUAL,
        &[(0, &row(5, &[99])), (1, &unordered), (2, &row(7, &[88])), (3, &row(1, &[77]))],
    )];

    let (trigger, findings) = Tracker::uniform().clusters(device, &preset("run3-hlt"), &event);
    assert_eq!(shapes(&trigger), [(5, &[99][..]), (356, &[60, 70]), (519, &[88]), (1, &[77])]);
    let [fault] = findings.faults[..] else { panic!("{findings:?}") };
    assert_eq!((fault.fed, fault.electronics_id, fault.det_id), (FEDS[0], 50 << 16 | 1, trigger[0].det_id));
    assert_eq!(fault.byte as usize, PAYLOAD + 5 + 2 + 4, "the header of the second run");

    let (offline, findings) = Tracker::uniform().clusters(device, &preset("run3"), &event);
    assert_eq!(shapes(&offline), [(5, &[99][..]), (519, &[88]), (1, &[77])]);
    assert_eq!(kinds(&findings), ["Unordered"]);
}

/// The strips that their own channel sent win over those that spilled from the one before.
fn cmssw_50690_run_into_the_next_channel(device: &Device) {
    let event = [fed(Readout::USUAL, &[(0, &row(254, &[41, 42, 43, 44, 45])), (1, &row(1, &[61]))])];
    let (clusters, findings) = Tracker::uniform().clusters(device, &preset("run3"), &event);
    assert_eq!(shapes(&clusters), [(254, &[41, 42, 43, 61][..])]);
    assert_eq!(kinds(&findings), ["RunPastChannel", "ExcessStrips"]);
}

fn cmssw_42339_channel_length_outside_the_buffer(device: &Device) {
    let tracker = Tracker::uniform();
    let intact = pack(Readout::USUAL, &vec![row(9, &[70, 80]); tracker.modules.len()]);
    let (all, _) = tracker.clusters(device, &preset("run3"), &intact);
    for high_byte in [0x08, 0x10, 0xff] {
        let mut event = intact.clone();
        // The second channel, so that the first has been found already.
        poke(&mut event[0], PAYLOAD + 6 + 1, high_byte);
        let (clusters, findings) = tracker.clusters(device, &preset("run3-hlt"), &event);
        assert_eq!(clusters, all[all.len() / 2..]);
        assert_eq!(
            (kinds(&findings), findings.faults[0].byte as usize),
            (vec!["ChannelTooLong"], PAYLOAD + 6)
        );
    }
}

fn cmssw_24577_cabled_fed_sent_nothing(device: &Device) {
    let one_fed = vec![fed(Readout::USUAL, &[(0, &row(5, &[99]))])];
    let (events, findings) =
        Tracker::uniform().run(device, &preset("run3"), Keep::default(), &[vec![], one_fed, vec![]]);
    assert_eq!(clusters(&events).iter().map(Vec::len).collect::<Vec<_>>(), [0, 1, 0]);
    assert_eq!(findings.faults, []);
}

fn cmssw_43078_strips_beyond_the_module(device: &Device) {
    let (tracker, config, spill) = (Tracker::uniform(), preset("run3"), row(254, &[41, 42, 43, 44]));
    let event = [fed(Readout::USUAL, &[(2, &spill), (4, &spill), (6, &row(0, &[99]))])];
    let (found, findings) = tracker.clusters(device, &config, &event);
    assert_eq!(shapes(&found), [(766, &[41, 42][..]), (510, &[41, 42]), (0, &[99])]);
    assert_eq!(kinds(&findings), ["ExcessStrips"; 2]);

    let (det_id, strip) = (vec![tracker.modules[1].id.raw(); 4], vec![510, 511, 512, 2000]);
    let digis =
        Digis { event_offsets: vec![0, 4], det_id, strip, adc: vec![41, 42, 43, 44], content: vec![] };
    let queue = device.queue().unwrap();
    let (events, findings) = clusterize(&queue, &digis, &tracker.snapshot(), &config, Keep::default());
    assert_eq!((&clusters(&events)[0][..], kinds(&findings)), (&found[1..2], vec!["ExcessStrips"]));
}

/// CMSSW would keep the low bytes: 0, 44, 254 and 255 for the last four.
fn cmssw_24654_adc_above_255(device: &Device) {
    let mut tracker = Tracker::uniform();
    tracker.modules[0].gains[0] = 2.0;
    let is_wide = |readout: &Readout| {
        readout.mode.content() == Content::ZeroSuppressed && readout.packing != Packing::Byte
    };
    for readout in Readout::all().filter(is_wide).step_by(6) {
        let event = [fed(readout, &[(0, &row(5, &[200, 256, 300, 1022, 1023]))])];
        let full_scale = if readout.carried(1023) == 1023 { 255 } else { 254 };
        let (clusters, _) = tracker.clusters(device, &preset("run3"), &event);
        assert_eq!(shapes(&clusters), [(5, &[100, 254, 254, 254, full_scale][..])], "{readout:?}");
    }
}

/// With a noise of 5, four strips need a sum of 50, a seed 15 and each strip 10.
fn cmssw_47629_cluster_exactly_at_threshold(device: &Device) {
    let rows = [
        row(10, &[10, 15, 15, 10]),
        row(20, &[10, 15, 14, 10]),
        row(30, &[14, 14, 14, 14]),
        row(40, &[9, 25, 9]),
    ];
    let (clusters, _) =
        Tracker::uniform().clusters(device, &preset("run3"), &pack(Readout::USUAL, &[rows.concat()]));
    assert_eq!(shapes(&clusters), [(10, &[10, 15, 15, 10][..]), (41, &[25])]);
}

fn cmssw_47629_weighted_sum_over_16_bits(device: &Device) {
    let (clusters, _) = Tracker::uniform().clusters(
        device,
        &preset("run3-hlt"),
        &pack(Readout::USUAL, &[row(0, &[1023; 768])]),
    );
    let summary: Vec<_> =
        clusters.iter().map(|cluster| (cluster.adcs.len(), cluster.charge, cluster.barycenter)).collect();
    assert_eq!(summary, [(768, 768 * 255, 384.0)]);
}

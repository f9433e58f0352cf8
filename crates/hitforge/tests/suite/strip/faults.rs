//! What the strip chain reports, counts and refuses.

use hitforge::Device;
use hitforge_conditions::RecordSet;
use hitforge_conditions::strip::{BadApvs, Cabling, Connection, StripSet};
use hitforge_detectors::strip::{Config, Strip};
use hitforge_detectors::{Chain, Detector, Keep, Raw};
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::header::{self, HeaderType};
use hitforge_kernels::strip::mode::{Content, Mode, Packing};
use hitforge_kernels::strip::{ElectronicsId, ModuleId, Partition};
use hitforge_raw::seal;
use hitforge_runtime::FaultLog;
use hitforge_sim::strip::Readout;

use super::{FEDS, PAYLOAD, Tracker, batch, fed, header as daq_header, kinds, pack, poke, row, shapes};
use crate::support::strip::{Digis, clusters, preset, reconstruct};

crate::tests! {
    device: [
        only_the_offline_chain_drops_a_wrong_crc,
        a_scope_gives_digis_and_a_fault,
        a_flagged_channel_is_a_fault_unless_it_is_known_to_be_bad,
        front_end_units_that_are_missing_disabled_or_out_of_step,
        run_lengths_that_do_not_add_up_show_without_conditions,
        channels_without_cabling_or_constants_are_counted,
    ],
    host: [conditions_that_do_not_fit_together_are_refused, settings_that_make_no_sense_are_refused],
}

fn only_the_offline_chain_drops_a_wrong_crc(device: &Device) {
    for readout in Readout::all().filter(|readout| readout.mode == Mode::Lite8) {
        let mut words = fed(readout, &[(0, &row(5, &[99]))]);
        // A bit of the padding after the last channel of the first unit, in any format.
        words[2 + readout.header_type.words() + 3] ^= 1 << 32 | 1;
        for (name, count, kind) in [("run3", 0, "CrcRejected"), ("run3-hlt", 1, "Crc")] {
            let (clusters, findings) = Tracker::uniform().clusters(device, &preset(name), &[words.clone()]);
            assert_eq!((clusters.len(), kinds(&findings)), (count, vec![kind]), "{readout:?}");
        }
    }
}

fn a_scope_gives_digis_and_a_fault(device: &Device) {
    let keep = Keep { digis: true, ..Keep::default() };
    let readout = Readout { mode: Mode::Scope, packing: Packing::Wide, ..Readout::USUAL };
    let words = fed(readout, &[(1, &row(0, &[300; 256]))]);
    assert_eq!(Strip::readout_mode(&words), Some("scope"));
    let (events, findings) = Tracker::uniform().run(device, &preset("run3"), keep, &[vec![words]]);
    assert_eq!((clusters(&events).concat(), kinds(&findings)), (vec![], vec!["ScopeMode"]));
    let digis = Digis::of(&events);
    assert_eq!((digis.strip, digis.content), ((1024..1280).collect(), vec![Content::Scope as u8; 256]));
}

fn a_flagged_channel_is_a_fault_unless_it_is_known_to_be_bad(device: &Device) {
    let tracker = Tracker::uniform();
    let mut records = tracker.records();
    records.insert::<BadApvs>([(tracker.modules[0].id, 256..512)].into_iter().collect::<StripSet>());
    let (queue, snapshot) = (device.queue().unwrap(), records.snapshot(false).unwrap());
    for header_type in [HeaderType::FullDebug, HeaderType::ApvError] {
        let words =
            Readout { header_type, ..Readout::USUAL }.pack(daq_header(FEDS[0]), |channel, samples| {
                samples.extend((channel < 3).then_some((9, 99)));
                ![1, 2, 95].contains(&channel)
            });
        for (unpack_bad_channels, firsts, kind) in
            [(false, &[9][..], "ChannelStatus"), (true, &[9, 521], "ChannelStatusIgnored")]
        {
            let config = Config { unpack_bad_channels, ..preset("run3") };
            let (events, findings) =
                reconstruct(&queue, &batch(&[vec![words.clone()]]), &snapshot, &config, Keep::default());
            assert_eq!(events.collection("SiStripCluster", 0).column::<u16>("firstStrip"), firsts);
            assert_eq!((kinds(&findings), findings.faults[0].electronics_id), (vec![kind], 50 << 16 | 2));
            assert_eq!(findings.count(StripKind::KnownBad), 1);
        }
    }
}

fn front_end_units_that_are_missing_disabled_or_out_of_step(device: &Device) {
    let (tracker, readout) =
        (Tracker::uniform(), Readout { header_type: HeaderType::ApvError, ..Readout::USUAL });
    let with = |bits: u64, config: &Config| {
        let mut words = fed(readout, &[(0, &row(5, &[99])), (84, &row(7, &[88]))]);
        words[1] ^= bits;
        seal(&mut words);
        let (clusters, findings) = tracker.clusters(device, config, &[words]);
        (clusters.len(), kinds(&findings), findings.count(StripKind::Disabled))
    };
    let (usual, strict, last) =
        (preset("run3"), Config { apv_emulator_check: true, ..preset("run3") }, 1 << 7);
    assert_eq!(with(header::UNITS_MISSING.put(last), &usual), (1, vec!["UnitMissing"], 0));
    assert_eq!(with(header::UNITS_ENABLED.put(last), &usual), (1, vec![], 5));
    assert_eq!(with(header::UNITS_OVERFLOWED.put(last), &usual), (0, vec!["Overflow"], 0));
    let out_of_step = header::UNITS_IN_STEP.put(last) | header::EMULATOR_ADDRESS.put(77);
    assert_eq!(with(out_of_step, &usual), (2, vec![], 0));
    assert_eq!(with(out_of_step, &strict), (1, vec!["ChannelStatus"; 5], 0));
}

fn run_lengths_that_do_not_add_up_show_without_conditions(device: &Device) {
    let queue = device.queue().unwrap();
    for (claimed, amplitudes) in [(9, &[41, 42, 43, 44][..]), (0, &[41, 42, 43, 44]), (2, &[41, 42])] {
        let mut event = vec![fed(Readout::USUAL, &[(0, &row(5, &[41, 42, 43, 44]))])];
        poke(&mut event[0], PAYLOAD + 3, claimed);
        let (clusters, findings) = Tracker::uniform().clusters(device, &preset("run3"), &event);
        assert_eq!((shapes(&clusters), kinds(&findings)), (vec![(5, amplitudes)], vec!["RunLength"]));

        let batch = batch(&[event]);
        let raw = Raw::upload(&queue, &batch).unwrap();
        let ((), findings) = FaultLog::record(&queue, |log| Strip::check(&queue, &raw, log)).unwrap();
        assert_eq!(kinds(&findings), ["RunLength"]);
    }
}

fn channels_without_cabling_or_constants_are_counted(device: &Device) {
    let mut tracker = Tracker::uniform();
    tracker.modules[0].noise_tenths[..256].fill(0);
    tracker.modules[2].gains[..3].copy_from_slice(&[f32::NAN, 0.0, -1.0]);
    let mut strips = vec![[row(5, &[99]), row(130, &[99]), row(300, &[99]), row(400, &[99])].concat(); 3];
    strips[1].push((600, 99));
    let (clusters, findings) = tracker.clusters(device, &preset("run3"), &pack(Readout::USUAL, &strips));
    assert_eq!(
        clusters.iter().map(|cluster| cluster.first_strip).collect::<Vec<_>>(),
        [300, 400, 5, 130, 300, 400, 400]
    );
    let counts =
        [StripKind::Channels, StripKind::Uncabled, StripKind::Uncalibrated].map(|kind| findings.count(kind));
    assert_eq!((counts, kinds(&findings)), ([7, 1, 3], vec![]));
}

fn conditions_that_do_not_fit_together_are_refused() {
    let message = |records: RecordSet| {
        Chain::new::<Strip>(&preset("run3"), Keep::default(), &records.snapshot(false).unwrap())
            .err()
            .unwrap()
            .to_string()
    };
    let cabled = |links: &[(u8, ModuleId, usize)]| {
        let mut records = Tracker::uniform().records();
        let link = |&(channel, module, pair)| {
            (ElectronicsId::new(50, channel).unwrap(), Connection::to_pair(module, pair))
        };
        records.insert::<Cabling>(links.iter().map(link).collect::<hitforge_conditions::Table<_, _>>());
        message(records)
    };
    let (small, unknown) = (Tracker::uniform().modules[1].id, ModuleId::new(Partition::Tec, 1, 1, 1, 1));
    assert!(cabled(&[(0, unknown, 0)]).contains("which strip.modules does not list"));
    assert!(cabled(&[(0, small, 1), (1, small, 2)]).contains("both FED 50 channel 0 and FED 50 channel 1"));
    let missing = message(RecordSet::new("nothing"));
    assert!(missing.contains("strip.cabling, strip.modules, strip.noise and 2 more"), "{missing}");
}

fn settings_that_make_no_sense_are_refused() {
    let usual = preset("run3");
    for (config, key) in [
        (Config { seed_threshold: f32::NAN, ..usual.clone() }, "strip.seed_threshold"),
        (Config { channel_threshold: -1.0, ..usual.clone() }, "strip.channel_threshold"),
        (Config { fed_low_threshold: 2.1, ..usual.clone() }, "strip.fed_low_threshold"),
        (Config { fed_high_threshold: 13.0, ..usual.clone() }, "strip.fed_high_threshold"),
        (Config { fed_high_threshold: f32::NAN, ..usual.clone() }, "strip.fed_high_threshold"),
        (Config { max_cluster_size: 0, ..usual }, "strip.max_cluster_size"),
    ] {
        assert!(config.validate().unwrap_err().to_string().starts_with(key));
    }
}

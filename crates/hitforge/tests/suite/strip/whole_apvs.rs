//! Virgin raw, processed raw and hybrid strips of the small tracker, and the FEDs' common modes.

use std::sync::Arc;

use hitforge::Device;
use hitforge_conditions::strip::{Apv, Pedestals};
use hitforge_conditions::{Moment, RecordSet, Snapshot, Sources, Table, Validity};
use hitforge_detectors::strip::{self, CommonMode, Config, Strip};
use hitforge_detectors::{Chain, Keep, Raw, Start};
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::mode::{Content, Mode, Packing};
use hitforge_kernels::strip::{APV_STRIPS, MAX_STRIPS};
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::{Choice, Collections, FaultLog};
use hitforge_sim::strip::{Readout, Sample};
use hitforge_sim::{Random, StripMode};

use super::properties::{carried, pick, random_config, random_tracker};
use super::{FEDS, PAYLOAD, Tracker, batch, fed, kinds, pack, plain, plain_suppression, poke, row, shapes};
use crate::support::strip::{Cluster, Digis, clusters, preset, reconstruct};
use crate::support::table;

crate::tests! {
    device: [
        raw_clusters_are_those_of_cmssw_source,
        cmssw_24339_a_hybrid_apv_gives_the_true_cluster,
        each_event_takes_the_pedestals_of_its_own_interval,
        without_pedestals_kept_digis_come_with_a_fault,
        apvs_without_pedestals_are_counted,
        a_run_into_a_raw_channel_gives_way,
        the_common_modes_of_the_feds_are_given_when_named,
    ],
    host: [
        only_virgin_raw_strips_read_the_pedestals,
        the_thresholds_round_as_cmssw_does_for_every_noise,
        part_of_a_raw_apv_is_refused,
    ],
}

const VIRGIN_RAW: Readout = Readout::of(StripMode::VirginRaw);
const WITH_DIGIS: Keep = Keep { digis: true, uncalibrated: false, candidates: false };

/// The record of these pedestals, which are those of the tracker's first modules.
fn record(tracker: &Tracker, pedestals: &[Vec<u16>]) -> Table<Apv, [u16; APV_STRIPS]> {
    let modules = tracker.modules.iter().zip(pedestals);
    modules
        .flat_map(|(module, own)| Apv::of(module.id, module.gains.len()).zip(own.as_chunks().0.to_vec()))
        .collect()
}

fn with_pedestals(tracker: &Tracker, pedestals: &[Vec<u16>]) -> Snapshot {
    let mut records = tracker.records();
    records.insert::<Pedestals>(record(tracker, pedestals));
    records.snapshot(false).unwrap()
}

/// A pair whose strips read 300, but for one that reads 400.
fn one_signal() -> Vec<Sample> {
    (0..256).map(|strip| (strip, if strip == 9 { 400 } else { 300 })).collect()
}

/// Quiet and busy APVs, with values around the thresholds, at the ends of the range, and far apart.
fn random_values(random: &mut Random, pedestals: &[u16]) -> Vec<Sample> {
    let mut samples = Vec::new();
    for apv in pedestals.chunks(APV_STRIPS) {
        let common_mode = pick(random, &[0.0, 0.0, 7.0, -20.0, 128.0, -250.0]);
        let noise = pick(random, &[0.0, 1.0, 5.0, 5.0, 9.0, 300.0]);
        let occupancy = pick(random, &[0.0, 0.05, 0.3, 0.5]);
        let signal = pick(random, &[15.0, 15.0, 100.0, 2000.0]);
        for &pedestal in apv {
            let level = f32::from(pedestal) - if pedestal > 895 { 1024.0 } else { 0.0 };
            let signal = if random.chance(occupancy) { random.exponential(signal) } else { 0.0 };
            let value = random.normal(level + common_mode + signal, noise);
            samples.push((samples.len() as u16, (value as u16).min(1023)));
        }
    }
    samples
}

fn raw_clusters_are_those_of_cmssw_source(device: &Device) {
    let queue = device.queue().unwrap();
    let is_raw = |readout: &Readout| matches!(readout.mode, Mode::VirginRaw | Mode::ProcessedRaw);
    let mut found = 0;
    for (seed, readout) in (0..).zip(Readout::all().filter(is_raw)) {
        let mut random = Random::new(seed, "suppression", 0);
        let mut tracker = random_tracker(&mut random);
        tracker.modules[9].bad.extend([0..128, 129..256]);
        let config = Config {
            common_mode: pick(&mut random, &[CommonMode::Median, CommonMode::IteratedMedian]),
            clip_at_pedestal: random.chance(0.3),
            fed_low_threshold: pick(&mut random, &[2.0, 2.0, 0.0, 3.0]),
            fed_high_threshold: pick(&mut random, &[5.0, 5.0, 1.0, 12.0]),
            ..if seed % 2 == 0 { preset("run3") } else { random_config(&mut random) }
        };
        let mut draw = |_| match random.chance(0.05) {
            true => pick(&mut random, &[0, 895, 896, 1023]),
            false => 200 + random.below(100) as u16,
        };
        let pedestals: Vec<Vec<u16>> = tracker
            .modules
            .iter()
            .map(|module| (0..module.noise_tenths.len()).map(&mut draw).collect())
            .collect();
        let is_virgin = readout.mode == Mode::VirginRaw;
        let levels = |own: &Vec<u16>| if is_virgin { own.clone() } else { vec![128; own.len()] };
        let strips: Vec<_> = pedestals.iter().map(|own| random_values(&mut random, &levels(own))).collect();

        let mut expected = Vec::new();
        for ((module, pedestals), digis) in tracker.modules.iter().zip(&pedestals).zip(&strips) {
            let pedestals = is_virgin.then_some(&pedestals[..]);
            let suppressed = plain_suppression::raw(module, pedestals, &config, &carried(readout, digis));
            expected.extend(plain::clusters(module, &config, &suppressed));
        }
        // The first goes straight from the channels, and the second by way of their digis.
        let (batch, snapshot) = (batch(&[pack(readout, &strips)]), with_pedestals(&tracker, &pedestals));
        for keep in [Keep::default(), WITH_DIGIS] {
            let (events, findings) = reconstruct(&queue, &batch, &snapshot, &config, keep);
            let ours = clusters(&events).concat();
            for (ours, expected) in ours.iter().zip(&expected) {
                assert_eq!(ours, expected, "{readout:?} {config:?} {keep:?}");
            }
            assert_eq!((ours.len(), findings.faults), (expected.len(), vec![]));
        }
        found += expected.len();
    }
    assert!(found > 30_000, "{found}");
}

fn cmssw_24339_a_hybrid_apv_gives_the_true_cluster(device: &Device) {
    let baseline = -60;
    let signal = |strip| if strip == 60 { 120 } else { 0 };
    let hybrid: Vec<u16> = (0..128).map(|strip| (1024 + baseline + signal(strip)) as u16 / 2).collect();
    let ten_bits = Readout::all().filter(|readout| readout.packing == Packing::Dense);
    for readout in ten_bits.filter(|readout| readout.mode.content() == Content::ZeroSuppressed) {
        let first = [row(0, &hybrid), row(140, &[90, 255, 300, 1023])].concat();
        let second = [row(5, &[70]), row(128, &hybrid)].concat();
        let words = fed(readout, &[(0, &first), (1, &second)]);
        for name in ["run2", "run2-hlt"] {
            let (clusters, findings) =
                Tracker::uniform().clusters(device, &preset(name), std::slice::from_ref(&words));
            let expected = [(60, &[120][..]), (140, &[90, 254, 254, 255]), (261, &[70]), (444, &[120])];
            assert_eq!(shapes(&clusters), expected, "{readout:?}");
            assert_eq!((findings.count(StripKind::HybridApvs), findings.faults), (2, vec![]));
        }
    }
}

fn each_event_takes_the_pedestals_of_its_own_interval(device: &Device) {
    let tracker = Tracker::uniform();
    let mut changing = RecordSet::new("pedestals");
    for (run, of_strip_9) in [(1, 300), (2, 340)] {
        let mut pedestals = vec![300; MAX_STRIPS];
        pedestals[9] = of_strip_9;
        changing.insert_during::<Pedestals>(Validity::runs(run..=run), record(&tracker, &[pedestals]));
    }
    let sources = Sources::open([tracker.records().into(), changing.into()], false).unwrap();
    let raw = fed(VIRGIN_RAW, &[(0, &one_signal())]);
    let usual = fed(Readout::USUAL, &[(0, &row(5, &[77]))]);
    // Run 3 has no pedestals, and needs none.
    let mut batch = Batch::new();
    for (run, words) in [(3, &usual), (1, &raw), (1, &raw), (3, &usual), (2, &raw), (1, &raw)] {
        batch.push_event(EventId::new(run, 1, 1), [(FEDS[0], words)]);
    }
    for keep in [Keep::default(), WITH_DIGIS] {
        let snapshot = sources.at(Moment::run(1));
        let (events, _) = reconstruct(&device.queue().unwrap(), &batch, &snapshot, &preset("run3"), keep);
        let charges: Vec<_> = clusters(&events).concat().iter().map(|cluster| cluster.charge).collect();
        assert_eq!(charges, [77, 100, 100, 77, 60, 100]);
    }
}

fn without_pedestals_kept_digis_come_with_a_fault(device: &Device) {
    let events =
        [vec![fed(Readout::USUAL, &[(0, &row(5, &[77]))])], vec![fed(VIRGIN_RAW, &[(1, &one_signal())])]];
    let (table, findings) = Tracker::uniform().run(device, &preset("run3"), WITH_DIGIS, &events);
    assert_eq!(clusters(&table).iter().map(Vec::len).collect::<Vec<_>>(), [1, 0]);
    assert_eq!((kinds(&findings), findings.faults[0].event), (vec!["VirginRawMode"], 1));
    let digis = Digis::of(&table);
    assert_eq!(digis.strip[1..], Vec::from_iter(256..512));
    assert_eq!(digis.content[1..], [Content::VirginRaw as u8; 256]);
}

fn apvs_without_pedestals_are_counted(device: &Device) {
    let tracker = Tracker::uniform();
    let batch = batch(&[vec![fed(VIRGIN_RAW, &[(0, &one_signal()), (3, &one_signal())])]]);
    let snapshot = with_pedestals(&tracker, &[vec![300; MAX_STRIPS]]);
    for keep in [Keep::default(), WITH_DIGIS] {
        let (events, findings) =
            reconstruct(&device.queue().unwrap(), &batch, &snapshot, &preset("run3"), keep);
        assert_eq!(shapes(&clusters(&events)[0]), [(9, &[100][..])]);
        assert_eq!((findings.count(StripKind::Uncalibrated), findings.faults), (1, vec![]));
    }
}

/// The module's first pair is on one FED and its second on the other.
fn a_run_into_a_raw_channel_gives_way(device: &Device) {
    use hitforge_conditions::strip::{Cabling, Connection};
    let tracker = Tracker::uniform();
    let mut records = tracker.records();
    let link = |pair: usize| {
        let channel = hitforge_kernels::strip::ElectronicsId::new(FEDS[pair], 0).unwrap();
        (channel, Connection::to_pair(tracker.modules[0].id, pair))
    };
    records.insert::<Cabling>([0, 1].map(link).into_iter().collect::<Table<_, _>>());
    records.insert::<Pedestals>(record(&tracker, &[vec![300; MAX_STRIPS]]));
    let mut spilling = fed(Readout::USUAL, &[(0, &row(5, &[50; 20]))]);
    poke(&mut spilling, PAYLOAD + 2, 254);
    let raw = VIRGIN_RAW.pack(super::header(FEDS[1]), |channel, samples| {
        samples.extend(one_signal().into_iter().filter(|_| channel == 0));
        true
    });
    let (batch, snapshot) = (batch(&[vec![spilling, raw]]), records.snapshot(false).unwrap());
    for keep in [Keep::default(), WITH_DIGIS] {
        let (events, findings) =
            reconstruct(&device.queue().unwrap(), &batch, &snapshot, &preset("run3"), keep);
        assert_eq!(shapes(&clusters(&events)[0]), [(254, &[50, 50][..]), (265, &[100])]);
        assert_eq!(kinds(&findings), ["RunPastChannel", "ExcessStrips"]);
    }
}

fn the_common_modes_of_the_feds_are_given_when_named(device: &Device) {
    let tracker = Tracker::uniform();
    let mut words = fed(Readout { mode: Mode::ZeroSuppressed, ..Readout::USUAL }, &[(1, &row(5, &[77]))]);
    // The first channel is empty, so the second begins after its seven bytes. Its second APV gets 0x2a5.
    poke(&mut words, PAYLOAD + 7 + 5, 0xa5);
    poke(&mut words, PAYLOAD + 7 + 6, 0x02);
    let batch = batch(&[vec![fed(Readout::USUAL, &[])], vec![words]]);

    let queue = device.queue().unwrap();
    let chain = Chain::new::<Strip>(&preset("run3"), Keep::default(), &tracker.snapshot()).unwrap();
    let columns = ["detId", "apv", "commonMode"].map(|field| ("SiStripCommonMode", field));
    let choice = Arc::new(Choice { columns: Some(columns.into()), cuts: Vec::new() });
    let raw = Raw::upload(&queue, &batch).unwrap();
    let (settled, _) =
        Collections::settle(&queue, &choice, |log, out| chain.run(&queue, Start::Raw(&raw), log, out))
            .unwrap();
    let events =
        table::Table(arrow_array::RecordBatch::try_from_iter(settled.download(&queue).unwrap()).unwrap());

    assert_eq!(events.collection("SiStripCommonMode", 0).len(), 0);
    let rows = events.collection("SiStripCommonMode", 1);
    assert_eq!(rows.len(), 15 * 6 + 15 * 4);
    assert_eq!(rows.column::<u16>("commonMode")[..5], [128, 128, 128, 0x2a5, 128]);
    assert_eq!(rows.column::<u8>("apv")[4..8], [4, 5, 0, 1]);
    assert_eq!(rows.column::<u32>("detId")[5..7], [0, 1].map(|module| tracker.modules[module].id.raw()));
}

fn only_virgin_raw_strips_read_the_pedestals() {
    let (tracker, queue) = (Tracker::uniform(), Device::cpu().queue().unwrap());
    let run = |snapshot: &Snapshot, words: Vec<u64>| -> Result<Vec<Cluster>, String> {
        let chain = Chain::new::<Strip>(&preset("run3"), Keep::default(), snapshot).unwrap();
        let batch = batch(&[vec![words]]);
        let raw = Raw::upload(&queue, &batch).unwrap();
        let done = crate::support::collect(&queue, |log, out| chain.run(&queue, Start::Raw(&raw), log, out));
        done.map(|(events, _)| clusters(&events).concat()).map_err(|error| error.to_string())
    };
    let raw = || fed(VIRGIN_RAW, &[(0, &one_signal())]);
    assert_eq!(run(&tracker.snapshot(), raw()).unwrap_err(), "missing conditions: strip.pedestals");

    let snapshot = with_pedestals(&tracker, &[vec![300; MAX_STRIPS]]);
    let is_read = || snapshot.sources().provenance().iter().any(|used| used.record == "strip.pedestals");
    let processed = fed(Readout { mode: Mode::ProcessedRaw, ..VIRGIN_RAW }, &[(0, &one_signal())]);
    let mut damaged = fed(Readout::USUAL, &[(0, &row(5, &[77]))]);
    damaged[1] = hitforge_kernels::strip::header::MODE.replace(damaged[1], Mode::VirginRaw as u32);
    hitforge_raw::seal(&mut damaged);
    for (words, count) in [(fed(Readout::USUAL, &[(0, &row(5, &[77]))]), 1), (processed, 1), (damaged, 0)] {
        assert_eq!((run(&snapshot, words).unwrap().len(), is_read()), (count, false));
    }
    assert_eq!((run(&snapshot, raw()).unwrap().len(), is_read()), (1, true));
}

/// The kernels round whole numbers, and CMSSW a product of floats.
fn the_thresholds_round_as_cmssw_does_for_every_noise() {
    for fifths in [10, 25] {
        let exact = |tenths: u16| ((fifths * tenths + 25) / 50) as i16;
        let ratio = f32::from(fifths) / 5.0;
        assert!((1..512).all(|tenths| plain_suppression::threshold(ratio, tenths) == exact(tenths)));
    }
}

fn part_of_a_raw_apv_is_refused() {
    let (tracker, queue) = (Tracker::uniform(), Device::cpu().queue().unwrap());
    let modules = strip::Modules::new(&tracker.snapshot()).unwrap();
    let digis = Digis {
        event_offsets: vec![0, 127],
        det_id: vec![tracker.modules[0].id.raw(); 127],
        strip: (0..127).collect(),
        adc: vec![300; 127],
        content: vec![Content::ProcessedRaw as u8; 127],
    };
    let load = |log: &mut FaultLog| strip::Digis::from_host(&queue, &modules, digis.arrays(), log).map(drop);
    let refusal = FaultLog::record(&queue, load).unwrap_err().to_string();
    assert!(refusal.contains("strip digi 0") && refusal.contains("give all 128"), "{refusal}");
}

//! What holds for any strips and any bytes. Each case has a seed, which a failure prints.

use hitforge::Device;
use hitforge_detectors::Keep;
use hitforge_detectors::strip::Config;
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::mode::{Content, Mode, Packing};
use hitforge_raw::seal;
use hitforge_sim::Random;
use hitforge_sim::strip::{Readout, Sample};

use super::{FEDS, MODULES_PER_FED, Strips, Tracker, batch, header, pack, plain, plain_suppression};
use crate::support::mutations;
use crate::support::strip::{Digis, clusterize, clusters, preset, unpack_by_fed_channel};

crate::tests! {
    device: [
        pack_then_unpack_is_the_identity,
        clusters_are_those_of_the_definition,
        hits_agree_and_other_feds_are_spared_under_mutation,
        results_do_not_depend_on_the_batch_or_on_starting_from_digis,
    ]
}

const KEEP_ALL: Keep = Keep { digis: true, uncalibrated: false, candidates: true };

pub(super) fn pick<T: Copy>(random: &mut Random, values: &[T]) -> T {
    values[random.below(values.len() as u32) as usize]
}

/// From empty to full, with values around the thresholds and at the ends of each range.
fn random_strips(random: &mut Random, strips: usize) -> Vec<Sample> {
    let (starts, goes_on) = (pick(random, &[0.0, 0.01, 0.05, 0.3]), pick(random, &[0.3, 0.7, 0.7, 0.99]));
    let (highest, mut fired) = (pick(random, &[30, 30, 256, 256, 1024]), false);
    let sample = |strip| {
        fired = random.chance(if fired { goes_on } else { starts });
        let adc =
            if random.chance(0.02) { pick(random, &[0, 253, 254, 255, 1023]) } else { random.below(highest) };
        fired.then_some((strip as u16, adc as u16))
    };
    (0..strips).filter_map(sample).collect()
}

/// What is left of `strips` once they are packed.
pub(super) fn carried(readout: Readout, strips: &[Sample]) -> Vec<Sample> {
    strips.iter().map(|&(strip, adc)| (strip, readout.carried(adc))).collect()
}

fn random_event(random: &mut Random, tracker: &Tracker) -> Strips {
    tracker.modules.iter().map(|module| random_strips(random, module.noise_tenths.len())).collect()
}

/// Some modules have a round noise, so that sums hit the cluster threshold exactly.
pub(super) fn random_tracker(random: &mut Random) -> Tracker {
    let mut tracker = Tracker::uniform();
    for module in tracker.modules.iter_mut().skip(8) {
        let strips = module.noise_tenths.len() as u32;
        for noise in &mut module.noise_tenths {
            *noise = if random.chance(0.01) {
                pick(random, &[0, 1, 253, 254, 255, 511])
            } else {
                30 + random.below(40) as u16
            };
        }
        module
            .gains
            .iter_mut()
            .for_each(|gain| *gain = pick(random, &[0.1, 0.6, 0.9, 1.3, 9.0]) + 0.1 * random.uniform());
        for _ in 0..pick(random, &[0, 3, 60]) {
            let first =
                if random.chance(0.1) { pick(random, &[0, strips - 1]) } else { random.below(strips) };
            module.bad.push(first as u16..strips.min(first + 1 + random.below(3)) as u16);
        }
    }
    tracker
}

pub(super) fn random_config(random: &mut Random) -> Config {
    Config {
        remove_apv_shots: random.chance(0.5),
        channel_threshold: pick(random, &[0.0, 2.0, 2.0, 2.5]),
        seed_threshold: pick(random, &[1.0, 3.0, 3.0, 9.0]),
        cluster_threshold: pick(random, &[0.0, 5.0, 5.0, 7.3]),
        max_sequential_holes: pick(random, &[0, 0, 0, 2, 255]),
        max_sequential_bad: pick(random, &[0, 1, 1, 4]),
        max_adjacent_bad: pick(random, &[0, 0, 1, 255]),
        max_cluster_size: pick(random, &[4, 32, 768, 768]),
        min_charge_per_cm: pick(random, &[0.0, 0.0, 1620.0]),
        ..preset("run3")
    }
}

fn pack_then_unpack_is_the_identity(device: &Device) {
    let queue = device.queue().unwrap();
    let (mut events, mut expected) = (Vec::new(), Vec::new());
    for (event, readout) in (0..).zip(Readout::all()) {
        let mut random = Random::new(1, "round trip", event.into());
        events.push(vec![readout.pack(header(FEDS[0]), |channel, samples| {
            match readout.mode.content() {
                Content::ZeroSuppressed => samples.extend(random_strips(&mut random, 256)),
                _ if random.chance(0.8) => {}
                Content::Scope => {
                    samples.extend((0..random.below(1023) as u16).map(|i| (i, random.below(1024) as u16)))
                }
                _ => samples.extend((0..256).map(|strip| (strip, random.below(1024) as u16))),
            }
            let id = u32::from(FEDS[0]) << 16 | channel as u32;
            expected
                .extend(carried(readout, samples).into_iter().map(|(strip, adc)| (event, id, strip, adc)));
            true
        })]);
    }
    assert_eq!(events.len(), 20 * 6);
    let (digis, findings) = unpack_by_fed_channel(&queue, &batch(&events), &preset("run3"));
    assert_eq!(findings.faults, []);
    assert_eq!(digis.adc.len(), expected.len());
    for (ours, expected) in digis.rows().zip(expected) {
        assert_eq!(ours, expected, "{:?}", Readout::all().nth(expected.0 as usize));
    }
}

fn clusters_are_those_of_the_definition(device: &Device) {
    for seed in 0..150 {
        let mut random = Random::new(seed, "clusterizer", 0);
        let (tracker, config) = (
            random_tracker(&mut random),
            if seed < 20 { preset("run3-hlt") } else { random_config(&mut random) },
        );
        let readout = pick(
            &mut random,
            &[Readout::USUAL, Readout { mode: Mode::Lite10, packing: Packing::Dense, ..Readout::USUAL }],
        );
        let mut strips = random_event(&mut random, &tracker);
        let event = [pack(readout, &strips)];
        for (module, digis) in tracker.modules.iter().zip(&mut strips) {
            *digis = carried(readout, digis);
            if readout.packing == Packing::Dense {
                *digis = plain_suppression::hybrid(module, &config, digis);
            }
        }
        let modules = tracker.modules.iter().zip(&strips);
        let expected: Vec<_> =
            modules.flat_map(|(module, digis)| plain::candidates(module, &config, digis)).collect();

        let (events, _) = tracker.run(device, &config, KEEP_ALL, &event);
        let flags = events.collection("SiStripCluster", 0).column::<bool>("trueCluster");
        for (ours, expected) in clusters(&events).concat().into_iter().zip(flags.clone()).zip(&expected) {
            assert_eq!(ours, *expected, "seed {seed}: {config:?}");
        }
        assert_eq!(flags.len(), expected.len(), "seed {seed}");
        let accepted = expected.into_iter().filter_map(|(cluster, is_cluster)| is_cluster.then_some(cluster));
        assert!(
            tracker.clusters(device, &config, &event[0]).0.into_iter().eq(accepted),
            "seed {seed}: {config:?}"
        );
    }
}

/// Damages a fragment, and mostly mends its length and CRC so that the damage reaches the unpacker.
fn mutate(random: &mut Random, words: &mut Vec<u64>) {
    for _ in 0..pick(random, &[1, 1, 2, 20]) {
        let among = if random.chance(0.2) { words.len().min(20) } else { words.len() };
        let at = random.below(among as u32) as usize;
        match random.below(20) {
            0 => words.truncate(at + 1),
            1 => words.insert(at, random.bits()),
            2 => words[at] = pick(random, &[0, u64::MAX]),
            3..10 => words[at] ^= 1 << random.below(64),
            _ => {
                bytemuck::bytes_of_mut(&mut words[at])[random.below(8) as usize] =
                    pick(random, &[0, 1, 2, 128, 254, 255])
            }
        }
    }
    if random.chance(0.9) {
        seal(words);
    }
}

fn hits_agree_and_other_feds_are_spared_under_mutation(device: &Device) {
    const PER_BATCH: usize = 250;
    let readouts: Vec<_> = Readout::all().collect();
    mutations::in_batches("strip", 3000, PER_BATCH, |random| {
        let (tracker, mut config) = (random_tracker(random), random_config(random));
        config.chain = preset(pick(random, &["run3", "run3-hlt"])).chain;
        let mut strips = random_event(random, &tracker);
        strips.iter_mut().for_each(|digis| digis.drain(..digis.len().saturating_sub(25)).for_each(drop));
        let intact = pack(Readout::USUAL, &strips);
        let mutant = |_| {
            let readout = if random.chance(0.5) { Readout::USUAL } else { pick(random, &readouts) };
            let mut words = pack(readout, &strips[..MODULES_PER_FED]).swap_remove(0);
            mutate(random, &mut words);
            vec![words, intact[1].clone()]
        };
        let mutants: Vec<_> = (0..PER_BATCH).map(mutant).collect();

        let (events, findings) = tracker.run(device, &config, KEEP_ALL, &mutants);
        let (scalar, scalar_findings) = tracker.run(&mutations::witness(device), &config, KEEP_ALL, &mutants);
        assert!(events.0 == scalar.0 && findings == scalar_findings);
        // The lack of pedestals is the event's fault, and no FED's.
        let mut of_feds =
            findings.faults.iter().filter(|fault| fault.kind != StripKind::VirginRawMode.into());
        assert!(of_feds.all(|fault| fault.fed == FEDS[0]));
        let spared =
            clusters(&tracker.run(device, &config, KEEP_ALL, &[vec![vec![], intact[1].clone()]]).0).concat();
        for found in clusters(&events) {
            assert!(found.ends_with(&spared) && found.iter().all(|cluster| cluster.barycenter.is_finite()));
            assert!(found.is_sorted_by_key(|cluster| (cluster.det_id, cluster.first_strip)));
        }
        let digis = Digis::of(&events);
        let strips =
            digis.rows().zip(&digis.content).filter(|(_, content)| **content != Content::Scope as u8);
        assert!(strips.map(|((event, id, strip, _), _)| (event, id, strip)).is_sorted_by(|a, b| a < b));
    });
}

fn results_do_not_depend_on_the_batch_or_on_starting_from_digis(device: &Device) {
    let (mut random, queue, config) = (Random::new(1, "batches", 0), device.queue().unwrap(), preset("run3"));
    let tracker = random_tracker(&mut random);
    let mut events: Vec<_> =
        (0..5).map(|_| pack(Readout::USUAL, &random_event(&mut random, &tracker))).collect();
    let raw_mode = Readout { mode: Mode::ProcessedRaw, packing: Packing::Wide, ..Readout::USUAL };
    events[2][0] = pack(raw_mode, &[super::row(0, &[99; 768])]).swap_remove(0);
    events.insert(1, Vec::new());

    let (together, _) = tracker.run(device, &config, KEEP_ALL, &events);
    for (index, event) in events.iter().enumerate() {
        assert!(
            tracker.run(device, &config, KEEP_ALL, std::slice::from_ref(event)).0.0
                == together.0.slice(index, 1)
        );
    }
    let (again, _) = clusterize(&queue, &Digis::of(&together), &tracker.snapshot(), &config, KEEP_ALL);
    assert!(again.0 == together.0);
}

//! The strips' pedestals and noise, measured from virgin raw events.

use std::ops::Range;

use hitforge::{DetectorId, Device};
use hitforge_conditions::strip::{Apv, BadStrips, Noise, Pedestals, RawNoise, StripSet};
use hitforge_conditions::{Moment, Snapshot, Sources};
use hitforge_detectors::pedestals::{Flaw, Measured, Measurement, Wishes};
use hitforge_detectors::{Keep, Raw, Start, StoredDigis};
use hitforge_kernels::strip::mode::{Mode, Packing};
use hitforge_kernels::strip::pedestals::MAX_EVENTS;
use hitforge_kernels::strip::{APV_STRIPS, ModuleId};
use hitforge_raw::Batch;
use hitforge_runtime::{Collections, FaultLog};
use hitforge_sim::strip::{Defect, Readout};
use hitforge_sim::{Occupancy, Options, Random, Simulation, StripMode};

use super::{FEDS, Tracker, batch, fed, header, pack, row, shapes};
use crate::support::mutations::witness;
use crate::support::strip::{clusters, preset, reconstruct};

crate::tests! {
    device: [
        the_constants_are_the_moments_of_the_values,
        signals_in_a_few_events_pull_nothing,
        dead_stuck_and_noisy_strips_are_listed,
        neither_batches_nor_packing_nor_stored_digis_change_a_bit,
    ],
    host: [
        every_constant_of_the_simulated_tracker_comes_back,
        strips_with_too_few_events_get_no_constant,
        zero_suppressed_strips_give_a_warning_and_no_record,
        the_sums_of_a_long_run_do_not_overflow,
        the_measured_records_give_clusters_at_once,
    ],
}

const VIRGIN_RAW: Readout = Readout::of(StripMode::VirginRaw);
/// The modules of the small tracker that are read out, and their strips' noise and common mode in ADC counts.
const MODULES: usize = 4;
const NOISE: f32 = 4.0;
const COMMON_MODE: f32 = 3.0;

/// The value of each strip of each module.
type Values = Vec<Vec<u16>>;

fn pedestal(strip: usize) -> f32 {
    200.0 + (strip * 37 % 90) as f32
}

/// Events of noise. `change` is given each value with its event, module and strip.
fn run(events: usize, mut change: impl FnMut(&mut Random, [usize; 3], f32) -> f32) -> Vec<Values> {
    let mut noise = Random::new(1, "noise", 0);
    let mut changes = Random::new(1, "changes", 0);
    let mut of_module = |event: usize, module: usize| {
        let mut common_mode = 0.0;
        let value = |strip: usize| {
            if strip.is_multiple_of(APV_STRIPS) {
                common_mode = noise.normal(0.0, COMMON_MODE);
            }
            let value = noise.normal(pedestal(strip) + common_mode, NOISE);
            ((change(&mut changes, [event, module, strip], value) + 0.5) as u16).min(1023)
        };
        (0..768 - 256 * (module % 2)).map(value).collect()
    };
    (0..events).map(|event| (0..MODULES).map(|module| of_module(event, module)).collect()).collect()
}

fn quiet(events: usize) -> Vec<Values> {
    run(events, |_, _, value| value)
}

/// The first FED alone.
fn fragments(readout: Readout, run: &[Values]) -> Vec<Vec<Vec<u64>>> {
    let of_event = |event: &Values| {
        let strips = Vec::from_iter(event.iter().map(|module| row(0, module)));
        vec![pack(readout, &strips).swap_remove(0)]
    };
    run.iter().map(of_event).collect()
}

/// Goes through the passes as a job does. `feed` is to start the chain on the given events.
fn measure_with(
    device: &Device,
    snapshot: &Snapshot,
    events: usize,
    feed: impl Fn(Range<usize>, &dyn Fn(Start)),
) -> Measured {
    let measurement = Measurement::new(DetectorId::Strip, Wishes { status: true }, device);
    let chain = measurement.chain(&crate::support::preset("run3"), snapshot).unwrap();
    let queue = device.queue().unwrap();
    let mut measured = Measured::new("test");
    for most in measurement.surveys.iter().map(|&most| most as usize).chain([events]) {
        feed(0..most.min(events), &|start| {
            FaultLog::record(&queue, |log| chain.run(&queue, start, log, &mut Collections::default()))
                .unwrap();
        });
        measurement.end_pass(&mut measured).unwrap();
    }
    measured
}

fn start_on(device: &Device, batch: &Batch, start: &dyn Fn(Start)) {
    let queue = device.queue().unwrap();
    let raw = Raw::upload(&queue, batch).unwrap();
    queue.wait().unwrap();
    start(Start::Raw(&raw));
}

fn measure(device: &Device, events: &[Vec<Vec<u64>>], per_batch: usize) -> Measured {
    measure_with(device, &Tracker::uniform().snapshot(), events.len(), |own, start| {
        events[own].chunks(per_batch).for_each(|events| start_on(device, &batch(events), start));
    })
}

/// The pedestal, the noise and the raw noise of each strip in ADC counts, by APV.
fn constants(measured: &Measured) -> Vec<(Apv, [[f32; 3]; APV_STRIPS])> {
    let snapshot = measured.records.clone().snapshot(false).unwrap();
    let pedestals = snapshot.get::<Pedestals>().unwrap();
    let noise = [snapshot.get::<Noise>().unwrap(), snapshot.get::<RawNoise>().unwrap()];
    let of_apv = |(apv, pedestals): (Apv, &[u16; APV_STRIPS])| {
        let [noise, raw] = noise.each_ref().map(|table| table.get(apv).unwrap());
        let of_strip = |i: usize| [pedestals[i].into(), f32::from(noise[i]) / 10.0, f32::from(raw[i]) / 10.0];
        (apv, std::array::from_fn(of_strip))
    };
    pedestals.iter().map(of_apv).collect()
}

fn strips(measured: &Measured) -> Vec<[f32; 3]> {
    constants(measured).into_iter().flat_map(|(_, strips)| strips).collect()
}

/// The mean and the standard deviation.
fn moments(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (values.len() - 1) as f64).sqrt())
}

fn the_constants_are_the_moments_of_the_values(device: &Device) {
    let run = quiet(200);
    let measured = measure(device, &fragments(VIRGIN_RAW, &run), 50);
    let ours = strips(&measured);
    assert_eq!((ours.len(), measured.parts[0].measured, measured.parts[0].too_few), (2560, 2560, 0));

    let flat = Vec::from_iter(run.iter().map(|event| event.concat()));
    let means = Vec::from_iter(
        (0..2560).map(|strip| flat.iter().map(|own| f64::from(own[strip])).sum::<f64>() / 200.0),
    );
    let common_modes = Vec::from_iter(flat.iter().map(|event| {
        let shifts =
            Vec::from_iter(event.iter().zip(&means).map(|(&value, mean)| (f64::from(value) - mean) as f32));
        Vec::from_iter(shifts.chunks(APV_STRIPS).map(|apv| f64::from(crate::support::median(apv.to_vec()))))
    }));
    for (strip, [pedestal, noise, raw_noise]) in ours.into_iter().enumerate() {
        let values = Vec::from_iter(flat.iter().map(|event| f64::from(event[strip])));
        let (mean, scatter) = moments(&values);
        // The records are rounded to counts and to tenths.
        assert!((f64::from(pedestal) - mean).abs() < 0.501, "strip {strip}: {pedestal} for {mean}");
        assert!((f64::from(raw_noise) - scatter).abs() < 0.051, "strip {strip}: {raw_noise} for {scatter}");
        // Our common mode is a whole number, and is taken about rough references.
        let less = values.iter().zip(&common_modes).map(|(value, own)| value - own[strip / APV_STRIPS]);
        let (_, scatter) = moments(&Vec::from_iter(less));
        assert!((f64::from(noise) - scatter).abs() < 0.2, "strip {strip}: {noise} for {scatter}");
    }
}

fn signals_in_a_few_events_pull_nothing(device: &Device) {
    // Particles in one event of twenty on each strip, and two events in which all strips are lifted or pulled down.
    let busy = run(100, |random, [event, ..], value| match event {
        3 => value + 90.0,
        40 => value - 150.0,
        _ if random.chance(0.05) => value + 80.0 + random.exponential(100.0),
        _ => value,
    });
    let [calm, busy] = [quiet(100), busy].map(|run| measure(device, &fragments(VIRGIN_RAW, &run), 100));
    assert_eq!((&calm.flagged, calm.parts[0].signals), (&busy.flagged, 0.0));
    assert!((0.06..0.08).contains(&busy.parts[0].signals), "{:?}", busy.parts);
    for which in 0..3 {
        let shifts =
            strips(&busy).into_iter().zip(strips(&calm)).map(|(a, b)| f64::from(a[which] - b[which]));
        let (mean, scatter) = moments(&Vec::from_iter(shifts));
        // If the signals counted, each of the three would be off by more than 8 counts.
        assert!(mean.abs() < 0.05 && scatter < 0.5, "{which}: {mean} {scatter}");
    }
}

fn dead_stuck_and_noisy_strips_are_listed(device: &Device) {
    let run = run(64, |random, [_, module, strip], value| match (module, strip) {
        (0, 5) => 0.0,
        (0, 700..703) | (2, 128..256) => 333.0,
        (1, 17) => random.normal(value, 4.0 * NOISE),
        (1, 18) => value + 700.0,
        _ => value,
    });
    let mut events = fragments(VIRGIN_RAW, &run);
    // The second FED has every channel but one, and reads the same on each.
    for (event, values) in events.iter_mut().zip(&run) {
        event.push(VIRGIN_RAW.pack(header(FEDS[1]), |channel, samples| {
            samples.extend(row(0, &values[3][..256]));
            channel != 1
        }));
    }
    let measured = measure(device, &events, 7);
    let ids = Vec::from_iter(Tracker::uniform().modules.iter().map(|module| module.id.raw()));
    let module = |det_id| ids.iter().position(|&own| own == det_id).unwrap();
    let found = measured.flagged.iter().map(|own| (module(own.det_id), &own.channel[..], own.flaw));
    let (found, silent): (Vec<_>, Vec<_>) = found.partition(|own| !(MODULES..30).contains(&own.0));
    let expected = [
        (0, "TIB strip 5", Flaw::Dead),
        (0, "TIB strips 700 to 702", Flaw::Stuck),
        (1, "TIB strip 17", Flaw::Noisy),
        (1, "TIB strip 18", Flaw::Stuck),
        (2, "TIB strips 128 to 255", Flaw::Stuck),
        (30, "TOB strips 256 to 511", Flaw::Dead),
    ];
    assert_eq!(found, expected);
    assert_eq!((silent.len(), silent[0]), (26, (4, "TIB strips 0 to 767", Flaw::Dead)));

    let constants = constants(&measured);
    assert_eq!(constants[0].1[5], [0.0; 3]);
    assert!(constants[6].1[17][1] > 3.0 * NOISE);
    assert!(constants.iter().all(|(apv, _)| (apv.module().raw(), apv.number()) != (ids[2], 1)));
    let bad = measured.records.clone().snapshot(false).unwrap().get::<BadStrips>().unwrap();
    let first = Vec::from_iter(bad.iter().take(4).map(|(id, strips)| (module(id.raw()), strips)));
    assert_eq!(first, [(0, 5..6), (0, 700..703), (1, 17..19), (2, 128..256)]);
}

fn neither_batches_nor_packing_nor_stored_digis_change_a_bit(device: &Device) {
    let run = run(40, |random, _, value| if random.chance(0.02) { value + 30.0 } else { value });
    let events = fragments(VIRGIN_RAW, &run);
    let expected = strips(&measure(&witness(device), &events, 1));
    let dense = fragments(Readout { packing: Packing::Dense, ..VIRGIN_RAW }, &run);
    assert!(strips(&measure(device, &dense, 13)) == expected);

    let tracker = Tracker::uniform();
    let keep = Keep { digis: true, ..Keep::default() };
    let stored = measure_with(device, &tracker.snapshot(), events.len(), |own, start| {
        let (table, _) = tracker.run(device, &preset("run3"), keep, &events[own.clone()]);
        start(Start::Digis(&StoredDigis {
            events: batch(&events[own]).events(),
            table: &table.0,
            faults: &[],
        }));
    });
    assert!(strips(&stored) == expected);
}

/// Each is within its statistical error, which is told by the pulls of all nine million.
fn every_constant_of_the_simulated_tracker_comes_back() {
    const EVENTS: usize = 48;
    let strip_mode = StripMode::VirginRaw;
    let simulation = Simulation::new(Options {
        ecal: false,
        hcal: false,
        strip_mode,
        ..Options::new(Occupancy::Pedestal)
    });
    let truth = Sources::open([simulation.conditions().into()], false).unwrap().at(Moment::run(1));
    let device = Device::cpu();
    let measured = measure_with(&device, &truth, EVENTS, |own, start| {
        for first in own.step_by(4) {
            start_on(&device, &simulation.batch(first as u64..first as u64 + 4).0, start);
        }
    });

    let (pedestals, noise) = (truth.get::<Pedestals>().unwrap(), truth.get::<Noise>().unwrap());
    let bad = StripSet::all_bad(&truth).unwrap();
    let mut pulls = [const { Vec::new() }; 3];
    for (apv, strips) in constants(&measured) {
        let (pedestals, noise) = (pedestals.get(apv).unwrap(), noise.get(apv).unwrap());
        for (i, ours) in strips.into_iter().enumerate() {
            let strip = (apv.number() * APV_STRIPS + i) as u16;
            if bad.covers(apv.module(), strip..strip + 1) {
                continue;
            }
            let noise = f32::from(noise[i]) / 10.0;
            let raw = noise.hypot(COMMON_MODE);
            let of_width = |width: f32| width * width / (2 * (EVENTS - 1)) as f32 + 0.01 / 12.0;
            let variances = [raw * raw / EVENTS as f32 + 1.0 / 12.0, of_width(noise), of_width(raw)];
            for (which, expected) in [pedestals[i].into(), noise, raw].into_iter().enumerate() {
                pulls[which].push(f64::from((ours[which] - expected) / variances[which].sqrt()));
            }
        }
    }
    assert!(pulls[0].len() > 9_200_000);
    for own in &pulls {
        let (mean, width) = moments(own);
        let worst = own.iter().fold(0.0, |worst: f64, pull| worst.max(pull.abs()));
        // The standard deviation of 48 values is itself low by 0.05 of its error.
        assert!(mean.abs() < 0.1 && (0.95..1.05).contains(&width) && worst < 6.5, "{mean} {width} {worst}");
    }

    let flaw_of = |id: ModuleId, strip: u16| {
        let own = &measured.flagged[measured.flagged.partition_point(|own| own.det_id < id.raw())..];
        let name = format!(" strip {strip}");
        own.iter()
            .take_while(|own| own.det_id == id.raw())
            .find(|own| own.channel.ends_with(&name))
            .map(|own| own.flaw)
    };
    let mut single = 0;
    for (id, strips) in bad.iter().filter(|(_, strips)| strips.len() == 1) {
        let expected = match Defect::of(strips.start.into()) {
            Defect::Dead => Flaw::Dead,
            Defect::Stuck => Flaw::Stuck,
            Defect::Noisy => Flaw::Noisy,
        };
        assert_eq!(flaw_of(id, strips.start), Some(expected), "module {id}, strip {}", strips.start);
        single += 1;
    }
    let found = measured.records.clone().snapshot(false).unwrap().get::<BadStrips>().unwrap();
    assert!(single > 15_000 && found.iter().all(|(id, strips)| bad.covers(id, strips)));
}

fn strips_with_too_few_events_get_no_constant() {
    let device = Device::cpu();
    let events = fragments(VIRGIN_RAW, &quiet(32));
    assert_eq!(strips(&measure(&device, &events, 8)).len(), 2560);
    let measured = measure(&device, &events[..31], 8);
    assert_eq!((measured.records.kinds().count(), measured.parts[0].too_few), (0, 2560));

    // The last module joins after the survey.
    let mut run = quiet(60);
    run[..9].iter_mut().for_each(|event| event.truncate(MODULES - 1));
    let measured = measure(&device, &fragments(VIRGIN_RAW, &run), 8);
    assert_eq!((strips(&measured).len(), measured.parts[0].too_few), (2048, 512));
    assert!(measured.warnings[0].starts_with("4 APVs of the strips were not measured"));
}

fn zero_suppressed_strips_give_a_warning_and_no_record() {
    for readout in [Readout::USUAL, Readout { mode: Mode::ProcessedRaw, ..VIRGIN_RAW }] {
        let measured = measure(&Device::cpu(), &fragments(readout, &quiet(32)), 8);
        assert_eq!((measured.records.kinds().count(), measured.flagged.len()), (0, 0));
        assert!(measured.warnings[0].contains("virgin raw"), "{:?}", measured.warnings);
    }
}

fn the_sums_of_a_long_run_do_not_overflow() {
    // A strip that swings by 250 counts adds 2^31 to its squares within 35 000 events.
    let event = |number: u16| {
        let value = |strip: u16| match strip {
            0 => [250, 750, 500, 500, 250, 750, 250, 750][usize::from(number)],
            _ => 300 + (number + strip) % 8,
        };
        vec![fed(VIRGIN_RAW, &[(0, &row(0, &Vec::from_iter((0..256).map(value))))])]
    };
    let device = Device::cpu();
    let [survey, long] = [16, 4096].map(|events| batch(&Vec::from_iter((0..events).map(|i| event(i % 8)))));
    let measured = measure_with(&device, &Tracker::uniform().snapshot(), 2 * MAX_EVENTS, |own, start| {
        let batch = if own.len() == survey.len() { &survey } else { &long };
        own.step_by(batch.len()).for_each(|_| start_on(&device, batch, start));
    });
    let [pedestal, _, raw_noise] = strips(&measured)[0];
    assert_eq!((pedestal, raw_noise), (500.0, 216.5));
}

fn the_measured_records_give_clusters_at_once() {
    let device = Device::cpu();
    let measured = measure(&device, &fragments(VIRGIN_RAW, &quiet(300)), 100);
    let sources =
        Sources::open([Tracker::uniform().records().into(), measured.records.into()], false).unwrap();
    let hit = run(1, |_, [_, module, strip], _| {
        pedestal(strip) + if (module, strip) == (1, 77) { 120.0 } else { 0.0 }
    });
    let batch = batch(&fragments(VIRGIN_RAW, &hit));
    let snapshot = sources.at(Moment::run(1));
    let (events, _) =
        reconstruct(&device.queue().unwrap(), &batch, &snapshot, &preset("run3"), Keep::default());
    let clusters = clusters(&events).concat();
    assert!(matches!(shapes(&clusters)[..], [(77, [119..=121])]), "{clusters:?}");
}

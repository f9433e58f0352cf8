//! Signals, bad channels, runs of other kinds, and what jobs make of the folder.

use std::num::NonZeroUsize;

use hitforge::pedestals::Flaw::{Dead, Noisy, Stuck};
use hitforge::{Device, Job};
use hitforge_conditions::{Kind, Moment, RecordSet, Source, Sources, Table, ecal, hcal};
use hitforge_kernels::ecal::Gain;
use hitforge_kernels::hcal::Subdetector;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_sim::Random;

use super::stand::{CONDITIONS, Counts, EVENTS, Stand, TRUTH, capacitor, maps, noise, setup};
use crate::support::jobs::{Setup, explanation, frd};
use crate::support::pedestals::{Measured, covariance, mean};

crate::tests! {
    device: [
        the_constants_are_those_of_the_frames_without_signals,
        the_bits_depend_on_no_device_thread_batch_or_order,
        bad_channels_are_flagged_and_get_a_status,
    ],
    host: [
        a_channel_needs_32_events,
        the_folder_patches_only_the_gains_and_channels_that_were_measured,
        counts_without_qie_constants_give_the_same_hits,
        sipms_without_bias_give_plain_pedestals,
        a_channel_that_is_always_pulsed_gets_no_constant_and_no_flag,
        a_run_with_pulses_or_zero_suppression_is_refused,
    ],
}

/// Whether a channel gets a signal in an event: in about one of twelve.
fn has_signal(channel: usize, event: usize) -> bool {
    (event + channel).is_multiple_of(12)
}

fn add_pulse(frame: &mut [u16]) {
    frame.iter_mut().skip(1).zip([60, 25, 5]).for_each(|(count, height)| *count += height);
}

fn with_signals(stand: &Stand) -> Stand {
    let mut stand = stand.clone();
    for (channel, counts) in stand.counts().enumerate() {
        let frames = counts.iter_mut().enumerate().filter(|(event, _)| has_signal(channel, *event));
        frames.for_each(|(_, frame)| add_pulse(frame));
    }
    stand
}

/// The events in which a channel has none.
fn quiet(channel: usize, counts: &Counts) -> impl Iterator<Item = (usize, &Vec<u16>)> {
    counts.iter().enumerate().filter(move |(event, _)| !has_signal(channel, *event))
}

#[track_caller]
fn assert_near(found: f32, expected: f64, tolerance: f64) {
    assert!((f64::from(found) - expected).abs() <= tolerance, "{found} for {expected}");
}

fn the_constants_are_those_of_the_frames_without_signals(device: &Device) {
    let stand = Stand::new();
    let measured = with_signals(&stand).measure(device, &setup()).unwrap();
    assert!(measured.found.flagged.is_empty() && measured.found.outcome.alerts.is_empty());
    assert!(measured.found.parts.iter().all(|part| part.signals == 1.0 / 12.0));

    let pedestals = measured.get::<ecal::Pedestals>();
    assert_eq!(pedestals.len(), stand.crystals.len());
    let mut pooled = [0.0; 10];
    for (channel, own) in stand.crystals.iter().enumerate() {
        let samples: [Vec<f64>; 10] =
            std::array::from_fn(|k| quiet(channel, &own.counts).map(|(_, frame)| frame[k].into()).collect());
        let at = |distance: usize| {
            mean(&Vec::from_iter((distance..10).map(|k| covariance(&samples[k - distance], &samples[k]))))
        };
        let [found, ..] = pedestals.get(own.id).unwrap();
        assert_near(found.mean, mean(&samples.concat()), 1e-5);
        assert_near(found.rms, at(0).sqrt(), 1e-6);
        pooled.iter_mut().enumerate().for_each(|(distance, sum)| *sum += at(distance));
    }
    let [[correlation, ..], _] = measured.get::<ecal::SamplesCorrelation>().parts();
    correlation.into_iter().zip(pooled).for_each(|(found, sum)| assert_near(found, sum / pooled[0], 1e-6));

    let coders = TRUTH.get::<hcal::QieData>().unwrap();
    let means = [measured.get::<hcal::Pedestals>(), measured.get::<hcal::EffectivePedestals>()];
    let covariances = measured.get::<hcal::PedestalCovariances>();
    for (channel, own) in (stand.crystals.len()..).zip(&stand.cells) {
        let part = own.id.subdetector();
        let scale = if part == Subdetector::Ho { Scale::SevenBit } else { Scale::EightBit };
        let charge = |count: u16, i| f64::from(coders.get(own.id).unwrap().charge(scale, count as u8, i));
        let found =
            means[usize::from(matches!(part, Subdetector::Hb | Subdetector::He))].get(own.id).unwrap();
        for (i, distance) in (0..16).map(|place| (place / 4, place % 4)) {
            let j = (i + distance) % 4;
            let (mut first, mut second) = (Vec::new(), Vec::new());
            for (event, frame) in quiet(channel, &own.counts) {
                for k in (0..frame.len() - distance).filter(|&k| capacitor(event, k) == i) {
                    first.push(charge(frame[k], i));
                    second.push(charge(frame[k + distance], j));
                }
            }
            if distance == 0 {
                assert_near(found.values[i], mean(&first), 3e-4);
            }
            let values = covariances.get(own.id).unwrap().values;
            let expected = if first.is_empty() { 0.0 } else { covariance(&first, &second) };
            assert_near(values[i][j], expected, 3e-4 * f64::from(values[i][i] * values[j][j]).sqrt());
        }
    }
}

fn the_bits_depend_on_no_device_thread_batch_or_order(device: &Device) {
    // Signals of every size, so that the windows decide something.
    let mut stand = Stand::new();
    let random = &mut Random::new(1, "signals", 0);
    for frame in stand.counts().flatten() {
        frame[1] += if random.chance(0.1) { random.below(30) as u16 } else { 0 };
    }
    let mut events = stand.events();
    let file = frd(&events);
    let plain = Job { threads: NonZeroUsize::MIN, ..setup().job(&Device::cpu(), &[&file]).unwrap() };
    let expected = Measured::by(&plain).unwrap().contents();

    events.reverse();
    let reversed = frd(&events);
    let stored = Setup { fill_nominal: true, ..setup() }.keeping("digis").run(&file).file;
    for (input, threads, batch_bytes) in [(&file, 3, 0), (&reversed, 2, 200_000), (&stored, 2, 1 << 20)] {
        let threads = NonZeroUsize::new(threads).unwrap();
        let job = Job { threads, batch_bytes: Some(batch_bytes), ..setup().job(device, &[input]).unwrap() };
        assert_eq!(Measured::by(&job).unwrap().contents(), expected);
    }
}

fn bad_channels_are_flagged_and_get_a_status(device: &Device) {
    let mut stand = Stand::new();
    let random = &mut Random::new(1, "bad", 0);
    let mut spoil = |counts: &mut Counts, how: usize| {
        let samples = counts[0].len();
        match how {
            0 => counts.fill(Vec::new()),
            1 => counts.fill(vec![0; samples]),
            2 => counts.fill(vec![17; samples]),
            3 => *counts = noise(random, samples, 5, 20),
            _ => counts.iter_mut().step_by(3).for_each(|frame| add_pulse(frame)),
        }
    };
    let flaws = [Dead, Dead, Stuck, Noisy, Noisy];
    let (mut crystals, mut cells) = (Vec::new(), Vec::new());
    for (how, flaw) in flaws.into_iter().enumerate() {
        spoil(&mut stand.crystals[how].counts, how);
        crystals.push((stand.crystals[how].id, flaw, if flaw == Noisy { 3 } else { 11 }));
        for part in [Subdetector::Hb, Subdetector::Hf, Subdetector::Ho] {
            let own = stand.cells.iter_mut().filter(|own| own.id.subdetector() == part).nth(how).unwrap();
            spoil(&mut own.counts, how);
            cells.push((own.id, flaw, if flaw == Noisy { 1 << 6 } else { 1 << 5 }));
        }
    }
    for (place, gain, code) in [(5, Gain::X6, 8), (6, Gain::X1, 9)] {
        stand.crystals[place].gains.fill(gain);
        crystals.push((stand.crystals[place].id, Stuck, code));
    }
    for own in &mut stand.crystals[50..75] {
        spoil(&mut own.counts, 0);
        crystals.push((own.id, Dead, 13));
    }

    // A worse code stays, and so do all other bits.
    let mut earlier = RecordSet::new("status");
    earlier.insert::<ecal::ChannelStatus>(Table::from_iter([(crystals[0].0, 14), (crystals[3].0, 64 + 2)]));
    earlier.insert::<hcal::ChannelQuality>(Table::from_iter([(cells[0].0, 2)]));
    (crystals[0].2, crystals[3].2, cells[0].2) = (14, 64 + 3, 2 + 32);
    let measured = stand.measure(device, &setup().and(earlier)).unwrap();

    let mut expected = Vec::from_iter(crystals.iter().map(|(id, flaw, _)| (id.raw(), *flaw)));
    expected.extend(cells.iter().map(|(id, flaw, _)| (id.raw(), *flaw)));
    expected.sort();
    assert_eq!(Vec::from_iter(measured.found.flagged.iter().map(|own| (own.det_id, own.flaw))), expected);
    assert_eq!(measured.contents()[1].lines().count(), 1 + expected.len());
    assert!(*measured.get::<ecal::ChannelStatus>() == crystals.iter().map(|own| (own.0, own.2)).collect());
    assert!(*measured.get::<hcal::ChannelQuality>() == cells.iter().map(|own| (own.0, own.2)).collect());
    let (pedestals, covariances) =
        (measured.get::<ecal::Pedestals>(), measured.get::<hcal::PedestalCovariances>());
    assert!(crystals.iter().all(|&(id, flaw, _)| pedestals.get(id).is_some() == (flaw == Noisy)));
    assert!(cells.iter().all(|&(id, flaw, _)| covariances.get(id).is_some() == (flaw == Noisy)));
}

fn a_channel_needs_32_events() {
    let mut stand = Stand::new();
    for (place, events) in [31, 32].into_iter().enumerate() {
        stand.crystals[place].counts[events..].fill(Vec::new());
        stand.cells[place].counts[events..].fill(Vec::new());
    }
    let measured = with_signals(&stand).measure(&Device::cpu(), &setup()).unwrap();
    let (pedestals, covariances) =
        (measured.get::<ecal::Pedestals>(), measured.get::<hcal::PedestalCovariances>());
    for (place, has_constants) in [false, true].into_iter().enumerate() {
        assert_eq!(pedestals.get(stand.crystals[place].id).is_some(), has_constants);
        assert_eq!(covariances.get(stand.cells[place].id).is_some(), has_constants);
    }
    assert_eq!(measured.found.parts.iter().map(|part| part.too_few).sum::<usize>(), 2);
    assert!(measured.found.flagged.is_empty());

    let file = frd(&stand.events()[..31]);
    let error = Measured::by(&setup().job(&Device::cpu(), &[&file]).unwrap()).err().unwrap();
    assert!(error.to_string().contains("nothing was measured in 31 events"), "{error}");
}

fn the_folder_patches_only_the_gains_and_channels_that_were_measured() {
    let mut stand = Stand::new();
    let in_gain_12 = stand.measure(&Device::cpu(), &setup()).unwrap();
    stand.crystals.iter_mut().for_each(|own| own.gains.fill(Gain::X1));
    stand.crystals.iter_mut().flat_map(|own| own.counts.iter_mut().flatten()).for_each(|count| *count += 7);
    let in_gain_1 = stand.measure(&Device::cpu(), &setup()).unwrap();

    let stacked =
        Sources::open([CONDITIONS.clone().into(), in_gain_12.source(), in_gain_1.source()], false).unwrap();
    let snapshot = stacked.at(Moment::run(1));
    let (own, beneath) = (in_gain_12.get::<ecal::Pedestals>(), TRUTH.get::<ecal::Pedestals>().unwrap());
    let pedestals = snapshot.get::<ecal::Pedestals>().unwrap();
    assert_eq!(pedestals.len(), beneath.len());
    for ((id, found), (_, beneath)) in pedestals.iter().zip(beneath.iter()) {
        let Some([in_12, ..]) = own.get(id) else {
            assert_eq!(found, beneath);
            continue;
        };
        assert_eq!(found[..2], [*in_12, beneath[1]]);
        assert_near(found[2].mean, f64::from(in_12.mean) + 7.0, 1e-4);
    }
    let [barrel, endcaps] = snapshot.get::<ecal::SamplesCorrelation>().unwrap().parts();
    let beneath = TRUTH.get::<ecal::SamplesCorrelation>().unwrap().parts();
    assert!(barrel[0] == barrel[2] && barrel[0] != beneath[0][0]);
    assert!(barrel[1] == beneath[0][1] && endcaps == beneath[1]);
    assert_eq!(
        snapshot.get::<hcal::Pedestals>().unwrap().len(),
        TRUTH.get::<hcal::Pedestals>().unwrap().len()
    );
    assert!(stacked.warnings().is_empty());

    // Named as one record, it replaces the whole. The gains that it lacks are then nominal.
    let named = Source::record(Kind::of::<ecal::Pedestals>(), in_gain_12.folder.path());
    let replaced = Sources::open([CONDITIONS.clone().into(), named], false).unwrap();
    let pedestals = replaced.at(Moment::run(1)).get::<ecal::Pedestals>().unwrap();
    assert_eq!(pedestals.len(), stand.crystals.len());
    assert!(pedestals.iter().all(|(_, gains)| gains[1] == ecal::Pedestal { mean: 200.0, rms: 0.9 }));
    assert!(replaced.warnings()[0].contains("1700 rows were not measured in gain 6 or 1"));
}

fn counts_without_qie_constants_give_the_same_hits() {
    let stand = Stand::new();
    let in_fc = stand.measure(&Device::cpu(), &setup()).unwrap();
    let in_counts =
        stand.measure(&Device::cpu(), &Setup { sources: vec![maps().into()], ..setup() }).unwrap();
    assert!(in_counts.get::<hcal::Pedestals>().iter().all(|(_, own)| own.is_adc()));
    assert!(in_counts.found.outcome.warnings[0].contains("in ADC counts and not in fC"));

    let file = stand.file();
    let [expected, found] = [in_fc, in_counts].map(|measured| {
        let hits = Setup { fill_nominal: true, ..setup().and(measured.source()) }.run(&file).events;
        let of_event =
            |event| ["RecHitHF", "RecHitHO"].map(|name| hits.collection(name, event).column::<f32>("energy"));
        (0..EVENTS).flat_map(of_event).flatten().collect::<Vec<_>>()
    });
    assert!(expected.len() > 1000 && found.len() == expected.len());
    found.into_iter().zip(expected).for_each(|(found, expected)| assert_near(found, expected.into(), 1e-3));
}

fn sipms_without_bias_give_plain_pedestals() {
    let stand = Stand::new();
    let measured =
        stand.measure(&Device::cpu(), &setup().set("hcal.hbhe.effective_pedestals=false")).unwrap();
    assert_eq!(measured.get::<hcal::Pedestals>().len(), stand.cells.len());
    assert!(!measured.found.records.iter().any(|name| name.contains("effective")));
}

fn a_channel_that_is_always_pulsed_gets_no_constant_and_no_flag() {
    let mut stand = Stand::new();
    let pulsed = [&mut stand.crystals[0].counts, &mut stand.cells[0].counts];
    pulsed.into_iter().flatten().for_each(|frame| add_pulse(frame));
    let measured = stand.measure(&Device::cpu(), &setup()).unwrap();
    let (pedestals, covariances) =
        (measured.get::<ecal::Pedestals>(), measured.get::<hcal::PedestalCovariances>());
    assert!(pedestals.get(stand.crystals[0].id).is_none() && pedestals.len() + 1 == stand.crystals.len());
    assert!(covariances.get(stand.cells[0].id).is_none() && covariances.len() + 1 == stand.cells.len());
    assert!(measured.found.flagged.is_empty());
    assert!(measured.found.outcome.alerts[0].ends_with(&stand.crystals[0].id.to_string()));

    stand.counts().flatten().for_each(|frame| add_pulse(frame));
    let message = explanation(stand.measure(&Device::cpu(), &setup()).err().unwrap());
    assert!(message.contains("most channels of EB gain 12 have a pulse"), "{message}");
}

fn a_run_with_pulses_or_zero_suppression_is_refused() {
    type Change = fn(&mut Counts);
    let pulsed: Change = |counts| counts.iter_mut().for_each(|frame| frame[1] += 3);
    let suppressed: Change = |counts| {
        let least = counts[0][1].min(counts[1][1]);
        counts.iter_mut().filter(|frame| frame[1] < least).for_each(Vec::clear);
    };
    for (change, words) in [(pulsed, "have a pulse in most events"), (suppressed, "zero suppression")] {
        let mut stand = Stand::new();
        stand.counts().for_each(change);
        for detector in setup().settings.detectors {
            let setup = Setup::new(&[detector], setup().sources);
            let message = explanation(stand.measure(&Device::cpu(), &setup).err().unwrap());
            assert!(message.contains(words) && message.contains("AllowUnmatched"), "{message}");
            let allowed = stand.measure(&Device::cpu(), &Setup { allow_unmatched: true, ..setup }).unwrap();
            assert!(allowed.found.outcome.alerts[0].contains(words));
        }
    }
}

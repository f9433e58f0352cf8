//! The hits against CMSSW's for a few hundred channels, and against the truth for what those do not cover.

use hitforge::{Device, Preset};
use hitforge_kernels::hcal::hit::{flags, quality};
use hitforge_sim::Random;

use super::*;
use crate::support::hf_ho;
use crate::support::mahi::{Rows, fixture, preset, reconstruct};

crate::tests! {
    device: [
        hbhe_agrees_with_cmssw,
        hf_and_ho_agree_with_cmssw,
        any_frame_length_and_sample_of_interest,
        at_50_ns_every_second_pulse_is_left_out,
        the_mean_time_follows_late_pulses,
        both_times_measure_a_delay,
        a_qie8_phototube_has_its_energy_and_a_time_that_follows,
        phototubes_are_in_order_whichever_anodes_are_read,
        damaged_photodiodes_are_corrected_in_real_runs_only,
        any_adc_pattern_is_finite_and_the_same_everywhere,
    ]
}

fn hbhe_agrees_with_cmssw(device: &Device) {
    let rows = Rows::fixture();
    rows.check_charges(device);
    rows.check_method0(device);
    rows.check_run3_fit(device);
    rows.check_switched_fit(device);
}

fn hf_and_ho_agree_with_cmssw(device: &Device) {
    hf_ho::check_hf(device, &fixture("hf.parquet"));
    hf_ho::check_ho(device, &fixture("ho.parquet"));
}

fn any_frame_length_and_sample_of_interest(device: &Device) {
    let stand = Stand::new();
    let layouts = || (1..=14).flat_map(|length| (0..length).map(move |soi| (length, soi)));
    let frames = layouts().map(|(length, soi)| stand.pulses(sipm(0), length, soi, &[(0, 10.0, 0.0)]));
    for ((length, soi), hit) in layouts().zip(stand.fit(device, frames)) {
        // The frames have no saturation, so its correction adds 1.3%. The ADC's steps are 3%.
        let energy = hit.get::<f32>("energy", 0);
        assert!((energy / 10.13 - 1.0).abs() < 0.03, "{energy} GeV with {length} samples and SOI {soi}");
        let is_usual = length >= 8 && (3..=length - 5).contains(&soi);
        let is_earliest = length > 1 && hit.get::<f32>("time", 0) == -25.0 * soi as f32;
        let unusual = quality::UNUSUAL_WINDOW | if is_earliest { quality::TIME_AT_LIMIT } else { 0 };
        assert_eq!(
            hit.get::<u32>("quality", 0),
            if is_usual { 0 } else { unusual },
            "{length} samples, SOI {soi}"
        );
    }
}

fn at_50_ns_every_second_pulse_is_left_out(device: &Device) {
    let (rows, mut config) = (Rows::fixture(), preset("run3"));
    config.mahi.bunch_spacing_ns = 50;
    let (results, mut used) = (reconstruct(device, &config, &rows.digis, &rows.calibrations), [false; 2]);
    for (digi, hit) in results.hits.iter().enumerate() {
        if hit.is_some_and(|hit| hit.hit.flags & flags::PULSE_FIT != 0) {
            for (sample, amplitude) in (0..).zip(results.fits[digi].amplitudes) {
                let crossing = sample - results.windows[digi].soi as i32;
                used[crossing.rem_euclid(2) as usize] |= crossing != 0 && amplitude > 0.0;
            }
        }
    }
    assert_eq!(used, [true, false]);

    let stand = Stand::new().set("hcal.mahi.bunch_spacing_ns=50");
    let frame = stand.pulses(hpd(), 10, 4, &[(-2, 80.0, 0.0), (0, 30.0, 0.0), (2, 50.0, 0.0)]);
    assert_near(stand.fit(device, [frame])[0].get("energy", 0), 30.0, 1.2);
}

fn the_mean_time_follows_late_pulses(device: &Device) {
    let late = Stand::new().pulses(sipm(0), 8, 3, &[(0, 10.0, 8.5)]);
    let fit = |stand: Stand| stand.fit(device, [late.clone()]).remove(0);
    let (expected, unexpected) = (fit(Stand::new().set("hcal.mahi.mean_time_ns=8.5")), fit(Stand::new()));
    assert_near(expected.get("energy", 0), 10.13, 0.3);
    assert_near(expected.get("time", 0), 0.0, 1.0);
    assert!(unexpected.get::<f32>("energy", 0) < 9.0);
}

fn both_times_measure_a_delay(device: &Device) {
    for (method, prefit) in [("cross-correlation", false), ("derivative", true)] {
        let stand =
            Stand::new().set(&format!("hcal.mahi.time={method}")).set(&format!("hcal.mahi.prefit={prefit}"));
        let delays = [-2.0, 0.0, 3.0];
        let frames = delays.map(|late| stand.pulses(sipm(0), 8, 3, &[(0, 30.0, late)]));
        for (hit, late) in stand.fit(device, frames).iter().zip(delays) {
            assert_near(hit.get("time", 0), late, 1.0);
        }
    }
}

fn a_qie8_phototube_has_its_energy_and_a_time_that_follows(device: &Device) {
    let stand = Stand::new();
    let events =
        [0.0, 2.0, 7.0, 16.0, 20.0].map(|late| vec![stand.pulses(old_tube(), 4, 2, &[(0, 200.0, late)])]);
    let table = Table(stand.run(device, &events).table);
    let hits: Vec<_> = (0..events.len()).map(|event| table.collection("RecHitHF", event)).collect();
    assert_near(hits[2].get("energy", 0), 200.0, 6.0);
    assert_eq!(hits[2].get::<[u8; 2]>("anodeStatus", 0), [0, 1]);
    let times: Vec<f32> = hits.iter().map(|hit| hit.get("time", 0)).collect();
    assert!(times.is_sorted() && times[4] - times[0] > 15.0 && (0.0..25.0).contains(&times[2]), "{times:?}");
}

fn phototubes_are_in_order_whichever_anodes_are_read(device: &Device) {
    let stand = Stand::new();
    let read = |present: u32| (0..6).filter(move |n| present >> n & 1 == 1);
    let frame = |n: i32| stand.hit(anode(n / 2, n % 2), 20.0 * (1 << n) as f32);
    let events: Vec<Vec<_>> =
        (0..64).map(|present| read(present).map(frame).chain([stand.hit(outer(), 1.0)]).collect()).collect();
    let table = Table(stand.run(device, &events).table);
    for present in 0..64 {
        let hits = table.collection("RecHitHF", present as usize);
        let tubes: Vec<_> = (0..3).filter(|tube| present >> (2 * tube) & 3 != 0).collect();
        assert!(hits.column::<u32>("detId").into_iter().eq(tubes.iter().map(|&tube| anode(tube, 0).raw())));
        for (energy, tube) in hits.column::<f32>("energy").into_iter().zip(tubes) {
            let expected = 20.0 * (present & 3 << (2 * tube)) as f32;
            assert_near(energy, expected, 0.04 * expected);
        }
    }
}

fn damaged_photodiodes_are_corrected_in_real_runs_only(device: &Device) {
    let energies = |preset, run| {
        let mut stand = Stand { run, ..Stand::new() };
        stand.settings.changes.preset = Some(preset);
        let hit = stand.fit(device, [stand.hit(hpd(), 200.0)]).remove(0);
        ["energy", "eraw"].map(|name| hit.get::<f32>(name, 0))
    };
    assert_eq!(energies(Preset::Run2, 280_000), energies(Preset::Run2, 1).map(|energy| energy * 0.925));
    assert_eq!(energies(Preset::Run3, RUN), energies(Preset::Run3, 1));
}

fn any_adc_pattern_is_finite_and_the_same_everywhere(device: &Device) {
    let (mut stand, mut random) = (Stand::new(), Random::new(1, "patterns", 0));
    let mut events = vec![stand.everything(1.0); 300];
    for frame in events.iter_mut().flatten() {
        let top = if frame.encoding == Encoding::Qie8Packed { 127 } else { 255 };
        let (style, level) = (random.below(5), random.below(top + 1));
        for sample in &mut frame.samples {
            let choices =
                [random.below(top + 1), top * random.below(2), level, level * u32::from(random.chance(0.2))];
            sample.adc = choices.get(style as usize).copied().unwrap_or(random.below(12)) as u8;
            sample.tdc = random.below(64) as u8;
        }
    }
    for preset in Preset::ALL {
        stand.settings.changes.preset = Some(preset);
        let (hits, scalar) = (stand.run(device, &events), stand.run(&"cpu:scalar".parse().unwrap(), &events));
        assert!(hits.table == scalar.table && hits.findings == scalar.findings, "{preset}");

        let table = Table(hits.table);
        let columns: [(_, &[_]); 3] = [
            ("RecHitHBHE", &["energy", "time", "chi2", "eraw", "traw", "tdcTime"]),
            ("RecHitHF", &["energy", "time"]),
            ("RecHitHO", &["energy", "time"]),
        ];
        for (event, (name, columns)) in (0..events.len()).flat_map(|event| columns.map(|own| (event, own))) {
            let hits = table.collection(name, event);
            assert!(
                columns.iter().flat_map(|column| hits.column::<f32>(column)).all(f32::is_finite),
                "{hits:?}"
            );
            assert!(
                hits.column::<u32>("quality").iter().all(|bits| bits & quality::VALUE_REPLACED == 0),
                "{hits:?}"
            );
        }
    }
}

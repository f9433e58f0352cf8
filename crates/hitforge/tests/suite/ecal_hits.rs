//! The rechit builder and the spike flags.

use hitforge::Device;
use hitforge_conditions::Error::NoTime;
use hitforge_detectors::Error;
use hitforge_detectors::ecal::Config;
use hitforge_detectors::ecal::hits::{Builder, Calibration, LaserTimes};
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::flags::rechit::{
    DEAD, DI_WEIRD, FAULTY_HARDWARE, GOOD, NEIGHBOURS_RECOVERED, NOISY, TOWER_RECOVERED, WEIRD,
};
use hitforge_kernels::ecal::time::code;
use hitforge_kernels::ecal::{EcalId, quality};
use hitforge_raw::EventId;
use hitforge_runtime::Findings;

use crate::support::fixture;
use crate::support::hits::{Hit, barrel, build, endcap, of_amplitude, preset};
use crate::support::rechit::assert_agreement;
use crate::support::table::Table;

crate::tests! {
    device: [
        agree_with_cmssw_on_the_fixture,
        cmssw_12677_zero_time_error,
        cmssw_35014_event_far_from_the_laser_measurements,
        only_a_changing_laser_response_needs_the_time_of_the_event,
        a_negative_alpha_is_used,
        statuses_decide_which_digis_give_hits,
        spikes_are_flagged_and_showers_are_not,
    ],
    host: [wrong_settings_are_refused_by_name],
}

const HOUR: u64 = 3600 << 32;
const NOON: u64 = 1_719_748_800 << 32;
const TIMES: LaserTimes =
    LaserTimes { response: [NOON, NOON + HOUR, NOON + 2 * HOUR], drift: [0, NOON, 2 * NOON] };

/// A crystal whose counts are GeV.
fn plain(id: EcalId) -> Calibration {
    let (response, drift) = ([1.0; 3], [1.0; 3]);
    Calibration {
        gev_per_count: 1.0,
        time_shift: 0.0,
        reference: 1.0,
        alpha: 1.5,
        response,
        id: id.raw(),
        drift,
        region: 0,
        status: 0,
    }
}

/// The hits of one event, in which each of `crystals` has an amplitude. It may be far from the laser measurements.
fn hits(
    device: &Device,
    config: &Config,
    crystals: &[(Calibration, f32)],
    time: Option<u64>,
) -> hitforge_detectors::Result<(Vec<Hit>, Findings)> {
    let builder = Builder::new(config, &Vec::from_iter(crystals.iter().map(|crystal| crystal.0)), &[TIMES])?
        .allow_unmatched(true);
    let digis = crystals
        .iter()
        .map(|(crystal, amplitude)| of_amplitude(EcalId::from_raw(crystal.id).unwrap(), *amplitude));
    let (mut events, findings) =
        build(device, &builder, &[EventId { time, ..EventId::new(7, 1, 1) }], &[digis.collect()])?;
    Ok((events.remove(0), findings))
}

fn agree_with_cmssw_on_the_fixture(device: &Device) {
    assert_agreement(device, &Table::open(&fixture("rechit/rechit.parquet")));
}

fn cmssw_12677_zero_time_error(device: &Device) {
    let builder = Builder::new(&preset("run2"), &[plain(barrel(1, 1))], &[TIMES]).unwrap();
    let mut digi = of_amplitude(barrel(1, 1), 1.0);
    digi.time.code = code::of_error(0.0) as u8;
    let hit = build(device, &builder, &[EventId::new(1, 1, 1)], &[vec![digi]]).unwrap().0[0][0];
    assert_eq!((hit.extra, hit.time_error, hit.energy_error, hit.quality), (0, -1.0, 0.0, 0));
}

fn cmssw_35014_event_far_from_the_laser_measurements(device: &Device) {
    // Long before the measurements, the straight line is below 0 for half of the crystals and huge for the others.
    let crystal = |iphi| {
        let slope = if iphi % 2 == 0 { 0.01 } else { -0.01 };
        (Calibration { response: [0.8, 0.8 + slope, 0.64], ..plain(barrel(1, iphi)) }, 1.0)
    };
    let crystals: Vec<_> = (1..=100).map(crystal).collect();
    for (time, fallbacks, warnings) in
        [(0, 50, 1), (NOON + 3 * HOUR, 0, 0), (NOON + 10_000 * HOUR, 0, 1), (u64::MAX, 0, 1)]
    {
        let (hits, findings) = hits(device, &preset("run3"), &crystals, Some(time)).unwrap();
        assert!(
            hits.len() == 100 && hits.iter().all(|hit| hit.energy > 0.0 && hit.energy.is_finite()),
            "{hits:?}"
        );
        let fell_back: Vec<_> = hits.iter().filter(|hit| hit.quality == quality::LASER_FALLBACK).collect();
        assert!(fell_back.len() == fallbacks && fell_back.iter().all(|hit| hit.energy == 1.0));
        assert!(
            time < NOON || hits.iter().all(|hit| (hit.energy - 0.64f32.powf(-1.5)).abs() < 1e-5),
            "{hits:?}"
        );
        assert_eq!(findings.count(EcalKind::LaserFallback), fallbacks as u64);
        assert_eq!((findings.faults.len(), findings.of(EcalKind::LaserTime).count()), (warnings, warnings));
    }
}

fn only_a_changing_laser_response_needs_the_time_of_the_event(device: &Device) {
    let (steady, mut config) = (Calibration { response: [0.64; 3], ..plain(barrel(1, 1)) }, preset("run3"));
    assert!((hits(device, &config, &[(steady, 0.512)], None).unwrap().0[0].energy - 1.0).abs() < 1e-6);

    let changing = [
        Calibration { response: [0.9, 0.9, 0.8], ..steady },
        Calibration { drift: [1.0, 1.1, 1.1], ..steady },
    ];
    for (crystal, name) in changing.into_iter().zip(["ecal.laser_ratios", "ecal.linear_corrections"]) {
        let error = hits(device, &config, &[(crystal, 1.0)], None).unwrap_err();
        assert!(matches!(error, Error::Conditions(NoTime { record, .. }) if record == name), "{error}");
        assert_eq!(hitforge::Error::from(error).remedies(), [hitforge::Remedy::Time]);
    }
    config.hits.laser_correction = false;
    assert_eq!(hits(device, &config, &[(changing[0], 1.0)], None).unwrap().0[0].energy, 1.0);
}

fn a_negative_alpha_is_used(device: &Device) {
    let crystal = Calibration { response: [0.64; 3], alpha: -0.5, ..plain(barrel(1, 1)) };
    let hit = hits(device, &preset("run3"), &[(crystal, 1.0)], None).unwrap().0[0];
    assert!((hit.energy - 0.8).abs() < 1e-6 && hit.quality == 0, "{hit:?}");
}

fn statuses_decide_which_digis_give_hits(device: &Device) {
    let crystal = |code: u16| {
        (Calibration { status: code | 0x40, ..plain(barrel(1, i32::from(code) + 1)) }, f32::from(code) / 8.0)
    };
    let crystals: Vec<_> = (0..16).map(crystal).collect();
    let kept = |config: &Config| {
        let (hits, findings) = hits(device, config, &crystals, None).unwrap();
        assert_eq!(findings.count(EcalKind::ExcludedStatus), 16 - hits.len() as u64);
        assert!(hits.iter().all(|hit| hit.flags == GOOD));
        hits.iter().map(|hit| ((hit.energy * 8.0) as u8, hit.status_flags)).unzip::<_, _, Vec<_>, Vec<_>>()
    };
    assert_eq!(kept(&preset("run3")).0, [0, 2, 5, 6, 7, 15]);
    let mut config = preset("run3-hlt");
    assert_eq!(kept(&config).0, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 15]);

    config.hits.kill_dead_channels = false;
    let (near, tower) = (NEIGHBOURS_RECOVERED, TOWER_RECOVERED);
    assert_eq!(
        kept(&config).1,
        [GOOD, GOOD, GOOD, GOOD, NOISY, 0, 0, 0, NOISY, NOISY, near, near, near, tower, DEAD, 0]
    );

    (config.hits.kill_dead_channels, config.hits.excluded_statuses) = (true, (3..32).collect());
    config.hits.status_flags = ["kFaultyHardware", "kNoisy"].map(String::from).into();
    config.hits.dead_flags = vec!["kNoisy".into()];
    assert_eq!(kept(&config), (vec![0, 2], vec![FAULTY_HARDWARE, 0]));
}

fn spikes_are_flagged_and_showers_are_not(device: &Device) {
    // A crystal, the energies of itself and of the next three along the second coordinate, and the first two's flags.
    let cases = [
        (barrel(10, 10), [100.0, 5.9, 0.0, 0.0], [WEIRD, GOOD]),
        (barrel(20, 10), [100.0, 6.1, 5.0, 0.0], [GOOD, GOOD]),
        (barrel(30, 10), [3.9, 0.0, 0.0, 0.0], [GOOD, GOOD]),
        (barrel(40, 10), [4.1, 0.0, 0.0, 0.0], [WEIRD, GOOD]),
        (barrel(50, 10), [50.0, 30.0, 3.1, 0.0], [DI_WEIRD, DI_WEIRD]),
        (barrel(60, 10), [50.0, 30.0, 3.3, 0.0], [GOOD, GOOD]),
        (barrel(70, 10), [50.0, 9.0, 0.0, 0.0], [DI_WEIRD, GOOD]),
        // Next to a crack: at a module's end, and across the seam at iphi 360.
        (barrel(-25, 10), [100.0, 2.3, 0.0, 0.0], [WEIRD, GOOD]),
        (barrel(-45, 10), [100.0, 2.5, 2.0, 0.0], [GOOD, GOOD]),
        (barrel(-10, 360), [30.0, 19.0, 0.6, 0.0], [DI_WEIRD, GOOD]),
        (barrel(-20, 360), [30.0, 21.0, 0.7, 0.0], [GOOD, GOOD]),
        // The endcaps have no double spikes, ignore neighbours below 0.3 GeV, and have a crack at the rim.
        (endcap(20, 50), [14.0, 0.0, 0.0, 0.0], [GOOD, GOOD]),
        (endcap(25, 50), [16.0, 0.29, 0.0, 0.0], [WEIRD, GOOD]),
        (endcap(30, 50), [16.0, 0.31, 0.0, 0.0], [GOOD, GOOD]),
        (endcap(35, 50), [50.0, 30.0, 0.0, 0.0], [GOOD, GOOD]),
        (endcap(80, 50), [100.0, 2.0, 0.0, 0.0], [WEIRD, GOOD]),
        (endcap(100, 50), [100.0, 2.0, 0.0, 0.0], [GOOD, GOOD]),
    ];
    let row = |(id, energies, _): (EcalId, [f32; 4], _)| {
        (0..).zip(energies).map(move |(step, energy)| (plain(id.neighbour(0, step).unwrap()), energy))
    };
    let (crystals, mut config) = (Vec::from_iter(cases.into_iter().flat_map(row)), preset("run3"));
    let found = hits(device, &config, &crystals, None).unwrap().0;
    let flags = |id: Option<EcalId>| found.iter().find(|hit| hit.id == id.unwrap().raw()).unwrap().flags;
    for (id, _, expected) in cases {
        assert_eq!([0, 1].map(|step| flags(id.neighbour(0, step))), expected, "{id}");
    }
    config.spikes.enabled = false;
    assert!(hits(device, &config, &crystals, None).unwrap().0.iter().all(|hit| hit.flags == GOOD));
}

fn wrong_settings_are_refused_by_name() {
    type Change = fn(&mut Config);
    let changes: [(&str, Change); 8] = [
        ("ecal.time.search_ns", |config| config.time.search_ns = [-30.0, 25.0]),
        ("ecal.time.precision_ns", |config| config.time.precision_ns = 0.0),
        ("ecal.time.endcap.alpha_beta", |config| config.time.endcap.alpha_beta[1] = f32::NAN),
        ("ecal.hits.excluded_statuses", |config| config.hits.excluded_statuses = vec![32]),
        ("ecal.hits.status_flags", |config| config.hits.status_flags[0] = "good".into()),
        ("ecal.hits.barrel_laser_limits", |config| config.hits.barrel_laser_limits = [3.0, 0.5]),
        ("ecal.recovery.neighbour_gev", |config| config.recovery.neighbour_gev = -1.0),
        ("ecal.spikes.crack_ratio_divisors", |config| config.spikes.crack_ratio_divisors[0] = 0.0),
    ];
    for (key, change) in changes {
        let mut config = preset("run3");
        change(&mut config);
        assert!(config.validate().unwrap_err().to_string().starts_with(key), "{key}");
    }
}

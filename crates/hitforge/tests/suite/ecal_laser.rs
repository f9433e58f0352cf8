//! Laser constants must be of the event's time.

use hitforge::Device;
use hitforge_conditions::ecal::{Drift, LaserRatios};
use hitforge_conditions::{Kind, Moment, RecordSet, Sources, Table, Validity};
use hitforge_detectors::Error;
use hitforge_detectors::ecal::hits::Builder;
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::{EcalId, LASER_REGIONS};
use hitforge_raw::EventId;

use crate::support::hits::{barrel, build, of_amplitude, preset};
use crate::support::jobs::explanation;

crate::tests! {
    host: [
        constants_far_from_the_event_are_refused_unless_allowed,
        the_constants_of_simulation_suit_any_event,
        a_tag_bridges_a_pause_of_the_laser,
    ]
}

const HOUR: u64 = 3600 << 32;
const DAY: u64 = 24 * HOUR;
const NOON: u64 = 1_719_748_800 << 32;
const MEASURED: [u64; 3] = [NOON, NOON + HOUR, NOON + 2 * HOUR];
const FALLING: [f32; 3] = [0.9, 0.89, 0.88];
const STEADY: [f32; 3] = [0.9; 3];

/// The same response in every crystal. One laser region has no first time.
fn laser(response: [f32; 3], times: [u64; 3], validity: Validity) -> RecordSet {
    let mut drift = Drift { values: Table::uniform(response, EcalId::all()), times: [times; LASER_REGIONS] };
    drift.times[LASER_REGIONS - 1][0] = 0;
    let mut always = RecordSet::new("always");
    always.insert::<LaserRatios>(drift);
    let kind = Kind::of::<LaserRatios>();
    let mut records = RecordSet::new("laser.db");
    records.insert_arrays(kind, validity, &always.snapshot(false).unwrap().arrays(kind).unwrap()).unwrap();
    records
}

/// The energy of a hit at `time`, and the number of warnings.
fn reconstruct(
    records: &RecordSet,
    time: u64,
    allow_unmatched: bool,
) -> hitforge_detectors::Result<(f32, usize)> {
    let sources = Sources::open([records.clone().into()], true)?.allow_unmatched(allow_unmatched);
    let mut config = preset("run3-hlt");
    // Marking dead channels would take the electronics map.
    config.hits.kill_dead_channels = false;
    let builder =
        Builder::from_conditions(&config, &sources.at(Moment { time: Some(time), ..Moment::run(7) }))?;
    let event = EventId { time: Some(time), ..EventId::new(7, 1, 1) };
    let (hits, findings) =
        build(&Device::cpu(), &builder, &[event], &[vec![of_amplitude(barrel(1, 1), 100.0)]])?;
    Ok((hits[0][0].energy, findings.of(EcalKind::LaserTime).count()))
}

fn is_refused(records: &RecordSet, time: u64) -> bool {
    match reconstruct(records, time, false) {
        Ok((_, warnings)) => assert_eq!(warnings, 0),
        Err(Error::Conditions(hitforge_conditions::Error::Unmatched { .. })) => return true,
        Err(error) => panic!("{error}"),
    }
    false
}

fn constants_far_from_the_event_are_refused_unless_allowed() {
    for response in [FALLING, STEADY] {
        let records = laser(response, MEASURED, Validity::ALWAYS);
        for time in [NOON - 23 * HOUR, NOON, NOON + 25 * HOUR] {
            assert!(!is_refused(&records, time));
        }
        for time in [NOON - 30 * DAY, NOON + 2 * DAY] {
            assert!(is_refused(&records, time));
            assert_eq!(reconstruct(&records, time, true).unwrap().1, 1);
        }
        let message = explanation(reconstruct(&records, NOON - 30 * DAY, false).unwrap_err());
        for words in ["7:1:1", "2024-05-31 12:00", "2024-06-30 14:00", "laser.db", "[AllowUnmatched]"] {
            assert!(message.contains(words), "{message}");
        }
    }
    assert!(is_refused(&laser(FALLING, MEASURED, Validity::ALWAYS), 5_000_001), "it would go back to 1970");
}

fn the_constants_of_simulation_suit_any_event() {
    let steady = reconstruct(&laser(STEADY, MEASURED, Validity::ALWAYS), 5_000_001, false).unwrap();
    assert_eq!(steady.1, 0);
    for times in [[0, u64::MAX, u64::MAX], [1, u64::MAX, u64::MAX], [1, u64::MAX / 2, u64::MAX]] {
        for response in [FALLING, STEADY] {
            let records = laser(response, times, Validity::ALWAYS);
            assert_eq!(reconstruct(&records, 5_000_001, false).unwrap(), steady, "{times:?}");
            assert!(!is_refused(&records, NOON));
        }
    }
    assert!(!is_refused(&RecordSet::new("nominal"), NOON));
}

fn a_tag_bridges_a_pause_of_the_laser() {
    let latest = laser(FALLING, MEASURED, Validity::times(NOON..=u64::MAX));
    assert!(is_refused(&latest, NOON + 5 * DAY));
    let followed = laser(FALLING, MEASURED, Validity::times(NOON..=NOON + 100 * DAY));
    assert!(!is_refused(&followed, NOON + 5 * DAY));
    assert!(is_refused(&followed, NOON + 30 * DAY));
}

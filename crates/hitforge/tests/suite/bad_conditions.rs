//! Constants that are NaN, infinite, zero or negative are refused or flagged, and never give a hit that is not finite.

use hitforge::{DetectorId, Device, Error, Hits, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::{Arrays, Element, Kind, Moment, RecordSet, Sources, Validity};
use hitforge_raw::{Batch, EventId};
use hitforge_sim::{Event, Random};

use crate::support::mutations::{leaves, not_finite, simulation_of};

crate::tests! { host: [in_any_ecal_record, in_any_hcal_record, in_any_strip_record] }

const VALUES: [f32; 4] = [f32::NAN, f32::INFINITY, 0.0, -1.0];
/// Between them they use every way to find a time.
const PRESETS: [Preset; 2] = [Preset::Run3_2025, Preset::Run3Hlt];
/// The records of scale factors, in which 0 and below make no sense either.
const FACTORS: [&str; 11] = [
    "ecal.adc_to_gev",
    "ecal.gain_ratios",
    "ecal.intercalibration",
    "ecal.laser_ratios",
    "ecal.laser_reference",
    "ecal.trigger_saturation",
    "hcal.gains",
    "hcal.response_corrections",
    "strip.gain",
    "strip.particle_gain",
    "strip.tick_heights",
];

fn in_any_ecal_record() {
    check(DetectorId::Ecal);
}

fn in_any_hcal_record() {
    check(DetectorId::Hcal);
}

fn in_any_strip_record() {
    check(DetectorId::Strip);
}

/// Puts `value` in some places of each array of measured constants, and says whether there was such an array.
fn spoil(arrays: &mut Arrays, value: f32, random: &mut Random) -> bool {
    let (count, mut spoiled) = (arrays.0.len(), false);
    for (name, array) in &mut arrays.0 {
        let bytes = match array.element {
            Element::F32 => value.to_le_bytes().to_vec(),
            Element::F64 => f64::from(value).to_le_bytes().to_vec(),
            Element::U16 if name == "noiseTenths" && value == 0.0 => vec![0; 2],
            _ => continue,
        };
        let numbers = array.bytes.len() / bytes.len();
        // So few channels that the record is not taken for a wrong one.
        for _ in 0..array.shape[0].div_ceil(4 * count) {
            let at = random.below(numbers as u32) as usize * bytes.len();
            array.bytes.to_mut()[at..][..bytes.len()].copy_from_slice(&bytes);
            spoiled = true;
        }
    }
    spoiled
}

/// The event as one of `run`, under each preset.
fn reconstruct(
    detector: DetectorId,
    sources: &Sources,
    event: &Event,
    run: u32,
) -> hitforge::Result<Vec<Hits>> {
    let (queue, mut batch) = (Device::cpu().queue()?, Batch::new());
    Event { id: EventId { run, ..event.id }, ..event.clone() }.push_to(&mut batch);
    let with = |preset| {
        let mut settings =
            Settings { detectors: vec![detector], keep: Keep::of(&Keep::NAMES)?, ..Settings::default() };
        settings.changes.preset = Some(preset);
        Ok(Reconstruction::new(settings, sources.clone())?.run(&queue, &mut batch)?.remove(0))
    };
    PRESETS.into_iter().map(with).collect()
}

/// Whether `found` has the hits of `sound`, or else other faults, counts or quality bits.
fn is_same_or_flagged((found, sound): (&Hits, &Hits)) -> bool {
    let changed =
        leaves(&found.table).into_iter().zip(leaves(&sound.table)).filter(|(a, b)| a.0 != "run" && a != b);
    let changed: Vec<_> = changed.map(|((name, _), _)| name).collect();
    changed.is_empty()
        || found.findings != sound.findings
        || changed.iter().any(|name| name.ends_with(".quality"))
}

fn check(detector: DetectorId) {
    let simulation = simulation_of(detector);
    let (event, conditions) = (simulation.event(0), simulation.conditions());
    let sound = Sources::open([conditions.clone().into()], true).unwrap();
    let expected = reconstruct(detector, &sound, &event, 1).unwrap();
    let snapshot = sound.at(Moment { time: event.id.time, ..Moment::run(1) });

    let (mut failures, mut reconstructed) = (Vec::new(), 0);
    for kind in Kind::all().filter(|kind| kind.name.starts_with(detector.name())) {
        if !sound.supplies(kind) && !kind.has_nominal() {
            continue;
        }
        // Each value has a run of its own, so that the other records are loaded once.
        let (arrays, mut spoiled) = (snapshot.arrays(kind).unwrap(), RecordSet::new("spoiled"));
        let is_taken = |&(run, value): &(u32, f32)| {
            let mut arrays = arrays.clone();
            spoil(&mut arrays, value, &mut Random::new(run.into(), kind.name, 0))
                && spoiled.insert_arrays(kind, Validity::runs(run..=run), &arrays).is_ok()
        };
        let cases: Vec<_> = (1..).zip(VALUES).filter(is_taken).collect();
        let sources = Sources::open([conditions.clone().into(), spoiled.into()], true).unwrap();
        for (run, value) in cases {
            let warnings = || sources.warnings().iter().filter(|warning| warning.contains(kind.name)).count();
            let before = warnings();
            let found = match reconstruct(detector, &sources, &event, run) {
                Err(Error::Conditions(error)) if error.to_string().contains(kind.name) => continue,
                found => found.unwrap_or_else(|error| panic!("{value} in {kind:?}: {error}")),
            };
            reconstructed += 1;
            let columns = found.iter().flat_map(|hits| not_finite(&hits.table));
            failures.extend(columns.map(|column| format!("{value} in {kind:?} reaches {column}")));
            let is_flagged = warnings() > before || found.iter().zip(&expected).all(is_same_or_flagged);
            if !is_flagged && (!value.is_finite() || FACTORS.contains(&kind.name)) {
                failures.push(format!("{value} in {kind:?} changes hits in silence"));
            }
        }
    }
    assert!(reconstructed > 0 && failures.is_empty(), "{failures:#?}");
}

//! Conditions in a whole reconstruction: intervals of validity, overrides, and export.

use arrow_array::RecordBatch;
use hitforge::{DetectorId, Device, Reconstruction, Settings};
use hitforge_conditions::ecal::{Intercalibration, LaserAlpha, Pedestals};
use hitforge_conditions::strip::UnpoweredModules;
use hitforge_conditions::{Kind, Mode, Moment, RecordSet, Source, Sources, Table, Validity};
use hitforge_kernels::ecal::EcalId;
use hitforge_raw::Batch;
use hitforge_sim::{Options, Simulation};

use crate::support::table::Table as Events;

crate::tests! {
    device: [a_job_over_three_runs_equals_three_jobs],
    host: [an_export_gives_the_same_hits, an_event_outside_every_interval_is_an_error, the_simulators_maps_serve_no_real_event_in_any_form, unpowered_modules_are_counted, a_negative_alpha_inverts_the_laser_correction],
}

fn simulation() -> Simulation {
    Simulation::new(Options { hcal: false, strip: false, ..Options::default() })
}

/// The hits of one simulated event, taken to be in each of `runs`.
fn hits(
    device: &Device,
    simulation: &Simulation,
    sources: Sources,
    runs: &[u32],
) -> hitforge::Result<Vec<RecordBatch>> {
    let (mut event, mut batch) = (simulation.event(0), Batch::new());
    for &run in runs {
        event.id.run = run;
        event.push_to(&mut batch);
    }
    let settings = Settings { detectors: vec![DetectorId::Ecal], ..Settings::default() };
    let pieces = Reconstruction::new(settings, sources)?.run(&device.queue()?, &mut batch)?;
    Ok(pieces
        .iter()
        .flat_map(|piece| (0..piece.table.num_rows()).map(|row| piece.table.slice(row, 1)))
        .collect())
}

/// An intercalibration that is the run's number, for each of `runs` or else for all events.
fn intercalibration(runs: &[u32]) -> Source {
    let mut set = RecordSet::new("by run");
    for &run in runs {
        let validity = if runs.len() == 1 { Validity::ALWAYS } else { Validity::runs(run..=run) };
        set.insert_during::<Intercalibration>(validity, Table::uniform(run as f32, EcalId::all()));
    }
    set.into()
}

fn a_job_over_three_runs_equals_three_jobs(device: &Device) {
    let simulation = simulation();
    let job = |conditions: &[u32], events: &[u32]| {
        let sources = Sources::open([simulation.conditions().into(), intercalibration(conditions)], false);
        hits(device, &simulation, sources.unwrap(), events).unwrap()
    };
    let alone = [1, 2, 3].map(|run| job(&[run], &[run]).remove(0));
    assert!(job(&[1, 2, 3], &[1, 2, 2, 3, 1]) == [0, 1, 1, 2, 0].map(|index| alone[index].clone()));
    assert!(alone[0].column_by_name("RecHitEB") != alone[1].column_by_name("RecHitEB"));
}

fn an_event_outside_every_interval_is_an_error() {
    let simulation = simulation();
    let sources = Sources::open([simulation.conditions().into(), intercalibration(&[1, 3])], false).unwrap();
    let message = hits(&Device::cpu(), &simulation, sources, &[1, 2]).unwrap_err().to_string();
    assert!(
        message.contains("ecal.intercalibration from by run has no interval of validity for run 2"),
        "{message}"
    );
}

/// Crystals with nominal pedestals are fitted in another way, so the folder must remember that they are nominal.
fn an_export_gives_the_same_hits() {
    let (simulation, folder) = (simulation(), tempfile::tempdir().unwrap());
    let simulated = simulation.conditions().snapshot(false).unwrap();
    let mut without_pedestals = RecordSet::new("simulation");
    for kind in simulated.sources().select(&[]).unwrap() {
        if kind.name != Kind::of::<Pedestals>().name {
            without_pedestals
                .insert_arrays(kind, Validity::ALWAYS, &simulated.arrays(kind).unwrap())
                .unwrap();
        }
    }
    let mut patch = RecordSet::new("patch");
    patch.insert::<Intercalibration>(Table::uniform(0.5, EcalId::all().step_by(3)));
    let given =
        [without_pedestals.into(), intercalibration(&[1, 2]), Source::from(patch).with_mode(Mode::Patch)];
    let sources = Sources::open(given, true).unwrap();

    let kinds = sources.select(&["ecal".to_owned()]).unwrap();
    sources.export(&kinds, Validity::ALWAYS, Some("run3"), folder.path()).unwrap();
    let exported = Sources::open([Source::path(folder.path())], false).unwrap();
    let [before, after] =
        [sources, exported].map(|sources| hits(&Device::cpu(), &simulation, sources, &[1, 2]).unwrap());
    assert!(before == after && before.len() == 2);
}

/// If the simulator gets a new map, its fingerprint must join those that the conditions know.
fn the_simulators_maps_serve_no_real_event_in_any_form() {
    let records = Simulation::new(Options { seed: 99, ..Options::default() }).conditions();
    let simulated = records.snapshot(false).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let verdict = |sources: Sources, kind| {
        let snapshot = sources.at(Moment::run(380_000));
        snapshot.provenance(kind).unwrap();
        snapshot.check_real_event().map_err(|error| error.to_string())
    };
    for name in ["ecal.electronics_map", "hcal.electronics_map", "strip.cabling", "strip.modules"] {
        let kind = Kind::named(name).unwrap();
        let mut text = String::new();
        simulated.show(kind, &[], &mut |line| text += &format!("{line}\n")).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
        let printed = Sources::open([Source::record(kind, folder.path().join(name))], false).unwrap();
        for sources in [simulated.sources().clone(), printed] {
            assert!(
                verdict(sources.clone(), kind).unwrap_err().contains("the simulator's made-up map"),
                "{name}"
            );
            assert_eq!(verdict(sources.allow_unmatched(true), kind), Ok(()));
        }
    }
    assert_eq!(verdict(simulated.sources().clone(), Kind::of::<Pedestals>()), Ok(()));
}

fn unpowered_modules_are_counted() {
    let module = |raw| hitforge_kernels::strip::ModuleId::from_raw(raw).unwrap();
    let mut records = RecordSet::new("test");
    assert_eq!(UnpoweredModules::count(&records.clone().snapshot(false).unwrap()).unwrap(), 0);
    let off = [369_120_277, 369_120_278, 369_120_277].map(|raw| (module(raw), 0..768));
    records.insert::<UnpoweredModules>(hitforge_conditions::strip::StripSet::from_iter(off));
    assert_eq!(UnpoweredModules::count(&records.snapshot(false).unwrap()).unwrap(), 2);
}

/// The energy goes as `response^-alpha`, so that with no correction is the geometric mean of those with opposite alphas.
fn a_negative_alpha_inverts_the_laser_correction() {
    let simulation = simulation();
    let is_patched = |id: &EcalId| id.raw().is_multiple_of(3);
    let energies = |alpha: f32| {
        let mut patch = RecordSet::new("patch");
        patch.insert::<LaserAlpha>(Table::uniform(alpha, EcalId::all().filter(is_patched)));
        let given = [simulation.conditions().into(), Source::from(patch).with_mode(Mode::Patch)];
        let event =
            hits(&Device::cpu(), &simulation, Sources::open(given, false).unwrap(), &[1]).unwrap().remove(0);
        let barrel = Events(event).collection("RecHitEB", 0);
        let all = barrel.column::<u32>("detId").into_iter().zip(barrel.column::<f32>("energy"));
        let patched = all.filter(|&(raw, _)| EcalId::from_raw(raw).as_ref().is_some_and(is_patched));
        patched.map(|(_, energy)| energy).fold(0.0, f32::max)
    };
    let [negative, none, positive] = [-1.5, 0.0, 1.5].map(energies);
    assert!(
        negative < 0.95 * none && (negative * positive / (none * none) - 1.0).abs() < 1e-5,
        "{negative} {none} {positive}"
    );
}

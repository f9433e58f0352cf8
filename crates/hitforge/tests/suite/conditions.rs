//! Conditions in a whole reconstruction: intervals of validity, overrides, and export.

use arrow_array::RecordBatch;
use hitforge::conditions::ecal::{Intercalibration, Pedestals};
use hitforge::conditions::{Kind, Mode, RecordSet, Source, Sources, Table, Validity};
use hitforge::kernels::ecal::EcalId;
use hitforge::raw::Batch;
use hitforge::{Detector, Device, Reconstruction, Settings};
use hitforge_sim::{Options, Simulation};

crate::tests! {
    device: [a_job_over_three_runs_equals_three_jobs],
    host: [an_export_gives_the_same_hits, an_event_outside_every_interval_is_an_error],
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
    let settings = Settings { detectors: vec![Detector::Ecal], ..Settings::default() };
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

/// Nominal pedestals make the fit choose dynamic ones, so the folder must remember that they are nominal.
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

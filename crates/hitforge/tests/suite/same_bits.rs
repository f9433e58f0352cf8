//! Whole jobs give the same bits on every device, whatever the threads, the batches and the order of events.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use hitforge::{Device, Hits, Job, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::{Source, Sources};
use hitforge_kernels::fed::{Fragment, Subdetector};
use hitforge_raw::{Batch, EventId, Input};
use hitforge_runtime::Rows;
use hitforge_sim::{CONDITIONS_FOLDER, EVENTS_FILE, Occupancy, Options, Simulation};
use hitforge_tools::Digest;

use crate::support::simulated;

crate::tests! { device: [cmssw_40649_every_preset_gives_the_same_bits, threads_and_batches_change_nothing, the_order_of_events_changes_nothing, real_and_simulated_runs_can_share_a_batch, detectors_side_by_side_change_nothing, cmssw_39577_buffers_are_sized_by_the_data, cmssw_48053_too_little_memory_gives_smaller_batches], host: [each_preset_gives_the_stored_digests] }

fn reconstruction(preset: Preset) -> Arc<Reconstruction> {
    static SOURCES: LazyLock<Sources> = LazyLock::new(|| {
        Sources::open([Source::path(simulated::folder().join(CONDITIONS_FOLDER))], false).unwrap()
    });
    let mut settings = Settings { keep: Keep::of(&Keep::NAMES).unwrap(), ..Settings::default() };
    settings.changes.preset = Some(preset);
    Arc::new(Reconstruction::new(settings, SOURCES.clone()).unwrap())
}

fn job(preset: Preset, device: &Device) -> Job {
    Job::new(
        Input::resolve([simulated::folder().join(EVENTS_FILE)]).unwrap(),
        reconstruction(preset),
        device.clone(),
    )
}

/// The digest of each column, so that a failure names the collection.
type Digests = Vec<(String, Digest)>;

fn digests(tables: impl IntoIterator<Item = arrow_array::RecordBatch>) -> Digests {
    let mut digests = Digests::new();
    for table in tables {
        for (index, field) in table.schema_ref().fields().iter().enumerate() {
            if digests.len() == index {
                digests.push((field.name().clone(), Digest::default()));
            }
            digests[index].1.add(&table.project(&[2, index]).unwrap());
        }
    }
    digests
}

fn run(job: &Job) -> Digests {
    digests(job.stream().unwrap().map(Result::unwrap))
}

/// Compares with what one lane of the CPU gives, on one thread and one event at a time.
fn assert_same(preset: Preset, found: &Digests) {
    static EXPECTED: [OnceLock<Digests>; Preset::ALL.len()] = [const { OnceLock::new() }; Preset::ALL.len()];
    let plain = || Job {
        threads: NonZeroUsize::MIN,
        batch_bytes: Some(0),
        ..job(preset, &"cpu:scalar".parse().unwrap())
    };
    let expected = EXPECTED[preset as usize].get_or_init(|| run(&plain()));
    assert_eq!(found.len(), expected.len());
    let differing: Vec<_> = found.iter().zip(expected).filter(|(a, b)| a != b).map(|(a, _)| &a.0).collect();
    assert!(differing.is_empty(), "with {preset}, these differ: {differing:?}");
}

fn cmssw_40649_every_preset_gives_the_same_bits(device: &Device) {
    for preset in Preset::ALL {
        assert_same(preset, &run(&job(preset, device)));
    }
}

/// The other tests compare devices with each other, and so would not see a change that all of them share.
fn each_preset_gives_the_stored_digests() {
    let mut found = String::new();
    for preset in Preset::ALL {
        for (column, digest) in run(&job(preset, &Device::cpu())) {
            found += &format!("{preset} {column} {digest}\n");
        }
    }
    let stored = std::fs::read_to_string(crate::support::fixture("digests.txt")).unwrap();
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("digests.txt");
    std::fs::write(&copy, &found).unwrap();
    let changed: Vec<_> = found.lines().filter(|line| !stored.lines().any(|own| own == *line)).collect();
    assert!(found == stored, "{changed:#?}\nIf that is meant, put {} in tests/fixtures", copy.display());
}

fn threads_and_batches_change_nothing(device: &Device) {
    for (threads, batch_bytes) in [(1, u64::MAX >> 8), (3, 0)] {
        let (threads, batch_bytes) = (NonZeroUsize::new(threads).unwrap(), Some(batch_bytes));
        assert_same(Preset::Run3, &run(&Job { threads, batch_bytes, ..job(Preset::Run3, device) }));
    }
}

fn the_order_of_events_changes_nothing(device: &Device) {
    let (job, mut backwards) = (job(Preset::Run3, device), Batch::new());
    for single in job.batches(0).unwrap().iter().rev() {
        let fragments =
            single.fragments().iter().map(|fragment| (fragment.fed, fragment.words(single.words())));
        backwards.push_event(single.events()[0], fragments);
    }
    let hits = job.reconstruction.run(&device.queue().unwrap(), &mut backwards).unwrap();
    assert_same(Preset::Run3, &digests(hits.into_iter().map(|hits| hits.table)));
}

fn real_and_simulated_runs_can_share_a_batch(device: &Device) {
    let (job, queue) = (job(Preset::Run1, device), device.queue().unwrap());
    let single = job.batches(0).unwrap().remove(0);
    // The simulator's maps are not meant for real runs.
    let sources = job.reconstruction.sources().clone().allow_unmatched(true);
    let reconstruction = Reconstruction::new(job.reconstruction.settings().clone(), sources).unwrap();
    let energies = |runs: &[u32]| -> Vec<f32> {
        let mut batch = Batch::new();
        for &run in runs {
            let fragments = single
                .fragments_of(Subdetector::Hcal)
                .map(|fragment| (fragment.fed, fragment.words(single.words())));
            batch.push_event(EventId { run, is_real: run != 1, ..single.events()[0] }, fragments);
        }
        let of =
            |hits: Hits| Rows::of(&hits.table, "RecHitHBHE").unwrap().numbers("energy").unwrap().to_vec();
        reconstruction.run(&queue, &mut batch).unwrap().into_iter().flat_map(of).collect()
    };
    let (simulated, real) = (energies(&[1]), energies(&[200_000]));
    assert!(simulated != real, "HB is corrected in real runs");
    assert!(energies(&[1, 200_000]) == [simulated, real].concat());
}

fn detectors_side_by_side_change_nothing(device: &Device) {
    let (job, mut queues) = (job(Preset::Run3, device), [(); 3].map(|()| device.queue().unwrap()));
    let run = |mut batch| job.reconstruction.run_side_by_side(&mut queues, &mut batch).unwrap();
    assert_same(
        Preset::Run3,
        &digests(job.batches(0).unwrap().into_iter().flat_map(run).map(|hits| hits.table)),
    );

    // Every fragment has a wrong CRC, and one FED comes twice.
    let (sound, mut damaged) = (job.batches(0).unwrap().remove(0), Batch::new());
    let spoil = |fragment: &Fragment| {
        let mut words = fragment.words(sound.words()).to_vec();
        words[0] ^= 1 << 32;
        (fragment.fed, words)
    };
    damaged.push_event(sound.events()[0], sound.fragments().iter().chain(&sound.fragments()[..1]).map(spoil));
    let expected = job.reconstruction.run(&queues[0], &mut damaged.clone()).unwrap().remove(0);
    let found = job.reconstruction.run_side_by_side(&mut queues, &mut damaged).unwrap().remove(0);
    assert!(expected.findings.faults.len() > 500);
    assert_eq!((found.findings, found.table), (expected.findings, expected.table));
    assert!(job.reconstruction.run_side_by_side(&mut queues, &mut Batch::new()).unwrap().is_empty());
}

fn cmssw_39577_buffers_are_sized_by_the_data(device: &Device) {
    let reconstruction =
        Reconstruction::new(Settings::default(), reconstruction(Preset::Run3).sources().clone()).unwrap();
    let [empty, standard, heavy] =
        [Occupancy::Empty, Occupancy::Standard, Occupancy::HeavyIon].map(|occupancy| {
            let (queue, (mut batch, _)) =
                (device.queue().unwrap(), Simulation::new(Options::new(occupancy)).batch(0..1));
            reconstruction.run(&queue, &mut batch).unwrap();
            queue.peak_memory()
        });
    assert!(2 * empty < standard && 2 * standard < heavy, "{empty}, {standard} and {heavy} bytes");
}

fn cmssw_48053_too_little_memory_gives_smaller_batches(device: &Device) {
    let (job, mut queue) = (job(Preset::Run3, device), device.queue().unwrap());
    let mut batch = job.batches(1 << 30).unwrap().remove(0);
    assert_eq!(job.reconstruction.run(&queue, &mut batch).unwrap().len(), 1);
    let needed = queue.peak_memory();

    queue.limit_memory(needed - 1);
    let pieces = job.reconstruction.run(&queue, &mut batch).unwrap();
    assert!(pieces.len() > 1);
    assert_same(Preset::Run3, &digests(pieces.into_iter().map(|hits| hits.table)));

    queue.limit_memory(needed / 100);
    assert!(job.reconstruction.run(&queue, &mut batch).unwrap_err().to_string().contains("out of memory"));

    // When the device itself refuses, the queue goes on working.
    queue.limit_memory(usize::MAX);
    assert!(queue.scratch::<u8>(1 << 50).err().unwrap().to_string().contains("out of memory"));
    assert_eq!(job.reconstruction.run(&queue, &mut batch).unwrap().len(), 1);
}

//! What the tests of damaged fragments and constants share.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use hitforge::{DetectorId, Device};
use hitforge_sim::{Options, Random, Simulation};

/// Checks a property for each seed, on all cores.
pub fn for_seeds(name: &str, seeds: usize, property: impl Fn(&mut Random) + Sync) {
    let threads = std::thread::available_parallelism().unwrap().get();
    let share = |first: usize| {
        for seed in (first as u64..seeds as u64).step_by(threads) {
            let run = AssertUnwindSafe(|| property(&mut Random::new(seed, name, 0)));
            assert!(catch_unwind(run).is_ok(), "seed {seed} fails");
        }
    };
    std::thread::scope(|scope| (0..threads).for_each(|first| _ = scope.spawn(move || share(first))));
}

/// Calls `batch`, which mutates `per_batch` fragments, until `HITFORGE_MUTATIONS` or else `usual` are done.
pub fn in_batches(name: &str, usual: usize, per_batch: usize, batch: impl Fn(&mut Random) + Sync) {
    let wanted = std::env::var("HITFORGE_MUTATIONS").map_or(usual, |count| count.parse().unwrap());
    for_seeds(name, wanted.div_ceil(per_batch), batch);
}

/// The CPU whose results `device` must give. It is never `device` itself.
pub fn witness(device: &Device) -> Device {
    if device.is_gpu() { Device::cpu() } else { "cpu:scalar".parse().unwrap() }
}

/// Standard events of one detector.
pub fn simulation_of(detector: DetectorId) -> Simulation {
    let [ecal, hcal, strip] = DetectorId::ALL.map(|own| own == detector);
    Simulation::new(Options { ecal, hcal, strip, ..Options::default() })
}

/// Each column of plain values in a table, with its name, such as `RecHitEB.energy`.
pub fn leaves(table: &RecordBatch) -> Vec<(String, &dyn Array)> {
    fn below(name: String, array: &dyn Array) -> Vec<(String, &dyn Array)> {
        match array.data_type() {
            DataType::List(_) => below(name, array.as_list::<i32>().values()),
            DataType::FixedSizeList(..) => below(name, array.as_fixed_size_list().values()),
            DataType::Struct(fields) => {
                let columns = fields.iter().zip(array.as_struct().columns());
                columns
                    .flat_map(|(field, column)| below(format!("{name}.{}", field.name()), column))
                    .collect()
            }
            _ => vec![(name, array)],
        }
    }
    let columns = table.schema_ref().fields().iter().zip(table.columns());
    columns.flat_map(|(field, column)| below(field.name().clone(), column)).collect()
}

/// The names of the columns that hold a NaN or an infinity.
pub fn not_finite(table: &RecordBatch) -> Vec<String> {
    let has_one = |array: &dyn Array| {
        array
            .as_primitive_opt::<Float32Type>()
            .is_some_and(|floats| !floats.values().iter().all(|value| value.is_finite()))
    };
    leaves(table).into_iter().filter(|&(_, array)| has_one(array)).map(|(name, _)| name).collect()
}

//! The HCAL unpacker, from fragments to sorted digis and trigger primitives, with the data-quality checks on.

use hitforge_detectors::Raw;
use hitforge_detectors::hcal::{UnpackConfig, unpack};
use hitforge_raw::Batch;
use hitforge_runtime::{FaultLog, Queue};

use crate::support::hcal_raw::reference_sets;
use crate::{Case, best};

pub const CASES: &[Case] = &[
    ("hcal_unpack", |queue| time(queue, "synthetic_run3")),
    ("hcal_unpack_2016", |queue| time(queue, "real_2016_hf")),
    ("hcal_unpack_vme", |queue| time(queue, "real_2011_vme")),
];

/// How often the events are repeated to fill a GPU.
const GPU_REPEATS: usize = 100;

fn time(queue: &Queue, name: &str) -> f64 {
    let set = reference_sets().1.into_iter().find(|set| set.name == name).unwrap();
    let mut batch = Batch::new();
    for _ in 0..if queue.is_wide() { GPU_REPEATS } else { 1 } {
        for (event, &id) in set.batch.events().iter().enumerate() {
            let fragments = set.batch.event_fragments(event).iter();
            batch.push_event(id, fragments.map(|fragment| (fragment.fed, fragment.words(set.batch.words()))));
        }
    }
    let raw = Raw::upload(queue, &batch).unwrap();
    let work = || {
        FaultLog::record(queue, |log| unpack(queue, &raw, &set.cabling, &UnpackConfig::default(), log))
            .unwrap()
    };
    let (digis, _) = work();
    best(digis.hbhe.len() + digis.ho.len() + digis.hf.len() + digis.trigger.len(), work)
}

//! Strip fragments to the columns of their clusters, as the trigger does it.

use hitforge_detectors::strip::Strip;
use hitforge_detectors::{Chain, Keep, Raw, Start};
use hitforge_runtime::{Collections, FaultLog, Queue};

use crate::support::strip::{batch, conditions, json, preset};
use crate::{Case, best};

pub const CASES: &[Case] = &[
    ("strip_real", |queue| time(queue, "real_event")),
    ("strip_pileup70", |queue| time(queue, "simulated_pu70")),
];

/// A GPU gets a large batch, and is timed without the transfers.
fn time(queue: &Queue, set: &str) -> f64 {
    let copies = if queue.is_wide() { 64 } else { 1 };
    let (batch, digis) =
        (batch(set, copies), json(set, "summary")["digis"]["count"].as_u64().unwrap() as usize);

    let chain = Chain::new::<Strip>(&preset("run3-hlt"), Keep::default(), &conditions(set)).unwrap();
    let raw = Raw::upload(queue, &batch).unwrap();
    let work = |log: &mut FaultLog| -> hitforge_detectors::Result<_> {
        let mut out = Collections::default();
        chain.run(queue, Start::Raw(&raw), log, &mut out)?;
        if queue.is_wide() { Ok(Vec::new()) } else { Ok(out.download(queue)?) }
    };
    best(copies * digis, || FaultLog::record(queue, work).unwrap())
}

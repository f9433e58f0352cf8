//! HB and HE, from digi words to the columns of Method 0 and MAHI.

use hitforge_detectors::hcal::Reconstructor;
use hitforge_runtime::{Collections, FaultLog, Queue};

use crate::support::mahi::{Rows, preset};
use crate::{Case, best};

pub const CASES: &[Case] =
    &[("hcal_mahi", |queue| time(queue, "run3")), ("hcal_mahi_run2", |queue| time(queue, "run2"))];

/// How often the rows are repeated to fill a GPU.
const GPU_REPEATS: usize = 200;

/// The digis and the columns are on the device.
fn time(queue: &Queue, preset_name: &str) -> f64 {
    let rows = Rows::reference(Some("bulk"));
    let reconstructor = Reconstructor::new(&preset(preset_name), &rows.calibrations).unwrap();
    let digis = rows.repeated(if queue.is_wide() { GPU_REPEATS } else { 1 }).upload(queue).unwrap();
    let work = |log: &mut FaultLog| {
        let mut out = Collections::default();
        reconstructor.hbhe(queue, &digis, log)?.add_to(queue, &digis, Default::default(), log, &mut out)?;
        Ok::<_, hitforge_detectors::Error>(out)
    };
    best(digis.len(), || FaultLog::record(queue, work).unwrap())
}

//! The multifit alone, on the reference data's `bulk` rows.

use hitforge_detectors::ecal::multifit::{Config, Fitter};
use hitforge_kernels::ecal::Frame;
use hitforge_runtime::{Buffer, Queue};

use crate::support::multifit::Rows;
use crate::{Case, best};

pub const CASES: &[Case] = &[
    ("ecal_multifit", |queue| time(queue, |_| {})),
    ("ecal_multifit_error", |queue| time(queue, |config| config.amplitude_error = true)),
    ("ecal_multifit_dynamic", |queue| {
        time(queue, |config| {
            (config.barrel.dynamic_pedestals, config.endcap.dynamic_pedestals) = (true, true)
        })
    }),
];

/// How often the rows are repeated to fill a GPU.
const GPU_REPEATS: usize = 120;

/// The frames of `rows`, and the channel of each.
pub fn on_device(queue: &Queue, rows: &Rows) -> (Buffer<Frame>, Buffer<u32>) {
    let repeats = if queue.is_wide() { GPU_REPEATS } else { 1 };
    let frames = queue.copy(&rows.frames.repeat(repeats)).unwrap();
    let channels = queue.copy(&Vec::from_iter(0..rows.frames.len() as u32).repeat(repeats)).unwrap();
    (frames, channels)
}

/// From frames to fits, both on the device.
fn time(queue: &Queue, change: fn(&mut Config)) -> f64 {
    let rows = Rows::reference(Some("bulk"));
    let mut config = Config { amplitude_error: false, ..rows.config.clone() };
    change(&mut config);
    let fitter = Fitter::new(&config, &rows.constants()).unwrap();
    let (frames, channels) = on_device(queue, &rows);
    best(frames.len(), || {
        let fits = fitter.fit(queue, &frames, &channels).unwrap();
        queue.wait().unwrap();
        fits
    })
}

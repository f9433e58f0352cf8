//! The timing methods, with the multifit and alone, on the reference data's `bulk` rows.

use hitforge_detectors::ecal::multifit::{Config, Fitter};
use hitforge_detectors::ecal::time::Method;
use hitforge_runtime::Queue;

use crate::ecal_multifit::on_device;
use crate::support::multifit::Rows;
use crate::support::times::Settings;
use crate::{Case, best};

pub const CASES: &[Case] = &[
    ("ecal_multifit_ratio", |queue| time(queue, Method::Ratio, true)),
    ("ecal_multifit_offline", |queue| time(queue, Method::CrossCorrelation, true)),
    ("ecal_time_ratio", |queue| time(queue, Method::Ratio, false)),
    ("ecal_time_correlation", |queue| time(queue, Method::CrossCorrelation, false)),
];

/// From frames to fits and times, all on the device. Cross-correlation comes with the amplitude's error, as offline.
fn time(queue: &Queue, method: Method, with_fit: bool) -> f64 {
    let rows = Rows::reference(Some("bulk"));
    let config = Config { amplitude_error: method == Method::CrossCorrelation, ..rows.config.clone() };
    let (fitter, timer) =
        (Fitter::new(&config, &rows.constants()).unwrap(), Settings::reference(method).timer(&rows));
    let (frames, channels) = on_device(queue, &rows);
    let fit = || fitter.fit(queue, &frames, &channels).unwrap();
    let ready = fit();
    best(frames.len(), || {
        let fits = with_fit.then(fit);
        let view = fitter.channels(queue, &frames, &channels).unwrap();
        let times = timer.time(queue, view, fits.as_ref().unwrap_or(&ready)).unwrap();
        queue.wait().unwrap();
        (fits, times)
    })
}

//! A job whose output is a conditions folder, measured from a pedestal run.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use hitforge_detectors::pedestals::{Measured, Measurement};
use hitforge_runtime::Choice;

use super::run::Start;
use super::worker::Unpacked;
use super::{Job, Outcome, Progress, follow};
use crate::pedestals::{Folder, Misuse, ORIGIN, Pedestals, Wishes};
use crate::reconstruction::Delivery;
use crate::{Keep, Result, Settings};

/// One reading of the inputs.
struct Pass {
    measurements: Vec<Measurement>,
    most_events: u64,
}

/// The surveys of all detectors, and then the pass that gives the constants. Surveys of the same events are made together.
fn passes(all: &[Measurement]) -> Vec<Pass> {
    let surveys: BTreeSet<_> = all.iter().flat_map(|own| own.surveys.iter().copied().enumerate()).collect();
    let survey = |(round, most_events): (usize, u64)| {
        let measurements = all.iter().filter(|own| own.surveys.get(round) == Some(&most_events));
        Pass { measurements: measurements.cloned().collect(), most_events }
    };
    surveys
        .into_iter()
        .map(survey)
        .chain([Pass { measurements: all.to_vec(), most_events: u64::MAX }])
        .collect()
}

impl Job {
    /// Measures [pedestals and noise](crate::pedestals), and writes them as a conditions folder. That replaces only one
    /// of its own kind, and only if the job succeeds. `watch` is called as events are read, and can stop the job.
    pub fn pedestals(
        &self,
        folder: &Path,
        wishes: Wishes,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Pedestals> {
        let began = Instant::now();
        let Settings { detectors, keep, columns, cuts, .. } = self.reconstruction.settings();
        if *keep != Keep::default() || !columns.is_empty() || !cuts.is_empty() {
            return Err(Misuse::Hits.into());
        }
        let new = |&detector| Measurement::new(detector, wishes, &self.device);
        let all = Vec::from_iter(detectors.iter().map(new));
        if all.is_empty() {
            return Err(Misuse::NoDetector.into());
        }
        let sources = self.reconstruction.sources();
        let folder = Folder::check(folder, sources)?;

        let passes = passes(&all);
        let mut measured = Measured::new(ORIGIN);
        let mut outcome = None;
        for (done, pass) in (0..).zip(&passes) {
            // The bar fills once, over all passes.
            let watch = |Progress { events, expected_events }| {
                watch(Progress {
                    events: (done * expected_events + events) / passes.len() as u64,
                    expected_events,
                })
            };
            let is_part = pass.measurements.len() < all.len() || pass.most_events < u64::MAX;
            outcome = Some(self.read(pass, is_part, watch)?);
            super::thread_pool(Some(self.threads))?.install(|| -> Result<()> {
                Ok(pass.measurements.iter().try_for_each(|own| own.end_pass(&mut measured))?)
            })?;
        }
        let mut pedestals =
            Pedestals::new(outcome.expect("there is a last pass"), &measured, sources.allows_unmatched())?;
        folder.write(&measured, sources.allows_unmatched())?;
        pedestals.outcome.elapsed = began.elapsed();
        Ok(pedestals)
    }

    fn read(
        &self,
        pass: &Pass,
        is_part: bool,
        watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Outcome> {
        let choice = Arc::new(Choice { columns: Some(BTreeSet::new()), cuts: Vec::new() });
        let reconstruction = self.reconstruction.measuring(&pass.measurements, choice.clone()).into();
        let mut job = Self { reconstruction, is_part: self.is_part || is_part, ..self.clone() };
        if pass.most_events < u64::MAX {
            let limit = &mut job.reading.selection.limit;
            *limit = Some(limit.unwrap_or(u64::MAX).min(pass.most_events));
        }
        let start = Start::new(&job, 0, Delivery { choice, stays_on_device: false })?;
        follow(start.run(Unpacked)?, |_| Ok(()), watch)
    }
}

//! The launches that make up a multifit.

use hitforge_kernels::driver::Passes;
use hitforge_kernels::ecal::multifit::{
    Channels, ExtendedMultifit, Fit, Fitting, MAX_PASSES, Multifit, Scan, ScanAmplitude, Stage,
    StartMultifit, Weights,
};
use hitforge_runtime::{Buffer, List, Queue};

use super::{Config, Method};
use crate::Result;
use crate::schedule::{Schedule, passes};

/// All fits need two passes, a quarter three, and 1% more.
const SCHEDULE: Schedule = Schedule { regroup_before: &[2, 3], max_passes: MAX_PASSES };

/// What the settings mean for the launches.
pub(super) struct Plan {
    pub multifit: bool,
    pub weights: bool,
    pub crossings: u32,
    pub extended: bool,
    pub prefit: bool,
    pub error: bool,
}

impl Plan {
    pub fn new(config: &Config, has_nominal_pedestals: bool) -> Result<Self> {
        let parts = [&config.barrel, &config.endcap];
        Ok(Self {
            multifit: config.method != Method::Weights,
            weights: config.method == Method::Weights
                || config.method == Method::Auto && has_nominal_pedestals,
            crossings: config.crossing_bits()?,
            extended: parts.iter().any(|part| config.options(part).are_extended()),
            prefit: parts.iter().any(|part| part.prefit),
            error: config.amplitude_error,
        })
    }

    pub fn run(&self, queue: &Queue, channels: Channels, digis: usize) -> Result<Buffer<Fit>> {
        let mut fits = queue.scratch(digis)?;
        queue.launch(digis, StartMultifit { channels, fits: fits.write() })?;
        if self.multifit {
            Job { plan: self, queue, channels, digis }.fit(&mut fits)?;
        }
        // The weights come last, since the scan takes every digi that has an error for a fitted one.
        if self.weights {
            queue.launch(digis, Weights { channels, fits: fits.write(), with_error: self.error.into() })?;
        }
        Ok(fits)
    }
}

struct Job<'a> {
    plan: &'a Plan,
    queue: &'a Queue,
    channels: Channels<'a>,
    digis: usize,
}

impl Job<'_> {
    /// Fits the digis that have been started.
    fn fit(&self, fits: &mut Buffer<Fit>) -> Result<()> {
        let mut rejected = None;
        if self.plan.prefit {
            let backlog = rejected.insert(List::new(self.queue, self.digis)?);
            self.launch(passes(None, Some(backlog), 0..1), Stage::Prefit, fits)?;
        }
        let stage = if self.plan.error { Stage::AmplitudesAndWidth } else { Stage::Amplitudes };
        self.converge(stage, rejected.as_ref(), fits)?;
        if self.plan.error { self.scan(fits) } else { Ok(()) }
    }

    fn launch(&self, passes: Passes, stage: Stage, fits: &mut Buffer<Fit>) -> Result<()> {
        let fitting =
            Fitting { channels: self.channels, fits: fits.write(), stage, crossings: self.plan.crossings };
        if self.plan.extended {
            Ok(self.queue.launch(self.digis, ExtendedMultifit { passes, fitting })?)
        } else {
            Ok(self.queue.launch(self.digis, Multifit { passes, fitting })?)
        }
    }

    fn converge(&self, stage: Stage, list: Option<&List>, fits: &mut Buffer<Fit>) -> Result<()> {
        SCHEDULE.converge(self.queue, self.digis, list, |passes| self.launch(passes, stage, fits))
    }

    /// Finds the amplitudes' errors.
    fn scan(&self, fits: &mut Buffer<Fit>) -> Result<()> {
        let mut trials = self.queue.scratch(self.digis)?;
        let mut lowered = List::new(self.queue, self.digis)?;
        let mut launch = |step, trials: &mut Buffer<Fit>, list: Option<&List>, backlog: Option<&mut List>| {
            let worklist = List::read(list);
            let backlog = List::write(backlog);
            let kernel =
                ScanAmplitude { worklist, fits: fits.write(), trials: trials.write(), backlog, step };
            self.queue.launch(self.digis, kernel)
        };
        launch(Scan::Raise, &mut trials, None, None)?;
        self.converge(Stage::Displaced, None, &mut trials)?;
        launch(Scan::Lower, &mut trials, None, Some(&mut lowered))?;
        self.converge(Stage::Displaced, Some(&lowered), &mut trials)?;
        Ok(launch(Scan::Average, &mut trials, Some(&lowered), None)?)
    }
}

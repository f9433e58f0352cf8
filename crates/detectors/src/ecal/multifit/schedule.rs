//! The launches that make up a multifit.

use hitforge_kernels::ecal::multifit::{
    Channels, ExtendedMultifit, Fit, MAX_PASSES, Multifit, Passes, Scan, ScanAmplitude, Stage, StartMultifit,
    Weights,
};
use hitforge_runtime::{Buffer, List, Queue};

use super::{Config, Method};
use crate::Result;

/// The passes before which the unfinished digis are regrouped. All need two, a quarter three, and 1% more.
const REGROUPINGS: [u32; 2] = [2, 3];

/// What the settings mean for the launches.
pub(super) struct Schedule {
    multifit: bool,
    weights: bool,
    crossings: u32,
    extended: bool,
    prefit: bool,
    error: bool,
}

impl Schedule {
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
            Job { schedule: self, queue, channels, digis }.fit(&mut fits)?;
        }
        // The weights come last, since the scan takes every digi that has an error for a fitted one.
        if self.weights {
            queue.launch(digis, Weights { channels, fits: fits.write(), with_error: self.error.into() })?;
        }
        Ok(fits)
    }
}

/// The fit of one batch.
struct Job<'a> {
    schedule: &'a Schedule,
    queue: &'a Queue,
    channels: Channels<'a>,
    digis: usize,
}

impl Job<'_> {
    /// Fits the digis that have been started.
    fn fit(&self, fits: &mut Buffer<Fit>) -> Result<()> {
        let Schedule { prefit, error, .. } = *self.schedule;
        let rejected = if prefit { self.passes(Stage::Prefit, 0, 1, None, fits)? } else { None };
        let stage = if error { Stage::AmplitudesAndWidth } else { Stage::Amplitudes };
        self.converge(stage, rejected.as_ref(), fits)?;
        if error { self.scan(fits) } else { Ok(()) }
    }

    /// Makes passes `first..end` for a list of digis, and returns those that need more, if more are allowed.
    fn passes(
        &self,
        stage: Stage,
        first: u32,
        end: u32,
        list: Option<&List>,
        fits: &mut Buffer<Fit>,
    ) -> Result<Option<List>> {
        let mut rest = (end < MAX_PASSES).then(|| List::new(self.queue, self.digis)).transpose()?;
        let passes = Passes {
            channels: self.channels,
            worklist: List::read(list),
            fits: fits.write(),
            backlog: List::write(rest.as_mut()),
            stage,
            crossings: self.schedule.crossings,
            first,
            end,
        };
        if self.schedule.extended {
            self.queue.launch(self.digis, ExtendedMultifit { passes })?;
        } else {
            self.queue.launch(self.digis, Multifit { passes })?;
        }
        Ok(rest)
    }

    /// Makes passes until every fit has converged or has had as many as it may.
    fn converge(&self, stage: Stage, list: Option<&List>, fits: &mut Buffer<Fit>) -> Result<()> {
        let (mut first, mut rest) = (0, None);
        for end in REGROUPINGS.into_iter().chain([MAX_PASSES]) {
            rest = self.passes(stage, first, end, rest.as_ref().or(list), fits)?;
            first = end;
        }
        Ok(())
    }

    /// Finds the amplitudes' errors.
    fn scan(&self, fits: &mut Buffer<Fit>) -> Result<()> {
        let mut trials = self.queue.scratch(self.digis)?;
        let mut lowered = List::new(self.queue, self.digis)?;
        let mut launch = |step, trials: &mut Buffer<Fit>, list: Option<&List>, backlog: Option<&mut List>| {
            let (worklist, backlog) = (List::read(list), List::write(backlog));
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

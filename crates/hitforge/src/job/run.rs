//! A job under way: starts the threads, and keeps the totals of what has left them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use arrow_schema::SchemaRef;
use hitforge_runtime::ordered::{self, Ordered};

use super::feed::Feed;
use super::verdict::Verdict;
use super::worker::{Done, Unpacked, Worker};
use super::{Job, input_warnings, suggestion};
use crate::output::Packer;
use crate::reconstruction::{Delivery, Piece};
use crate::{Error, Keep, Metadata, Result, Summary, table};

/// How far a job is.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The events that are done.
    pub events: u64,
    /// An estimate of how many there will be.
    pub expected_events: u64,
}

/// What a job did. Its `Display` is the closing summary.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The counts and faults.
    pub summary: Summary,
    /// The configuration and conditions.
    pub metadata: Metadata,
    /// What points to a wrong set-up, besides the [summary's](Summary::alerts).
    pub alerts: Vec<String>,
    /// What the user should know about the conditions and the inputs.
    pub warnings: Vec<String>,
    /// For a [part](Job::is_part) of a dataset: a message for each detector without data and each record that was
    /// not read, with whether that would fail a whole job.
    pub unused: BTreeMap<String, bool>,
    /// The most strip modules that had no power at one time.
    unpowered_modules: usize,
    /// For each source of conditions on a server, which server answered and how much it sent.
    services: Vec<String>,
    /// The device that ran the kernels.
    pub device: String,
    /// The number of threads.
    pub threads: usize,
    /// The time since the job started.
    pub elapsed: Duration,
    /// The part of that up to the end of the first event, which includes loading the conditions.
    start_up: Duration,
}

impl Outcome {
    /// That of a job which reconstructed nothing, but merged the results of others.
    pub(super) fn of_merging(
        summary: Summary,
        metadata: Metadata,
        warnings: Vec<String>,
        began: Instant,
    ) -> Self {
        Self {
            summary,
            metadata,
            alerts: Vec::new(),
            warnings,
            unused: BTreeMap::new(),
            unpowered_modules: 0,
            services: Vec::new(),
            device: "cpu".into(),
            threads: 1,
            elapsed: began.elapsed(),
            start_up: Duration::ZERO,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for alert in self.metadata.lost.iter().chain(&self.alerts) {
            writeln!(f, "ATTENTION: {alert}")?;
        }
        write!(f, "{}", self.summary)?;
        if let modules @ 1.. = self.unpowered_modules {
            writeln!(f, "Strip modules that were unpowered, and so gave no clusters: up to {modules}")?;
        }
        for warning in &self.warnings {
            writeln!(f, "Warning: {warning}")?;
        }
        let digis: BTreeSet<_> = self.metadata.digis.iter().map(|product| product.tag.as_str()).collect();
        if !digis.is_empty() {
            writeln!(f, "CMSSW's digis: {}", Vec::from_iter(digis).join(", "))?;
        }
        let presets: Vec<_> = self.metadata.configuration.keys().cloned().collect();
        if !presets.is_empty() {
            writeln!(f, "Preset: {}", presets.join(", "))?;
        }
        if let nominal @ [_, ..] = &self.metadata.nominal_records()[..] {
            writeln!(f, "Nominal constants: {}", nominal.join(", "))?;
        }
        for service in &self.services {
            writeln!(f, "Conditions: {service}")?;
        }
        let plural = if self.threads == 1 { "" } else { "s" };
        writeln!(f, "Device: {}, with {} thread{plural}", self.device, self.threads)?;
        let seconds = self.elapsed.as_secs_f64();
        let start_up = self.start_up.as_secs_f64();
        let rate = self.summary.events as f64 / seconds;
        write!(f, "Time: {seconds:.2} s ({start_up:.2} s to the first event), {rate:.1} events per second")
    }
}

/// What is known about a job so far.
struct Totals {
    job: Job,
    summary: Summary,
    verdict: Verdict,
    lost: Vec<String>,
    feed: Feed,
    began: Instant,
    start_up: Duration,
}

impl Totals {
    fn add<T>(&mut self, done: Done<T>) -> Result<T> {
        self.summary.merge(done.summary);
        self.lost.extend(done.lost);
        self.verdict.add(&self.job, done.matching, self.summary.events)?;
        Ok(done.product)
    }
}

/// A job whose first event is done. That has loaded the conditions and shown the columns.
pub(super) struct Start {
    totals: Totals,
    worker: Worker,
    delivery: Delivery,
    first: Vec<Piece>,
}

impl Start {
    pub fn new(job: &Job, part_bytes: u64, delivery: Delivery) -> Result<Self> {
        let began = Instant::now();
        let sources = job.reconstruction.sources();
        let (scout, coming) = sources.is_remote().then(mpsc::channel).unzip();
        let feed = Feed::new(job, part_bytes, scout)?;
        let (summary, verdict, lost, start_up) = Default::default();
        let mut totals = Totals { job: job.clone(), summary, verdict, lost, feed, began, start_up };
        let mut worker = Worker::new(job, &delivery)?;
        let mut first = Vec::new();
        while first.is_empty()
            && let Some(part) = totals.feed.next()
        {
            let done = worker.work(part?, &Unpacked).map_err(|error| suggestion::add(job, error))?;
            first = totals.add(done)?;
        }
        // The first event has shown which records the job reads.
        coming.into_iter().for_each(|coming| sources.scout(coming));
        totals.start_up = began.elapsed();
        Ok(Self { totals, worker, delivery, first })
    }

    /// The columns. With no event there are no conditions to build the chains from, and so no collections.
    pub fn schema(&self) -> SchemaRef {
        self.first.first().map_or_else(
            || table::events(&[], Keep::default(), Vec::new(), &[]).schema(),
            |piece| piece.table.schema(),
        )
    }

    /// Sets the threads to work on the other events.
    pub fn run<P: Packer>(self, packer: P) -> Result<Run<P>> {
        let mut workers = vec![self.worker];
        for _ in 1..self.totals.job.threads.get() {
            workers.push(Worker::new(&self.totals.job, &self.delivery)?);
        }
        let packer = Arc::new(packer);
        let workers = workers.into_iter().map(|worker| (worker, packer.clone()));
        let workers = workers.map(|(mut worker, packer)| move |part: Result<_>| worker.work(part?, &*packer));
        let parts = Some(ordered::map(self.totals.feed.clone(), workers.collect()).map_err(Error::Thread)?);

        let mut open = packer.open()?;
        self.first.into_iter().try_for_each(|piece| packer.pack(&mut open, piece))?;
        Ok(Run { totals: self.totals, first: Some(packer.close(open)?), parts })
    }
}

/// The blocks of a running job, in order. It ends after an error.
pub(super) struct Run<P: Packer> {
    totals: Totals,
    first: Option<P::Block>,
    parts: Option<Ordered<Done<P::Block>, Error>>,
}

impl<P: Packer> Run<P> {
    pub fn progress(&self) -> Progress {
        let events = self.totals.summary.events;
        Progress { events, expected_events: self.totals.feed.expected_events(events) }
    }

    pub fn outcome(&self) -> Outcome {
        let Totals { job, summary, verdict, lost, feed, began, start_up } = &self.totals;
        let mut warnings = job.reconstruction.sources().warnings();
        warnings.extend(verdict.warning());
        warnings.extend(job.reconstruction.warning());
        warnings.extend(input_warnings(&job.inputs, &feed.selection(), summary.events, job.is_part));
        let digis = feed.products(&job.reconstruction.settings().detectors);
        Outcome {
            summary: summary.clone(),
            metadata: Metadata { lost: lost.clone(), digis, ..job.reconstruction.metadata() },
            alerts: [verdict.alerts(job, summary.events), job.reconstruction.alerts()].concat(),
            unused: if job.is_part { verdict.unused(job) } else { BTreeMap::new() },
            unpowered_modules: job.reconstruction.most_unpowered_modules(),
            services: job.reconstruction.sources().services(),
            warnings,
            device: job.device.to_string(),
            threads: job.threads.get(),
            elapsed: began.elapsed(),
            start_up: *start_up,
        }
    }

    pub fn finish(&self) -> Result<()> {
        self.totals.verdict.finish(&self.totals.job, self.totals.summary.events)
    }

    fn advance(&mut self) -> Result<Option<P::Block>> {
        let Some(mut parts) = self.parts.take() else { return Ok(None) };
        let Some(done) = parts.next().transpose()? else {
            return self.finish().map(|()| None);
        };
        let block = self.totals.add(done)?;
        self.parts = Some(parts);
        Ok(Some(block))
    }
}

impl<P: Packer> Iterator for Run<P> {
    type Item = Result<P::Block>;

    fn next(&mut self) -> Option<Self::Item> {
        self.first.take().map(Ok).or_else(|| self.advance().transpose())
    }
}

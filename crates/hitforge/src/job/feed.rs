//! Cuts the events of the input files into the pieces that threads take.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use hitforge_conditions::Moment;
use hitforge_detectors::moment;
use hitforge_raw::{Load, Loader, Options, Reader, Selection};

use super::Job;
use super::digi_feed::{DigiFeed, DigiLoad};
use crate::cmssw::{Chosen, Request};
use crate::error::Refusal;
use crate::{DetectorId, Result, Stored};

/// A part grows to this share of what each thread has done, so that the last to finish keeps the others waiting little.
const GROWTH: u64 = 4;

/// What a thread takes at a time. It becomes one block of the output.
pub(super) enum Part {
    Raw(Vec<Load>),
    Digis(DigiLoad),
    /// What stored digis lack, or have lost.
    Lost(Vec<String>),
}

/// How large the pieces are, in bytes of fragments.
#[derive(Clone, Copy)]
struct Sizes {
    batch: u64,
    part: u64,
    threads: u64,
}

impl Sizes {
    /// The first part is one event, which the job waits for.
    fn part(self, loader: &mut Loader) -> Option<Part> {
        let done = loader.bytes_loaded;
        let end = done + self.part.min(done / (GROWTH * self.threads));
        let mut loads = vec![loader.load(if done == 0 { 0 } else { self.batch })?];
        while loader.bytes_loaded.saturating_add(self.batch) <= end
            && let Some(load) = loader.load(self.batch)
        {
            loads.push(load);
        }
        Some(Part::Raw(loads))
    }
}

enum Inputs {
    Raw(Box<Loader>, Sizes),
    Digis(Box<DigiFeed>),
}

/// Yields the parts of a job. Clones share their place, so that one can be asked how far another is.
#[derive(Clone)]
pub(super) struct Feed(Arc<Mutex<Inputs>>);

pub(super) fn reader(job: &Job) -> Result<Reader> {
    let settings = job.reconstruction.settings();
    let needs_strips = settings.detectors.contains(&DetectorId::Strip);
    // A simulation's era serves only to choose the preset, now or when the digis are read again.
    let skips_history = settings.changes.preset.is_some() && !settings.keep.digis;
    Ok(Reader::new(job.inputs.clone(), Options { needs_strips, skips_history, ..job.reading.clone() })?)
}

fn loader(job: &Job, scout: Option<Sender<Moment>>) -> Result<Loader> {
    let settings = job.reconstruction.settings().clone();
    Ok(match scout {
        Some(scout) => {
            Loader::looking_ahead(reader(job)?, move |id| _ = scout.send(moment(&settings.in_run(id))))
        }
        None => Loader::new(reader(job)?),
    })
}

impl Feed {
    /// Parts of RAW data grow from one batch to `part_bytes`. A `scout` is told of their events in advance.
    pub fn new(job: &Job, part_bytes: u64, scout: Option<Sender<Moment>>) -> Result<Self> {
        let mut raw = (!job.must_start_from_digis()).then(|| loader(job, scout));
        raw.take_if(|loader| job.has_only_digis(loader.as_mut().ok()));
        let inputs = if let Some(loader) = raw {
            let sizes =
                Sizes { batch: job.batch_size(), part: part_bytes, threads: job.threads.get() as u64 };
            Inputs::Raw(Box::new(loader?), sizes)
        } else {
            if !job.products.is_empty() && job.inputs.iter().all(|input| input.format.is_table()) {
                return Err(Refusal::NoEdm.into());
            }
            let request = Request { tags: job.products.clone(), only_digis: true };
            Inputs::Digis(Box::new(DigiFeed::new(&job.inputs, job.reading.clone(), request)))
        };
        Ok(Self(Arc::new(Mutex::new(inputs))))
    }

    /// About how many events there will be, when `done` have been done.
    pub fn expected_events(&self, done: u64) -> u64 {
        match &*crate::lock(&self.0) {
            Inputs::Raw(loader, _) => loader.estimated_events(),
            Inputs::Digis(feed) => feed.expected_events(done),
        }
    }

    /// The products of CMSSW that have given digis to `detectors`.
    pub fn products(&self, detectors: &[DetectorId]) -> Vec<Chosen> {
        let Inputs::Digis(feed) = &*crate::lock(&self.0) else { return Vec::new() };
        feed.products().iter().filter(|own| Stored::needs(detectors, &own.collection)).cloned().collect()
    }

    pub fn selection(&self) -> Selection {
        match &*crate::lock(&self.0) {
            Inputs::Raw(loader, _) => loader.reader().selection().clone(),
            Inputs::Digis(feed) => feed.options.selection.clone(),
        }
    }
}

impl Iterator for Feed {
    type Item = Result<Part>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut *crate::lock(&self.0) {
            Inputs::Raw(loader, sizes) => sizes.part(loader).map(Ok),
            Inputs::Digis(feed) => feed.part().transpose(),
        }
    }
}

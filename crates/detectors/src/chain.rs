//! The one chain that runs every detector, and what it takes.

use std::sync::Arc;

use arrow_array::RecordBatch;
use hitforge_conditions::{Moment, Snapshot};
use hitforge_kernels::collection::Schema;
use hitforge_kernels::fault::Fault;
use hitforge_kernels::kernel::In;
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::{Buffer, Collections, FaultLog, Queue, Upload};

use crate::wiring::Wiring;
use crate::{Detector, Error, Result};

/// A batch whose fragments the kernels of a queue can read.
pub struct Raw<'a> {
    /// The events and the list of their fragments, with CRCs checked.
    pub batch: &'a Batch,
    words: Upload<'a, u64>,
}

impl<'a> Raw<'a> {
    /// Brings the batch's buffer to the device, once for all detectors.
    pub fn upload(queue: &Queue, batch: &'a Batch) -> Result<Self> {
        Ok(Self { batch, words: queue.upload(batch.words())? })
    }

    pub fn with_words(batch: &'a Batch, words: Buffer<u64>) -> Self {
        Self { batch, words: words.into() }
    }

    /// The buffer that the fragments point into.
    pub fn words(&self) -> In<'_, u64> {
        self.words.read()
    }
}

pub struct StoredDigis<'a> {
    pub events: &'a [EventId],
    /// A row for each.
    pub table: &'a RecordBatch,
    pub faults: &'a [Fault],
}

/// When an event's conditions are to be valid.
///
/// Intervals of time are chosen by the start of the luminosity block, as in `FWCore/Framework/src/EventProcessor.cc`
/// (cms-sw/cmssw 0001a60fa801). Where the file does not tell that, the event's own time serves.
pub fn moment(id: &EventId) -> Moment {
    Moment { run: id.run, lumi: id.lumi, time: id.lumi_time.or(id.time) }
}

/// The collections to write besides the hits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keep {
    /// Digis, trigger primitives and selective-readout flags.
    pub digis: bool,
    /// The ECAL fit's results before calibration.
    pub uncalibrated: bool,
    /// The strip clusters that were rejected, too.
    pub candidates: bool,
}

impl Keep {
    /// The names that users give, in the order of the fields.
    pub const NAMES: [&str; 3] = ["digis", "uncalibrated", "candidates"];

    /// Keeps what is named.
    pub fn of<S: AsRef<str>>(names: &[S]) -> Result<Self> {
        if let Some(name) = names.iter().map(S::as_ref).find(|name| !Self::NAMES.contains(name)) {
            return Err(Error::UnknownName {
                what: "collection to keep",
                name: name.to_owned(),
                known: Self::NAMES.into(),
            });
        }
        let [digis, uncalibrated, candidates] =
            Self::NAMES.map(|name| names.iter().any(|own| own.as_ref() == name));
        Ok(Self { digis, uncalibrated, candidates })
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let kept = Self::NAMES.into_iter().zip([self.digis, self.uncalibrated, self.candidates]);
        kept.filter_map(|(name, kept)| kept.then_some(name))
    }
}

#[derive(Clone, Copy)]
pub enum Start<'a> {
    Raw(&'a Raw<'a>),
    /// The digis of an earlier job.
    Digis(&'a StoredDigis<'a>),
}

/// The whole reconstruction of one detector, for the events of one interval of validity.
pub struct Chain {
    detector: Box<dyn AnyDetector>,
    keeps_digis: bool,
    wiring: Arc<Wiring>,
    unpowered_modules: usize,
}

impl Chain {
    /// That of `D`, for the events to which `snapshot` applies. If records are missing, the error names all of them.
    pub fn new<D: Detector>(config: &D::Config, keep: Keep, snapshot: &Snapshot) -> Result<Self> {
        snapshot.require(&D::records(config, snapshot))?;
        Self::of(D::new(config, keep, snapshot)?, keep, snapshot)
    }

    /// That of a detector which was made from `snapshot`.
    pub fn of<D: Detector>(detector: D, keep: Keep, snapshot: &Snapshot) -> Result<Self> {
        let chain = Self::around::<D>(Box::new(detector), snapshot)?;
        Ok(Self { keeps_digis: keep.digis, ..chain })
    }

    /// One with the map of `D`, in which `detector` does the work.
    pub(crate) fn around<D: Detector>(detector: Box<dyn AnyDetector>, snapshot: &Snapshot) -> Result<Self> {
        Ok(Self {
            detector,
            keeps_digis: false,
            wiring: snapshot.derive(D::FEDS, |own| D::channels(own).map(Wiring::new))?,
            unpowered_modules: D::unpowered_modules(snapshot)?,
        })
    }

    pub fn run(&self, queue: &Queue, start: Start, log: &mut FaultLog, out: &mut Collections) -> Result<()> {
        self.detector.run(queue, start, self.keeps_digis, log, out)
    }

    /// Whether the conditions have all that this channel's hits need.
    pub fn has_constants(&self, det_id: u32) -> bool {
        self.detector.has_constants(det_id)
    }

    /// The ids that the rows of one of its collections of hits can have, rising.
    pub fn ids(&self, collection: &str) -> Arc<[u32]> {
        self.detector.ids(collection)
    }

    pub fn wiring(&self) -> &Wiring {
        &self.wiring
    }

    /// The number of the detector's modules that have no power.
    pub fn unpowered_modules(&self) -> usize {
        self.unpowered_modules
    }
}

/// A [`Detector`] without the type of its digis.
pub(crate) trait AnyDetector: Send + Sync {
    fn run(
        &self,
        queue: &Queue,
        start: Start,
        keeps_digis: bool,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()>;
    fn has_constants(&self, det_id: u32) -> bool;
    fn ids(&self, collection: &str) -> Arc<[u32]>;
}

impl<D: Detector> AnyDetector for D {
    fn run(
        &self,
        queue: &Queue,
        start: Start,
        keeps_digis: bool,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let choice = out.choice().clone();
        let is_wanted = |schemas: &[Schema]| schemas.iter().any(|schema| choice.has(schema.names));
        let (events, mut digis) = match start {
            Start::Raw(raw) => (raw.batch.events(), self.unpack(queue, raw, &choice, log)?),
            Start::Digis(stored) => (stored.events, self.load(queue, stored, log)?),
        };
        if D::EXTRAS.iter().any(|schema| choice.names_any(schema.names)) {
            D::add_extras(&mut digis, out)?;
        }
        // They are stored before the reconstruction, which may change them.
        let mut later = Collections::new(choice.clone());
        if keeps_digis && is_wanted(D::DIGIS) {
            self.store(queue, &digis, if D::ARE_DIGIS_FIRST { out } else { &mut later })?;
        }
        if is_wanted(D::HITS) {
            let mut hits = Collections::new(choice.clone());
            self.reconstruct(queue, events, digis, log, &mut hits)?;
            hits.add_positions(queue, || self.positions())?;
            out.append(hits);
        }
        out.append(later);
        Ok(())
    }

    fn has_constants(&self, det_id: u32) -> bool {
        Detector::has_constants(self, det_id)
    }

    fn ids(&self, collection: &str) -> Arc<[u32]> {
        Detector::ids(self, collection)
    }
}

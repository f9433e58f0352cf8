//! What the pipeline asks of each detector.

use arrow_array::RecordBatch;
use hitforge_kernels::fault::Fault;
use hitforge_kernels::kernel::In;
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::{Buffer, Collections, FaultLog, Queue, Upload};

use crate::{Error, Result};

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

    /// A batch whose buffer is on the device already.
    pub fn with_words(batch: &'a Batch, words: Buffer<u64>) -> Self {
        Self { batch, words: words.into() }
    }

    /// The buffer that the fragments point into.
    pub fn words(&self) -> In<'_, u64> {
        self.words.read()
    }
}

/// Events whose digis were stored.
pub struct StoredDigis<'a> {
    /// Their ids.
    pub events: &'a [EventId],
    /// A row for each.
    pub table: &'a RecordBatch,
    /// What unpacking found in them.
    pub faults: &'a [Fault],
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

    /// The names of what is kept.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let kept = Self::NAMES.into_iter().zip([self.digis, self.uncalibrated, self.candidates]);
        kept.filter_map(|(name, kept)| kept.then_some(name))
    }
}

/// The reconstruction of one detector, with its configuration and the conditions of one interval of validity.
///
/// Each detector has a `Chain::new(config, keep, &snapshot)`. It is called again whenever the conditions change.
pub trait Chain: Send + Sync {
    /// Reconstructs a batch. It adds the same collections, with the same columns, whatever the batch holds.
    fn run(&self, queue: &Queue, raw: &Raw, log: &mut FaultLog, out: &mut Collections) -> Result<()>;

    /// Whether the conditions have all that this channel's hits need.
    fn has_constants(&self, det_id: u32) -> bool;

    /// Does the same from stored digis.
    fn run_stored(
        &self,
        queue: &Queue,
        stored: &StoredDigis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()>;
}

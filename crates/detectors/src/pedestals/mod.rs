//! Measuring pedestals and noise from a run without signals.
//!
//! A detector takes part through a [`Meter`], and a line in [`Measurement::new`]. A job reads the events once for each of the
//! meter's surveys, and once more for the sums that give the constants.

mod attendance;
mod frames;
mod measured;
mod measurement;
mod peers;

use hitforge_conditions::{Kind, Snapshot};
use hitforge_raw::EventId;
use hitforge_runtime::{FaultLog, Queue};

pub(crate) use self::attendance::Attendance;
pub(crate) use self::frames::{Layout, Totals, Windows, covariance};
pub use self::measured::{Flagged, Flaw, Measured, Part};
pub use self::measurement::Measurement;
pub(crate) use self::peers::{Flags, Reading, Usual, heed_signals, judge, median};
use crate::{Config, Detector, Result, Start};

/// A channel needs so many events for its constants, and to be judged.
pub const LEAST_EVENTS: u64 = 32;

/// What to write besides the pedestals and the noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wishes {
    /// The status of the dead, stuck and noisy channels.
    pub status: bool,
}

/// One share of a pass's sums, and the queue that it belongs to.
pub struct Share<S> {
    pub sums: S,
    pub queue: Queue,
}

/// How a detector's pedestals are measured, with the maps of one interval of validity.
///
/// Passes are numbered from 0, and the surveys come first. Within a pass the batches come in any order, and go to any of
/// several [`Share`]s. No result may depend on that. The steps that end a pass are those of the earliest event's meter.
/// They get at least one share, and may use the threads of `rayon`'s current pool.
pub trait Meter: Sized + Send + Sync + 'static {
    type Detector: Detector;
    /// For each survey, the most events that it reads from the start of the job.
    const SURVEYS: &[u64];

    type Digis<'a>;
    /// What the surveys have told, and all else that the threads of the next pass share.
    type Guide: Default + Send + Sync;
    /// What a pass adds up, on the device.
    type Sums: Send;

    /// The records that it cannot do without.
    fn records(snapshot: &Snapshot) -> Vec<Kind>;

    fn new(config: &Config, wishes: Wishes, snapshot: &Snapshot) -> Result<Self>;

    /// Unpacks the fragments, or loads the stored digis. It may be called twice for a batch.
    fn digis<'a>(&self, queue: &Queue, start: Start<'a>, log: &mut FaultLog) -> Result<Self::Digis<'a>>;

    /// The sums of no event.
    fn start(&self, queue: &Queue, pass: usize) -> Result<Self::Sums>;

    /// Adds a batch, once. The digis are of another queue, which has been waited for. The caller waits for this one.
    fn add(
        &self,
        share: &mut Share<Self::Sums>,
        events: &[EventId],
        digis: &Self::Digis<'_>,
        pass: usize,
        guide: &Self::Guide,
    ) -> Result<()>;

    /// Ends a survey, and gives the guide for the next pass.
    fn refine(&self, shares: Vec<Share<Self::Sums>>, pass: usize, guide: &Self::Guide)
    -> Result<Self::Guide>;

    /// Ends the last pass.
    fn finish(&self, shares: Vec<Share<Self::Sums>>, guide: &Self::Guide, out: &mut Measured) -> Result<()>;
}

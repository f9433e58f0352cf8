//! What a detector is.

use std::sync::Arc;

use hitforge_conditions::{Kind, RecordSet, Snapshot};
use hitforge_kernels::collection::Schema;
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::position::Position;
use hitforge_raw::EventId;
use hitforge_runtime::{Choice, Collections, FaultLog, Queue};

use crate::wiring::Channels;
use crate::{Keep, Raw, Result, StoredDigis};

/// One detector's steps, with their settings and the conditions of one interval of validity.
///
/// A [`Chain`](crate::Chain) calls them in order. A step adds the same collections, with the same columns, whatever the
/// batch holds. It may leave out work that the job's [`Choice`] does not need, if that changes no value that it does.
pub trait Detector: Sized + Send + Sync + 'static {
    /// Its FEDs, which give it its name.
    const FEDS: Subdetector;
    /// The parts that its map must have if their FEDs have data.
    const PARTS: &[&str] = &[];
    const PRESETS: &str;
    /// The keys that decide which digis the unpacker gives, and so cannot be changed afterwards.
    const UNPACKING_KEYS: &[&str] = &[];
    /// What [`reconstruct`](Self::reconstruct) may add.
    const HITS: &[Schema];
    /// What [`store`](Self::store) adds.
    const DIGIS: &[Schema];
    /// What [`add_extras`](Self::add_extras) adds. Only RAW data have it, and only a job whose columns name it gives it.
    const EXTRAS: &[Schema] = &[];
    const ARE_DIGIS_FIRST: bool = false;
    /// Whether it has [`positions`](Self::positions).
    const HAS_POSITIONS: bool = false;

    type Config;
    /// The digis of a batch, on the device. They may point into the fragments.
    type Digis<'a>;

    /// The records that it is about to read, and so cannot do without.
    fn records(config: &Self::Config, snapshot: &Snapshot) -> Vec<Kind>;

    /// Builds its tables, or takes them from an earlier interval if their records are the same.
    fn new(config: &Self::Config, keep: Keep, snapshot: &Snapshot) -> Result<Self>;

    fn unpack<'a>(
        &self,
        queue: &Queue,
        raw: &'a Raw,
        choice: &Choice,
        log: &mut FaultLog,
    ) -> Result<Self::Digis<'a>>;

    fn store(&self, queue: &Queue, digis: &Self::Digis<'_>, out: &mut Collections) -> Result<()>;

    /// Adds what else [`unpack`](Self::unpack) has found for the job's columns.
    fn add_extras(_: &mut Self::Digis<'_>, _: &mut Collections) -> Result<()> {
        Ok(())
    }

    /// The digis that [`store`](Self::store) wrote.
    fn load<'a>(&self, queue: &Queue, stored: &StoredDigis, log: &mut FaultLog) -> Result<Self::Digis<'a>>;

    fn reconstruct(
        &self,
        queue: &Queue,
        events: &[EventId],
        digis: Self::Digis<'_>,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()>;

    /// Whether the conditions have all that this channel's hits need.
    fn has_constants(&self, det_id: u32) -> bool;

    /// Where its channels are, by dense index.
    fn positions(&self) -> Arc<[Position]> {
        Arc::default()
    }

    /// The ids that the rows of one of its collections of hits can have, rising.
    fn ids(&self, collection: &str) -> Arc<[u32]>;

    fn channels(snapshot: &Snapshot) -> hitforge_conditions::Result<Channels>;

    fn unpowered_modules(_: &Snapshot) -> hitforge_conditions::Result<usize> {
        Ok(0)
    }

    /// Adds the maps that will do, with nominal constants, for events in which it has no data.
    fn add_stand_in_maps(records: &mut RecordSet);

    /// Reports all the damage in its fragments that shows without conditions.
    fn check(queue: &Queue, raw: &Raw, log: &mut FaultLog) -> Result<()>;

    /// The name of a fragment's readout mode, if its header makes sense.
    fn readout_mode(words: &[u64]) -> Option<&'static str>;
}

//! In what form the collections of a batch leave the reconstruction.

use std::sync::Arc;

use arrow_array::RecordBatch;
use hitforge_runtime::{Choice, Settled};

use super::Hits;

#[derive(Clone)]
pub(crate) struct Delivery {
    pub choice: Arc<Choice>,
    /// If so, the table has only the events' own columns and their faults.
    pub stays_on_device: bool,
}

/// Collections that were not downloaded. Their kernels have run.
pub(crate) struct OnDevice {
    pub collections: Settled,
    /// For each, the ids that its rows can have.
    pub ids: Vec<Arc<[u32]>>,
}

pub(crate) type Delivered = (Hits, Option<OnDevice>);

/// Some events of one run, on their way to the output.
pub(crate) struct Piece {
    pub table: RecordBatch,
    pub on_device: Option<OnDevice>,
}

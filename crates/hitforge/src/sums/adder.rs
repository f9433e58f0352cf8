//! Adds the batches of a job's threads to the sums of their groups.
//!
//! A set of accumulators takes 33 MB, and adding to it is quick. So the threads share a few sets.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard};

use arrow_array::RecordBatch;
use rayon::prelude::*;

use super::accumulators::Accumulators;
use super::{By, Key};
use crate::output::Packer;
use crate::reconstruction::Piece;
use crate::{Device, Result, lock, table};

/// A thread adds for about a tenth of its time, so few have to wait. Each further set must be cleared, read and merged.
const THREADS_PER_SET: usize = 4;

/// Sums that have left the device, each with its group.
type Tables = Vec<(Key, RecordBatch)>;

/// Its clones share their sums.
#[derive(Clone)]
pub(crate) struct Adder {
    by: By,
    sets: Arc<[Mutex<Accumulators>]>,
    events: Arc<Mutex<BTreeMap<Key, u64>>>,
}

impl Adder {
    pub fn new(device: &Device, threads: NonZeroUsize, by: By) -> Result<Self> {
        let sets = (0..=threads.get() / THREADS_PER_SET).map(|_| Accumulators::new(device).map(Mutex::new));
        Ok(Self { by, sets: sets.collect::<Result<_>>()?, events: Arc::default() })
    }

    /// An idle set: one of this group, or else that of the earliest, which is least likely to be needed again. If all
    /// are busy, `turn` tells which to wait for.
    fn borrow(&self, key: Key, turn: usize) -> MutexGuard<'_, Accumulators> {
        let idle = self.sets.iter().filter_map(|set| set.try_lock().ok());
        let best = idle.min_by_key(|own| (own.key != key, own.key));
        best.unwrap_or_else(|| lock(&self.sets[turn % self.sets.len()]))
    }

    /// The events of each group, and the sums that are still on the device.
    pub fn finish(self) -> Result<(BTreeMap<Key, u64>, Tables)> {
        let tables = self.sets.par_iter().filter_map(|set| lock(set).take().transpose());
        Ok((std::mem::take(&mut lock(&self.events)), tables.collect::<Result<_>>()?))
    }
}

impl Packer for Adder {
    type Open = Tables;
    type Block = Tables;

    fn open(&self) -> Result<Tables> {
        Ok(Vec::new())
    }

    fn pack(&self, tables: &mut Tables, Piece { table, on_device }: Piece) -> Result<()> {
        let made = on_device.expect("hits that are summed stay on the device");
        let ids = table::read_ids(&table)?;
        let keys: Vec<_> =
            ids.iter().map(|id| self.by.group_of(Key { run: Some(id.run), lumi: Some(id.lumi) })).collect();
        let mut end = 0;
        for same in keys.chunk_by(Key::eq) {
            let (key, events) = (same[0], same.len());
            *lock(&self.events).entry(key).or_default() += events as u64;
            let mut own = self.borrow(key, ids[end].event as usize);
            if !own.can_take(key, events, &made) {
                tables.extend(own.take()?);
                own.key = key;
            }
            own.add(&made, end..end + events)?;
            end += events;
        }
        Ok(())
    }

    fn close(&self, tables: Tables) -> Result<Tables> {
        Ok(tables)
    }
}

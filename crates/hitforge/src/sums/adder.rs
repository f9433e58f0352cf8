//! Adds the batches of a job's threads to the sums of their groups.
//!
//! A set of accumulators takes 33 MB, and adding to it is quick. So the threads share as few sets as keep them from waiting.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;

use super::accumulators::Accumulators;
use super::{By, Key};
use crate::output::Packer;
use crate::reconstruction::Piece;
use crate::{Device, Error, Result, lock, table};

/// Sums that have left the device, each with its group.
type Tables = Vec<(Key, RecordBatch)>;

#[derive(Default)]
struct Shared {
    idle: Vec<Accumulators>,
    events: BTreeMap<Key, u64>,
}

/// Its clones share their sums.
#[derive(Clone)]
pub(crate) struct Adder {
    device: Device,
    by: By,
    shared: Arc<Mutex<Shared>>,
}

impl Adder {
    pub fn new(device: Device, by: By) -> Self {
        Self { device, by, shared: Arc::default() }
    }

    /// An idle set: one of this group, or else that of the earliest, which is least likely to be needed again.
    fn borrow(&self, key: Key, events: usize) -> Option<Accumulators> {
        let mut shared = lock(&self.shared);
        *shared.events.entry(key).or_default() += events as u64;
        let (place, _) = shared.idle.iter().enumerate().min_by_key(|(_, own)| (own.key != key, own.key))?;
        Some(shared.idle.remove(place))
    }

    /// The events of each group, and the sums that are still on the device.
    pub fn finish(self) -> Result<(BTreeMap<Key, u64>, Tables)> {
        let Shared { idle, events } = std::mem::take(&mut *lock(&self.shared));
        let tables = std::thread::scope(|scope| {
            let spawn =
                |mut own: Accumulators| std::thread::Builder::new().spawn_scoped(scope, move || own.take());
            let threads =
                idle.into_iter().map(spawn).collect::<Result<Vec<_>, _>>().map_err(Error::Thread)?;
            let joined = threads.into_iter().map(|thread| thread.join());
            joined
                .map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<Result<_>>()
        })?;
        Ok((events, tables))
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
            let mut own =
                self.borrow(key, events).map_or_else(|| Accumulators::new(&self.device, key), Ok)?;
            if !own.can_take(key, events, &made) {
                tables.push(own.take()?);
                own.key = key;
            }
            own.add(&made, end..end + events)?;
            end += events;
            lock(&self.shared).idle.push(own);
        }
        Ok(())
    }

    fn close(&self, tables: Tables) -> Result<Tables> {
        Ok(tables)
    }
}

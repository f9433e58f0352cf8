//! Cuts a file into blocks of events, and reads one a few events at a time.

use std::ops::Range;
use std::sync::Arc;

use super::{Object, Objects, ProductFile, Source, about};
use crate::error::{Problem, contain_panic, malformed};
use crate::root::Decoder;
use crate::{Error, EventId, limits};

/// The decompressed bytes of a block, once a file is under way.
const BLOCK_BYTES: u64 = 16 << 20;
/// A block grows to this share of all before it, so that the threads have work in a small file too.
const GROWTH: u64 = 8;
/// The events that are decoded together: at most so many, and no more than have about so many bytes.
const STEP_EVENTS: u64 = 8;
const STEP_BYTES: u64 = 2 << 20;

/// The mean size of an event. Its id and its rows in the output count for something too.
fn event_bytes(sources: &[Source]) -> u64 {
    let branches = sources.iter().flat_map(|source| source.plan.branches());
    branches.fold(1 << 10, |sum, branch| branch.entry_size.saturating_add(sum))
}

/// Blocks end where baskets of the largest branch do, so that none of those is decompressed twice.
pub(super) fn cut(sources: &[Source], entries: u64) -> Result<Vec<Range<u64>>, Problem> {
    let branches = sources.iter().flat_map(|source| source.plan.branches());
    let largest = branches.max_by_key(|branch| branch.entry_size);
    let most = BLOCK_BYTES / event_bytes(sources);
    let mut blocks = Vec::new();
    let mut start = 0;
    let mut basket_start = 0;
    for end in largest.into_iter().flat_map(|branch| branch.basket_ends()).chain([entries]) {
        let end = end.clamp(basket_start, entries);
        if end - basket_start > limits::BASKET_EVENTS {
            return Err(malformed!("a basket claims more than {} events", limits::BASKET_EVENTS));
        }
        basket_start = end;
        if start < end && (end == entries || end - start >= most.min(start / GROWTH)) {
            blocks.push(start..end);
            start = end;
        }
    }
    Ok(blocks)
}

/// A place in one block of a file.
pub struct Block {
    file: Arc<ProductFile>,
    entries: Range<u64>,
    ids: Vec<EventId>,
    /// The events that [`read`](Self::read) gives, counted from the block's first.
    step: Range<usize>,
    /// For each of the file's sources, once it has been read.
    decoders: Vec<Option<Decoder>>,
}

impl Block {
    /// Reads the ids of the block's events, and starts before the first.
    pub fn new(file: Arc<ProductFile>, block: usize) -> Result<Self, Error> {
        let entries = file.blocks[block].clone();
        let decoders = file.sources.iter().map(|_| None).collect();
        Ok(Self { ids: file.ids(entries.clone())?, file, entries, step: 0..0, decoders })
    }

    /// Moves on to the next few events, and gives their ids.
    pub fn advance(&mut self) -> Option<&[EventId]> {
        let events = (STEP_BYTES / event_bytes(&self.file.sources)).clamp(1, STEP_EVENTS) as usize;
        self.step = self.step.end..self.ids.len().min(self.step.end + events);
        Some(&self.ids[self.step.clone()]).filter(|ids| !ids.is_empty())
    }

    /// The objects of a collection in those events.
    pub fn read<T: Object>(&mut self, collection: &str) -> Result<Objects<T>, Error> {
        let Self { file, entries, ids, step, decoders } = self;
        let mut objects = Objects::empty(0);
        for event in step.clone() {
            let entry = entries.start + event as u64;
            for (source, decoder) in file.sources.iter().zip(&mut *decoders) {
                if source.chosen.collection != collection {
                    continue;
                }
                let decoder = decoder.get_or_insert_with(|| Decoder::new(source.plan.clone(), entries));
                contain_panic(|| Ok(T::add(source.kind, decoder.read(&file.storage, entry)?, &mut objects)?))
                    .map_err(|problem| {
                        let mut error = file.error(about(&source.chosen, problem), entry);
                        error.place.event = Some(ids[event]);
                        error
                    })?;
            }
            objects.end_event();
        }
        Ok(objects)
    }
}

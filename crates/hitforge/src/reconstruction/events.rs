//! Fragments and stored digis, behind one interface.

use std::ops::Range;

use arrow_array::cast::AsArray;
use hitforge_detectors::{Chain, Description, Raw, Start, StoredDigis};
use hitforge_kernels::fault::Fault;
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::{Collections, FaultLog, Queue};

use crate::{DetectorId, Result, Stored, doubt};

pub(super) type HasData = [bool; DetectorId::ALL.len()];

/// What the chains can start from.
pub(super) trait Events {
    fn ids(&self) -> &[EventId];
    fn has_data(&self, event: usize) -> HasData;
    /// A fragment of this FED from any of the events, or no words.
    fn words_of(&self, fed: u16) -> &[u64];
    /// The faults that were found before the chains run.
    fn host_faults(&self) -> impl Iterator<Item = Fault>;
    fn part(&self, events: Range<usize>) -> Self;
    /// Gives `work` what the chains start from.
    fn start(&self, queue: &Queue, work: impl FnOnce(Start) -> Result<()>) -> Result<()>;

    fn run(&self, chains: &[Chain], queue: &Queue, log: &mut FaultLog, out: &mut Collections) -> Result<()> {
        self.host_faults().for_each(|fault| log.report(fault));
        self.start(queue, |start| chains.iter().try_for_each(|chain| Ok(chain.run(queue, start, log, out)?)))
    }
}

impl Events for Batch {
    fn ids(&self) -> &[EventId] {
        self.events()
    }

    fn has_data(&self, event: usize) -> HasData {
        let fragments = self.event_fragments(event);
        DetectorId::ALL
            .map(|detector| fragments.iter().any(|fragment| fragment.subdetector() == detector.feds()))
    }

    fn words_of(&self, fed: u16) -> &[u64] {
        let in_event = |event| {
            let fragments = self.event_fragments(event);
            fragments.binary_search_by_key(&fed, |fragment| fragment.fed).ok().map(|place| fragments[place])
        };
        (0..self.len()).find_map(in_event).map_or(&[], |fragment| fragment.words(self.words()))
    }

    fn host_faults(&self) -> impl Iterator<Item = Fault> {
        self.damage().iter().map(|&damage| damage.into()).chain(doubt::faults(self))
    }

    fn part(&self, events: Range<usize>) -> Self {
        self.slice(events)
    }

    fn start(&self, queue: &Queue, work: impl FnOnce(Start) -> Result<()>) -> Result<()> {
        work(Start::Raw(&Raw::upload(queue, self)?))
    }
}

impl Events for Stored {
    fn ids(&self) -> &[EventId] {
        self.events()
    }

    fn has_data(&self, event: usize) -> HasData {
        let has_rows = |name: &str| {
            let lists = self.table().column_by_name(name).and_then(|column| column.as_list_opt::<i32>());
            lists.is_some_and(|lists| lists.value_length(event) > 0)
        };
        DetectorId::ALL.map(|detector| Description::get(detector).digi_names().any(has_rows))
    }

    fn words_of(&self, _: u16) -> &[u64] {
        &[]
    }

    fn host_faults(&self) -> impl Iterator<Item = Fault> {
        self.faults().iter().copied()
    }

    fn part(&self, events: Range<usize>) -> Self {
        self.slice(events)
    }

    fn start(&self, _: &Queue, work: impl FnOnce(Start) -> Result<()>) -> Result<()> {
        work(Start::Digis(&StoredDigis { events: self.events(), table: self.table(), faults: self.faults() }))
    }
}

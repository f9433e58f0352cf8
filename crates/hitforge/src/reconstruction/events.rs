//! Fragments and stored digis, behind one interface.

use std::ops::Range;

use hitforge_raw::{Batch, EventId};

use crate::chain::{Chain, Raw};
use crate::columns::Collections;
use crate::device::Queue;
use crate::log::FaultLog;
use crate::{Result, Stored};

/// What the chains can start from.
pub(super) trait Events {
    fn ids(&self) -> &[EventId];
    fn part(&self, events: Range<usize>) -> Self;
    fn run(
        &self,
        chains: &[Box<dyn Chain>],
        queue: &Queue,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()>;
}

impl Events for Batch {
    fn ids(&self) -> &[EventId] {
        self.events()
    }

    fn part(&self, events: Range<usize>) -> Self {
        self.slice(events)
    }

    fn run(
        &self,
        chains: &[Box<dyn Chain>],
        queue: &Queue,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        self.damage().iter().for_each(|&damage| log.report(damage.into()));
        let raw = Raw::upload(queue, self)?;
        chains.iter().try_for_each(|chain| chain.run(queue, &raw, log, out))
    }
}

impl Events for Stored {
    fn ids(&self) -> &[EventId] {
        self.events()
    }

    fn part(&self, events: Range<usize>) -> Self {
        self.slice(events)
    }

    fn run(
        &self,
        chains: &[Box<dyn Chain>],
        queue: &Queue,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        self.faults().iter().for_each(|&fault| log.report(fault));
        chains.iter().try_for_each(|chain| chain.run_stored(queue, self, log, out))
    }
}

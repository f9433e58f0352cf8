//! The pedestals of the events that have virgin raw strips.
//!
//! Few runs have those, and the record is as large as all the others. So it is asked for by such an event, and not with
//! the conditions of an interval.

use std::sync::Arc;

use hitforge_conditions::{Kind, Snapshot, Sources, strip as records};
use hitforge_kernels::strip::apv::Values;
use hitforge_kernels::strip::suppression::{NO_PEDESTAL, signed_pedestal};
use hitforge_raw::EventId;

use super::Modules;
use super::digis::Unsuppressed;
use super::suppressor::{Stretch, by_place};
use crate::{Keep, Result, moment};

pub(super) struct Pedestals {
    /// Nothing if the job goes on without the record.
    sources: Option<Sources>,
}

struct Table(Arc<[Values]>);

impl Pedestals {
    /// If no source has them, virgin raw strips stop the job, unless it keeps their digis or takes what does not match.
    pub fn new(keep: Keep, snapshot: &Snapshot) -> Self {
        let sources = snapshot.sources();
        let may_lack = keep.digis || sources.allows_unmatched();
        let is_read = sources.supplies(Kind::of::<records::Pedestals>()) || !may_lack;
        Self { sources: is_read.then(|| sources.clone()) }
    }

    /// Divides a batch where the pedestals change. An event that needs none joins its neighbours.
    pub fn stretches(&self, events: &[EventId], unsuppressed: &Unsuppressed) -> Result<Vec<Stretch>> {
        let mut stretches = Vec::new();
        let mut current = Stretch { events: 0..events.len(), pedestals: None };
        for &event in &unsuppressed.virgin_raw {
            let Some(own) = self.of(&events[event])? else { break };
            if current.pedestals.as_ref().is_some_and(|earlier| !Arc::ptr_eq(earlier, &own)) {
                stretches.push(Stretch { events: current.events.start..event, pedestals: current.pedestals });
                current.events.start = event;
            }
            current.pedestals = Some(own);
        }
        stretches.push(current);
        Ok(stretches)
    }

    fn of(&self, event: &EventId) -> Result<Option<Arc<[Values]>>> {
        let Some(sources) = &self.sources else { return Ok(None) };
        let snapshot = sources.at(moment(event));
        let table = snapshot.derive((), |snapshot: &Snapshot| {
            let record = snapshot.get::<records::Pedestals>()?;
            Ok(Table(by_place(&Modules::new(snapshot)?, &record, NO_PEDESTAL, signed_pedestal)))
        })?;
        if event.is_real {
            snapshot.check_real_event()?;
        }
        Ok(Some(table.0.clone()))
    }
}

//! The sums of the APVs, for any number of events.

use std::sync::Arc;

use hitforge_kernels::strip::pedestals::{ApvGuide, ApvSums, Channels, MAX_EVENTS, SEEN, SumStripPedestals};
use hitforge_runtime::{Buffer, HostArray, Queue};

use crate::Result;

/// [`ApvSums`] in words that do not overflow.
pub(super) type ApvTotals = [i64; size_of::<ApvSums>() / size_of::<i32>()];

/// Those of one thread.
#[derive(Default)]
pub(super) struct Sums {
    recent: Option<Buffer<ApvSums>>,
    recent_events: usize,
    /// What has been taken out of those before they could overflow. Most runs are too short to have any.
    earlier: Vec<ApvTotals>,
}

impl Sums {
    pub fn add(
        &mut self,
        queue: &Queue,
        channels: Channels,
        events: usize,
        guides: &Arc<[ApvGuide]>,
    ) -> Result<()> {
        for first in (0..events).step_by(MAX_EVENTS) {
            let count = MAX_EVENTS.min(events - first);
            if self.recent_events + count > MAX_EVENTS {
                self.make_room(queue)?;
            }
            let sums = match &mut self.recent {
                Some(sums) => sums,
                none => none.insert(queue.zeroed(guides.len())?),
            };
            let kernel = SumStripPedestals {
                channels,
                first_event: first as u32,
                events: count as u32,
                guides: queue.resident(guides)?,
                sums: sums.write(),
            };
            queue.launch(guides.len() / 2, kernel)?;
            self.recent_events += count;
        }
        Ok(())
    }

    fn make_room(&mut self, queue: &Queue) -> Result<()> {
        if let Some(recent) = self.take_recent(queue)? {
            self.earlier.resize(recent.len(), [0; _]);
            self.earlier.iter_mut().zip(recent.iter()).for_each(|(totals, sums)| add(totals, sums));
        }
        Ok(())
    }

    fn take_recent(&mut self, queue: &Queue) -> Result<Option<HostArray<ApvSums>>> {
        self.recent_events = 0;
        Ok(self.recent.take().map(|recent| queue.download(recent)?.wait()).transpose()?)
    }
}

/// Those of all threads, on the host.
pub(super) struct Totals {
    recent: Vec<HostArray<ApvSums>>,
    earlier: Vec<Vec<ApvTotals>>,
}

impl Totals {
    pub fn new(shares: impl Iterator<Item = (Sums, Queue)>) -> Result<Self> {
        let mut totals = Self { recent: Vec::new(), earlier: Vec::new() };
        for (mut sums, queue) in shares {
            totals.recent.extend(sums.take_recent(&queue)?);
            totals.earlier.push(sums.earlier);
        }
        Ok(totals)
    }

    pub fn of(&self, apv: usize) -> ApvTotals {
        let mut totals = [0; _];
        self.recent.iter().for_each(|share| add(&mut totals, &share[apv]));
        self.earlier.iter().filter_map(|share| share.get(apv)).for_each(|more| add(&mut totals, more));
        totals
    }

    /// The events that had an APV.
    pub fn events(&self, apv: usize) -> u64 {
        let recent = self.recent.iter().map(|share| i64::from(share[apv][SEEN]));
        let earlier = self.earlier.iter().filter_map(|share| Some(share.get(apv)?[SEEN]));
        recent.chain(earlier).sum::<i64>() as u64
    }
}

fn add<T: Copy + Into<i64>>(totals: &mut ApvTotals, more: &[T]) {
    // The sums are far from the end of 64 bits, and a check for that would take away the SIMD.
    totals.iter_mut().zip(more).for_each(|(total, &more)| *total = total.wrapping_add(more.into()));
}

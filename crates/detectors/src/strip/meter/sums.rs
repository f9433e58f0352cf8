//! The sums of the APVs, for any number of events.
//!
//! They are too large for each thread to have its own. So they are cut into sections, at which the threads take turns.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hitforge_kernels::strip::pedestals::{ApvGuide, ApvSums, Channels, MAX_EVENTS, SEEN, SumStripPedestals};
use hitforge_runtime::{Buffer, HostArray, Queue, lock};

use crate::Result;

/// On the CPU, so many let the threads of a large machine pass each other. A GPU needs all APVs at once to be busy.
const SECTIONS: usize = 128;

/// [`ApvSums`] in words that do not overflow.
pub(super) type ApvTotals = [i64; size_of::<ApvSums>() / size_of::<i32>()];

/// Those of all threads.
pub(super) struct Sums {
    pairs_in_section: usize,
    sections: Vec<Mutex<Section>>,
}

struct Section {
    pairs: Range<usize>,
    recent: Option<Buffer<ApvSums>>,
    recent_events: usize,
    /// What has been taken out of those before they could overflow. Most runs are too short to have any.
    earlier: Vec<ApvTotals>,
}

impl Sums {
    /// For so many APV `pairs`, on the device of `queue`. They get their memory with the first event.
    pub fn new(queue: &Queue, pairs: usize) -> Self {
        let pairs_in_section = pairs.div_ceil(if queue.is_wide() { 1 } else { SECTIONS }).max(1);
        let section = |first: usize| Section {
            pairs: first..pairs.min(first + pairs_in_section),
            recent: None,
            recent_events: 0,
            earlier: Vec::new(),
        };
        let sections = (0..pairs).step_by(pairs_in_section).map(section).map(Mutex::new).collect();
        Self { pairs_in_section, sections }
    }

    /// Adds a batch, and waits.
    pub fn add(
        &self,
        queue: &Queue,
        channels: Channels,
        events: usize,
        guides: &Arc<[ApvGuide]>,
    ) -> Result<()> {
        let mut left = Vec::from_iter(&self.sections);
        while let Some(&next) = left.first() {
            let free = left.iter().enumerate().find_map(|(place, own)| Some((place, own.try_lock().ok()?)));
            let (place, mut section) = free.unwrap_or_else(|| (0, lock(next)));
            let queued = section.add(queue, channels, events, guides);
            // Also after an error, no kernel may outlive the turn.
            queue.wait()?;
            queued?;
            left.remove(place);
        }
        Ok(())
    }

    /// Moves them to the host.
    pub fn take(&self, queue: &Queue) -> Result<Totals> {
        let take = |section| {
            let section: &mut Section = &mut lock(section);
            Ok((section.take_recent(queue)?, std::mem::take(&mut section.earlier)))
        };
        let sections = self.sections.iter().map(take).collect::<Result<_>>()?;
        Ok(Totals { apvs_in_section: 2 * self.pairs_in_section, sections })
    }
}

impl Section {
    fn add(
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
                none => none.insert(queue.zeroed(2 * self.pairs.len())?),
            };
            let kernel = SumStripPedestals {
                channels,
                first_event: first as u32,
                events: count as u32,
                first_pair: self.pairs.start as u32,
                guides: queue.resident(guides)?,
                sums: sums.write(),
            };
            queue.launch(self.pairs.len(), kernel)?;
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

/// The sums on the host.
pub(super) struct Totals {
    apvs_in_section: usize,
    /// The recent and the earlier ones of each.
    sections: Vec<(Option<HostArray<ApvSums>>, Vec<ApvTotals>)>,
}

impl Totals {
    fn parts(&self, apv: usize) -> (Option<&ApvSums>, Option<&ApvTotals>) {
        let (recent, earlier) = &self.sections[apv / self.apvs_in_section];
        let own = apv % self.apvs_in_section;
        (recent.as_ref().map(|recent| &recent[own]), earlier.get(own))
    }

    pub fn of(&self, apv: usize) -> ApvTotals {
        let (recent, earlier) = self.parts(apv);
        let mut totals = earlier.copied().unwrap_or([0; _]);
        recent.into_iter().for_each(|recent| add(&mut totals, recent));
        totals
    }

    /// The events that had an APV.
    pub fn events(&self, apv: usize) -> u64 {
        let (recent, earlier) = self.parts(apv);
        recent.map_or(0, |own| own[SEEN] as u64) + earlier.map_or(0, |own| own[SEEN] as u64)
    }
}

fn add(totals: &mut ApvTotals, more: &ApvSums) {
    // The sums are far from the end of 64 bits, and a check for that would take away the SIMD.
    totals.iter_mut().zip(more).for_each(|(total, &more)| *total = total.wrapping_add(more.into()));
}

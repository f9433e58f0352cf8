//! A batch of events whose fragments share one buffer.

mod pending;
mod sync;
mod words;

use std::ops::Range;

use hitforge_kernels::fed::{Fragment, Subdetector, Trailer};

pub(crate) use self::pending::PendingEvent;
pub(crate) use self::sync::{Reference, majority};
use self::words::{Lent, Words};
use crate::{Damage, EventId, has_valid_crc, trigger};

/// Events, and the fragments of their FEDs in one buffer of 64-bit words.
///
/// Fragments are listed by event and then by FED id. None is empty, and no FED occurs twice in an event. What
/// a fragment holds, header and trailer included, is for its unpacker to judge.
///
/// ```
/// use hitforge_kernels::fed::{FedId, Header};
/// use hitforge_raw::{Batch, EventId, frame};
///
/// let words = frame(Header::new(FedId::new(601).unwrap()), &[0; 10]);
/// let mut batch = Batch::new();
/// batch.push_event(EventId::new(1, 1, 1), [(601, &words)]);
/// assert_eq!(batch.fragments()[0].words(batch.words()), words);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Batch {
    events: Vec<EventId>,
    fragments: Vec<Fragment>,
    damage: Vec<Damage>,
    /// Never shrinks, so that a reused batch is read into without being zeroed first.
    buffer: Words,
    used: usize,
}

impl Batch {
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty batch that keeps its fragments in `memory`, for as long as they fit.
    pub fn in_memory(memory: Lent) -> Self {
        Self { buffer: Words::Lent(memory), ..Self::default() }
    }

    /// Empties the batch, and keeps its memory.
    pub fn clear(&mut self) {
        self.events.clear();
        self.fragments.clear();
        self.damage.clear();
        self.used = 0;
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// The events, in the order in which they were added.
    pub fn events(&self) -> &[EventId] {
        &self.events
    }

    /// The buffer that the fragments point into.
    pub fn words(&self) -> &[u64] {
        &self.buffer[..self.used]
    }

    /// Every fragment, by event and then by FED id.
    pub fn fragments(&self) -> &[Fragment] {
        &self.fragments
    }

    /// The fragments of one subdetector, by event and then by FED id.
    pub fn fragments_of(&self, subdetector: Subdetector) -> impl Iterator<Item = Fragment> + '_ {
        self.fragments.iter().copied().filter(move |fragment| fragment.subdetector() == subdetector)
    }

    /// The fragments of the event with the index `event`, by FED id.
    pub fn event_fragments(&self, event: usize) -> &[Fragment] {
        let before = |event| self.fragments.partition_point(|fragment| (fragment.event as usize) < event);
        &self.fragments[before(event)..before(event + 1)]
    }

    /// What was dropped from the events because its framing is broken, by event. Each converts into a fault.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// Sets [`Fragment::WRONG_CRC`] on each fragment of `subdetector` that fails its CRC-16.
    pub fn check_crc(&mut self, subdetector: Subdetector) {
        self.crc_checks(&[subdetector], 1).1.for_each(|check| check());
    }

    /// The buffer, and [`check_crc`](Self::check_crc) of several subdetectors as at most `parts` tasks for any threads.
    pub fn crc_checks<'a>(
        &'a mut self,
        subdetectors: &'a [Subdetector],
        parts: usize,
    ) -> (&'a [u64], impl Iterator<Item = impl FnOnce() + Send>) {
        let (words, size) = (&self.buffer[..self.used], self.fragments.len().div_ceil(parts.max(1)));
        let check = move |fragment: &mut Fragment| {
            let own = fragment.words(words);
            let is_checked = subdetectors.contains(&fragment.subdetector());
            if is_checked && has_wrong_crc(*fragment, own) {
                fragment.flags |= Fragment::WRONG_CRC;
            }
        };
        (
            words,
            self.fragments.chunks_mut(size.max(1)).map(move |some| move || some.iter_mut().for_each(check)),
        )
    }

    /// Has the fragments of these FEDs count as HCAL's, whatever their ids are reserved for.
    pub fn give_to_hcal(&mut self, feds: &[u16]) {
        for fragment in self.fragments.iter_mut().filter(|fragment| feds.contains(&fragment.fed)) {
            fragment.flags |= Fragment::EXTRA_HCAL;
        }
    }

    /// Gives `time` to every event that has none.
    pub fn set_missing_times(&mut self, time: u64) {
        self.events.iter_mut().for_each(|event| event.time = event.time.or(Some(time)));
    }

    /// A copy of some of the events, with their fragments and damage.
    pub fn slice(&self, events: Range<usize>) -> Self {
        let first = events.start as u32;
        let mut slice = Self { events: self.events[events.clone()].to_vec(), ..Self::default() };
        let mut words = Vec::new();
        for &fragment in events.clone().flat_map(|event| self.event_fragments(event)) {
            let start = words.len() as u32;
            slice.fragments.push(Fragment { event: fragment.event - first, start, ..fragment });
            words.extend_from_slice(fragment.words(&self.buffer));
        }
        slice.used = words.len();
        slice.buffer = Words::Own(words);
        let damage = self.damage.iter().filter(|damage| events.contains(&(damage.event as usize)));
        slice.damage.extend(damage.map(|&damage| Damage { event: damage.event - first, ..damage }));
        slice
    }

    /// Adds an event from its FED ids and their fragments, as bytes or as words, in any order.
    ///
    /// # Panics
    /// If the batch would pass 2³² words (32 GiB).
    pub fn push_event<T: bytemuck::Pod>(
        &mut self,
        id: EventId,
        feds: impl IntoIterator<Item = (u16, impl AsRef<[T]>)>,
    ) {
        let mut event = self.begin_event();
        for (fed, data) in feds {
            event.push_fed(fed.into(), bytemuck::cast_slice(data.as_ref()));
        }
        event.finish(id);
    }

    /// Fills in what the file's headers left out of the last event's identity, from its trigger FEDs.
    pub(crate) fn complete_last_id(&mut self) {
        let Some((&(mut id), earlier)) = self.events.split_last() else { return };
        let last = earlier.len();
        let feds =
            self.event_fragments(last).iter().map(|fragment| (fragment.fed, fragment.words(&self.buffer)));
        trigger::complete(&mut id, feds);
        self.events[last] = id;
    }

    /// Starts an event, which leaves no trace unless it is finished.
    pub(crate) fn begin_event(&mut self) -> PendingEvent<'_> {
        PendingEvent::new(self)
    }
}

/// In real data, the S-Link's sender replaces a CRC that it finds wrong, and says so in the trailer.
fn has_wrong_crc(fragment: Fragment, words: &[u64]) -> bool {
    let was_replaced =
        !fragment.is_simulated() && words.last().is_some_and(|&last| Trailer(last).crc_modified());
    was_replaced || (!is_from_cmssw_packer(fragment, words) && !has_valid_crc(words))
}

/// Whether one of CMSSW's calorimeter packers made the fragment. ECAL's leaves the CRC at 0, and HCAL's take it before
/// they write the trailer (`EventFilter/HcalRawToDigi/src/HcalPacker.cc` and `plugins/PackerHelp.h`, cms-sw/cmssw
/// 964bf0cdebc1). They are told by a throttling state of 0, which no working FED has.
fn is_from_cmssw_packer(fragment: Fragment, words: &[u64]) -> bool {
    fragment.is_simulated()
        && matches!(Subdetector::of(fragment.fed), Subdetector::Ecal | Subdetector::Hcal)
        && words.last().is_some_and(|&last| Trailer(last).throttle_state() == 0)
}

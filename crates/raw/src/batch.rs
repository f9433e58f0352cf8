//! A batch of events whose fragments share one buffer.

use std::ops::Range;

use hitforge_kernels::fed::{FedId, Fragment, Header, Subdetector, Trailer};

use crate::{Damage, DamageKind, EventId, has_valid_crc};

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
    buffer: Vec<u64>,
    used: usize,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Empties the batch, and keeps its memory.
    pub fn clear(&mut self) {
        self.events.clear();
        self.fragments.clear();
        self.damage.clear();
        self.used = 0;
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// Whether there is no event.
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
        self.fragments.iter().copied().filter(move |fragment| Subdetector::of(fragment.fed) == subdetector)
    }

    /// The fragments of the event with the index `event`, by FED id.
    pub fn event_fragments(&self, event: usize) -> &[Fragment] {
        let before = |event| self.fragments.partition_point(|fragment| (fragment.event as usize) < event);
        &self.fragments[before(event)..before(event + 1)]
    }

    /// What was dropped from the events because its framing is broken, by event.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// Sets [`Fragment::WRONG_CRC`] on each fragment of `subdetector` that fails its CRC-16.
    pub fn check_crc(&mut self, subdetector: Subdetector) {
        for fragment in &mut self.fragments {
            if Subdetector::of(fragment.fed) == subdetector && !has_valid_crc(fragment.words(&self.buffer)) {
                fragment.flags |= Fragment::WRONG_CRC;
            }
        }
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

    /// Starts an event, which leaves no trace unless it is finished.
    pub(crate) fn begin_event(&mut self) -> PendingEvent<'_> {
        let (start, fragments, damage) = (self.used, self.fragments.len(), self.damage.len());
        PendingEvent { batch: self, start, end: start, fragments, damage }
    }
}

/// An event that is being added to a batch.
pub(crate) struct PendingEvent<'a> {
    batch: &'a mut Batch,
    /// The event's words in the buffer.
    start: usize,
    end: usize,
    /// The lengths of the batch's lists without this event.
    fragments: usize,
    damage: usize,
}

impl PendingEvent<'_> {
    /// Extends the event by whole words, and returns the first `bytes` of them for the caller to fill.
    pub fn reserve(&mut self, bytes: usize) -> &mut [u8] {
        let start = self.end;
        self.end += bytes.div_ceil(8);
        assert!(u32::try_from(self.end).is_ok(), "a batch holds at most 2^32 words");
        if self.batch.buffer.len() < self.end {
            self.batch.buffer.resize(self.end, 0);
        }
        &mut bytemuck::cast_slice_mut(&mut self.batch.buffer[start..self.end])[..bytes]
    }

    /// Adds a fragment that the file holds under the id `fed`.
    pub fn push_fed(&mut self, fed: usize, bytes: &[u8]) {
        let start = self.end;
        let fed = u16::try_from(fed).ok().and_then(FedId::new);
        match fed {
            _ if bytes.is_empty() => {}
            None => self.lose(DamageKind::InvalidId, fed, start, bytes.len()),
            Some(_) if !bytes.len().is_multiple_of(8) => {
                self.lose(DamageKind::OddSize, fed, start, bytes.len())
            }
            Some(fed) => {
                self.reserve(bytes.len()).copy_from_slice(bytes);
                self.list(fed, start..self.end);
            }
        }
    }

    /// Finds the fragments in the `bytes` reserved last, where they lie back to back.
    ///
    /// Only a trailer tells a fragment's length, so the chain is followed from the end. Where it breaks, the
    /// search goes on word by word, and takes it up again at a fragment that another trailer precedes.
    pub fn split_chain(&mut self, bytes: usize) {
        let first = self.end - bytes.div_ceil(8);
        let mut end = first + bytes / 8;
        if end < self.end {
            self.lose(DamageKind::OddSize, None, end, bytes % 8);
        }
        let listed = self.batch.fragments.len();
        while end > first {
            let words = &self.batch.buffer[first..end];
            if let Some(start) = last_fragment_start(words) {
                self.list(Header(words[start]).fed(), first + start..end);
                end = first + start;
                continue;
            }
            let follows_trailer = |start: usize| start == 0 || Trailer(words[start - 1]).is_marked();
            let resumes = |&len: &usize| last_fragment_start(&words[..len]).is_some_and(follows_trailer);
            let sound = (0..words.len()).rev().find(resumes).unwrap_or(0);
            let header = Header(words[sound]);
            let lost = 8 * (words.len() - sound);
            end = first + sound;
            self.lose(DamageKind::BrokenChain, header.is_marked().then(|| header.fed()), end, lost);
        }
        self.batch.fragments[listed..].reverse();
    }

    /// Completes the event.
    pub fn finish(mut self, id: EventId) {
        let Batch { events, fragments, damage, used, .. } = &mut *self.batch;
        if !fragments[self.fragments..].is_sorted_by(|a, b| a.fed < b.fed) {
            let mut listed = fragments.split_off(self.fragments);
            listed.sort_by_key(|fragment| fragment.fed);
            for copies in listed.chunk_by(|a, b| a.fed == b.fed) {
                fragments.push(copies[0]);
                damage.extend(copies[1..].iter().map(|copy| Damage {
                    event: copy.event,
                    fed: FedId::new(copy.fed),
                    kind: DamageKind::RepeatedFed,
                    offset: 8 * (copy.start - self.start as u32),
                    bytes: 8 * copy.len,
                }));
            }
        }
        damage[self.damage..].sort_by_key(|damage| damage.offset);
        events.push(id);
        *used = self.end;
        (self.fragments, self.damage) = (fragments.len(), damage.len());
    }

    fn list(&mut self, fed: FedId, words: Range<usize>) {
        let (event, start, len) = (self.batch.len() as u32, words.start as u32, words.len() as u32);
        self.batch.fragments.push(Fragment { event, start, len, fed: fed.get(), flags: 0 });
    }

    fn lose(&mut self, kind: DamageKind, fed: Option<FedId>, word: usize, bytes: usize) {
        let (event, offset) = (self.batch.len() as u32, 8 * (word - self.start) as u32);
        self.batch.damage.push(Damage { event, fed, kind, offset, bytes: bytes as u32 });
    }
}

impl Drop for PendingEvent<'_> {
    fn drop(&mut self) {
        self.batch.fragments.truncate(self.fragments);
        self.batch.damage.truncate(self.damage);
    }
}

/// Where the fragment that ends `words` begins, if its trailer points at a header.
fn last_fragment_start(words: &[u64]) -> Option<usize> {
    let trailer = Trailer(*words.last()?);
    let start = words.len().checked_sub(trailer.length() as usize)?;
    (trailer.is_marked() && trailer.length() >= 2 && Header(words[start]).is_marked()).then_some(start)
}

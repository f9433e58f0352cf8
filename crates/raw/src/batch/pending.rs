//! Builds one event at the end of a batch, and sorts sound framing from damage.

use std::ops::Range;

use hitforge_kernels::fault::DaqKind;
use hitforge_kernels::fed::{FedId, Fragment, Header, Trailer};

use super::Batch;
use crate::frd::note::{Item, Note};
use crate::{Damage, EventId};

pub(crate) struct PendingEvent<'a> {
    batch: &'a mut Batch,
    /// The event's words in the buffer.
    start: usize,
    end: usize,
    /// The lengths of the batch's lists without this event.
    fragments: usize,
    damage: usize,
}

impl<'a> PendingEvent<'a> {
    pub(super) fn new(batch: &'a mut Batch) -> Self {
        let (start, fragments, damage) = (batch.used, batch.fragments.len(), batch.damage.len());
        Self { batch, start, end: start, fragments, damage }
    }

    /// Extends the event by whole words, and returns the first `bytes` of them for the caller to fill.
    pub fn reserve(&mut self, bytes: usize) -> &mut [u8] {
        let start = self.end;
        self.end += bytes.div_ceil(8);
        assert!(u32::try_from(self.end).is_ok(), "a batch holds at most 2^32 words");
        self.batch.buffer.reserve(self.end);
        &mut bytemuck::cast_slice_mut(&mut self.batch.buffer[start..self.end])[..bytes]
    }

    /// Adds a fragment that the file holds under the id `fed`.
    pub fn push_fed(&mut self, fed: usize, bytes: &[u8]) {
        let start = self.end;
        let fed = u16::try_from(fed).ok().and_then(FedId::new);
        match fed {
            _ if bytes.is_empty() => {}
            None => self.lose(DaqKind::InvalidFedId, fed, start, bytes.len()),
            Some(_) if !bytes.len().is_multiple_of(8) => self.lose(DaqKind::OddSize, fed, start, bytes.len()),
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
            self.lose(DaqKind::OddSize, None, end, bytes % 8);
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
            self.lose(DaqKind::Framing, header.is_marked().then(|| header.fed()), end, lost);
        }
        self.batch.fragments[listed..].reverse();
    }

    /// The id and the words of each fragment so far.
    pub fn feds(&self) -> impl DoubleEndedIterator<Item = (u16, &[u64])> {
        let own = &self.batch.fragments[self.fragments..];
        own.iter().map(|fragment| (fragment.fed, fragment.words(&self.batch.buffer)))
    }

    /// If the event was extracted, takes back the identity, the fragments and the damage that its note holds.
    pub fn follow_note(&mut self, id: &mut EventId) {
        let Batch { fragments, buffer, .. } = &*self.batch;
        let note = |own: &Fragment| Some((own.start as usize, Note::of(own.fed, own.words(buffer))?));
        let Some((start, note)) = fragments[self.fragments..].iter().find_map(note) else { return };
        *id = note.id(*id);
        let event = self.batch.len() as u32;
        for item in Vec::from_iter(note.items()) {
            match item {
                Item::Fragment(fed, words) => self.list(fed, start + words.start..start + words.end),
                Item::Damage(kind, fed, offset) => {
                    self.batch.damage.push(Damage { event, fed, kind, offset, bytes: 0 })
                }
            }
        }
    }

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
                    kind: DaqKind::RepeatedFed,
                    offset: 8 * (copy.start - self.start as u32),
                    bytes: 8 * copy.len,
                }));
            }
        }
        if !id.is_real {
            fragments[self.fragments..].iter_mut().for_each(|fragment| fragment.flags |= Fragment::SIMULATED);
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

    fn lose(&mut self, kind: DaqKind, fed: Option<FedId>, word: usize, bytes: usize) {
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

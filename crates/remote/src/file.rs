//! A remote file that many threads read at once, each at its own position.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use hitforge_pool::lock;

use crate::address::Address;
use crate::error::Result;
use crate::fetcher::Fetcher;
use crate::link::Version;
use crate::pieces::{Claim, Piece, Pieces};
use crate::session::Session;

/// A small read that nobody has claimed gets this much more on either side. That holds the next header or trailer.
const LEAST_MARGIN: u64 = 4 << 10;
/// The margin grows fourfold with each such read that is near the last, as when a file is searched, up to this.
const MOST_MARGIN: u64 = 4 << 20;
const NEAR_BYTES: u64 = 128 << 10;
/// The most that [`File::expect`] asks for at a time.
const EXPECTED_BYTES: u64 = 1 << 20;
const EXPECTED_RANGES: usize = 400;
/// How much of all that is kept. The oldest goes first.
const GUESSED_BYTES: u64 = 16 << 20;

/// An open remote file.
pub struct File {
    fetcher: Arc<Fetcher>,
    state: Mutex<State>,
    _head: Arc<Piece>,
}

#[derive(Default)]
struct State {
    pieces: Pieces,
    /// What was fetched with no claim from outside, and its size.
    guesses: VecDeque<Claim>,
    guessed_bytes: u64,
    /// Where an unclaimed read counts as near the last, and the margin that the last one got.
    near: Range<u64>,
    margin: u64,
}

impl File {
    /// Opens a file. If it was seen `earlier`, it must not have changed since.
    pub fn open(address: &Address, earlier: Option<&Version>) -> Result<Self> {
        let (session, bytes) = Session::open(address, earlier)?;
        let head = Piece::new(0..bytes.len() as u64);
        _ = head.bytes.set(bytes);
        let mut state = State::default();
        state.pieces.insert(&head);
        Ok(Self { fetcher: Fetcher::new(session), state: Mutex::new(state), _head: head })
    }

    /// The state in which it was opened, with its size.
    pub fn version(&self) -> &Version {
        &self.fetcher.session.version
    }

    /// Starts to fetch these ranges, as far as the file has them. It does not wait.
    pub fn claim(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Claim {
        let (claim, new) = self.cover(&mut lock(&self.state), ranges);
        self.fetcher.fetch_later(new);
        claim
    }

    /// Says that the first of these ranges is about to be read, and that the others may follow. Unless it is claimed or in
    /// memory, it is fetched together with some of them.
    pub fn expect(&self, ranges: impl IntoIterator<Item = Range<u64>>) {
        let mut ranges = ranges.into_iter().map(|range| self.within(range)).peekable();
        let mut state = lock(&self.state);
        if ranges.peek().is_none_or(|first| state.pieces.find(first.clone()).is_some()) {
            return;
        }
        let mut bytes = 0;
        let some = ranges.take(EXPECTED_RANGES).take_while(|range| {
            bytes += range.end - range.start;
            bytes <= EXPECTED_BYTES
        });
        self.guess(&mut state, some);
    }

    /// Fills `buffer` from `offset` on, and waits for the server if it must.
    ///
    /// # Panics
    ///
    /// If the file does not have all those bytes.
    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let range = offset..offset + buffer.len() as u64;
        assert!(range.end <= self.version().size(), "a read past the end of a remote file");
        for piece in self.pieces_of(range.clone()).0 {
            let start = piece.range.start.max(range.start);
            let end = piece.range.end.min(range.end);
            if start < end {
                let counted_from = |origin| (start - origin) as usize..(end - origin) as usize;
                let bytes = self.fetcher.wait_for(&piece)?;
                buffer[counted_from(offset)].copy_from_slice(&bytes[counted_from(piece.range.start)]);
            }
        }
        Ok(())
    }

    /// Waits for all that is claimed. It then fails if any transfer has failed, or if the file has changed meanwhile.
    pub fn finish(&self) -> Result<()> {
        lock(&self.state).keep_guesses_within(0);
        self.fetcher.wait_for_all()?;
        self.fetcher.session.verify()
    }

    /// The pieces that hold a range, and perhaps others.
    fn pieces_of(&self, range: Range<u64>) -> Claim {
        let mut state = lock(&self.state);
        if let Some(claim) = state.pieces.find(range.clone()) {
            return claim;
        }
        let is_near = state.near.contains(&range.start);
        state.margin = if is_near { MOST_MARGIN.min(4 * state.margin) } else { LEAST_MARGIN };
        let wider = widen(range, state.margin);
        state.near = widen(wider.clone(), NEAR_BYTES);
        self.guess(&mut state, [wider])
    }

    fn guess(&self, state: &mut State, ranges: impl IntoIterator<Item = Range<u64>>) -> Claim {
        let (claim, new) = self.cover(state, ranges);
        self.fetcher.fetch_first(new);
        if !claim.0.is_empty() {
            state.guessed_bytes += claim.len();
            state.guesses.push_back(claim.clone());
            state.keep_guesses_within(GUESSED_BYTES);
        }
        claim
    }

    fn cover(
        &self,
        state: &mut State,
        ranges: impl IntoIterator<Item = Range<u64>>,
    ) -> (Claim, Vec<Weak<Piece>>) {
        let (mut claim, mut new) = Default::default();
        for range in ranges {
            state.pieces.cover(self.within(range), &mut claim, &mut new);
        }
        (claim, new)
    }

    fn within(&self, range: Range<u64>) -> Range<u64> {
        let end = range.end.min(self.version().size());
        range.start.min(end)..end
    }
}

impl State {
    fn keep_guesses_within(&mut self, bytes: u64) {
        while self.guessed_bytes > bytes
            && let Some(oldest) = self.guesses.pop_front()
        {
            self.guessed_bytes -= oldest.len();
        }
    }
}

fn widen(range: Range<u64>, margin: u64) -> Range<u64> {
    range.start.saturating_sub(margin)..range.end.saturating_add(margin)
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a remote file of {} bytes", self.version().size())
    }
}

//! The parts of a file that are in memory or on their way. Each lives as long as someone claims it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

/// The largest piece. It is what a broken connection loses, and what a claim of a few bytes may keep in memory.
const PIECE_BYTES: u64 = 256 << 10;

pub(crate) struct Piece {
    pub range: Range<u64>,
    pub bytes: OnceLock<Vec<u8>>,
    is_charged: AtomicBool,
}

impl Piece {
    pub fn new(range: Range<u64>) -> Arc<Self> {
        Arc::new(Self { range, bytes: OnceLock::new(), is_charged: AtomicBool::new(false) })
    }

    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// Some bytes of a file, which stay in memory while this lives.
#[derive(Clone, Default)]
pub struct Claim(pub(crate) Vec<Arc<Piece>>);

impl Claim {
    /// The memory that it keeps, but for what an earlier call has charged to this claim or to another.
    pub fn charge(&self) -> u64 {
        self.0.iter().filter(|piece| !piece.is_charged.swap(true, Relaxed)).map(|piece| piece.len()).sum()
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.iter().map(|piece| piece.len()).sum()
    }
}

/// Finds the pieces by their place. Those that live do not overlap.
#[derive(Default)]
pub(crate) struct Pieces {
    by_start: BTreeMap<u64, Weak<Piece>>,
    /// The number of entries at which those of dead pieces are removed.
    sweep_at: usize,
}

impl Pieces {
    pub fn insert(&mut self, piece: &Arc<Piece>) {
        if self.by_start.len() >= self.sweep_at {
            self.by_start.retain(|_, piece| piece.strong_count() > 0);
            self.sweep_at = 2 * self.by_start.len() + 64;
        }
        self.by_start.insert(piece.range.start, Arc::downgrade(piece));
    }

    fn starting_in(&self, range: Range<u64>) -> impl DoubleEndedIterator<Item = Arc<Piece>> {
        self.by_start.range(range).filter_map(|(_, piece)| piece.upgrade())
    }

    fn at(&self, byte: u64) -> Option<Arc<Piece>> {
        let last = self.starting_in(byte.saturating_sub(PIECE_BYTES)..byte + 1).next_back();
        last.filter(|piece| piece.range.contains(&byte))
    }

    /// The pieces of a range, if all of them live.
    pub fn find(&self, mut range: Range<u64>) -> Option<Claim> {
        let mut claim = Claim::default();
        while !range.is_empty() {
            let piece = self.at(range.start)?;
            range.start = piece.range.end;
            claim.0.push(piece);
        }
        Some(claim)
    }

    /// Adds the pieces of a range to `claim`. Those that had to be made are added to `new` too.
    pub fn cover(&mut self, mut range: Range<u64>, claim: &mut Claim, new: &mut Vec<Weak<Piece>>) {
        while !range.is_empty() {
            let piece = self.at(range.start).unwrap_or_else(|| {
                let most = range.start..range.end.min(range.start + PIECE_BYTES);
                let end = self.starting_in(most.clone()).next().map_or(most.end, |next| next.range.start);
                let piece = Piece::new(range.start..end);
                self.insert(&piece);
                new.push(Arc::downgrade(&piece));
                piece
            });
            range.start = piece.range.end;
            claim.0.push(piece);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The claim, and the bounds of the pieces that are new.
    fn cover(pieces: &mut Pieces, range: Range<u64>) -> (Claim, Vec<[u64; 2]>) {
        let (mut claim, mut new) = Default::default();
        pieces.cover(range, &mut claim, &mut new);
        let new = new.iter().filter_map(Weak::upgrade).map(|piece| [piece.range.start, piece.range.end]);
        (claim, new.collect())
    }

    #[test]
    fn no_byte_is_fetched_twice_while_it_is_claimed() {
        let mut pieces = Pieces::default();
        let (middle, _) = cover(&mut pieces, 100..200);
        let (whole, new) = cover(&mut pieces, 50..PIECE_BYTES + 300);
        assert_eq!(new, [[50, 100], [200, PIECE_BYTES + 200], [PIECE_BYTES + 200, PIECE_BYTES + 300]]);
        assert_eq!([middle.charge(), whole.charge(), whole.charge()], [100, PIECE_BYTES + 150, 0]);

        drop(whole);
        assert!(pieces.find(120..200).is_some() && pieces.find(120..201).is_none());
        assert_eq!(cover(&mut pieces, 0..400).1, [[0, 100], [200, 400]]);
    }

    #[test]
    fn dead_pieces_are_forgotten() {
        let mut pieces = Pieces::default();
        (0..10_000).for_each(|start| drop(cover(&mut pieces, start..start + 1)));
        assert!(pieces.by_start.len() <= 64);
    }
}

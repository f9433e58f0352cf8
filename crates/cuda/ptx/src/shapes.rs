//! What the host's launches and the card's own entry points must agree on. Both crates have this module.

/// The threads of a block of a prefix sum.
pub const SCAN_THREADS: usize = 512;
/// The values that such a block sums.
pub const TILE: usize = 32 * SCAN_THREADS;

/// The copies that one launch makes.
pub const PIECES: usize = 64;

/// A copy between two addresses that the card can reach.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Piece {
    pub source: u64,
    pub target: u64,
    pub bytes: u64,
}

/// What a thread of a copy moves at a time, where the addresses allow.
pub type Word = u128;

// The shape of a prefix sum, which the host's launch and the card's code both include.

/// The threads that exchange values among themselves.
const WARP: usize = 32;
/// The values that one warp sums.
const TILE: usize = 16 * WARP;

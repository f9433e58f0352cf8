//! The unpacker's short cut for SIMD lanes.
//!
//! A channel holds a handful of runs of a few strips each, so loops over them spend their time on mispredicted ends.
//! Here the bytes of many channels are first laid end to end. One loop then takes run after run, each in a single
//! vector. It knows only sound runs of 8-bit values, and gives up at anything else.

use crate::lanes::{Bits, Lanes, MAX_WIDTH};
use crate::strip::PAIR_STRIPS;
use crate::strip::channel::{RUN_HEADER_BYTES, Stream};
use crate::strip::digi::Digi;

/// The most bytes that are taken at a time.
const CAPACITY: usize = 4096;
/// The bytes that are copied at a time. Most channels have fewer.
const BLOCK: usize = 64;
/// The most that is read or written past the last byte: a block, or the longest run and a vector.
const SLACK: usize = RUN_HEADER_BYTES + PAIR_STRIPS + MAX_WIDTH;

/// The runs of some channels, end to end.
pub(in crate::strip) struct Runs {
    bytes: [u8; CAPACITY + SLACK],
    /// For each byte, a number that tells its channel and rises with it.
    pairs: [u8; CAPACITY + SLACK],
    len: usize,
}

impl Runs {
    #[inline(always)]
    pub fn new() -> Self {
        Self { bytes: [0; _], pairs: [0; _], len: 0 }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Adds the `len` bytes from `start`, of a channel whose strips begin `pair * PAIR_STRIPS` after the first address.
    #[inline(always)]
    pub fn push(&mut self, stream: Stream, start: usize, len: usize, pair: u8) -> Option<()> {
        let (mut from, mut to, end) = (start, self.len, self.len + len);
        if end > CAPACITY {
            return None;
        }
        while to < end {
            *self.bytes[to..].first_chunk_mut::<BLOCK>()? =
                bytemuck::cast(stream.block::<{ BLOCK / 8 }>(from)?);
            *self.pairs[to..].first_chunk_mut()? = [pair; BLOCK];
            (from, to) = (from + BLOCK, to + BLOCK);
        }
        self.len = end;
        Some(())
    }

    /// Writes the digis to `out`, and returns their number. Their addresses count from `first_address`.
    #[inline(always)]
    pub fn decode<L: Lanes>(&self, l: L, first_address: usize, out: &mut [Digi]) -> Option<usize> {
        let (out, end): (&mut [u32], _) = (bytemuck::cast_slice_mut(out), self.len.min(CAPACITY));
        let first_addresses = l.numbers().wrapping_add(l.splat_u32(first_address as u32));
        let (mut at, mut count, mut next_strip) = (0, 0, 0);
        while at < end {
            let (first, strips, pair) =
                (usize::from(self.bytes[at]), usize::from(self.bytes[at + 1]), self.pairs[at]);
            let (values, strip) = (at + RUN_HEADER_BYTES, usize::from(pair) * PAIR_STRIPS + first);
            at = values + strips;
            if strips == 0 || strip < next_strip || first + strips > PAIR_STRIPS || self.pairs[at - 1] != pair
            {
                return None;
            }
            let mut done = 0;
            loop {
                let addresses = first_addresses.wrapping_add(l.splat_u32((strip + done) as u32));
                let adcs = l.load_bytes(self.bytes[values + done..].first_chunk()?);
                Digi::words(addresses, adcs).store(out.get_mut(count + done..count + done + L::WIDTH)?);
                done += L::WIDTH;
                if done >= strips {
                    break;
                }
            }
            (count, next_strip) = (count + strips, strip + strips);
        }
        (at == end).then_some(count)
    }
}

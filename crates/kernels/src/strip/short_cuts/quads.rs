//! The short cuts for a GPU, where a thread has a module.
//!
//! The threads of a warp are at different places in different modules. So they take turns at each branch, and each of
//! their loads and stores is a transaction of its own. Here all go through the same steps, and move four digis at a time.

use bytemuck::Zeroable;

use crate::kernel::{In, Itemwise, Out, kernel};
use crate::strip::channel::Stream;
use crate::strip::clusterizer::{Row, Search};
use crate::strip::digi::{Digi, Quad};
use crate::strip::index::Slot;
use crate::strip::{MAX_PAIRS, PAIR_STRIPS};
use crate::unroll;

/// In place of the number of a module's digis: it is left to the general decoder.
pub const UNDECODED: u32 = u32::MAX;

kernel! {
    /// Decodes the modules whose data is ordinary and sound. An item is a span of one module.
    pub struct UnpackStripModules<'a> {
        pub words: In<'a, u64>,
        pub slots: In<'a, Slot>,
        /// Where each module's room starts, and last where it ends.
        pub starts: In<'a, u32>,
        pub digis: Out<'a, Digi>,
        /// The number of each module's digis, or [`UNDECODED`].
        pub lens: Out<'a, u32>,
    }
}

impl Itemwise for UnpackStripModules<'_> {
    #[inline(always)]
    fn item(&mut self, module: usize) {
        let room = &mut self.digis[self.starts[module] as usize..self.starts[module + 1] as usize];
        let mut decoder = Decoder::new(bytemuck::cast_slice_mut(room));
        for pair in 0..MAX_PAIRS {
            decoder.channel(Stream::new(&self.words, false), self.slots[module * MAX_PAIRS + pair], pair);
        }
        self.lens[module] = decoder.finish();
    }
}

/// Takes a byte at a time, whatever that is: a run's first strip, its number of strips, or a value.
struct Decoder<'a> {
    room: &'a mut [Quad],
    /// The last four digis.
    quad: Quad,
    len: u32,
    /// That of the next digi.
    address: u32,
    /// The values that the run still has, or [`Self::AT_COUNT`].
    left: u32,
    is_sound: bool,
}

impl<'a> Decoder<'a> {
    const AT_COUNT: u32 = u32::MAX;

    #[inline(always)]
    fn new(room: &'a mut [Quad]) -> Self {
        Self { room, quad: Quad::zeroed(), len: 0, address: 0, left: 0, is_sound: true }
    }

    #[inline(always)]
    fn channel(&mut self, stream: Stream, slot: Slot, pair: usize) {
        self.is_sound &= slot.is_ordinary();
        let mut at = slot.start();
        let mut bytes = slot.bytes() as u32;
        while bytes > 0 {
            // A trailer follows every channel.
            let [word] = stream.block(at).unwrap_or_default();
            unroll!(BYTE in 0..size_of::<u64>() => if (BYTE as u32) < bytes {
                self.take(word.to_le_bytes()[BYTE].into(), (pair * PAIR_STRIPS) as u32);
            });
            at += size_of::<u64>();
            bytes = bytes.saturating_sub(size_of::<u64>() as u32);
        }
        self.is_sound &= (self.left == 0) & (self.address <= ((pair + 1) * PAIR_STRIPS) as u32);
    }

    #[inline(always)]
    fn take(&mut self, byte: u32, first_address: u32) {
        let is_first = self.left == 0;
        let is_count = self.left == Self::AT_COUNT;
        let is_value = !is_first & !is_count;
        self.is_sound &= !(is_first & (first_address + byte < self.address) | is_count & (byte == 0));
        self.push(Digi::at(self.address, byte), is_value);
        self.address = if is_first { first_address + byte } else { self.address + u32::from(is_value) };
        self.left = if is_count { byte } else { self.left.wrapping_sub(1) };
    }

    #[inline(always)]
    fn push(&mut self, digi: Digi, is_wanted: bool) {
        let [_, second, third, fourth] = self.quad.0;
        self.quad = if is_wanted { Quad([second, third, fourth, digi]) } else { self.quad };
        let place = (self.len / Quad::LEN as u32) as usize;
        self.len += u32::from(is_wanted);
        if is_wanted & self.len.is_multiple_of(Quad::LEN as u32) & (place < self.room.len()) {
            self.room[place] = self.quad;
        }
    }

    #[inline(always)]
    fn finish(mut self) -> u32 {
        let len = self.len;
        for _ in 1..Quad::LEN {
            self.push(Digi::zeroed(), !self.len.is_multiple_of(Quad::LEN as u32));
        }
        if self.is_sound { len } else { UNDECODED }
    }
}

/// Does what [`Search::scan`] does for all digis of a span, which lie in `quads`. It waits for four codes at once.
#[inline(always)]
pub(in crate::strip) fn scan(search: &mut Search, quads: &[Quad]) {
    let len = search.digis.len() as u32;
    let mut row = Row::default();
    let mut next = quads.first().copied().unwrap_or(Quad::zeroed());
    for place in 0..quads.len() {
        let Quad(digis) = next;
        next = quads[(place + 1).min(quads.len() - 1)];
        let mut codes = [search.constants.code(digis[0]); Quad::LEN];
        unroll!(K in 0..Quad::LEN => codes[K] = search.constants.code(digis[K]));
        let first = (place * Quad::LEN) as u32;
        unroll!(K in 0..Quad::LEN => if first + (K as u32) < len {
            search.take(&mut row, first + K as u32, digis[K], codes[K]);
        });
    }
    search.decide(row);
}

//! Exact sums for each channel.
//!
//! Sums of floats depend on their order, and sums of integers do not. Every `f32` is a whole multiple of 2⁻¹⁴⁹, and its
//! square one of 2⁻²⁹⁸. So a sum is kept as one long integer in that unit: a Kulisch accumulator. A term touches two or
//! three of its 32-bit limbs, and whoever makes a limb overflow carries to the next. So the limbs end the same in any order,
//! also when the threads of a GPU share them.

use core::ops::Range;

use crate::bits::Field;
use crate::kernel::{Counter, Counters, In, Itemwise, Kernel, kernel};
use crate::lanes::Lanes;
use crate::position::cell_index;

/// The limbs and the counts cannot overflow within so many events. After that, the host must take the sums over.
pub const MOST_EVENTS: u64 = 1 << 21;

const LIMB_BITS: u32 = u32::BITS;
const FRACTION: Field = Field::new(0, 23);
const EXPONENT: Field = Field::new(23, 8);
/// The power of two of the smallest `f32`.
const SMALLEST: i32 = f32::MIN_EXP - f32::MANTISSA_DIGITS as i32;

/// Where a sum lies among the words of a channel. It is in two's complement, from the lowest limb.
#[derive(Clone, Copy)]
pub struct Accumulator {
    first_word: usize,
    /// Its limbs come in groups of so many, which are `stride` words apart.
    group: usize,
    stride: usize,
    limbs: usize,
    /// The power of two of its unit.
    pub exponent: i32,
}

impl Accumulator {
    #[inline(always)]
    const fn word(self, limb: usize) -> usize {
        self.first_word + limb / self.group * self.stride + limb % self.group
    }

    /// The places of its limbs.
    pub fn words(self) -> impl Iterator<Item = usize> {
        (0..self.limbs).map(move |limb| self.word(limb))
    }

    /// Adds `term × 2^shift`. The first `USUAL` limbs are added to in any case, which spares the CPU a guess.
    #[inline(always)]
    fn add<const USUAL: usize>(self, words: &[Counter], term: i64, shift: u32) {
        let mut rest = i128::from(term) << (shift % LIMB_BITS);
        let mut add_to = |limb: usize| {
            let low = rest as u32;
            let (_, carries) = words[self.word(limb)].add(low).overflowing_add(low);
            rest = (rest >> LIMB_BITS) + i128::from(carries);
            rest == 0
        };
        let first = (shift / LIMB_BITS) as usize;
        let mut is_done = false;
        for limb in 0..USUAL {
            is_done = add_to(first + limb);
        }
        let mut limb = first + USUAL;
        while !is_done && limb < self.limbs {
            is_done = add_to(limb);
            limb += 1;
        }
    }
}

/// The words of a calorimeter's channel. The limbs of its sums are interleaved, so that those which ordinary values touch
/// share two cache lines.
pub const HIT_WORDS: usize = 60;
/// Those that values from 2⁻³⁰ to 2²³ touch.
const USUAL_WORDS: Range<usize> = 18..36;
/// The hits between the prefetch of their sums and their turn.
const LOOK_AHEAD: usize = 16;
/// The sums of the energies, of their squares, of the times and of their squares.
pub const HIT_SUMS: [Accumulator; 4] = [of_floats(0), of_squares(1), of_floats(3), of_squares(4)];

const fn of_floats(first_word: usize) -> Accumulator {
    Accumulator { first_word, group: 1, stride: 6, limbs: 10, exponent: SMALLEST }
}

const fn of_squares(first_word: usize) -> Accumulator {
    Accumulator { first_word, group: 2, stride: 6, limbs: 20, exponent: 2 * SMALLEST }
}

/// The words of a strip module.
pub const CLUSTER_WORDS: usize = 6;
/// The sums of the charges, of their squares and of the sizes.
pub const CLUSTER_SUMS: [Accumulator; 3] = [of_integers(0), of_integers(2), of_integers(4)];

#[inline(always)]
const fn of_integers(first_word: usize) -> Accumulator {
    Accumulator { first_word, group: 1, stride: 1, limbs: 2, exponent: 0 }
}

/// Sums of integers that lie side by side among the words of a channel, each with the same number of limbs.
#[derive(Clone, Copy)]
pub struct Series {
    first_word: usize,
    len: usize,
    limbs: usize,
}

impl Series {
    /// So many sums at the start of the words.
    pub const fn first(len: usize, limbs: usize) -> Self {
        Self { first_word: 0, len, limbs }
    }

    /// So many sums after these.
    pub const fn then(self, len: usize, limbs: usize) -> Self {
        Self { first_word: self.end(), len, limbs }
    }

    /// The word after its last.
    pub const fn end(self) -> usize {
        self.first_word + self.len * self.limbs
    }

    #[inline(always)]
    const fn accumulator(self, which: usize) -> Accumulator {
        Accumulator { limbs: self.limbs, ..of_integers(self.first_word + which * self.limbs) }
    }

    #[inline(always)]
    pub(crate) fn add(self, words: &[Counter], which: usize, term: i64) {
        self.accumulator(which).add::<1>(words, term, 0);
    }

    /// One of its sums.
    #[inline]
    pub fn read(self, words: &[u32], which: usize) -> i128 {
        let limbs = words[self.accumulator(which).first_word..][..self.limbs].iter().rev();
        let unused_bits = i128::BITS - LIMB_BITS * self.limbs as u32;
        limbs.fold(0, |sum, &limb| sum << LIMB_BITS | i128::from(limb)) << unused_bits >> unused_bits
    }
}

/// Adds a value and its square.
#[inline(always)]
fn add_float(words: &[Counter], [plain, squares]: [Accumulator; 2], value: f32) {
    let exponent = EXPONENT.get(value.to_bits());
    let hidden_bit = u32::from(exponent > 0) * (FRACTION.max() + 1);
    let significand = i64::from(FRACTION.get(value.to_bits()) | hidden_bit);
    // A zero may be added anywhere, so it stays in the limbs that are in the cache.
    let shift = if significand == 0 { EXPONENT.get(1f32.to_bits()) } else { exponent.saturating_sub(1) };
    plain.add::<2>(words, if value < 0.0 { -significand } else { significand }, shift);
    squares.add::<3>(words, significand * significand, 2 * shift);
}

kernel! {
    /// Adds calorimeter hits to the sums of their channels. An item is a hit.
    pub struct SumHits<'a> {
        /// The row of the first.
        pub first_row: u32,
        pub det_ids: In<'a, u32>,
        /// Empty if they are not summed.
        pub energies: In<'a, f32>,
        /// Empty if they are not summed.
        pub times: In<'a, f32>,
        /// The [`cell_index`] of the first channel.
        pub first_channel: u32,
        pub counts: Counters<'a>,
        /// [`HIT_WORDS`] for each channel.
        pub words: Counters<'a>,
    }
}

impl Kernel for SumHits<'_> {
    // Only for the prefetching.
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let rows = self.first_row as usize + items.start..self.first_row as usize + items.end;
        if L::WIDTH == 1 {
            return rows.for_each(|row| self.add(row, self.channel(row)));
        }
        // The rest of an event has pushed the sums out of the cache.
        let mut channels = [None; LOOK_AHEAD];
        for row in rows.start..rows.end + LOOK_AHEAD {
            let next = (row < rows.end).then(|| self.channel(row)).flatten();
            if let Some(channel) = next {
                l.prefetch_all(&self.words[channel * HIT_WORDS..][USUAL_WORDS]);
                l.prefetch(&raw const self.counts[channel]);
            }
            self.add(row.wrapping_sub(LOOK_AHEAD), core::mem::replace(&mut channels[row % LOOK_AHEAD], next));
        }
    }
}

impl SumHits<'_> {
    #[inline(always)]
    fn channel(&self, row: usize) -> Option<usize> {
        cell_index(self.det_ids[row]).map(|index| index - self.first_channel as usize)
    }

    #[inline(always)]
    fn add(&self, row: usize, channel: Option<usize>) {
        let Some(channel) = channel else { return };
        self.counts[channel].add(1);
        let words = &self.words[channel * HIT_WORDS..][..HIT_WORDS];
        let [energies, energy_squares, times, time_squares] = HIT_SUMS;
        if let Some(&energy) = self.energies.get(row) {
            add_float(words, [energies, energy_squares], energy);
        }
        if let Some(&time) = self.times.get(row) {
            add_float(words, [times, time_squares], time);
        }
    }
}

kernel! {
    /// Adds strip clusters to the sums of their modules. An item is a stretch of clusters.
    pub struct SumClusters<'a> {
        /// The first row, and the one after the last.
        pub rows: [u32; 2],
        pub rows_per_item: u32,
        pub det_ids: In<'a, u32>,
        /// Empty if they are not summed.
        pub charges: In<'a, u32>,
        /// Empty if they are not summed.
        pub sizes: In<'a, u16>,
        /// The ids of all modules, rising.
        pub modules: In<'a, u32>,
        pub counts: Counters<'a>,
        /// [`CLUSTER_WORDS`] for each module.
        pub words: Counters<'a>,
    }
}

impl SumClusters<'_> {
    /// Adds the clusters of the module that `rows` begin with, and gives the row after them.
    #[inline(always)]
    fn add_module(&self, module: usize, rows: Range<usize>) -> usize {
        let mut sums = [0; CLUSTER_SUMS.len()];
        let mut row = rows.start;
        while row < rows.end && self.det_ids[row] == self.det_ids[rows.start] {
            let charge = i64::from(self.charges.get(row).copied().unwrap_or(0));
            sums[0] += charge;
            sums[1] += charge * charge;
            sums[2] += i64::from(self.sizes.get(row).copied().unwrap_or(0));
            row += 1;
        }
        self.counts[module].add((row - rows.start) as u32);
        let words = &self.words[module * CLUSTER_WORDS..][..CLUSTER_WORDS];
        for which in 0..CLUSTER_SUMS.len() {
            CLUSTER_SUMS[which].add::<1>(words, sums[which], 0);
        }
        row
    }
}

impl Itemwise for SumClusters<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let mut row = self.rows[0] as usize + item * self.rows_per_item as usize;
        let end = (row + self.rows_per_item as usize).min(self.rows[1] as usize);
        let mut module = 0;
        while row < end {
            // Most modules have clusters, so the next is the best guess.
            if self.modules.get(module) != Some(&self.det_ids[row]) {
                module = self.modules.partition_point(|&det_id| det_id < self.det_ids[row]);
            }
            row = self.add_module(module, row..end);
            module += 1;
        }
    }
}

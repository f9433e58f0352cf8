//! Keeps some rows of a collection, whatever its columns are.
//!
//! Each cut clears the bits of the rows that fail it. The rows that are left are listed by their [rank](crate::ranked),
//! and each column is then gathered by that list.

use core::ops::Range;

use bytemuck::{NoUninit, Pod};

use crate::collection::Number;
use crate::kernel::{In, Itemwise, Kernel, Out, kernel};
use crate::lanes::Lanes;
use crate::ranked::{RankedSet, WORD};

/// Which values pass a cut, by where they lie from its threshold. By default none does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(C)]
pub struct Passing {
    pub below: bool,
    pub equal: bool,
    pub above: bool,
}

kernel! {
    /// Clears the bits of the rows that fail a cut. An item is a word of the bitmap.
    pub struct ApplyCut<'a> {
        /// The column's bytes.
        pub values: In<'a, u8>,
        pub number: Number,
        /// The first row that the cut is for, and the one after the last.
        pub rows: [u32; 2],
        pub passing: Passing,
        /// Every value of every column is exact in this type.
        pub threshold: f64,
        pub kept: Out<'a, u32>,
    }
}

impl ApplyCut<'_> {
    /// A bit for each of `rows`, from the lowest.
    #[inline(always)]
    fn failing<T: Pod + Into<f64>>(&self, rows: Range<usize>) -> u32 {
        let Passing { below, equal, above } = self.passing;
        let values: &[T] = bytemuck::cast_slice(&self.values);
        let mut bits = 0;
        for (bit, &value) in values[rows].iter().enumerate() {
            let value: f64 = value.into();
            let passes = below & (value < self.threshold)
                | equal & (value == self.threshold)
                | above & (value > self.threshold);
            bits |= u32::from(!passes) << bit;
        }
        bits
    }
}

impl Itemwise for ApplyCut<'_> {
    #[inline(always)]
    fn item(&mut self, word: usize) {
        let first = (word * WORD).max(self.rows[0] as usize);
        let end = ((word + 1) * WORD).min(self.rows[1] as usize);
        if first < end {
            let failing = match self.number {
                Number::U8 | Number::Bool => self.failing::<u8>(first..end),
                Number::U16 => self.failing::<u16>(first..end),
                Number::U32 => self.failing::<u32>(first..end),
                Number::I8 => self.failing::<i8>(first..end),
                Number::I16 => self.failing::<i16>(first..end),
                Number::F32 => self.failing::<f32>(first..end),
            };
            self.kept[word] &= !(failing << (first % WORD));
        }
    }
}

kernel! {
    /// Counts the rows that are kept before some rows, such as the first of each event. An item is one of those.
    pub struct RankRows<'a> {
        pub kept: RankedSet<'a>,
        pub rows: In<'a, u32>,
        pub ranks: Out<'a, u32>,
    }
}

impl Itemwise for RankRows<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let row = self.rows[item];
        self.ranks[item] = self.kept.rank(row as usize / WORD, row % WORD as u32) as u32;
    }
}

kernel! {
    /// Lists the rows that are kept, until the list is full. An item is a word of the bitmap.
    pub struct ListKeptRows<'a> {
        pub kept: RankedSet<'a>,
        pub rows: Out<'a, u32>,
    }
}

impl Itemwise for ListKeptRows<'_> {
    #[inline(always)]
    fn item(&mut self, word: usize) {
        let mut bits = self.kept.words[word];
        for place in self.kept.before[word] as usize..self.rows.len().min(self.kept.before[word + 1] as usize)
        {
            self.rows[place] = (word * WORD) as u32 + bits.trailing_zeros();
            bits &= bits - 1;
        }
    }
}

kernel! {
    /// Copies the listed rows of a column. An item is one of them.
    pub struct GatherRows<'a> {
        pub rows: In<'a, u32>,
        pub row_bytes: u32,
        pub from: In<'a, u8>,
        pub to: Out<'a, u8>,
    }
}

impl Kernel for GatherRows<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        let size = self.row_bytes as usize;
        let to = &mut self.to[items.start * size..items.end * size];
        let rows = &self.rows[items];
        match size {
            1 => gather::<u8>(rows, &self.from, to),
            2 => gather::<u16>(rows, &self.from, to),
            4 => gather::<u32>(rows, &self.from, to),
            _ => {
                for (place, &row) in rows.iter().enumerate() {
                    to[place * size..][..size].copy_from_slice(&self.from[row as usize * size..][..size]);
                }
            }
        }
    }
}

#[inline(always)]
fn gather<T: Pod>(rows: &[u32], from: &[u8], to: &mut [u8]) {
    let from: &[T] = bytemuck::cast_slice(from);
    for (to, &row) in bytemuck::cast_slice_mut::<u8, T>(to).iter_mut().zip(rows) {
        *to = from[row as usize];
    }
}

kernel! {
    /// Gives the lengths of the listed rows of a column of lists. An item is one of them.
    pub struct MeasureLists<'a> {
        pub rows: In<'a, u32>,
        pub offsets: In<'a, u32>,
        pub lens: Out<'a, u32>,
    }
}

impl Itemwise for MeasureLists<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let row = self.rows[item] as usize;
        self.lens[item] = self.offsets[row + 1] - self.offsets[row];
    }
}

kernel! {
    /// Copies those lists. An item is one of them.
    pub struct GatherLists<'a> {
        pub rows: In<'a, u32>,
        pub value_bytes: u32,
        pub from_offsets: In<'a, u32>,
        pub from: In<'a, u8>,
        pub to_offsets: In<'a, u32>,
        pub to: Out<'a, u8>,
    }
}

impl Itemwise for GatherLists<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let byte = |offset: u32| offset as usize * self.value_bytes as usize;
        let first = byte(self.from_offsets[self.rows[item] as usize]);
        let own = byte(self.to_offsets[item])..byte(self.to_offsets[item + 1]);
        let list = &self.from[first..][..own.len()];
        self.to[own].copy_from_slice(list);
    }
}

kernel! {
    /// Sets a bit in the rows of some channels. An item is a channel in an event, and none may come twice.
    pub struct MarkRows<'a> {
        /// The event's first row, the one after its last, and the channel's id.
        pub channels: In<'a, [u32; 3]>,
        /// They rise within an event.
        pub det_ids: In<'a, u32>,
        pub bit: u32,
        pub words: Out<'a, u32>,
    }
}

impl Itemwise for MarkRows<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let [first, end, det_id] = self.channels[item];
        if let Ok(row) = self.det_ids[first as usize..end as usize].binary_search(&det_id) {
            self.words[first as usize + row] |= self.bit;
        }
    }
}

//! Repetition and definition levels, straight from the offsets of lists ("Nested Encoding" in `README.md`).
//!
//! Each value has an entry, and so has each empty list. Without nulls, an entry's definition level is the number of
//! lists around it that are not empty. Its repetition level is the depth of the list in which it begins a further
//! element, or 0 if it begins a row.

use std::ops::Range;

use crate::hybrid::{self, Runs};
use crate::leaf::Leaf;

// The depths, which both kinds of level count.
const ROW: u8 = 0;
const OUTER: u8 = 1;
const INNER: u8 = 2;

/// The levels of one page.
pub struct Levels {
    pub entries: usize,
    repetition: Vec<u8>,
    definition: Vec<u8>,
}

impl Levels {
    pub fn new(leaf: &Leaf, rows: Range<usize>) -> Self {
        let outer = &leaf.outer[rows.start..=rows.end];
        match &leaf.inner {
            None => Self::of_lists(outer),
            Some(inner) => Self::of_lists_of_lists(outer, inner),
        }
    }

    fn of_lists(outer: &[i32]) -> Self {
        let mut repetition = Runs::default();
        let mut definition = Runs::default();
        let mut entries = 0;
        for length in lengths(outer) {
            let own = length.max(1);
            repetition.push(ROW, 1);
            repetition.push(OUTER, own - 1);
            definition.push(if length == 0 { ROW } else { OUTER }, own);
            entries += own;
        }
        Self { entries, repetition: repetition.finish(), definition: definition.finish() }
    }

    /// The inner lists are short, so their repetition levels are packed and not run-length encoded.
    fn of_lists_of_lists(outer: &[i32], inner: &[i32]) -> Self {
        let items = &inner[outer[0] as usize..=outer[outer.len() - 1] as usize];
        let values = (items[items.len() - 1] - items[0]) as usize;
        let mut repetition = PackedLevels::all_inner(outer.len() + items.len() + values);
        let mut definition = Runs::default();
        let mut entries = 0;
        for &[first, end] in outer.array_windows() {
            let row_start = entries;
            let mut after_last_empty = entries;
            for length in lengths(&inner[first as usize..=end as usize]) {
                repetition.change(entries, INNER, OUTER);
                if length == 0 {
                    definition.push(INNER, entries - after_last_empty);
                    definition.push(OUTER, 1);
                    entries += 1;
                    after_last_empty = entries;
                }
                entries += length;
            }
            definition.push(INNER, entries - after_last_empty);
            if first == end {
                repetition.change(row_start, INNER, ROW);
                definition.push(ROW, 1);
                entries += 1;
            } else {
                repetition.change(row_start, OUTER, ROW);
            }
        }
        Self { entries, repetition: repetition.finish(entries), definition: definition.finish() }
    }

    /// Writes them as a page of version 1 begins: each kind after its length ("Data Pages" in `README.md`).
    pub fn write(&self, out: &mut Vec<u8>) {
        for runs in [&self.repetition, &self.definition] {
            out.extend((runs.len() as u32).to_le_bytes());
            out.extend(runs);
        }
    }
}

fn lengths(offsets: &[i32]) -> impl Iterator<Item = usize> {
    offsets.array_windows().map(|[start, end]| (end - start) as usize)
}

/// Levels up to [`INNER`], bit-packed.
struct PackedLevels(Vec<u8>);

impl PackedLevels {
    const BITS: usize = 2;
    const PER_BYTE: usize = 8 / Self::BITS;

    fn all_inner(most_entries: usize) -> Self {
        Self(vec![INNER * 0b01_01_01_01; hybrid::packed_bytes(most_entries, Self::BITS)])
    }

    fn change(&mut self, entry: usize, from: u8, to: u8) {
        self.0[entry / Self::PER_BYTE] ^= (from ^ to) << (entry % Self::PER_BYTE * Self::BITS);
    }

    fn finish(self, entries: usize) -> Vec<u8> {
        let mut run = Vec::new();
        let used = &self.0[..hybrid::packed_bytes(entries, Self::BITS)];
        hybrid::push_packed(entries, Self::BITS, &mut run, |run| run.extend(used));
        run
    }
}

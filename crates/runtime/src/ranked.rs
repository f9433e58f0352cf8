//! The memory behind a [`RankedSet`].

use hitforge_kernels::ranked::{CountMembers, Pick, RankedSet};

use crate::{Buffer, Queue, Result};

/// A bitmap on a device, with the rank of each member.
pub struct Ranked {
    words: Buffer<u32>,
    before: Buffer<u32>,
}

impl Ranked {
    pub fn new(queue: &Queue, words: Buffer<u32>) -> Result<Self> {
        let mut before = queue.scratch(words.len() + 1)?;
        queue.launch(words.len(), CountMembers { words: words.read(), counts: before.write() })?;
        queue.prefix_sum(&mut before)?;
        Ok(Self { words, before })
    }

    pub fn view(&self) -> RankedSet<'_> {
        RankedSet { words: self.words.read(), before: self.before.read() }
    }

    /// The number of members before each of some words. One of them may be the end.
    pub fn before(&self, queue: &Queue, words: &[u32]) -> Result<Buffer<u32>> {
        queue.pick(&self.before, words)
    }
}

impl Queue {
    /// The elements of a prefix sum at some indices.
    pub fn pick(&self, sums: &Buffer<u32>, indices: &[u32]) -> Result<Buffer<u32>> {
        let count = indices.len();
        let mut picked = self.scratch(count)?;
        let indices = self.upload(indices)?;
        let kernel = Pick { sums: sums.read(), indices: indices.read(), picked: picked.write() };
        self.launch(count, kernel)?;
        Ok(picked)
    }
}

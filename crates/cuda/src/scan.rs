//! Prefix sums on the card: blocks first sum their tiles, and then scan them, each from the sum of the tiles before.

use hitforge_kernels::kernel::Remote;

use crate::shapes::{SCAN_THREADS, TILE};
use crate::stream::Grid;
use crate::{Error, Memory, Stream};

impl Stream {
    /// Replaces each of the first `len` `u32`s of `memory` by the sum of those before it.
    pub fn prefix_sum(&self, memory: &mut Memory, len: usize) -> Result<(), Error> {
        let (tiles, earlier) = (len.div_ceil(TILE), len.saturating_sub(1) / TILE);
        let totals = self.allocate(earlier * size_of::<u32>())?;
        let views: [Remote; 2] = [memory.remote::<u32>(len), totals.remote::<u32>(earlier)];
        let arguments = views.each_ref().map(|view| std::ptr::from_ref(view).cast());
        for (name, blocks) in [("sum_tiles", earlier), ("scan_tiles", tiles)] {
            // SAFETY: both entry points take the values and the totals, as two `Remote`s.
            unsafe { self.call(name, Grid { blocks, threads: SCAN_THREADS }, arguments) }?;
        }
        Ok(())
    }
}

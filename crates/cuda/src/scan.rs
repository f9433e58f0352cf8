//! Prefix sums on the card: each warp sums a tile, the tiles' totals are summed in turn, and then added back.

use hitforge_kernels::kernel::Remote;

use crate::{Error, Memory, Stream};

include!("../ptx/src/tile.rs");

impl Stream {
    /// Replaces each of the first `len` `u32`s of `memory` by the sum of those before it.
    pub fn prefix_sum(&self, memory: &mut Memory, len: usize) -> Result<(), Error> {
        let tiles = len.div_ceil(TILE);
        let mut totals = self.allocate(tiles * size_of::<u32>())?;
        let views: [Remote; 2] = [memory.remote::<u32>(len), totals.remote::<u32>(tiles)];
        let arguments = views.each_ref().map(|view| std::ptr::from_ref(view).cast());
        // SAFETY: both entry points take the values and the totals, as two `Remote`s.
        unsafe { self.call("sum_tiles", tiles * WARP, arguments) }?;
        if tiles > 1 {
            self.prefix_sum(&mut totals, tiles)?;
            // SAFETY: as above.
            unsafe { self.call("add_totals", len, arguments) }?;
        }
        Ok(())
    }
}

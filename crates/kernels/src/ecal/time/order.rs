//! The order in which the ratio method takes the digis.
//!
//! Its work grows with the square of the number of samples above the pedestal, and lanes wait for the slowest among
//! them. So each block of digis is sorted by that number, by counting. On a GPU the order of digis with the same number
//! varies from run to run. No result depends on it.

use core::ops::Range;

use super::alpha_beta::MIN_COUNTS;
use super::ratio::PEDESTAL_SIGMAS;
use crate::ecal::SAMPLES;
use crate::ecal::multifit::{Channels, LOOK_AHEAD};
use crate::kernel::{Kernel, kernel};
use crate::lanes::Lanes;
use crate::worklist::Bins;

/// Enough digis to fill many registers alike, and few enough for their constants to stay in the cache.
const BLOCK: usize = 2048;
const BINS_PER_BLOCK: usize = SAMPLES + 1;

kernel! {
    /// Puts each digi in a bin. An item is a digi.
    pub struct CountRatioDigis<'a> {
        pub channels: Channels<'a>,
        pub bins: Bins<'a>,
    }
}

impl CountRatioDigis<'_> {
    /// The number of bins for so many digis.
    pub fn bins(digis: usize) -> usize {
        digis.div_ceil(BLOCK) * BINS_PER_BLOCK
    }
}

impl Kernel for CountRatioDigis<'_> {
    // Only for the prefetching.
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, digis: Range<usize>) {
        for digi in digis {
            self.channels.prefetch_crystal(l, digi + LOOK_AHEAD);
            // This count is right for the usual frame and mask, which is enough to sort by.
            let words = self.channels.frames[digi].words();
            let agrees = f32::from(words[0].abs_diff(words[1]))
                < PEDESTAL_SIGMAS * self.channels.crystal(digi).noise[0];
            let pedestal = words[0].midpoint(core::hint::select_unpredictable(agrees, words[1], words[0]));
            let mut above = 0;
            for i in 0..SAMPLES {
                above += u16::from(words[i] > pedestal.saturating_add(MIN_COUNTS as u16));
            }
            let bin = digi / BLOCK * BINS_PER_BLOCK + usize::from(above);
            self.bins.put(digi, bin);
        }
    }
}

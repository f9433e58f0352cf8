//! The sums from which a crystal's pedestal, its noise and the correlation of its samples follow.
//!
//! Each gain of a crystal counts as a channel. [`crate::pedestals`] tells which frames are added.

use super::{CRYSTALS, Frame, SAMPLES};
use crate::kernel::{In, Itemwise, kernel};
use crate::pedestals::{Outline, Pass};
use crate::sums::Series;

/// Gains 12, 6 and 1.
pub const GAINS: usize = 3;
pub const CHANNELS: usize = GAINS * CRYSTALS;

/// The frames that begin in the channel's gain, and those of them that were added to the other sums.
pub const FRAMES: Series = Series::first(2, 2);
/// The ADC counts, by sample.
pub const COUNTS: Series = FRAMES.then(SAMPLES, 2);
/// The products of two counts of a frame, by their distance in samples.
pub const PRODUCTS: Series = COUNTS.then(SAMPLES, 2);
pub const WORDS: usize = PRODUCTS.end();

/// The channel of the crystal with this dense index, in the first, second or third gain.
#[inline(always)]
pub const fn channel(crystal: usize, gain: usize) -> usize {
    gain * CRYSTALS + crystal
}

kernel! {
    /// Adds frames to the survey or to the sums of their crystals. An item is a digi.
    pub struct SumEcalPedestals<'a> {
        /// The dense index of each digi's crystal.
        pub crystals: In<'a, u32>,
        pub frames: In<'a, Frame>,
        pub pass: Pass<'a>,
    }
}

impl Itemwise for SumEcalPedestals<'_> {
    #[inline(always)]
    fn item(&mut self, digi: usize) {
        let frame = self.frames[digi];
        let Some(gain) = usize::from(frame.0[0].gain_id()).checked_sub(1) else { return };
        let channel = channel(self.crystals[digi] as usize, gain);
        let mut outline = Outline::EMPTY;
        let mut counts = [0; SAMPLES];
        crate::unroll!(K in 0..SAMPLES => {
            outline.add(frame.0[K].adc());
            counts[K] = u32::from(frame.0[K].adc());
        });
        if self.pass.is_survey() {
            if frame.has_one_gain() {
                self.pass.survey(channel, digi, outline);
            }
            return;
        }

        let sums = self.pass.sums(channel, WORDS);
        FRAMES.add(sums, 0, 1);
        if !frame.has_one_gain() || !self.pass.is_quiet(channel, outline) {
            return;
        }
        FRAMES.add(sums, 1, 1);
        crate::unroll!(K in 0..SAMPLES => {
            let mut products = 0;
            for later in K..SAMPLES {
                products += counts[later - K] * counts[later];
            }
            COUNTS.add(sums, K, counts[K].into());
            PRODUCTS.add(sums, K, products.into());
        });
    }
}

//! The sums from which the strips' pedestals and noise follow.
//!
//! A survey of a few events gives each strip a reference `r` near its pedestal. In each event, an APV's common mode `c` is
//! then the median of `x − r` over its strips, and a strip's residual is `e = x − r − c`. The sums of `c`, `c²`, `e`, `e²` and
//! `e·c` give the mean of `x`, and its variance with and without the common mode. A `c` or an `e` beyond its window is taken
//! for a signal, and is left out.
//!
//! The sums are whole numbers, so their order does not matter.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::apv::{Set, Values, above, each, read_pair};
use super::channel::Stream;
use super::index::Slot;
use super::median::Ranking;
use super::mode::Content;
use super::{APV_STRIPS, MAX_APVS, MAX_PAIRS};
use crate::kernel::{In, Kernel, Out, argument, kernel};
use crate::lanes::Lanes;

/// In place of the values of an APV that the event does not have.
pub const ABSENT: i16 = -1;

/// The widest windows, and the most events for which the sums then fit their words.
pub const MAX_WINDOW: i16 = 255;
pub const MAX_COMMON_MODE: i16 = 127;
pub const MAX_EVENTS: usize = 1 << 15;

/// What the survey has told of an APV.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ApvGuide {
    /// The largest `|c|` that is kept. It is negative if the survey has told nothing.
    pub common_mode_window: i16,
    pub references: Values,
    /// The largest `|e|` that is kept.
    pub windows: Values,
}

/// The sums of an APV, at the places below.
pub type ApvSums = [i32; SIGNALS + APV_STRIPS];
/// The events that had it, those in which `c` was kept, `Σc` and `Σc²`.
pub const SEEN: usize = 0;
pub const KEPT: usize = 1;
pub const COMMON_MODES: usize = 2;
pub const COMMON_MODE_SQUARES: usize = 3;
/// For each strip: `Σe`, `Σe²`, `Σe·c`, and how often `e` was left out.
pub const RESIDUALS: usize = 16;
pub const SQUARES: usize = RESIDUALS + APV_STRIPS;
pub const PRODUCTS: usize = SQUARES + APV_STRIPS;
pub const SIGNALS: usize = PRODUCTS + APV_STRIPS;

argument! {
    /// The channels of a batch.
    #[derive(Clone, Copy)]
    pub struct Channels<'a> {
        pub words: In<'a, u64>,
        /// [`MAX_PAIRS`] for each module of each event.
        pub slots: In<'a, Slot>,
    }
}

impl Channels<'_> {
    /// The two APVs in a slot, if they are virgin raw.
    #[inline(always)]
    fn virgin_raw<L: Lanes>(&self, l: L, slot: usize) -> Option<[Values; 2]> {
        let slot = self.slots[slot];
        if slot.content() != Content::VirginRaw || slot.bytes() == 0 {
            return None;
        }
        let stream = Stream::new(&self.words, slot.is_swapped());
        Some(read_pair(l, stream, Content::VirginRaw, slot.packing(), slot.start()))
    }
}

kernel! {
    /// Copies the values of one event. An item is an APV pair, [`MAX_PAIRS`] for each module.
    pub struct SurveyStrips<'a> {
        pub channels: Channels<'a>,
        pub first_slot: u32,
        pub pairs: Out<'a, [Values; 2]>,
    }
}

impl Kernel for SurveyStrips<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for pair in items {
            let values = self.channels.virgin_raw(l, self.first_slot as usize + pair);
            self.pairs[pair] = values.unwrap_or([[ABSENT; APV_STRIPS]; 2]);
        }
    }
}

kernel! {
    /// Adds some events to the sums. An item is an APV pair, from `first_pair` on, with [`MAX_PAIRS`] for each module.
    pub struct SumStripPedestals<'a> {
        pub channels: Channels<'a>,
        pub first_event: u32,
        pub events: u32,
        pub first_pair: u32,
        /// [`MAX_APVS`] for each module of the tracker.
        pub guides: In<'a, ApvGuide>,
        /// Two for each item.
        pub sums: Out<'a, ApvSums>,
    }
}

/// The APV pairs by which the prefetching is ahead.
const AHEAD: usize = 2;

impl Kernel for SumStripPedestals<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let pairs = self.guides.len() / MAX_APVS * MAX_PAIRS;
        for item in items {
            let pair = self.first_pair as usize + item;
            for event in self.first_event..self.first_event + self.events {
                let slot = event as usize * pairs + pair;
                let later = self.channels.slots.get(slot + AHEAD).copied().filter(|later| later.bytes() > 0);
                if let Some(later) = later {
                    later.prefetch(l, &self.channels.words);
                }
                let values = self.channels.virgin_raw(l, slot);
                for side in 0..2 {
                    let apv = 2 * pair + side;
                    let own = 2 * item + side;
                    if later.is_some() {
                        let guide = self.guides.as_ptr().wrapping_add(apv + 2 * AHEAD);
                        l.prefetch_bytes(guide.cast(), size_of::<ApvGuide>());
                        self.sums.prefetch_start(l, own + 2 * AHEAD, SIGNALS * size_of::<i32>());
                    }
                    if let Some(values) = &values {
                        add(l, &values[side], &self.guides[apv], &mut self.sums[own]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add<L: Lanes>(l: L, values: &Values, guide: &ApvGuide, sums: &mut ApvSums) {
    sums[SEEN] += 1;
    let shifts = each(
        #[inline(always)]
        |strip| values[strip] - guide.references[strip],
    );
    let common_mode = Ranking::new(l, &shifts, Set::MAX).at((APV_STRIPS as u32 - 1) / 2);
    if common_mode.wrapping_abs() > guide.common_mode_window {
        return;
    }
    sums[KEPT] += 1;
    sums[COMMON_MODES] += i32::from(common_mode);
    sums[COMMON_MODE_SQUARES] += i32::from(common_mode) * i32::from(common_mode);

    // `abs` would bring in the overflow check of the crate that launches this, and with it lose the SIMD.
    let sizes = each(
        #[inline(always)]
        |strip| (shifts[strip] - common_mode).wrapping_abs(),
    );
    let residuals = each(
        #[inline(always)]
        |strip| if sizes[strip] > guide.windows[strip] { 0 } else { shifts[strip] - common_mode },
    );
    for strip in 0..APV_STRIPS {
        let residual = i32::from(residuals[strip]);
        sums[RESIDUALS + strip] += residual;
        sums[SQUARES + strip] += residual * residual;
        sums[PRODUCTS + strip] += residual * i32::from(common_mode);
    }
    let mut signals = above(l, &sizes, &guide.windows);
    while signals != 0 {
        sums[SIGNALS + signals.trailing_zeros() as usize] += 1;
        signals &= signals - 1;
    }
}

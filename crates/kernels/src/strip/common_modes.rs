//! The common modes that the FEDs subtracted, as columns. Only the zero-suppressed modes that are not lite send them.

use super::MAX_PAIRS;
use super::channel::Stream;
use super::digi::Spans;
use super::index::{Slot, slots_of};
use crate::collection::{Write, collection};
use crate::kernel::{In, Itemwise, Out, kernel};

collection! {
    pub struct StripCommonModes as ["SiStripCommonMode"] {
        /// CMSSW's id of the module
        det_id: u32 as "detId",
        /// From 0. APV `n` reads the strips from 128 × `n`
        apv: u8 as "apv",
        /// What the FED subtracted from the APV's strips, after their pedestals
        common_mode: u16 as "commonMode" in "ADC counts",
    }
}

kernel! {
    /// Counts the APVs that have a common mode. An item is a span.
    pub struct CountStripCommonModes<'a> {
        pub spans: Spans,
        pub slots: In<'a, Slot>,
        pub counts: Out<'a, u32>,
    }
}

impl Itemwise for CountStripCommonModes<'_> {
    #[inline(always)]
    fn item(&mut self, span: usize) {
        let slots = &self.slots[slots_of(self.spans, span)];
        self.counts[span] = 2 * slots.iter().filter(|slot| slot.has_common_modes()).count() as u32;
    }
}

kernel! {
    /// Writes them as columns. An item is a span.
    pub struct ListStripCommonModes<'a> {
        pub words: In<'a, u64>,
        pub spans: Spans,
        pub slots: In<'a, Slot>,
        pub det_ids: In<'a, u32>,
        /// Each span's first row.
        pub rows: In<'a, u32>,
        pub out: StripCommonModes<Write<'a>>,
    }
}

impl Itemwise for ListStripCommonModes<'_> {
    #[inline(always)]
    fn item(&mut self, span: usize) {
        let det_ids = &self.det_ids[self.spans.locate(span).1];
        let mut row = self.rows[span] as usize;
        for (number, slot) in self.slots[slots_of(self.spans, span)].iter().enumerate() {
            if !slot.has_common_modes() {
                continue;
            }
            for apv in 0..2 {
                self.out.det_id[row] = det_ids[number / MAX_PAIRS];
                self.out.apv[row] = (2 * (number % MAX_PAIRS) + apv) as u8;
                self.out.common_mode[row] =
                    Stream::new(&self.words, slot.is_swapped()).common_mode(slot.start(), apv);
                row += 1;
            }
        }
    }
}

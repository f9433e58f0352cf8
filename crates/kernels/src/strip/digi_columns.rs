//! Digis as the columns that users read.

use core::ops::Range;

use super::digi::{DigiView, Spans};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// Copies the number of each span's digis, for a prefix sum to turn into rows. An item is a span.
#[repr(C)]
pub struct CountStripDigis<'a> {
    /// [`DigiView::lens`].
    pub lens: In<'a, u32>,
    /// The copy.
    pub counts: Out<'a, u32>,
}

impl Kernel for CountStripDigis<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for span in items {
            self.counts[span] = self.lens[span];
        }
    }
}

/// Writes the digis as columns. An item is a span.
#[repr(C)]
pub struct ListStripDigis<'a> {
    /// The digis.
    pub digis: DigiView<'a>,
    /// The id of each module.
    pub det_ids: In<'a, u32>,
    /// The row of each span's first digi.
    pub rows: In<'a, u32>,
    /// The module of each digi.
    pub det_id: Out<'a, u32>,
    /// Its strip.
    pub strip: Out<'a, u16>,
    /// Its value.
    pub adc: Out<'a, u16>,
    /// Its [`Content`](super::mode::Content).
    pub content: Out<'a, u8>,
}

impl Kernel for ListStripDigis<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for span in items {
            let det_ids = &self.det_ids[self.digis.spans.locate(span).1];
            for (digi, row) in self.digis.of(span).iter().zip(self.rows[span] as usize..) {
                self.det_id[row] = det_ids[digi.module()];
                self.strip[row] = digi.strip() as u16;
                self.adc[row] = digi.adc() as u16;
                self.content[row] = digi.content() as u8;
            }
        }
    }
}

/// Picks, from the first row of each span, the first row of each event. An item is an event, or the batch's end.
#[repr(C)]
pub struct PickStripEventRows<'a> {
    /// What the spans are.
    pub spans: Spans,
    /// The first row of each span, and last the number of rows.
    pub span_rows: In<'a, u32>,
    /// The same for each event.
    pub event_rows: Out<'a, u32>,
}

impl Kernel for PickStripEventRows<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for event in items {
            self.event_rows[event] = self.span_rows[event * self.spans.per_event()];
        }
    }
}

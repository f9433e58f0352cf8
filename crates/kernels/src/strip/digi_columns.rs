//! Digis as the columns that users read.

use super::digi::DigiView;
use crate::collection::{Write, collection};
use crate::kernel::{In, Itemwise, Out, kernel};

collection! {
    pub struct StripDigis as ["SiStripDigi"] {
        /// CMSSW's id of the module
        det_id: u32 as "detId",
        /// From 0. In scope mode, 1024 × the APV pair + the sample's number
        strip: u16 as "strip",
        /// Up to 10 bits, before shot removal and gain
        adc: u16 as "adc" in "ADC counts",
        /// 0 zero-suppressed, 1 virgin raw, 2 processed raw, 3 scope, 4 hybrid
        content: u8 as "content",
    }
}

kernel! {
    /// Copies the number of each span's digis, for a prefix sum to turn into rows. An item is a span.
    pub struct CountStripDigis<'a> {
        /// [`DigiView::lens`].
        pub lens: In<'a, u32>,
        pub counts: Out<'a, u32>,
    }
}

impl Itemwise for CountStripDigis<'_> {
    #[inline(always)]
    fn item(&mut self, span: usize) {
        self.counts[span] = self.lens[span];
    }
}

kernel! {
    /// Writes the digis as columns. An item is a span.
    pub struct ListStripDigis<'a> {
        pub digis: DigiView<'a>,
        pub det_ids: In<'a, u32>,
        /// The row of each span's first digi.
        pub rows: In<'a, u32>,
        pub out: StripDigis<Write<'a>>,
    }
}

impl Itemwise for ListStripDigis<'_> {
    #[inline(always)]
    fn item(&mut self, span: usize) {
        let det_ids = &self.det_ids[self.digis.spans.locate(span).1];
        for (digi, row) in self.digis.of(span).iter().zip(self.rows[span] as usize..) {
            self.out.det_id[row] = det_ids[digi.module()];
            self.out.strip[row] = digi.strip() as u16;
            self.out.adc[row] = digi.adc() as u16;
            self.out.content[row] = digi.content() as u8;
        }
    }
}

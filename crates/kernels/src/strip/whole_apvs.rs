//! The two ways to the [`suppression`](super::suppression) of APVs that were sent whole: from their channels, and from
//! their digis. Both give the same digis. The first never writes the nine million that a virgin raw event has.

use core::ops::Range;

use super::APV_STRIPS;
use super::apv::{Set, read_pair};
use super::channel::Stream;
use super::digi::{Digi, Spans};
use super::fault::StripKind;
use super::mode::Content;
use super::suppression::{Suppression, Suppressor, truncate};
use super::unpack::{UnpackStripChannels, pair_address};
use crate::fault::Log;
use crate::kernel::{In, Kernel, Out, kernel};
use crate::lanes::Lanes;

kernel! {
    /// Unpacks, and suppresses the virgin and processed raw channels on the way. An item is a span, from `first_span` on.
    pub struct SuppressStripChannels<'a> {
        pub unpack: UnpackStripChannels<'a>,
        pub suppression: Suppression<'a>,
        pub first_span: u32,
    }
}

impl Kernel for SuppressStripChannels<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for item in items {
            let span = self.first_span as usize + item;
            let words = self.unpack.words.slice();
            let mut suppressor = Suppressor::new(&self.suppression, self.unpack.spans.locate(span).1);
            self.unpack.decode(
                span,
                #[inline(always)]
                |decoder, slots, log| {
                    for number in 0..slots.len() {
                        if let Some(later) = slots.get(number + AHEAD).filter(|later| later.has_whole_apvs())
                        {
                            later.prefetch(l, words);
                            suppressor.prefetch(l, number + AHEAD);
                        }
                        let slot = slots[number];
                        if !slot.has_whole_apvs() {
                            decoder.channels(&slots[number..=number], number, log);
                            continue;
                        }
                        decoder.begin_whole_pair(slot, number, log);
                        let stream = Stream::new(words, slot.is_swapped());
                        let pair = read_pair(l, stream, slot.content(), slot.packing(), slot.start());
                        for apv in 0..pair.len() {
                            let address = pair_address(number) + apv * APV_STRIPS;
                            let out = &mut decoder.room[decoder.len..];
                            decoder.len +=
                                suppressor.suppress(l, slot.content(), address, &pair[apv], Set::MAX, out);
                        }
                    }
                },
            );
            self.unpack.log.count(StripKind::Uncalibrated, suppressor.uncalibrated);
        }
    }
}

/// The channels by which the prefetching is ahead.
const AHEAD: usize = 4;

kernel! {
    /// Turns digis of any content but a scope's into zero-suppressed ones, in place. An item is a span, from `first_span` on.
    pub struct SuppressStripDigis<'a> {
        pub suppression: Suppression<'a>,
        pub spans: Spans,
        pub first_span: u32,
        pub starts: In<'a, u32>,
        pub digis: Out<'a, Digi>,
        /// The number of each span's digis.
        pub lens: Out<'a, u32>,
        pub log: Log<'a>,
    }
}

impl Kernel for SuppressStripDigis<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for item in items {
            let span = self.first_span as usize + item;
            let mut suppressor = Suppressor::new(&self.suppression, self.spans.locate(span).1);
            let start = self.starts[span] as usize;
            let digis = &mut self.digis[start..start + self.lens[span] as usize];
            let mut read = 0;
            let mut kept = 0;
            let mut hybrid_apvs = 0;
            while read < digis.len() {
                let first = digis[read];
                let content = first.content();
                let whole = whole_apv(&digis[read..]);
                if whole == 0 {
                    digis[kept] = match content {
                        Content::Hybrid => Digi::at(first.place(), truncate(first.adc() as i16)),
                        _ => first,
                    };
                    kept += 1;
                    read += 1;
                    continue;
                }
                let mut adcs = [0; APV_STRIPS];
                let mut sent = 0;
                for digi in &digis[read..read + whole] {
                    adcs[digi.strip() % APV_STRIPS] = digi.adc() as i16;
                    sent |= 1 << (digi.strip() % APV_STRIPS);
                }
                let address = first.place() as usize / APV_STRIPS * APV_STRIPS;
                kept += suppressor.suppress(l, content, address, &adcs, sent, &mut digis[kept..]);
                read += whole;
                hybrid_apvs += u32::from(content == Content::Hybrid);
            }
            self.lens[span] = kept as u32;
            self.log.count(StripKind::HybridApvs, hybrid_apvs);
            self.log.count(StripKind::Uncalibrated, suppressor.uncalibrated);
        }
    }
}

/// The number of digis of the first APV if it is to be suppressed, and otherwise 0.
///
/// A hybrid APV has its strips as (value + 1024) / 2, so they lie around 512. CMSSW tells it by having more than half of
/// its strips (`SiStripRawProcessingAlgorithms.cc`, cms-sw/cmssw 851bf68e2795), once it is told that the data are hybrid.
/// Here so many must also be above any 8-bit value, which the strips of an APV shot are not.
#[inline(always)]
fn whole_apv(digis: &[Digi]) -> usize {
    const HALF: usize = APV_STRIPS / 2;
    let first = digis[0];
    if digis.get(HALF).is_none_or(|later| later.apv() != first.apv()) {
        return 0;
    }
    let mut len = 0;
    let mut high = 0;
    while len < digis.len() && digis[len].apv() == first.apv() {
        high += usize::from(digis[len].adc() > u8::MAX.into());
        len += 1;
    }
    match first.content() {
        Content::VirginRaw | Content::ProcessedRaw => len,
        Content::Hybrid if high > HALF => len,
        _ => 0,
    }
}

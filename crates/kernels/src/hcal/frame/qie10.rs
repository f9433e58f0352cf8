//! QIE10 frames: a header, and two words for each sample.
//!
//! The layout is that of `DataFormats/HcalDigi/interface/QIE10DataFrame.h` (cms-sw/cmssw 085999176f0c).

use super::{ChannelHeader, Sample, flags, word};
use crate::bits::Field;

const ADC: Field = Field::new(0, 8);
const OK: Field = Field::new(12, 1);
const SOI: Field = Field::new(13, 1);

const LEADING_TDC: Field = Field::new(0, 6);
const TRAILING_TDC: Field = Field::new(6, 5);
const CAPID: Field = Field::new(12, 2);
const SECOND_WORD: Field = Field::new(14, 1);

#[derive(Clone, Copy, Debug)]
pub struct Qie10Frame<'a> {
    header: ChannelHeader,
    payload: &'a [[u16; 2]],
}

impl<'a> Qie10Frame<'a> {
    /// A view of a header and the sample words after it.
    #[inline(always)]
    pub fn new(words: &'a [u16]) -> Self {
        Self {
            header: ChannelHeader(word(words, 0)),
            payload: words.get(1..).unwrap_or_default().as_chunks().0,
        }
    }

    #[inline(always)]
    pub fn samples(self) -> usize {
        self.payload.len()
    }

    #[inline(always)]
    pub fn sample(self, i: usize) -> Sample {
        let [first, second] = self.payload.get(i).copied().unwrap_or_default();
        Sample {
            adc: ADC.get(first) as u8,
            capid: CAPID.get(second) as u8,
            tdc: LEADING_TDC.get(second) as u8,
            trailing_tdc: TRAILING_TDC.get(second) as u8,
            fine_grain: 0,
            marks: Sample::marks(SOI.is_set(first), false, !OK.is_set(first)),
        }
    }

    /// The first sample that is marked as the one of interest.
    #[inline(always)]
    pub fn soi(self) -> Option<usize> {
        self.payload.iter().position(|&[first, _]| SOI.is_set(first))
    }

    /// The [`flags`] that the words give. A sample without its OK bit counts as a capacitor error.
    #[inline(always)]
    pub fn flags(self) -> u16 {
        flags::when(self.header.qie10_mark_and_pass(), flags::MARK_AND_PASS)
            | flags::when(self.header.link_error(), flags::LINK_ERROR)
            | flags::when(self.payload.iter().any(|&[first, _]| !OK.is_set(first)), flags::CAPID_ERROR)
    }
}

#[inline(always)]
pub(super) fn write(samples: &[Sample], payload: &mut [u16]) {
    for (words, sample) in payload.as_chunks_mut().0.iter_mut().zip(samples) {
        let marks = OK.put((!sample.has(Sample::INVALID)).into()) | SOI.put(sample.has(Sample::SOI).into());
        let edges = LEADING_TDC.put(sample.tdc.into()) | TRAILING_TDC.put(sample.trailing_tdc.into());
        let second = SECOND_WORD.mask() | CAPID.put(sample.capid.into()) | edges;
        *words = [(ADC.put(sample.adc.into()) | marks) as u16, second as u16];
    }
}

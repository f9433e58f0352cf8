//! QIE11 frames: a header, and a word for each sample.

use super::{ChannelHeader, Sample, flags, flavor, word};
use crate::bits::Field;

const ADC: Field = Field::new(0, 8);
const HE_TDC: Field = Field::new(8, 6);
const HB_TDC: Field = Field::new(8, 2);
const HB_CAPID: Field = Field::new(10, 2);
const HB_LINK_ERROR: Field = Field::new(13, 1);
const SOI: Field = Field::new(14, 1);

/// A view of an HB or HE frame.
#[derive(Clone, Copy, Debug)]
pub struct Qie11Frame<'a> {
    header: ChannelHeader,
    payload: &'a [u16],
}

impl<'a> Qie11Frame<'a> {
    /// A view of a header and the sample words after it.
    #[inline(always)]
    pub fn new(words: &'a [u16]) -> Self {
        Self { header: ChannelHeader(word(words, 0)), payload: words.get(1..).unwrap_or_default() }
    }

    #[inline(always)]
    pub fn samples(self) -> usize {
        self.payload.len()
    }

    #[inline(always)]
    pub fn sample(self, i: usize) -> Sample {
        let word = word(self.payload, i);
        let (capid, tdc, error) = if self.header.flavor() == flavor::HB {
            (HB_CAPID.get(word) as u8, HB_TDC.get(word), HB_LINK_ERROR.is_set(word))
        } else {
            (self.header.first_capid().wrapping_add(i as u8) % 4, HE_TDC.get(word), self.header.link_error())
        };
        let marks = Sample::marks(SOI.is_set(word), error, false);
        Sample { adc: ADC.get(word) as u8, capid, tdc: tdc as u8, marks, ..Sample::default() }
    }

    /// The first sample that is marked as the one of interest.
    #[inline(always)]
    pub fn soi(self) -> Option<usize> {
        self.payload.iter().position(|&word| SOI.is_set(word))
    }

    /// Whether each sample has the capacitor after that of the one before. Only HB's samples have their own.
    #[inline(always)]
    pub fn rotates(self) -> bool {
        let first = HB_CAPID.get(word(self.payload, 0));
        let slips = |slips, (&word, turn): (&u16, u32)| slips | HB_CAPID.get(word).wrapping_sub(first + turn);
        self.header.flavor() != flavor::HB || self.payload.iter().zip(0..).fold(0, slips) % 4 == 0
    }

    /// Whether a sample has a link error of its own, as only HB's can.
    #[inline(always)]
    pub fn has_sample_error(self) -> bool {
        self.header.flavor() == flavor::HB
            && HB_LINK_ERROR.is_set(self.payload.iter().fold(0, |any, word| any | word))
    }

    /// The [`flags`] that the header gives.
    #[inline(always)]
    pub fn flags(self) -> u16 {
        flags::when(self.header.flavor() == flavor::HE_MARKED, flags::MARK_AND_PASS)
            | flags::when(self.header.link_error(), flags::LINK_ERROR)
            | flags::when(self.header.capid_error(), flags::CAPID_ERROR)
    }
}

#[inline(always)]
pub(super) fn write(header: ChannelHeader, samples: &[Sample], payload: &mut [u16]) {
    for (word, sample) in payload.iter_mut().zip(samples) {
        let rest = if header.flavor() == flavor::HB {
            let error = HB_LINK_ERROR.put(sample.has(Sample::ERROR).into());
            HB_TDC.put(sample.tdc.into()) | HB_CAPID.put(sample.capid.into()) | error
        } else {
            HE_TDC.put(sample.tdc.into())
        };
        *word = (ADC.put(sample.adc.into()) | SOI.put(sample.has(Sample::SOI).into()) | rest) as u16;
    }
}

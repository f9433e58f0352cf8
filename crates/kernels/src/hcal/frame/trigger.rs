//! Trigger primitives: a tower's compressed transverse energy and feature bits, for each bunch crossing.

use super::{Encoding, Sample, word};
use crate::bits::Field;
use crate::hcal::ElectronicsId;

const ENERGY: Field = Field::new(0, 8);

const UHTR_FINE_GRAIN: Field = Field::new(8, 6);
const UHTR_SOI: Field = Field::new(14, 1);

const HTR_FINE_GRAIN: Field = Field::new(8, 1);
const HTR_SOI: Field = Field::new(9, 1);
const HTR_SLB_CHANNEL: Field = Field::new(11, 2);
const HTR_SLB_SITE: Field = Field::new(13, 3);

#[derive(Clone, Copy, Debug)]
pub struct TriggerFrame<'a> {
    encoding: Encoding,
    words: &'a [u16],
}

impl<'a> TriggerFrame<'a> {
    #[inline(always)]
    pub fn new(encoding: Encoding, words: &'a [u16]) -> Self {
        Self { encoding, words }
    }

    /// The SLB site and channel that each word from an HTR carries.
    #[inline(always)]
    pub fn slb(word: u16) -> (u32, u32) {
        (HTR_SLB_SITE.get(word), HTR_SLB_CHANNEL.get(word))
    }

    #[inline(always)]
    pub fn samples(self) -> usize {
        self.encoding.samples(self.words.len())
    }

    #[inline(always)]
    pub fn sample(self, i: usize) -> Sample {
        let word = word(self.words, self.encoding.words(i));
        let (fine_grain, soi) = fields(self.encoding);
        let marks = Sample::marks(soi.is_set(word), false, false);
        Sample {
            adc: ENERGY.get(word) as u8,
            fine_grain: fine_grain.get(word) as u8,
            marks,
            ..Sample::default()
        }
    }

    /// The first sample that is marked as the one of interest.
    #[inline(always)]
    pub fn soi(self) -> Option<usize> {
        (0..self.samples()).find(|&i| self.sample(i).has(Sample::SOI))
    }

    /// The flags that the words give: none, since CMSSW checks no trigger primitive.
    #[inline(always)]
    pub(super) fn flags(self) -> u16 {
        0
    }
}

/// Where a sample keeps its feature bits and the mark of the sample of interest.
#[inline(always)]
fn fields(encoding: Encoding) -> (Field, Field) {
    if encoding == Encoding::TriggerHtr { (HTR_FINE_GRAIN, HTR_SOI) } else { (UHTR_FINE_GRAIN, UHTR_SOI) }
}

#[inline(always)]
pub(super) fn write(encoding: Encoding, readout: ElectronicsId, samples: &[Sample], payload: &mut [u16]) {
    let (fine_grain, soi) = fields(encoding);
    let channel = match encoding {
        Encoding::TriggerHtr => {
            HTR_SLB_SITE.put(readout.slb_site()) | HTR_SLB_CHANNEL.put(readout.fiber_channel())
        }
        _ => 0,
    };
    for (word, sample) in payload.iter_mut().zip(samples) {
        let marks = fine_grain.put(sample.fine_grain.into()) | soi.put(sample.has(Sample::SOI).into());
        *word = (ENERGY.put(sample.adc.into()) | marks | channel) as u16;
    }
}

//! QIE8 frames: what CMSSW keeps as `HBHEDataFrame`, `HFDataFrame` and `HODataFrame`.

use bytemuck::{Pod, Zeroable};

use super::{ChannelHeader, Encoding, Sample, flags, word};
use crate::bits::Field;
use crate::hcal::ElectronicsId;
use crate::hcal::qie::Scale;

const ADC: Field = Field::new(0, 7);
const CAPID: Field = Field::new(7, 2);
const VALID: Field = Field::new(9, 1);
const ERROR: Field = Field::new(10, 1);
const FIBER_CHANNEL: Field = Field::new(11, 2);
const FIBER: Field = Field::new(13, 3);
const FIBER_AND_CHANNEL: Field = Field::new(11, 5);

const PACKED_SECOND_ADC: Field = Field::new(8, 7);

const VERBOSE_CAPID: Field = Field::new(8, 2);
const VERBOSE_VALID: Field = Field::new(10, 1);
const VERBOSE_ERROR: Field = Field::new(11, 1);

/// One QIE8 sample with its channel, as CMSSW's `HcalQIESample` packs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Qie8Sample(pub u16);

impl Qie8Sample {
    /// The word of `sample` from a channel on `fiber`, which counts from 1.
    #[inline(always)]
    pub fn new(sample: Sample, fiber: u32, fiber_channel: u32) -> Self {
        let status =
            VALID.put((!sample.has(Sample::INVALID)).into()) | ERROR.put(sample.has(Sample::ERROR).into());
        let channel = FIBER.put(fiber.wrapping_sub(1)) | FIBER_CHANNEL.put(fiber_channel);
        Self((ADC.put(sample.adc.into()) | CAPID.put(sample.capid.into()) | status | channel) as u16)
    }

    /// The ADC code, capacitor and status.
    #[inline(always)]
    pub fn decode(self) -> Sample {
        let marks = Sample::marks(false, ERROR.is_set(self.0), !VALID.is_set(self.0));
        Sample { adc: ADC.get(self.0) as u8, capid: CAPID.get(self.0) as u8, marks, ..Sample::default() }
    }

    /// The charge in fC that an ideal QIE8 gives this code for.
    #[inline(always)]
    pub fn nominal_fc(self) -> f32 {
        Scale::SevenBit.bin(ADC.get(self.0) as u8).centre
    }

    /// The fibre, from 1 to 8.
    #[inline(always)]
    pub fn fiber(self) -> u32 {
        FIBER.get(self.0) + 1
    }

    #[inline(always)]
    pub fn fiber_channel(self) -> u32 {
        FIBER_CHANNEL.get(self.0)
    }

    /// All bits but the ADC code's.
    pub const STATUS: u16 = !(ADC.mask() as u16);

    /// The [status](Self::STATUS) of the sample that comes `later` in a sound frame.
    #[inline(always)]
    pub fn sound_status(self, later: u16) -> u16 {
        let capid = self.0.wrapping_add(later << CAPID.first()) & CAPID.mask() as u16;
        self.0 & FIBER_AND_CHANNEL.mask() as u16 | VALID.mask() as u16 | capid
    }

    /// Fibre and channel as one number, which all samples of a frame share.
    #[inline(always)]
    pub fn fiber_and_channel(self) -> u32 {
        FIBER_AND_CHANNEL.get(self.0)
    }
}

/// A view of a QIE8 frame in any of its three encodings.
#[derive(Clone, Copy, Debug)]
pub struct Qie8Frame<'a> {
    encoding: Encoding,
    words: &'a [u16],
    presamples: u8,
}

impl<'a> Qie8Frame<'a> {
    pub const MAX_SAMPLES: usize = 10;

    /// A view of `words`. The board gives `presamples`, the number of samples before the one of interest.
    #[inline(always)]
    pub fn new(encoding: Encoding, words: &'a [u16], presamples: u8) -> Self {
        Self { encoding, words, presamples }
    }

    #[inline(always)]
    pub fn samples(self) -> usize {
        self.encoding.samples(self.words.len())
    }

    #[inline(always)]
    pub fn sample(self, i: usize) -> Sample {
        let (adc, capid, error, invalid) = match self.encoding {
            Encoding::Qie8Packed => {
                let (header, pair) = (self.header(), word(self.words, 1 + i / 2));
                let adc = if i.is_multiple_of(2) { ADC.get(pair) } else { PACKED_SECOND_ADC.get(pair) };
                let turns = if header.capid_error() { 0 } else { i as u8 };
                (
                    adc as u8,
                    header.first_capid().wrapping_add(turns) % 4,
                    header.link_error(),
                    header.link_error(),
                )
            }
            Encoding::Qie8Verbose => {
                let word = word(self.words, 1 + i);
                let (error, valid) = (VERBOSE_ERROR.is_set(word), VERBOSE_VALID.is_set(word));
                (ADC.get(word) as u8, VERBOSE_CAPID.get(word) as u8, error, !valid)
            }
            _ => {
                let sample = Qie8Sample(word(self.words, i)).decode();
                (sample.adc, sample.capid, sample.has(Sample::ERROR), sample.has(Sample::INVALID))
            }
        };
        let marks = Sample::marks(i == usize::from(self.presamples), error, invalid);
        Sample { adc, capid, marks, ..Sample::default() }
    }

    /// Sample `i` as CMSSW stores it.
    #[inline(always)]
    pub fn packed(self, i: usize) -> Qie8Sample {
        if self.encoding == Encoding::Qie8Plain {
            return Qie8Sample(word(self.words, i));
        }
        let (fiber, channel) = self.header().fiber_and_channel(self.encoding);
        Qie8Sample::new(self.sample(i), fiber + 1, channel)
    }

    /// The sample of interest, unless the board puts it past the frame's end.
    #[inline(always)]
    pub fn soi(self) -> Option<usize> {
        Some(usize::from(self.presamples)).filter(|&soi| soi < self.samples())
    }

    /// The [`flags`] that the samples give. A sample that is not valid counts as a link error.
    #[inline(always)]
    pub fn flags(self) -> u16 {
        if self.encoding == Encoding::Qie8Packed {
            let header = self.header();
            return flags::when(header.link_error(), flags::LINK_ERROR)
                | flags::when(header.capid_error(), flags::CAPID_ERROR);
        }
        match self.encoding {
            Encoding::Qie8Verbose => Self { encoding: Encoding::Qie8Verbose, ..self }.flags_of_samples(),
            _ => Self { encoding: Encoding::Qie8Plain, ..self }.flags_of_samples(),
        }
    }

    /// Each call has its encoding as a constant, so that the loop has no branch.
    #[inline(always)]
    fn flags_of_samples(self) -> u16 {
        let (first, mut marks, mut turns) = (self.sample(0).capid, 0, 0);
        for i in 0..self.samples() {
            let sample = self.sample(i);
            marks |= sample.marks;
            turns |= sample.capid.wrapping_sub(first + i as u8) % 4;
        }
        flags::when(marks & (Sample::ERROR | Sample::INVALID) != 0, flags::LINK_ERROR)
            | flags::when(turns != 0, flags::CAPID_ERROR)
    }

    #[inline(always)]
    fn header(self) -> ChannelHeader {
        ChannelHeader(word(self.words, 0))
    }
}

#[inline(always)]
pub(super) fn write(encoding: Encoding, readout: ElectronicsId, samples: &[Sample], payload: &mut [u16]) {
    if encoding == Encoding::Qie8Packed {
        for (word, pair) in payload.iter_mut().zip(samples.chunks(2)) {
            let adc = |i: usize| pair.get(i).map_or(0, |sample| u32::from(sample.adc));
            *word = (ADC.put(adc(0)) | PACKED_SECOND_ADC.put(adc(1))) as u16;
        }
        return;
    }
    for (word, &sample) in payload.iter_mut().zip(samples) {
        *word = if encoding == Encoding::Qie8Plain {
            Qie8Sample::new(sample, readout.fiber(), readout.fiber_channel()).0
        } else {
            let valid = VERBOSE_VALID.put((!sample.has(Sample::INVALID)).into());
            let error = VERBOSE_ERROR.put(sample.has(Sample::ERROR).into());
            (ADC.put(sample.adc.into()) | VERBOSE_CAPID.put(sample.capid.into()) | valid | error) as u16
        };
    }
}

//! What the front end measures.
//!
//! The multi-gain preamplifier (MGPA) shapes a crystal's signal at gains 12, 6 and 1. Every 25 ns a 12-bit ADC
//! digitises all three, and sends the highest gain that is not saturated.
//!
//! Bit fields: CMSSW's `EcalMGPASample.h` (francescobrivio/BeamSpot 55ed5498ff47).

use bytemuck::{Pod, Zeroable};

use crate::bits::Field;

pub const SAMPLES: usize = 10;

const ADC: Field = Field::new(0, 12);
const GAIN: Field = Field::new(12, 2);

/// The gain of a sample. The values are CMSSW's gain ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Gain {
    /// Even gain 1 is saturated.
    Saturated = 0,
    /// Gain 12, for small signals.
    X12 = 1,
    X6 = 2,
    X1 = 3,
}

/// One sample, CMSSW's `EcalMGPASample`: the ADC count in bits 0 to 11, the gain id in bits 12 and 13.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Sample(pub u16);

impl Sample {
    pub const MAX_ADC: u16 = ADC.max() as u16;
    pub(crate) const GAIN_MASK: u16 = GAIN.mask() as u16;
    pub const MASK: u16 = (ADC.mask() | GAIN.mask()) as u16;

    /// A sample of `adc` counts, or of [`Self::MAX_ADC`] if that is less.
    #[inline(always)]
    pub fn new(adc: u16, gain: Gain) -> Self {
        Self((ADC.put(adc.min(Self::MAX_ADC).into()) | GAIN.put(gain as u32)) as u16)
    }

    #[inline(always)]
    pub fn adc(self) -> u16 {
        ADC.get(self.0) as u16
    }

    /// The gain as a number, 0 to 3.
    #[inline(always)]
    pub fn gain_id(self) -> u8 {
        GAIN.get(self.0) as u8
    }

    #[inline(always)]
    pub fn gain(self) -> Gain {
        match self.gain_id() {
            0 => Gain::Saturated,
            1 => Gain::X12,
            2 => Gain::X6,
            _ => Gain::X1,
        }
    }
}

/// The ten samples of one crystal in one event. A pulse from the triggered crossing peaks in sample 5.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(4))]
pub struct Frame(pub [Sample; SAMPLES]);

impl Frame {
    #[inline(always)]
    pub fn from_words(words: [u16; SAMPLES]) -> Self {
        bytemuck::cast(words)
    }

    #[inline(always)]
    pub fn words(self) -> [u16; SAMPLES] {
        bytemuck::cast(self)
    }

    /// Whether every sample has gain 12, as nearly all frames do.
    #[inline(always)]
    pub fn is_all_gain12(self) -> bool {
        const BOTH: u32 = 0x1_0001;
        const GAIN_12: u32 = BOTH * GAIN.put(Gain::X12 as u32) as u32;
        let [a, b, c, d, e]: [u32; SAMPLES / 2] = bytemuck::cast(self);
        ((a ^ GAIN_12) | (b ^ GAIN_12) | (c ^ GAIN_12) | (d ^ GAIN_12) | (e ^ GAIN_12))
            & (BOTH * GAIN.mask() as u32)
            == 0
    }

    /// Whether every sample has the same gain, and none is saturated.
    #[inline(always)]
    pub fn has_one_gain(self) -> bool {
        let gains = self.gain_ids();
        gains.is_power_of_two() && gains != 1 << Gain::Saturated as u8
    }

    /// Whether no sample has gain 12. A sound frame starts with it, however large the triggered pulse.
    #[inline(always)]
    pub fn is_stuck_in_low_gain(self) -> bool {
        self.gain_ids() & 1 << Gain::X12 as u8 == 0
    }

    /// Bit `i` is set if some sample has gain id `i`.
    #[inline(always)]
    fn gain_ids(self) -> u32 {
        let mut ids = 0;
        for i in 0..SAMPLES {
            ids |= 1 << self.0[i].gain_id();
        }
        ids
    }
}

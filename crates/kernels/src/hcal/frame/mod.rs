//! Data frames: the 25 ns samples of one channel in one event, read in place from the words that the boards sent.
//!
//! A charge integrator (QIE) has four capacitors that take turns, so each sample carries a capacitor id (`capid`) beside
//! its ADC code. QIE8 has a 7-bit code. QIE10 (HF since 2017) and QIE11 (HE since 2018, HB in Run 3) have 8 bits, a TDC
//! code for the time of the pulse's edge, and a mark on the sample of interest, the one of the triggered crossing.

mod header;
mod qie10;
mod qie11;
mod qie8;
mod trigger;

use bytemuck::{Pod, Zeroable};

pub use header::{ChannelHeader, flavor};
pub use qie8::{Qie8Frame, Qie8Sample};
pub use qie10::Qie10Frame;
pub use qie11::Qie11Frame;
pub use trigger::TriggerFrame;

pub mod flags {
    /// Zero suppression would have dropped the channel.
    pub const MARK_AND_PASS: u16 = 1;
    /// The board read out every channel in this event.
    pub const UNSUPPRESSED: u16 = 2;
    pub const LINK_ERROR: u16 = 4;
    /// The capacitor ids did not rotate.
    pub const CAPID_ERROR: u16 = 8;
    /// The board had a wrong CRC, or was out of step with its crate.
    pub const DOUBTFUL_BOARD: u16 = 16;

    #[inline(always)]
    pub(super) fn when(condition: bool, flag: u16) -> u16 {
        if condition { flag } else { 0 }
    }
}

/// How a frame's words hold its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Encoding {
    /// QIE11 with a 6-bit TDC, as in HE: flavors 0 and 1.
    Qie11He,
    /// QIE11 with a 2-bit TDC and a capacitor id in each sample, as in HB: flavor 3.
    Qie11Hb,
    /// QIE10, two words a sample: flavor 2.
    Qie10,
    /// QIE8, two ADC codes a word: flavor 5.
    Qie8Packed,
    /// QIE8, a word a sample with its own status: flavor 6 from an HTR, flavor 7 from a uHTR.
    Qie8Verbose,
    /// QIE8 from an HTR until 2011: a [`Qie8Sample`] a word, and no header.
    Qie8Plain,
    /// Trigger primitives from a uHTR: flavor 4.
    TriggerUhtr,
    /// Trigger primitives from an HTR, which have no header.
    TriggerHtr,
}

impl Encoding {
    /// The encoding with the number in the low three bits of `code`.
    #[inline(always)]
    pub const fn from_code(code: u8) -> Self {
        match code % 8 {
            0 => Self::Qie11He,
            1 => Self::Qie11Hb,
            2 => Self::Qie10,
            3 => Self::Qie8Packed,
            4 => Self::Qie8Verbose,
            5 => Self::Qie8Plain,
            6 => Self::TriggerUhtr,
            _ => Self::TriggerHtr,
        }
    }

    /// The encoding of a frame that starts with `header`, if its flavor has samples.
    #[inline(always)]
    pub fn of(header: ChannelHeader) -> Option<Self> {
        match header.flavor() {
            flavor::HE | flavor::HE_MARKED => Some(Self::Qie11He),
            flavor::HF => Some(Self::Qie10),
            flavor::HB => Some(Self::Qie11Hb),
            flavor::TRIGGER => Some(Self::TriggerUhtr),
            flavor::QIE8 => Some(Self::Qie8Packed),
            flavor::QIE8_VERBOSE => Some(Self::Qie8Verbose),
            _ => header.holds_technical_qie8().then_some(Self::Qie8Verbose),
        }
    }

    /// The words of a frame of `samples` samples, with its header.
    #[inline(always)]
    pub const fn words(self, samples: usize) -> usize {
        match self {
            Self::Qie10 => 1 + 2 * samples,
            Self::Qie8Packed => 1 + samples.div_ceil(2),
            Self::Qie8Plain | Self::TriggerHtr => samples,
            _ => 1 + samples,
        }
    }

    /// The samples in a frame of `words` words. QIE8 and trigger frames keep their first 10, as in CMSSW.
    #[inline(always)]
    pub fn samples(self, words: usize) -> usize {
        let payload = words.saturating_sub(1);
        match self {
            Self::Qie11He | Self::Qie11Hb => payload,
            Self::Qie10 => payload / 2,
            Self::Qie8Packed => (2 * payload).min(Qie8Frame::MAX_SAMPLES),
            Self::Qie8Verbose | Self::TriggerUhtr => payload.min(Qie8Frame::MAX_SAMPLES),
            Self::Qie8Plain | Self::TriggerHtr => words.min(Qie8Frame::MAX_SAMPLES),
        }
    }

    /// The chip, as `hcal.qie_types` numbers it: 1 for QIE10, 2 for QIE11, and otherwise 0.
    #[inline(always)]
    pub const fn qie_type(self) -> u8 {
        match self {
            Self::Qie10 => 1,
            Self::Qie11He | Self::Qie11Hb => 2,
            _ => 0,
        }
    }

    #[inline(always)]
    pub const fn is_trigger(self) -> bool {
        matches!(self, Self::TriggerUhtr | Self::TriggerHtr)
    }
}

/// One sample of any frame. What its encoding lacks is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Sample {
    /// The ADC code, or the compressed transverse energy of a trigger primitive.
    pub adc: u8,
    /// The capacitor, from 0 to 3.
    pub capid: u8,
    /// The TDC code of the leading edge.
    pub tdc: u8,
    pub trailing_tdc: u8,
    /// The feature bits of a trigger primitive.
    pub fine_grain: u8,
    /// A set of [`Self::SOI`], [`Self::ERROR`] and [`Self::INVALID`].
    pub marks: u8,
}

impl Sample {
    /// The sample of interest.
    pub const SOI: u8 = 1;
    pub const ERROR: u8 = 2;
    /// The data-valid bit of QIE8, or the OK bit of QIE10, is clear.
    pub const INVALID: u8 = 4;

    #[inline(always)]
    pub fn marks(soi: bool, error: bool, invalid: bool) -> u8 {
        (u8::from(soi) * Self::SOI) | (u8::from(error) * Self::ERROR) | (u8::from(invalid) * Self::INVALID)
    }

    #[inline(always)]
    pub const fn has(self, marks: u8) -> bool {
        self.marks & marks != 0
    }

    /// The time of the leading edge within the sample in ns, or one of CMSSW's codes, which are -100 and below.
    #[inline(always)]
    pub fn tdc_time(self) -> f32 {
        match self.tdc {
            0..=49 => 0.5 * f32::from(self.tdc),
            50..=57 => -130.0, // not used by the chip
            58 => -105.0,      // its "invalid code"
            59..=61 => -115.0, // a delay loop is not locked
            62 => -110.0,      // above threshold from the start
            _ => -100.0,       // never above threshold
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Frame<'a> {
    /// HO, and HB, HE and HF before their upgrades.
    Qie8(Qie8Frame<'a>),
    /// HF.
    Qie10(Qie10Frame<'a>),
    /// HB and HE.
    Qie11(Qie11Frame<'a>),
    Trigger(TriggerFrame<'a>),
}

/// Evaluates `$body` with `$frame` bound to whichever view `$any` holds.
macro_rules! each {
    ($any:expr, $frame:ident => $body:expr) => {
        match $any {
            Frame::Qie8($frame) => $body,
            Frame::Qie10($frame) => $body,
            Frame::Qie11($frame) => $body,
            Frame::Trigger($frame) => $body,
        }
    };
}

impl<'a> Frame<'a> {
    /// A view of `words`. `presamples` is the board's count of samples before the one of interest, which QIE8 needs.
    #[inline(always)]
    pub fn new(encoding: Encoding, words: &'a [u16], presamples: u8) -> Self {
        match encoding {
            Encoding::Qie11He | Encoding::Qie11Hb => Self::Qie11(Qie11Frame::new(words)),
            Encoding::Qie10 => Self::Qie10(Qie10Frame::new(words)),
            Encoding::Qie8Packed | Encoding::Qie8Verbose | Encoding::Qie8Plain => {
                Self::Qie8(Qie8Frame::new(encoding, words, presamples))
            }
            Encoding::TriggerUhtr | Encoding::TriggerHtr => Self::Trigger(TriggerFrame::new(encoding, words)),
        }
    }

    #[inline(always)]
    pub fn samples(self) -> usize {
        each!(self, frame => frame.samples())
    }

    /// Sample `i`. Past the last one, it is read from words of 0.
    #[inline(always)]
    pub fn sample(self, i: usize) -> Sample {
        each!(self, frame => frame.sample(i))
    }

    /// The index of the sample of interest, if the frame has one.
    #[inline(always)]
    pub fn soi(self) -> Option<usize> {
        each!(self, frame => frame.soi())
    }

    /// The [`flags`] that the words themselves give. Those that a board's trailer gives are in the digi.
    #[inline(always)]
    pub fn flags(self) -> u16 {
        each!(self, frame => frame.flags())
    }
}

/// Writes the frame of `samples` from the channel `readout` to the first [`Encoding::words`] of `words`.
/// Of `flags` and of each sample, it keeps what the encoding has room for.
#[inline(always)]
pub fn write(
    encoding: Encoding,
    readout: super::ElectronicsId,
    flags: u16,
    samples: &[Sample],
    words: &mut [u16],
) {
    let first_capid = samples.first().map_or(0, |sample| sample.capid);
    let header = ChannelHeader::new(encoding, readout, flags, first_capid);
    let payload = match (encoding.words(0), words) {
        (1, [first, payload @ ..]) => {
            *first = header.0;
            payload
        }
        (_, words) => words,
    };
    match encoding {
        Encoding::Qie11He | Encoding::Qie11Hb => qie11::write(header, samples, payload),
        Encoding::Qie10 => qie10::write(samples, payload),
        Encoding::Qie8Packed | Encoding::Qie8Verbose | Encoding::Qie8Plain => {
            qie8::write(encoding, readout, samples, payload);
        }
        Encoding::TriggerUhtr | Encoding::TriggerHtr => trigger::write(encoding, readout, samples, payload),
    }
}

/// Word `i`, or 0 past the end.
#[inline(always)]
fn word(words: &[u16], i: usize) -> u16 {
    words.get(i).copied().unwrap_or(0)
}

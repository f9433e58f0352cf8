//! What every HCAL hit has.

use bytemuck::{Pod, Zeroable};

use super::frame;

/// The bits of a hit's `flags`, which are CMSSW's: `DataFormats/METReco/interface/HcalPhase1FlagLabels.h` (cms-sw/cmssw
/// 010114b0a39b), and for QIE8 `HcalCaloFlagLabels.h` beside it.
pub mod flags {
    /// HF: the hit failed one of the three noise tests (`HFLongShort`).
    pub const LONG_SHORT: u32 = 1 << 0;
    /// HF: the towers around it have too little energy (`HFS8S1Ratio`).
    pub const S8S1: u32 = 1 << 3;
    /// HF: the other fibres of its tower have too little energy (`HFPET`).
    pub const PET: u32 = 1 << 4;
    /// HF: the charges of the two anodes differ too much (`HFSignalAsymmetry`).
    pub const ASYMMETRY: u32 = 1 << 5;
    /// HO, and HF with QIE8: a sample has the highest ADC count (`ADCSaturationBit`).
    pub const ADC_SATURATION: u32 = 1 << 19;
    /// HF: the time is from the TDC (`TimingFromTDC`).
    pub const TIME_FROM_TDC: u32 = 1 << 20;
    /// QIE11: all samples have one high ADC code (`HBHERun3StuckADC`).
    pub const STUCK_ADC: u32 = 1 << 21;
    /// QIE11: the last four ADC codes are the first four (`HBHERun3repeatedADCblock`).
    pub const REPEATED_ADC_BLOCK: u32 = 1 << 22;
    /// QIE11: the sample of interest has another capacitor than its bunch crossing should (`HBHERun3BadCapId`).
    pub const BAD_CAPID: u32 = 1 << 23;
    /// QIE11: that capacitor is right, but the others do not take turns (`HBHERun3NonrotatingCapId`).
    pub const NON_ROTATING_CAPID: u32 = 1 << 24;
    /// HB and HE: the fit had pulses out of time too (`HBHEPulseFitBit`).
    pub const PULSE_FIT: u32 = 1 << 29;
}

/// The bits of a hit's `quality`: what hitforge knows about a hit, and CMSSW's flags have no place for.
pub mod quality {
    /// HB and HE: there was too little charge for a fit.
    pub const NOT_FITTED: u32 = 1 << 0;
    /// HB and HE: the fit stopped at its limit of passes, or swung between two results.
    pub const NOT_CONVERGED: u32 = 1 << 1;
    /// A sample that was used has the highest ADC count, so the energy may be too low.
    pub const SATURATED: u32 = 1 << 2;
    /// A value that was not finite was replaced by 0.
    pub const VALUE_REPLACED: u32 = 1 << 3;
    pub const LINK_ERROR: u32 = 1 << 4;
    /// The frame's capacitors did not take turns, or are out of phase with the bunch crossing.
    pub const CAPID_ERROR: u32 = 1 << 5;
    /// The frame lacks samples that were to be used, or in HB and HE the sample of interest is out of place.
    pub const UNUSUAL_WINDOW: u32 = 1 << 6;
    /// HB and HE: the frame's ADC codes are stuck, or repeat themselves.
    pub const STUCK_ADC: u32 = 1 << 7;
    /// HB and HE: the cross-correlation time is the first or the last that is tried.
    pub const TIME_AT_LIMIT: u32 = 1 << 8;
    /// The frame's board had a wrong CRC, or was out of step with its crate.
    pub const DOUBTFUL_BOARD: u32 = 1 << 9;
}

/// CMSSW's value for a time or χ² that was not computed.
pub const NO_VALUE: f32 = -9999.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Hit {
    /// In GeV.
    pub energy: f32,
    /// In ns. Values of -100 and below are codes.
    pub time: f32,
    pub flags: u32,
    pub quality: u32,
}

impl Hit {
    /// A hit with no energy and no time yet, from a frame with the given [`frame::flags`].
    #[inline(always)]
    pub fn new(frame_flags: u16, saturated: bool) -> Self {
        let bit = |flag: u16, bit: u32| if frame_flags & flag != 0 { bit } else { 0 };
        let quality = bit(frame::flags::LINK_ERROR, quality::LINK_ERROR)
            | bit(frame::flags::CAPID_ERROR, quality::CAPID_ERROR)
            | bit(frame::flags::DOUBTFUL_BOARD, quality::DOUBTFUL_BOARD)
            | if saturated { quality::SATURATED } else { 0 };
        Self { energy: 0.0, time: NO_VALUE, flags: 0, quality }
    }

    /// `value` if it is finite. Otherwise 0, and the hit is marked. Every result goes through this.
    #[inline(always)]
    pub fn finite(&mut self, value: f32) -> f32 {
        if value.is_finite() {
            return value;
        }
        self.quality |= quality::VALUE_REPLACED;
        0.0
    }
}

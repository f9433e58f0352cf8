//! HB and HE: signs that a QIE11 or its link is in a bad state although the board has set no error bit. Such a frame
//! gives a fake hit, often a large one.
//!
//! The tests and their limit are those of CMSSW's `HBHERun3Flags` (`RecoLocalCalo/HcalRecAlgos`, cms-sw/cmssw
//! 0b96b380112c and 010114b0a39b).

use super::frame::Qie11Frame;
use super::hit::{Hit, flags, quality};

/// The ADC code from which samples that are alike cannot be mere pedestal.
const LEAST_SUSPECT_ADC: u8 = 30;
/// The samples of a frame that can be a block sent twice.
const REPEATED_SAMPLES: usize = 8;
/// The capacitor of the sample of interest is this far ahead of the bunch crossing's number, modulo 4.
pub const CAPID_PHASE: u16 = 1;

/// Marks the hit of a frame that fails a test, and tells whether it did. It gets `quality` bits in any case, and CMSSW's
/// flags too if there is a `bunch_crossing`, of which 0 stands for one that is not known.
#[inline(always)]
pub(super) fn mark(hit: &mut Hit, frame: Qie11Frame, soi: usize, bunch_crossing: Option<u16>) -> bool {
    let phase = |crossing| u16::from(frame.sample(soi).capid).wrapping_sub(crossing) % 4;
    let capacitors = if bunch_crossing.is_some_and(|crossing| crossing != 0 && phase(crossing) != CAPID_PHASE)
    {
        flags::BAD_CAPID
    } else if !frame.rotates() {
        flags::NON_ROTATING_CAPID
    } else {
        0
    };
    let codes = stuck_codes(frame, soi);
    let bit = |is_set: bool, bit: u32| if is_set { bit } else { 0 };
    let found = bit(capacitors != 0, quality::CAPID_ERROR)
        | bit(codes != 0, quality::STUCK_ADC)
        | bit(frame.has_sample_error(), quality::LINK_ERROR);
    hit.quality |= found;
    hit.flags |= bit(bunch_crossing.is_some(), capacitors | codes);
    found != 0
}

/// The flag of a frame whose ADC codes are all the same, or whose second half is a copy of the first.
#[inline(always)]
fn stuck_codes(frame: Qie11Frame, soi: usize) -> u32 {
    let samples = frame.samples();
    let adc = |i: usize| frame.sample(i).adc;
    let has_period = |period: usize| (period..samples).all(|i| adc(i) == adc(i - period));
    if adc(0) >= LEAST_SUSPECT_ADC && samples > 1 && has_period(1) {
        flags::STUCK_ADC
    } else if samples == REPEATED_SAMPLES && has_period(REPEATED_SAMPLES / 2) && adc(soi) > LEAST_SUSPECT_ADC
    {
        flags::REPEATED_ADC_BLOCK
    } else {
        0
    }
}

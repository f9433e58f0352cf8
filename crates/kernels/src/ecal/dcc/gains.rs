//! The sequences of gains that the front end can send.

use crate::ecal::fault::EcalKind;
use crate::ecal::{Frame, Gain, SAMPLES};

/// The front end holds a lower gain for this many samples before it may return to a higher one.
const GAIN_HOLD: usize = 5;

/// What is wrong with the gains of a frame, if anything.
///
/// Gain id 0 is saturation if it starts in sample 3 or later and keeps one value for five samples, or to the end.
/// Without it, the gain may rise again only in the barrel, and only after five samples.
#[inline(always)]
pub(super) fn gain_fault(frame: Frame, in_barrel: bool) -> Option<EcalKind> {
    // One pass with constant indices keeps the frame in a GPU's registers.
    let (mut first_zero, mut plateau, mut flat) = (SAMPLES, frame.0[0], true);
    let (mut held, mut too_soon) = (0, false);
    let mut previous = frame.0[0].gain_id();
    for i in 0..SAMPLES {
        let sample = frame.0[i];
        if sample.gain() == Gain::Saturated && first_zero == SAMPLES {
            (first_zero, plateau) = (i, sample);
        }
        flat &= sample == plateau || !(first_zero..first_zero + GAIN_HOLD).contains(&i);
        too_soon |= sample.gain_id() < previous && (held < GAIN_HOLD || !in_barrel);
        held = if sample.gain_id() == previous { held + 1 } else { 1 };
        previous = sample.gain_id();
    }
    if first_zero < SAMPLES {
        (first_zero < 3 || !flat).then_some(EcalKind::GainZero)
    } else {
        too_soon.then_some(EcalKind::GainSwitch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecal::Sample;

    fn fault(gain_ids: [u16; SAMPLES], in_barrel: bool) -> Option<EcalKind> {
        gain_fault(Frame(gain_ids.map(|id| Sample(id << 12 | 900))), in_barrel)
    }

    #[test]
    fn saturation_is_a_late_plateau() {
        assert_eq!(fault([1, 1, 1, 0, 0, 0, 0, 0, 3, 1], false), None);
        assert_eq!(fault([1, 1, 1, 1, 1, 1, 1, 3, 0, 0], true), None);
        assert_eq!(fault([1, 1, 0, 0, 0, 0, 0, 0, 0, 0], true), Some(EcalKind::GainZero));
        assert_eq!(fault([1, 1, 1, 0, 0, 0, 0, 3, 3, 3], true), Some(EcalKind::GainZero));
        let uneven = Frame::from_words([0x1100, 0x1100, 0x1100, 0x1100, 0x3100, 7, 7, 7, 7, 8]);
        assert_eq!(gain_fault(uneven, true), Some(EcalKind::GainZero));
    }

    #[test]
    fn only_the_barrel_may_return_to_a_higher_gain() {
        assert_eq!(fault([1, 1, 1, 1, 2, 3, 3, 3, 3, 3], false), None);
        assert_eq!(fault([1, 1, 1, 1, 2, 2, 2, 2, 2, 1], true), None);
        assert_eq!(fault([1, 1, 1, 1, 2, 2, 2, 2, 2, 1], false), Some(EcalKind::GainSwitch));
        assert_eq!(fault([1, 1, 1, 1, 2, 2, 2, 2, 1, 1], true), Some(EcalKind::GainSwitch));
    }
}

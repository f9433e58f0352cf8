//! Method 0, the simple estimate for HB and HE: add a few samples from the sample of interest on.
//!
//! It knows nothing of pile-up, and can be negative. Its time is the centre of gravity of the largest of those samples
//! and the next, less the time slew.
//!
//! Source: `RecoLocalCalo/HcalRecAlgos/src/SimpleHBHEPhase1Algo.cc` (cms-sw/cmssw 608815366168).

use super::SAMPLE_NS;
use super::charge::{Charges, SAMPLES, WindowLanes};
use super::hit::NO_VALUE;
use super::slew::Slew;
use crate::lanes::{Bits, Float, Lanes, Mask};
use crate::unroll;

pub(super) struct Method0<L: Lanes> {
    /// In fC.
    pub charge: L::F,
    /// In GeV, without the containment correction.
    pub energy: L::F,
    /// In ns from the start of the sample of interest, or from that of the window if all of it is added.
    pub time: L::F,
    pub total_charge: L::F,
    /// The energy in the sample of interest, at the gain of the first sample.
    pub in_time_energy: L::F,
}

impl<L: Lanes> Method0<L> {
    /// Adds `count` samples, which begin `shift` after the one of interest.
    #[inline(always)]
    pub fn new(l: L, own: &Charges<L>, shift: f32, count: L::F) -> Self {
        let &Charges { window: WindowLanes { ref charges, soi, .. }, ref gains, length } = own;
        let soi = soi.to_float();
        let zero = l.splat(0.0);
        let first = (soi + shift).at_least(zero);

        let mut sums =
            Self { charge: zero, energy: zero, time: zero, total_charge: zero, in_time_energy: zero };
        let mut peak = l.splat(-1.0);
        let mut largest = l.splat(f32::MIN);
        let mut next = zero;
        unroll!(K in 0..SAMPLES => {
            let index = l.splat(K as f32);
            let energy = charges[K] * gains[K];
            let is_added = index.ge(first) & index.lt(first + count);
            sums.charge += is_added.select(charges[K], zero);
            sums.energy += is_added.select(energy, zero);
            sums.total_charge += charges[K];
            sums.in_time_energy = index.equals(soi).select(charges[K] * gains[0], sums.in_time_energy);
            if K + 1 < SAMPLES {
                let is_peak = is_added & (index + 1.0).lt(length) & energy.gt(largest);
                peak = is_peak.select(index, peak);
                largest = is_peak.select(energy, largest);
                next = is_peak.select(charges[K + 1] * gains[K + 1], next);
            }
        });

        let within = largest.at_most(next).gt(zero).select(next / (largest + next), zero);
        let time = (peak - count.lt(length).select(soi, zero) + within) * SAMPLE_NS
            - Slew::MEDIUM.delay(sums.charge);
        sums.time = (peak.ge(zero) & length.gt(l.splat(2.0))).select(time, l.splat(NO_VALUE));
        sums
    }
}

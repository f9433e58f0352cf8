//! The windows of a group of channels.

use crate::hcal::charge::{SAMPLES, Window};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::linalg::Symmetric;

/// A [`Window`] in each lane.
pub(super) struct Windows<L: Lanes> {
    pub charges: [L::F; SAMPLES],
    variances: [L::F; SAMPLES],
    couplings: [L::F; SAMPLES],
    pub gain: L::F,
    pub soi: L::U,
    pub pulse: L::U,
}

impl<L: Lanes> Windows<L> {
    #[inline(always)]
    pub fn load(l: L, windows: &[Window], digis: &[usize; MAX_WIDTH]) -> Self {
        let [arrays @ .., gain, soi, pulse, _]: [L::F; 3 * SAMPLES + 4] = l.transpose_records(
            #[inline(always)]
            |lane| &windows[digis[lane]],
        );
        let arrays = arrays.as_chunks().0;
        let (soi, pulse) = (soi.to_bits(), pulse.to_bits());
        Self { charges: arrays[0], variances: arrays[1], couplings: arrays[2], gain, soi, pulse }
    }

    /// Of a value for each sample, that of the sample of interest.
    #[inline(always)]
    pub fn in_time(&self, values: &[L::F; SAMPLES]) -> L::F {
        let mut found = values[0];
        for k in 1..SAMPLES {
            found = self.soi.equals(self.soi.like(k as u32)).select(values[k], found);
        }
        found
    }

    /// The covariance of the charges from noise and photon statistics.
    #[inline(always)]
    pub fn noise(&self) -> Symmetric<L::F, SAMPLES> {
        let common = self.couplings[0];
        let mut covariance = [[common; SAMPLES]; SAMPLES];
        for i in 0..SAMPLES {
            covariance[i][i] += self.variances[i];
        }
        for i in 1..SAMPLES {
            covariance[i][i - 1] += self.couplings[i];
        }
        covariance
    }
}

//! The energy correction of the cells at iphi 6 and 32 on the negative side of HB.
//!
//! A defect in a light filter made their response depend on the energy, in real data until the end of Run 1 at iphi 6 and
//! of Run 2 at iphi 32 (cms-sw/cmssw #26177). A logistic curve makes up for it, with the numbers of `eCorr` in
//! `RecoLocalCalo/HcalRecAlgos/src/HcalSimpleRecAlgo.cc` (55ed5498ff47).

use super::{HcalId, Subdetector};
use crate::kernel::argument;
use crate::lanes::Float;
use crate::math::exp;

/// Above this energy in GeV the factor is that for high energies.
const HIGH_ENERGY: f32 = 100.0;

/// The factors at low and at high energy, from ieta -1 on.
#[rustfmt::skip]
static IPHI_6: [(f32, f32); 15] = [
    (0.635, 0.875), (0.623, 0.937), (0.670, 0.942), (0.633, 0.900), (0.644, 0.922), (0.648, 0.925), (0.600, 0.901),
    (0.570, 0.850), (0.595, 0.852), (0.554, 0.818), (0.505, 0.731), (0.513, 0.717), (0.515, 0.782), (0.561, 0.853),
    (0.579, 0.778),
];
static IPHI_32: [(f32, f32); 7] = [
    (0.741, 0.973),
    (0.721, 0.925),
    (0.730, 0.900),
    (0.698, 0.897),
    (0.708, 0.950),
    (0.751, 0.935),
    (0.861, 1.0),
];

argument! {
    /// Which of the two rows of cells are corrected.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Damage {
        pub iphi_6: bool,
        pub iphi_32: bool,
    }
}

impl Damage {
    /// The corrected energy of a cell, in GeV.
    #[inline(always)]
    pub fn correct(self, cell: HcalId, energy: f32) -> f32 {
        // The curve's steepness per GeV, and its middle in GeV at ieta 0 and per unit of ieta.
        let (factors, steepness, middle, drift): (&[_], f32, f32, f32) = match cell.iphi() {
            6 if self.iphi_6 => (&IPHI_6, 0.1956, 15.96, 0.3075),
            32 if self.iphi_32 => (&IPHI_32, 0.2272, 17.14, 0.7147),
            _ => return energy,
        };
        match factors.get((-1 - cell.ieta()) as usize).filter(|_| cell.subdetector() == Subdetector::Hb) {
            None => energy,
            Some(&(_, high)) if energy > HIGH_ENERGY => energy * high,
            Some(&(low, high)) => {
                let beyond_middle = energy.at_least(0.0) - (middle + drift * cell.ieta() as f32);
                energy * (low + (high - low) / (1.0 + exp(-beyond_middle * steepness)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_damaged_cells_change() {
        let damage = Damage { iphi_6: false, iphi_32: true };
        let changed = HcalId::all().filter(|&cell| cell.depth() == 1 && damage.correct(cell, 20.0) != 20.0);
        assert!(changed.map(|cell| (cell.ieta(), cell.iphi())).eq((1..=7).map(|ring| (-ring, 32))));

        let cell = HcalId::new(Subdetector::Hb, -2, 32, 1).unwrap();
        let middle = 17.14 - 2.0 * 0.7147;
        assert!((damage.correct(cell, middle) / middle - (0.721 + 0.925) / 2.0).abs() < 1e-6);
        assert_eq!(damage.correct(cell, 200.0), 200.0 * 0.925);
    }
}

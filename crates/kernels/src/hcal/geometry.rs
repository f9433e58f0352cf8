//! The width of each tower, and its nominal direction from the centre of CMS. All depths of a tower share it.
//!
//! The edges are `etaTable` of `Geometry/HcalCommonData/data/Run2/hcalSimNumbering17.xml`, and for HF `theHFEtaBounds` of
//! `Geometry/HcalTowerAlgo/src/HcalHardcodeGeometryData.h` (cms-sw/cmssw 55ed5498ff47).

use super::{HcalId, Subdetector};

/// Up to ring 20, the width of a ring in pseudorapidity.
const RING_WIDTH: f32 = 0.087;
/// The ends of rings 20 to 29 of HE. In its deep layers, ring 28 also covers ring 29.
const ENDCAP_EDGES: [f32; 10] = [1.74, 1.83, 1.93, 2.043, 2.172, 2.322, 2.5, 2.65, 2.868, 3.0];
/// The start of ring 29 of HF, and the ends of rings 29 to 41.
const FORWARD_EDGES: [f32; 14] =
    [2.853, 2.964, 3.139, 3.314, 3.489, 3.664, 3.839, 4.013, 4.191, 4.363, 4.538, 4.716, 4.889, 5.191];
const SECTOR_DEGREES: i32 = 5;

impl HcalId {
    /// The 5° sectors that the tower spans: it is 10° wide from ring 21, and 20° from ring 40.
    #[inline]
    pub fn sectors(self) -> i32 {
        match self.ieta().abs() {
            ..=20 => 1,
            21..=39 => 2,
            _ => 4,
        }
    }

    /// Whether a tower starts at this `iphi`. Those of 10° have an odd one, and those of 20° start at 3.
    #[inline]
    pub fn starts_a_tower(self) -> bool {
        (self.iphi() + 1) % self.sectors() == 0
    }

    /// The pseudorapidity of the tower's centre, or NaN if its ring is beyond the subdetector.
    pub fn eta(self) -> f32 {
        let ring = self.ieta().unsigned_abs() as usize;
        let middle = |edges: &[f32], first_ring| match ring
            .checked_sub(first_ring)
            .and_then(|at| edges.get(at..at + 2))
        {
            Some(ends) => 0.5 * (ends[0] + ends[1]),
            None => f32::NAN,
        };
        let eta = match (self.subdetector(), ring) {
            (Subdetector::Hf, _) => middle(&FORWARD_EDGES, 29),
            (_, 1..=20) => (ring as f32 - 0.5) * RING_WIDTH,
            _ => middle(&ENDCAP_EDGES, 21),
        };
        self.zside() as f32 * eta
    }

    /// The azimuth of the tower's centre, from -π to π.
    pub fn phi(self) -> f32 {
        let degrees = (SECTOR_DEGREES * (2 * (self.iphi() - 1) + self.sectors())) as f32 / 2.0;
        (if degrees > 180.0 { degrees - 360.0 } else { degrees }).to_radians()
    }
}

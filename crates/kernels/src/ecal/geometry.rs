//! The nominal direction of each crystal from the centre of CMS. It is off by about half a crystal, and by less than two.

use core::f32::consts::{PI, TAU};

use super::{EcalId, Position};

/// The barrel's 85 rings on each side end at this pseudorapidity. Source: CMSSW's `ECALPositionCalculator.cc`
/// (francescobrivio/BeamSpot 55ed5498ff47).
const BARREL_END: f32 = 1.479;
/// The distance from the centre to an endcap's face, 317 cm, in crystal pitches of 2.9 cm. The distance is from
/// `PFGeometry.cc` there. The pitch is our estimate, from a crystal's front of 2.8618 cm (`eealgo.xml`).
const ENDCAP_DISTANCE: f32 = 109.3;

impl EcalId {
    pub fn eta(self) -> f32 {
        match self.position() {
            Position::Barrel { ieta, .. } => (ieta as f32 - 0.5 * ieta.signum() as f32) * BARREL_END / 85.0,
            Position::Endcap { ix, iy, iz } => {
                iz as f32 * libm::asinhf(ENDCAP_DISTANCE / libm::hypotf(ix as f32 - 50.5, iy as f32 - 50.5))
            }
        }
    }

    /// The azimuth of the crystal's centre, from -π to π.
    pub fn phi(self) -> f32 {
        match self.position() {
            // Crystal 1 starts at -10 degrees (`EEDetId.cc` there).
            Position::Barrel { iphi, .. } => {
                let phi = (iphi as f32 - 10.5).to_radians();
                if phi > PI { phi - TAU } else { phi }
            }
            Position::Endcap { ix, iy, .. } => libm::atan2f(iy as f32 - 50.5, ix as f32 - 50.5),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::Float;

    #[test]
    fn the_endcaps_take_over_from_the_barrel_and_reach_three() {
        let etas = |barrel| EcalId::all().filter(move |id| id.is_barrel() == barrel).map(|id| id.eta().abs());
        assert!((etas(true).fold(0.0, Float::at_least) - 1.47).abs() < 0.01);
        assert!((etas(false).fold(9.0, Float::at_most) - 1.49).abs() < 0.02);
        assert!((etas(false).fold(0.0, Float::at_least) - 2.95).abs() < 0.05);
    }

    #[test]
    fn a_barrel_crystal_lies_in_its_tower() {
        for (id, tower) in EcalId::all().filter_map(|id| Some((id, id.barrel_tower()?))) {
            assert_eq!((libm::floorf(id.phi() / TAU * 72.0) as i32).rem_euclid(72) + 1, tower.iphi(), "{id}");
        }
    }
}

//! The position of each crystal, from the dimensions of the detector.
//!
//! Lengths are in mm, as in the sources. Those are files of CMSSW's `Geometry/EcalCommonData`
//! (francescobrivio/BeamSpot 55ed5498ff47).

mod barrel;
mod endcap;

use super::{EcalId, Place};
use crate::position::Position;

const MM_PER_CM: f64 = 10.0;

impl EcalId {
    /// The centre of the crystal's front face.
    pub fn position(self) -> Position {
        match self.place() {
            Place::Barrel { ieta, iphi } => barrel::position(ieta, iphi),
            Place::Endcap { ix, iy, iz } => endcap::position(ix, iy, iz),
        }
    }
}

/// The point, turned about the origin from the first axis towards the second.
fn turned([u, v]: [f64; 2], degrees: f64) -> [f64; 2] {
    let (sin, cos) = libm::sincos(degrees.to_radians());
    [u * cos - v * sin, u * sin + v * cos]
}

/// The distance from the beam in cm, and the azimuth in degrees.
fn polar(x_mm: f64, y_mm: f64) -> [f64; 2] {
    [libm::hypot(x_mm, y_mm) / MM_PER_CM, libm::atan2(y_mm, x_mm).to_degrees()]
}

#[cfg(test)]
mod tests {
    use core::f32::consts::TAU;

    use super::*;
    use crate::lanes::Float;

    #[test]
    fn the_endcaps_take_over_from_the_barrel_and_reach_three() {
        let etas = |barrel| {
            EcalId::all().filter(move |id| id.is_barrel() == barrel).map(|id| id.position().eta.abs())
        };
        assert!((etas(true).fold(0.0, Float::at_least) - 1.47).abs() < 0.01);
        assert!((etas(false).fold(9.0, Float::at_most) - 1.49).abs() < 0.02);
        assert!((etas(false).fold(0.0, Float::at_least) - 2.95).abs() < 0.05);
    }

    #[test]
    fn a_barrel_crystal_lies_in_its_tower() {
        for (id, tower) in EcalId::all().filter_map(|id| Some((id, id.barrel_tower()?))) {
            let sector = libm::floorf(id.position().phi / TAU * 72.0) as i32;
            assert_eq!(sector.rem_euclid(72) + 1, tower.iphi(), "{id}");
        }
    }

    #[test]
    fn neighbours_are_one_or_two_widths_apart() {
        for id in EcalId::all() {
            for next in [id.neighbour(1, 0), id.neighbour(0, 1)].into_iter().flatten() {
                let [a, b] = [id, next].map(EcalId::position);
                let apart_cm = libm::hypotf(libm::hypotf(a.x - b.x, a.y - b.y), a.z - b.z);
                assert!((2.2..6.0).contains(&apart_cm), "{id} is {apart_cm} cm from {next}");
            }
        }
    }
}

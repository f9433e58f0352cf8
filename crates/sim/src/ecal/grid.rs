//! The simulator's own directions of the crystals: even rings in the barrel, and a flat grid for each endcap.
//!
//! They are not the real positions, so that a better geometry changes neither the digis nor the endcaps' map, which is
//! known by its fingerprint. Only the trigger's transverse energies go by the real ones, as recovery does.

use hitforge_kernels::ecal::{EcalId, Place};

/// The pseudorapidity at which the barrel's rings end.
const BARREL_END: f32 = 1.479;
const RINGS: f32 = 85.0;
/// From the centre of CMS to an endcap, in crystals.
const DISTANCE: f32 = 109.3;

/// The place of a column or a row of an endcap, in crystals from the beam.
pub fn from_beam(index: i32) -> f32 {
    index as f32 - 50.5
}

pub fn abs_eta(crystal: EcalId) -> f32 {
    match crystal.place() {
        Place::Barrel { ieta, .. } => (ieta.abs() as f32 - 0.5) * BARREL_END / RINGS,
        Place::Endcap { ix, iy, .. } => libm::asinhf(DISTANCE / libm::hypotf(from_beam(ix), from_beam(iy))),
    }
}

//! Where a calorimeter cell is.
//!
//! The origin is the centre of CMS, and z runs along the beam. Positions are nominal: they follow no run's alignment.

use bytemuck::{Pod, Zeroable};

use crate::collection::{Write, collection};
use crate::ecal::EcalId;
use crate::hcal::HcalId;
use crate::kernel::{In, Itemwise, kernel};

/// The centre of a cell's front face, and its direction from the origin.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Position {
    /// The pseudorapidity.
    pub eta: f32,
    /// The azimuth, from -π to π.
    pub phi: f32,
    /// In cm.
    pub x: f32,
    /// In cm.
    pub y: f32,
    /// In cm.
    pub z: f32,
}

// These use `libm`, since each platform's own functions round differently.
#[cfg(not(target_arch = "nvptx64"))]
impl Position {
    pub(crate) const NOWHERE: Self =
        Self { eta: f32::NAN, phi: f32::NAN, x: f32::NAN, y: f32::NAN, z: f32::NAN };

    /// `radius_cm` is the distance from the beam, and `degrees` the azimuth from -180 to 540.
    pub(crate) fn cylindrical(radius_cm: f64, degrees: f64, z_cm: f64) -> Self {
        let phi = (if degrees > 180.0 { degrees - 360.0 } else { degrees }).to_radians();
        let (sin, cos) = libm::sincos(phi);
        Self {
            eta: libm::asinh(z_cm / radius_cm) as f32,
            phi: phi as f32,
            x: (radius_cm * cos) as f32,
            y: (radius_cm * sin) as f32,
            z: z_cm as f32,
        }
    }
}

/// The dense index of a crystal within ECAL, or of a cell within HCAL.
#[inline(always)]
pub fn cell_index(det_id: u32) -> Option<usize> {
    match HcalId::from_raw(det_id) {
        Some(cell) => cell.dense_index(),
        None => EcalId::from_raw(det_id).map(EcalId::index),
    }
}

collection! {
    /// The columns that calorimeter hits have if they are asked for.
    pub struct Positions as [] {
        /// The pseudorapidity of the centre of the front face, seen from the centre of CMS
        eta: f32 as "eta",
        /// Its azimuth, from −π to π
        phi: f32 as "phi" in "rad",
        /// Its place across the beam, towards φ = 0
        x: f32 as "x" in "cm",
        /// Its place across the beam, towards φ = π/2
        y: f32 as "y" in "cm",
        /// Its place along the beam
        z: f32 as "z" in "cm",
    }
}

kernel! {
    /// Fills those columns. An item is a hit.
    pub struct LookUpPositions<'a> {
        pub det_ids: In<'a, u32>,
        /// By [`cell_index`].
        pub table: In<'a, Position>,
        pub out: Positions<Write<'a>>,
    }
}

impl Itemwise for LookUpPositions<'_> {
    #[inline(always)]
    fn item(&mut self, row: usize) {
        // HCAL's columns end in rows without a hit.
        let position = cell_index(self.det_ids[row]).and_then(|index| self.table.get(index));
        let Position { eta, phi, x, y, z } = position.copied().unwrap_or(Position::zeroed());
        self.out.eta[row] = eta;
        self.out.phi[row] = phi;
        self.out.x[row] = x;
        self.out.y[row] = y;
        self.out.z[row] = z;
    }
}

//! Where a calorimeter cell is.
//!
//! The origin is the centre of CMS, and z runs along the beam. Positions are nominal: they follow no run's alignment.

use bytemuck::{Pod, Zeroable};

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

//! Containment: the factor that makes up for the part of a pulse outside the samples that are added.
//!
//! Time slew moves a pulse against those samples, so the factor depends on the charge. As in CMSSW it is tabulated at
//! charges between which it changes by 0.4%, and the nearest of them counts.

use bytemuck::{Pod, Zeroable};

/// Where one curve lies in a table of points. Each point has the charge in fC up to which it is the nearest, and
/// its factor. The default curve has no point, and corrects nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Curve {
    /// The index of its first point.
    pub start: u32,
    /// One more than that of its last.
    pub end: u32,
}

impl Curve {
    /// The factor for a sum of `charge` fC.
    #[inline(always)]
    pub fn factor(self, table: &[[f32; 2]], charge: f32) -> f32 {
        match table.get(self.start as usize..self.end as usize) {
            Some(points @ [inner @ .., _]) => points[inner.partition_point(|&[reach, _]| reach <= charge)][1],
            _ => 1.0,
        }
    }
}

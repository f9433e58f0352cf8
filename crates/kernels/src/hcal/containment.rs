//! Containment: the factor that makes up for the part of a pulse outside the samples that are added.
//!
//! Time slew moves a pulse against those samples, so the factor depends on the charge. As in CMSSW it is tabulated at
//! charges between which it changes by 0.4%, and the nearest of them counts.

use bytemuck::{Pod, Zeroable};

use crate::lanes::{Bits, Float, Lanes, Mask};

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

/// The factor for a sum of `charge` fC, on the `curve` of each lane.
#[inline(always)]
pub fn factor<L: Lanes>(l: L, table: &[[f32; 2]], curve: impl Fn(usize) -> Curve, charge: L::F) -> L::F {
    let (none, one) = (l.splat_u32(0), l.splat_u32(1));
    let mut first = l.gather_u32(|lane| curve(lane).start);
    let mut count = l.gather_u32(|lane| curve(lane).end).wrapping_sub(first);
    while one.lt(count).any() {
        let half = count >> 1;
        let reach = column(l, table, first.wrapping_add(half).wrapping_sub(one), 0);
        first = first.wrapping_add(reach.le(charge).select(half, none));
        count = count.wrapping_sub(half);
    }
    count.equals(none).select(l.splat(1.0), column(l, table, first, 1))
}

#[inline(always)]
fn column<L: Lanes>(l: L, table: &[[f32; 2]], points: L::U, column: usize) -> L::F {
    l.gather(
        #[inline(always)]
        |lane| table.get(points.lane(lane) as usize).map_or(0.0, |point| point[column]),
    )
}

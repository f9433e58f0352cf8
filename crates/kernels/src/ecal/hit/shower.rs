//! The energy of a dead crystal, from the eight around it.
//!
//! A shower's energy falls off with the distance `r` from its axis as the sum of a core and a halo, each of the form
//! `R² / (π (r² + R²)²)` (Grindhammer and Peters). The radii are set so that a shower on a crystal's centre leaves
//! 77% of its energy there, 94% in 3 by 3 crystals and 97% in 5 by 5, as lead tungstate does. Its position and energy
//! are fitted to the logarithms of the neighbours' energies, by trying each position of a grid.

use bytemuck::{Pod, Zeroable};

use crate::math::{exp, ln};

pub(super) const AROUND: [(i8, i8); 8] =
    [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)];

/// The share of the energy and the radius, in crystal widths, of the core and of the halo.
const PARTS: [(f32, f32); 2] = [(0.84, 0.205), (0.16, 1.15)];
/// Positions per crystal width.
const STEPS: i32 = 10;
/// The grid reaches to the far edges of the neighbours.
const REACH: i32 = 3 * STEPS / 2;
/// Points per crystal width at which the profile is summed.
const POINTS: i32 = 2 * STEPS;

/// What a shower at one position leaves in 3 by 3 crystals: the logarithms of the energies, less the mean of the
/// neighbours' logarithms.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Footprint {
    around: [f32; 8],
    centre: f32,
}

/// The share of a shower's energy in a crystal whose centre is `x` and `y` steps from the axis.
fn share(x: i32, y: i32) -> f32 {
    let coordinate =
        |steps: i32, point: i32| steps as f32 / STEPS as f32 + (point as f32 + 0.5) / POINTS as f32 - 0.5;
    let mut sum = 0.0;
    for point in 0..POINTS * POINTS {
        let (x, y) = (coordinate(x, point / POINTS), coordinate(y, point % POINTS));
        for (weight, radius) in PARTS {
            let spread = x * x + y * y + radius * radius;
            sum += weight * radius * radius / (spread * spread);
        }
    }
    sum / (core::f32::consts::PI * (POINTS * POINTS) as f32)
}

/// The logarithms of `energies` less their mean, and that mean.
#[inline(always)]
fn pattern(energies: [f32; 8]) -> ([f32; 8], f32) {
    let logarithms = energies.map(ln);
    let mean = logarithms.iter().sum::<f32>() / 8.0;
    (logarithms.map(|logarithm| logarithm - mean), mean)
}

impl Footprint {
    /// The footprint at each position of the grid.
    pub fn all() -> impl Iterator<Item = Self> {
        (-REACH..=REACH).flat_map(|x| (-REACH..=REACH).map(move |y| (x, y))).map(|(x, y)| {
            let (around, mean) =
                pattern(AROUND.map(|(du, dv)| share(STEPS * i32::from(du) - x, STEPS * i32::from(dv) - y)));
            Self { around, centre: ln(share(x, y)) - mean }
        })
    }
}

/// The energy in the middle of eight positive `energies`, which are in the order of [`AROUND`].
#[inline(always)]
pub(super) fn centre(footprints: &[Footprint], energies: [f32; 8]) -> f32 {
    let (seen, mean) = pattern(energies);
    let (mut least, mut best) = (f32::INFINITY, 0.0);
    for footprint in footprints {
        let misfit =
            seen.iter().zip(footprint.around).map(|(seen, model)| (seen - model) * (seen - model)).sum();
        if misfit < least {
            (least, best) = (misfit, footprint.centre);
        }
    }
    exp(mean + best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_central_shower_is_contained_as_in_lead_tungstate() {
        for (reach, expected) in [(0, 0.77), (1, 0.94), (2, 0.97)] {
            let cells = (-reach..=reach).flat_map(|x| (-reach..=reach).map(move |y| (x, y)));
            let contained: f32 = cells.map(|(x, y)| share(STEPS * x, STEPS * y)).sum();
            assert!((contained - expected).abs() < 0.01, "{reach} {contained}");
        }
    }
}

//! The barrel is 36 like supermodules, each of ten wedges side by side in azimuth.
//!
//! A wedge holds two rows of 85 tapered crystals. They lean on each other along z, so that each is tilted by the tapers of
//! all before it. The dimensions are those of `data/ebalgo.xml`, under the names given here, and `src/DDEcalBarrelNewAlgo.cc`
//! tells how they add up.

use std::sync::LazyLock;

use super::{MM_PER_CM, polar, turned};
use crate::position::Position;

const RINGS: usize = 85;
/// The crystals of one ring in a supermodule, and so also the degrees that it spans.
const COLUMNS: usize = 20;

/// `NCryPerAlvEta`: this many rings in a row have crystals of one shape.
const RINGS_PER_SHAPE: usize = 5;
/// `NomCryDimLZ`.
const LENGTH: f64 = 230.0;
/// `NomCryDimBF`: the width in η of each shape's front face.
const FRONT_WIDTHS: [f64; 17] = [
    23.5919, 22.2198, 22.3422, 22.4638, 22.6054, 22.6010, 22.5454, 22.6720, 22.8219, 23.0780, 23.1419,
    23.2896, 23.4664, 23.7063, 23.8736, 24.0620, 24.2853,
];
/// `NomCryDimBR`: that of its rear face.
const REAR_WIDTHS: [f64; 17] = [
    25.4840, 26.2229, 26.2829, 26.3143, 26.3410, 26.1820, 25.9533, 25.9203, 25.9025, 26.0011, 25.8831,
    25.8575, 25.8644, 25.9463, 25.9551, 25.9914, 26.0706,
];
/// `GapAlvEta`: the gap before each shape's first ring.
const GAPS: [f64; 17] =
    [0.43, 0.03, 0.01, 0.01, 0.01, 0.255, 0.01, 0.01, 0.01, 0.915, 0.025, 0.01, 0.01, 1.33, 0.01, 0.09, 0.01];
/// `WebPlTh` plus `WebClrTh`: the plate before each of the four modules, with the shape that follows it.
const WEBS: [(usize, f64); 4] = [(0, 2.7), (5, 6.0), (9, 6.0), (13, 6.0)];
/// `ClrThAlv`, and twice `WrapThAlv` and `WallThAlv`: how much wider a crystal's housing is.
const HOUSING_SIDES: f64 = 0.32;
/// `ClrFrAlv`, `WrapFrAlv` and `WallFrAlv`: how far the housing tapers on beyond the front face.
const HOUSING_FRONT: f64 = 3.13;
/// The play along z that the algorithm adds to each ring.
const PLAY: f64 = 0.075;

/// The distance between a wedge's two rows: the first `NomCryDimCF` in its housing, as the algorithm's `a_hawR`.
const ROW_PITCH: f64 = 22.11;
/// `HawYOffCry`: the height of the crystals' lowest edges above the wedge's floor.
const ABOVE_FLOOR: f64 = 6.0;
/// `FawRadOff`.
const FLOOR_RADIUS: f64 = 1270.0;
/// The height of the wedge's centre above its floor: a quarter of `HawRHBIG` plus `HawRhsml`.
const CENTRE_HEIGHT: f64 = 120.0;
/// `FawPhiRot`: a wedge is turned about its centre, so that no crack points at the beam.
const WEDGE_TILT_DEGREES: f64 = 2.7;
/// `FawPhiOff`: where a supermodule's first wedge starts.
const FIRST_WEDGE_DEGREES: f64 = -9.757;
/// `FawDelPhi`.
const WEDGE_DEGREES: f64 = 2.0015;
/// `SpmBTran`: a supermodule is moved outwards, which opens the cracks beside it.
const SUPERMODULE_SHIFT: f64 = 15.58;
/// `SpmPhiOff`.
const FIRST_SUPERMODULE_RADIANS: f64 = -0.11e-3;

/// The centre of a front face in the supermodule at positive x and z.
struct Face {
    radius_cm: f64,
    degrees: f64,
    z_cm: f64,
}

/// Each ring rests on all before it, so they are stacked once.
static SUPERMODULE: LazyLock<[[Face; COLUMNS]; RINGS]> =
    LazyLock::new(|| stack().map(|ring| core::array::from_fn(|column| face(ring, column))));

pub(super) fn position(ieta: i32, iphi: i32) -> Position {
    let supermodule = (iphi as usize - 1) / COLUMNS;
    let column = (iphi as usize - 1) % COLUMNS;
    // A supermodule at negative z is turned over about its x axis.
    let column = if ieta > 0 { column } else { COLUMNS - 1 - column };
    let side = f64::from(ieta.signum());
    let face = &SUPERMODULE[ieta.unsigned_abs() as usize - 1][column];
    let axis_degrees = (supermodule * COLUMNS) as f64 + FIRST_SUPERMODULE_RADIANS.to_degrees();
    Position::cylindrical(face.radius_cm, axis_degrees + side * face.degrees, side * face.z_cm)
}

/// The centre of a front face in its wedge.
#[derive(Clone, Copy)]
struct Ring {
    z: f64,
    above_floor: f64,
}

fn stack() -> [Ring; RINGS] {
    // The z of the last crystal's lowest edge, which lies inside its housing.
    let mut edge = -HOUSING_SIDES / 2.0;
    let mut tilt = 0.0;
    core::array::from_fn(|ring| {
        let shape = ring / RINGS_PER_SHAPE;
        let width = FRONT_WIDTHS[shape];
        let taper = libm::atan((REAR_WIDTHS[shape] - width) / LENGTH);
        let mut thickness = width + HOUSING_SIDES - HOUSING_FRONT * libm::sin(taper);
        if ring % RINGS_PER_SHAPE == 0 {
            let web = WEBS.into_iter().find(|&(next, _)| next == shape);
            thickness += GAPS[shape] + web.map_or(0.0, |(_, thickness)| thickness);
        }
        let (sin, cos) = libm::sincos(tilt);
        edge += thickness / cos + PLAY;
        tilt += taper;
        Ring { z: edge - width / 2.0 * cos, above_floor: ABOVE_FLOOR + width / 2.0 * sin }
    })
}

fn face(ring: Ring, column: usize) -> Face {
    let wedge = (column / 2) as f64;
    let row = (column % 2) as f64;
    let from_centre = [ring.above_floor - CENTRE_HEIGHT, (row - 0.5) * ROW_PITCH];
    let [outwards, across] = turned(from_centre, WEDGE_TILT_DEGREES);
    let wedge_degrees = FIRST_WEDGE_DEGREES + (wedge + 0.5) * WEDGE_DEGREES;
    let [x, y] = turned([FLOOR_RADIUS + CENTRE_HEIGHT + outwards, across], wedge_degrees);
    let [radius_cm, degrees] = polar(x + SUPERMODULE_SHIFT, y);
    Face { radius_cm, degrees, z_cm: ring.z / MM_PER_CM }
}

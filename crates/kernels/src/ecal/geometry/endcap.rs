//! The endcaps are eight quadrants that mirror each other, each a grid of supercrystals of five by five crystals.
//!
//! A column of supercrystals fans out in y, and is turned as a whole in x. The dimensions are taken from the centres of
//! supercrystals (`EESCCtrs`) and of crystals (`EECRCtrs`) in `data/eealgo.xml`, and `src/DDEcalEndcapAlgo.cc` tells how they
//! add up. Steps are the means over those tables.

use super::{MM_PER_CM, polar, turned};
use crate::position::Position;

/// The crystals along a quadrant's side.
const QUADRANT: i32 = 50;
/// Those along a supercrystal's side.
const SUPERCRYSTAL: usize = 5;

/// `Xfront`: the centre of the front of each column's first supercrystal. The first two columns start in the hole for the
/// beam, and are continued there.
const COLUMN_X: [f64; 10] =
    [73.99, 221.09, 368.51, 516.41, 664.95, 814.29, 964.61, 1116.05, 1268.78, 1422.98];
/// `Yfront`: the same for each row.
const ROW_Y: [f64; 10] = [73.39, 220.48, 367.86, 515.67, 664.07, 813.21, 963.23, 1114.30, 1266.59, 1420.25];
/// `Zfront`, continued to the first row and column. The table is for a front screen at 3172, and `data/eecon.xml` has
/// that at 3177.
const FIRST_Z: f64 = 3179.1 + (3177.0 - 3172.0);
/// Fitted: the geometry of CMS's event display (cms-outreach/ispy-webgl 36430b6db886) has the endcaps this much nearer.
const SHIFT_Z: f64 = -15.85;
/// The step of `Zfront` from one column to the next.
const COLUMN_STEP_Z: f64 = 2.35;
/// That from one row to the next.
const ROW_STEP_Z: f64 = 2.26;
/// The angle between columns, from the lines between front and rear centres.
const COLUMN_DEGREES: f64 = 1.87;
/// That between rows, which is a supercrystal's taper.
const ROW_DEGREES: f64 = 1.8;

/// The step from one crystal's front to the next in a supercrystal.
const PITCH: f64 = 29.12;
/// How far the middle crystal's front lies outwards of the centre of the supercrystal's, in x and in y. It follows from
/// `EECRCtrs` and the tapers of the envelope (`EESCE…`) and of the alveolar (`EESCA…`).
const OFF_CENTRE: f64 = 0.44;
/// How far it lies behind: half of `EESCALength` less `EECrysLength`, less `EECryZOff`.
const RECESS: f64 = 7.1;

pub(super) fn position(ix: i32, iy: i32, iz: i32) -> Position {
    let (side_x, column, across_x) = fold(ix);
    let (side_y, row, across_y) = fold(iy);
    let [behind, above] = turned([RECESS, across_y], row as f64 * ROW_DEGREES);
    let behind = behind + row as f64 * ROW_STEP_Z;
    let [behind, beside] = turned([behind, across_x], column as f64 * COLUMN_DEGREES);
    let z = FIRST_Z + SHIFT_Z + column as f64 * COLUMN_STEP_Z + behind;
    let [radius_cm, degrees] = polar(side_x * (COLUMN_X[column] + beside), side_y * (ROW_Y[row] + above));
    Position::cylindrical(radius_cm, degrees, f64::from(iz) * z / MM_PER_CM)
}

/// From `ix` or `iy`: the sign, the supercrystal counted from the beam, and the distance outwards from its centre.
fn fold(index: i32) -> (f64, usize, f64) {
    let (side, crystal) =
        if index > QUADRANT { (1.0, index - QUADRANT - 1) } else { (-1.0, QUADRANT - index) };
    let from_middle = (crystal as usize % SUPERCRYSTAL) as f64 - (SUPERCRYSTAL / 2) as f64;
    (side, crystal as usize / SUPERCRYSTAL, from_middle * PITCH + OFF_CENTRE)
}

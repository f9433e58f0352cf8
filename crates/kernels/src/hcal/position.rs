//! The position of each cell. As in CMSSW, the centre of a face is the middle of its ranges in η and in azimuth.
//!
//! Lengths are in cm. Unless another source is named, they are from CMSSW's
//! `Geometry/HcalTowerAlgo/src/HcalHardcodeGeometryLoader.cc` (francescobrivio/BeamSpot 55ed5498ff47).

use super::{HcalId, Subdetector};
use crate::position::Position;

/// How the layers of HB and HE are grouped into depths. The upgrade gave the same ids to other layers, so an id does not
/// tell. A wedge has Phase 1's depths if it is read by QIE11.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segmentation {
    /// Before the upgrade. A depth that came only with the upgrade lies where Phase 1 has it.
    Phase0,
    Phase1,
}

const SECTOR_DEGREES: f64 = 5.0;
/// Up to ring 20, the width of a ring in η.
const RING_WIDTH: f64 = 0.087;
/// `etaBounds`: the ends of rings 20 to 29 of HE.
const HE_RING_ENDS: [f64; 10] = [1.74, 1.83, 1.93, 2.043, 2.172, 2.322, 2.5, 2.65, 2.868, 3.0];
/// The radii between the rings of HF, from the outside of ring 29 to the inside of ring 41.
const HF_RADII: [f64; 14] =
    [130.0, 116.2, 97.5, 81.8, 68.6, 57.6, 48.3, 40.6, 34.0, 28.6, 24.0, 20.1, 16.9, 12.5];
/// `HFZMIN1` and `HFZMIN2`: where the long and the short fibres start.
const HF_FRONTS: [f64; 2] = [1115.0, 1137.0];
/// `HORMIN0` and `HORMIN1`: the radius of HO in the central wheel, and in the others.
const HO_FRONTS: [f64; 2] = [390.0, 412.6];
/// `layerDepths` of HB: the radii of layers 0 to 10. No depth of Phase 1 starts further out.
const HB_LAYERS: [f64; 11] = [181.1, 188.7, 194.7, 200.7, 206.7, 212.7, 218.7, 224.7, 230.7, 236.7, 242.7];
/// The z of layers 0 to 2 of HE, which are the first of rings 18, 19 and 17.
const HE_LAYERS: [f64; 3] = [391.883, 400.458, 409.698];
/// From one later layer to the next: `DzStep` of `Geometry/HcalCommonData/data/PhaseI/hcalendcapalgo.xml` there.
const HE_LAYER_STEP: f64 = 8.7;
/// `ring16Depths`: HE's one cell of ring 16 starts here, whatever its depth is called.
const HE_RING_16_FRONT: f64 = 418.768;

impl HcalId {
    /// The centre of the cell's front face. A depth that its tower lacks lies at the nearest one that it has. An id with no
    /// [dense index](Self::dense_index) gives NaN.
    pub fn position(self, segmentation: Segmentation) -> Position {
        if self.dense_index().is_none() {
            return Position::NOWHERE;
        }
        let ring = self.ieta().unsigned_abs() as usize;
        let depth = self.depth() as usize;
        let on_cylinder = |radius: f64, etas| (radius, radius * libm::sinh(middle(etas)));
        let on_disc = |z: f64, etas| (z / libm::sinh(middle(etas)), z);
        let (radius, z) = match self.subdetector() {
            Subdetector::Hb => on_cylinder(hb_front(ring, depth, segmentation), etas(ring)),
            Subdetector::He => {
                on_disc(he_front(ring, depth, segmentation), he_etas(ring, depth, segmentation))
            }
            Subdetector::Ho => on_cylinder(HO_FRONTS[usize::from(ring > 4)], ho_etas(ring)),
            Subdetector::Hf => {
                let z = HF_FRONTS[self.first_anode().depth() as usize - 1];
                on_disc(z, [ring - 29, ring - 28].map(|edge| libm::asinh(z / HF_RADII[edge])))
            }
        };
        let sectors = f64::from(self.iphi() - 1) + f64::from(self.sectors()) / 2.0;
        Position::cylindrical(radius, sectors * SECTOR_DEGREES, f64::from(self.zside()) * z)
    }
}

fn middle([start, end]: [f64; 2]) -> f64 {
    (start + end) / 2.0
}

/// The range of η of a ring up to 29.
fn etas(ring: usize) -> [f64; 2] {
    [ring - 1, ring].map(|ring| if ring < 20 { ring as f64 * RING_WIDTH } else { HE_RING_ENDS[ring - 20] })
}

/// Ring 29 has only the first depths, and behind them ring 28 covers both. Their number is the 16th of `noff`: 2 in
/// `Geometry/HcalCommonData/data/Run2/hcalSimNumbering16.xml`, and 3 in `hcalSimNumbering17.xml` beside it.
fn he_etas(ring: usize, depth: usize, segmentation: Segmentation) -> [f64; 2] {
    let depths_of_ring_29 = match segmentation {
        Segmentation::Phase0 => 2,
        Segmentation::Phase1 => 3,
    };
    if ring == 28 && depth > depths_of_ring_29 { [etas(28)[0], etas(29)[1]] } else { etas(ring) }
}

/// The gaps between HO's wheels cut into four rings.
fn ho_etas(ring: usize) -> [f64; 2] {
    let [start, end] = etas(ring);
    match ring {
        4 => [start, 0.3075],
        5 => [0.3395, end],
        10 => [start, 0.8494],
        11 => [0.873, end],
        _ => [start, end],
    }
}

fn hb_front(ring: usize, depth: usize, segmentation: Segmentation) -> f64 {
    match (segmentation, ring, depth) {
        // `ring15Depths` and `ring16Depths`.
        (Segmentation::Phase0, 15, 2) => 258.4,
        (Segmentation::Phase0, 16, 2) => 190.4,
        _ => HB_LAYERS[first_layer(Subdetector::Hb, ring, depth)],
    }
}

fn he_front(ring: usize, depth: usize, segmentation: Segmentation) -> f64 {
    match (segmentation, ring, depth) {
        (_, 16, _) => HE_RING_16_FRONT,
        // `ring18Depths`, `normalDepths` and `tripleDepths`.
        (Segmentation::Phase0, 18, 2) => 427.468,
        (Segmentation::Phase0, 19..=26, 2) | (Segmentation::Phase0, 27 | 28, 3) => 436.168,
        (Segmentation::Phase0, 27..=29, 2) => 418.768,
        _ => match first_layer(Subdetector::He, ring, depth) {
            layer @ 0..=2 => HE_LAYERS[layer],
            layer => HE_LAYERS[2] + (layer - 2) as f64 * HE_LAYER_STEP,
        },
    }
}

/// The layer at which a depth of Phase 1 starts, of those that its ring has. Source: `layerGroupRecEta…` of
/// `Geometry/HcalCommonData/data/hcalRecNumbering/2021/v1/hcalRecNumbering.xml` (cms-sw/cmssw 964bf0cdebc1).
fn first_layer(subdetector: Subdetector, ring: usize, depth: usize) -> usize {
    let by_depth: &[usize] = match (subdetector, ring) {
        (Subdetector::Hb, ..=15) => &[0, 1, 5, 10],
        (Subdetector::Hb, _) => &[0, 2, 5],
        // This ring's first depth was called 1, and is now called 2.
        (_, 17) => &[2, 2, 8],
        (_, 18) => &[0, 1, 4, 8, 11],
        (_, 19..=25) => &[1, 2, 5, 8, 11, 15],
        (_, 26..=28) => &[1, 2, 4, 6, 8, 11, 15],
        _ => &[1, 2, 4],
    };
    by_depth[depth.min(by_depth.len()) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(subdetector: Subdetector, ieta: i32, depth: i32, segmentation: Segmentation) -> Position {
        HcalId::new(subdetector, ieta, 1, depth).unwrap().position(segmentation)
    }

    #[test]
    fn every_id_with_an_index_has_a_position_on_its_side() {
        for segmentation in [Segmentation::Phase0, Segmentation::Phase1] {
            for id in HcalId::all() {
                let Position { eta, phi, x, y, z } = id.position(segmentation);
                assert!(eta * id.zside() as f32 > 0.0 && eta * z > 0.0, "{id}");
                assert!(phi.abs() <= core::f32::consts::PI && libm::hypotf(x, y) > 12.5, "{id}");
            }
        }
        let ring_17_of_hb = HcalId::from_raw(0x4310_4401).unwrap();
        assert!(ring_17_of_hb.position(Segmentation::Phase1).eta.is_nan());
    }

    #[test]
    fn the_depths_of_phase_1_lie_behind_each_other() {
        for (subdetector, ring, depths) in [
            (Subdetector::Hb, 15, 1..=4),
            (Subdetector::Hb, 16, 1..=3),
            (Subdetector::He, 17, 2..=3),
            (Subdetector::He, 18, 1..=5),
            (Subdetector::He, 25, 1..=6),
            (Subdetector::He, 28, 1..=7),
            (Subdetector::He, 29, 1..=3),
        ] {
            let fronts = depths.map(|depth| at(subdetector, ring, depth, Segmentation::Phase1).z);
            assert!(fronts.is_sorted_by(|a, b| a < b), "ring {ring}");
        }
    }

    #[test]
    fn ring_28_covers_ring_29_from_the_depth_that_this_lacks() {
        let eta = |depth, segmentation| at(Subdetector::He, 28, depth, segmentation).eta;
        assert_eq!([2, 3].map(|depth| eta(depth, Segmentation::Phase0)), [2.759, 2.825]);
        assert_eq!([3, 4].map(|depth| eta(depth, Segmentation::Phase1)), [2.759, 2.825]);
    }

    #[test]
    fn both_anodes_see_the_same_fibres() {
        let fronts = [1, 2, 3, 4].map(|depth| at(Subdetector::Hf, -35, depth, Segmentation::Phase1).z);
        assert_eq!(fronts, [-1115.0, -1137.0, -1115.0, -1137.0]);
    }
}

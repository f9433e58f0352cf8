//! The positions of crystals and cells, against the centres of their front faces in CMSSW's geometry.

use std::collections::BTreeMap;
use std::f32::consts::{PI, TAU};

use hitforge_kernels::ecal::{BARREL_CRYSTALS, ENDCAP_CRYSTALS, EcalId};
use hitforge_kernels::hcal::{HcalId, Segmentation, Subdetector};
use hitforge_kernels::position::Position;

use crate::support::{median, read, text};

crate::tests! { host: [barrel_crystals_are_within_a_quarter_of_their_width, endcap_crystals_are_within_half_their_width, hcal_cells_are_within_a_tenth_of_their_width] }

/// A raw id, and the centre of its front face.
type Face = (u32, Position);

/// Every crystal, from the ECAL group's table.
fn crystals() -> Vec<Face> {
    let face = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        let [eta, phi, distance_cm] = [1, 2, 3].map(|at| fields[at].parse::<f32>().unwrap());
        let [x, y, z] = [phi.cos(), phi.sin(), eta.sinh()].map(|share| share * distance_cm / eta.cosh());
        (fields[0].parse::<u32>().unwrap(), Position { eta, phi, x, y, z })
    };
    let faces = Vec::from_iter(text("releases/geometry/ecal_detid_geom.dat.zst").lines().map(face));
    let hashed_indices = faces.iter().map(|&(raw, _)| EcalId::from_raw(raw).unwrap().hashed_index());
    assert!(hashed_indices.eq((0..BARREL_CRYSTALS).chain(0..ENDCAP_CRYSTALS)));
    faces
}

/// The cells of one of the event display's files: each is a raw id and eight corners in metres, the front four first.
fn displayed(name: &str) -> Vec<Face> {
    let file: serde_json::Value = text(&format!("releases/geometry/ispy_{name}.json.zst")).parse().unwrap();
    let face = |cell: &serde_json::Value| {
        let corners = [1, 2, 3, 4].map(|corner| read::<[f32; 3]>(&cell[corner]));
        let [x, y, z] =
            [0, 1, 2].map(|axis| corners.iter().map(|corner| 100.0 * corner[axis]).sum::<f32>() / 4.0);
        (read::<u32>(&cell[0]), Position { eta: (z / x.hypot(y)).asinh(), phi: y.atan2(x), x, y, z })
    };
    file["Collections"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|cells| cells.as_array().unwrap())
        .map(face)
        .collect()
}

fn angle_between(phi: f32, other: f32) -> f32 {
    ((phi - other + PI).rem_euclid(TAU) - PI).abs()
}

fn cm_between(ours: Position, theirs: Position) -> f32 {
    (ours.x - theirs.x).hypot(ours.y - theirs.y).hypot(ours.z - theirs.z)
}

/// Upper bounds on how far crystals lie from a reference.
struct Bounds {
    /// Of the directions, in crystal widths.
    median: f32,
    largest: f32,
    /// The mean error of |η|.
    bias: f32,
    /// The largest distance between the points.
    cm: f32,
}

fn assert_offsets(faces: &[Face], offset: fn(Position, Position) -> f32, bounds: Bounds) {
    let pairs =
        Vec::from_iter(faces.iter().map(|&(raw, face)| (EcalId::from_raw(raw).unwrap().position(), face)));
    assert!(pairs.iter().all(|(ours, theirs)| ours.eta * theirs.eta > 0.0));
    let each = |of: fn(Position, Position) -> f32| {
        Vec::from_iter(pairs.iter().map(|&(ours, theirs)| of(ours, theirs)))
    };
    let largest = |values: Vec<f32>| values.into_iter().max_by(f32::total_cmp).unwrap();
    let bias =
        each(|ours, theirs| ours.eta.abs() - theirs.eta.abs()).iter().sum::<f32>() / faces.len() as f32;
    let found = [median(each(offset)), largest(each(offset)), bias.abs(), largest(each(cm_between))];
    println!("median and largest offset, bias of |eta|, and largest distance in cm: {found:?}");
    let bounds = [bounds.median, bounds.largest, bounds.bias, bounds.cm];
    assert!(found.iter().zip(bounds).all(|(&found, bound)| found < bound), "{found:?}");
}

fn barrel_crystals_are_within_a_quarter_of_their_width() {
    let offset = |ours: Position, theirs: Position| {
        ((ours.eta - theirs.eta) / (1.479 / 85.0)).hypot(angle_between(ours.phi, theirs.phi).to_degrees())
    };
    let bounds = Bounds { median: 0.11, largest: 0.25, bias: 0.001, cm: 0.55 };
    assert_offsets(&crystals()[..BARREL_CRYSTALS], offset, bounds);
}

fn endcap_crystals_are_within_half_their_width() {
    const WIDTH_CM: f32 = 2.8618;
    let offset = |ours: Position, theirs: Position| {
        let point = |of: Position| [of.phi.cos(), of.phi.sin()].map(|share| share * theirs.z / of.eta.sinh());
        let [ours, theirs] = [point(ours), point(theirs)];
        (ours[0] - theirs[0]).hypot(ours[1] - theirs[1]) / WIDTH_CM
    };
    // The table's endcaps are about 1 cm off the beam, and its points 1.5 cm further out than the display's.
    let bounds = Bounds { median: 0.33, largest: 0.5, bias: 0.001, cm: 2.4 };
    assert_offsets(&crystals()[BARREL_CRYSTALS..], offset, bounds);

    let displayed = displayed("ee");
    assert_eq!(displayed.len(), ENDCAP_CRYSTALS);
    assert_offsets(&displayed, offset, Bounds { median: 0.005, largest: 0.01, bias: 0.0001, cm: 0.06 });
}

fn hcal_cells_are_within_a_tenth_of_their_width() {
    let mut cells = BTreeMap::new();
    for (raw, theirs) in ["hb", "hehf", "ho"].into_iter().flat_map(displayed) {
        let id = HcalId::from_raw(raw).unwrap();
        let ours = id.position(Segmentation::Phase0);
        // The mean of a face's corners is not quite its middle in η and azimuth, least of all in a wide cell.
        // Each bound on η is less than a tenth of the narrowest cell that it is for.
        let (eta_bound, cm_bound) = match (id.subdetector(), id.ieta().abs(), id.depth()) {
            (Subdetector::He, 28, 3) => (0.012, 0.7),
            (Subdetector::Hb, ..) => (0.002, 0.85),
            (Subdetector::He, ..) => (0.0025, 0.4),
            (Subdetector::Ho, ..) => (0.002, 1.35),
            (Subdetector::Hf, ..=39, _) => (0.005, 0.3),
            (Subdetector::Hf, ..) => (0.012, 0.3),
        };
        assert!((ours.eta - theirs.eta).abs() < eta_bound, "{id}: {ours:?}, not {theirs:?}");
        assert!(angle_between(ours.phi, theirs.phi) < 1e-4, "{id}: {ours:?}, not {theirs:?}");
        assert!(cm_between(ours, theirs) < cm_bound, "{id}: {ours:?}, not {theirs:?}");
        *cells.entry(id.subdetector().name()).or_insert(0) += 1;
    }
    assert_eq!(Vec::from_iter(cells), [("HB", 2592), ("HE", 2592), ("HF", 1728), ("HO", 2160)]);
}

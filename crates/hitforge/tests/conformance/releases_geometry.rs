//! The nominal directions of crystals and cells, against the centres of their front faces in CMSSW's geometry.

use std::collections::BTreeMap;
use std::f32::consts::{PI, TAU};

use hitforge_kernels::ecal::{BARREL_CRYSTALS, ENDCAP_CRYSTALS, EcalId};
use hitforge_kernels::hcal::{HcalId, Subdetector};

use crate::support::{median, read, text};

crate::tests! { host: [barrel_crystals_are_within_their_width, endcap_crystals_are_within_two_widths, hcal_cells_are_near_their_faces] }

/// The centre of a front face.
struct Face {
    id: u32,
    eta: f32,
    phi: f32,
    distance_cm: f32,
}

/// Every crystal, from the ECAL group's table.
fn crystals() -> Vec<Face> {
    let face = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        let [eta, phi, distance_cm] = [1, 2, 3].map(|at| fields[at].parse().unwrap());
        Face { id: fields[0].parse().unwrap(), eta, phi, distance_cm }
    };
    let faces = Vec::from_iter(text("releases/geometry/ecal_detid_geom.dat.zst").lines().map(face));
    let hashed_indices = faces.iter().map(|face| EcalId::from_raw(face.id).unwrap().hashed_index());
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
        Face {
            id: read(&cell[0]),
            eta: (z / x.hypot(y)).asinh(),
            phi: y.atan2(x),
            distance_cm: x.hypot(y).hypot(z),
        }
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

/// Asserts upper bounds on the median and the largest `offset`, in crystal widths, and on the mean error of |η|.
fn assert_offsets(faces: &[Face], offset: fn(EcalId, &Face) -> f32, bounds: [f32; 3]) {
    let pairs = || faces.iter().map(|face| (EcalId::from_raw(face.id).unwrap(), face));
    let offsets = Vec::from_iter(pairs().map(|(id, face)| offset(id, face)));
    assert!(pairs().all(|(id, face)| id.eta() * face.eta > 0.0));
    let largest = offsets.iter().copied().fold(0.0, f32::max);
    let bias = pairs().map(|(id, face)| id.eta().abs() - face.eta.abs()).sum::<f32>() / faces.len() as f32;
    let found = [median(offsets), largest, bias.abs()];
    println!("median and largest offset, and bias of |eta|: {found:?}");
    assert!(found.iter().zip(bounds).all(|(&found, bound)| found < bound), "{found:?}");
}

fn barrel_crystals_are_within_their_width() {
    let offset = |id: EcalId, face: &Face| {
        ((id.eta() - face.eta) / (1.479 / 85.0)).hypot(angle_between(id.phi(), face.phi).to_degrees())
    };
    assert_offsets(&crystals()[..BARREL_CRYSTALS], offset, [0.545, 0.915, 0.00955]);
}

fn endcap_crystals_are_within_two_widths() {
    const WIDTH_CM: f32 = 2.8618;
    let offset = |id: EcalId, face: &Face| {
        let z = face.distance_cm * face.eta.tanh();
        let point = |eta: f32, phi: f32| [phi.cos(), phi.sin()].map(|share| share * z / eta.sinh());
        let [ours, theirs] = [point(id.eta(), id.phi()), point(face.eta, face.phi)];
        (ours[0] - theirs[0]).hypot(ours[1] - theirs[1]) / WIDTH_CM
    };
    assert_offsets(&crystals()[BARREL_CRYSTALS..], offset, [0.645, 1.745, 0.0155]);

    // The display has another alignment of the endcaps.
    let displayed = displayed("ee");
    assert_eq!(displayed.len(), ENDCAP_CRYSTALS);
    assert_offsets(&displayed, offset, [0.645, 1.745, 0.0165]);
}

fn hcal_cells_are_near_their_faces() {
    let mut cells = BTreeMap::new();
    for face in ["hb", "hehf", "ho"].into_iter().flat_map(displayed) {
        let id = HcalId::from_raw(face.id).unwrap();
        let bound = match (id.subdetector(), id.ieta().abs(), id.depth()) {
            // That layer also covers ring 29.
            (Subdetector::He, 28, 3) => 0.0545,
            (Subdetector::Hb, ..) => 0.002,
            (Subdetector::He, ..) => 0.0025,
            (Subdetector::Ho, ..) => 0.02,
            (Subdetector::Hf, ..) => 0.0245,
        };
        assert!((id.eta() - face.eta).abs() < bound, "{id}: {}, not {}", id.eta(), face.eta);
        assert!(angle_between(id.phi(), face.phi) < 1e-4, "{id}: {}, not {}", id.phi(), face.phi);
        *cells.entry(id.subdetector().name()).or_insert(0) += 1;
    }
    assert_eq!(Vec::from_iter(cells), [("HB", 2592), ("HE", 2592), ("HF", 1728), ("HO", 2160)]);
}

//! Detector ids to and from coordinates, and to positions.

use std::sync::LazyLock;

use hitforge_conditions::Scalar;
use hitforge_kernels::ecal::{EcalId, Place};
use hitforge_kernels::hcal::{HcalId, Segmentation, Subdetector};
use hitforge_kernels::position::Position;
use hitforge_kernels::strip::{ModuleId, Partition};
use pyo3::prelude::*;

use crate::arrays::{Given, Lent, Results};
use crate::error::{Failure, Result, usage};

const HCAL_COORDINATES: [&str; 4] = ["subdetector", "ieta", "iphi", "depth"];
const STRIP_COORDINATES: [&str; 6] = ["partition", "layer", "side", "ring", "number", "stereo"];
const STRIP_MODULE: &str = "a strip module";
const CELL: &str = "a calorimeter cell";
const POSITION_FIELDS: [&str; 5] = ["eta", "phi", "x", "y", "z"];

/// A table by dense index for each of [`POSITION_FIELDS`], so that a call has only its own in the cache.
type Positions = LazyLock<[Vec<f32>; 5]>;

static CRYSTALS: Positions = LazyLock::new(|| by_field(EcalId::all().map(EcalId::position)));
static CELLS_OF_PHASE_0: Positions =
    LazyLock::new(|| by_field(HcalId::all().map(|id| id.position(Segmentation::Phase0))));
static CELLS_OF_PHASE_1: Positions =
    LazyLock::new(|| by_field(HcalId::all().map(|id| id.position(Segmentation::Phase1))));

fn by_field(positions: impl Iterator<Item = Position>) -> [Vec<f32>; 5] {
    let rows = Vec::from_iter(positions.map(|Position { eta, phi, x, y, z }| [eta, phi, x, y, z]));
    std::array::from_fn(|field| rows.iter().map(|row| row[field]).collect())
}

fn no_id(raw: u32, what: &str) -> Failure {
    usage(format!("{raw} is no id of {what}"))
}

/// The module with this id.
pub fn strip_module(raw: u32) -> Result<ModuleId> {
    ModuleId::from_raw(raw).ok_or_else(|| no_id(raw, STRIP_MODULE))
}

fn hcal_cell(raw: u32) -> Option<HcalId> {
    HcalId::from_raw(raw).filter(|id| id.dense_index().is_some())
}

#[inline(always)]
fn module_coordinates(id: ModuleId) -> [i32; 6] {
    let [side, ring, number] = id.place();
    [id.partition() as u32, id.layer().into(), side, ring, number, id.stereo()].map(|value| value as i32)
}

/// A column for each of `names`, from the values that `of` gives for each id of `what`.
fn decode<T: Scalar, const N: usize>(
    given: &Given,
    what: &str,
    names: [&str; N],
    of: impl Fn(u32) -> Option<[T; N]>,
) -> Result<Results> {
    let ids = given.get::<u32>("det_id");
    let mut rows = vec![[T::zeroed(); N]; ids.len()];
    for (row, &raw) in rows.iter_mut().zip(ids) {
        *row = of(raw).ok_or_else(|| no_id(raw, what))?;
    }
    let add = |results: Results, (at, name): (usize, &str)| {
        results.column(name, rows.iter().map(|row: &[T; N]| row[at]))
    };
    Ok(names.into_iter().enumerate().fold(Results::default(), add))
}

/// The coordinates of crystals. Those of the other part of ECAL are 0.
#[pyfunction]
pub fn decode_ecal(given: Lent) -> Result<Results> {
    let given = given.given();
    decode(&given, "an ECAL crystal", ["ieta", "iphi", "ix", "iy", "iz", "hashedIndex"], |raw| {
        let id = EcalId::from_raw(raw)?;
        Some(match id.place() {
            Place::Barrel { ieta, iphi } => [ieta, iphi, 0, 0, 0, id.hashed_index() as i32],
            Place::Endcap { ix, iy, iz } => [0, 0, ix, iy, iz, id.hashed_index() as i32],
        })
    })
}

/// The coordinates of HCAL cells.
#[pyfunction]
pub fn decode_hcal(given: Lent) -> Result<Results> {
    let given = given.given();
    decode(&given, "an HCAL cell", HCAL_COORDINATES, |raw| {
        hcal_cell(raw).map(|id| [id.subdetector() as i32, id.ieta(), id.iphi(), id.depth()])
    })
}

/// The coordinates of strip modules.
#[pyfunction]
pub fn decode_strip(given: Lent) -> Result<Results> {
    let given = given.given();
    decode(&given, STRIP_MODULE, STRIP_COORDINATES, |raw| ModuleId::from_raw(raw).map(module_coordinates))
}

/// The field `name` of the positions of calorimeter cells, with HCAL's depths as they are before or in Phase 1.
#[pyfunction]
pub fn position(given: Lent, name: &str, phase1: bool) -> Result<Results> {
    let given = given.given();
    let field = POSITION_FIELDS.iter().position(|&field| field == name);
    let field = field.ok_or_else(|| usage(format!("a position has no field called {name}")))?;
    let cells: &[Vec<f32>; 5] = if phase1 { &CELLS_OF_PHASE_1 } else { &CELLS_OF_PHASE_0 };
    let [crystals, cells] = [&CRYSTALS[field], &cells[field]];
    decode(&given, CELL, [name], |raw| match EcalId::from_raw(raw) {
        Some(id) => Some([crystals[id.index()]]),
        None => Some([cells[HcalId::from_raw(raw)?.dense_index()?]]),
    })
}

/// The column `det_id`, from the id that `of` gives for each row of the coordinates `names` in a `part` of CMS.
fn encode<const N: usize>(
    given: &Given,
    part: &str,
    names: [&str; N],
    of: impl Fn([i32; N]) -> Option<u32>,
) -> Result<Results> {
    let columns = names.map(|name| given.get::<i32>(name));
    let mut ids = vec![0; columns[0].len()];
    for (row, id) in ids.iter_mut().enumerate() {
        let coordinates = || std::array::from_fn(|at| columns[at][row]);
        *id = of(coordinates())
            .ok_or_else(|| usage(format!("{part} has no channel at {:?}", coordinates())))?;
    }
    Ok(Results::default().column("det_id", ids.into_iter()))
}

/// The ids of barrel crystals.
#[pyfunction]
pub fn encode_eb(given: Lent) -> Result<Results> {
    let given = given.given();
    encode(&given, "EB", ["ieta", "iphi"], |[ieta, iphi]| EcalId::barrel(ieta, iphi).map(EcalId::raw))
}

/// The ids of endcap crystals.
#[pyfunction]
pub fn encode_ee(given: Lent) -> Result<Results> {
    let given = given.given();
    encode(&given, "EE", ["ix", "iy", "iz"], |[ix, iy, iz]| EcalId::endcap(ix, iy, iz).map(EcalId::raw))
}

/// The ids of HCAL cells.
#[pyfunction]
pub fn encode_hcal(given: Lent) -> Result<Results> {
    let given = given.given();
    encode(&given, "HCAL", HCAL_COORDINATES, |[subdetector, ieta, iphi, depth]| {
        let subdetector = Subdetector::ALL.into_iter().find(|&own| own as i32 == subdetector)?;
        HcalId::new(subdetector, ieta, iphi, depth).map(HcalId::raw)
    })
}

/// The ids of strip modules.
#[pyfunction]
pub fn encode_strip(given: Lent) -> Result<Results> {
    let given = given.given();
    encode(&given, "strip", STRIP_COORDINATES, |row @ [partition, layer, side, ring, number, stereo]| {
        let partition = Partition::ALL.into_iter().find(|&own| own as i32 == partition)?;
        let id = ModuleId::new(partition, layer as u8, side as u32, ring as u32, number as u32)
            .with_stereo(stereo as u32);
        module_coordinates(id).iter().zip(row).all(|(&own, given)| own == given).then_some(id.raw())
    })
}

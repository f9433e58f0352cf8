//! Detector ids to and from coordinates.

use hitforge_conditions::Scalar;
use hitforge_kernels::ecal::{EcalId, Position};
use hitforge_kernels::hcal::{HcalId, Subdetector};
use hitforge_kernels::strip::{ModuleId, Partition};
use pyo3::prelude::*;

use crate::arrays::{Given, Lent, Results};
use crate::error::{Failure, Result, usage};

const HCAL_COORDINATES: [&str; 4] = ["subdetector", "ieta", "iphi", "depth"];
const STRIP_COORDINATES: [&str; 6] = ["partition", "layer", "side", "ring", "number", "stereo"];
const STRIP_MODULE: &str = "a strip module";
const CELL: &str = "a calorimeter cell";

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
        Some(match id.position() {
            Position::Barrel { ieta, iphi } => [ieta, iphi, 0, 0, 0, id.hashed_index() as i32],
            Position::Endcap { ix, iy, iz } => [0, 0, ix, iy, iz, id.hashed_index() as i32],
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

/// The nominal pseudorapidity of calorimeter cells.
#[pyfunction]
pub fn eta(given: Lent) -> Result<Results> {
    let given = given.given();
    decode(&given, CELL, ["eta"], |raw| {
        EcalId::from_raw(raw).map(|id| [id.eta()]).or_else(|| hcal_cell(raw).map(|id| [id.eta()]))
    })
}

/// Their nominal azimuth.
#[pyfunction]
pub fn phi(given: Lent) -> Result<Results> {
    let given = given.given();
    decode(&given, CELL, ["phi"], |raw| {
        EcalId::from_raw(raw).map(|id| [id.phi()]).or_else(|| hcal_cell(raw).map(|id| [id.phi()]))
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

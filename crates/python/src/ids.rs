//! Detector ids to and from coordinates.

use hitforge::kernels::ecal::{EcalId, Position};
use hitforge::kernels::hcal::{HcalId, Subdetector};
use hitforge::kernels::strip::{ModuleId, Partition};
use pyo3::prelude::*;

use crate::arrays::Named;
use crate::error::{Result, usage};

fn parse<T>(arrays: &Named, what: &str, id: impl Fn(u32) -> Option<T>) -> Result<Vec<T>> {
    let parse = |raw| id(raw).ok_or_else(|| usage(format!("{raw} is no id of {what}")));
    arrays.numbers("det_id")?.into_iter().map(parse).collect()
}

fn hcal_cell(raw: u32) -> Option<HcalId> {
    HcalId::from_raw(raw).filter(|id| id.dense_index().is_some())
}

/// The coordinates of crystals. Those of the other part of ECAL are 0.
#[pyfunction]
pub fn decode_ecal(arrays: Named) -> Result<Named> {
    let ids = parse(&arrays, "an ECAL crystal", EcalId::from_raw)?;
    let coordinates = |id: &EcalId| match id.position() {
        Position::Barrel { ieta, iphi } => [ieta, iphi, 0, 0, 0],
        Position::Endcap { ix, iy, iz } => [0, 0, ix, iy, iz],
    };
    let named = Named::default().column("hashedIndex", &ids, |id| id.hashed_index() as i32);
    Ok(columns(named, ["ieta", "iphi", "ix", "iy", "iz"], &ids, coordinates))
}

/// The coordinates of HCAL cells.
#[pyfunction]
pub fn decode_hcal(arrays: Named) -> Result<Named> {
    let ids = parse(&arrays, "an HCAL cell", hcal_cell)?;
    let coordinates = |id: &HcalId| [id.subdetector() as i32, id.ieta(), id.iphi(), id.depth()];
    Ok(columns(Named::default(), ["subdetector", "ieta", "iphi", "depth"], &ids, coordinates))
}

/// The coordinates of strip modules.
#[pyfunction]
pub fn decode_strip(arrays: Named) -> Result<Named> {
    let ids = parse(&arrays, "a strip module", ModuleId::from_raw)?;
    let names = ["partition", "layer", "side", "ring", "number", "stereo"];
    Ok(columns(Named::default(), names, &ids, module_coordinates))
}

fn module_coordinates(id: &ModuleId) -> [i32; 6] {
    let [side, ring, number] = id.place();
    [id.partition() as u32, id.layer().into(), side, ring, number, id.stereo()].map(|value| value as i32)
}

fn columns<T, const N: usize>(
    named: Named,
    names: [&str; N],
    ids: &[T],
    of: impl Fn(&T) -> [i32; N],
) -> Named {
    names.into_iter().enumerate().fold(named, |named, (at, name)| named.column(name, ids, |id| of(id)[at]))
}

/// The nominal `eta` and `phi` of calorimeter cells.
#[pyfunction]
pub fn directions(arrays: Named) -> Result<Named> {
    let direction = |raw| {
        let crystal = EcalId::from_raw(raw).map(|id| (id.eta(), id.phi()));
        crystal.or_else(|| hcal_cell(raw).map(|id| (id.eta(), id.phi())))
    };
    let cells = parse(&arrays, "a calorimeter cell", direction)?;
    Ok(Named::default().column("eta", &cells, |cell| cell.0).column("phi", &cells, |cell| cell.1))
}

/// The id for each row of `coordinates`, in the part `EB`, `EE`, `HCAL` or `strip`.
#[pyfunction]
pub fn encode(part: &str, arrays: Named) -> Result<Named> {
    let id = |row: &[i32]| match (part, row) {
        ("EB", &[ieta, iphi]) => EcalId::barrel(ieta, iphi).map(EcalId::raw),
        ("EE", &[ix, iy, iz]) => EcalId::endcap(ix, iy, iz).map(EcalId::raw),
        ("HCAL", &[subdetector, ieta, iphi, depth]) => {
            let subdetector = Subdetector::ALL.into_iter().find(|&own| own as i32 == subdetector)?;
            HcalId::new(subdetector, ieta, iphi, depth).map(HcalId::raw)
        }
        ("strip", &[partition, layer, side, ring, number, stereo]) => {
            let all = [Partition::Tib, Partition::Tid, Partition::Tob, Partition::Tec];
            let partition = all.into_iter().find(|&own| own as i32 == partition)?;
            let id = ModuleId::new(partition, layer as u8, side as u32, ring as u32, number as u32)
                .with_stereo(stereo as u32);
            (module_coordinates(&id) == row).then_some(id.raw())
        }
        _ => None,
    };
    let (numbers, width) = (arrays.numbers::<i32>("coordinates")?, arrays.0.0["coordinates"].shape[1]);
    let ids = numbers
        .chunks(width)
        .map(|row| id(row).ok_or_else(|| usage(format!("{part} has no channel at {row:?}"))));
    Ok(Named::default().column("det_id", &ids.collect::<Result<Vec<_>>>()?, |&id| id))
}

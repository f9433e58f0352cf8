//! How a text table names a cell.

use bytemuck::Pod;
use hitforge_kernels::hcal::{HcalId, Subdetector};

use super::Cells;
use crate::text::Width;
use crate::{Channel, Column, Invalid, Row, Text};

/// How the names of the channels that read no cell begin. `NA` and `NT` are spare ones, and `HT` is a trigger tower.
const OTHER_CHANNELS: [&str; 11] =
    ["CALIB", "ZDC", "HBX", "HEX", "HOX", "LASMON", "CASTOR", "CRF", "NA", "NT", "HT"];
/// The depth that old tables give a calibration channel, under the name of its subdetector.
const NO_DEPTH: i32 = -99;

/// The subdetector of this name, or `None` for a channel that reads no cell.
pub(super) fn subdetector(row: &Row, name: &str) -> Result<Option<Subdetector>, Invalid> {
    let found = Subdetector::ALL.into_iter().find(|part| part.name().eq_ignore_ascii_case(name));
    let begins =
        |prefix: &&str| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    if found.is_none() && !OTHER_CHANNELS.iter().any(begins) {
        let known = "HB, HE, HO, HF, or a name such as ZDC_EM or CALIB_HB";
        return Err(row.invalid(format!("the subdetector is {name:?}, but should be {known}")));
    }
    Ok(found)
}

/// Takes `ieta iphi depth` from the row.
pub(super) fn read_coordinates(row: &mut Row, subdetector: Subdetector) -> Result<Option<HcalId>, Invalid> {
    let (ieta, iphi, depth) = (row.read("ieta")?, row.read("iphi")?, row.read("depth")?);
    let cell = HcalId::new(subdetector, ieta, iphi, depth);
    if cell.is_none() && depth != NO_DEPTH {
        let name = subdetector.name();
        return Err(row.invalid(format!("{name} has no cell at ieta {ieta}, iphi {iphi}, depth {depth}")));
    }
    Ok(cell)
}

impl Channel for HcalId {
    const KEYS: &'static [&'static [&'static str]] = &[&["ieta|eta", "iphi|phi", "depth|dep", "subdet|det"]];

    fn raw(self) -> u32 {
        self.raw()
    }

    fn from_raw(raw: u32) -> Option<Self> {
        Self::from_raw(raw).filter(|cell| cell.dense_index().is_some())
    }

    fn read(row: &mut Row) -> Result<Option<Self>, Invalid> {
        // Old tables of QIE constants open with the bin edges, which are the same for all chips.
        if row.peek().is_some_and(|first| first.eq_ignore_ascii_case("SHAPE")) {
            return Ok(None);
        }
        let Some(name) = row.fields().nth(3) else {
            return Err(row.invalid("a row should start with ieta, iphi, depth and the subdetector"));
        };
        let Some(subdetector) = subdetector(row, name)? else { return Ok(None) };
        let cell = read_coordinates(row, subdetector)?;
        row.word("the subdetector")?;
        Ok(cell)
    }

    fn label(self) -> String {
        format!("{} {} {} {}", self.ieta(), self.iphi(), self.depth(), self.subdetector().name())
    }
}

/// Reads a table in which `read` takes each cell's values, in a layout of its own.
pub(super) fn read_cells<V: Pod>(
    text: &Text,
    columns: &[Column],
    mut read: impl FnMut(&mut Row) -> Result<V, Invalid>,
) -> Result<Cells<V>, Invalid> {
    let headings: Vec<_> = columns.iter().flat_map(Column::headings).collect();
    let mut width = Width::default();
    Cells::from_rows(text.keyed_rows(HcalId::KEYS, &headings)?, |row| {
        let Some(cell) = <HcalId as Channel>::read(row)? else { return Ok(None) };
        // The number of fields tells the layout, so a row that has lost one must not pass for another.
        width.check(row)?;
        Ok(Some((cell, read(row)?)))
    })
}

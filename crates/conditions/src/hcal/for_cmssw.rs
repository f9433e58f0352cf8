//! Writes the text that CMSSW's `HcalDbASCIIIO` reads.
//!
//! The columns are those of its `getObject` and `dumpObject`, in `CalibCalorimetry/HcalAlgos/src/HcalDbASCIIIO.cc`
//! (iarspider-cmssw/cmssw 2266b15d3f21). It splits a line at blanks, and wants the unit of pedestals on the first line.
//! Its own dumps round to five decimals; here each number has the digits that give back its bits.

use std::fmt::Display;

use super::*;
use crate::error::invalid;
use crate::listing::Line;
use crate::record::Erased;
use crate::{Channel, Invalid, Listing};

/// The comment by which a table is known for one of ours.
pub(crate) const SIGNATURE: &str = "# Written by hitforge.";

const CAPACITORS: usize = 4;
const RANGES: usize = 4;
/// CMSSW stops reading, without a word, at a line that does not fit in a buffer of this size.
const LINE_BYTES: usize = 1024;

/// What the rows of a record are.
#[derive(Clone, Copy)]
enum Rows {
    /// Those of its own listing, and then the cell's id.
    WithId,
    /// Those of its own listing, with the id of the cell or tower in the first column.
    Map,
    /// Those of its own listing, and then two words that the reconstruction does not use.
    Sipms,
    Status,
    Means,
    Covariances,
}

/// The columns of a record's table, and its rows.
fn layout(kind: Kind) -> Option<(String, Rows)> {
    let is = |kinds: &[Kind]| kinds.contains(&kind);
    let cells = |values: &str, rows| Some((format!("eta phi dep det {values} DetId"), rows));
    let matrix = |name: &str| {
        let names = (0..CAPACITORS.pow(2)).map(|i| format!("{name}_{}_{}", i / CAPACITORS, i % CAPACITORS));
        names.collect::<Vec<_>>().join(" ")
    };
    let series =
        |name: &str| Vec::from_iter((0..CAPACITORS * RANGES).map(|i| format!("{name}_{i}"))).join(" ");
    match () {
        _ if is(&[Kind::of::<ElectronicsMap>()]) => {
            Some(("i cr sl tb dcc spigot fiber/slb fibcha/slbcha subdet ieta iphi depth".into(), Rows::Map))
        }
        _ if is(&[Kind::of::<SipmCharacteristics>()]) => {
            Some(("type pixels parLin1 parLin2 parLin3 crossTalk auxi1 auxi2".into(), Rows::Sipms))
        }
        _ if is(&[Kind::of::<Pedestals>(), Kind::of::<EffectivePedestals>()]) => {
            cells("cap0 cap1 cap2 cap3", Rows::Means)
        }
        _ if is(&[Kind::of::<PedestalWidths>(), Kind::of::<EffectivePedestalWidths>()]) => {
            cells(&matrix("cov"), Rows::Covariances)
        }
        _ if is(&[
            Kind::of::<QieTypes>(),
            Kind::of::<ResponseCorrections>(),
            Kind::of::<TimeCorrections>(),
        ]) =>
        {
            cells("value", Rows::WithId)
        }
        _ if is(&[Kind::of::<QieData>()]) => {
            cells(&[series("offset"), series("slope")].join(" "), Rows::WithId)
        }
        _ if is(&[Kind::of::<Gains>()]) => cells("cap0 cap1 cap2 cap3", Rows::WithId),
        _ if is(&[Kind::of::<ChannelQuality>()]) => cells("(base) value", Rows::Status),
        _ if is(&[Kind::of::<SipmParameters>()]) => {
            cells("type fcByPE darkCurrent auxi1 auxi2", Rows::WithId)
        }
        _ if is(&[Kind::of::<RecoParams>()]) => cells("param1 param2", Rows::WithId),
        _ => None,
    }
}

/// What CMSSW's own tables of a record have, and ours have not.
pub(crate) fn lacks(kind: Kind) -> Option<&'static str> {
    Some(match layout(kind)?.1 {
        Rows::Sipms => return None,
        Rows::Covariances => "the ZDC, calibration channels and the covariances between capacitors",
        _ => "the ZDC and calibration channels",
    })
}

pub(crate) fn has_text(kind: Kind) -> bool {
    layout(kind).is_some()
}

/// The table of a record that [has one](has_text).
pub(crate) fn text(kind: Kind, data: &Erased) -> Result<String, Invalid> {
    let (columns, rows) = layout(kind).expect("the record has a text form");
    let mut lines = Vec::new();
    if matches!(rows, Rows::Means | Rows::Covariances) {
        lines.push(format!("#U {}  << this is the unit", unit(cells(data))?));
    }
    lines.extend([format!("# {}: {}", kind.name, kind.about), SIGNATURE.into(), format!("# {columns}")]);
    match rows {
        Rows::WithId => list(kind, data, |row, id| lines.push(format!("{row} {id:X}"))),
        Rows::Map => list(kind, data, |row, id| {
            lines.push(format!("{id:X} {}", row.to_string().split_once(' ').unwrap_or_default().1));
        }),
        Rows::Sipms => list(kind, data, |row, _| lines.push(format!("{row} 0 0"))),
        Rows::Status => lines.extend(by_cell(data, |status: &u32| format!("(hex) {status:X}"))),
        Rows::Means => lines.extend(by_cell(data, |means: &Pedestal| numbers(means.values))),
        Rows::Covariances => lines.extend(by_cell(data, |widths: &Pedestal| numbers(covariances(widths)))),
    }
    if let Some(line) = lines.iter().find(|line| line.len() >= LINE_BYTES) {
        return Err(invalid!(
            "the row \"{line:.40}…\" has more than the {LINE_BYTES} bytes that CMSSW reads of a line"
        ));
    }
    Ok(lines.join("\n") + "\n")
}

fn cells<V: 'static>(data: &Erased) -> &Cells<V> {
    data.downcast_ref().expect("the layout is that of the record")
}

fn by_cell<V: 'static>(data: &Erased, values: impl Fn(&V) -> String) -> impl Iterator<Item = String> {
    cells(data).iter().map(move |(cell, own)| format!("{} {} {:X}", cell.label(), values(own), cell.raw()))
}

/// Gives `take` each row of a record's listing, with its channel's id.
fn list(kind: Kind, data: &Erased, mut take: impl FnMut(&dyn Display, u32)) {
    let mut sink = |line: Line| {
        if let Line::Channel { id, key, values } = line {
            take(&format_args!("{key} {values}"), id);
        }
    };
    (kind.list)(data, &mut Listing { sink: &mut sink });
}

fn numbers(values: impl IntoIterator<Item = f32>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
}

/// Only the diagonal is known.
fn covariances(widths: &Pedestal) -> impl Iterator<Item = f32> {
    let row =
        |(own, width): (usize, f32)| (0..CAPACITORS).map(move |i| if i == own { width * width } else { 0.0 });
    widths.values.into_iter().enumerate().flat_map(row)
}

fn unit(table: &Cells<Pedestal>) -> Result<&'static str, Invalid> {
    match table.iter().filter(|(_, own)| own.is_adc()).count() {
        0 => Ok("fC"),
        count if count == table.len() => Ok("ADC"),
        count => Err(invalid!(
            "{count} of its {} cells are in ADC counts and the others in fC, but CMSSW's table has one unit",
            table.len()
        )),
    }
}

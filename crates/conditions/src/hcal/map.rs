//! The electronics map: which cell or trigger tower each readout channel belongs to.

use bytemuck::{Pod, Zeroable};
use hitforge_kernels::hcal::{ElectronicsId, HcalId, TriggerTowerId};

use super::cell::{read_coordinates, subdetector};
use crate::error::invalid;
use crate::record::records;
use crate::{Array, Arrays, Channel, Column, Data, Invalid, Listing, Row, Table, Text};

/// The columns of CMSSW's text form. The first is a comment.
const HEADER: [&str; 12] = [
    "i",
    "cr|crate",
    "sl|slot",
    "tb",
    "dcc",
    "spigot",
    "fiber/slb|fib/slb|fiber",
    "fibcha/slbcha|fibch/slbch|channel",
    "subdet|det",
    "ieta|eta",
    "iphi|phi",
    "depth|dep",
];
/// CMSSW's id of an HCAL channel that is known, and reads nothing.
const UNDEFINED: u32 = 0x4000_0000;
/// A trigger tower's depth column has its version in the tens.
const VERSION_STEP: i32 = 10;

records! {
    /// There is no nominal one. Its parts, such as a file for each subdetector, are joined by `+=`.
    ElectronicsMap("hcal.electronics_map"): Map {
        about: "the cell or trigger tower of each readout channel",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A cell of HB, HE, HO or HF.
    Cell(HcalId),
    Tower(TriggerTowerId),
    /// Something that is not reconstructed: a calibration diode, the laser monitor, the ZDC, or nothing.
    Auxiliary,
}

impl Target {
    pub fn from_raw(raw: u32) -> Self {
        let cell = <HcalId as Channel>::from_raw(raw).map(Self::Cell);
        cell.or(TriggerTowerId::from_raw(raw).map(Self::Tower)).unwrap_or(Self::Auxiliary)
    }

    /// The bits of the cell's or the tower's id.
    pub fn raw(self) -> Option<u32> {
        match self {
            Self::Cell(cell) => Some(cell.raw()),
            Self::Tower(tower) => Some(tower.raw()),
            Self::Auxiliary => None,
        }
    }
}

/// An electronics id without the bits that play no part in a look-up.
#[derive(Clone, Copy, Debug)]
struct Address(ElectronicsId);

impl Address {
    fn of(id: ElectronicsId) -> Self {
        let make = if id.is_utca() { ElectronicsId::utca } else { ElectronicsId::vme };
        let address = make(id.dcc(), id.spigot(), id.fiber(), id.fiber_channel());
        Self(if id.is_trigger_chain() { address.in_trigger_chain() } else { address })
    }
}

impl Channel for Address {
    const KEYS: &'static [&'static [&'static str]] = &[&HEADER];

    fn raw(self) -> u32 {
        self.0.raw()
    }

    fn from_raw(raw: u32) -> Option<Self> {
        Some(Self::of(ElectronicsId::from_raw(raw)))
    }

    fn read(row: &mut Row) -> Result<Option<Self>, Invalid> {
        read_id(row).map(|id| Some(Self::of(id)))
    }

    fn label(self) -> String {
        self.0.to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Link {
    readout: ElectronicsId,
    target: u32,
}

fn link(readout: ElectronicsId, target: Target) -> (Address, Link) {
    (Address::of(readout), Link { readout, target: target.raw().unwrap_or(UNDEFINED) })
}

/// The electronics map, of both chains. Several channels may read one cell, as they did while VME and uTCA crates ran
/// side by side. Collecting `(ElectronicsId, Target)` pairs makes one, in which the last pair of each channel counts.
#[derive(Clone, Debug, PartialEq)]
pub struct Map(Table<Address, Link>);

impl Map {
    /// What a channel belongs to, if the map has it.
    pub fn get(&self, readout: ElectronicsId) -> Option<Target> {
        self.0.get(Address::of(readout)).map(|link| Target::from_raw(link.target))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (ElectronicsId, Target)> + '_ {
        self.0.iter().map(|(_, link)| (link.readout, Target::from_raw(link.target)))
    }

    /// The cells that are read out, each once and by id.
    pub fn cells(&self) -> Vec<HcalId> {
        let mut cells: Vec<_> = self
            .iter()
            .filter_map(|(_, target)| if let Target::Cell(cell) = target { Some(cell) } else { None })
            .collect();
        cells.sort_unstable();
        cells.dedup();
        cells
    }
}

impl FromIterator<(ElectronicsId, Target)> for Map {
    fn from_iter<I: IntoIterator<Item = (ElectronicsId, Target)>>(channels: I) -> Self {
        Self(channels.into_iter().map(|(readout, target)| link(readout, target)).collect())
    }
}

/// Takes the columns before the subdetector's name, which tells the chain.
fn read_id(row: &mut Row) -> Result<ElectronicsId, Invalid> {
    row.word("the first column")?;
    let (crate_id, slot) = (row.read("the crate")?, row.read("the slot")?);
    let half = row.word("tb")?.to_ascii_lowercase();
    let (dcc, spigot) = (row.read("the DCC")?, row.read("the spigot")?);
    let (fiber, channel) = (row.read("the fiber")?, row.read("the channel")?);
    let trigger =
        row.peek().is_some_and(|name| name.eq_ignore_ascii_case("HT") || name.eq_ignore_ascii_case("NT"));
    let id = match half.as_str() {
        "t" | "b" if trigger => {
            ElectronicsId::vme_trigger(dcc, spigot, fiber, channel).with_htr(crate_id, slot, half == "t")
        }
        "t" | "b" => ElectronicsId::vme(dcc, spigot, fiber, channel).with_htr(crate_id, slot, half == "t"),
        "u" if trigger => ElectronicsId::utca(crate_id, slot, fiber, channel).in_trigger_chain(),
        "u" => ElectronicsId::utca(crate_id, slot, fiber, channel),
        _ => return Err(row.invalid(format!("tb is {half:?}, but should be t or b for VME, or u for uTCA"))),
    };
    let (dcc, spigot) = if id.is_utca() { (0, 0) } else { (dcc, spigot) };
    if numbers(id) != [crate_id, slot, dcc, spigot, fiber, channel] {
        return Err(row.invalid("the crate, slot, DCC, spigot, fiber or channel is out of range"));
    }
    Ok(id)
}

/// The crate, slot, DCC, spigot, fibre and channel, as the text form has them.
fn numbers(id: ElectronicsId) -> [u32; 6] {
    let (dcc, spigot) = if id.is_utca() { (0, 0) } else { (id.dcc(), id.spigot()) };
    let fiber = if id.is_trigger_chain() && !id.is_utca() { id.slb_site() } else { id.fiber() };
    [id.crate_id(), id.slot(), dcc, spigot, fiber, id.fiber_channel()]
}

fn read_target(row: &mut Row) -> Result<Target, Invalid> {
    let name = row.word("the subdetector")?;
    if name.eq_ignore_ascii_case("HT") {
        let (ieta, iphi) = (row.read("ieta")?, row.read("iphi")?);
        let depth: i32 = if row.remaining() == 0 { 0 } else { row.read("depth")? };
        let tower = TriggerTowerId::new(ieta, iphi, depth % VERSION_STEP, depth / VERSION_STEP);
        let cause =
            || row.invalid(format!("there is no trigger tower at ieta {ieta}, iphi {iphi}, depth {depth}"));
        return tower.map(Target::Tower).ok_or_else(cause);
    }
    let Some(subdetector) = subdetector(row, name)? else { return Ok(Target::Auxiliary) };
    Ok(read_coordinates(row, subdetector)?.map_or(Target::Auxiliary, Target::Cell))
}

impl Data for Map {
    fn from_text(text: &Text, _: &[Column]) -> Result<Self, Invalid> {
        let read = |row: &mut Row| Ok(Some(link(read_id(row)?, read_target(row)?)));
        Table::from_rows(text.rows_by(&HEADER)?, read).map(Self)
    }

    fn list(&self, _: &[Column], listing: &mut Listing) {
        listing.header(&HEADER);
        for (id, target) in self.iter() {
            let [crate_id, slot, dcc, spigot, fiber, channel] = numbers(id);
            let half = id.is_top().map_or('u', |top| if top { 't' } else { 'b' });
            let (name, ieta, iphi, depth) = match target {
                Target::Cell(cell) => (cell.subdetector().name(), cell.ieta(), cell.iphi(), cell.depth()),
                Target::Tower(tower) => {
                    ("HT", tower.ieta(), tower.iphi(), tower.depth() + VERSION_STEP * tower.version())
                }
                Target::Auxiliary => (if id.is_trigger_chain() { "NT" } else { "NA" }, 0, 0, 0),
            };
            listing.channel(
                target.raw().unwrap_or(UNDEFINED),
                format_args!("{} {crate_id} {slot} {half} {dcc} {spigot} {fiber} {channel}", id.raw()),
                format_args!("{name} {ieta} {iphi} {depth}"),
            );
        }
    }

    fn to_arrays(&self, _: &[Column]) -> Arrays<'_> {
        let column = |field: fn(&Link) -> u32| Array::collect(self.0.iter().map(|(_, link)| field(link)));
        Arrays::default()
            .with("electronicsId", column(|link| link.readout.raw()))
            .with("detId", column(|link| link.target))
    }

    fn from_arrays(arrays: &Arrays, _: &[Column]) -> Result<Self, Invalid> {
        let (ids, targets) = (arrays.get::<u32>("electronicsId")?, arrays.get::<u32>("detId")?);
        let map: Self = ids
            .iter()
            .zip(&targets)
            .map(|(&id, &raw)| (ElectronicsId::from_raw(id), Target::from_raw(raw)))
            .collect();
        if ids.len() != targets.len() || map.0.len() != ids.len() {
            return Err(invalid!("arrays electronicsId and detId should have one entry for each channel"));
        }
        Ok(map)
    }

    fn patch(&mut self, patch: Self) {
        self.0.patch(patch.0);
    }

    fn check(&mut self, _: &[Column]) -> Result<Option<String>, Invalid> {
        let crossed = |(id, target): &(ElectronicsId, Target)| match target {
            Target::Cell(_) => id.is_trigger_chain(),
            Target::Tower(_) => !id.is_trigger_chain(),
            Target::Auxiliary => false,
        };
        match self.iter().find(crossed) {
            Some((id, _)) => Err(invalid!("{id} is mapped to an id of the other chain")),
            None => Ok(None),
        }
    }
}

//! How text tables name crystals, trigger towers, and the two parts of the ECAL.

use hitforge_kernels::ecal::{EcalId, Place, TowerId};

use crate::error::invalid;
use crate::{Channel, Column, Data, Field, Invalid, Row, Table, Text};

/// Raw ids have their detector in the top four bits, so no coordinate or constant is as large.
const LOWEST_RAW_ID: u32 = 1 << 28;

fn raw_id(field: Option<&str>) -> Option<u32> {
    field.and_then(<u32 as Field>::parse).filter(|&raw| raw >= LOWEST_RAW_ID)
}

/// A crystal is named by `ieta iphi 0` or `ix iy iz`, or by its raw id.
impl Channel for EcalId {
    const KEYS: &[&[&str]] = &[
        &["ix|ieta|ieta/ix|ix/ieta|eta|x", "iy|iphi|iphi/iy|iy/iphi|phi|y", "iz|zside|side|z"],
        &["detId|rawId|cmsswId|id"],
    ];

    fn raw(self) -> u32 {
        self.raw()
    }

    fn from_raw(raw: u32) -> Option<Self> {
        Self::from_raw(raw)
    }

    fn read(row: &mut Row) -> Result<Option<Self>, Invalid> {
        if let Some(raw) = raw_id(row.peek()) {
            row.word("the raw id")?;
            return Self::from_raw(raw)
                .map(Some)
                .ok_or_else(|| row.invalid(format!("{raw} is no crystal's id")));
        }
        let u = row.read("ieta or ix (or a raw id)")?;
        let v = row.read("iphi or iy")?;
        let iz = row.read("iz")?;
        let id = if iz == 0 { Self::barrel(u, v) } else { Self::endcap(u, v, iz) };
        let hint = "a row starts with ieta iphi 0 in the barrel, ix iy ±1 in the endcaps, or a raw id";
        id.map(Some).ok_or_else(|| row.invalid(format!("there is no crystal at {u} {v} {iz}; {hint}")))
    }

    fn label(self) -> String {
        match self.place() {
            Place::Barrel { ieta, iphi } => format!("{ieta} {iphi} 0"),
            Place::Endcap { ix, iy, iz } => format!("{ix} {iy} {iz}"),
        }
    }

    /// The dumps of the ECAL group end each row with the raw id.
    fn check_rest(self, row: &mut Row) -> Result<(), Invalid> {
        match raw_id(row.fields().next_back()).and_then(Self::from_raw) {
            Some(other) if other != self => {
                Err(row.invalid(format!("the row is for {self}, but its raw id is that of {other}")))
            }
            _ => Ok(()),
        }
    }
}

/// A trigger tower is named by `ieta iphi`, or by its raw id.
impl Channel for TowerId {
    const KEYS: &[&[&str]] = &[&["ieta", "iphi"], &["detId|rawId|id"]];

    fn raw(self) -> u32 {
        self.raw()
    }

    fn from_raw(raw: u32) -> Option<Self> {
        Self::from_raw(raw)
    }

    fn read(row: &mut Row) -> Result<Option<Self>, Invalid> {
        let tower = match raw_id(row.peek()) {
            Some(_) => Self::from_raw(row.read("the raw id")?),
            None => Self::new(row.read("ieta")?, row.read("iphi")?),
        };
        tower.map(Some).ok_or_else(|| row.invalid("there is no such trigger tower"))
    }

    fn label(self) -> String {
        format!("{} {}", self.ieta(), self.iphi())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Barrel,
    Endcap,
}

impl Part {
    /// Both parts, in the order in which arrays by part hold them.
    pub const ALL: [Self; 2] = [Self::Barrel, Self::Endcap];

    /// `EB` or `EE`.
    pub fn name(self) -> &'static str {
        ["EB", "EE"][self as usize]
    }

    pub fn of(crystal: EcalId) -> Self {
        if crystal.is_barrel() { Self::Barrel } else { Self::Endcap }
    }
}

impl Channel for Part {
    const KEYS: &[&[&str]] = &[&["part|subdet|subdetector|detector"]];
    const ID: &str = "subdet";

    /// CMSSW's `EcalSubdetector`.
    fn raw(self) -> u32 {
        self as u32 + 1
    }

    fn from_raw(raw: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|part| part.raw() == raw)
    }

    fn read(row: &mut Row) -> Result<Option<Self>, Invalid> {
        let word = row.word("EB or EE")?;
        let part = Self::ALL.into_iter().find(|part| part.label().eq_ignore_ascii_case(word));
        part.map(Some).ok_or_else(|| row.invalid(format!("a row starts with EB or EE, not with {word:?}")))
    }

    fn label(self) -> String {
        self.name().to_owned()
    }
}

impl<V: Copy> Table<Part, V> {
    /// The table with these constants for the barrel and the endcaps.
    pub fn of_parts(values: [V; 2]) -> Self {
        Part::ALL.into_iter().zip(values).collect()
    }

    /// The constants of the barrel and the endcaps.
    ///
    /// # Panics
    /// If one is missing, which is never so in a record from a [`Snapshot`](crate::Snapshot).
    pub fn parts(&self) -> [V; 2] {
        Part::ALL.map(|part| *self.get(part).expect("the record's check asks for both parts"))
    }

    pub(super) fn check_parts(&self) -> Result<(), Invalid> {
        match Part::ALL.into_iter().find(|&part| self.get(part).is_none()) {
            Some(part) => Err(invalid!("there is no usable row for {}", part.label())),
            None => Ok(()),
        }
    }
}

impl<V> Table<EcalId, V> {
    /// The table in which all barrel crystals have one set of constants, and all endcap crystals another.
    pub fn by_part(values: [V; 2]) -> Self {
        Self::shared(values.into(), EcalId::all().map(|id| (id, Part::of(id) as usize)))
    }
}

/// Reads a row for each part, or the one line `EB= 0.04 EE= 0.07` of the ECAL group's dumps.
pub(super) fn read_pair(text: &Text, columns: &[Column]) -> Result<Table<Part, f32>, Invalid> {
    let is_dump = |row: &Row| row.len() == 4 && row.fields().step_by(2).eq(["EB=", "EE="]);
    let mut rows = text.rows();
    let Some(mut row) = rows.next().filter(is_dump) else { return Data::from_text(text, columns) };
    if let Some(second) = rows.next() {
        return Err(second.invalid("the file holds more than one interval; give one of them"));
    }
    let mut value = |part| row.word(part).and_then(|_| row.read(part));
    Ok(Table::of_parts([value("EB")?, value("EE")?]))
}

//! Which channel reads each endcap crystal, and which trigger tower it adds to. The barrel's map is arithmetic.

use bytemuck::{Pod, Zeroable};
use hitforge_kernels::ecal::{Dcc, ENDCAP_CRYSTALS, EcalId, ElectronicsId, READOUT_CHANNELS, TowerId};

use crate::error::invalid;
use crate::record::records;
use crate::{Channel, Column, Data, Invalid, Record, Table, Text};

records! {
    /// The endcaps' electronics map. It has no nominal form.
    ElectronicsMap("ecal.electronics_map"): Table<EcalId, Wiring> {
        about: "read-out channel and trigger tower of each endcap crystal, as in CMSSW's EEMap.txt",
        columns: &[
            Column::of::<u8>("dcc"),
            Column::of::<u8>("tower|ccu"),
            Column::of::<u8>("strip"),
            Column::of::<u8>("xtal|crystal"),
            Column::of::<u8>("tcc"),
            Column::of::<u8>("tcc_tower|tt"),
        ],
        from_text: read_map,
        check: check_map,
    }
}

/// `EEMap.txt` has a number that we do not use before our columns, and two after them.
fn read_map(text: &Text) -> Result<Table<EcalId, Wiring>, Invalid> {
    let headings: Vec<_> = ElectronicsMap::COLUMNS.iter().flat_map(Column::headings).collect();
    let is_named = text.has_columns(&headings.iter().map(String::as_str).collect::<Vec<_>>());
    if is_named || text.rows().next().is_none_or(|row| row.len() != EEMAP_FIELDS) {
        return Data::from_text(text, ElectronicsMap::COLUMNS);
    }
    Table::from_rows(text.keyed_rows(EcalId::KEYS, &[""; 0])?, |row| {
        let crystal = EcalId::read(row)?;
        row.word("the crystal's number in its supercrystal")?;
        let wiring = bytemuck::cast(row.read_array::<u8, 6>("a card, tower, strip or crystal number")?);
        row.read_array::<u8, 2>("a pseudo-strip's number")?;
        row.finish().map(|()| crystal.map(|crystal| (crystal, wiring)))
    })
}

/// A crystal left out would look like a channel with nothing on it, and be lost in silence.
fn check_map(map: &Table<EcalId, Wiring>) -> Result<(), Invalid> {
    let mut crystals = vec![None; READOUT_CHANNELS];
    for (crystal, &wiring) in map.iter() {
        if crystal.is_barrel() {
            return Err(invalid!("it has a row for {crystal}, but the barrel's map is fixed"));
        }
        let (Some(channel), Some(_)) = (wiring.channel(), wiring.trigger_tower()) else {
            return Err(invalid!("{crystal} has {wiring:?}, which the endcaps do not have"));
        };
        if let Some(other) = crystals[channel.index()].replace(crystal) {
            return Err(invalid!("{other} and {crystal} are both on {channel}"));
        }
    }
    match EcalId::all().find(|&crystal| !crystal.is_barrel() && map.get(crystal).is_none()) {
        Some(first) => Err(invalid!(
            "it has {} of the {ENDCAP_CRYSTALS} endcap crystals; the first one missing is {first}",
            map.len()
        )),
        None => Ok(()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Wiring {
    /// The data concentrator card, 1 to 9 or 46 to 54.
    pub dcc: u8,
    pub tower: u8,
    /// The strip in the tower, 1 to 5.
    pub strip: u8,
    /// The crystal in the strip, 1 to 5.
    pub xtal: u8,
    /// The trigger concentrator card, 1 to 36 or 73 to 108.
    pub tcc: u8,
    pub tcc_tower: u8,
}

impl Wiring {
    fn channel(self) -> Option<ElectronicsId> {
        let dcc = Dcc::new(self.dcc.into()).filter(|dcc| !dcc.is_barrel())?;
        ElectronicsId::new(dcc, self.tower.into(), self.strip.into(), self.xtal.into())
            .filter(|channel| channel.tower() <= dcc.last_tower())
    }

    fn trigger_tower(self) -> Option<TowerId> {
        TowerId::from_tcc(self.tcc.into(), self.tcc_tower.into()).filter(|tower| !tower.is_barrel())
    }
}

/// In the data of a loaded [`ElectronicsMap`], both of these have an answer for every crystal.
impl Table<EcalId, Wiring> {
    /// The channel that reads a crystal of the barrel or the endcaps.
    pub fn channel(&self, crystal: EcalId) -> Option<ElectronicsId> {
        ElectronicsId::of_barrel_crystal(crystal).or_else(|| self.get(crystal)?.channel())
    }

    /// The trigger tower of a crystal of the barrel or the endcaps.
    pub fn trigger_tower(&self, crystal: EcalId) -> Option<TowerId> {
        crystal.barrel_tower().or_else(|| self.get(crystal)?.trigger_tower())
    }
}

const EEMAP_FIELDS: usize = 12;

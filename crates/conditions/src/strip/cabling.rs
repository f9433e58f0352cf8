//! Which APV pair each FED channel reads.

use bytemuck::{Pod, Zeroable};
use hitforge_kernels::strip::{ElectronicsId, MAX_PAIRS, ModuleId};

use super::key::{DET_ID, read_module};
use crate::error::invalid;
use crate::record::records;
use crate::text::Width;
use crate::{Channel, Column, Invalid, Table, Text};

/// The far end of a FED channel's fibre.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Connection {
    pub det_id: u32,
    /// The channel of the module's laser driver, 1 to 3. A module with two pairs leaves out the middle one.
    pub lld_channel: u32,
}

impl Connection {
    /// The I²C address of a module's first APV. The others follow, two to a laser.
    pub const FIRST_I2C_ADDRESS: u32 = 32;

    /// The connection to APV pair 0 to 2 of a module.
    pub fn to_pair(module: ModuleId, pair: usize) -> Self {
        Self { det_id: module.raw(), lld_channel: pair as u32 + 1 }
    }

    /// The APV pair, in a module that has this many.
    pub fn pair(self, pairs: usize) -> usize {
        (self.lld_channel as usize).min(pairs).saturating_sub(1)
    }
}

records! {
    /// The FED cabling. Text has the columns `fedId fedCh detId lldChannel`, and any others after them.
    ///
    /// With a header they may stand in any order, and `apvPair` (0 to 2) or `i2cAddress` (32 to 37) may replace
    /// `lldChannel`. A row whose `detId` is 0 or `0xffffffff` is an unconnected channel.
    Cabling("strip.cabling"): Table<ElectronicsId, Connection> {
        about: "the module and laser that each FED channel reads",
        columns: &[Column::of::<u32>("detId"), Column::of::<u32>("lldChannel")],
        from_text: read_cabling,
        check: check_cabling,
    }
}

fn read_cabling(text: &Text) -> Result<Table<ElectronicsId, Connection>, Invalid> {
    // The name of the last column, its value for the first laser, and its step from one laser to the next.
    const LASERS: [(&str, u32, u32); 3] =
        [("lldChannel", 1, 1), ("apvPair", 0, 1), ("i2cAddress", Connection::FIRST_I2C_ADDRESS, 2)];
    let (name, first, step) =
        LASERS.into_iter().find(|(name, ..)| text.has_columns(&[DET_ID, name])).unwrap_or(LASERS[0]);
    let columns = [ElectronicsId::KEYS[0], &[DET_ID, name]].concat();
    let mut width = Width::default();
    Table::from_rows(text.rows_by(&columns)?, |row| {
        let Some(channel) = ElectronicsId::read(row)? else { return Ok(None) };
        if matches!(row.clone().read("detId"), Ok(0 | u32::MAX)) {
            return Ok(None);
        }
        let module = read_module(row)?;
        let value = row.read::<u32>(name)?;
        width.check(row)?;
        let last = first + step * MAX_PAIRS as u32 - 1;
        if !(first..=last).contains(&value) {
            return Err(row.invalid(format!("{name} is {value}, but should be from {first} to {last}")));
        }
        Ok(Some((channel, Connection::to_pair(module, ((value - first) / step) as usize))))
    })
}

fn check_cabling(table: &Table<ElectronicsId, Connection>) -> Result<(), Invalid> {
    let is_sound = |connection: &Connection| {
        ModuleId::from_raw(connection.det_id).is_some()
            && (1..=MAX_PAIRS as u32).contains(&connection.lld_channel)
    };
    match table.iter().find(|(_, connection)| !is_sound(connection)) {
        Some((channel, Connection { det_id, lld_channel })) => Err(invalid!(
            "{channel} leads to laser {lld_channel} of {det_id}, which is not laser 1 to 3 of a strip module"
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::read;
    use super::*;

    #[test]
    fn every_way_to_name_the_pair_gives_the_same_table() {
        let plain = read::<Cabling>("50 0 369121342 3 77\n50 1 369121342 2 77\n50 2 0 0 0").unwrap();
        let last = plain.get(ElectronicsId::new(50, 0).unwrap()).unwrap();
        assert_eq!((plain.len(), last.det_id, last.pair(3), last.pair(2)), (2, 369_121_342, 2, 1));
        for text in [
            "det_id,apv_pair,fed_id,fed_ch\n369121342,2,50,0\n369121342,1,50,1",
            "detid;fedid;i2cchannel;i2caddress;fedchannel\n369121342;50;16;37;0\n369121342;50;16;34;1",
        ] {
            assert_eq!(read::<Cabling>(text).unwrap(), plain);
        }
    }

    #[test]
    fn a_pair_number_is_not_taken_for_a_laser() {
        let message = read::<Cabling>("50 0 369121342 1\n50 1 369121342 0").unwrap_err();
        assert_eq!(message, "line 2: lldChannel is 0, but should be from 1 to 3");
    }
}

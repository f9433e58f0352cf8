//! The energy scale of trigger primitives, from which dead front ends are recovered.
//!
//! A tower's transverse energy is a 10-bit fraction of the saturation energy, which a look-up table
//! compresses to the 8-bit code that is sent. Towers are in groups that share a table.

use hitforge_kernels::ecal::{TOWERS, TowerId};

use super::Part;
use crate::record::records;
use crate::table::numbered_channel;
use crate::{Column, Kind, Result, Snapshot, Table};

const STEPS: usize = 1024;

records! {
    TriggerSaturation("ecal.trigger_saturation"): Table<Part, f64> {
        about: "transverse energy at which a trigger tower saturates, in GeV",
        columns: &[Column::of::<f64>("et|etsat|value").positive()],
        nominal: |_| Ok(Table::of_parts([128.0; 2])),
        check: Table::check_parts,
    }

    TriggerLutGroups("ecal.trigger_lut_groups"): Table<TowerId, u32> {
        about: "which look-up table each trigger tower uses",
        columns: &[Column::of::<u32>("group")],
        nominal: |_| Ok(Table::uniform(0, (0..TOWERS).filter_map(TowerId::from_index))),
    }

    /// The look-up tables, with the code in the low eight bits of each entry.
    TriggerLuts("ecal.trigger_luts"): Table<LutGroup, [u32; STEPS]> {
        about: "8-bit code of each of the 1024 steps of transverse energy",
        columns: &[Column::of::<u32>("code").shaped(&[STEPS])],
        nominal: |_| Ok(Table::uniform(std::array::from_fn(|step| step as u32 / 4), [LutGroup(0)])),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LutGroup(pub u32);

numbered_channel!(LutGroup, "group");

/// The transverse energy, in GeV, that each 8-bit code of each tower stands for.
///
/// As in CMSSW's `EcalTPGScale`, it is the lowest energy that gives the code, or 0 if none does.
/// A tower that has no look-up table is absent.
pub fn trigger_scale(snapshot: &Snapshot) -> Result<Table<TowerId, [f32; 256]>> {
    snapshot.require(&[
        Kind::of::<TriggerSaturation>(),
        Kind::of::<TriggerLutGroups>(),
        Kind::of::<TriggerLuts>(),
    ])?;
    let saturation = snapshot.get::<TriggerSaturation>()?.parts();
    let groups = snapshot.get::<TriggerLutGroups>()?;
    let luts = snapshot.get::<TriggerLuts>()?;
    let scales = groups.iter().filter_map(|(tower, &group)| {
        let step_gev = saturation[usize::from(!tower.is_barrel())] / STEPS as f64;
        let mut scale = [0.0; 256];
        for (step, &entry) in luts.get(LutGroup(group))?.iter().enumerate().rev() {
            scale[usize::from(entry as u8)] = (step_gev * step as f64) as f32;
        }
        Some((tower, scale))
    });
    Ok(scales.collect())
}

//! The text of a record that has a value for each strip.

use std::collections::BTreeMap;

use hitforge_kernels::strip::{APV_STRIPS, MAX_STRIPS};

use super::Apv;
use super::key::{DET_ID, read_module};
use crate::error::invalid;
use crate::text::Width;
use crate::{Channel, Column, Data, Invalid, Table, Text};

/// Reads a row per APV, which has the stored `columns`, or else a row per strip. That has the column `name` in ADC counts,
/// which `store` converts.
pub(super) fn read(
    text: &Text,
    columns: &[Column],
    name: &'static str,
    store: fn(f32) -> u16,
) -> Result<Table<Apv, [u16; APV_STRIPS]>, Invalid> {
    const MISSING: u16 = u16::MAX;
    if text.rows().next().is_none_or(|row| row.len() >= APV_STRIPS) {
        return Table::from_text(text, columns);
    }
    let mut apvs = BTreeMap::new();
    let mut width = Width::default();
    for mut row in text.rows_by(&[DET_ID, "strip", name])? {
        let module = read_module(&mut row)?;
        let strip = row.read::<usize>("strip")?;
        let counts = row.read::<f32>(name)?;
        row.check_decimals()?;
        width.check(&row)?;
        let apv = Apv::new(module, strip / APV_STRIPS).ok_or_else(|| {
            row.invalid(format!("strip is {strip}, but should be from 0 to {}", MAX_STRIPS - 1))
        })?;
        if !(0.0..1024.0).contains(&counts) {
            return Err(row.invalid(format!("{name} is {counts}, but should be from 0 to 1023")));
        }
        let value = store(counts);
        let cell = &mut apvs.entry(apv).or_insert([MISSING; APV_STRIPS])[strip % APV_STRIPS];
        if ![MISSING, value].contains(&std::mem::replace(cell, value)) {
            return Err(row.invalid(format!("strip {strip} of module {module} already has another {name}")));
        }
    }
    for (apv, values) in &apvs {
        if let Some(strip) = values.iter().position(|&value| value == MISSING) {
            let strip = apv.number() * APV_STRIPS + strip;
            let label = apv.label();
            return Err(invalid!("APV {label} lacks strip {strip}; give whole APVs, counting strips from 0"));
        }
    }
    Ok(apvs.into_iter().collect())
}

//! The noise of each strip.

use std::collections::BTreeMap;

use hitforge_kernels::strip::{APV_STRIPS, MAX_STRIPS};

use super::key::{DET_ID, read_module};
use super::{Apv, Modules};
use crate::error::invalid;
use crate::record::records;
use crate::text::Width;
use crate::{Channel, Column, Data, Invalid, Record, Table, Text};

/// 5 ADC counts.
const NOMINAL_TENTHS: u16 = 50;

records! {
    /// The noise of each strip before gain, in tenths of an ADC count as in CMSSW. A strip with 0 has none.
    ///
    /// Text has a row per APV, `detId apv` and 128 values in tenths, or a row per strip, `detId strip noise` with strips
    /// counted from 0 and the noise in ADC counts.
    Noise("strip.noise"): Table<Apv, [u16; APV_STRIPS]> {
        about: "the noise of each strip, in tenths of an ADC count",
        columns: &[Column::of::<u16>("noiseTenths").shaped(&[APV_STRIPS]).unchecked()],
        nominal: |snapshot| Ok(Table::uniform([NOMINAL_TENTHS; APV_STRIPS], Modules::apvs(snapshot)?)),
        from_text: read_noise,
    }
}

fn read_noise(text: &Text) -> Result<Table<Apv, [u16; APV_STRIPS]>, Invalid> {
    match text.rows().next() {
        Some(row) if row.len() < APV_STRIPS => by_strip(text),
        _ => Table::from_text(text, Noise::COLUMNS),
    }
}

impl Noise {
    /// The nearest number of tenths to a noise in ADC counts.
    #[inline]
    pub fn tenths(counts: f32) -> u16 {
        // This is `round`, without its call to the C library.
        (f64::from(10.0 * counts) + 0.5) as u16
    }
}

fn by_strip(text: &Text) -> Result<Table<Apv, [u16; APV_STRIPS]>, Invalid> {
    const MISSING: u16 = u16::MAX;
    let mut apvs = BTreeMap::new();
    let mut width = Width::default();
    for mut row in text.rows_by(&[DET_ID, "strip", "noise"])? {
        let module = read_module(&mut row)?;
        let strip = row.read::<usize>("strip")?;
        let noise = row.read::<f32>("noise")?;
        row.check_decimals()?;
        width.check(&row)?;
        let apv = Apv::new(module, strip / APV_STRIPS).ok_or_else(|| {
            row.invalid(format!("strip is {strip}, but should be from 0 to {}", MAX_STRIPS - 1))
        })?;
        if !(0.0..1024.0).contains(&noise) {
            return Err(row.invalid(format!("noise is {noise}, but should be from 0 to 1023")));
        }
        let tenths = Noise::tenths(noise);
        let cell = &mut apvs.entry(apv).or_insert([MISSING; APV_STRIPS])[strip % APV_STRIPS];
        if ![MISSING, tenths].contains(&std::mem::replace(cell, tenths)) {
            return Err(row.invalid(format!("strip {strip} of module {module} already has another noise")));
        }
    }
    for (apv, noise) in &apvs {
        if let Some(strip) = noise.iter().position(|&tenths| tenths == MISSING) {
            let strip = apv.number() * APV_STRIPS + strip;
            let label = apv.label();
            return Err(invalid!("APV {label} lacks strip {strip}; give whole APVs, counting strips from 0"));
        }
    }
    Ok(apvs.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::super::read;
    use super::*;

    fn rows(strips: std::ops::Range<usize>, noise: &str) -> String {
        strips.map(|strip| format!("369120278 {strip} {noise}\n")).collect()
    }

    #[test]
    fn rows_per_strip_and_per_apv_agree() {
        let by_apv = read::<Noise>(&format!("369120278 1{}", " 57".repeat(APV_STRIPS))).unwrap();
        assert_eq!(read::<Noise>(&rows(128..256, "5.68")).unwrap(), by_apv);
    }

    #[test]
    fn strips_counted_from_one_are_refused() {
        assert!(read::<Noise>(&rows(1..513, "5.7")).unwrap_err().contains("lacks strip 0"));
    }
}

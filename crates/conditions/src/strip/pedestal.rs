//! The pedestal of each strip.

use hitforge_kernels::strip::APV_STRIPS;
use hitforge_kernels::strip::channel::MAX_ADC;

use super::{Apv, by_strip};
use crate::error::invalid;
use crate::record::records;
use crate::{Channel, Column, Invalid, Table};

records! {
    /// What each strip reads without a signal, in whole ADC counts as in CMSSW. As there, 896 to 1023 stand for −128 to −1.
    ///
    /// Text has a row per APV, `detId apv` and 128 values, or a row per strip, `detId strip pedestal` with strips counted
    /// from 0. It has no nominal values, since the pedestals of an APV differ by many times their noise.
    Pedestals("strip.pedestals"): Table<Apv, [u16; APV_STRIPS]> {
        about: "the pedestal of each strip, in ADC counts; only for virgin raw data",
        columns: &[Column::of::<u16>("pedestal").shaped(&[APV_STRIPS]).unchecked()],
        from_text: |text| by_strip::read(text, Pedestals::COLUMNS, "pedestal", nearest_count),
        check: check_range,
    }
}

fn nearest_count(counts: f32) -> u16 {
    (counts.round() as u16).min(MAX_ADC)
}

fn check_range(table: &Table<Apv, [u16; APV_STRIPS]>) -> Result<(), Invalid> {
    for (apv, pedestals) in table.iter() {
        let highest = pedestals.iter().copied().fold(0, u16::max);
        if highest > MAX_ADC {
            let label = apv.label();
            return Err(invalid!("APV {label} has the pedestal {highest}, but should have 0 to {MAX_ADC}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::read;
    use super::*;

    #[test]
    fn rows_per_strip_and_per_apv_agree() {
        let by_apv = read::<Pedestals>(&format!("369120278 1{}", " 251".repeat(APV_STRIPS))).unwrap();
        let by_strip: String = (128..256).map(|strip| format!("369120278 {strip} 250.7\n")).collect();
        assert_eq!(read::<Pedestals>(&by_strip).unwrap(), by_apv);
    }

    #[test]
    fn more_than_ten_bits_are_refused() {
        let refusal = read::<Pedestals>(&format!("369120278 1{}", " 2507".repeat(APV_STRIPS))).unwrap_err();
        assert!(refusal.contains("has the pedestal 2507"), "{refusal}");
    }
}

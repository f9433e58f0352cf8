//! The noise of each strip.

use hitforge_kernels::strip::APV_STRIPS;

use super::{Apv, Modules, by_strip};
use crate::record::records;
use crate::{Column, Table};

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
        from_text: |text| by_strip::read(text, Noise::COLUMNS, "noise", Noise::tenths),
    }

    /// The same with the common mode left in, as a pedestal run measures it. Its text is like that of [`Noise`].
    RawNoise("strip.raw_noise"): Table<Apv, [u16; APV_STRIPS]> {
        about: "the noise of each strip before the common mode is subtracted, in tenths of an ADC count; no job reads it",
        columns: Noise::COLUMNS,
        from_text: |text| by_strip::read(text, Noise::COLUMNS, "noise", Noise::tenths),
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

//! Pedestals and their widths. The plain ones are those of the electronics alone. The effective ones have the SiPM's
//! dark current too, which grows with the radiation dose.

use bytemuck::{Pod, Zeroable};
use hitforge_kernels::hcal::Subdetector;

use super::cell::read_cells;
use super::{Cells, nominal};
use crate::error::invalid;
use crate::median::median;
use crate::record::records;
use crate::{Column, Data, Invalid, Row, Text};

/// The column that tells each row's unit in our own listings.
const UNIT: &str = "inAdc";
const MEANS: &[Column] = &[Column::of::<f32>("pedestal").shaped(&[4]), Column::of::<u32>(UNIT)];
const WIDTHS: &[Column] = &[Column::of::<f32>("width").shaped(&[4]).not_negative(), Column::of::<u32>(UNIT)];

/// HF pedestals are tuned to about 4 counts, which are 9 to 15 fC. A median between these two tells nothing.
const HF_MOST_COUNTS: f32 = 6.0;
const HF_LEAST_FC: f32 = 8.0;

/// A cell's pedestals, or their standard deviations. Each row has its unit, so a patch may be in the other one.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Pedestal {
    /// One for each capacitor.
    pub values: [f32; 4],
    in_adc: u32,
}

impl Pedestal {
    /// Values in ADC counts, or else in fC.
    pub fn new(values: [f32; 4], in_adc: bool) -> Self {
        Self { values, in_adc: in_adc.into() }
    }

    /// The standard deviations in the covariance matrix of the four capacitors.
    pub(crate) fn deviations(covariance: [f32; 16]) -> [f32; 4] {
        [0, 5, 10, 15].map(|diagonal| covariance[diagonal].sqrt())
    }

    /// Whether the values are in ADC counts, and not in fC.
    pub fn is_adc(&self) -> bool {
        self.in_adc != 0
    }
}

/// The covariance of a sample on capacitor `i` and the next one on capacitor `j`, at `[i][j]`. The diagonal has the variances.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Covariances {
    pub values: [[f32; 4]; 4],
    in_adc: u32,
}

impl Covariances {
    /// Values in the square of ADC counts, or else of fC.
    pub fn new(values: [[f32; 4]; 4], in_adc: bool) -> Self {
        Self { values, in_adc: in_adc.into() }
    }
}

records! {
    Pedestals("hcal.pedestals"): Cells<Pedestal> {
        about: "the pedestal of each capacitor, in fC or ADC counts",
        columns: MEANS,
        nominal: nominal::pedestals,
        from_text: read_means,
    }

    EffectivePedestals("hcal.effective_pedestals"): Cells<Pedestal> {
        about: "the pedestals with the SiPM's dark current, in fC or ADC counts",
        columns: MEANS,
        nominal: nominal::effective_pedestals,
        from_text: read_means,
    }

    PedestalWidths("hcal.pedestal_widths"): Cells<Pedestal> {
        about: "the noise of each capacitor, in fC or ADC counts",
        columns: WIDTHS,
        nominal: nominal::widths,
        from_text: read_widths,
    }

    EffectivePedestalWidths("hcal.effective_pedestal_widths"): Cells<Pedestal> {
        about: "the noise with the SiPM's dark current, in fC or ADC counts",
        columns: WIDTHS,
        nominal: nominal::effective_widths,
        from_text: read_widths,
    }

    /// The reconstruction does not read it: it takes only the widths.
    PedestalCovariances("hcal.pedestal_covariances"): Cells<Covariances> {
        about: "the measured covariances of the capacitors, in the square of fC or of ADC counts",
        columns: &[Column::of::<f32>("covariance").shaped(&[4, 4]), Column::of::<u32>(UNIT)],
    }
}

/// Whether the line `#U ADC` or `#U fC` says ADC, if there is such a line.
fn stated_unit(text: &Text) -> Result<Option<bool>, Invalid> {
    let mut unit = None;
    for (line, number) in text.numbered_lines() {
        let Some((_, comment)) = line.split_once('#') else { continue };
        let mut words = comment.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        if !words.next().is_some_and(|first| first.eq_ignore_ascii_case("U")) {
            continue;
        }
        let in_adc = match words.next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "adc" => true,
            "fc" => false,
            other => {
                return Err(Invalid::at(number, format!("the unit is {other:?}, but should be ADC or fC")));
            }
        };
        if *unit.get_or_insert(in_adc) != in_adc {
            return Err(Invalid::at(
                number,
                "the unit changes; keep each part in its own file, and join them with +=",
            ));
        }
    }
    Ok(unit)
}

fn no_unit() -> Invalid {
    invalid!("the unit is not stated; make `#U fC` or `#U ADC` the first line")
}

/// Whether a table of pedestals is in ADC counts: by its unit line, or else by the size of its HF pedestals.
fn means_in_adc(text: &Text) -> Result<bool, Invalid> {
    if let Some(in_adc) = stated_unit(text)? {
        return Ok(in_adc);
    }
    let table = read_cells(text, &MEANS[..1], |row| row.read::<f32>("pedestal"))?;
    let hf = table.iter().filter(|(cell, _)| cell.subdetector() == Subdetector::Hf);
    match median(hf.map(|(_, &first)| first)) {
        Some(1.0..=HF_MOST_COUNTS) => Ok(true),
        Some(HF_LEAST_FC..) => Ok(false),
        _ => Err(no_unit()),
    }
}

fn read_means(text: &Text) -> Result<Cells<Pedestal>, Invalid> {
    if text.has_columns(&[UNIT]) {
        return Cells::from_text(text, MEANS);
    }
    let in_adc = means_in_adc(text)?;
    read_cells(text, &MEANS[..1], |row| match row.remaining() {
        4 | 5 | 8 | 9 => Ok(Pedestal::new(row.read_array("pedestal")?, in_adc)),
        found => {
            Err(row.invalid(format!("there are {found} values, not 4 pedestals and perhaps their 4 widths")))
        }
    })
}

/// The standard deviations in a row of any layout. Each may end with the cell's id.
fn read_deviations(row: &mut Row) -> Result<[f32; 4], Invalid> {
    match row.remaining() {
        8 | 9 => row.read_array("pedestal or width").map(|[_, _, _, _, widths @ ..]: [f32; 8]| widths),
        10 | 11 => {
            row.read_array::<f32, 10>("covariance").map(|triangle| [0, 2, 5, 9].map(|i| triangle[i].sqrt()))
        }
        16 | 17 => row.read_array("covariance").map(Pedestal::deviations),
        found => Err(row.invalid(format!(
            "there are {found} values, not 10 or 16 covariances, or 4 pedestals and 4 widths"
        ))),
    }
}

fn read_widths(text: &Text) -> Result<Cells<Pedestal>, Invalid> {
    if text.has_columns(&[UNIT]) {
        return Cells::from_text(text, WIDTHS);
    }
    let mut has_means = false;
    let table = read_cells(text, &[], |row| {
        has_means = row.remaining() < 10;
        read_deviations(row)
    })?;
    let in_adc = if has_means { means_in_adc(text)? } else { stated_unit(text)?.ok_or_else(no_unit)? };
    Ok(table.iter().map(|(cell, &widths)| (cell, Pedestal::new(widths, in_adc))).collect())
}

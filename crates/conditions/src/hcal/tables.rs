//! The records that are a few plain numbers for each cell, or for each type of SiPM.

use bytemuck::{Pod, Zeroable};
use hitforge_kernels::hcal::qie::Coder;

use super::cell::read_cells;
use super::{Cells, nominal};
use crate::error::invalid;
use crate::record::records;
use crate::table::numbered_channel;
use crate::{Column, Invalid, Row, Table};

records! {
    QieTypes("hcal.qie_types"): Cells<QieType> {
        about: "the chip of each cell: 0 for QIE8, 1 for QIE10, 2 for QIE11",
        columns: &[Column::of::<u32>("type|value")],
        nominal: nominal::qie_types,
        check: check_chips,
    }

    QieData("hcal.qie_data"): Cells<Coder> {
        about: "the offset, and the slope per fC, of each capacitor and range",
        columns: &[Column::of::<f32>("offset").shaped(&[4, 4]), Column::of::<f32>("slope").shaped(&[4, 4]).positive()],
        nominal: nominal::qie_data,
    }

    Gains("hcal.gains"): Cells<[f32; 4]> {
        about: "the gain of each capacitor, in GeV/fC",
        columns: &[Column::of::<f32>("gain").shaped(&[4]).not_negative()],
        nominal: nominal::gains,
    }

    ResponseCorrections("hcal.response_corrections"): Cells<f32> {
        about: "a factor on the gain",
        columns: &[Column::of::<f32>("factor|value").not_negative()],
        nominal: |snapshot| nominal::uniform(snapshot, 1.0),
    }

    TimeCorrections("hcal.time_corrections"): Cells<f32> {
        about: "what is taken off a hit's time, in ns",
        columns: &[Column::of::<f32>("time|value")],
        nominal: |snapshot| nominal::uniform(snapshot, 0.0),
    }

    ChannelQuality("hcal.channel_quality"): Cells<u32> {
        about: "the status bits of CMSSW's HcalChannelStatus",
        columns: &[Column::of::<u32>("status")],
        nominal: |snapshot| nominal::uniform(snapshot, 0),
        from_text: |text| read_cells(text, Self::COLUMNS, read_status),
    }

    SipmParameters("hcal.sipm_parameters"): Cells<SipmParameter> {
        about: "the photodetector's type, gain and noise",
        columns: &[
            Column::of::<u32>("type"),
            Column::of::<f32>("fcByPE").not_negative(),
            Column::of::<f32>("darkCurrent"),
            Column::of::<i32>("auxi1"),
            Column::of::<f32>("noiseCorrelation|auxi2"),
        ],
        nominal: nominal::sipm_parameters,
    }

    SipmCharacteristics("hcal.sipm_characteristics"): Table<SipmType, SipmCharacteristic> {
        about: "the pixels, non-linearity and crosstalk of each type of SiPM",
        columns: &[
            Column::of::<u32>("pixels"),
            Column::of::<f32>("parLin1").positive(),
            Column::of::<f32>("parLin2"),
            Column::of::<f32>("parLin3"),
            Column::of::<f32>("crossTalk").such_that(|chance| (0.0..1.0).contains(&chance[0]), "0 or more, and below 1"),
        ],
        nominal: |_| Ok(nominal::sipm_characteristics()),
    }
}

fn check_chips(chips: &Cells<QieType>) -> Result<(), Invalid> {
    let Some((cell, chip)) = chips.iter().find(|(_, chip)| chip.0 > QieType::QIE11.0) else { return Ok(()) };
    Err(invalid!("the type of {cell} is {}, not 0, 1 or 2", chip.0))
}

/// A status word follows `(hex)` or `(dec)`. In the oldest tables it stands alone, and is decimal.
fn read_status(row: &mut Row) -> Result<u32, Invalid> {
    // A header that names the status puts it before its base.
    let is_base = |field: &&str| field.starts_with('(');
    let late =
        row.fields().find(|field| ["(hex)", "(dec)"].iter().any(|base| base.eq_ignore_ascii_case(field)));
    let base = row.peek().filter(is_base).or(late).map(str::to_ascii_lowercase);
    if row.peek().as_ref().is_some_and(is_base) {
        row.word("the base")?;
    }
    match base.as_deref() {
        Some("(hex)") => row.read_hex("the status"),
        Some("(dec)") | None => row.read("the status"),
        Some(other) => Err(row.invalid(format!("the base is {other}, but should be (hex) or (dec)"))),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct QieType(pub u32);

impl QieType {
    /// All of HCAL until 2016, and HO since.
    pub const QIE8: Self = Self(0);
    /// HF since 2017.
    pub const QIE10: Self = Self(1);
    /// HE since 2018, and HB in Run 3.
    pub const QIE11: Self = Self(2);
    /// The chips' names, in the order of their numbers.
    pub const NAMES: [&str; 3] = ["QIE8", "QIE10", "QIE11"];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct SipmType(pub u32);

impl SipmType {
    /// HF's photomultipliers.
    pub const NONE: Self = Self(0);
    pub const HO: Self = Self(2);
    /// The 2.8 mm SiPMs of HE.
    pub const HE_SMALL: Self = Self(3);
    /// The 2.8 mm SiPMs of HB.
    pub const HB_SMALL: Self = Self(5);
    /// The hybrid photodiodes that SiPMs replaced.
    pub const HPD: Self = Self(7);
}

numbered_channel!(SipmType, "type");

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SipmParameter {
    /// Its row of [`SipmCharacteristics`].
    pub sipm_type: SipmType,
    /// The charge of one photoelectron.
    pub fc_by_pe: f32,
    /// In µA, which is fC per ns.
    pub dark_current: f32,
    /// A word that the reconstruction does not use.
    pub auxiliary: i32,
    pub noise_correlation: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SipmCharacteristic {
    pub pixels: u32,
    /// The factor that undoes saturation: its constant, linear and quadratic terms in the number of fired pixels.
    pub nonlinearity: [f32; 3],
    /// The probability that a pixel fires another.
    pub crosstalk: f32,
}

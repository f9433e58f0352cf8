//! From a fitted amplitude to an energy, and whether a channel is to be trusted.

use hitforge_kernels::ecal::EcalId;

use super::Part;
use super::channels::read_pair;
use crate::{Column, Invalid, Nominal, Record, Table, Text};

/// The absolute energy scale.
pub struct AdcToGev;

impl Record for AdcToGev {
    type Data = Table<Part, f32>;
    const NAME: &str = "ecal.adc_to_gev";
    const ABOUT: &str = "GeV per ADC count in gain 12";
    const COLUMNS: &[Column] = &[Column::of::<f32>("adc_to_gev|value").positive()];
    const NOMINAL: Option<Nominal<Self::Data>> = Some(|_| Ok(Table::of_parts([0.035, 0.060])));

    fn from_text(text: &Text) -> Result<Self::Data, Invalid> {
        read_pair(text, Self::COLUMNS)
    }

    fn check(data: &Self::Data) -> Result<(), Invalid> {
        data.check_parts()
    }
}

/// The factor that evens out the crystals' responses.
pub struct Intercalibration;

impl Record for Intercalibration {
    type Data = Table<EcalId, f32>;
    const NAME: &str = "ecal.intercalibration";
    const ABOUT: &str = "factor that evens out the crystals' responses";
    const COLUMNS: &[Column] =
        &[Column::of::<f32>("intercalibration|intercalib|ic|constant|value").positive()];
    const NOMINAL: Option<Nominal<Self::Data>> = Some(|_| Ok(Table::uniform(1.0, EcalId::all())));
}

/// CMSSW's status word, with the code in its low five bits.
pub struct ChannelStatus;

impl Record for ChannelStatus {
    type Data = Table<EcalId, u16>;
    const NAME: &str = "ecal.channel_status";
    const ABOUT: &str = "status word, with the code in its low five bits";
    const COLUMNS: &[Column] = &[Column::of::<u16>("status|code|value")];
    const NOMINAL: Option<Nominal<Self::Data>> = Some(|_| Ok(Table::uniform(0, EcalId::all())));
}

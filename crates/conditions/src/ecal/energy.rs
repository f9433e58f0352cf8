//! From a fitted amplitude to an energy, and whether a channel is to be trusted.

use hitforge_kernels::ecal::EcalId;

use super::Part;
use super::channels::read_pair;
use crate::record::records;
use crate::{Column, Table};

records! {
    AdcToGev("ecal.adc_to_gev"): Table<Part, f32> {
        about: "GeV per ADC count in gain 12",
        columns: &[Column::of::<f32>("adc_to_gev|value").positive()],
        nominal: |_| Ok(Table::of_parts([0.035, 0.060])),
        from_text: |text| read_pair(text, Self::COLUMNS),
        check: Table::check_parts,
    }

    Intercalibration("ecal.intercalibration"): Table<EcalId, f32> {
        about: "factor that evens out the crystals' responses",
        columns: &[Column::of::<f32>("intercalibration|intercalib|ic|constant|value").positive()],
        nominal: |_| Ok(Table::uniform(1.0, EcalId::all())),
    }

    ChannelStatus("ecal.channel_status"): Table<EcalId, u16> {
        about: "status word, with the code in its low five bits",
        columns: &[Column::of::<u16>("status|code|value")],
        nominal: |_| Ok(Table::uniform(0, EcalId::all())),
    }
}

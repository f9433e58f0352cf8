//! The calibration of times. Each timing method has its own, and never uses the other's.

use hitforge_kernels::ecal::EcalId;

use super::channels::read_pair;
use super::{Part, nominal};
use crate::text::Width;
use crate::{Array, Arrays, Channel, Column, Data, Invalid, Listing, Nominal, Record, Table, Text};

macro_rules! time_records {
    ($calibration:ident, $offset:ident, $suffix:literal, $method:literal) => {
        #[doc = concat!("What is added to each crystal's time by ", $method, ", in ns.")]
        pub struct $calibration;

        impl Record for $calibration {
            type Data = Table<EcalId, f32>;
            const NAME: &str = concat!("ecal.time_calibration", $suffix);
            const ABOUT: &str = concat!("ns added to each crystal's time, for ", $method);
            const COLUMNS: &[Column] = &[Column::of::<f32>("time|calibration|constant|value")];
            const NOMINAL: Option<Nominal<Self::Data>> = Some(|_| Ok(Table::uniform(0.0, EcalId::all())));
        }

        #[doc = concat!("What is added to all times by ", $method, ", in ns.")]
        pub struct $offset;

        impl Record for $offset {
            type Data = Table<Part, f32>;
            const NAME: &str = concat!("ecal.time_offset", $suffix);
            const ABOUT: &str = concat!("ns added to all times, for ", $method);
            const COLUMNS: &[Column] = &[Column::of::<f32>("offset|value")];
            const NOMINAL: Option<Nominal<Self::Data>> = Some(|_| Ok(Table::of_parts([0.0; 2])));

            fn from_text(text: &Text) -> Result<Self::Data, Invalid> {
                read_pair(text, Self::COLUMNS)
            }

            fn check(data: &Self::Data) -> Result<(), Invalid> {
                data.check_parts()
            }
        }
    };
}

time_records!(TimeCalibration, TimeOffset, "", "the ratio method");
time_records!(TimeCalibrationCc, TimeOffsetCc, "_cc", "cross-correlation");

/// The samples that the ratio method may use. Bit 9 is the first sample and bit 0 the last, as in
/// `CondFormats/EcalObjects/src/EcalSampleMask.cc` of CMSSW 55ed5498ff47.
pub struct SampleMask;

impl SampleMask {
    const ALL_SAMPLES: u16 = 0x3ff;
}

impl Record for SampleMask {
    type Data = Table<Part, u16>;
    const NAME: &str = "ecal.sample_mask";
    const ABOUT: &str = "samples that the ratio method may use; bit 9 is the first";
    const COLUMNS: &[Column] = &[Column::of::<u16>("mask|value")];
    const NOMINAL: Option<Nominal<Self::Data>> = Some(|_| Ok(Table::of_parts([Self::ALL_SAMPLES; 2])));

    fn check(data: &Self::Data) -> Result<(), Invalid> {
        data.check_parts()?;
        match data.parts().into_iter().find(|&mask| mask > Self::ALL_SAMPLES) {
            Some(mask) => Err(Invalid::new(format!("the mask {mask} has more than ten bits"))),
            None => Ok(()),
        }
    }
}

/// The correction of the ratio method's time for its dependence on the amplitude.
pub struct TimeBias;

impl Record for TimeBias {
    type Data = BiasCurves;
    const NAME: &str = "ecal.time_bias";
    const ABOUT: &str = "ns added to the ratio method's time, by amplitude in ADC counts";
    const NOMINAL: Option<Nominal<Self::Data>> = Some(|_| {
        Ok(BiasCurves([0, 1].map(|part| BiasCurve {
            amplitudes: nominal::TIME_BIAS_AMPLITUDES[part].to_vec(),
            shifts: nominal::TIME_BIAS_SHIFTS[part].to_vec(),
        })))
    });
}

/// Points between which the time bias is interpolated. With no points there is no correction.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BiasCurve {
    /// Rising amplitudes, in ADC counts.
    pub amplitudes: Vec<f32>,
    /// The correction at each, in ns.
    pub shifts: Vec<f32>,
}

/// The time bias of the barrel and of the endcaps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BiasCurves(pub [BiasCurve; 2]);

impl BiasCurves {
    const HEADER: [&str; 3] = [Part::KEYS[0][0], "amplitude", "shift"];
    const ARRAYS: [[&str; 2]; 2] = [["eb_amplitude", "eb_shift"], ["ee_amplitude", "ee_shift"]];
}

impl Data for BiasCurves {
    fn from_text(text: &Text, _: &[Column]) -> Result<Self, Invalid> {
        let mut curves = Self::default();
        let mut width = Width::default();
        for mut row in text.keyed_rows(Part::KEYS, &Self::HEADER[1..])? {
            let Some(part) = Part::read(&mut row)? else { continue };
            let curve = &mut curves.0[part as usize];
            curve.amplitudes.push(row.read("the amplitude")?);
            curve.shifts.push(row.read("the shift")?);
            row.check_decimals()?;
            width.check(&row)?;
        }
        Ok(curves)
    }

    fn list(&self, _: &[Column], listing: &mut Listing) {
        listing.header(&Self::HEADER);
        for (part, curve) in Part::ALL.into_iter().zip(&self.0) {
            for (amplitude, shift) in curve.amplitudes.iter().zip(&curve.shifts) {
                listing.channel(part.raw(), part.label(), format_args!("{amplitude} {shift}"));
            }
        }
    }

    fn to_arrays(&self, _: &[Column]) -> Arrays<'_> {
        self.0.iter().zip(Self::ARRAYS).fold(Arrays::default(), |arrays, (curve, [amplitude, shift])| {
            arrays.with(amplitude, Array::of(&curve.amplitudes)).with(shift, Array::of(&curve.shifts))
        })
    }

    fn from_arrays(arrays: &Arrays, _: &[Column]) -> Result<Self, Invalid> {
        let [barrel, endcap] = Self::ARRAYS.map(|[amplitude, shift]| {
            Ok(BiasCurve { amplitudes: arrays.get(amplitude)?, shifts: arrays.get(shift)? })
        });
        Ok(Self([barrel?, endcap?]))
    }

    fn patch(&mut self, patch: Self) -> Result<(), Invalid> {
        for (curve, new) in self.0.iter_mut().zip(patch.0).filter(|(_, new)| !new.amplitudes.is_empty()) {
            *curve = new;
        }
        Ok(())
    }

    fn check(&mut self, _: &[Column]) -> Result<Option<String>, Invalid> {
        let mut warning = None;
        for (part, BiasCurve { amplitudes, shifts }) in Part::ALL.map(Part::label).iter().zip(&self.0) {
            if amplitudes.len() != shifts.len() || !amplitudes.iter().chain(shifts).all(|x| x.is_finite()) {
                return Err(Invalid::new(format!("{part} needs one finite shift for each amplitude")));
            }
            if let Some([a, b]) = amplitudes.windows(2).find(|pair| pair[0] >= pair[1]) {
                return Err(Invalid::new(format!("the amplitudes of {part} must rise, but {b} follows {a}")));
            }
            if amplitudes.is_empty() {
                warning = Some(format!("it has no points for {part}, whose times are not corrected"));
            }
        }
        Ok(warning)
    }
}

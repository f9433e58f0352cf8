//! The calibration of times. Each timing method has its own, and never uses the other's.

use hitforge_kernels::ecal::EcalId;

use super::channels::read_pair;
use super::{Part, nominal};
use crate::error::invalid;
use crate::record::records;
use crate::text::Width;
use crate::{Array, Arrays, Channel, Column, Data, Invalid, Listing, Table, Text};

const TIME: &[Column] = &[Column::of::<f32>("time|calibration|constant|value")];
const OFFSET: &[Column] = &[Column::of::<f32>("offset|value")];
const ALL_SAMPLES: u16 = 0x3ff;

records! {
    TimeCalibration("ecal.time_calibration"): Table<EcalId, f32> {
        about: "ns added to each crystal's time, for the ratio method",
        columns: TIME,
        nominal: |_| Ok(Table::uniform(0.0, EcalId::all())),
    }

    TimeOffset("ecal.time_offset"): Table<Part, f32> {
        about: "ns added to all times, for the ratio method",
        columns: OFFSET,
        nominal: |_| Ok(Table::of_parts([0.0; 2])),
        from_text: |text| read_pair(text, OFFSET),
        check: Table::check_parts,
    }

    TimeCalibrationCc("ecal.time_calibration_cc"): Table<EcalId, f32> {
        about: "ns added to each crystal's time, for cross-correlation",
        columns: TIME,
        nominal: |_| Ok(Table::uniform(0.0, EcalId::all())),
    }

    TimeOffsetCc("ecal.time_offset_cc"): Table<Part, f32> {
        about: "ns added to all times, for cross-correlation",
        columns: OFFSET,
        nominal: |_| Ok(Table::of_parts([0.0; 2])),
        from_text: |text| read_pair(text, OFFSET),
        check: Table::check_parts,
    }

    /// The samples that the ratio method may use. Bit 9 is the first sample and bit 0 the last, as in
    /// `CondFormats/EcalObjects/src/EcalSampleMask.cc` of CMSSW 55ed5498ff47.
    SampleMask("ecal.sample_mask"): Table<Part, u16> {
        about: "samples that the ratio method may use; bit 9 is the first",
        columns: &[Column::of::<u16>("mask|value")],
        nominal: |_| Ok(Table::of_parts([ALL_SAMPLES; 2])),
        check: check_masks,
    }

    TimeBias("ecal.time_bias"): BiasCurves {
        about: "ns added to the ratio method's time, by amplitude in ADC counts",
        nominal: |_| {
            Ok(BiasCurves([0, 1].map(|part| BiasCurve {
                amplitudes: nominal::TIME_BIAS_AMPLITUDES[part].to_vec(),
                shifts: nominal::TIME_BIAS_SHIFTS[part].to_vec(),
            })))
        },
    }
}

fn check_masks(data: &Table<Part, u16>) -> Result<(), Invalid> {
    data.check_parts()?;
    match data.parts().into_iter().find(|&mask| mask > ALL_SAMPLES) {
        Some(mask) => Err(invalid!("the mask {mask} has more than ten bits")),
        None => Ok(()),
    }
}

/// Points between which the time bias is interpolated. With no points there is no correction.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BiasCurve {
    /// Rising amplitudes, in ADC counts.
    pub amplitudes: Vec<f32>,
    /// The correction at each, in ns.
    pub shifts: Vec<f32>,
}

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

    fn patch(&mut self, patch: Self) {
        for (curve, new) in self.0.iter_mut().zip(patch.0).filter(|(_, new)| !new.amplitudes.is_empty()) {
            *curve = new;
        }
    }

    fn check(&mut self, _: &[Column]) -> Result<Option<String>, Invalid> {
        let mut warning = None;
        for (part, BiasCurve { amplitudes, shifts }) in Part::ALL.map(Part::label).iter().zip(&self.0) {
            if amplitudes.len() != shifts.len() || !amplitudes.iter().chain(shifts).all(|x| x.is_finite()) {
                return Err(invalid!("{part} needs one finite shift for each amplitude"));
            }
            if let Some([a, b]) = amplitudes.windows(2).find(|pair| pair[0] >= pair[1]) {
                return Err(invalid!("the amplitudes of {part} must rise, but {b} follows {a}"));
            }
            if amplitudes.is_empty() {
                warning = Some(format!("it has no points for {part}, whose times are not corrected"));
            }
        }
        Ok(warning)
    }
}

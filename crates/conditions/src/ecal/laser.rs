//! The crystals' loss of transparency, which a laser measures every 40 minutes.
//!
//! The energy is multiplied by `(ratio / reference)^-alpha` and by a linear correction. The ratio and
//! the linear correction are interpolated between three points in time, which the crystals of a
//! laser region share.

use hitforge_kernels::clock::join;
use hitforge_kernels::ecal::{EcalId, LASER_REGIONS};

use crate::error::invalid;
use crate::record::records;
use crate::text::Width;
use crate::{Array, Arrays, Channel, Column, Data, Invalid, Listing, Row, Snapshot, Table, Text};

records! {
    /// The response of each crystal to the laser, over that of the reference diode.
    LaserRatios("ecal.laser_ratios"): Drift {
        about: "response to the laser at three times",
        columns: Drift::COLUMNS,
        nominal: Drift::none,
    }

    LinearCorrections("ecal.linear_corrections"): Drift {
        about: "further factor on the energy at three times",
        columns: Drift::COLUMNS,
        nominal: Drift::none,
    }

    LaserReference("ecal.laser_reference"): Table<EcalId, f32> {
        about: "response to the laser at which the correction is 1",
        columns: &[Column::of::<f32>("reference|ref|value").unchecked()],
        nominal: |_| Ok(Table::uniform(1.0, EcalId::all())),
    }

    /// The exponent that relates the loss of laser light to the loss of scintillation light. A negative one is
    /// used like any other, as in `CalibCalorimetry/EcalLaserCorrection/src/EcalLaserDbService.cc` of CMSSW 2266b15d3f21.
    LaserAlpha("ecal.laser_alpha"): Table<EcalId, f32> {
        about: "exponent from the loss of laser light to that of scintillation light",
        columns: &[Column::of::<f32>("alpha|value")],
        nominal: |_| Ok(Table::uniform(1.55, EcalId::all())),
    }
}

/// A quantity at three points in time.
///
/// A crystal whose measurement failed still has an energy, so values of 0 or below are kept here, and
/// the reconstruction flags the hits that they touch.
#[derive(Clone, Debug, PartialEq)]
pub struct Drift {
    /// Each crystal's value at the three times.
    pub values: Table<EcalId, [f32; 3]>,
    /// The three time stamps (`seconds << 32 | microseconds`) of each laser region, from region 1.
    /// A region that was not given has zeros.
    pub times: [[u64; 3]; LASER_REGIONS],
}

impl Drift {
    const COLUMNS: &[Column] = &[
        Column::of::<f32>("p1").unchecked(),
        Column::of::<f32>("p2").unchecked(),
        Column::of::<f32>("p3").unchecked(),
    ];

    /// No correction: the reference at all times, since the reconstruction divides by that.
    fn none(snapshot: &Snapshot) -> crate::Result<Self> {
        let times = [[0, 1 << 62, i64::MAX as u64]; LASER_REGIONS];
        let values = match snapshot.optional::<LaserReference>()? {
            Some(reference) => reference.iter().map(|(crystal, &value)| (crystal, [value; 3])).collect(),
            None => Table::uniform([1.0; 3], EcalId::all()),
        };
        Ok(Self { values, times })
    }

    /// Takes the times from a row `R region t1 t2 t3` of time stamps, or from the ECAL group's row
    /// `T t1 t3` and the 92 regions' `t2`, in seconds.
    fn read_times(times: &mut [[u64; 3]; LASER_REGIONS], row: &mut Row) -> Result<(), Invalid> {
        let regions = if row.word("R or T")?.eq_ignore_ascii_case("R") {
            let region: usize = row.read("the laser region")?;
            if !(1..=LASER_REGIONS).contains(&region) {
                return Err(row.invalid(format!("laser regions are 1 to {LASER_REGIONS}, not {region}")));
            }
            vec![(region - 1, row.read_array("a time stamp")?)]
        } else {
            let [t1, t3] = row.read_array("a time in seconds")?;
            let middles: [u32; LASER_REGIONS] = row.read_array("a laser region's time in seconds")?;
            middles.into_iter().map(|t2| [t1, t2, t3].map(|seconds| join([seconds, 0]))).enumerate().collect()
        };
        for (region, new) in regions {
            if ![[0; 3], new].contains(&std::mem::replace(&mut times[region], new)) {
                return Err(row.invalid("the file holds more than one interval; give one of them"));
            }
        }
        row.finish()
    }
}

impl Data for Drift {
    fn from_text(text: &Text, _: &[Column]) -> Result<Self, Invalid> {
        let mut times = [[0; 3]; LASER_REGIONS];
        let mut width = Width::default();
        let values = Table::from_rows(text.keyed_rows(EcalId::KEYS, &["p1", "p2", "p3"])?, |row| {
            match row.peek() {
                Some("R" | "r" | "T" | "t") => return Self::read_times(&mut times, row).map(|()| None),
                Some("P" | "p") => _ = row.word("P")?,
                _ => {}
            }
            let Some(crystal) = EcalId::read(row)? else { return Ok(None) };
            let points = row.read_array("p1, p2 or p3")?;
            width.check(row)?;
            crystal.check_rest(row).map(|()| Some((crystal, points)))
        })?;
        Ok(Self { values, times })
    }

    fn list(&self, columns: &[Column], listing: &mut Listing) {
        listing.comment("R region t1 t2 t3");
        for (region, [t1, t2, t3]) in (1..).zip(self.times) {
            listing.channel(region, format_args!("R {region}"), format_args!("{t1} {t2} {t3}"));
        }
        self.values.list(columns, listing);
    }

    fn to_arrays(&self, columns: &[Column]) -> Arrays<'_> {
        let times = Array::of(self.times.as_flattened()).shaped(&[LASER_REGIONS, 3]);
        self.values.to_arrays(columns).with("times", times)
    }

    fn from_arrays(arrays: &Arrays, columns: &[Column]) -> Result<Self, Invalid> {
        let times = bytemuck::try_pod_read_unaligned(bytemuck::cast_slice(&arrays.get::<u64>("times")?))
            .map_err(|_| invalid!("array times must have the shape [{LASER_REGIONS}, 3]"))?;
        Ok(Self { values: Table::from_arrays(arrays, columns)?, times })
    }

    fn patch(&mut self, patch: Self) {
        for (times, new) in self.times.iter_mut().zip(patch.times).filter(|(_, new)| *new != [0; 3]) {
            *times = new;
        }
        self.values.patch(patch.values);
    }

    fn ids(&self) -> Vec<u32> {
        self.values.ids()
    }

    fn check(&mut self, _: &[Column]) -> Result<Option<String>, Invalid> {
        let is_constant = || self.values.iter().all(|(_, points)| *points == [1.0; 3]);
        if self.times == [[0; 3]; LASER_REGIONS] && !is_constant() {
            return Err(invalid!("it has no times; add a row `R region t1 t2 t3` for each laser region"));
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RecordSet;

    #[test]
    fn nominal_drifts_correct_nothing_whatever_the_reference() {
        let mut records = RecordSet::new("test");
        let crystal = EcalId::all().next().unwrap();
        records.insert::<LaserReference>(Table::uniform(0.9, EcalId::all()));
        let snapshot = records.snapshot(true).unwrap();
        assert_eq!(snapshot.get::<LaserRatios>().unwrap().values.get(crystal), Some(&[0.9; 3]));
        assert_eq!(snapshot.get::<LinearCorrections>().unwrap().values.get(crystal), Some(&[0.9; 3]));
    }
}

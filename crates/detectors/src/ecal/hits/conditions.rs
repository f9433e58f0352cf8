//! From the conditions records to the table that calibrates the hits.

use bytemuck::Zeroable;
use hitforge_conditions::ecal::{
    AdcToGev, ChannelStatus, Intercalibration, LaserAlpha, LaserRatios, LaserReference, LinearCorrections,
    Part,
};
use hitforge_conditions::{Kind, Result, Snapshot, Table};
use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::ecal::hit::{Calibration, LaserTimes, STATUS_CODES};

use super::recovery::Recovery;
use super::{Builder, Tables};
use crate::ecal::time::Method;
use crate::ecal::{Config, multifit};

/// What the tables depend on, besides the records.
#[derive(Clone, Copy, Debug)]
struct Settings {
    laser_correction: bool,
    /// The method whose time calibration is applied, if any.
    timing: Option<Method>,
    statuses: [bool; STATUS_CODES],
}

impl Builder {
    pub fn records(config: &Config) -> Vec<Kind> {
        let mut records =
            vec![Kind::of::<AdcToGev>(), Kind::of::<Intercalibration>(), Kind::of::<ChannelStatus>()];
        if config.hits.laser_correction {
            records.extend([Kind::of::<LaserRatios>(), Kind::of::<LaserReference>()]);
            records.extend([Kind::of::<LaserAlpha>(), Kind::of::<LinearCorrections>()]);
        }
        if config.hits.time_calibration {
            records.extend(config.time.method.calibration_records());
        }
        records
    }

    /// A builder for the whole ECAL. A crystal that one of its records or of the multifit's lacks gives no hit.
    pub fn from_conditions(config: &Config, snapshot: &Snapshot) -> crate::Result<Self> {
        snapshot.require(&Self::records(config))?;
        let settings = Settings {
            laser_correction: config.hits.laser_correction,
            timing: config.hits.time_calibration.then_some(config.time.method),
            statuses: config.hits.accepted_statuses()?,
        };
        let tables = snapshot.derive(settings, |snapshot| tables(settings, snapshot))?;
        let builder =
            Self::with_tables(config, Tables::clone(&tables), Recovery::from_conditions(config, snapshot)?)?;
        Ok(builder.allow_unmatched(snapshot.sources().allows_unmatched()))
    }

    pub(crate) fn has_constants(&self, crystal: EcalId) -> bool {
        !self.tables.calibrations[crystal.index()].gev_per_count.is_nan()
    }
}

/// The row of a crystal that gives no hit.
pub(super) fn unknown(id: EcalId) -> Calibration {
    Calibration { gev_per_count: f32::NAN, id: id.raw(), ..Calibration::zeroed() }
}

/// Gives `set` each crystal's row with its constant, and makes a crystal that has none unknown.
fn fill<V: Copy>(rows: &mut [Calibration], record: &Table<EcalId, V>, set: impl Fn(&mut Calibration, V)) {
    let mut constants = record.iter().peekable();
    for row in rows {
        match constants.next_if(|(id, _)| id.raw() == row.id) {
            Some((_, &constant)) => set(row, constant),
            None => row.gev_per_count = f32::NAN,
        }
    }
}

fn tables(settings: Settings, snapshot: &Snapshot) -> Result<Tables> {
    let (scales, fit) = (snapshot.get::<AdcToGev>()?.parts(), multifit::tables(snapshot)?);
    let shifts = settings.timing.map(|method| method.shifts(snapshot)).transpose()?;
    let row = |(index, id): (usize, EcalId)| {
        let time_shift = shifts.as_ref().map_or(0.0, |shifts| shifts[index]);
        let known = fit.crystals[index].is_known() && !time_shift.is_nan();
        let gev_per_count = if known { scales[Part::of(id) as usize] } else { f32::NAN };
        Calibration { gev_per_count, time_shift, region: u16::from(id.laser_region()) - 1, ..unknown(id) }
    };
    let mut rows: Vec<_> = EcalId::all().enumerate().map(row).collect();
    fill(&mut rows, &*snapshot.get::<Intercalibration>()?, |row, factor| row.gev_per_count *= factor);
    fill(&mut rows, &*snapshot.get::<ChannelStatus>()?, |row, status| row.status = status);

    let mut laser_times = Vec::new();
    if settings.laser_correction {
        let (response, drift) = (snapshot.get::<LaserRatios>()?, snapshot.get::<LinearCorrections>()?);
        fill(&mut rows, &response.values, |row, values| row.response = values);
        fill(&mut rows, &drift.values, |row, values| row.drift = values);
        fill(&mut rows, &*snapshot.get::<LaserReference>()?, |row, reference| row.reference = reference);
        fill(&mut rows, &*snapshot.get::<LaserAlpha>()?, |row, alpha| row.alpha = alpha);
        let regions = response.times.into_iter().zip(drift.times);
        laser_times.extend(regions.map(|(response, drift)| LaserTimes { response, drift }));
    }
    let mut tables = Tables::new(rows, &laser_times, settings.statuses);
    tables.clock.note_sources(snapshot)?;
    Ok(tables)
}

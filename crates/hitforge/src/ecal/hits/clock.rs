//! The times of events, as the laser correction needs them.

use std::ops::RangeInclusive;

use hitforge_conditions::ecal::{LaserRatios, LinearCorrections};
use hitforge_conditions::{Error, Kind, Moment, Result, Snapshot};
use hitforge_kernels::clock::join;
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::hit::{Calibration, LaserTimes};
use hitforge_kernels::fault::Fault;
use hitforge_raw::EventId;

use crate::log::FaultLog;

/// How far an event may be from the laser measurements without a warning: a day, as a timestamp.
const SLACK: u64 = join([24 * 60 * 60, 0]);

/// How the laser correction depends on time.
#[derive(Clone)]
pub(super) struct Clock {
    /// A record that changes with time, and its source.
    varying: Option<(Kind, String)>,
    /// The times that the laser measurements are good for.
    covered: RangeInclusive<u64>,
}

impl Clock {
    /// `laser_times` is empty for no laser correction.
    pub fn new(calibrations: &[Calibration], laser_times: &[LaserTimes]) -> Self {
        let varies = |values: fn(&Calibration) -> [f32; 3]| {
            let differ = |[a, b, c]: [f32; 3]| a.to_bits() != b.to_bits() || b.to_bits() != c.to_bits();
            !laser_times.is_empty() && calibrations.iter().map(values).any(differ)
        };
        let mut clock = Self { varying: None, covered: 0..=u64::MAX };
        if varies(|crystal| crystal.response) {
            clock.varying = Some((Kind::of::<LaserRatios>(), "the given constants".to_owned()));
            let measured =
                || laser_times.iter().map(|times| times.response).filter(|times| *times != [0; 3]).flatten();
            if let Some((first, last)) = measured().min().zip(measured().max()) {
                clock.covered = first.saturating_sub(SLACK)..=last.saturating_add(SLACK);
            }
        } else if varies(|crystal| crystal.drift) {
            clock.varying = Some((Kind::of::<LinearCorrections>(), "the given constants".to_owned()));
        }
        clock
    }

    /// Notes where the records came from, for the message about a missing time.
    pub fn name_source(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Some((kind, source)) = &mut self.varying {
            *source = snapshot.provenance(*kind)?.sources();
        }
        Ok(())
    }

    /// The timestamp of each event. One that is far from the measurements gets a warning.
    pub fn times(&self, events: &[EventId], log: &mut FaultLog) -> Result<Vec<u64>> {
        let Some((kind, source)) = &self.varying else { return Ok(vec![0; events.len()]) };
        let time = |(index, event): (u32, &EventId)| {
            let moment = Moment { run: event.run, lumi: event.lumi, time: None };
            let time = event.time.ok_or_else(|| Error::NoTime {
                record: kind.name,
                origin: source.clone(),
                moment,
            })?;
            if !self.covered.contains(&time) {
                log.report(Fault::new(EcalKind::LaserTime, index, Fault::NO_FED));
            }
            Ok(time)
        };
        (0..).zip(events).map(time).collect()
    }
}

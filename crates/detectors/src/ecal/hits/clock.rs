//! The times of events, as the laser correction needs them, and whether the laser measurements are of those times.

use chrono::DateTime;
use hitforge_conditions::ecal::{LaserRatios, LinearCorrections};
use hitforge_conditions::{Kind, Moment, Record, Snapshot, Validity};
use hitforge_kernels::clock::{join, split};
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::hit::{Calibration, LaserTimes};
use hitforge_kernels::fault::Fault;
use hitforge_raw::EventId;
use hitforge_runtime::FaultLog;

use crate::{Error, Result};

const DAY: u64 = join([24 * 60 * 60, 0]);
/// How far an event may be from the laser measurements.
const SLACK: u64 = DAY;
/// How long after them it may be if their tag goes on with later ones. The laser then only paused, and none are better.
const PAUSE: u64 = 14 * DAY;
/// The start of 2000. Simulation counts its times from 0, so an earlier timestamp is no date.
const FIRST_DATE: u64 = join([946_684_800, 0]);
/// The source of constants that came as plain arrays.
const ARRAYS: &str = "the given constants";

/// How the laser correction depends on time.
#[derive(Clone)]
pub(super) struct Clock {
    /// A record that changes with time, and its source.
    varying: Option<(Kind, String)>,
    measurements: Option<Measurements>,
    /// Whether an event far from the measurements only gets a warning.
    pub allow_unmatched: bool,
}

/// When the laser response was measured.
#[derive(Clone)]
struct Measurements {
    first: u64,
    last: u64,
    /// Whether the response changes between them.
    varies: bool,
    source: String,
    /// The events that the source gives them for.
    validity: Validity,
}

impl Clock {
    /// `laser_times` is empty for no laser correction.
    pub fn new(calibrations: &[Calibration], laser_times: &[LaserTimes]) -> Self {
        let varies = |values: fn(&Calibration) -> [f32; 3]| {
            let differ = |[a, b, c]: [f32; 3]| a.to_bits() != b.to_bits() || b.to_bits() != c.to_bits();
            !laser_times.is_empty() && calibrations.iter().map(values).any(differ)
        };
        let response_varies = varies(|crystal| crystal.response);
        let varying = if response_varies {
            Some(Kind::of::<LaserRatios>())
        } else {
            varies(|crystal| crystal.drift).then(Kind::of::<LinearCorrections>)
        };
        Self {
            varying: varying.map(|kind| (kind, ARRAYS.to_owned())),
            measurements: Measurements::new(laser_times, response_varies),
            allow_unmatched: false,
        }
    }

    /// Notes where the records came from, and for which events.
    pub fn note_sources(&mut self, snapshot: &Snapshot) -> hitforge_conditions::Result<()> {
        struct LaserValidity(Validity);
        if let Some((kind, source)) = &mut self.varying {
            *source = snapshot.provenance(*kind)?.sources();
        }
        if let Some(measurements) = &mut self.measurements {
            let alone = |own: &Snapshot| own.get::<LaserRatios>().map(|_| LaserValidity(own.validity()));
            measurements.validity = snapshot.derive((), alone)?.0;
            measurements.source = snapshot.provenance(Kind::of::<LaserRatios>())?.sources();
        }
        Ok(())
    }

    /// The timestamp of each event, or 0 if the correction is the same at all times.
    pub fn times(&self, events: &[EventId], log: &mut FaultLog) -> Result<Vec<u64>> {
        let time = |(index, event): (u32, &EventId)| {
            let moment = Moment { run: event.run, lumi: event.lumi, time: event.time };
            if let Some(measurements) = self.measurements.as_ref().filter(|own| own.are_far_from(moment)) {
                if !self.allow_unmatched {
                    return Err(measurements.refusal(event));
                }
                log.report(Fault::new(EcalKind::LaserTime, index, Fault::NO_FED));
            }
            let Some((kind, source)) = &self.varying else { return Ok(0) };
            let no_time =
                || hitforge_conditions::Error::NoTime { record: kind.name, origin: source.clone(), moment };
            Ok(event.time.ok_or_else(no_time)?)
        };
        (0..).zip(events).map(time).collect()
    }
}

impl Measurements {
    /// Those of the median region, so that one which was off or is stale changes nothing.
    fn new(laser_times: &[LaserTimes], varies: bool) -> Option<Self> {
        let median = |end: fn(u64, u64) -> u64| {
            let measured = laser_times.iter().filter(|times| times.response != [0; 3]);
            let mut ends =
                Vec::from_iter(measured.filter_map(|times| times.response.into_iter().reduce(end)));
            ends.sort_unstable();
            ends.get(ends.len() / 2).copied()
        };
        let first = median(u64::min)?;
        let last = median(u64::max)?;
        Some(Self { first, last, varies, source: ARRAYS.to_owned(), validity: Validity::ALWAYS })
    }

    fn are_far_from(&self, moment: Moment) -> bool {
        let Some(time) = moment.time else { return false };
        // A steady response is not extrapolated, so it can be judged only if both it and the event have dates.
        if !self.varies && time.min(self.first) < FIRST_DATE {
            return false;
        }
        let are_the_latest = self.validity.contains(Moment { time: Some(u64::MAX), ..moment });
        let lasting = if are_the_latest { SLACK } else { PAUSE };
        time < self.first.saturating_sub(SLACK) || time > self.last.saturating_add(lasting)
    }

    fn refusal(&self, event: &EventId) -> Error {
        let [taken, first, last] = [event.time.unwrap_or(0), self.first, self.last]
            .map(|time| DateTime::from_timestamp(split(time)[0].into(), 0).unwrap_or_default());
        let cause = format!(
            "it was measured from {first} to {last}, but event {event} was taken at {taken}, so the ECAL's energies \
             would be wrong. Use the laser constants of that run, or check the event's time"
        );
        hitforge_conditions::Error::Unmatched {
            record: LaserRatios::NAME,
            origin: self.source.clone(),
            cause,
        }
        .into()
    }
}

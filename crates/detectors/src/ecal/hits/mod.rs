//! Rechits, from fits and times. [`hitforge_kernels::ecal::hit`] has the physics.

mod clock;
mod conditions;
mod config;
mod recovery;

use std::sync::Arc;

use clock::Clock;
pub use config::{Config, Recovered, RecoveryConfig, SingleSpikes, SpikeConfig};
use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::ecal::hit::{
    BuildHits, EcalHits, FlagSpikes, MergeHits, Places, Rules, STATUS_CODES, SpikeCuts, status_code,
};
pub use hitforge_kernels::ecal::hit::{Calibration, LaserTimes};
use hitforge_kernels::ecal::multifit::Fit;
use hitforge_kernels::ecal::time::Time;
use hitforge_raw::EventId;
use hitforge_runtime::{Buffer, Columns, FaultLog, Queue};
use recovery::Recovery;

use super::time::Method;
use super::{DigiOrder, Unpacked};
use crate::{Error, Result};

pub struct Hits {
    /// Where each hit is: in the order of [`Digis`](crate::ecal::Digis).
    pub(super) order: DigiOrder,
    pub(super) columns: Columns<EcalHits>,
}

/// The tables that change with the laser measurements.
#[derive(Clone)]
struct Tables {
    calibrations: Arc<[Calibration]>,
    laser_times: Arc<[LaserTimes]>,
    /// A bit for each crystal: whether its digis give hits.
    accepted: Arc<[u32]>,
    clock: Clock,
}

impl Tables {
    /// `laser_times` is empty for no laser correction.
    fn new(
        calibrations: Vec<Calibration>,
        laser_times: &[LaserTimes],
        statuses: [bool; STATUS_CODES],
    ) -> Self {
        let is_accepted =
            |crystal: &Calibration| statuses[status_code(crystal.status)] && !crystal.gev_per_count.is_nan();
        let word = |crystals: &[Calibration]| {
            crystals.iter().rfold(0, |word, crystal| word << 1 | u32::from(is_accepted(crystal)))
        };
        Self {
            accepted: calibrations.chunks(u32::BITS as usize).map(word).collect(),
            clock: Clock::new(&calibrations, laser_times),
            calibrations: calibrations.into(),
            laser_times: laser_times.iter().map(LaserTimes::without_overflow).collect(),
        }
    }
}

/// The rechit builder with its settings and constants. Threads can share it.
pub struct Builder {
    tables: Tables,
    rules: Arc<[Rules]>,
    spikes: Option<[SpikeCuts; 2]>,
    recovery: Option<Recovery>,
}

impl Builder {
    /// A builder for the crystals that `calibrations` describes, in any order; the others give no hits.
    ///
    /// It recovers no dead channels, as that takes the electronics map and the trigger's data.
    pub fn new(
        config: &super::Config,
        calibrations: &[Calibration],
        laser_times: &[LaserTimes],
    ) -> Result<Self> {
        let laser_times = if config.hits.laser_correction { laser_times } else { &[] };
        let mut table: Vec<_> = EcalId::all().map(conditions::unknown).collect();
        for calibration in calibrations {
            let Calibration { id, region, .. } = *calibration;
            let crystal = EcalId::from_raw(id).ok_or_else(|| Error::argument(id, "is no crystal's id"))?;
            if config.hits.laser_correction && usize::from(region) >= laser_times.len() {
                return Err(Error::argument(
                    crystal,
                    format!("is in laser region {region}, which has no times"),
                ));
            }
            let time_shift = if config.hits.time_calibration { calibration.time_shift } else { 0.0 };
            table[crystal.index()] = Calibration { time_shift, ..*calibration };
        }
        Self::with_tables(config, Tables::new(table, laser_times, config.hits.accepted_statuses()?), None)
    }

    fn with_tables(config: &super::Config, tables: Tables, recovery: Option<Recovery>) -> Result<Self> {
        config.validate()?;
        let rules = Rules {
            status_flags: config.hits.flags_by_status()?,
            laser_limits: [config.hits.barrel_laser_limits, config.hits.endcap_laser_limits],
            has_time_errors: (config.time.method == Method::Ratio).into(),
        };
        let spikes = config.spikes.enabled.then(|| config.spikes.cuts());
        Ok(Self { tables, rules: [rules].into(), spikes, recovery })
    }

    /// The same builder. If `allowed`, an event far from the laser measurements gets a warning in place of an error.
    #[must_use]
    pub fn allow_unmatched(mut self, allowed: bool) -> Self {
        self.tables.clock.allow_unmatched = allowed;
        self
    }

    /// Whether it makes hits for dead channels, for which it needs the trigger's data.
    pub fn recovers(&self) -> bool {
        self.recovery.is_some()
    }

    /// Builds the hits of digis that are on the device, fitted and timed. It waits for the queue once.
    pub fn build(
        &self,
        queue: &Queue,
        events: &[EventId],
        unpacked: &Unpacked,
        fits: &Buffer<Fit>,
        times: &Buffer<Time>,
        log: &mut FaultLog,
    ) -> Result<Hits> {
        let (digis, tables) = (&unpacked.digis, &self.tables);
        assert_eq!(events.len(), digis.order.events(), "the digis are those of the events");
        assert_eq!([fits.len(), times.len()], [digis.len(); 2], "each digi has a fit and a time");
        let event_times = tables.clock.times(events, log)?;
        let recovery = self.recovery.as_ref().zip(unpacked.trigger.as_ref());
        let recovery =
            recovery.map(|(recovery, trigger)| recovery.of(queue, &unpacked.losses, trigger)).transpose()?;

        let layout = digis.order.lookup().layout;
        let (mut recovered, mut present) = (queue.zeroed(layout.words())?, queue.scratch(layout.words())?);
        if let Some(recovery) = &recovery {
            recovery.mark(queue, layout, &mut recovered)?;
        }
        let (accepted, recovered) = (queue.resident(&tables.accepted)?, recovered.read());
        let kernel = MergeHits { digis: digis.order.lookup(), accepted, recovered, present: present.write() };
        queue.launch(layout.words(), kernel)?;
        let order = DigiOrder::new(queue, layout, present)?;

        let mut columns = Columns::<EcalHits>::new(queue, order.total())?;
        let places = Places { lookup: order.lookup(), recovered };
        let (calibrations, rules) = (queue.resident(&tables.calibrations)?, queue.resident(&self.rules)?);
        let event_times = queue.upload(&event_times)?;
        let kernel = BuildHits {
            crystals: digis.crystals.read(),
            offsets: digis.order.offsets.read(),
            fits: fits.read(),
            times: times.read(),
            calibrations,
            laser_times: queue.resident(&tables.laser_times)?,
            event_times: event_times.read(),
            rules,
            places,
            hits: columns.write(),
            log: log.view(),
        };
        queue.launch(digis.len(), kernel)?;
        if let Some(recovery) = &recovery {
            recovery.fill(queue, calibrations, rules, places, columns.write())?;
        }
        if let Some([barrel, endcap]) = self.spikes {
            let offsets = order.offsets.read();
            let kernel =
                FlagSpikes { lookup: order.lookup(), offsets, hits: columns.write(), barrel, endcap };
            queue.launch(order.total(), kernel)?;
        }
        Ok(Hits { order, columns })
    }
}

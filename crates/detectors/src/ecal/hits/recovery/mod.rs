//! The launches of the recovery of dead channels.

mod tables;

use std::sync::{Arc, LazyLock};

use hitforge_conditions::{Result, Snapshot};
use hitforge_kernels::collection::Write;
use hitforge_kernels::ecal::DigiLayout;
use hitforge_kernels::ecal::dcc::TowerLosses;
use hitforge_kernels::ecal::hit::{
    Calibration, Damage, EcalHits, Footprint, MarkDead, Places, RecoverHits, Rules, Switches,
};
use hitforge_kernels::kernel::In;
use hitforge_runtime::{Buffer, Queue};
use tables::Tables;

use crate::ecal::{Cabling, Config, Trigger};

static FOOTPRINTS: LazyLock<Arc<[Footprint]>> = LazyLock::new(|| Footprint::all().collect());

/// The recovery, with the conditions of one interval of validity.
pub(super) struct Recovery {
    cabling: Cabling,
    tables: Arc<Tables>,
    footprints: Arc<[Footprint]>,
    switches: Switches,
    thresholds: [f32; 2],
}

pub(super) struct Launches<'a> {
    recovery: &'a Recovery,
    damage: Damage<'a>,
    items: usize,
}

impl Recovery {
    /// The recovery that `config` asks for, if any.
    pub fn from_conditions(config: &Config, snapshot: &Snapshot) -> Result<Option<Self>> {
        let (switches, config) = (config.recovery.switches(config.hits.kill_dead_channels), &config.recovery);
        if switches.barrel | switches.endcap | switches.kill == 0 {
            return Ok(None);
        }
        let (silent, isolated) =
            (&config.no_trigger_statuses, config.barrel.isolated || config.endcap.isolated);
        Ok(Some(Self {
            cabling: Cabling::from_conditions(snapshot)?,
            tables: snapshot
                .derive((switches, silent), |snapshot| Tables::new(switches, silent, snapshot))?,
            footprints: if isolated { FOOTPRINTS.clone() } else { Arc::default() },
            switches,
            thresholds: [config.neighbour_gev, config.neighbour_sum_gev],
        }))
    }

    pub fn of<'a>(
        &'a self,
        queue: &Queue,
        losses: &'a Buffer<TowerLosses>,
        trigger: &'a Trigger,
    ) -> crate::Result<Launches<'a>> {
        let damage = Damage {
            cabling: self.cabling.view(queue)?,
            health: queue.resident(&self.tables.health)?,
            suspects: queue.resident(&self.tables.suspects)?,
            losses: losses.read(),
            sr_flags: trigger.flags.read(),
            primitives: trigger.primitives.read(),
            switches: self.switches,
        };
        Ok(Launches { recovery: self, damage, items: losses.len() })
    }
}

impl Launches<'_> {
    /// Sets the bits of the crystals that get a hit.
    pub fn mark(&self, queue: &Queue, layout: DigiLayout, recovered: &mut Buffer<u32>) -> crate::Result<()> {
        Ok(queue
            .launch(self.items, MarkDead { damage: self.damage, layout, recovered: recovered.counters() })?)
    }

    /// Writes their hits, once the others are there.
    pub fn fill<'a>(
        &'a self,
        queue: &Queue,
        calibrations: In<'a, Calibration>,
        rules: In<'a, Rules>,
        places: Places<'a>,
        hits: EcalHits<Write<'a>>,
    ) -> crate::Result<()> {
        let Recovery { tables, footprints, thresholds, .. } = self.recovery;
        let kernel = RecoverHits {
            damage: self.damage,
            towers: queue.resident(&tables.towers)?,
            scales: queue.resident(&tables.scales)?,
            footprints: queue.resident(footprints)?,
            thresholds: *thresholds,
            calibrations,
            rules,
            places,
            hits,
        };
        Ok(queue.launch(self.items, kernel)?)
    }
}

//! The tables and launches of the recovery of dead channels.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use hitforge_conditions::ecal::{ChannelStatus, ElectronicsMap, trigger_scale};
use hitforge_conditions::{Result, Snapshot};
use hitforge_kernels::ecal::dcc::TowerLosses;
use hitforge_kernels::ecal::hit::{
    Calibration, Damage, Footprint, Health, HitColumns, MarkDead, Places, RecoverHits, Rules, Switches,
    TriggerTower,
};
use hitforge_kernels::ecal::{
    CRYSTALS, DigiLayout, EcalId, READOUT_TOWERS, READOUT_UNITS, ReadoutUnit, TOWERS,
};
use hitforge_kernels::kernel::In;
use hitforge_kernels::math::exp;

use crate::device::{Buffer, Queue};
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

struct Tables {
    health: Arc<[Health]>,
    suspects: Arc<[u32]>,
    towers: Arc<[TriggerTower]>,
    scales: Arc<[[f32; 256]]>,
}

/// The recovery of one batch.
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
        queue.launch(self.items, MarkDead { damage: self.damage, layout, recovered: recovered.write() })
    }

    /// Writes their hits, once the others are there.
    pub fn fill(
        &self,
        queue: &Queue,
        calibrations: In<Calibration>,
        rules: In<Rules>,
        places: Places,
        hits: HitColumns,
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
        queue.launch(self.items, kernel)
    }
}

impl Tables {
    /// `silent` are the status words of crystals that the trigger does not see.
    fn new(switches: Switches, silent: &[u16], snapshot: &Snapshot) -> Result<Self> {
        let (map, statuses) = (snapshot.get::<ElectronicsMap>()?, snapshot.get::<ChannelStatus>()?);
        let (mut health, mut dead_units) = (vec![Health::default(); CRYSTALS], vec![0; READOUT_UNITS]);
        for (id, &status) in statuses.iter() {
            health[id.index()].bits =
                Health::dead_part(status) | if silent.contains(&status) { Health::NO_TRIGGER } else { 0 };
            if let Some(unit) = ReadoutUnit::of(id) {
                dead_units[unit.index()] |= Health::dead_part(status) & Health::FRONT_END;
            }
        }

        let (mut suspects, mut towers) = (vec![0; READOUT_TOWERS], vec![TriggerTower::default(); TOWERS]);
        let mut needs_scale = false;
        for (index, id) in EcalId::all().enumerate() {
            let (Some(unit), Some(channel), Some(tower)) =
                (ReadoutUnit::of(id), map.channel(id), map.trigger_tower(id))
            else {
                continue;
            };
            let bits = health[index].bits | dead_units[unit.index()];
            let cosh_eta = (exp(id.eta()) + exp(-id.eta())) / 2.0;
            health[index] = Health { cosh_eta, tower: tower.index() as u16, unit: unit.index() as u16, bits };
            suspects[channel.tower_index()] |= u32::from(bits & Health::DEAD != 0) << channel.channel();
            let members = &mut towers[tower.index()];
            if bits & Health::NO_TRIGGER == 0
                && let Some(slot) = members.crystals.get_mut(members.len as usize)
            {
                (*slot, members.len) = (index as u32, members.len + 1);
                members.primitives = tower.primitives().into();
                // Where dead channels are not killed, any front end that loses its data in an event is recovered.
                let recovered = if id.is_barrel() { switches.barrel } else { switches.endcap };
                needs_scale |= recovered & (bits | !switches.kill) & Health::FRONT_END != 0;
            }
        }
        let scales =
            if needs_scale { distinct_scales(&mut towers, snapshot)? } else { Arc::from([[0.0; 256]]) };
        Ok(Self { health: health.into(), suspects: suspects.into(), towers: towers.into(), scales })
    }
}

/// The different scales of the trigger primitives. As in CMSSW, a tower with none has that of zeros, which is first.
fn distinct_scales(towers: &mut [TriggerTower], snapshot: &Snapshot) -> Result<Arc<[[f32; 256]]>> {
    let (record, mut scales, mut known) = (trigger_scale(snapshot)?, vec![[0.0; 256]], HashMap::new());
    for (tower, scale) in record.iter() {
        towers[tower.index()].scale = *known.entry(bytemuck::bytes_of(scale)).or_insert_with(|| {
            scales.push(*scale);
            scales.len() as u32 - 1
        });
    }
    Ok(scales.into())
}

//! From the conditions records to the tables that the recovery reads.

use std::collections::HashMap;
use std::sync::Arc;

use hitforge_conditions::ecal::{ChannelStatus, ElectronicsMap, trigger_scale};
use hitforge_conditions::{Result, Snapshot};
use hitforge_kernels::ecal::hit::{Health, Switches, TriggerTower};
use hitforge_kernels::ecal::{CRYSTALS, EcalId, READOUT_TOWERS, READOUT_UNITS, ReadoutUnit, TOWERS};
use hitforge_kernels::math::exp;

pub(super) struct Tables {
    pub health: Arc<[Health]>,
    pub suspects: Arc<[u32]>,
    pub towers: Arc<[TriggerTower]>,
    pub scales: Arc<[[f32; 256]]>,
}

impl Tables {
    /// `silent` are the status words of crystals that the trigger does not see.
    pub fn new(switches: Switches, silent: &[u16], snapshot: &Snapshot) -> Result<Self> {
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
            let eta = id.position().eta;
            let cosh_eta = (exp(eta) + exp(-eta)) / 2.0;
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

//! The electronics map and the dead channels, as one table by tower.

use std::sync::Arc;

use hitforge_conditions::ecal::{ChannelStatus, ElectronicsMap};
use hitforge_conditions::{Result, Snapshot};
use hitforge_kernels::ecal::dcc::{CablingView, TowerCabling};
use hitforge_kernels::ecal::hit::Health;
use hitforge_kernels::ecal::{EcalId, ElectronicsId, READOUT_TOWERS, READOUT_UNITS, ReadoutUnit};
use hitforge_runtime::Queue;

/// What the unpacker needs of the conditions.
#[derive(Clone)]
pub struct Cabling(Arc<[TowerCabling]>);

impl Cabling {
    /// The cabling of `ecal.electronics_map`, with the dead channels of `ecal.channel_status` if there is one.
    pub fn from_conditions(snapshot: &Snapshot) -> Result<Self> {
        let cabling = snapshot.derive((), |snapshot| {
            let (map, status) = (snapshot.get::<ElectronicsMap>()?, snapshot.optional::<ChannelStatus>()?);
            let dead_part = |id| Some(Health::dead_part(*status.as_ref()?.get(id)?));
            Ok(Self::new(|id| map.channel(id), |id| dead_part(id).is_some_and(|part| part != 0)))
        })?;
        Ok(Self::clone(&cabling))
    }

    pub fn view<'a>(&'a self, queue: &Queue) -> hitforge_runtime::Result<CablingView<'a>> {
        queue.resident(&self.0)
    }

    /// The cabling that needs no conditions. The endcaps' blocks are checked, but their channels count as uncabled.
    pub fn barrel_only() -> Self {
        Self::new(ElectronicsId::of_barrel_crystal, |_| false)
    }

    /// The cabling in which each crystal is read by `channel_of` it: a channel of its own, in a card of its own
    /// part. Bad data from a crystal that `is_dead` is counted, and is no fault.
    pub fn new(
        channel_of: impl Fn(EcalId) -> Option<ElectronicsId>,
        is_dead: impl Fn(EcalId) -> bool,
    ) -> Self {
        let mut towers = vec![TowerCabling::EMPTY; READOUT_TOWERS];
        let mut members = vec![Vec::new(); READOUT_UNITS];
        for id in EcalId::all() {
            let (Some(channel), Some(unit)) = (channel_of(id), ReadoutUnit::of(id)) else { continue };
            assert_eq!(channel.dcc().is_barrel(), id.is_barrel(), "{id} cannot be on {channel}");
            let tower = &mut towers[channel.tower_index()];
            tower.crystals[channel.channel()] = id.index() as u32;
            tower.dead &= !(u32::from(!is_dead(id)) << channel.channel());
            members[unit.index()].push(channel.tower_index());
        }
        // A few supercrystals have a single crystal on another tower. The flag is that of the tower with the rest.
        for (unit, mut members) in members.into_iter().enumerate() {
            members.sort_unstable();
            if let Some(most) = members.chunk_by(PartialEq::eq).max_by_key(|same| same.len())
                && let Some(free) =
                    towers[most[0]].units.iter_mut().find(|unit| **unit == TowerCabling::NO_UNIT)
            {
                *free = unit as u16;
            }
        }
        Self(towers.into())
    }
}

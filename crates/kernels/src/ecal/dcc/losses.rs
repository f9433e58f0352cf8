//! The faults that the recovery of dead channels looks at, as a table by event and tower.

use bytemuck::{Pod, Zeroable};

use crate::ecal::fault::EcalKind;
use crate::ecal::{CHANNELS_PER_TOWER, ElectronicsId, READOUT_TOWERS};
use crate::fault::Fault;
use crate::kernel::Out;

/// What one tower lost. A table has [`READOUT_TOWERS`] an event, by [`ElectronicsId::tower_index`].
///
/// It follows from the faults alone, so stored faults give it back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct TowerLosses(u32);

impl TowerLosses {
    const WHOLE: u32 = 1 << CHANNELS_PER_TOWER;

    /// Whether the block had a wrong tower number or length.
    #[inline(always)]
    pub fn whole_tower(self) -> bool {
        self.0 & Self::WHOLE != 0
    }

    /// Whether the crystal at this [place in the tower](ElectronicsId::channel) had a wrong gain or number.
    #[inline(always)]
    pub fn crystal(self, channel: usize) -> bool {
        channel < CHANNELS_PER_TOWER && self.0 >> channel & 1 == 1
    }

    /// Enters `fault` in the table, if it is of those kinds.
    #[inline(always)]
    pub fn note(table: &mut Out<Self>, fault: Fault) {
        let Some(channel) = ElectronicsId::from_raw(fault.electronics_id) else { return };
        let is = |kind: EcalKind| fault.kind == kind.into();
        let lost = if is(EcalKind::TowerId) || is(EcalKind::BlockLength) {
            Self::WHOLE
        } else if is(EcalKind::GainZero) || is(EcalKind::GainSwitch) || is(EcalKind::CrystalId) {
            1 << channel.channel()
        } else {
            return;
        };
        let tower = fault.event as usize * READOUT_TOWERS + channel.tower_index();
        if tower < table.len() {
            table[tower].0 |= lost;
        }
    }
}

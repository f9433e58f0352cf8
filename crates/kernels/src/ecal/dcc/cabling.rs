//! The electronics map, as the unpacker reads it.

use bytemuck::{Pod, Zeroable};

use crate::ecal::CHANNELS_PER_TOWER;
use crate::kernel::In;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct TowerCabling {
    /// The dense index of each channel's crystal, or [`Self::NO_CRYSTAL`]. No crystal is on two channels.
    pub crystals: [u32; CHANNELS_PER_TOWER],
    /// Bit `i` is set if channel `i` has no crystal, or one that is known to be dead.
    pub dead: u32,
    /// The [readout units](crate::ecal::ReadoutUnit::index) that get this tower's flag, then [`Self::NO_UNIT`].
    /// At the rim of an endcap, parts of several supercrystals share a tower. No unit is in two towers' lists.
    pub units: [u16; 4],
}

impl TowerCabling {
    pub const NO_CRYSTAL: u32 = u32::MAX;
    pub const NO_UNIT: u16 = u16::MAX;
    pub const EMPTY: Self = Self {
        crystals: [Self::NO_CRYSTAL; CHANNELS_PER_TOWER],
        dead: Self::ALL_CHANNELS,
        units: [Self::NO_UNIT; 4],
    };
    const ALL_CHANNELS: u32 = (1 << CHANNELS_PER_TOWER) - 1;

    /// Whether the tower has crystals, and all are known to be dead.
    #[inline(always)]
    pub fn is_dead(&self) -> bool {
        self.dead == Self::ALL_CHANNELS && self.crystals.iter().any(|&crystal| crystal != Self::NO_CRYSTAL)
    }
}

/// Every tower, by [`tower_index`](crate::ecal::ElectronicsId::tower_index).
pub type CablingView<'a> = In<'a, TowerCabling>;

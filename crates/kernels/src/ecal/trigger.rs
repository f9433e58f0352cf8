//! What the trigger saw in each tower, and how selective readout then read it.
//!
//! Bit fields: CMSSW's `EcalTriggerPrimitiveSample.h` and `EcalSrFlag.h` (francescobrivio/BeamSpot 55ed5498ff47).

use bytemuck::{Pod, Zeroable};

use super::{EcalId, SUPERCRYSTAL_CELLS, SupercrystalId, TOWERS, TowerId};
use crate::bits::Field;

/// The size of a table by [`ReadoutUnit::index`].
pub const READOUT_UNITS: usize = SUPERCRYSTAL_CELLS + TOWERS;

/// The crystals that share a selective-readout flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadoutUnit {
    Supercrystal(SupercrystalId),
    Tower(TowerId),
}

impl ReadoutUnit {
    #[inline]
    pub fn of(crystal: EcalId) -> Option<Self> {
        crystal.barrel_tower().map(Self::Tower).or_else(|| crystal.supercrystal().map(Self::Supercrystal))
    }

    /// The unit with this CMSSW detector id, if there is one.
    pub fn from_raw(raw: u32) -> Option<Self> {
        let tower = TowerId::from_raw(raw).filter(|tower| tower.is_barrel());
        tower.map(Self::Tower).or_else(|| SupercrystalId::from_raw(raw).map(Self::Supercrystal))
    }

    /// The unit with this [index](Self::index), if there is one.
    #[inline]
    pub fn from_index(index: usize) -> Option<Self> {
        match index.checked_sub(SUPERCRYSTAL_CELLS) {
            None => SupercrystalId::from_index(index).map(Self::Supercrystal),
            Some(tower) => TowerId::from_index(tower).filter(|tower| tower.is_barrel()).map(Self::Tower),
        }
    }

    /// A number below [`READOUT_UNITS`] that rises with the raw id.
    #[inline]
    pub fn index(self) -> usize {
        match self {
            Self::Supercrystal(id) => id.index(),
            Self::Tower(id) => SUPERCRYSTAL_CELLS + id.index(),
        }
    }

    #[inline]
    pub fn raw(self) -> u32 {
        match self {
            Self::Supercrystal(id) => id.raw(),
            Self::Tower(id) => id.raw(),
        }
    }
}

/// A tower's trigger primitive, or, when zeroed, the lack of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct TriggerPrimitive(u32);

impl TriggerPrimitive {
    /// The transverse energy, compressed by the tower's look-up table.
    pub const COMPRESSED_ET: Field = Field::new(0, 8);
    /// The tower's interest to selective readout: 0 low, 1 middle, 3 high.
    pub const INTEREST: Field = Field::new(9, 3);
    /// The strip fine-grain bit, which a spike leaves clear.
    pub const STRIP_FINE_GRAIN: Field = Field::new(12, 1);
    const PRESENT: u32 = 1 << 16;

    #[inline]
    pub fn new(word: u16) -> Self {
        Self(Self::PRESENT | u32::from(word))
    }

    /// CMSSW's `EcalTriggerPrimitiveSample`, if the event has one for the tower.
    #[inline]
    pub fn word(self) -> Option<u16> {
        (self.0 != 0).then_some(self.0 as u16)
    }

    /// The code of the transverse energy, if the event has one for the tower.
    #[inline]
    pub fn compressed_et(self) -> Option<u8> {
        self.word().map(|word| Self::COMPRESSED_ET.get(word) as u8)
    }
}

/// A unit's selective-readout flag, or, when zeroed, the lack of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct SrFlag(u8);

impl SrFlag {
    /// Crystals above the first zero-suppression threshold are read.
    pub const ZERO_SUPPRESSED: u8 = 1;
    pub const FULL: u8 = 3;
    /// Added to the others when an error or the configuration decided, not the trigger.
    pub const FORCED: u8 = 4;
    const PRESENT: u8 = 8;

    /// The flag with the low three bits of `value`.
    #[inline]
    pub fn new(value: u8) -> Self {
        Self(Self::PRESENT | (value % Self::PRESENT))
    }

    /// The value of CMSSW's `EcalSrFlag`, if the event has one for the unit.
    #[inline]
    pub fn value(self) -> Option<u8> {
        (self.0 != 0).then_some(self.0 % Self::PRESENT)
    }
}

//! Where a channel is read out, as CMSSW's `HcalElectronicsId` packs it.
//!
//! In a VME crate, half of an HTR board (top or bottom) takes 8 fibres of 3 channels, and sends them to a spigot of a
//! data concentrator (DCC). In a uTCA crate, a uHTR board takes 24 fibres of up to 8 channels. Both also send trigger
//! primitives, whose channels are numbered apart from those of the precision readout.

use core::fmt;

use bytemuck::{Pod, Zeroable};

use crate::bits::Field;

const TRIGGER_CHAIN: Field = Field::new(25, 1);
const UTCA: Field = Field::new(26, 1);

const VME_CHANNEL: Field = Field::new(0, 2);
const VME_FIBER: Field = Field::new(2, 3);
const VME_SPIGOT: Field = Field::new(5, 4);
const VME_DCC: Field = Field::new(9, 5);
const VME_SLOT: Field = Field::new(14, 5);
const VME_TOP: Field = Field::new(19, 1);
const VME_CRATE: Field = Field::new(20, 5);
const VME_LINEAR: Field = Field::new(0, 14);

const UTCA_CHANNEL: Field = Field::new(0, 4);
const UTCA_FIBER: Field = Field::new(4, 5);
const UTCA_SLOT: Field = Field::new(9, 4);
const UTCA_CRATE: Field = Field::new(13, 6);
const UTCA_SUBTYPE: Field = Field::new(21, 5);
const UTCA_LINEAR: Field = Field::new(0, 19);

/// The readout address of a channel. Its constructors keep the low bits of a number that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct ElectronicsId(u32);

impl ElectronicsId {
    /// The largest [`linear_index`](Self::linear_index). Ids that have it exist.
    pub const MAX_LINEAR_INDEX: usize = UTCA_LINEAR.max() as usize;
    /// One more than the largest [`table_index`](Self::table_index).
    pub const TABLE_SIZE: usize = Self::MAX_LINEAR_INDEX + 1 + VME_LINEAR.max() as usize + 1;

    #[inline(always)]
    pub const fn from_raw(raw: u32) -> Self {
        Self(raw)
    }

    /// A channel of a uHTR. Fibres count from 0.
    #[inline(always)]
    pub const fn utca(crate_id: u32, slot: u32, fiber: u32, channel: u32) -> Self {
        let board = UTCA.mask() | UTCA_CRATE.put(crate_id) | UTCA_SLOT.put(slot);
        Self((board | UTCA_FIBER.put(fiber) | UTCA_CHANNEL.put(channel)) as u32)
    }

    /// A channel of an HTR. Fibres count from 1, and the DCC is the FED id less 700.
    #[inline(always)]
    pub const fn vme(dcc: u32, spigot: u32, fiber: u32, channel: u32) -> Self {
        let board = VME_DCC.put(dcc) | VME_SPIGOT.put(spigot);
        Self((board | VME_FIBER.put(fiber.wrapping_sub(1)) | VME_CHANNEL.put(channel)) as u32)
    }

    /// A trigger channel of an HTR, by the site and channel of its serial link board (SLB).
    #[inline(always)]
    pub const fn vme_trigger(dcc: u32, spigot: u32, slb_site: u32, slb_channel: u32) -> Self {
        Self::vme(dcc, spigot, slb_site.wrapping_add(1), slb_channel).in_trigger_chain()
    }

    /// This VME id with the place of its HTR, which plays no part in look-ups.
    #[inline(always)]
    #[must_use]
    pub const fn with_htr(self, crate_id: u32, slot: u32, top: bool) -> Self {
        let id = VME_SLOT.replace(VME_CRATE.replace(self.0 as u64, crate_id), slot);
        Self(VME_TOP.replace(id, top as u32) as u32)
    }

    /// The same address in the trigger chain.
    #[inline(always)]
    #[must_use]
    pub const fn in_trigger_chain(self) -> Self {
        Self(self.0 | TRIGGER_CHAIN.mask() as u32)
    }

    #[inline(always)]
    pub const fn raw(self) -> u32 {
        self.0
    }

    /// Whether the channel is in a uTCA crate, and not a VME crate.
    #[inline(always)]
    pub fn is_utca(self) -> bool {
        UTCA.is_set(self.0)
    }

    #[inline(always)]
    pub fn is_trigger_chain(self) -> bool {
        TRIGGER_CHAIN.is_set(self.0)
    }

    /// CMSSW's index for look-ups. A VME id and a uTCA id can have the same.
    #[inline(always)]
    pub fn linear_index(self) -> usize {
        self.field(VME_LINEAR, UTCA_LINEAR) as usize
    }

    /// The channel's place in its chain's table: the linear index, with the VME ids after all uTCA ids.
    #[inline(always)]
    pub fn table_index(self) -> usize {
        self.linear_index() + if self.is_utca() { 0 } else { Self::MAX_LINEAR_INDEX + 1 }
    }

    #[inline(always)]
    pub fn crate_id(self) -> u32 {
        self.field(VME_CRATE, UTCA_CRATE)
    }

    #[inline(always)]
    pub fn slot(self) -> u32 {
        self.field(VME_SLOT, UTCA_SLOT)
    }

    /// The DCC, or the crate of a uTCA id.
    #[inline(always)]
    pub fn dcc(self) -> u32 {
        self.field(VME_DCC, UTCA_CRATE)
    }

    /// The DCC's input, or the slot of a uTCA id.
    #[inline(always)]
    pub fn spigot(self) -> u32 {
        self.field(VME_SPIGOT, UTCA_SLOT)
    }

    /// The fibre: from 1 in VME, from 0 in uTCA, where it is also the link of a trigger channel.
    #[inline(always)]
    pub fn fiber(self) -> u32 {
        self.field(VME_FIBER, UTCA_FIBER) + u32::from(!self.is_utca())
    }

    /// The channel on the fibre, or on the SLB.
    #[inline(always)]
    pub fn fiber_channel(self) -> u32 {
        self.field(VME_CHANNEL, UTCA_CHANNEL)
    }

    /// The SLB site of a VME trigger channel.
    #[inline(always)]
    pub fn slb_site(self) -> u32 {
        VME_FIBER.get(self.0)
    }

    /// The SLB channel of a VME trigger channel.
    pub fn slb_channel(self) -> u32 {
        VME_CHANNEL.get(self.0)
    }

    /// The channel's number on its half of an HTR, from 1 to 24. A uTCA id has none.
    #[inline(always)]
    pub fn htr_channel(self) -> Option<u32> {
        (!self.is_utca()).then(|| 3 * (self.fiber() - 1) + self.fiber_channel() + 1)
    }

    /// Whether the channel is on the top half of its HTR. A uTCA id is on neither.
    #[inline(always)]
    pub fn is_top(self) -> Option<bool> {
        (!self.is_utca()).then(|| VME_TOP.is_set(self.0))
    }

    /// The subtype of a uTCA id, whose highest bit is the trigger chain's.
    pub fn subtype(self) -> Option<u32> {
        self.is_utca().then(|| UTCA_SUBTYPE.get(self.0))
    }

    #[inline(always)]
    fn field(self, vme: Field, utca: Field) -> u32 {
        if self.is_utca() { utca.get(self.0) } else { vme.get(self.0) }
    }
}

impl fmt::Display for ElectronicsId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_utca() {
            write!(f, "uTCA crate {} slot {}", self.crate_id(), self.slot())?;
        } else {
            write!(f, "DCC {} spigot {}", self.dcc(), self.spigot())?;
        }
        match (self.is_trigger_chain(), self.is_utca()) {
            (false, _) => write!(f, " fiber {}", self.fiber())?,
            (true, true) => write!(f, " trigger link {}", self.fiber())?,
            (true, false) => write!(f, " SLB {}", self.slb_site())?,
        }
        write!(f, " channel {}", self.fiber_channel())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_share_a_linear_index_have_their_own_places() {
        let (vme, utca) = (ElectronicsId::vme(31, 15, 8, 3), ElectronicsId::utca(1, 15, 31, 15));
        assert_eq!(vme.linear_index(), utca.linear_index());
        assert_ne!(vme.table_index(), utca.table_index());
        assert_eq!(vme.with_htr(31, 31, true).table_index(), ElectronicsId::TABLE_SIZE - 1);
        assert_eq!(ElectronicsId::utca(63, 15, 31, 15).table_index(), ElectronicsId::MAX_LINEAR_INDEX);
    }
}

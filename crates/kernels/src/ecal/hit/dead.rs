//! Which crystals get a hit from recovery.
//!
//! Only crystals in a unit that selective readout chose for full readout are looked at: elsewhere a missing digi
//! says nothing. There, a crystal is dead by its channel status, or lost by a fault in this event. Source: CMSSW's
//! `EcalDetIdToBeRecoveredProducer`, `EcalRecHitProducer` and `EcalRecHitWorkerRecover`
//! (francescobrivio/BeamSpot 55ed5498ff47).

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::status_code;
use crate::ecal::dcc::{CablingView, TowerCabling, TowerLosses};
use crate::ecal::{
    BARREL_CRYSTALS, CHANNELS_PER_TOWER, DigiLayout, READOUT_TOWERS, READOUT_UNITS, SrFlag, TOWERS,
    TriggerPrimitive,
};
use crate::kernel::{Counters, In, Kernel, argument, kernel};
use crate::lanes::Lanes;

/// What recovery needs to know of one crystal.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Health {
    /// The energy of a hit over its transverse energy.
    pub cosh_eta: f32,
    /// The [index](crate::ecal::TowerId::index) of its trigger tower.
    pub tower: u16,
    /// The [index](crate::ecal::ReadoutUnit::index) of its readout unit.
    pub unit: u16,
    pub bits: u32,
}

impl Health {
    /// The crystal alone is dead.
    pub const ISOLATED: u32 = 1 << 0;
    /// The very-front-end board, which amplifies five crystals, is dead.
    pub const VERY_FRONT_END: u32 = 1 << 1;
    /// A front-end board of its readout unit sends no crystal data.
    pub const FRONT_END: u32 = 1 << 2;
    /// It adds nothing to the trigger primitives either.
    pub const NO_TRIGGER: u32 = 1 << 3;
    /// The bits that may give a crystal a hit from recovery.
    pub const DEAD: u32 = Self::ISOLATED | Self::VERY_FRONT_END | Self::FRONT_END;

    /// What a channel status word says is dead: one of the bits of [`Self::DEAD`], or 0. The codes run from "stuck in
    /// gain 0" to "no data and no trigger primitive".
    #[inline]
    pub fn dead_part(status: u16) -> u32 {
        match status_code(status) {
            10 | 11 => Self::ISOLATED,
            12 => Self::VERY_FRONT_END,
            13 | 14 => Self::FRONT_END,
            _ => 0,
        }
    }

    #[inline(always)]
    pub(super) fn has(&self, bits: u32) -> bool {
        self.bits & bits != 0
    }
}

argument! {
    /// What to do about each kind of dead channel, as sets of the bits of [`Health::DEAD`].
    #[derive(Clone, Copy, Debug)]
    pub struct Switches {
        /// The kinds to recover in the barrel.
        pub barrel: u32,
        /// The kinds to recover in the endcaps.
        pub endcap: u32,
        /// The kinds that get a dead hit of no energy if they are not recovered.
        pub kill: u32,
    }
}

/// Where a dead crystal's hit comes from.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    /// Nowhere: it has no energy, and a flag.
    Dead,
    Neighbours,
    /// Its tower's trigger primitive, which is this word.
    Trigger(u16),
}

argument! {
    /// The dead and lost channels of a batch. An item of a kernel over it is one readout tower of one event.
    #[derive(Clone, Copy)]
    pub struct Damage<'a> {
        pub cabling: CablingView<'a>,
        /// By dense index.
        pub health: In<'a, Health>,
        /// For each readout tower, a bit for each channel whose crystal is [dead](Health::DEAD).
        pub suspects: In<'a, u32>,
        /// One an item.
        pub losses: In<'a, TowerLosses>,
        /// [`READOUT_UNITS`] an event.
        pub sr_flags: In<'a, SrFlag>,
        /// [`TOWERS`] an event.
        pub primitives: In<'a, TriggerPrimitive>,
        pub switches: Switches,
    }
}

impl Damage<'_> {
    /// Calls `each` with the event, the dense index and the fate of those crystals of `items` that have one.
    #[inline(always)]
    pub(super) fn for_each(&self, items: Range<usize>, mut each: impl FnMut(usize, u32, Fate)) {
        for item in items {
            let (event, tower, losses) = (item / READOUT_TOWERS, item % READOUT_TOWERS, self.losses[item]);
            let suspects = self.suspects[tower];
            if suspects == 0 && losses == TowerLosses::default() {
                continue;
            }
            for channel in 0..CHANNELS_PER_TOWER {
                let lost = losses.crystal(channel) || losses.whole_tower();
                if lost || suspects >> channel & 1 == 1 {
                    let crystal = self.cabling[tower].crystals[channel];
                    let kinds = if lost { Health::ISOLATED } else { 0 }
                        | if losses.whole_tower() { Health::FRONT_END } else { 0 };
                    if crystal != TowerCabling::NO_CRYSTAL
                        && let Some(fate) = self.fate(event, crystal, kinds)
                    {
                        each(event, crystal, fate);
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn primitive(&self, event: usize, crystal: &Health) -> TriggerPrimitive {
        self.primitives[event * TOWERS + usize::from(crystal.tower)]
    }

    /// `lost` are the kinds of death that this event's faults amount to.
    #[inline(always)]
    fn fate(&self, event: usize, crystal: u32, lost: u32) -> Option<Fate> {
        let (health, in_barrel) = (&self.health[crystal as usize], (crystal as usize) < BARREL_CRYSTALS);
        // CMSSW compares the whole flag, so a forced full readout does not count, and a forced suppression does.
        let flag = self.sr_flags[event * READOUT_UNITS + usize::from(health.unit)].value();
        if !matches!(flag, Some(SrFlag::FULL | SrFlag::FORCED)) {
            return None;
        }
        let recover = if in_barrel { self.switches.barrel } else { self.switches.endcap };
        let mut kinds = health.bits | lost;
        if health.has(Health::VERY_FRONT_END) {
            kinds &= !Health::ISOLATED;
        }
        let (recovered, handled) = (kinds & recover, kinds & (recover | self.switches.kill));
        if recovered & Health::ISOLATED != 0 {
            Some(Fate::Neighbours)
        } else if handled & !Health::FRONT_END != 0 || handled & !recovered != 0 {
            Some(Fate::Dead)
        } else if recovered == 0 || health.has(Health::NO_TRIGGER) {
            None
        } else {
            let primitive = self.primitive(event, health);
            let is_empty = !in_barrel && primitive.compressed_et() == Some(0);
            (!is_empty).then(|| primitive.word().map_or(Fate::Dead, Fate::Trigger))
        }
    }
}

kernel! {
    /// Marks the crystals whose hit comes from recovery.
    pub struct MarkDead<'a> {
        pub damage: Damage<'a>,
        pub layout: DigiLayout,
        /// The bitmap, zeroed.
        pub recovered: Counters<'a>,
    }
}

impl Kernel for MarkDead<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        self.damage.for_each(
            items,
            #[inline(always)]
            |event, crystal, _| {
                // A crystal is on one channel only, so no bit is added twice.
                let (word, bit) = self.layout.bit(event, crystal);
                self.recovered[word].add(bit);
            },
        );
    }
}

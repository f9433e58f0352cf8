//! Energies for dead channels.
//!
//! An isolated crystal gets that of a [shower fitted](super::shower) to its neighbours. A front-end board with a broken
//! data link still sends trigger primitives. In the barrel it is one trigger tower, whose transverse energy is shared
//! equally among the 25 crystals. In the endcaps towers and boards overlap: the board gets what its towers have beyond
//! the hits of their other crystals. Source for the boards: CMSSW's `EcalRecHitWorkerRecover.cc`
//! (francescobrivio/BeamSpot 55ed5498ff47).

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::dead::Fate;
use super::shower::{self, AROUND, Footprint};
use super::{Calibration, Damage, EcalHits, Health, Hit, Places, Rules};
use crate::collection::Write;
use crate::ecal::flags::rechit::{DEAD, L1_SPIKE_FLAG, NEIGHBOURS_RECOVERED, TOWER_RECOVERED, TP_SATURATED};
use crate::ecal::quality::{NO_TIME, NOT_FITTED};
use crate::ecal::time::code;
use crate::ecal::{CHANNELS_PER_TOWER, EcalId, SupercrystalId, TriggerPrimitive};
use crate::kernel::{In, Kernel, kernel};
use crate::lanes::Lanes;

const SATURATED: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct TriggerTower {
    /// The dense indices of those of its crystals that add to its primitive.
    pub crystals: [u32; CHANNELS_PER_TOWER],
    pub len: u32,
    /// Which of the scales it has.
    pub scale: u32,
    /// Among how many primitives its transverse energy is split: 2 in the two rings at the beam pipe, and else 1.
    pub primitives: f32,
}

kernel! {
    /// Writes the hits that [`MarkDead`](super::MarkDead) made room for. It reads only hits that come from digis.
    pub struct RecoverHits<'a> {
        pub damage: Damage<'a>,
        /// By [index](crate::ecal::TowerId::index).
        pub towers: In<'a, TriggerTower>,
        /// The GeV of each code of a transverse energy.
        pub scales: In<'a, [f32; 256]>,
        /// From [`Footprint::all`], if isolated crystals are recovered.
        pub footprints: In<'a, Footprint>,
        /// The least energy of each neighbour of an isolated crystal, and of their sum, in GeV.
        pub thresholds: [f32; 2],
        /// By dense index.
        pub calibrations: In<'a, Calibration>,
        /// One element.
        pub rules: In<'a, Rules>,
        pub places: Places<'a>,
        pub hits: EcalHits<Write<'a>>,
    }
}

impl Kernel for RecoverHits<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        // The crystals of a supercrystal come one after the other, and have the same share.
        let mut last = None;
        let damage = self.damage;
        damage.for_each(
            items,
            #[inline(always)]
            |event, crystal, fate| {
                let (Some(id), Some(place)) =
                    (EcalId::from_index(crystal as usize), self.places.lookup.find(event, crystal))
                else {
                    return;
                };
                let health = &damage.health[crystal as usize];
                let (energy, flags) = match (fate, id.supercrystal()) {
                    (Fate::Dead, _) => (0.0, DEAD),
                    (Fate::Neighbours, _) => {
                        self.isolated(event, id).map_or((0.0, DEAD), |energy| (energy, NEIGHBOURS_RECOVERED))
                    }
                    (Fate::Trigger(word), None) => {
                        let (share, flags) = self.barrel_share(health, word);
                        (share * health.cosh_eta, flags)
                    }
                    (Fate::Trigger(_), Some(unit)) => {
                        let (share, flags) = match last {
                            Some((key, share)) if key == (event, unit) => share,
                            _ => self.endcap_share(event, unit),
                        };
                        last = Some(((event, unit), (share, flags)));
                        (share * health.cosh_eta, flags)
                    }
                };
                let hit = Hit {
                    energy,
                    time_error: code::error_ns(code::NO_ERROR),
                    flags,
                    status_flags: self.rules[0].status_flags(&self.calibrations[crystal as usize]),
                    quality: NOT_FITTED | NO_TIME,
                    ..Hit::default()
                };
                self.hits.crystal.det_id[place] = id.raw();
                self.hits.set(place, hit);
            },
        );
    }
}

impl RecoverHits<'_> {
    #[inline(always)]
    fn measured(&self, event: usize, crystal: u32) -> Option<f32> {
        self.places.measured(event, crystal).map(|place| self.hits.energy[place])
    }

    /// The energy of a crystal whose eight neighbours have enough of it.
    #[inline(always)]
    fn isolated(&self, event: usize, id: EcalId) -> Option<f32> {
        let mut energies = [0.0; AROUND.len()];
        for (energy, (du, dv)) in energies.iter_mut().zip(AROUND) {
            let neighbour = self.measured(event, id.neighbour(du, dv)?.index() as u32);
            *energy = neighbour.filter(|&energy| energy > 0.0 && energy >= self.thresholds[0])?;
        }
        (energies.iter().sum::<f32>() >= self.thresholds[1])
            .then(|| shower::centre(&self.footprints, energies))
    }

    #[inline(always)]
    fn gev(&self, tower: &TriggerTower, code: u8) -> f32 {
        self.scales[tower.scale as usize][usize::from(code)] * tower.primitives
    }

    /// The transverse energy and the flags of each crystal of a barrel tower.
    #[inline(always)]
    fn barrel_share(&self, crystal: &Health, word: u16) -> (f32, u32) {
        let code = TriggerPrimitive::COMPRESSED_ET.get(word) as u8;
        let flags = TOWER_RECOVERED
            | if code == SATURATED { TP_SATURATED } else { 0 }
            | if TriggerPrimitive::STRIP_FINE_GRAIN.is_set(word) { L1_SPIKE_FLAG } else { 0 };
        (self.gev(&self.towers[usize::from(crystal.tower)], code) / CHANNELS_PER_TOWER as f32, flags)
    }

    /// The same for a supercrystal. Its crystals in towers with no energy have no share.
    #[inline(always)]
    fn endcap_share(&self, event: usize, unit: SupercrystalId) -> (f32, u32) {
        let (mut total, mut sharers, mut flags) = (0.0, 0, TOWER_RECOVERED);
        for id in unit.crystals() {
            let health = &self.damage.health[id.index()];
            let Some(code @ 1..) = self.damage.primitive(event, health).compressed_et() else { continue };
            let tower = &self.towers[usize::from(health.tower)];
            let members = &tower.crystals[..(tower.len as usize).min(CHANNELS_PER_TOWER)];
            let is_ours = |crystal: &&u32| self.damage.health[**crystal as usize].unit == health.unit;
            // Each tower is counted once, at the first of our crystals in it.
            if members.iter().find(is_ours) != Some(&(id.index() as u32)) {
                continue;
            }
            let (mut ours, mut dead, mut alive, mut seen) = (0, 0, 0, 0.0);
            for member in members {
                let other = &self.damage.health[*member as usize];
                if is_ours(&member) {
                    ours += 1;
                } else if other.has(Health::FRONT_END) {
                    dead += 1;
                } else {
                    alive += 1;
                    seen += self.measured(event, *member).unwrap_or(0.0) / other.cosh_eta;
                }
            }
            // A saturated primitive says little, so then the dead crystals are taken to be like the others.
            total += if code == SATURATED && alive > 0 {
                seen * tower.primitives * ours as f32 / alive as f32
            } else {
                (self.gev(tower, code) - seen) * ours as f32 / (ours + dead) as f32
            };
            sharers += ours;
            flags |= if code == SATURATED { TP_SATURATED } else { 0 };
        }
        (total / sharers.max(1) as f32, flags)
    }
}

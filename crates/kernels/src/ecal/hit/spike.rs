//! Spikes: signals from a particle that ionises a photodetector directly.
//!
//! A shower always leaves energy in the four crystals next to its largest, and a spike does not. So a hit of energy
//! `E1` is a spike if its neighbours' sum `E4` is below `(a log10(E1) + b) E1`. In the barrel, two adjacent spikes are
//! found in the same way, from the six crystals around a hit and its largest neighbour. Next to a crack a shower
//! leaks, so there the cuts are tighter.
//!
//! Source: CMSSW's `EcalCleaningAlgo.cc`, and `EBDetId.cc` and `EEDetId.cc` for the cracks
//! (francescobrivio/BeamSpot 55ed5498ff47).

use core::f32::consts::LOG10_E;

use super::EcalHits;
use super::shower::AROUND;
use crate::collection::Write;
use crate::ecal::flags::rechit::{DI_WEIRD, GOOD, WEIRD};
use crate::ecal::{DigiLookup, EcalId, Place};
use crate::kernel::{In, Itemwise, argument, group_of, kernel};
use crate::lanes::Float;
use crate::math::ln;

const CROSS: [(i8, i8); 4] = [(1, 0), (-1, 0), (0, 1), (0, -1)];

argument! {
    /// The cuts in the barrel or in the endcaps. Energies are in GeV.
    #[derive(Clone, Copy, Debug)]
    pub struct SpikeCuts {
        /// Hits below this count as no energy.
        pub noise: f32,
        /// The least energy of a spike, and that next to a crack.
        pub single_energy: [f32; 2],
        /// `a` and `b`.
        pub single_ratio: [f32; 2],
        /// What the cut on `E4 / E1` is divided by next to a crack.
        pub crack_divisor: f32,
        /// The least energy of a double spike, and that next to a crack; infinite to look for none.
        pub double_energy: [f32; 2],
        /// The cut on `E6 / E2`, and that next to a crack.
        pub double_ratio: [f32; 2],
    }
}

kernel! {
    /// Flags the spikes. An item is a hit.
    pub struct FlagSpikes<'a> {
        /// The hits' places.
        pub lookup: DigiLookup<'a>,
        /// Where each group of hits starts.
        pub offsets: In<'a, u32>,
        pub hits: EcalHits<Write<'a>>,
        pub barrel: SpikeCuts,
        pub endcap: SpikeCuts,
    }
}

impl Itemwise for FlagSpikes<'_> {
    #[inline(always)]
    fn item(&mut self, hit: usize) {
        let least = self.barrel.single_energy[0].at_most(self.endcap.single_energy[0]);
        if self.hits.energy[hit] >= least
            && let Some(id) = EcalId::from_raw(self.hits.crystal.det_id[hit])
            && let Some(flag) =
                self.judge(group_of(&self.offsets, hit) % self.lookup.layout.events.max(1) as usize, id)
        {
            self.hits.flags[hit] = self.hits.flags[hit] & !GOOD | flag;
        }
    }
}

impl FlagSpikes<'_> {
    #[inline(always)]
    fn energy(&self, event: usize, id: EcalId, cuts: &SpikeCuts) -> f32 {
        let energy = self.lookup.find(event, id.index() as u32).map_or(0.0, |place| self.hits.energy[place]);
        if energy < cuts.noise { 0.0 } else { energy }
    }

    /// The sum over the four neighbours, and the largest of them with its energy.
    #[inline(always)]
    fn cross(&self, event: usize, id: EcalId, cuts: &SpikeCuts) -> (f32, Option<EcalId>, f32) {
        let (mut sum, mut largest, mut most) = (0.0, None, 0.0);
        for neighbour in CROSS.into_iter().filter_map(|(du, dv)| id.neighbour(du, dv)) {
            let energy = self.energy(event, neighbour, cuts);
            sum += energy;
            if energy > most {
                (largest, most) = (Some(neighbour), energy);
            }
        }
        (sum, largest, most)
    }

    #[inline(always)]
    fn judge(&self, event: usize, id: EcalId) -> Option<u32> {
        let cuts = &if id.is_barrel() { self.barrel } else { self.endcap };
        let energy = self.energy(event, id, cuts);
        if energy < cuts.single_energy[0] || energy <= 0.0 {
            return None;
        }
        let at_crack = is_next_to_crack(id);
        let here = |[inside, crack]: [f32; 2]| if at_crack { crack } else { inside };
        if energy < here(cuts.single_energy) {
            return None;
        }
        let (around, largest, second) = self.cross(event, id, cuts);
        let [a, b] = cuts.single_ratio;
        if around / energy < (a * ln(energy) * LOG10_E + b) / here([1.0, cuts.crack_divisor]) {
            return Some(WEIRD);
        }
        if energy < cuts.double_energy[0] || energy < here(cuts.double_energy) {
            return None;
        }
        // Each of the two crosses holds the other's centre.
        let around_second = largest.map_or(0.0, |neighbour| self.cross(event, neighbour, cuts).0);
        ((around + around_second) / (energy + second) - 1.0 < here(cuts.double_ratio)).then_some(DI_WEIRD)
    }
}

/// In the barrel: at the side of a supermodule or at the end of a module. In an endcap: at its inner or outer rim.
#[inline(always)]
fn is_next_to_crack(id: EcalId) -> bool {
    match id.place() {
        Place::Barrel { ieta, iphi } => matches!(ieta.abs(), 1 | 25 | 45 | 65 | 85) || iphi % 20 < 2,
        Place::Endcap { .. } => AROUND.into_iter().any(|(du, dv)| id.neighbour(du, dv).is_none()),
    }
}

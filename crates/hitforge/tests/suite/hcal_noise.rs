//! HF's noise flags against a plain calculation, which goes through the hits as CMSSW does.

use std::collections::BTreeMap;

use hitforge::Device;
use hitforge_conditions::hcal::{Cells, ChannelQuality};
use hitforge_detectors::hcal::{Hcal, HfNoiseConfig};
use hitforge_detectors::{Chain, Keep, Raw, Start};
use hitforge_kernels::hcal::{HcalId, Subdetector};
use hitforge_sim::{Occupancy, Options, Random, Simulation};

use crate::support::{collect, preset};

crate::tests! { device: [the_flags_are_those_of_a_plain_calculation] }

const LONG_SHORT: u32 = 1;
const S8S1: u32 = 1 << 3;
const PET: u32 = 1 << 4;
const ASYMMETRY: u32 = 1 << 5;
const NOISE: u32 = LONG_SHORT | S8S1 | PET;

/// A phototube's ieta, iphi and depth.
type Tube = (i32, i32, i32);

struct Plain<'a> {
    config: &'a HfNoiseConfig,
    statuses: &'a Cells<u32>,
    /// Each hit's energy and flags.
    hits: BTreeMap<Tube, (f64, u32)>,
}

impl Plain<'_> {
    fn has_status(&self, (ieta, iphi, depth): Tube, bits: &[u8]) -> bool {
        let status = self.statuses.get(HcalId::new(Subdetector::Hf, ieta, iphi, depth).unwrap()).unwrap();
        bits.iter().any(|bit| status & 1 << bit != 0)
    }

    /// The energy of a hit whose severity is low enough.
    fn accepted(&self, tube: Tube) -> Option<f64> {
        let &(energy, flags) = self.hits.get(&tube)?;
        let is_severe =
            flags & (NOISE | ASYMMETRY) != 0 || self.has_status(tube, &self.config.ignored_status_bits);
        (!is_severe).then_some(energy)
    }

    fn fails_pet(&self, tube: Tube) -> bool {
        let (ieta, iphi, depth) = tube;
        let thresholds = if depth == 1 { self.config.long_min_gev } else { self.config.short_min_gev };
        let energy = self.hits[&tube].0;
        let partner = (ieta, iphi, 3 - depth);
        let ratio = self.accepted(partner).map_or(1.0, |other| (energy - other) / (energy + other));
        energy >= of_ring(thresholds, ieta) && !self.has_status(partner, &[0, 1, 5]) && ratio > 0.8
    }

    fn is_isolated(&self, tube: Tube, is_s8s1: bool) -> bool {
        let (ieta, iphi, depth) = tube;
        let energy = self.hits[&tube].0;
        let threshold =
            of_ring(if is_s8s1 { self.config.s8s1_min_gev } else { self.config.long_min_gev }, ieta);
        let slope = of_ring(if is_s8s1 { self.config.s8s1_slopes } else { self.config.s9s1_slopes }, ieta);
        let long = self.hits.get(&(ieta, iphi, 1)).map_or(0.0, |hit| hit.0);
        if energy < threshold || is_s8s1 && depth == 2 && ieta.abs() > 29 && long >= energy {
            return false;
        }
        let touches = |other: &&Tube| {
            let (own, theirs) = (sectors(tube), sectors(**other));
            let overlap = |shift: i32| own.iter().any(|sector| theirs.contains(&((sector + shift) % 72)));
            match (other.0 - ieta).abs() {
                0 if other.1 == iphi => !is_s8s1 && other.2 != depth,
                0 => overlap(1) || overlap(71),
                _ => overlap(0),
            }
        };
        let near = self.hits.range((ieta - 1, 0, 0)..(ieta + 2, 0, 0)).map(|(other, _)| other);
        let sum: f64 = near.filter(touches).filter_map(|&other| self.accepted(other)).sum();
        sum / energy < slope * (energy.ln() - threshold.ln())
    }

    fn set_flags(&mut self, in_order: &[Tube]) {
        for flags in [LONG_SHORT | PET, LONG_SHORT | S8S1, LONG_SHORT] {
            for &tube in in_order {
                let gets_pet = tube.2 == 2 || tube.0.abs() == 29;
                let fails = match flags & !LONG_SHORT {
                    PET => gets_pet && self.fails_pet(tube),
                    S8S1 => gets_pet && self.is_isolated(tube, true),
                    _ => !gets_pet && self.is_isolated(tube, false),
                };
                self.hits.get_mut(&tube).unwrap().1 |= flags * u32::from(fails);
            }
        }
    }
}

fn of_ring(values: [f32; 13], ieta: i32) -> f64 {
    values[ieta.unsigned_abs() as usize - 29].into()
}

/// The 5° sectors that a tower covers, from 0.
fn sectors((ieta, iphi, _): Tube) -> Vec<i32> {
    (0..if ieta.abs() < 40 { 2 } else { 4 }).map(|step| (iphi - 1 + step) % 72).collect()
}

fn the_flags_are_those_of_a_plain_calculation(device: &Device) {
    let simulation = Simulation::new(Options {
        ecal: false,
        strip: false,
        occupancy: Occupancy::HeavyIon,
        ..Options::default()
    });
    let (batch, _) = simulation.batch(0..2);
    let mut random = Random::new(1, "statuses", 0);
    let mut status =
        || if random.chance(0.1) { 1 << [0, 1, 5, 6, 7, 18][random.below(6) as usize] } else { 0 };
    let statuses: Cells<u32> = HcalId::all().map(|cell| (cell, status())).collect();
    let mut records = simulation.conditions();
    records.insert::<ChannelQuality>(statuses.clone());
    let snapshot = records.snapshot(false).unwrap();

    // With steep slopes, most flags depend on those that were set before them.
    let mut steep = preset("run3").hcal;
    steep.hf.noise.s8s1_slopes = [3.0; 13];
    steep.hf.noise.s9s1_slopes = [3.0; 13];
    steep.hf.min_asymmetry_charge_fc = 100.0;
    steep.hf.asymmetry_window = [-0.02, 0.02];
    let mut seen = BTreeMap::<u32, usize>::new();
    for config in [preset("run3").hcal, preset("run3-hlt").hcal, steep] {
        let chain = Chain::new::<Hcal>(&config, Keep::default(), &snapshot).unwrap();
        let queue = device.queue().unwrap();
        let raw = Raw::upload(&queue, &batch).unwrap();
        let (output, _) = collect(&queue, |log, out| chain.run(&queue, Start::Raw(&raw), log, out)).unwrap();
        for event in 0..batch.len() {
            let hits = output.collection("RecHitHF", event);
            let flags = hits.column::<u32>("flags");
            let tube = |row| (hits.get("ieta", row), hits.get("iphi", row), hits.get("depth", row));
            let tubes: Vec<Tube> = (0..hits.len()).map(tube).collect();
            let unflagged = |row: usize| (tubes[row], (hits.get("energy", row), flags[row] & !NOISE));
            let hits = (0..hits.len()).map(unflagged).collect();
            let mut plain = Plain { config: &config.hf.noise, statuses: &statuses, hits };
            plain.set_flags(&tubes);
            for (tube, flags) in tubes.iter().zip(flags) {
                assert_eq!(flags, plain.hits[tube].1, "{tube:?}");
                *seen.entry(flags & NOISE).or_default() += 1;
            }
        }
    }
    assert!(seen.len() == 5 && seen.values().all(|&count| count > 20), "{seen:?}");
}

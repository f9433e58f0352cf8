//! HF's noise flags. A shower lights the long and the short fibres of a tower, and the towers around it. A particle that
//! crosses a phototube lights that tube alone. Three tests look for such hits, one after the other:
//!
//! | Test | Tubes | A hit of energy E above the threshold T is noise if |
//! |---|---|---|
//! | PET | Short fibres, and ring 29 | (E − P) / (E + P) is too high, with P the energy of the tower's other fibres |
//! | S8S1 | The same | S / E < slope × ln(E / T), with S the energy of the towers next to it |
//! | S9S1 | The other long fibres | The same, with P in S |
//!
//! Each test takes the hits in the order of their ids, and leaves those that are already flagged out of P and S. That
//! cannot be done in parallel. So [`FindHfSuspects`] first finds, in parallel, the few hits that could fail in any order.
//!
//! The order is that of CMSSW's `HFPhase1Reconstructor.cc` (cms-sw/cmssw 0b14bc4b41a8), and the tests are those of
//! `HcalHF_PETalgorithm.cc` and `HcalHF_S9S1algorithm.cc` (55ed5498ff47), whose thresholds in Et are always 0.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{HfHit, status};
use crate::hcal::hit::flags;
use crate::hcal::{HcalId, Subdetector};
use crate::kernel::{Counters, In, Itemwise, Out, argument, group_of, kernel};
use crate::math::ln;

/// The rings on each side.
pub const RINGS: usize = 13;
/// One more than the largest [`tube_index`].
pub const TUBES: usize = 2 * 2 * RINGS * SECTORS as usize;
/// The slots that share a word of [`FindHfSuspects::suspects`].
pub const SLOTS_PER_WORD: usize = u32::BITS as usize;

const FIRST_RING: i32 = 29;
/// The first ring whose towers are 20° wide.
const FIRST_WIDE_RING: i32 = 40;
const SECTORS: i32 = 72;
const LONG: i32 = 1;
const SHORT: i32 = 2;
/// The flags that raise a hit's severity above the 9 up to which CMSSW counts a neighbour.
const SEVERE: u32 = flags::LONG_SHORT | flags::ASYMMETRY;

/// What the channel quality says about a tube.
pub mod marks {
    /// It is dead, off or masked, so the tower's other fibres get no PET test.
    pub const DROPPED: u8 = 1;
    /// Its energy does not count in the tests of other tubes.
    pub const IGNORED: u8 = 2;
}

/// The place of a tube in a table of [`TUBES`] entries.
#[inline(always)]
pub fn tube_index(tube: HcalId) -> Option<usize> {
    tube.dense_index()?.checked_sub(HcalId::COUNT - 2 * TUBES).filter(|&index| index < TUBES)
}

/// The thresholds of one ring, in GeV, and its slopes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Ring {
    /// Of PET and S9S1, for the long fibres.
    pub long_threshold: f32,
    /// Of PET, for the short fibres.
    pub short_threshold: f32,
    /// Of S8S1.
    pub s8s1_threshold: f32,
    /// Of S8S1.
    pub s8s1_slope: f32,
    /// Of S9S1.
    pub s9s1_slope: f32,
    /// Of S9S1, for a tube with one anode.
    pub s9s1_qie8_slope: f32,
}

argument! {
    #[derive(Clone, Copy)]
    pub struct Tests<'a> {
        /// From ring 29 on.
        pub rings: In<'a, Ring>,
        /// The [`marks`] of each tube.
        pub marks: In<'a, u8>,
        /// Where each event's slots start, and last their number.
        pub offsets: In<'a, u32>,
        /// For each event and tube, one more than the slot of its hit, or 0.
        pub slots: In<'a, u32>,
        /// The lowest of all thresholds. No hit below it is ever flagged.
        pub least_threshold: f32,
        /// The highest ratio that passes PET.
        pub pet_max_ratio: f32,
    }
}

/// The hits of one event, as the tests of one of them see the others.
struct Surroundings<'a> {
    tests: &'a Tests<'a>,
    /// Its slots, and the number of the first.
    hits: &'a [HfHit],
    first: usize,
    event: usize,
    /// A hit of this energy or more does not count.
    ceiling: f32,
}

impl Surroundings<'_> {
    #[inline(always)]
    fn hit(&self, tube: usize) -> Option<&HfHit> {
        self.hits.get((self.tests.slots[self.event * TUBES + tube] as usize).wrapping_sub(self.first + 1))
    }

    /// The energy of a tube, if it has a hit that counts.
    #[inline(always)]
    fn energy(&self, tube: Option<usize>) -> Option<f32> {
        let tube = tube?;
        let hit = self.hit(tube)?.hit;
        let is_trusted = hit.flags & SEVERE == 0 && self.tests.marks[tube] & marks::IGNORED == 0;
        (is_trusted && hit.energy < self.ceiling).then_some(hit.energy)
    }

    #[inline(always)]
    fn tower_energy(&self, ieta: i32, iphi: i32) -> f32 {
        let long = self.energy(tube_at(ieta, iphi, LONG));
        long.unwrap_or(0.0) + self.energy(tube_at(ieta, iphi, SHORT)).unwrap_or(0.0)
    }

    /// The energy of the towers that share a side with that of `tube`.
    #[inline(always)]
    fn ring_energy(&self, tube: HcalId) -> f32 {
        let ieta = tube.ieta();
        let iphi = tube.iphi();
        let inward = ieta - tube.zside();
        let outward = ieta + tube.zside();
        let is_in_second_half = outward.abs() == FIRST_WIDE_RING && iphi % 4 == 1;
        let sum = self.tower_energy(ieta, iphi - tube.sectors())
            + self.tower_energy(ieta, iphi + tube.sectors())
            + self.tower_energy(inward, iphi)
            + self.tower_energy(outward, if is_in_second_half { iphi - 2 } else { iphi });
        if ieta.abs() == FIRST_WIDE_RING { sum + self.tower_energy(inward, iphi + 2) } else { sum }
    }

    #[inline(always)]
    fn judge(&self, test: Test, own: &HfHit) -> u32 {
        let tube: HcalId = bytemuck::cast(own.id);
        let Some(ring) = self.tests.rings.get((tube.ieta().abs() - FIRST_RING) as usize) else { return 0 };
        let is_short = tube.depth() == SHORT;
        let is_innermost = tube.ieta().abs() == FIRST_RING;
        let threshold = match test {
            Test::S8S1 => ring.s8s1_threshold,
            _ if is_short => ring.short_threshold,
            _ => ring.long_threshold,
        };
        let energy = own.hit.energy;
        if energy < threshold || matches!(test, Test::S9S1) == (is_short || is_innermost) {
            return 0;
        }

        let partner = tube_at(tube.ieta(), tube.iphi(), if is_short { LONG } else { SHORT });
        let is_noise = match test {
            Test::Pet => {
                let other = self.energy(partner).unwrap_or(0.0);
                partner.is_some_and(|partner| self.tests.marks[partner] & marks::DROPPED == 0)
                    && (energy - other) / (energy + other) > self.tests.pet_max_ratio
            }
            Test::S8S1 => {
                // Here the long fibres count even if they are flagged.
                let long = partner.and_then(|partner| self.hit(partner)).map_or(0.0, |long| long.hit.energy);
                (is_innermost || long < energy)
                    && self.ring_energy(tube) / energy < ring.s8s1_slope * ln(energy / threshold)
            }
            Test::S9S1 => {
                let has_qie8 = u32::from(own.statuses[1]) == status::NOT_DUAL;
                let slope = if has_qie8 { ring.s9s1_qie8_slope } else { ring.s9s1_slope };
                let around = self.ring_energy(tube) + self.energy(partner).unwrap_or(0.0);
                around / energy < slope * ln(energy / threshold)
            }
        };
        if is_noise { test as u32 } else { 0 }
    }
}

#[inline(always)]
fn tube_at(ieta: i32, iphi: i32, depth: i32) -> Option<usize> {
    tube_index(HcalId::new(Subdetector::Hf, ieta, (iphi + SECTORS - 1) % SECTORS + 1, depth)?)
}

/// A test, whose value is the flags that it sets.
#[derive(Clone, Copy)]
#[repr(u32)]
enum Test {
    Pet = flags::LONG_SHORT | flags::PET,
    S8S1 = flags::LONG_SHORT | flags::S8S1,
    S9S1 = flags::LONG_SHORT,
}

impl Test {
    const IN_ORDER: [Self; 3] = [Self::Pet, Self::S8S1, Self::S9S1];
}

kernel! {
    /// Finds the hits that would fail a test if every other hit that can be flagged were. An item is a slot.
    pub struct FindHfSuspects<'a> {
        pub tests: Tests<'a>,
        pub hits: In<'a, HfHit>,
        /// A bit for each slot, zeroed beforehand.
        pub suspects: Counters<'a>,
    }
}

impl Itemwise for FindHfSuspects<'_> {
    #[inline(always)]
    fn item(&mut self, slot: usize) {
        let ceiling = self.tests.least_threshold;
        let own = &self.hits[slot];
        if own.hit.energy < ceiling {
            return;
        }
        let event = group_of(&self.tests.offsets, slot);
        let around = Surroundings { tests: &self.tests, hits: &self.hits, first: 0, event, ceiling };
        if Test::IN_ORDER.into_iter().any(|test| around.judge(test, own) != 0) {
            self.suspects[slot / SLOTS_PER_WORD].add(1 << (slot % SLOTS_PER_WORD));
        }
    }
}

kernel! {
    /// Tests the suspects in CMSSW's order, and flags those that fail. An item is an event.
    pub struct FlagHfNoise<'a> {
        pub tests: Tests<'a>,
        /// A bit for each slot.
        pub suspects: In<'a, u32>,
        pub hits: Out<'a, HfHit>,
    }
}

impl Itemwise for FlagHfNoise<'_> {
    #[inline(always)]
    fn item(&mut self, event: usize) {
        let first = self.tests.offsets[event] as usize;
        let end = self.tests.offsets[event + 1] as usize;
        for test in Test::IN_ORDER {
            let mut start = first;
            while let Some(slot) = first_suspect(&self.suspects, start..end) {
                let hits = &self.hits[first..end];
                let around = Surroundings { tests: &self.tests, hits, first, event, ceiling: f32::INFINITY };
                let found = around.judge(test, &self.hits[slot]);
                self.hits[slot].hit.flags |= found;
                start = slot + 1;
            }
        }
    }
}

#[inline(always)]
fn first_suspect(suspects: &[u32], Range { start: mut slot, end }: Range<usize>) -> Option<usize> {
    while slot < end {
        match suspects[slot / SLOTS_PER_WORD] >> (slot % SLOTS_PER_WORD) {
            0 => slot = (slot + 1).next_multiple_of(SLOTS_PER_WORD),
            bits => return Some(slot + bits.trailing_zeros() as usize).filter(|&found| found < end),
        }
    }
    None
}

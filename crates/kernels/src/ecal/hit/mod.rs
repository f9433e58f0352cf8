//! Rechits: calibrated energies and times, with hits for dead channels among them, and spikes flagged.
//!
//! An event's hits are not its digis: some channels are excluded by their status, and some dead ones get a hit
//! without a digi. So the hits have a bitmap of their own, in the order of [`DigiLookup`], and each kernel writes a
//! hit straight to its place:
//!
//! 1. [`MarkDead`] marks the crystals whose hit comes from recovery, and [`MergeHits`] adds those with a digi.
//! 2. [`BuildHits`] calibrates the digis.
//! 3. [`RecoverHits`] estimates the dead channels from those hits and from the trigger primitives.
//! 4. [`FlagSpikes`] compares each large hit with its neighbours.

mod build;
mod dead;
pub mod extra;
mod laser;
mod recover;
mod shower;
mod spike;

pub use build::{BuildHits, Calibration, Rules, STATUS_CODES, status_code};
pub use dead::{Damage, Health, MarkDead, Switches};
pub use laser::LaserTimes;
pub use recover::{RecoverHits, TriggerTower};
pub use shower::Footprint;
pub use spike::{FlagSpikes, SpikeCuts};

use super::DigiLookup;
use super::columns::Crystals;
use crate::collection::collection;
use crate::kernel::{In, Itemwise, Out, argument, kernel};

collection! {
    pub struct EcalHits as ["RecHitEB", "RecHitEE"] with rows Hit {
        ..crystal: Crystals,
        /// Of the in-time pulse, or as recovery estimates it
        energy: f32 as "energy" in "GeV",
        /// Its error, or 0 if that was not computed
        energy_error: f32 as "energyError" in "GeV",
        /// Of the pulse, after calibration
        time: f32 as "time" in "ns",
        /// As CMSSW reads it from `extra`, but never 0: 10 000 for 5 ns or more, and −1 unless the method is `ratio`
        time_error: f32 as "timeError" in "ns",
        /// Of the multifit, or 0 if there was none
        chi2: f32 as "chi2",
        /// CMSSW's `EcalRecHit::Flags`
        flags: u32 as "flags",
        /// The bit of those that the channel's status maps to
        status_flags: u32 as "statusFlags",
        /// hitforge's own bits
        quality: u32 as "quality",
        /// CMSSW's packed word. Bits 0 to 6: χ² × 127 / 64, up to 64. Bits 8 to 17 and 18 to 20: `s` and `e` of an energy
        /// error of `s` × 10^(`e` − 5) GeV. Bits 24 to 31: `aux`
        extra: u32 as "extra",
    }
}

argument! {
    /// Where the hits of a batch go.
    #[derive(Clone, Copy)]
    pub struct Places<'a> {
        pub lookup: DigiLookup<'a>,
        /// A bitmap of those that come from recovery.
        pub recovered: In<'a, u32>,
    }
}

impl Places<'_> {
    /// The place of a crystal's hit, if it has one that comes from a digi.
    #[inline(always)]
    fn measured(&self, event: usize, crystal: u32) -> Option<usize> {
        let place = self.lookup.find(event, crystal)?;
        let (word, bit) = self.lookup.layout.bit(event, crystal);
        (self.recovered[word] & bit == 0).then_some(place)
    }
}

kernel! {
    /// Makes the bitmap of all hits. An item is a word.
    pub struct MergeHits<'a> {
        pub digis: DigiLookup<'a>,
        /// A bit for each crystal, by dense index: whether its digis give hits.
        pub accepted: In<'a, u32>,
        /// From [`MarkDead`].
        pub recovered: In<'a, u32>,
        pub present: Out<'a, u32>,
    }
}

impl Itemwise for MergeHits<'_> {
    #[inline(always)]
    fn item(&mut self, word: usize) {
        let accepted = self.accepted[self.digis.layout.word_of_crystals(word)];
        self.present[word] = self.digis.set.words[word] & accepted | self.recovered[word];
    }
}

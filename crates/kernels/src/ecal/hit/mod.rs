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
mod columns;
mod dead;
pub mod extra;
mod laser;
mod recover;
mod shower;
mod spike;

use core::ops::Range;

pub use build::{BuildHits, Calibration, Rules, STATUS_CODES, status_code};
pub use columns::{Coordinates, UncalibratedColumns};
pub use dead::{Damage, Health, MarkDead, Switches};
pub use laser::LaserTimes;
pub use recover::{RecoverHits, TriggerTower};
pub use shower::Footprint;
pub use spike::{FlagSpikes, SpikeCuts};

use super::DigiLookup;
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// One hit, before it is spread over the [`HitColumns`].
#[derive(Clone, Copy, Default)]
struct Hit {
    id: u32,
    energy: f32,
    energy_error: f32,
    time: f32,
    time_error: f32,
    chi2: f32,
    flags: u32,
    status_flags: u32,
    quality: u32,
    extra: u32,
}

/// The hits of a batch.
#[repr(C)]
pub struct HitColumns<'a> {
    /// Raw detector ids.
    pub ids: Out<'a, u32>,
    /// In GeV.
    pub energies: Out<'a, f32>,
    /// In GeV, or 0 for none.
    pub energy_errors: Out<'a, f32>,
    /// In ns.
    pub times: Out<'a, f32>,
    /// In ns, as [`Time::error_ns`](super::time::Time::error_ns) gives them.
    pub time_errors: Out<'a, f32>,
    /// Of the multifit.
    pub chi2: Out<'a, f32>,
    /// Bits of [`flags::rechit`](super::flags::rechit).
    pub flags: Out<'a, u32>,
    /// The bit of [`flags::rechit`](super::flags::rechit) that the channel's status maps to.
    pub status_flags: Out<'a, u32>,
    /// Bits of [`quality`](super::quality).
    pub quality: Out<'a, u32>,
    /// CMSSW's [packed word](extra).
    pub extra: Out<'a, u32>,
}

impl HitColumns<'_> {
    #[inline(always)]
    fn set(&mut self, place: usize, hit: Hit) {
        self.ids[place] = hit.id;
        self.energies[place] = hit.energy;
        self.energy_errors[place] = hit.energy_error;
        self.times[place] = hit.time;
        self.time_errors[place] = hit.time_error;
        self.chi2[place] = hit.chi2;
        self.flags[place] = hit.flags;
        self.status_flags[place] = hit.status_flags;
        self.quality[place] = hit.quality;
        self.extra[place] = hit.extra;
    }
}

/// Where the hits of a batch go.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Places<'a> {
    /// Every hit.
    pub lookup: DigiLookup<'a>,
    /// A bitmap of those that come from recovery.
    pub recovered: In<'a, u32>,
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

/// Makes the bitmap of all hits. An item is a word.
#[repr(C)]
pub struct MergeHits<'a> {
    /// The digis.
    pub digis: DigiLookup<'a>,
    /// A bit for each crystal, by dense index: whether its digis give hits.
    pub accepted: In<'a, u32>,
    /// From [`MarkDead`].
    pub recovered: In<'a, u32>,
    /// The bitmap.
    pub present: Out<'a, u32>,
}

impl Kernel for MergeHits<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, words: Range<usize>) {
        for word in words {
            let accepted = self.accepted[self.digis.layout.word_of_crystals(word)];
            self.present[word] = self.digis.present[word] & accepted | self.recovered[word];
        }
    }
}

//! The three-threshold clusterizer, after CMSSW's `ThreeThresholdAlgorithm`.
//!
//! With `s` a strip's ADC value and `n` its noise, a *candidate* is a row of good strips with `s ≥ ⌊channel · n⌋`, one
//! of which has `s ≥ ⌊seed · n⌋`. It may bridge a few strips that fail, or a few bad ones. It is a cluster if
//! `(Σs)² ≥ cluster² · Σn²`, it is not too wide, and its charge after gain, per cm of sensor, passes the charge cut.
//! Bad strips next to it are then added, as zeros.
//!
//! This step decides. [`cluster`](super::cluster) writes the columns.

use core::hint::select_unpredictable;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::PAIR_STRIPS;
use super::calibration::{Calibration, Constants, Level, StripCode};
use super::cluster::amplitudes;
use super::digi::{Digi, DigiView, MODULE_STRIDE};
use super::fault::StripKind;
use crate::bits::Field;
use crate::fault::Log;
use crate::kernel::{Kernel, Out};
use crate::lanes::Lanes;

/// A cluster that was found, in terms of its span.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Found {
    /// The first of its digis.
    pub(super) first_digi: u32,
    /// The address of its first strip.
    pub(super) address: u32,
    /// The strips of the span's clusters before it.
    pub(super) adc_offset: u32,
    pub(super) size: u16,
    /// Not 0 if some of its strips are zeros that stand for no digi.
    pub(super) padded: u8,
    /// 1 if it passed every cut.
    pub(super) accepted: u8,
}

/// Where a span's [`Found`] clusters start.
///
/// Two candidates have a failed digi or the start of a run between them, so they need half the digis' room at most.
#[inline(always)]
pub const fn found_offset(digi_offset: u32) -> usize {
    digi_offset as usize / 2
}

/// Finds the clusters. An item is a span.
#[repr(C)]
pub struct FindStripClusters<'a> {
    /// The digis.
    pub digis: DigiView<'a>,
    /// The constants and cuts.
    pub calibration: Calibration<'a>,
    /// Each span's clusters, from its [`found_offset`].
    pub found: Out<'a, Found>,
    /// The number of each span's clusters.
    pub clusters: Out<'a, u32>,
    /// The number of their strips.
    pub strips: Out<'a, u32>,
    /// Where channels without constants are counted.
    pub log: Log<'a>,
}

/// The digis that the CPU takes at a time.
const CHUNK: usize = 256;
/// How many digis early it asks for a strip's noise, which is seldom in the cache.
const LOOK_AHEAD: usize = 96;

impl Kernel for FindStripClusters<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for span in items {
            let (digis, modules) = (self.digis.of(span), self.digis.spans.locate(span).1);
            let constants = self.calibration.of(modules.clone());
            let mut judge = Judge {
                digis,
                constants: &constants,
                inverse_thickness: &self.calibration.inverse_thickness[modules],
                found: &mut self.found
                    [found_offset(self.digis.starts[span])..found_offset(self.digis.starts[span + 1])],
                clusters: 0,
                strips: 0,
            };
            let mut scan = Scan { constants: &constants, uncalibrated: 0, last_uncalibrated: u32::MAX };
            let mut row = Row::NONE;
            if L::WIDTH == 1 {
                for (i, &digi) in (0..).zip(digis) {
                    let old = row;
                    if scan.step(&mut row, i, digi) {
                        judge.decide(l, old);
                    }
                }
            } else {
                let mut ended = [Row::NONE; CHUNK];
                for first in (0..digis.len()).step_by(CHUNK) {
                    let count = scan.chunk(l, &mut row, digis, first, &mut ended);
                    for &row in &ended[..count] {
                        judge.decide(l, row);
                    }
                }
            }
            judge.decide(l, row);
            self.clusters[span] = judge.clusters;
            self.strips[span] = judge.strips;
            self.log.count(l, StripKind::Uncalibrated, scan.uncalibrated);
        }
    }
}

/// A row of strips above the channel threshold.
#[derive(Clone, Copy)]
struct Row {
    first_digi: u32,
    /// The address after its last strip.
    end: u32,
    /// The sums below, in one word because all are added up together.
    sums: u32,
    /// Σn².
    variance: f32,
}

impl Row {
    const SIGNAL: Field = Field::new(0, 20);
    const SEEDS: Field = Field::new(20, 11);
    const BRIDGES: Field = Field::new(31, 1);

    /// The row before the first: it has no seed, and no address is near its end.
    const NONE: Self = Self { first_digi: 0, end: 1 << 31, sums: 0, variance: 0.0 };
}

impl Row {
    /// Adds a strip that passes to this row or, if it `ends`, to a new one. There is no branch to mispredict.
    #[inline(always)]
    fn add(&mut self, ends: bool, i: u32, address: u32, (adc, level): (u32, Level)) {
        static KEPT: [f32; 2] = [1.0, 0.0];
        let seed = Self::SEEDS.put((adc >= level.seed.into()).into()) as u32;
        self.first_digi = select_unpredictable(ends, i, self.first_digi);
        self.end = address + 1;
        self.sums = select_unpredictable(ends, 0, self.sums) + adc + seed;
        self.variance = self.variance * KEPT[usize::from(ends)] + level.variance;
    }
}

/// The walk over a span's digis.
struct Scan<'a> {
    constants: &'a Constants<'a>,
    /// The APV pairs met that lack constants, and the last of them.
    uncalibrated: u32,
    last_uncalibrated: u32,
}

impl Scan<'_> {
    /// Takes digi number `i`, and tells whether it started a new row.
    #[inline(always)]
    fn step(&mut self, row: &mut Row, i: u32, digi: Digi) -> bool {
        let (address, cuts) = (digi.address(), &self.constants.cuts);
        let Some(strip) = self.constants.admit(digi) else {
            if self.constants.code(address) == Some(StripCode::UNCALIBRATED) {
                let pair = address / PAIR_STRIPS as u32;
                self.uncalibrated += u32::from(pair != self.last_uncalibrated);
                self.last_uncalibrated = pair;
            }
            return false;
        };
        let gap = address.wrapping_sub(row.end);
        let is_all_bad = || (row.end..address).all(|hole| self.constants.is_bad(hole));
        let bridged = cuts.may_bridge(gap) && (gap <= cuts.max_holes.into() || is_all_bad());
        row.sums |= Row::BRIDGES.put(bridged.into()) as u32;
        let ends = gap != 0 && !bridged;
        row.add(ends, i, address, strip);
        ends
    }

    /// [`Self::step`], kept out of the loop of [`Self::chunk`] so that its state stays in registers.
    #[cold]
    #[inline(never)]
    fn unusual_step(&mut self, mut row: Row, i: u32, digi: Digi) -> (Row, bool) {
        let ends = self.step(&mut row, i, digi);
        (row, ends)
    }

    /// Takes a chunk of digis from `first` on, and returns how many rows have `ended`.
    ///
    /// Where a row ends cannot be predicted. So it is stored at every step, and kept if that step was its last.
    #[inline(always)]
    fn chunk<L: Lanes>(
        &mut self,
        l: L,
        last: &mut Row,
        digis: &[Digi],
        first: usize,
        ended: &mut [Row; CHUNK],
    ) -> usize {
        let (constants, mut row, mut count) = (*self.constants, *last, 0);
        let chunk = &digis[first..digis.len().min(first + CHUNK)];
        let ahead = &digis[(first + LOOK_AHEAD).min(digis.len() - chunk.len())..][..chunk.len()];
        for (i, (&digi, later)) in (first as u32..).zip(chunk.iter().zip(ahead)) {
            constants.prefetch(l, later.address());
            ended[count % CHUNK] = row;
            let gap = digi.address().wrapping_sub(row.end);
            if let Some(strip) = constants.admit_plain(digi)
                && !constants.cuts.may_bridge(gap)
            {
                row.add(gap != 0, i, digi.address(), strip);
                count += usize::from(gap != 0);
            } else {
                let ends;
                (row, ends) = self.unusual_step(row, i, digi);
                count += usize::from(ends);
            }
        }
        *last = row;
        count
    }
}

/// The clusters of a span so far.
struct Judge<'a> {
    digis: &'a [Digi],
    constants: &'a Constants<'a>,
    inverse_thickness: &'a [f32],
    found: &'a mut [Found],
    clusters: u32,
    strips: u32,
}

impl Judge<'_> {
    /// Applies the cuts to a finished row, and keeps it if it passes.
    #[inline(always)]
    fn decide<L: Lanes>(&mut self, l: L, row: Row) {
        let Some(first) = self.digis.get(row.first_digi as usize) else { return };
        let cuts = &self.constants.cuts;
        let (size, signal) = (row.end - first.address(), Row::SIGNAL.get(row.sums) as f32);
        let seeded = Row::SEEDS.is_set(row.sums);
        let significant = row.variance * (cuts.cluster * cuts.cluster) <= signal * signal;
        let mut accepted = seeded & significant & (size <= cuts.max_size.into());
        let mut found = Found {
            first_digi: row.first_digi,
            address: first.address(),
            adc_offset: self.strips,
            size: size as u16,
            padded: Row::BRIDGES.get(row.sums) as u8,
            accepted: 0,
        };
        if cuts.charge_per_cm > 0.0 && accepted {
            let (charge, _) = amplitudes(l, self.digis, self.constants, found, &mut []);
            let inverse_thickness = self.inverse_thickness[found.address as usize / MODULE_STRIDE];
            accepted = charge as f32 * inverse_thickness > cuts.charge_per_cm;
        }
        if cuts.max_adjacent_bad > 0 && seeded {
            let most = u32::from(cuts.max_adjacent_bad);
            let before =
                (1..=most).take_while(|&i| self.constants.is_bad(found.address.wrapping_sub(i))).count();
            let after = (0..most).take_while(|&i| self.constants.is_bad(row.end + i)).count();
            found.address -= before as u32;
            found.size += (before + after) as u16;
            found.padded |= u8::from(before + after > 0);
        }
        found.accepted = accepted.into();
        let kept = accepted | (seeded & cuts.keep_candidates);
        if (L::WIDTH > 1 || kept)
            && let Some(slot) = self.found.get_mut(self.clusters as usize)
        {
            *slot = found;
            self.clusters += u32::from(kept);
            self.strips += select_unpredictable(kept, found.size.into(), 0);
        }
    }
}

//! The three-threshold clusterizer, after CMSSW's `ThreeThresholdAlgorithm`.
//!
//! With `s` a strip's ADC value and `n` its noise, a *candidate* is a row of good strips with `s ≥ ⌊channel · n⌋`, one
//! of which has `s ≥ ⌊seed · n⌋`. It may bridge a few strips that fail, or a few bad ones. It is a cluster if
//! `(Σs)² ≥ cluster² · Σn²`, it is not too wide, and its charge after gain, per cm of sensor, passes the charge cut.
//! Bad strips next to it are then added, as zeros.
//!
//! This step decides. [`cluster`](super::cluster) writes the columns.

use core::ops::Range;

use super::PAIR_STRIPS;
use super::calibration::{Calibration, Constants, StripCode, eight_bits};
use super::cluster::amplitudes;
use super::digi::{Digi, DigiView, MODULE_STRIDE};
use super::fault::StripKind;
use super::found::{Found, FoundList, Shape, found_offset};
use super::short_cuts::sieve::Sieve;
use super::short_cuts::{amplitudes::of_one, quads};
use crate::fault::Log;
use crate::kernel::{Kernel, Out, kernel};
use crate::lanes::Lanes;

kernel! {
    /// Finds the clusters. An item is a span.
    pub struct FindStripClusters<'a> {
        pub digis: DigiView<'a>,
        pub calibration: Calibration<'a>,
        pub found: Found<Out<'a, u32>>,
        /// The number of each span's clusters, and then for each span the number of their strips.
        pub counts: Out<'a, u32>,
        /// Where channels without constants are counted.
        pub log: Log<'a>,
    }
}

impl Kernel for FindStripClusters<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let mut sieve = Sieve::new();
        for span in items {
            let (digis, modules) = (self.digis.of(span), self.digis.spans.locate(span).1);
            let room = found_offset(self.digis.starts[span])..found_offset(self.digis.starts[span + 1]);
            let mut search = Search {
                digis,
                constants: self.calibration.of(modules.clone()),
                list: FoundList::new(&mut self.found.first_digis[room.clone()], &mut self.found.shapes[room]),
                uncalibrated: 0,
                last_uncalibrated: u32::MAX,
            };
            if L::WIDTH > 1 {
                sieve.sift(l, &mut search);
            } else if self.digis.spans.are_modules() {
                quads::scan(&mut search, self.digis.quads_of(span));
            } else {
                search.scan(0..digis.len());
            }
            let cuts = search.constants.cuts;
            if cuts.charge_per_cm > 0.0 || cuts.max_adjacent_bad > 0 {
                search.refine(l, &self.calibration.inverse_thickness[modules]);
            }
            self.counts[span] = search.list.len() as u32;
            self.counts[self.digis.lens.len() + span] = search.list.strips();
            self.log.count(StripKind::Uncalibrated, search.uncalibrated);
        }
    }
}

/// A row of strips above the channel threshold.
#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    first_digi: u32,
    /// The address of its first strip, and that after its last.
    start: u32,
    end: u32,
    /// Σs.
    signal: u32,
    /// Σn².
    variance: f32,
    seeds: u32,
    bridges: u32,
}

pub(super) struct Search<'a> {
    pub digis: &'a [Digi],
    pub constants: Constants<'a>,
    pub list: FoundList<'a>,
    /// The APV pairs met that lack constants, and the last of them.
    uncalibrated: u32,
    last_uncalibrated: u32,
}

impl Search<'_> {
    /// Applies the three thresholds and the size cut to some digis, out of which no candidate reaches.
    #[inline(always)]
    pub fn scan(&mut self, digis: Range<usize>) {
        let mut row = Row::default();
        for i in digis {
            let digi = self.digis[i];
            self.take(&mut row, i as u32, digi, self.constants.code(digi));
        }
        self.decide(row);
    }

    /// Adds digi number `i`, whose strip has this `code`, to the row. Or ends the row, and begins the next with it.
    #[inline(always)]
    pub fn take(&mut self, row: &mut Row, i: u32, digi: Digi, code: StripCode) {
        let address = digi.address();
        if code == StripCode::UNCALIBRATED {
            core::hint::cold_path();
            let pair = address / PAIR_STRIPS as u32;
            self.uncalibrated += u32::from(pair != self.last_uncalibrated);
            self.last_uncalibrated = pair;
        }
        let level = self.constants.level(digi, code);
        if !level.admits(digi) {
            return;
        }
        if address != row.end || row.start == row.end {
            if row.start < row.end && self.constants.bridges(row.end..address) {
                row.bridges += 1;
            } else {
                self.decide(*row);
                *row = Row { first_digi: i, start: address, ..Row::default() };
            }
        }
        row.end = address + 1;
        row.signal += eight_bits(digi.adc());
        row.variance += level.variance();
        row.seeds += u32::from(level.is_seed(digi));
    }

    #[inline(always)]
    pub fn decide(&mut self, row: Row) {
        let (cuts, size, signal) = (&self.constants.cuts, row.end - row.start, row.signal as f32);
        let accepted = (row.variance * (cuts.cluster * cuts.cluster) <= signal * signal)
            & (size <= cuts.max_size.into());
        if (row.seeds > 0) & (accepted | cuts.keep_candidates) {
            self.list.push(row.first_digi, Shape::new(row.start, size, row.bridges > 0, accepted));
        }
    }

    /// Applies the charge cut, and adds the adjacent bad strips.
    #[inline(always)]
    fn refine<L: Lanes>(&mut self, l: L, inverse_thickness: &[f32]) {
        let (digis, constants, cuts) = (self.digis, &self.constants, self.constants.cuts);
        self.list.retain(
            #[inline(always)]
            |first_digi, shape| {
                let mut accepted = shape.is_accepted();
                if accepted && cuts.charge_per_cm > 0.0 {
                    let own = &digis[first_digi as usize..];
                    let sums = match L::WIDTH {
                        1 => amplitudes(own, constants, shape, &mut []),
                        _ => of_one(l, own, constants, shape, &mut []),
                    };
                    accepted = sums.charge as f32
                        * inverse_thickness[shape.address() as usize / MODULE_STRIDE]
                        > cuts.charge_per_cm;
                }
                let (mut start, mut end) = (shape.address(), shape.address() + shape.size());
                for _ in 0..cuts.max_adjacent_bad {
                    start -= u32::from(constants.is_bad(start.wrapping_sub(1)));
                    end += u32::from(constants.is_bad(end));
                }
                let padded = shape.is_padded() || end - start > shape.size();
                (accepted || cuts.keep_candidates).then_some(Shape::new(start, end - start, padded, accepted))
            },
        );
    }
}

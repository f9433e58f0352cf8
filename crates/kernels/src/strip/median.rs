//! The common mode of an APV: the shift that all its strips share in one event.
//!
//! It is the median of the strips, less their pedestals. Signals pull a median up, so the *iterated* median leaves out
//! the strips that lie more than twice their noise above it, and is taken again, three times in all. These are
//! `MedianCMNSubtractor.cc` (cms-sw/cmssw 0006467091ee) and `IteratedMedianCMNSubtractor.cc` (214ab7313d6e) in
//! `RecoLocalTracker/SiStripZeroSuppression/src`, with the settings of `DefaultAlgorithms_cff.py` (964bf0cdebc1).
//!
//! A median may lie halfway between two counts, so it is given doubled.

use core::hint::select_unpredictable;

use super::APV_STRIPS;
use super::apv::{Set, Values, above, each};
use crate::lanes::Lanes;

/// CMSSW's `Iterations`.
const ITERATIONS: usize = 3;
/// CMSSW's `CutToAvoidSignal`, in units of the noise.
const SIGNAL_CUT: i16 = 2;

/// Twice the median of all strips.
#[inline(always)]
pub fn plain<L: Lanes>(l: L, values: &Values) -> i16 {
    Ranking::new(l, values, Set::MAX).twice_median_of_lowest(APV_STRIPS as u32)
}

/// Twice the iterated median of the `good` strips, of which there must be one.
#[inline(always)]
pub fn iterated<L: Lanes>(l: L, values: &Values, noise_tenths: &Values, good: Set) -> i16 {
    let tenths_less_cut = each(
        #[inline(always)]
        |strip| 10 * values[strip] - SIGNAL_CUT * noise_tenths[strip],
    );
    let mut ranking = Ranking::new(l, values, good);
    let mut twice_median = ranking.twice_median_of_lowest(good.count_ones());
    for _ in 1..ITERATIONS {
        // Only strips above the median are left out. So the lower half stays, and the next median is among it.
        let left = good & !above(l, &tenths_less_cut, &[5 * twice_median; APV_STRIPS]);
        twice_median = ranking.twice_median_of_lowest(left.count_ones());
    }
    twice_median
}

/// Finds the value of a rank among some strips, by counting those up to a trial value. That needs no sorting.
pub(super) struct Ranking<'a, L> {
    l: L,
    values: &'a Values,
    among: Set,
    /// The last value found, and its ranks. Many strips have the same value, so it often serves the next rank too.
    value: i16,
    first_rank: u32,
    end_rank: u32,
}

impl<'a, L: Lanes> Ranking<'a, L> {
    /// How far a search first looks to each side of its guess: a power of two, and a few times the usual noise.
    const FIRST_REACH: i16 = 16;
    const LATER_REACH: i16 = 2;

    /// The values must lie within ±4096.
    #[inline(always)]
    pub fn new(l: L, values: &'a Values, among: Set) -> Self {
        let [a, b, c] = [values[0], values[APV_STRIPS / 3], values[2 * APV_STRIPS / 3]];
        let guess = a.min(b).max(a.max(b).min(c));
        let mut ranking = Self { l, values, among, value: guess, first_rank: 0, end_rank: 0 };
        ranking.search((among.count_ones() - 1) / 2, Self::FIRST_REACH);
        ranking
    }

    #[inline(always)]
    fn twice_median_of_lowest(&mut self, strips: u32) -> i16 {
        self.at(strips / 2) + self.at((strips - 1) / 2)
    }

    /// The value of a rank, counted from 0 for the lowest.
    #[inline(always)]
    pub fn at(&mut self, rank: u32) -> i16 {
        if !(self.first_rank..self.end_rank).contains(&rank) {
            self.search(rank, Self::LATER_REACH);
        }
        self.value
    }

    #[inline(always)]
    fn search(&mut self, rank: u32, mut reach: i16) {
        loop {
            self.first_rank = self.count_up_to(self.value - reach);
            self.end_rank = self.count_up_to(self.value + reach);
            if (self.first_rank..self.end_rank).contains(&rank) {
                break;
            }
            reach *= 4;
        }
        let mut too_low = self.value - reach;
        while reach > 0 {
            let count = self.count_up_to(too_low + reach);
            let is_too_low = count <= rank;
            too_low = select_unpredictable(is_too_low, too_low + reach, too_low);
            self.first_rank = select_unpredictable(is_too_low, count, self.first_rank);
            self.end_rank = select_unpredictable(is_too_low, self.end_rank, count);
            reach /= 2;
        }
        self.value = too_low + 1;
    }

    #[inline(always)]
    fn count_up_to(&self, limit: i16) -> u32 {
        (self.among & !above(self.l, self.values, &[limit; APV_STRIPS])).count_ones()
    }
}

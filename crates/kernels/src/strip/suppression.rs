//! What a FED does to an APV, done for the APVs that it sent whole: pedestals, common mode and zero suppression.
//!
//! With `s` a strip's value less its pedestal and the [common mode](super::median), and `n` its noise, the strip is *high*
//! if `s ≥ round(high · n)` and *low* if `s ≥ round(low · n)`. It is kept if:
//!
//! - it is high;
//! - it is low, and so is the larger of its neighbours;
//! - it is not low, and each side has a high neighbour or two low ones.
//!
//! This is mode 4 of `SiStripFedZeroSuppression.cc` (cms-sw/cmssw c7a060c3cb93), after `SiStripPedestalsSubtractor.cc`
//! (d6971edf719e), in the order of `SiStripRawProcessingAlgorithms.cc` (851bf68e2795) without its APV restorer. All are in
//! `RecoLocalTracker/SiStripZeroSuppression/src`.

use core::ops::Range;

use super::apv::{Set, Values, above, by_strip, each, turn};
use super::calibration::SATURATED;
use super::channel::MAX_ADC;
use super::digi::{Digi, MODULE_STRIDE};
use super::mode::Content;
use super::{APV_STRIPS, MAX_APVS, PAIR_STRIPS, median};
use crate::kernel::{In, argument};
use crate::lanes::Lanes;

/// What ten bits wrap at.
const RANGE: i16 = MAX_ADC as i16 + 1;

/// In place of the first pedestal of an APV that has none.
pub const NO_PEDESTAL: i16 = i16::MIN;
/// A larger pedestal stands for a negative one.
pub const MAX_PEDESTAL: u16 = 895;
/// The sign bit of a strip's noise says that it is bad.
pub const BAD: i16 = i16::MIN;
/// A larger noise counts as this, so that a threshold is found in 16 bits. CMSSW's record ends at half of it.
pub const MAX_NOISE_TENTHS: u16 = 1023;
/// The largest threshold of CMSSW's `SiStripThreshold.h` (3ba2fb31364c), which counts in fifths of the noise.
pub const MAX_FIFTHS: u16 = 63;

/// What a pedestal of the conditions stands for.
pub const fn signed_pedestal(pedestal: u16) -> i16 {
    pedestal as i16 - if pedestal > MAX_PEDESTAL { RANGE } else { 0 }
}

argument! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Rules {
        /// The two thresholds, in fifths of the noise.
        pub low_fifths: u16,
        pub high_fifths: u16,
        /// Whether the common mode is the iterated median.
        pub iterates: bool,
        /// Whether a value below its pedestal counts as 0, as in the FED.
        pub clips: bool,
    }
}

argument! {
    /// The constants of [`MAX_APVS`] APVs for each module, in the order of the modules' ids, and the rules.
    #[derive(Clone, Copy)]
    pub struct Suppression<'a> {
        /// In tenths of an ADC count, with the bit [`BAD`].
        pub noise: In<'a, Values>,
        /// Each [`signed_pedestal`]. If this is empty, virgin raw APVs are dropped.
        pub pedestals: In<'a, Values>,
        pub rules: Rules,
    }
}

/// The suppression of one span's APVs.
pub(super) struct Suppressor<'a> {
    noise: &'a [Values],
    pedestals: &'a [Values],
    rules: Rules,
    /// The APV pairs met that lack constants, and the last of them.
    pub uncalibrated: u32,
    last_uncalibrated: usize,
}

impl<'a> Suppressor<'a> {
    #[inline(always)]
    pub fn new(all: &Suppression<'a>, modules: Range<usize>) -> Self {
        let apvs = modules.start * MAX_APVS..modules.end * MAX_APVS;
        Self {
            noise: &all.noise.slice()[apvs.clone()],
            pedestals: all.pedestals.slice().get(apvs).unwrap_or_default(),
            rules: all.rules,
            uncalibrated: 0,
            last_uncalibrated: usize::MAX,
        }
    }

    /// Asks for the constants of a span's APV pair.
    #[inline(always)]
    pub fn prefetch<L: Lanes>(&self, l: L, pair: usize) {
        l.prefetch_bytes(self.noise.as_ptr().wrapping_add(2 * pair).cast(), 2 * size_of::<Values>());
        l.prefetch_bytes(self.pedestals.as_ptr().wrapping_add(2 * pair).cast(), 2 * size_of::<Values>());
    }

    /// Writes the digis of the APV whose first strip has this address, and returns their number.
    ///
    /// `sent` has a bit for each strip that has a value in `adcs`. Only those can be kept, so `out` needs no more room.
    #[inline(always)]
    pub fn suppress<L: Lanes>(
        &mut self,
        l: L,
        content: Content,
        address: usize,
        adcs: &Values,
        sent: u128,
        out: &mut [Digi],
    ) -> usize {
        let apv = address / MODULE_STRIDE * MAX_APVS + address % MODULE_STRIDE / APV_STRIPS;
        let Some(marked_noise) = self.noise.get(apv) else { return 0 };
        let noise = each(
            #[inline(always)]
            |turn| marked_noise[turn] & !BAD,
        );
        let good = above(l, marked_noise, &[-1; APV_STRIPS]);
        let with_noise = above(l, &noise, &[0; APV_STRIPS]);
        if good == 0 {
            return 0;
        }
        let values = match (content, self.pedestals.get(apv)) {
            _ if with_noise == 0 => return self.count_uncalibrated(address),
            (Content::VirginRaw, None) => return 0,
            (Content::VirginRaw, Some([NO_PEDESTAL, ..])) => return self.count_uncalibrated(address),
            (Content::VirginRaw, Some(pedestals)) => {
                let least = if self.rules.clips { 0 } else { i16::MIN };
                each(
                    #[inline(always)]
                    |turn| (adcs[turn] - pedestals[turn]).max(least),
                )
            }
            (Content::Hybrid, _) => each(
                #[inline(always)]
                |turn| 2 * adcs[turn] - RANGE,
            ),
            _ => *adcs,
        };

        let twice_common_mode = match self.rules.iterates {
            true => median::iterated(l, &values, &noise, good),
            false => median::plain(l, &values),
        };
        // As in CMSSW, a half is rounded towards zero.
        let signals = each(
            #[inline(always)]
            |turn| (2 * values[turn] - twice_common_mode) / 2,
        );
        let low = by_strip(with_noise & reaching(l, &signals, &noise, self.rules.low_fifths));
        let high = by_strip(with_noise & reaching(l, &signals, &noise, self.rules.high_fifths));

        let mut kept = sent & kept_strips(&signals, low, high);
        let mut len = 0;
        while kept != 0 {
            let strip = kept.trailing_zeros() as usize;
            out[len] = Digi::at((address + strip) as u32, truncate(signals[turn(strip)]));
            len += 1;
            kept &= kept - 1;
        }
        len
    }

    /// Gives the number of digis of such an APV.
    #[inline(always)]
    fn count_uncalibrated(&mut self, address: usize) -> usize {
        let pair = address / PAIR_STRIPS;
        self.uncalibrated += u32::from(pair != self.last_uncalibrated);
        self.last_uncalibrated = pair;
        0
    }
}

/// The strips whose signal reaches so many fifths of their noise, rounded to the nearest count.
#[inline(always)]
fn reaching<L: Lanes>(l: L, signals: &Values, noise_tenths: &Values, fifths: u16) -> Set {
    let just_below = each(
        #[inline(always)]
        |turn| ((fifths * noise_tenths[turn] as u16 + 25) / 50) as i16 - 1,
    );
    above(l, signals, &just_below)
}

/// The strips that pass, given those that are low and high. Bit `i` is strip `i`.
#[inline(always)]
fn kept_strips(signals: &Values, low: u128, high: u128) -> u128 {
    let previous_is_low = low << 1;
    let next_is_low = low >> 1;
    let is_held_before = high << 1 | previous_is_low & low << 2;
    let is_held_after = high >> 1 | next_is_low & low >> 2;
    let mut kept = high | low & previous_is_low & next_is_low | !low & is_held_before & is_held_after;

    let mut with_one_low_neighbour = low & !high & (previous_is_low ^ next_is_low);
    while with_one_low_neighbour != 0 {
        let strip = with_one_low_neighbour.trailing_zeros() as usize;
        let own = with_one_low_neighbour & with_one_low_neighbour.wrapping_neg();
        let previous = if strip > 0 { signals[turn(strip - 1)] } else { 0 };
        let next = if strip + 1 < APV_STRIPS { signals[turn(strip + 1)] } else { 0 };
        kept |= own & core::hint::select_unpredictable(next < previous, previous_is_low, next_is_low);
        with_one_low_neighbour ^= own;
    }
    kept
}

/// A signal in the FED's 8-bit code, as in `SiStripFedZeroSuppression.h` (01651249ed15): only 1023 itself is full scale.
#[inline(always)]
pub(super) fn truncate(signal: i16) -> u32 {
    signal.clamp(0, SATURATED as i16) as u32 + u32::from(signal == MAX_ADC as i16)
}

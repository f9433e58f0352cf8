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

use super::apv::{Set, Values, above, each};
use super::calibration::SATURATED;
use super::channel::MAX_ADC;
use super::digi::{Digi, MODULE_STRIDE};
use super::mode::Content;
use super::{APV_STRIPS, MAX_APVS, PAIR_STRIPS, median};
use crate::kernel::{In, argument};
use crate::lanes::{Bits, Lanes, MAX_WIDTH};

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
    /// The strips that were `sent` have a value in `adcs`. Only those can be kept, so `out` needs no more room.
    #[inline(always)]
    pub fn suppress<L: Lanes>(
        &mut self,
        l: L,
        content: Content,
        address: usize,
        adcs: &Values,
        sent: Set,
        out: &mut [Digi],
    ) -> usize {
        let apv = address / MODULE_STRIDE * MAX_APVS + address % MODULE_STRIDE / APV_STRIPS;
        let Some(marked_noise) = self.noise.get(apv) else { return 0 };
        let noise = each(
            #[inline(always)]
            |strip| marked_noise[strip] & !BAD,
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
                    |strip| (adcs[strip] - pedestals[strip]).max(least),
                )
            }
            (Content::Hybrid, _) => each(
                #[inline(always)]
                |strip| 2 * adcs[strip] - RANGE,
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
            |strip| (2 * values[strip] - twice_common_mode) / 2,
        );
        let low = with_noise & reaching(l, &signals, &noise, self.rules.low_fifths);
        let high = with_noise & reaching(l, &signals, &noise, self.rules.high_fifths);

        let kept = sent & kept_strips(l, &signals, low, high);
        write_digis(l, &signals, kept, address as u32, sent == Set::MAX, out)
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
        |strip| ((fifths * noise_tenths[strip] as u16 + 25) / 50) as i16 - 1,
    );
    above(l, signals, &just_below)
}

/// The strips that pass, given those that are low and high.
#[inline(always)]
fn kept_strips<L: Lanes>(l: L, signals: &Values, low: Set, high: Set) -> Set {
    // Beyond each end lies a 0 that is not low.
    let mut padded = [0; APV_STRIPS + 2];
    padded[1..=APV_STRIPS].copy_from_slice(signals);
    let (Some(previous), Some(next)) = (padded.first_chunk(), padded.last_chunk()) else { return 0 };
    let previous_is_larger = above(l, previous, next);
    let previous_is_low = low << 1;
    let next_is_low = low >> 1;
    let larger_is_low = previous_is_larger & previous_is_low | !previous_is_larger & next_is_low;
    let is_held_before = high << 1 | previous_is_low & low << 2;
    let is_held_after = high >> 1 | next_is_low & low >> 2;
    high | low & larger_is_low | !low & is_held_before & is_held_after
}

/// Writes the digis of the `kept` strips, and returns their number.
#[inline(always)]
fn write_digis<L: Lanes>(
    l: L,
    signals: &Values,
    mut kept: Set,
    address: u32,
    has_room_for_all: bool,
    out: &mut [Digi],
) -> usize {
    let mut len = 0;
    if L::WIDTH == 1 || !has_room_for_all {
        while kept != 0 {
            let strip = kept.trailing_zeros();
            out[len] = Digi::at(address + strip, truncate(signals[strip as usize]));
            len += 1;
            kept &= kept - 1;
        }
        return len;
    }
    let mut codes = [0; APV_STRIPS + MAX_WIDTH];
    for strip in 0..APV_STRIPS {
        codes[strip] = truncate(signals[strip]) as u8;
    }
    let out: &mut [u32] = bytemuck::cast_slice_mut(&mut out[..APV_STRIPS]);
    for part in 0..APV_STRIPS / L::WIDTH {
        let first = part * L::WIDTH;
        let Some(codes) = codes[first..].first_chunk() else { break };
        let own = (kept >> first) as u32 & ((1 << L::WIDTH) - 1);
        let addresses = l.numbers().wrapping_add(l.splat_u32(address + first as u32));
        Digi::words(addresses, l.load_bytes(codes)).compress(l.mask(own)).store(&mut out[len..]);
        len += own.count_ones() as usize;
    }
    len
}

/// A signal in the FED's 8-bit code, as in `SiStripFedZeroSuppression.h` (01651249ed15): only 1023 itself is full scale.
#[inline(always)]
pub(super) fn truncate(signal: i16) -> u32 {
    signal.clamp(0, SATURATED as i16) as u32 + u32::from(signal == MAX_ADC as i16)
}

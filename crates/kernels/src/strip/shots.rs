//! Removal of APV shots.
//!
//! A heavily ionising particle can lift a whole APV above the FED's threshold. When more than half of an APV's strips
//! have a digi, their median is taken as a common mode: it is subtracted, and the strips that are not above it are
//! dropped. This follows CMSSW's `SiStripApvShotCleaner`.

use core::ops::Range;

use super::APV_STRIPS;
use super::calibration::SATURATED;
use super::digi::Digi;
use super::fault::StripKind;
use crate::fault::Log;
use crate::kernel::{In, Itemwise, Out, kernel};

/// An APV with more digis than this is a shot.
const HALF: usize = APV_STRIPS / 2;

kernel! {
    /// Cleans the digis in place. An item is a span.
    pub struct RemoveApvShots<'a> {
        pub starts: In<'a, u32>,
        pub digis: Out<'a, Digi>,
        /// The number of each span's digis.
        pub lens: Out<'a, u32>,
        pub log: Log<'a>,
    }
}

impl Itemwise for RemoveApvShots<'_> {
    #[inline(always)]
    fn item(&mut self, span: usize) {
        let start = self.starts[span] as usize;
        let digis = &mut self.digis[start..start + self.lens[span] as usize];
        let (mut read, mut kept, mut shots) = (0, 0, 0);
        while let Some(shot) = next_shot(digis, read) {
            kept = keep(digis, read..shot.start, kept);
            read = shot.end;
            let left = subtract_median(&mut digis[shot.clone()]);
            kept = keep(digis, shot.start..shot.start + left, kept);
            shots += 1;
        }
        if shots > 0 {
            self.lens[span] = keep(digis, read..digis.len(), kept) as u32;
            self.log.count(StripKind::ApvShots, shots);
        }
    }
}

/// Moves the digis in `range` down to `to`, and returns where they end.
#[inline(always)]
fn keep(digis: &mut [Digi], range: Range<usize>, to: usize) -> usize {
    let end = to + range.len();
    if range.start != to {
        digis.copy_within(range, to);
    }
    end
}

/// The digis of the first shot from `from` on.
#[inline(always)]
fn next_shot(digis: &[Digi], from: usize) -> Option<Range<usize>> {
    // A shot covers two neighbouring probes, wherever it starts.
    const STEP: usize = HALF / 2;
    let mut probe = from;
    while probe + STEP < digis.len() {
        let apv = digis[probe].apv();
        if apv == digis[probe + STEP].apv() && digis[probe].is_zero_suppressed() {
            let before = digis[from..probe].iter().rev().take_while(|digi| digi.apv() == apv).count();
            let after = digis[probe..].iter().take_while(|digi| digi.apv() == apv).count();
            if before + after > HALF {
                return Some(probe - before..probe + after);
            }
        }
        probe += STEP;
    }
    None
}

/// Subtracts the common mode, moves the digis that are left to the front, and returns their number.
#[inline(always)]
fn subtract_median(shot: &mut [Digi]) -> usize {
    let (upper, lower) = (highest(shot, HALF), highest(shot, HALF + 1));
    if lower == 0 {
        return shot.len();
    }
    let has_ten_bits = shot.iter().any(|digi| digi.adc() > u8::MAX.into());
    let (twice_median, mut left) = (upper + lower, 0);
    for i in 0..shot.len() {
        let (address, adc) = (shot[i].address(), shot[i].adc());
        if 2 * adc > twice_median {
            let saturated = adc >= SATURATED && !has_ten_bits;
            shot[left] = Digi::at(address, if saturated { adc } else { (2 * adc - twice_median) / 2 });
            left += 1;
        }
    }
    left
}

/// The `rank`-th highest ADC value, counted from 1. It is found bit by bit, which needs no buffer to sort in.
#[inline(always)]
fn highest(digis: &[Digi], rank: usize) -> u32 {
    (0..Digi::ADC.max().count_ones()).rev().fold(0, |value, bit| {
        let trial = value | 1 << bit;
        if digis.iter().filter(|digi| digi.adc() >= trial).count() >= rank { trial } else { value }
    })
}

//! The time of Run 3: slide one pulse across the window in steps of 1 ns, and take the place where it is most like the
//! charges. The likeness is the cosine of the angle between the two, without the first and the last sample.
//!
//! Few hits have the energy to need this, so here the lanes hold the shifts of one hit and not several hits.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Fit;
use crate::hcal::SAMPLE_NS;
use crate::hcal::charge::{SAMPLES, Window};
use crate::hcal::hbhe::HbheHit;
use crate::hcal::hit::quality;
use crate::hcal::slew::Slew;
use crate::kernel::{In, Kernel, Out, kernel};
use crate::lanes::{Float, Lanes, MAX_WIDTH, Mask};
use crate::worklist::Worklist;

/// The shifts from one sample to the next.
const SHIFTS_PER_SAMPLE: usize = SAMPLE_NS as usize;
/// The shifts that are tried.
const SHIFTS: usize = SAMPLES * SHIFTS_PER_SAMPLE;
/// The samples that are compared.
const COMPARED: Range<usize> = 1..SAMPLES - 1;
/// The index of a delay of 0 in a profile.
const ORIGIN: usize = (COMPARED.end - 1) * SHIFTS_PER_SAMPLE;
/// The longest time slew, in whole ns.
const LONGEST_SLEW: usize = Slew::MEDIUM.longest as usize;
/// Enough delays for every sample, shift and slew, and for a last group of lanes that is not full.
const DELAYS: usize = ORIGIN + SHIFTS + LONGEST_SLEW + MAX_WIDTH;

/// The share of a pulse that falls into one sample, for each whole ns of delay.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Profile {
    shares: [f32; DELAYS],
    /// The differences from each share to the next.
    slopes: [f32; DELAYS],
    /// What the mean time has beyond the whole ns that the shares include.
    remainder_ns: f32,
    /// The spread of a pulse's time.
    pub(super) sigma_ns: f32,
}

impl Profile {
    /// The profile of one kind of channel, whose pulses arrive at `mean_ns` with a spread of `sigma_ns`.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn new(shape: &crate::hcal::pulse::Shape, mean_ns: f32, sigma_ns: f32) -> Self {
        let whole = mean_ns.floor();
        let share = |index: usize| shape.in_sample(0, f64::from(whole) + index as f64 - ORIGIN as f64);
        Self {
            shares: core::array::from_fn(|index| share(index) as f32),
            slopes: core::array::from_fn(|index| (share(index + 1) - share(index)) as f32),
            remainder_ns: mean_ns - whole,
            sigma_ns,
        }
    }

    /// The first of the shifts that fit `charges` best, unless none has a positive likeness.
    #[inline(always)]
    fn best_shift<L: Lanes>(&self, l: L, charges: &[f32; SAMPLES], slew_ns: f32) -> Option<f32> {
        let delay = slew_ns + self.remainder_ns;
        let whole = Float::floor(delay);
        let start = ORIGIN + (whole as usize).min(LONGEST_SLEW);
        let fraction = l.splat(delay - whole);
        let norm = COMPARED.fold(0.0, |sum, i| Float::mul_add(charges[i], charges[i], sum));

        let mut best = l.splat(0.0);
        let mut best_shifts = l.splat(0.0);
        let mut shifts = l.gather(|lane| lane as f32);
        for group in 0..SHIFTS.div_ceil(L::WIDTH) {
            let mut product = l.splat(0.0);
            let mut square = l.splat(0.0);
            for i in COMPARED {
                let at = start + group * L::WIDTH - i * SHIFTS_PER_SAMPLE;
                let share = l.load(&self.slopes[at..]).mul_add(fraction, l.load(&self.shares[at..]));
                product = share.mul_add(l.splat(charges[i]), product);
                square = share.mul_add(share, square);
            }
            let likeness = product / (square * norm).sqrt();
            let better = likeness.gt(best) & likeness.is_finite() & shifts.lt(l.splat(SHIFTS as f32));
            best = better.select(likeness, best);
            best_shifts = better.select(shifts, best_shifts);
            shifts = shifts + L::WIDTH as f32;
        }

        let mut highest = 0.0;
        let mut found = 0.0;
        for lane in 0..L::WIDTH {
            let likeness = best.lane(lane);
            let shift = best_shifts.lane(lane);
            if likeness > highest || likeness == highest && shift < found {
                highest = likeness;
                found = shift;
            }
        }
        (highest > 0.0).then_some(found)
    }
}

kernel! {
    /// Gives each hit of a list its time, a whole number of ns.
    pub struct MahiCorrelationTime<'a> {
        pub worklist: Worklist<'a>,
        pub windows: In<'a, Window>,
        /// One for each kind of channel.
        pub profiles: In<'a, Profile>,
        pub slew: Slew,
        pub fits: In<'a, Fit>,
        pub hits: Out<'a, HbheHit>,
    }
}

impl Kernel for MahiCorrelationTime<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for item in self.worklist.clip(items) {
            let digi = self.worklist.digi(item);
            let window = &self.windows[digi];
            let slew_ns = self.slew.delay(self.fits[digi].in_time);
            if let Some(shift) = self.profiles[window.pulse as usize].best_shift(l, &window.charges, slew_ns)
            {
                self.hits[digi].hit.time = shift - SAMPLE_NS * window.soi as f32;
                if shift == 0.0 || shift == (SHIFTS - 1) as f32 {
                    self.hits[digi].hit.quality |= quality::TIME_AT_LIMIT;
                }
            }
        }
    }
}

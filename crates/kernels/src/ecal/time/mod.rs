//! When a pulse arrived, and whether that is too early or too late for the triggered crossing.
//!
//! There are two methods, [`RatioTime`] and [`CorrelationTime`]. Both run after the multifit, and give the *jitter*:
//! the delay from a pulse that peaks in sample 5, in clocks of 25 ns. The two have different biases, so each has its
//! own calibration. Saturated channels get no time.

mod alpha_beta;
pub mod code;
mod correlation;
mod order;
mod ratio;
mod template;

use bytemuck::{Pod, Zeroable};
pub use correlation::{CorrelationTime, MAX_SHIFT_NS, Search};
pub use order::CountRatioDigis;
pub use ratio::{POLYNOMIAL_TERMS, RatioPart, RatioTime};

use super::Sample;
use super::flags::uncalibrated::{GAIN_1, GAIN_6, OUT_OF_TIME, SATURATED};
use super::multifit::{Channels, Digis, Fit};
use super::quality::NO_TIME;
use crate::kernel::{In, Out, argument};
use crate::lanes::{Bits, Float, Lanes, record};

/// The time between samples, and between bunch crossings.
pub const CLOCK_NS: f32 = crate::clock::CROSSING_NS;

/// The gain switches only above this amplitude; below it, a sample at another gain is a glitch. Source, also of the window:
/// CMSSW's `EcalUncalibRecHitWorkerMultiFit.cc` (stefanocolafranceschi/cmssw f2bdcf1feb10).
const GAIN_SWITCH_AMPLITUDE: f32 = 3000.0;

record! {
    #[in_lanes(TimeLanes)]
    /// What a timing method finds for one digi. Zeroed, it stands for no method.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub struct Time {
        /// The delay, in clocks.
        pub jitter: f32,
        /// The ratio method's error, in clocks: 999 if it found no time.
        pub error: f32,
        /// The delay that cross-correlation finds without pile-up subtraction, in clocks.
        pub uncorrected: f32,
        /// `error` or `uncorrected`, as CMSSW [packs](code) it.
        pub code: u8,
        /// [`OUT_OF_TIME`], or 0.
        pub flags: u8,
        /// [`NO_TIME`], [`TIME_AT_EDGE`](super::quality::TIME_AT_EDGE), or 0.
        pub quality: u16,
    }
}

impl Time {
    /// The ratio method's error in ns, as CMSSW [reads it](code::error_ns) from the code. Where the code has overflowed
    /// and reads as 0, it is the error itself.
    #[inline(always)]
    pub fn error_ns(&self) -> f32 {
        let decoded = code::error_ns(self.code);
        if decoded == 0.0 { self.error * CLOCK_NS } else { decoded }
    }
}

/// Which calibrated times are in time, in the barrel or in the endcaps.
///
/// A time's resolution is the sum in quadrature of a constant term, and of a noise term over the amplitude in units
/// of the pedestal's r.m.s.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Window {
    /// A pulse of at most this many times the pedestal's r.m.s. is never out of time.
    pub min_amplitude: f32,
    /// The noise term, in ns.
    pub noise_term: f32,
    /// The same for a crystal whose pedestals are nominal.
    pub nominal_noise_term: f32,
    /// The constant term, in ns.
    pub constant_term: f32,
    /// How early and how late a pulse may be, in units of the resolution.
    pub limits: [f32; 2],
    /// The same for a pulse that switches gain.
    pub limits_after_switch: [f32; 2],
}

argument! {
    /// What both methods read and write. There is an item for each digi.
    pub struct Timing<'a> {
        pub channels: Channels<'a>,
        /// One for each digi.
        pub fits: In<'a, Fit>,
        /// The method's calibration and offset in ns, for each row of the constants, or one for all.
        pub shifts: In<'a, f32>,
        /// The barrel's and the endcaps'.
        pub windows: In<'a, Window>,
        /// One for each digi.
        pub times: Out<'a, Time>,
    }
}

/// Whether the gain drops after sample `i`. The amplifier's slew rate may then have kept that sample too low.
#[inline(always)]
fn switches_after<L: Lanes>(digis: &Digis<L>, i: usize) -> L::M {
    let gain_bits = u32::from(Sample::GAIN_MASK);
    (digis.words[i] & gain_bits).lt(digis.words[i + 1] & gain_bits)
}

impl Timing<'_> {
    /// Stores a digi's time, with its flag. `judged` is the delay that decides the flag, in clocks.
    #[inline(always)]
    fn store(&mut self, digi: usize, mut time: Time, judged: f32) {
        let fit = &self.fits[digi];
        let crystal = self.channels.crystal(digi);
        let window = &self.windows[crystal.part as usize];
        let amplitude = fit.amplitude();
        let noise = crystal.noise[0];
        if fit.flags & SATURATED != 0 {
            time = Time { quality: NO_TIME as u16, ..Time::default() };
        } else if amplitude > noise * window.min_amplitude {
            let switched = amplitude > GAIN_SWITCH_AMPLITUDE && fit.flags & (GAIN_6 | GAIN_1) != 0;
            let [early, late] = if switched { window.limits_after_switch } else { window.limits };
            let noise_term =
                if crystal.nominal_pedestals == 0 { window.noise_term } else { window.nominal_noise_term };
            let noise_term = noise_term * noise / amplitude;
            let resolution =
                Float::sqrt(noise_term * noise_term + window.constant_term * window.constant_term);
            let calibrated = judged * CLOCK_NS
                + self.shifts[(self.channels.rows[digi] as usize).min(self.shifts.len() - 1)];
            if calibrated > late * resolution || calibrated < -early * resolution {
                time.flags = OUT_OF_TIME as u8;
            }
        }
        self.times[digi] = time;
    }
}

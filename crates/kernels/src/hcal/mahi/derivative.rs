//! The time of Run 2: the shift of the in-time pulse that best explains what the fit left over.
//!
//! To first order, delaying pulse `j` by `tⱼ` changes the samples by `aⱼ tⱼ dⱼ`, where `dⱼ` is the template's derivative.
//! The `tⱼ` of all pulses with an amplitude are found by unweighted least squares. Only the in-time one is wanted, and
//! that follows from the part of its derivative which the others cannot mimic.

use core::ops::Range;

use super::templates::{Pulses, Templates};
use super::windows::Windows;
use super::{Fit, Profile};
use crate::hcal::SAMPLE_NS;
use crate::hcal::charge::{SAMPLES, Window};
use crate::hcal::hbhe::HbheHit;
use crate::kernel::{In, Kernel, Out, kernel};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::linalg::dot;
use crate::unroll;
use crate::worklist::Worklist;

/// A derivative whose squared length falls below this is rounding error.
const NEGLIGIBLE: f32 = 1e-16;

kernel! {
    /// Gives each hit of a list its time, held within half a sample.
    pub struct MahiDerivativeTime<'a> {
        /// The digis that are the items.
        pub worklist: Worklist<'a>,
        /// What was fitted.
        pub windows: In<'a, Window>,
        /// What it was fitted with.
        pub pulses: Pulses<'a>,
        /// One for each kind of channel.
        pub profiles: In<'a, Profile>,
        pub fits: In<'a, Fit>,
        pub hits: Out<'a, HbheHit>,
    }
}

impl Kernel for MahiDerivativeTime<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let Range { mut start, end } = self.worklist.clip(items);
        while start < end {
            let digis = self.worklist.group(l, start..end);
            let shifts = self.shift(l, &digis);
            for lane in 0..L::WIDTH.min(end - start) {
                let sigma = self.profiles[self.windows[digis[lane]].pulse as usize].sigma_ns;
                let hit = &mut self.hits[digis[lane]].hit;
                hit.time = hit.finite((shifts.lane(lane) * sigma).clamp(-0.5 * SAMPLE_NS, 0.5 * SAMPLE_NS));
            }
            start += L::WIDTH;
        }
    }
}

impl MahiDerivativeTime<'_> {
    /// The delay of the in-time pulse, in units of the spread in time.
    #[inline(always)]
    fn shift<L: Lanes>(&self, l: L, digis: &[usize; MAX_WIDTH]) -> L::F {
        let zero = l.splat(0.0);
        let window = Windows::load(l, &self.windows, digis);
        let [amplitudes @ .., _, _, in_time, _]: [L::F; SAMPLES + 4] = l.transpose_records(
            #[inline(always)]
            |lane| &self.fits[digis[lane]],
        );
        let mut present = [l.mask(0); SAMPLES];
        for j in 0..SAMPLES {
            present[j] = amplitudes[j].gt(zero);
        }
        let templates = Templates::load(l, self.pulses, &window, &present);

        let (mut residuals, mut own, mut others) = (window.charges, [zero; SAMPLES], templates.late);
        unroll!(J in 0..SAMPLES => {
            templates.subtract(&mut residuals, J, amplitudes[J]);
            let is_own = window.soi.equals(l.splat_u32(J as u32));
            for i in 0..SAMPLES {
                let derivative = templates.late[J][i] - templates.early[J][i];
                own[i] = is_own.select(derivative, own[i]);
                others[J][i] = is_own.select(zero, derivative);
            }
        });

        // Gram and Schmidt. From the last pulse back, each direction keeps the zeros before its pulse.
        unroll!(J in rev 0..SAMPLES => {
            let (direction, first) = (others[J], J.saturating_sub(1));
            let square = dot(&direction, &direction, first);
            let inverse = square.gt(l.splat(NEGLIGIBLE)).select(l.splat(1.0) / square, zero);
            unroll!(K in 0..J => project_out(&mut others[K], &direction, inverse, first));
            project_out(&mut own, &direction, inverse, first);
            project_out(&mut residuals, &direction, inverse, first);
        });
        // The late and early changes are two spreads apart, and each is divided by √2.
        dot(&own, &residuals, 0) / (dot(&own, &own, 0) * in_time) * core::f32::consts::SQRT_2
    }
}

/// Removes from `vector` its part along `direction`, which is zero before `first` and has the squared length 1/`inverse`.
#[inline(always)]
fn project_out<F: Float>(vector: &mut [F; SAMPLES], direction: &[F; SAMPLES], inverse: F, first: usize) {
    let along = dot(direction, vector, first) * inverse;
    for i in 0..SAMPLES {
        if i >= first {
            vector[i] = (-along).mul_add(direction[i], vector[i]);
        }
    }
}

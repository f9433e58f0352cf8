//! The time of Run 2: the shift of the in-time pulse that best explains what the fit left over.
//!
//! To first order, delaying pulse `j` by `tⱼ` changes the samples by `aⱼ tⱼ dⱼ`, where `dⱼ` is the template's derivative.
//! The `tⱼ` of all pulses with an amplitude are found by unweighted least squares. Only the in-time one is wanted, and
//! that follows from the part of its derivative which the others cannot mimic.

use core::ops::Range;

use super::templates::{Pulses, Template, reach};
use super::{Fit, FitLanes, Profile};
use crate::hcal::SAMPLE_NS;
use crate::hcal::charge::{SAMPLES, Window, WindowLanes};
use crate::hcal::hbhe::HbheHit;
use crate::kernel::{In, Kernel, Out, kernel};
use crate::lanes::{Float, Lanes, Mask};
use crate::linalg::dot;
use crate::unroll;
use crate::worklist::{Group, Worklist};

/// A derivative whose squared length falls below this is rounding error.
const NEGLIGIBLE: f32 = 1e-16;

kernel! {
    /// Gives each hit of a list its time, held within half a sample.
    pub struct MahiDerivativeTime<'a> {
        pub worklist: Worklist<'a>,
        pub windows: In<'a, Window>,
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
        let mut items = self.worklist.clip(items);
        while let Some(group) = self.worklist.take_group(l, &mut items) {
            let shifts = self.shift(l, &group);
            for (lane, digi) in group.each(group.lanes) {
                let sigma = self.profiles[self.windows[digi].pulse as usize].sigma_ns;
                let hit = &mut self.hits[digi].hit;
                hit.time = hit.finite((shifts.lane(lane) * sigma).clamp(-0.5 * SAMPLE_NS, 0.5 * SAMPLE_NS));
            }
        }
    }
}

impl MahiDerivativeTime<'_> {
    /// The delay of the in-time pulse, in units of the spread in time.
    #[inline(always)]
    fn shift<L: Lanes>(&self, l: L, group: &Group<L>) -> L::F {
        let zero = l.splat(0.0);
        let window = WindowLanes::load(l, |lane| &self.windows[group.digis[lane]]);
        let FitLanes { amplitudes, in_time, .. } = FitLanes::load(l, |lane| &self.fits[group.digis[lane]]);
        let mut present = [l.mask(0); SAMPLES];
        for j in 0..SAMPLES {
            present[j] = amplitudes[j].gt(zero);
        }
        let templates = Template::in_each_sample(l, self.pulses, &window, &present);

        let mut residuals = window.charges;
        let mut own = [zero; SAMPLES];
        let mut others = [own; SAMPLES];
        unroll!(J in 0..SAMPLES => {
            templates[J].subtract(&mut residuals, amplitudes[J], reach(J));
            let is_own = window.is_in_time(J);
            for i in 0..SAMPLES {
                let derivative = templates[J].late[i] - templates[J].early[i];
                own[i] = is_own.select(derivative, own[i]);
                others[J][i] = is_own.select(zero, derivative);
            }
        });

        // Gram and Schmidt. From the last pulse back, each direction keeps the zeros before its pulse.
        unroll!(J in rev 0..SAMPLES => {
            let direction = others[J];
            let first = J.saturating_sub(1);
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

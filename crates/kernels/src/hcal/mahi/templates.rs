//! The pulse templates of a group of channels.
//!
//! A shape is constant within each ns, so a sample's share of it is linear in the delay between whole ns. A table with
//! a row every half ns therefore gives the template, and its early and late variants, without any approximation.

use bytemuck::{Pod, Zeroable};

use super::windows::Windows;
use crate::hcal::charge::{SAMPLES, USUAL_SOI};
use crate::hcal::slew::Slew;
use crate::kernel::{In, argument};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::linalg::Symmetric;
use crate::unroll;

/// A pulse can begin this many samples before its own.
pub(super) const LEAD: usize = 1;
/// The samples of a template, with those of the lead.
const SPAN: usize = 7;
/// The delays of a table: the longest time slew is 10 ns.
const DELAYS: usize = 21;

/// The template for one delay.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Row([Pair; SPAN.div_ceil(2)]);

/// Two samples of a [`Row`]. Each has the share, its early change and its late change, and each of those is followed by
/// its difference to the next row. The changes are divided by √2.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
struct Pair([[[f32; 2]; 3]; 2]);

impl Row {
    /// The delay from one row to the next, in ns. The mean time and its spread must be multiples of it.
    pub const STEP_NS: f32 = 0.5;
    /// How much earlier than on time, in ns, a pulse can come before it needs a longer `LEAD`.
    pub const EARLIEST_NS: f32 = 18.0;

    /// The rows of one kind of channel, whose pulses arrive at `mean_ns` with a spread of `sigma_ns`.
    ///
    /// CMSSW cuts every template where the in-time one leaves the window. So there is a table for the usual window,
    /// and one with a sample more for an earlier sample of interest.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn tabulate(
        shape: &crate::hcal::pulse::Shape,
        mean_ns: f32,
        sigma_ns: f32,
    ) -> impl Iterator<Item = Self> {
        let variants = move |sample: usize, row: usize| {
            let delay = f64::from(mean_ns + row as f32 * Self::STEP_NS);
            let share = |shift: f32| shape.in_sample(sample as i32 - LEAD as i32, delay + f64::from(shift));
            let change = |shift| (share(shift) - share(0.0)) * core::f64::consts::FRAC_1_SQRT_2;
            [share(0.0), change(-sigma_ns), change(sigma_ns)]
        };
        (0..2 * DELAYS).map(move |index| {
            let (mut row, span) = (Self::zeroed(), SPAN - 1 + index / DELAYS);
            for (sample, out) in row.0.iter_mut().flat_map(|pair| &mut pair.0).enumerate().take(span) {
                let (here, next) = (variants(sample, index % DELAYS), variants(sample, index % DELAYS + 1));
                for k in 0..3 {
                    out[k] = [here[k] as f32, (next[k] - here[k]) as f32];
                }
            }
            row
        })
    }
}

argument! {
    /// The templates of every kind of channel.
    #[derive(Clone, Copy)]
    pub struct Pulses<'a> {
        /// A row of zeros, and then what [`Row::tabulate`] gives for each kind.
        pub rows: In<'a, Row>,
        /// The delay of a pulse.
        pub slew: Slew,
    }
}

/// The `P` templates of a channel in each lane: one for each sample, or the in-time one alone.
pub(super) struct Templates<L: Lanes, const P: usize> {
    pub shares: [[L::F; SAMPLES]; P],
    pub early: [[L::F; SAMPLES]; P],
    pub late: [[L::F; SAMPLES]; P],
}

/// Whether one of `pulses` pulses can be other than zero in `sample`.
#[inline(always)]
const fn reaches(pulses: usize, pulse: usize, sample: usize) -> bool {
    pulses == 1 || (sample + LEAD).wrapping_sub(pulse) < SPAN
}

/// The place in the table of one pulse in each lane.
#[derive(Clone, Copy)]
struct Place<L: Lanes> {
    rows: L::U,
    /// How far the delay is on the way to the next row.
    fraction: L::F,
}

impl<L: Lanes> Place<L> {
    /// For a pulse whose sample has `charge`. It is all zero unless it is `wanted` and the charge is positive.
    #[inline(always)]
    fn of(l: L, pulses: Pulses, window: &Windows<L>, charge: L::F, wanted: L::M) -> Self {
        let long_tail = window.soi.lt(l.splat_u32(USUAL_SOI as u32)).select(l.splat(1.0), l.splat(0.0));
        let first_row = (window.pulse.to_float() * 2.0 + long_tail) * DELAYS as f32 + 1.0;
        let steps = pulses.slew.delay(charge) * (1.0 / Row::STEP_NS);
        let rows = (wanted & charge.gt(l.splat(0.0))).select(first_row + steps.floor(), l.splat(0.0));
        Self { rows: rows.to_int(), fraction: steps - steps.floor() }
    }

    /// The share, the early change and the late change in the first `count` samples of the template.
    #[inline(always)]
    fn read(self, l: L, table: &[Row], count: usize) -> [[L::F; 3]; SPAN + 1] {
        let mut samples = [[l.splat(0.0); 3]; SPAN + 1];
        let Some(zeros) = table.first() else { return samples };
        let mut rows = [zeros; MAX_WIDTH];
        for lane in 0..L::WIDTH {
            rows[lane] = &table[(self.rows.lane(lane) as usize).min(table.len() - 1)];
        }
        unroll!(PAIR in 0..SPAN.div_ceil(2) => if 2 * PAIR < count {
            let pair: [L::F; 12] = l.transpose_records(
                #[inline(always)]
                |lane| &rows[lane].0[PAIR],
            );
            for k in 0..6 {
                samples[2 * PAIR + k / 3][k % 3] = pair[2 * k + 1].mul_add(self.fraction, pair[2 * k]);
            }
        });
        samples
    }
}

impl<L: Lanes, const P: usize> Templates<L, P> {
    /// The templates of these windows. Of several pulses, those that are not `wanted` are zero.
    #[inline(always)]
    pub fn load(l: L, pulses: Pulses, window: &Windows<L>, wanted: &[L::M; P]) -> Self {
        let zeros = [[l.splat(0.0); SAMPLES]; P];
        let mut templates = Self { shares: zeros, early: zeros, late: zeros };
        if const { P == 1 } {
            let place = Place::of(l, pulses, window, window.in_time(&window.charges), wanted[0]);
            let samples = place.read(l, &pulses.rows, SPAN);
            unroll!(SOI in 0..SAMPLES => {
                templates.set(0, SOI, &samples, window.soi.equals(l.splat_u32(SOI as u32)));
            });
        } else {
            let mut places = [Place { rows: window.soi, fraction: window.charges[0] }; P];
            unroll!(J in 0..P => places[J] = Place::of(l, pulses, window, window.charges[J], wanted[J]));
            unroll!(J in 0..P => {
                let samples = places[J].read(l, &pulses.rows, SAMPLES + LEAD - J);
                templates.set(J, J, &samples, l.first(L::WIDTH));
            });
        }
        templates
    }

    /// In the given lanes, makes `pulse` one that starts in sample `start`.
    #[inline(always)]
    fn set(&mut self, pulse: usize, start: usize, samples: &[[L::F; 3]; SPAN + 1], lanes: L::M) {
        for i in 0..SAMPLES {
            if reaches(SAMPLES, start, i) {
                let [share, early, late] = samples[i + LEAD - start];
                self.shares[pulse][i] = lanes.select(share, self.shares[pulse][i]);
                self.early[pulse][i] = lanes.select(early, self.early[pulse][i]);
                self.late[pulse][i] = lanes.select(late, self.late[pulse][i]);
            }
        }
    }

    /// Adds what the pulses' spread in time does to the covariance of the samples.
    #[inline(always)]
    pub fn add_jitter(&self, covariance: &mut Symmetric<L::F, SAMPLES>, amplitudes: &[L::F; P]) {
        unroll!(J in 0..P => {
            let square = amplitudes[J] * amplitudes[J];
            Self::add_outer_product(covariance, J, &self.early[J], square);
            Self::add_outer_product(covariance, J, &self.late[J], square);
        });
    }

    #[inline(always)]
    fn add_outer_product(
        matrix: &mut Symmetric<L::F, SAMPLES>,
        pulse: usize,
        vector: &[L::F; SAMPLES],
        weight: L::F,
    ) {
        unroll!(I in 0..SAMPLES => if reaches(P, pulse, I) {
            let weighted = weight * vector[I];
            for k in 0..const { I + 1 } {
                if reaches(P, pulse, k) {
                    matrix[I][k] = weighted.mul_add(vector[k], matrix[I][k]);
                }
            }
        });
    }

    /// Takes `amplitude` times pulse `j` off the charges.
    #[inline(always)]
    pub fn subtract(&self, charges: &mut [L::F; SAMPLES], j: usize, amplitude: L::F) {
        for i in 0..SAMPLES {
            if reaches(P, j, i) {
                charges[i] = (-amplitude).mul_add(self.shares[j][i], charges[i]);
            }
        }
    }
}

//! The pulse templates of a group of channels.
//!
//! A shape is constant within each ns, so a sample's share of it is linear in the delay between whole ns. A table with
//! a row every half ns therefore gives the template, and its early and late variants, without any approximation.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::hcal::charge::{SAMPLES, USUAL_SOI, WindowLanes};
use crate::hcal::slew::Slew;
use crate::kernel::{In, argument};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask, record};
use crate::linalg::Symmetric;
use crate::unroll;

/// A pulse can begin this many samples before its own.
pub(super) const LEAD: usize = 1;
const SPAN: usize = 7;
/// The delays of a table: the longest time slew is 10 ns.
const DELAYS: usize = 21;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Row([Pair; SPAN.div_ceil(2)]);

record! {
    #[in_lanes(PairLanes)]
    /// Two samples of a [`Row`], which fill whole loads.
    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C, align(16))]
    struct Pair {
        samples: [Entry; 2],
    }
}

record! {
    #[in_lanes(EntryLanes)]
    /// One sample. Each value is followed by its difference to the next row.
    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C)]
    struct Entry {
        share: [f32; 2],
        /// The changes of the share, divided by √2.
        early: [f32; 2],
        late: [f32; 2],
    }
}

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
        let entry = move |sample: usize, row: usize| {
            let share = |row: usize, shift: f32| {
                let delay = f64::from(mean_ns + row as f32 * Self::STEP_NS);
                shape.in_sample(sample as i32 - LEAD as i32, delay + f64::from(shift))
            };
            let change =
                |row, shift| (share(row, shift) - share(row, 0.0)) * core::f64::consts::FRAC_1_SQRT_2;
            let line = |here: f64, next: f64| [here as f32, (next - here) as f32];
            Entry {
                share: line(share(row, 0.0), share(row + 1, 0.0)),
                early: line(change(row, -sigma_ns), change(row + 1, -sigma_ns)),
                late: line(change(row, sigma_ns), change(row + 1, sigma_ns)),
            }
        };
        (0..2 * DELAYS).map(move |index| {
            let mut row = Self::zeroed();
            for sample in 0..SPAN - 1 + index / DELAYS {
                row.0[sample / 2].samples[sample % 2] = entry(sample, index % DELAYS);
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
        pub slew: Slew,
    }
}

/// The samples in which a pulse that starts in sample `start` can be other than zero.
#[inline(always)]
pub(super) fn reach(start: usize) -> Range<usize> {
    start.saturating_sub(LEAD)..start + SPAN - LEAD
}

#[derive(Clone, Copy)]
struct Place<F: Float> {
    rows: F::Bits,
    /// How far the delay is on the way to the next row.
    fraction: F,
}

impl<F: Float> Place<F> {
    /// For a pulse whose sample has `charge`. It is all zero unless it is `wanted` and the charge is positive.
    #[inline(always)]
    fn of(slew: Slew, window: &WindowLanes<F>, charge: F, wanted: F::Mask) -> Self {
        let zero = charge.like(0.0);
        let long_tail = window.soi.lt(window.soi.like(USUAL_SOI as u32)).select(zero.like(1.0), zero);
        let first_row = (window.pulse.to_float() * 2.0 + long_tail) * DELAYS as f32 + 1.0;
        let steps = slew.delay(charge) * (1.0 / Row::STEP_NS);
        let rows = (wanted & charge.gt(zero)).select(first_row + steps.floor(), zero);
        Self { rows: rows.to_int(), fraction: steps - steps.floor() }
    }

    /// The first `count` samples of the template, from its lead on.
    #[inline(always)]
    fn read<L: Lanes<F = F>>(self, l: L, table: &[Row], count: usize) -> Template<F> {
        let mut template = Template::zero(l);
        let Some(zeros) = table.first() else { return template };
        let mut rows = [zeros; MAX_WIDTH];
        for lane in 0..L::WIDTH {
            rows[lane] = &table[(self.rows.lane(lane) as usize).min(table.len() - 1)];
        }
        unroll!(PAIR in 0..SPAN.div_ceil(2) => if 2 * PAIR < count {
            let pair = PairLanes::load(l, |lane| &rows[lane].0[PAIR]);
            for k in 0..2 {
                let EntryLanes { share, early, late } = pair.samples[k];
                template.shares[2 * PAIR + k] = share[1].mul_add(self.fraction, share[0]);
                template.early[2 * PAIR + k] = early[1].mul_add(self.fraction, early[0]);
                template.late[2 * PAIR + k] = late[1].mul_add(self.fraction, late[0]);
            }
        });
        template
    }
}

/// One pulse in each lane: `p`, and `e` and `l` divided by √2.
#[derive(Clone, Copy)]
pub(super) struct Template<F> {
    pub shares: [F; SAMPLES],
    pub early: [F; SAMPLES],
    pub late: [F; SAMPLES],
}

impl<F: Float> Template<F> {
    #[inline(always)]
    fn zero(l: impl Lanes<F = F>) -> Self {
        let zeros = [l.splat(0.0); SAMPLES];
        Self { shares: zeros, early: zeros, late: zeros }
    }

    /// The pulse that starts in each sample. Those that are not `wanted` are zero.
    #[inline(always)]
    pub fn in_each_sample<L: Lanes<F = F, M = F::Mask>>(
        l: L,
        pulses: Pulses,
        window: &WindowLanes<F>,
        wanted: &[F::Mask; SAMPLES],
    ) -> [Self; SAMPLES] {
        let mut places = [Place { rows: window.soi, fraction: window.gain }; SAMPLES];
        unroll!(J in 0..SAMPLES => places[J] = Place::of(pulses.slew, window, window.charges[J], wanted[J]));
        let mut templates = [Self::zero(l); SAMPLES];
        unroll!(J in 0..SAMPLES => {
            let tabulated = places[J].read(l, &pulses.rows, SAMPLES + LEAD - J);
            templates[J].set(&tabulated, J, l.first(L::WIDTH));
        });
        templates
    }

    #[inline(always)]
    pub fn in_time<L: Lanes<F = F, M = F::Mask>>(l: L, pulses: Pulses, window: &WindowLanes<F>) -> Self {
        let place = Place::of(pulses.slew, window, window.in_time(&window.charges), l.first(L::WIDTH));
        let tabulated = place.read(l, &pulses.rows, SPAN);
        let mut template = Self::zero(l);
        unroll!(SOI in 0..SAMPLES => template.set(&tabulated, SOI, window.is_in_time(SOI)));
        template
    }

    /// In the given lanes, becomes the `tabulated` pulse, moved to start in sample `start`.
    #[inline(always)]
    fn set(&mut self, tabulated: &Self, start: usize, lanes: F::Mask) {
        unroll!(I in 0..SAMPLES => if reach(start).contains(&I) {
            self.shares[I] = lanes.select(tabulated.shares[I + LEAD - start], self.shares[I]);
            self.early[I] = lanes.select(tabulated.early[I + LEAD - start], self.early[I]);
            self.late[I] = lanes.select(tabulated.late[I + LEAD - start], self.late[I]);
        });
    }

    /// Adds `a² (e eᵀ + l lᵀ) / 2`: what the pulse's spread in time does to the covariance of the samples.
    #[inline(always)]
    pub fn add_jitter(&self, covariance: &mut Symmetric<F, SAMPLES>, amplitude: F, reach: Range<usize>) {
        add_outer_product(covariance, &self.early, amplitude * amplitude, &reach);
        add_outer_product(covariance, &self.late, amplitude * amplitude, &reach);
    }

    /// Takes `a p` off the charges.
    #[inline(always)]
    pub fn subtract(&self, charges: &mut [F; SAMPLES], amplitude: F, reach: Range<usize>) {
        unroll!(I in 0..SAMPLES => if reach.contains(&I) {
            charges[I] = (-amplitude).mul_add(self.shares[I], charges[I]);
        });
    }
}

/// For a vector that is zero outside `reach`.
#[inline(always)]
fn add_outer_product<F: Float>(
    matrix: &mut Symmetric<F, SAMPLES>,
    vector: &[F; SAMPLES],
    weight: F,
    reach: &Range<usize>,
) {
    unroll!(I in 0..SAMPLES => if reach.contains(&I) {
        let weighted = weight * vector[I];
        for k in 0..const { I + 1 } {
            if k >= reach.start {
                matrix[I][k] = weighted.mul_add(vector[k], matrix[I][k]);
            }
        }
    });
}

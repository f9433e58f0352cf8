//! The pulse templates of a group of channels.
//!
//! A shape is constant within each ns, so a sample's share of it is linear in the delay between whole ns. A table with
//! a row every half ns therefore gives the template, and its early and late variants, without any approximation.

use bytemuck::{Pod, Zeroable};

use crate::hcal::charge::{SAMPLES, USUAL_SOI};
use crate::hcal::slew::Slew;
use crate::kernel::In;
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::linalg::Symmetric;
use crate::unroll;

/// A pulse can begin this many samples before its own.
pub(super) const LEAD: usize = 1;
/// The samples of a template, with those of the lead.
const SPAN: usize = 7;
/// The delays of a table: the longest time slew is 10 ns.
const DELAYS: usize = 21;

/// The template for one delay. For each sample in turn it has the share, its early change and its late change, each
/// followed by its difference to the next row. The changes are divided by √2.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Row([f32; 6 * SPAN + 2]);

impl Row {
    /// The delay from one row to the next, in ns. The mean time and its spread must be multiples of it.
    pub const STEP_NS: f32 = 0.5;
    /// How much earlier than on time, in ns, a pulse can come before it needs a longer [`LEAD`].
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
            for (sample, out) in row.0.as_chunks_mut::<6>().0.iter_mut().enumerate().take(span) {
                let (here, next) = (variants(sample, index % DELAYS), variants(sample, index % DELAYS + 1));
                for k in 0..3 {
                    (out[2 * k], out[2 * k + 1]) = (here[k] as f32, (next[k] - here[k]) as f32);
                }
            }
            row
        })
    }
}

/// The templates of every kind of channel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pulses<'a> {
    /// A row of zeros, and then what [`Row::tabulate`] gives for each kind.
    pub rows: In<'a, Row>,
    /// The delay of a pulse.
    pub slew: Slew,
}

/// Each pulse's value in each sample. Those that a pulse does not reach are zero.
type Matrix<F> = [[F; SAMPLES]; SAMPLES];

/// The templates of a channel in each lane.
pub(super) struct Templates<L: Lanes> {
    pub shares: Matrix<L::F>,
    pub early: Matrix<L::F>,
    pub late: Matrix<L::F>,
}

/// Whether `pulse` reaches `sample`.
#[inline(always)]
pub(super) const fn reaches(pulse: usize, sample: usize) -> bool {
    (sample + LEAD).wrapping_sub(pulse) < SPAN
}

impl<L: Lanes> Templates<L> {
    /// The templates for these charges, of channels of the given `kind`. Pulses that are not `wanted` are zero.
    #[inline(always)]
    pub fn load(
        l: L,
        pulses: Pulses,
        charges: &[L::F; SAMPLES],
        wanted: &[L::M; SAMPLES],
        kind: L::U,
        soi: L::U,
    ) -> Self {
        let zeros = [[l.splat(0.0); SAMPLES]; SAMPLES];
        let mut templates = Self { shares: zeros, early: zeros, late: zeros };
        let Some(last_row) = pulses.rows.len().checked_sub(1) else { return templates };
        let long_tail = soi.lt(l.splat_u32(USUAL_SOI as u32)).select(l.splat(1.0), l.splat(0.0));
        let first_row = (kind.to_float() * 2.0 + long_tail) * DELAYS as f32 + 1.0;

        let (mut rows, mut fractions) = ([[0; MAX_WIDTH]; SAMPLES], *charges);
        for j in 0..SAMPLES {
            let steps = pulses.slew.delay(charges[j]) * (1.0 / Row::STEP_NS);
            let exists = wanted[j] & charges[j].gt(l.splat(0.0));
            exists.select(first_row + steps.floor(), l.splat(0.0)).to_int().store(&mut rows[j]);
            fractions[j] = steps - steps.floor();
        }
        unroll!(J in 0..SAMPLES => {
            let row: [L::F; 6 * SPAN + 2] = l.transpose_records(
                #[inline(always)]
                |lane| &pulses.rows[(rows[J][lane] as usize).min(last_row)],
            );
            for i in 0..SAMPLES {
                if reaches(J, i) {
                    let at = 6 * (i + LEAD - J);
                    templates.shares[J][i] = row[at + 1].mul_add(fractions[J], row[at]);
                    templates.early[J][i] = row[at + 3].mul_add(fractions[J], row[at + 2]);
                    templates.late[J][i] = row[at + 5].mul_add(fractions[J], row[at + 4]);
                }
            }
        });
        templates
    }

    /// Adds what the pulses' spread in time does to the covariance of the samples.
    #[inline(always)]
    pub fn add_jitter(&self, covariance: &mut Symmetric<L::F, SAMPLES>, amplitudes: &[L::F; SAMPLES]) {
        unroll!(J in 0..SAMPLES => {
            let square = amplitudes[J] * amplitudes[J];
            add_outer_product(covariance, J, &self.early[J], square);
            add_outer_product(covariance, J, &self.late[J], square);
        });
    }

    /// Takes `amplitude` times pulse `j` off the charges.
    #[inline(always)]
    pub fn subtract(&self, charges: &mut [L::F; SAMPLES], j: usize, amplitude: L::F) {
        for i in 0..SAMPLES {
            if reaches(j, i) {
                charges[i] = (-amplitude).mul_add(self.shares[j][i], charges[i]);
            }
        }
    }
}

#[inline(always)]
fn add_outer_product<F: Float>(
    matrix: &mut Symmetric<F, SAMPLES>,
    pulse: usize,
    vector: &[F; SAMPLES],
    weight: F,
) {
    unroll!(I in 0..SAMPLES => if reaches(pulse, I) {
        let weighted = weight * vector[I];
        for k in 0..const { I + 1 } {
            if reaches(pulse, k) {
                matrix[I][k] = weighted.mul_add(vector[k], matrix[I][k]);
            }
        }
    });
}

//! How well a shifted pulse template matches the samples.
//!
//! Between two of its values, the template is the mean of the two parabolas through them and one more neighbour, and
//! never negative. So within a clock on either side, each sample's value is a parabola in the shift. From the peak on a
//! pulse stays positive, and there the sums over the samples are polynomials too, whose coefficients are added up once.

use crate::ecal::SAMPLES;
use crate::ecal::multifit::{PEAK_SAMPLE, TEMPLATE_PEAK, TEMPLATE_SAMPLES};
use crate::lanes::{Float, Mask};
use crate::unroll;

/// The sample in which the template of an in-time pulse starts.
pub(super) const START: usize = PEAK_SAMPLE - TEMPLATE_PEAK;
/// The number of samples that count before the peak; the very first does not.
const RISE: usize = PEAK_SAMPLE - 1;

/// A function of the shift: on each side of 0, a polynomial of degree `N` in the distance from it.
#[derive(Clone, Copy)]
struct Curve<F, const N: usize> {
    at_zero: F,
    /// For delays and for advances, the coefficients from the linear one up.
    sides: [[F; N]; 2],
}

impl<F: Float, const N: usize> Curve<F, N> {
    #[inline(always)]
    fn constant(value: F) -> Self {
        Self { at_zero: value, sides: [[value.like(0.0); N]; 2] }
    }

    #[inline(always)]
    fn at(&self, delayed: F::Mask, distance: F) -> F {
        let mut sum = delayed.select(self.sides[0][N - 1], self.sides[1][N - 1]);
        for k in 1..N {
            sum = sum.mul_add(distance, delayed.select(self.sides[0][N - 1 - k], self.sides[1][N - 1 - k]));
        }
        sum.mul_add(distance, self.at_zero)
    }
}

pub(super) struct Template<F> {
    rise: [Curve<F, 2>; RISE],
    /// The sum of its squares from the peak on.
    power: Curve<F, 4>,
}

#[derive(Clone, Copy)]
pub(super) struct Samples<F> {
    rise: [F; RISE],
    /// The sum of their products with the template, from the peak on.
    product: Curve<F, 2>,
}

impl<F: Float> Template<F> {
    /// Prepares a template, and two sets of samples. Only the `used` ones count, and never the first or the last.
    #[inline(always)]
    pub fn new(
        values: &[F; TEMPLATE_SAMPLES],
        used: &[F::Mask; SAMPLES],
        sets: [[F; SAMPLES]; 2],
    ) -> (Self, [Samples<F>; 2]) {
        let zero = values[0].like(0.0);
        let mut template = Self { rise: [Curve::constant(zero); RISE], power: Curve::constant(zero) };
        let mut samples = [Samples { rise: [zero; RISE], product: Curve::constant(zero) }; 2];
        unroll!(I in 0..SAMPLES - 2 => {
            // The template at two samples before sample `I + 1`, and so on to two after it.
            let mut near = [zero; 5];
            for k in (START + 1).saturating_sub(I)..5 {
                near[k] = used[I + 1].select(values[I + k - START - 1], zero);
            }
            let delayed = parabola([near[3], near[2], near[1], near[0]]);
            let advanced = parabola([near[1], near[2], near[3], near[4]]);
            let curve = Curve { at_zero: near[2], sides: [delayed, advanced] };
            if let Some(slot) = template.rise.get_mut(I) {
                *slot = curve;
            } else {
                template.power.add_square(&curve);
            }
            for set in 0..2 {
                if let Some(slot) = samples[set].rise.get_mut(I) {
                    *slot = sets[set][I + 1];
                } else {
                    samples[set].product.add_multiple(&curve, sets[set][I + 1]);
                }
            }
        });
        (template, samples)
    }

    /// A number that rises with the match between `samples` and the template, advanced by `time` in clocks.
    #[inline(always)]
    pub fn matching(&self, samples: &Samples<F>, time: F) -> F {
        let zero = time.like(0.0);
        let delayed = time.lt(zero);
        let distance = time.abs();
        let mut product = zero;
        let mut power = zero;
        for i in 0..RISE {
            let value = self.rise[i].at(delayed, distance).at_least(zero);
            product = value.mul_add(samples.rise[i], product);
            power = value.mul_add(value, power);
        }
        let product = product + samples.product.at(delayed, distance);
        product * product.abs() / (power + self.power.at(delayed, distance))
    }
}

/// The linear and the quadratic coefficient of the way from the second of four values to the third.
#[inline(always)]
fn parabola<F: Float>([before, from, to, after]: [F; 4]) -> [F; 2] {
    let quadratic = ((before - from) + (after - to)) * 0.25;
    [to - from - quadratic, quadratic]
}

impl<F: Float> Curve<F, 2> {
    #[inline(always)]
    fn add_multiple(&mut self, other: &Self, factor: F) {
        self.at_zero = other.at_zero.mul_add(factor, self.at_zero);
        for side in 0..2 {
            for k in 0..2 {
                self.sides[side][k] = other.sides[side][k].mul_add(factor, self.sides[side][k]);
            }
        }
    }
}

impl<F: Float> Curve<F, 4> {
    #[inline(always)]
    fn add_square(&mut self, other: &Curve<F, 2>) {
        let a = other.at_zero;
        self.at_zero = a.mul_add(a, self.at_zero);
        for side in 0..2 {
            let [b, c] = other.sides[side];
            let [k1, k2, k3, k4] = self.sides[side];
            self.sides[side] = [
                (a + a).mul_add(b, k1),
                (a + a).mul_add(c, b.mul_add(b, k2)),
                (b + b).mul_add(c, k3),
                c.mul_add(c, k4),
            ];
        }
    }
}

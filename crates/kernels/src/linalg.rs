//! Small symmetric matrices, a matrix per lane.
//!
//! Every loop here is unrolled, so that every index is a constant. A matrix is then a set of separate values, which
//! a GPU keeps in registers, and the entries that are zero by construction cost nothing.

use crate::lanes::Float;

/// The largest size that [`unroll!`](crate::unroll) can count to.
pub const MAX_SIZE: usize = 12;

/// Repeats `$body` with the constant `$index` going up from 0 to just below `$end`, or down with `rev`.
///
/// `$end` is a constant of at most [`MAX_SIZE`], and may be the index of an enclosing
/// `unroll!`. The compiler unrolls an innermost loop between constants by itself, so write that as a plain `for`.
#[macro_export]
macro_rules! unroll {
    ($index:ident in rev 0..$end:expr => $body:expr) => {
        $crate::unroll!(@ $index, $end, $body, 11 10 9 8 7 6 5 4 3 2 1 0)
    };
    ($index:ident in 0..$end:expr => $body:expr) => {
        $crate::unroll!(@ $index, $end, $body, 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    (@ $index:ident, $end:expr, $body:expr, $($value:literal)+) => {{$(
        if const { $crate::linalg::reaches($end, $value) } {
            const $index: usize = $value;
            #[allow(clippy::absurd_extreme_comparisons, clippy::reversed_empty_ranges, reason = "for index 0 only")]
            #[allow(unconditional_panic, arithmetic_overflow, clippy::out_of_bounds_indexing, reason = "past the end only")]
            let () = $body;
        }
    )+}};
}

/// Whether an unrolled loop up to `end` has a turn for `index`.
#[doc(hidden)]
pub const fn reaches(end: usize, index: usize) -> bool {
    assert!(end <= MAX_SIZE, "too long a loop to unroll");
    index < end
}

/// A symmetric matrix. Only the lower triangle, `matrix[i][j]` with `j <= i`, is ever read.
pub type Symmetric<F, const N: usize> = [[F; N]; N];

/// `a · b`, for vectors of which one is zero before index `first`.
#[inline(always)]
pub fn dot<F: Float, const N: usize>(a: &[F; N], b: &[F; N], first: usize) -> F {
    let mut sum = a[first] * b[first];
    for i in 0..N {
        if i > first {
            sum = a[i].mul_add(b[i], sum);
        }
    }
    sum
}

/// An element from either triangle.
#[inline(always)]
pub fn element<F: Float, const N: usize>(matrix: &Symmetric<F, N>, i: usize, j: usize) -> F {
    matrix[i.max(j)][i.min(j)]
}

/// A symmetric matrix as `L D Lᵀ`, with `L` lower triangular and 1 on its diagonal, and `D` diagonal.
///
/// This is Cholesky's factorisation without its square roots.
pub struct Ldl<F, const N: usize> {
    lower: [[F; N]; N],
    /// The diagonal of `D⁻¹`.
    pub weights: [F; N],
}

impl<F: Float, const N: usize> Ldl<F, N> {
    /// Factorises `matrix`. `invert(i, pivot)` gives `1 / pivot`, and decides what becomes of a pivot that is not
    /// positive. By giving 0 it leaves row and column `i` out, and element `i` of every solution is then 0.
    #[inline(always)]
    pub fn new(matrix: &Symmetric<F, N>, mut invert: impl FnMut(usize, F) -> F) -> Self {
        let zero = matrix[0][0].like(0.0);
        let mut factors = Self { lower: [[zero; N]; N], weights: [zero; N] };
        unroll!(I in 0..N => {
            // Row I of L D solves L x = (row I of the matrix), with the rows of L above it.
            let mut row = matrix[I];
            factors.eliminate(&mut row, 0, I);
            for k in 0..I {
                factors.lower[I][k] = row[k] * factors.weights[k];
                row[I] = (-row[k]).mul_add(factors.lower[I][k], row[I]);
            }
            factors.weights[I] = invert(I, row[I]);
        });
        factors
    }

    /// Applies `L⁻¹` to elements `first..end` of a vector that is zero before `first`.
    #[inline(always)]
    fn eliminate(&self, vector: &mut [F; N], first: usize, end: usize) {
        unroll!(K in 0..N => if first <= K && K < end {
            for i in const { K + 1 }..N {
                if i < end {
                    vector[i] = (-vector[K]).mul_add(self.lower[i][K], vector[i]);
                }
            }
        });
    }

    /// `L⁻¹ vector`, for a vector that is zero before index `first`. If the matrix is the covariance of the vector,
    /// the result's elements are uncorrelated, with the inverse variances [`Self::weights`].
    #[inline(always)]
    pub fn decorrelate(&self, mut vector: [F; N], first: usize) -> [F; N] {
        self.eliminate(&mut vector, first, N);
        vector
    }

    /// `D⁻¹ vector`.
    #[inline(always)]
    pub fn weigh(&self, mut vector: [F; N]) -> [F; N] {
        for i in 0..N {
            vector[i] *= self.weights[i];
        }
        vector
    }

    /// The `x` for which `matrix · x = vector`.
    #[inline(always)]
    pub fn solve(&self, vector: [F; N]) -> [F; N] {
        let mut x = self.weigh(self.decorrelate(vector, 0));
        unroll!(K in rev 0..N => for i in 0..K {
            x[i] = (-x[K]).mul_add(self.lower[K][i], x[i]);
        });
        x
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The upper triangle must never be read.
    const MATRIX: Symmetric<f32, 3> = [[4.0, f32::NAN, f32::NAN], [2.0, 5.0, f32::NAN], [-2.0, 1.0, 4.0]];

    #[test]
    fn solves_a_system() {
        let factors = Ldl::new(&MATRIX, |_, pivot| 1.0 / pivot);
        assert_eq!(factors.weights, [0.25, 0.25, 0.5]);
        assert_eq!(factors.solve([2.0, 15.0, 12.0]), [1.0, 2.0, 3.0]);
    }

    #[test]
    fn a_weight_of_zero_leaves_an_unknown_out() {
        let factors = Ldl::new(&MATRIX, |i, pivot| if i == 0 { 0.0 } else { 1.0 / pivot });
        let x = factors.solve([1e6, 13.0, 14.0]);
        assert_eq!(x[0], 0.0);
        assert!((x[1] - 2.0).abs() < 1e-6 && (x[2] - 3.0).abs() < 1e-6, "{x:?}");
    }

    #[test]
    fn leading_zeros_can_be_skipped() {
        let factors = Ldl::new(&MATRIX, |_, pivot| 1.0 / pivot);
        let vector = [0.0, 3.0, -7.0];
        assert_eq!(factors.decorrelate(vector, 1), factors.decorrelate(vector, 0));
        assert_eq!(dot(&vector, &[f32::NAN, 2.0, 1.0], 1), -1.0);
    }
}

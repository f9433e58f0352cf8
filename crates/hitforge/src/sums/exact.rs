//! A number as a sum of `f64` terms, to which more can be added without rounding.
//!
//! Such a sum is an expansion, in the words of J. R. Shewchuk, Discrete Comput. Geom. 18 (1997) 305.

#[derive(Default)]
pub(super) struct Exact {
    /// They rise in size, none is 0, and no two have a bit in the same place.
    terms: Vec<f64>,
}

/// The rounded sum, and what the rounding lost.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let of_b = sum - a;
    (sum, (a - (sum - of_b)) + (b - of_b))
}

impl Exact {
    pub fn add(&mut self, mut value: f64) {
        self.terms.retain_mut(|term| {
            (value, *term) = two_sum(value, *term);
            *term != 0.0
        });
        if value != 0.0 {
            self.terms.push(value);
        }
    }

    /// Adds an integer in two's complement, from its lowest limb, times 2 to the `exponent`.
    pub fn add_limbs(&mut self, limbs: impl Iterator<Item = u32>, exponent: i32) {
        let mut carry = 0;
        for (limb, exponent) in limbs.zip((exponent..).step_by(u32::BITS as usize)) {
            // With signed digits, the ones that fill a negative number's upper limbs vanish.
            let whole = i64::from(limb) + carry;
            let digit = whole as i32;
            carry = (whole - i64::from(digit)) >> u32::BITS;
            if digit != 0 {
                self.add(libm::scalbn(digit.into(), exponent));
            }
        }
    }

    /// Takes the nearest `f64` off it, unless it is 0. Ties go to the even one.
    pub fn take_nearest(&mut self) -> Option<f64> {
        let mut terms = self.terms.iter().rev();
        let mut nearest = *terms.next()?;
        let mut lost = 0.0;
        while lost == 0.0
            && let Some(&term) = terms.next()
        {
            (nearest, lost) = two_sum(nearest, term);
        }
        // What looked like a tie is none if the smaller terms lie on the side of what was lost.
        let beyond = nearest + 2.0 * lost;
        if terms.next().is_some_and(|&next| (next < 0.0) == (lost < 0.0)) && beyond - nearest == 2.0 * lost {
            nearest = beyond;
        }
        self.add(-nearest);
        Some(nearest)
    }
}

#[cfg(test)]
mod tests {
    use super::Exact;

    fn terms(mut exact: Exact) -> Vec<f64> {
        std::iter::from_fn(|| exact.take_nearest()).collect()
    }

    fn sum(values: &[f64]) -> Vec<f64> {
        let mut exact = Exact::default();
        values.iter().for_each(|&value| exact.add(value));
        terms(exact)
    }

    #[test]
    fn nothing_is_lost_in_any_order() {
        assert_eq!(sum(&[1e60, 1.0, -1e60, 1e-60]), [1.0, 1e-60]);
        assert_eq!(sum(&[1e-60, -1e60, 1.0, 1e60]), [1.0, 1e-60]);
        assert!(sum(&[0.1, -0.1]).is_empty());
    }

    #[test]
    fn a_tiny_term_breaks_a_tie() {
        let half = f64::EPSILON / 2.0;
        assert_eq!(sum(&[1.0, half]), [1.0, half]);
        assert_eq!(sum(&[1.0, half, 1e-60]), [1.0 + f64::EPSILON, -half, 1e-60]);
        assert_eq!(sum(&[1.0, half, -1e-60]), [1.0, half, -1e-60]);
    }

    #[test]
    fn limbs_are_in_twos_complement() {
        let mut exact = Exact::default();
        exact.add_limbs([0, -3i32 as u32, u32::MAX, u32::MAX].into_iter(), -33);
        assert_eq!(terms(exact), [-1.5]);
    }
}

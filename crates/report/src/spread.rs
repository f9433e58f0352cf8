//! How some values are spread, from the sums of their powers.

use crate::tally::Merge;

/// With fewer values than this, a width says nothing.
const LEAST_FOR_WIDTH: u64 = 5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Spread {
    pub count: u64,
    /// Of the first four powers.
    sums: [f64; 4],
}

impl Spread {
    pub fn add(&mut self, value: f64) {
        let square = value * value;
        self.merge(Self { count: 1, sums: [value, square, square * value, square * square] });
    }

    fn means(self) -> [f64; 4] {
        self.sums.map(|sum| sum / self.count as f64)
    }

    pub fn mean(self) -> Option<f64> {
        Some(self.means()[0]).filter(|mean| mean.is_finite())
    }

    fn variance(self) -> f64 {
        let [mean, square, ..] = self.means();
        (square - mean * mean).max(0.0)
    }

    /// The standard deviation.
    pub fn width(self) -> Option<f64> {
        (self.count >= LEAST_FOR_WIDTH).then(|| self.variance().sqrt())
    }

    /// Whether all values are the same, but for rounding.
    pub fn is_constant(self) -> bool {
        self.variance() <= 1e-9 * self.means()[1]
    }

    /// About how many of the values make the width: (Σd²)² / Σd⁴ of their distances d from the mean. That is a third of
    /// them for Gaussian noise, and 1 if a single pulse stands far out.
    pub fn contributors(self) -> f64 {
        let [mean, second, third, fourth] = self.means();
        let central = fourth - 4.0 * mean * third + 6.0 * mean.powi(2) * second - 3.0 * mean.powi(4);
        self.count as f64 * self.variance().powi(2) / central
    }
}

impl Merge for Spread {
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.sums.iter_mut().zip(other.sums).for_each(|(own, other)| *own += other);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl Iterator<Item = f64>) -> Spread {
        let mut spread = Spread::default();
        values.for_each(|value| spread.add(value));
        spread
    }

    #[test]
    fn one_pulse_makes_a_width_alone() {
        let noise = || (0..100).map(|event| 200.0 + f64::from(event % 2));
        assert_eq!(of(noise()).width(), Some(0.5));
        assert_eq!(of(noise()).contributors().round(), 100.0);
        assert_eq!(of(noise().chain([900.0])).contributors().round(), 1.0);
        assert!(!of(noise()).is_constant() && of((0..300).map(|_| -1.73)).is_constant());
    }
}

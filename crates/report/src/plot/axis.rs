//! An axis: its range, its scale and its ticks.

use std::ops::{Range, RangeInclusive};

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

/// A number to four digits, without needless zeros.
pub fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".into(),
        1e-3..1e5 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

#[derive(Clone, Default)]
pub struct Axis {
    /// The quantity and its unit.
    pub label: String,
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) log: bool,
    /// What stands at 0, 1, 2 and so on, instead of those numbers.
    names: Vec<String>,
}

impl Axis {
    pub fn linear(label: &str) -> Self {
        Self { label: label.into(), high: 1.0, ..Self::default() }
    }

    pub fn log(label: &str) -> Self {
        Self { log: true, low: 1.0, high: 10.0, ..Self::linear(label) }
    }

    /// An axis of whole numbers, each in the middle of its square.
    pub(super) fn squares(label: &str, range: &RangeInclusive<i32>) -> Self {
        Self {
            low: f64::from(*range.start()) - 0.5,
            high: f64::from(*range.end()) + 0.5,
            ..Self::linear(label)
        }
    }

    pub(super) fn named(label: &str, names: Vec<String>, places: usize) -> Self {
        let squares = Self::squares(label, &(0..=places as i32 - 1));
        Self { names, ..squares }
    }

    fn forth(&self, value: f64) -> f64 {
        if self.log { value.log10() } else { value }
    }

    fn back(&self, place: f64) -> f64 {
        if self.log { 10f64.powf(place) } else { place }
    }

    /// Makes it reach over `values`, and a `margin` of their span further, except below 0.
    pub(super) fn fit(&mut self, values: impl Iterator<Item = f64>, margin: f64) {
        let places = values.map(|value| self.forth(value)).filter(|place| place.is_finite());
        let (low, high) =
            places.fold((f64::MAX, f64::MIN), |(low, high), place| (low.min(place), high.max(place)));
        if low <= high {
            let margin = if low < high { margin * (high - low) } else { 0.5 };
            self.low = self.back(if low == 0.0 && !self.log { low } else { low - margin });
            self.high = self.back(high + margin);
        }
    }

    /// How far along it a value is, from 0 to 1. Those beyond an end are at that end.
    pub(super) fn fraction(&self, value: f64) -> f64 {
        let (low, high) = (self.forth(self.low), self.forth(self.high));
        ((self.forth(value.max(self.low)) - low) / (high - low)).min(1.0)
    }

    /// The value at that fraction of its length.
    pub(super) fn value(&self, fraction: f64) -> f64 {
        self.back(self.forth(self.low) * (1.0 - fraction) + self.forth(self.high) * fraction)
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        first + (self.fraction(*value) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let (most, decades) = (hint.max_num_points(), (self.high / self.low).log10());
        if most == 0 {
            Vec::new()
        } else if !self.names.is_empty() {
            (0..self.names.len()).map(|place| place as f64).collect()
        } else if self.log && decades > 1.0 {
            let factors: &[f64] = if decades < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let powers = self.low.log10().floor() as i32..=self.high.log10() as i32;
            let powers = powers.step_by((decades / most as f64) as usize + 1);
            let ticks = powers.flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powi(power)));
            ticks.filter(|tick| (self.low..=self.high).contains(tick)).collect()
        } else {
            RangedCoordf64::from(self.range()).key_points(most)
        }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let is_zero = !self.log && value.abs() < 1e-9 * (self.high - self.low);
        self.names.get(*value as usize).cloned().unwrap_or_else(|| short(if is_zero { 0.0 } else { *value }))
    }
}

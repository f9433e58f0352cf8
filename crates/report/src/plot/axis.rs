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

/// How values are spread along an axis.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Spacing {
    #[default]
    Linear,
    Log,
    /// Linear within about this distance of 0, and logarithmic beyond it on both sides.
    Asinh(f64),
}

impl Spacing {
    /// The place of a value.
    pub fn forth(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.log10(),
            Self::Asinh(knee) => (value / knee).asinh(),
        }
    }

    /// The value at a place.
    pub fn back(self, place: f64) -> f64 {
        match self {
            Self::Linear => place,
            Self::Log => 10f64.powf(place),
            Self::Asinh(knee) => knee * place.sinh(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Axis {
    /// The quantity and its unit.
    pub label: String,
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) spacing: Spacing,
    /// Whether only whole numbers get ticks.
    is_counting: bool,
    /// What is added to the size of each label. Such an axis leaves out so many numbers on each side of 0.
    left_out: i32,
    /// What stands at 0, 1, 2 and so on, instead of those numbers.
    names: Vec<String>,
}

impl Axis {
    pub fn linear(label: &str) -> Self {
        Self { label: label.into(), high: 1.0, ..Self::default() }
    }

    pub fn counting(label: &str) -> Self {
        Self { is_counting: true, ..Self::linear(label) }
    }

    pub fn log(label: &str) -> Self {
        Self::spaced(label, Spacing::Log)
    }

    pub fn spaced(label: &str, spacing: Spacing) -> Self {
        Self { spacing, low: spacing.back(0.0), high: spacing.back(1.0), ..Self::linear(label) }
    }

    /// A linear one from `-reach` to `reach`.
    pub fn around_zero(label: &str, reach: f64) -> Self {
        Self { low: -reach, high: reach, ..Self::linear(label) }
    }

    /// An axis of whole numbers, each in the middle of its square.
    pub(super) fn squares(label: &str, range: &RangeInclusive<i32>) -> Self {
        Self {
            low: f64::from(*range.start()) - 0.5,
            high: f64::from(*range.end()) + 0.5,
            ..Self::linear(label)
        }
    }

    /// The same, if its squares stand for numbers that are further from 0 by `left_out`.
    pub(super) fn leaving_out(self, left_out: i32) -> Self {
        Self { left_out, ..self }
    }

    pub(super) fn named(label: &str, names: Vec<String>, places: usize) -> Self {
        let squares = Self::squares(label, &(0..=places as i32 - 1));
        Self { names, ..squares }
    }

    fn forth(&self, value: f64) -> f64 {
        self.spacing.forth(value)
    }

    fn back(&self, place: f64) -> f64 {
        self.spacing.back(place)
    }

    /// Makes it reach over `values`, and a `margin` of their span further, except below 0.
    pub(super) fn fit(&mut self, values: impl Iterator<Item = f64>, margin: f64) {
        let places = values.map(|value| self.forth(value)).filter(|place| place.is_finite());
        let (low, high) =
            places.fold((f64::MAX, f64::MIN), |(low, high), place| (low.min(place), high.max(place)));
        if low <= high {
            let margin = if low < high { margin * (high - low) } else { 0.5 };
            self.low =
                self.back(if low == 0.0 && self.spacing == Spacing::Linear { low } else { low - margin });
            self.high = self.back(high + margin);
        }
    }

    /// How far along it a value is, from 0 to 1. Those beyond an end are at that end.
    pub(super) fn fraction(&self, value: f64) -> f64 {
        let (low, high) = (self.forth(self.low), self.forth(self.high));
        ((self.forth(value.max(self.low)) - low) / (high - low)).min(1.0)
    }

    /// 0, the powers of ten, and then three times those, as far as there is room for their labels.
    fn ticks_around_zero(&self) -> Vec<f64> {
        const LEAST_GAP: f64 = 0.075;
        let sizes = [1.0, 3.0]
            .into_iter()
            .flat_map(|factor| (-2..=6).rev().map(move |power| factor * 10f64.powi(power)));
        let candidates = [0.0].into_iter().chain(sizes.flat_map(|size| [-size, size]));
        let mut ticks = Vec::new();
        for tick in candidates.filter(|tick| (self.low..=self.high).contains(tick)) {
            if ticks.iter().all(|&other| (self.fraction(tick) - self.fraction(other)).abs() > LEAST_GAP) {
                ticks.push(tick);
            }
        }
        ticks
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
        } else if self.left_out > 0 {
            let places = (self.low.ceil() as i32..=self.high as i32).filter(|place| place.abs() > 1);
            places.filter(|place| (place.abs() + self.left_out) % 5 == 0).map(f64::from).collect()
        } else if let Spacing::Asinh(knee) = self.spacing
            && self.high.max(-self.low) > 3.0 * knee
        {
            self.ticks_around_zero()
        } else if self.spacing == Spacing::Log && decades > 1.0 {
            let factors: &[f64] = if decades < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let powers = self.low.log10().floor() as i32..=self.high.log10() as i32;
            let powers = powers.step_by((decades / most as f64) as usize + 1);
            let ticks = powers.flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powi(power)));
            ticks.filter(|tick| (self.low..=self.high).contains(tick)).collect()
        } else {
            let mut ticks = RangedCoordf64::from(self.range()).key_points(most);
            ticks.retain(|tick| !self.is_counting || (tick - tick.round()).abs() < 1e-6);
            ticks
        }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let value = &(value + value.signum() * f64::from(self.left_out));
        let is_zero = self.spacing == Spacing::Linear && value.abs() < 1e-9 * (self.high - self.low);
        self.names.get(*value as usize).cloned().unwrap_or_else(|| short(if is_zero { 0.0 } else { *value }))
    }
}

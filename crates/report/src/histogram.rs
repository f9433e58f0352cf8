//! Histograms, and their plots.

use crate::plot::{Axis, Plot, Series, Spacing, Style, short};
use crate::tally::{at, merge_fields};

/// Equal bins along an axis.
#[derive(Clone, Copy)]
pub struct Bins {
    /// The place of the lowest edge.
    first: f64,
    width: f64,
    count: usize,
    spacing: Spacing,
}

impl Bins {
    pub const fn linear(low: f64, high: f64, width: f64) -> Self {
        Self { first: low, width, count: ((high - low) / width) as usize, spacing: Spacing::Linear }
    }

    /// From 10^`low` to 10^`high`.
    pub const fn decades(low: i32, high: i32, per_decade: i32) -> Self {
        let count = ((high - low) * per_decade) as usize;
        Self { first: low as f64, width: 1.0 / per_decade as f64, count, spacing: Spacing::Log }
    }

    /// With 0 in the middle of a bin. They are narrowest within `knee` of it, and reach to 60 000 times that on both sides.
    pub const fn around_zero(knee: f64) -> Self {
        const WIDTH: f64 = 0.15;
        const EACH_SIDE: usize = 78;
        let first = -WIDTH * (EACH_SIDE as f64 + 0.5);
        Self { first, width: WIDTH, count: 2 * EACH_SIDE + 1, spacing: Spacing::Asinh(knee) }
    }

    fn edge(self, bin: usize) -> f64 {
        self.spacing.back(self.first + bin as f64 * self.width)
    }
}

/// The counts in some [`Bins`], after that of the values below them and before that of the values above.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    counts: Vec<u64>,
}

merge_fields!(Histogram: counts);

impl Histogram {
    pub fn add(&mut self, bins: Bins, value: f64) {
        let place = bins.spacing.forth(value);
        // The cast takes whatever is negative or not a number to 0.
        let bin = ((place - bins.first) / bins.width + 1.0) as usize;
        *at(&mut self.counts, bin.min(bins.count + 1)) += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    fn count(&self, place: usize) -> u64 {
        self.counts.get(place).copied().unwrap_or(0)
    }

    /// Its outline, from the first bin that has entries to the last.
    fn outline(&self, bins: Bins) -> Vec<(f64, f64)> {
        let filled = |bin: &usize| self.count(bin + 1) > 0;
        let (Some(first), Some(last)) = ((0..bins.count).find(filled), (0..bins.count).rfind(filled)) else {
            return Vec::new();
        };
        let top = |bin| [bin, bin + 1].map(|edge| (bins.edge(edge), self.count(bin + 1) as f64));
        let tops = (first..=last).flat_map(top);
        [(bins.edge(first), 0.0)].into_iter().chain(tops).chain([(bins.edge(last + 1), 0.0)]).collect()
    }
}

/// Labelled histograms over one another, with a logarithmic count of `entries` and a note of those out of range.
pub fn spectrum(title: String, x: &str, entries: &str, bins: Bins, all: &[(&str, &Histogram)]) -> Plot {
    let series =
        |&(label, histogram): &(&str, &Histogram)| Series::new(label, Style::Line, histogram.outline(bins));
    let x = Axis::spaced(x, bins.spacing);
    let mut plot = Plot::new(title, x, Axis::log(&format!("{entries} per bin")), all.iter().map(series));
    if all.len() == 2 {
        plot.make_room_for_legend();
    }
    let outside = [(0, "below", 0), (bins.count + 1, "above", bins.count)].map(|(place, side, edge)| {
        let count: u64 = all.iter().map(|(_, histogram)| histogram.count(place)).sum();
        (count > 0).then(|| format!("{count} {side} {}", short(bins.edge(edge))))
    });
    plot.note = outside.into_iter().flatten().collect::<Vec<_>>().join(", ");
    plot
}

//! What a plot shows. [`draw`] turns it into SVG.

mod axis;
mod colours;
mod draw;
mod map;

pub use axis::{Axis, Spacing, short};
pub use colours::{Colours, Scale};
use map::Image;
pub use map::{Grid, maps, maps_on};
pub use plotters::chart::SeriesLabelPosition as Corner;

/// The size of most plots, in pixels. Three fit across the page.
const SIZE: (u32, u32) = (430, 280);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Line,
    Dots,
    /// Many small dots.
    Points,
    /// Circles round places on a map.
    Rings,
    /// The same in red, which shows on every colour.
    Warnings,
    Bars,
    /// A thin grey line that marks a place.
    Marker,
}

/// Some points. Without a label, they are not in the legend.
pub struct Series {
    label: String,
    style: Style,
    points: Vec<(f64, f64)>,
}

impl Series {
    pub fn new(label: &str, style: Style, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { label: label.into(), style, points: points.into_iter().collect() }
    }
}

pub struct Plot {
    pub title: String,
    pub note: String,
    pub legend: Corner,
    size: (u32, u32),
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    image: Option<Image>,
}

impl Plot {
    /// A plot whose axes reach just as far as its series do.
    pub fn new(title: String, mut x: Axis, mut y: Axis, series: impl IntoIterator<Item = Series>) -> Self {
        let series: Vec<_> = series.into_iter().collect();
        let points = series.iter().flat_map(|series| &series.points);
        x.fit(points.clone().map(|point| point.0), 0.03);
        let least = if y.spacing == Spacing::Log { [1.0, 10.0] } else { [0.0; 2] };
        y.fit(points.map(|point| point.1).chain(least), 0.08);
        Self { title, note: String::new(), legend: Corner::UpperRight, size: SIZE, x, y, series, image: None }
    }

    /// A wide plot with a bar for each name. The bars of a later series stand in front.
    pub fn bars(title: String, x: &str, y: &str, names: Vec<String>, heights: &[(&str, Vec<f64>)]) -> Self {
        let bars = |(label, heights): &(&str, Vec<f64>)| {
            Series::new(label, Style::Bars, (0..).map(f64::from).zip(heights.iter().copied()))
        };
        let plot = Self::new(title, Axis::linear(x), Axis::linear(y), heights.iter().map(bars));
        // Few bars stay narrow, and a legend gets room beside them.
        let places = names.len().max(12) + if heights.len() > 1 { 3 } else { 0 };
        Self { size: (2 * SIZE.0 + 24, SIZE.1), x: Axis::named(x, names, places), ..plot }
    }

    /// Adds room above the series for two lines of legend.
    pub fn make_room_for_legend(&mut self) {
        self.y.high = self.y.value(1.15);
    }

    #[must_use]
    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.image.is_none() && self.series.iter().all(|series| series.points.is_empty())
    }
}

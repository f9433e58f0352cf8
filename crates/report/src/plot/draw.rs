//! Draws a plot as SVG, with Plotters.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Axis, Plot, Scale, Series, Style};

/// The pixels round a plot's frame.
const LEFT: u32 = 56;
const TOP: u32 = 8;
const BOTTOM: u32 = 38;
const RIGHT: u32 = 16;
/// The pixels to the right of a map for its scale of colours, and the width of the coloured bar among them.
const SCALE: u32 = 74;
const SCALE_BAR: u32 = 10;
/// What a map's width and height are beyond those of its frame.
pub const MAP_MARGINS: (u32, u32) = (LEFT + SCALE, TOP + BOTTOM);
const SCALE_STEPS: u32 = 32;

const FONT: (&str, u32) = ("sans-serif", 14);
const INK: RGBColor = RGBColor(28, 36, 48);
const GRID: RGBColor = RGBColor(232, 235, 239);
const MARKER: RGBColor = RGBColor(110, 118, 130);
const PALETTE: [RGBColor; 10] = [
    RGBColor(63, 144, 218),
    RGBColor(189, 31, 1),
    RGBColor(255, 169, 14),
    RGBColor(148, 164, 162),
    RGBColor(131, 45, 182),
    RGBColor(169, 107, 89),
    RGBColor(231, 99, 0),
    RGBColor(185, 172, 112),
    RGBColor(113, 117, 129),
    RGBColor(146, 218, 221),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

impl Series {
    fn draw<'a, 'b: 'a>(&self, chart: &mut Chart<'a, 'b>, colour: RGBColor) -> Drawn {
        let points = self.points.iter().copied();
        let colour = match self.style {
            Style::Dots => INK,
            Style::Marker => MARKER,
            _ => colour,
        };
        let drawn = match self.style {
            Style::Line => chart.draw_series([PathElement::new(self.points.clone(), colour.stroke_width(2))]),
            Style::Marker => chart.draw_series([PathElement::new(self.points.clone(), colour)]),
            Style::Dots => chart.draw_series(points.map(|point| Circle::new(point, 3, colour.filled()))),
            Style::Points => chart.draw_series(points.map(|point| Circle::new(point, 2, colour.filled()))),
            Style::Rings => chart.draw_series(points.map(|point| Circle::new(point, 6, INK.mix(0.6)))),
            Style::Warnings => {
                chart.draw_series(points.map(|point| Circle::new(point, 8, RED.stroke_width(2))))
            }
            Style::Bars => chart.draw_series(
                points.map(|(x, y)| Rectangle::new([(x - 0.35, y), (x + 0.35, 0.0)], colour.filled())),
            ),
        }?;
        if !self.label.is_empty() {
            let key = move |(x, y)| Rectangle::new([(x, y - 2), (x + 10, y + 2)], colour.filled());
            drawn.label(&self.label).legend(key);
        }
        Ok(())
    }
}

impl Scale {
    fn draw(&self, area: &Area) -> Drawn {
        let mut chart = ChartBuilder::on(area)
            .margin_top(TOP)
            .margin_bottom(BOTTOM)
            .margin_left(6)
            .right_y_label_area_size(SCALE - SCALE_BAR - 6)
            .build_cartesian_2d(Axis::linear(""), self.axis.clone())?;
        let fraction = |step: u32| f64::from(step) / f64::from(SCALE_STEPS);
        chart.draw_series((0..SCALE_STEPS).map(|step| {
            let (red, green, blue) = self.colour(fraction(step).midpoint(fraction(step + 1))).into_tuple();
            let [low, high] = [step, step + 1].map(|step| self.axis.value(fraction(step)));
            Rectangle::new([(0.0, high), (1.0, low)], RGBColor(red, green, blue).filled())
        }))?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh()
            .set_all_tick_mark_size(3)
            .y_labels(7)
            .y_desc(&self.axis.label)
            .label_style(FONT)
            .draw()
    }
}

impl Plot {
    fn draw(&self, area: &Area) -> Drawn {
        let (area, margin) =
            area.split_horizontally(self.size.0 - if self.image.is_some() { SCALE } else { RIGHT });
        let mut chart = ChartBuilder::on(&area)
            .margin_top(TOP)
            .x_label_area_size(BOTTOM)
            .y_label_area_size(LEFT)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(&self.x.label)
            .y_desc(&self.y.label)
            .label_style(FONT)
            .axis_style(INK)
            .set_all_tick_mark_size(3);
        mesh.x_labels(self.size.0 as usize / 50).y_labels(9).max_light_lines(0).bold_line_style(GRID);
        if let Some(image) = &self.image {
            image.scale.draw(&margin)?;
            mesh.disable_mesh();
        }
        mesh.draw()?;
        for (series, colour) in self.series.iter().zip(PALETTE.into_iter().cycle()) {
            series.draw(&mut chart, colour)?;
        }
        if self.series.iter().any(|series| !series.label.is_empty()) {
            let mut legend = chart.configure_series_labels();
            legend.position(self.legend.clone()).margin(4).legend_area_size(16).label_font(FONT);
            legend.background_style(WHITE.mix(0.8)).draw()?;
        }
        Ok(())
    }

    pub fn svg(&self) -> String {
        let mut svg = String::new();
        let drawn = self.draw(&SVGBackend::with_string(&mut svg, self.size).into_drawing_area());
        drawn.expect("drawing into a string cannot fail");
        if let Some(image) = &self.image {
            // Plotters would write a rectangle for each pixel. The image comes first, and so lies under the rest.
            let (width, height) = (self.size.0 - MAP_MARGINS.0, self.size.1 - MAP_MARGINS.1);
            let element = format!(
                "><image x=\"{LEFT}\" y=\"{TOP}\" width=\"{width}\" height=\"{height}\" preserveAspectRatio=\"none\" \
                 href=\"{}\"/>",
                image.url()
            );
            return svg.replacen('>', &element, 1);
        }
        svg
    }
}

//! Maps: a colour for each channel, as an image of one pixel a channel under the plot's axes.

use std::collections::BTreeMap;

use base64::Engine;
use colorous::Color;

use super::draw::MAP_MARGINS;
use super::{Axis, Colours, Corner, Plot, Scale, Series, Style};
use crate::part::{Channel, Part, Sheet};

/// The colours of a scale. The two that follow them in the palette are for no value, and for no channel.
const SHADES: u8 = 254;
const NO_VALUE: u8 = SHADES;
const NO_CHANNEL: u8 = SHADES + 1;
const GREY: Color = Color { r: 228, g: 231, b: 235 };
/// With at most this many crystals in colour, each gets a circle. HCAL's cells are larger, and need one less often.
const FEW_CRYSTALS: usize = 60;
const FEW_CELLS: usize = 10;

/// The pixels of a map, and their scale.
pub(super) struct Image {
    pub scale: Scale,
    size: (u16, u16),
    pixels: Vec<u8>,
}

impl Image {
    /// The image as a `data:` URL.
    pub fn url(&self) -> String {
        let shades = (0..SHADES).map(|shade| self.scale.colour(f64::from(shade) / f64::from(SHADES - 1)));
        let palette: Vec<_> = shades.chain([GREY; 2]).flat_map(Color::into_array).collect();
        let (width, height) = self.size;
        let frame = gif::Frame::from_indexed_pixels(width, height, &self.pixels[..], Some(NO_CHANNEL));
        let bytes = gif::Encoder::new(Vec::new(), width, height, &palette).and_then(|mut encoder| {
            encoder.write_frame(&frame)?;
            encoder.into_inner()
        });
        let bytes = bytes.expect("the frame has the image's size, and goes to memory");
        format!("data:image/gif;base64,{}", base64::prelude::BASE64_STANDARD.encode(bytes))
    }
}

/// The squares of a map, while they are painted. At first all are white.
pub struct Grid {
    x: Axis,
    y: Axis,
    /// The size of a square on the page, in pixels.
    square: (u32, u32),
    image: Image,
}

impl Grid {
    pub fn new(x: Axis, y: Axis, size: (u16, u16), square: (u32, u32), scale: &Scale) -> Self {
        let pixels = vec![NO_CHANNEL; usize::from(size.0) * usize::from(size.1)];
        Self { x, y, square, image: Image { scale: scale.clone(), size, pixels } }
    }

    /// Paints a square, counted from the lower left. Without a value it is grey.
    pub fn paint(&mut self, column: usize, row: usize, value: Option<f64>) {
        let Image { scale, size: (width, height), pixels } = &mut self.image;
        let shade = |value| (scale.axis.fraction(value) * f64::from(SHADES - 1)).round() as u8;
        pixels[(usize::from(*height) - 1 - row) * usize::from(*width) + column] =
            value.map_or(NO_VALUE, shade);
    }

    /// The plot, with a circle at each of `circled`.
    pub fn plot(self, title: String, style: Style, circled: impl IntoIterator<Item = (f64, f64)>) -> Plot {
        let (columns, rows) = self.image.size;
        let is_blank = self.image.pixels.iter().all(|&shade| shade >= NO_VALUE);
        Plot {
            title,
            note: if is_blank { "no entries".into() } else { String::new() },
            legend: Corner::UpperRight,
            size: (
                u32::from(columns) * self.square.0 + MAP_MARGINS.0,
                u32::from(rows) * self.square.1 + MAP_MARGINS.1,
            ),
            x: self.x,
            y: self.y,
            series: vec![Series::new("", style, circled)],
            image: Some(self.image),
        }
    }
}

/// The map of channels that are on one sheet.
fn paint(part: Part, sheet: Sheet, what: &str, scale: &Scale, values: &[(Channel, Option<f64>)]) -> Plot {
    let Sheet { name, x: (x, columns), y: (y, rows), left_out, square } = sheet;
    let size = (columns.clone().count() as u16, rows.clone().count() as u16);
    let mut grid = Grid::new(
        Axis::squares(x, &columns),
        Axis::squares(y, &rows).leaving_out(left_out),
        size,
        square,
        scale,
    );
    let squares = |channel: Channel| channel.squares().map(move |(x, y)| (x, y - y.signum() * left_out));
    for &(channel, value) in values {
        for (x, y) in squares(channel) {
            grid.paint((x - columns.start()) as usize, (y - rows.start()) as usize, value);
        }
    }
    let few = if part.is_ecal() { FEW_CRYSTALS } else { FEW_CELLS };
    let coloured = values.iter().filter(|(_, value)| value.is_some());
    let centre = |channel: Channel| {
        let (x, y) = squares(channel).next()?;
        Some((f64::from(x) + (channel.squares().count() - 1) as f64 / 2.0, f64::from(y)))
    };
    let places: Vec<_> = coloured.filter_map(|&(channel, _)| centre(channel)).take(few + 1).collect();
    grid.plot(
        format!("{name}: {what}"),
        Style::Rings,
        (places.len() <= few).then_some(places).into_iter().flatten(),
    )
}

/// The maps of a part that have any value, on the scale that suits those. `value` is asked about each dense index.
pub fn maps(part: Part, what: &str, colours: Colours, value: impl Fn(usize) -> Option<f64>) -> Vec<Plot> {
    let scale = colours.scale(part.channels().into_iter().filter_map(|(index, _)| value(index)));
    maps_on(part, what, &scale, value)
}

/// The same on a given scale.
pub fn maps_on(part: Part, what: &str, scale: &Scale, value: impl Fn(usize) -> Option<f64>) -> Vec<Plot> {
    let mut sheets = BTreeMap::<_, Vec<_>>::new();
    for (index, channel) in part.channels() {
        // Which cells of HCAL exist depends on the era, so one without a value is not drawn.
        let value = value(index);
        if value.is_some() || part.is_ecal() {
            sheets.entry(channel.sheet()).or_default().push((channel, value));
        }
    }
    if sheets.values().flatten().all(|(_, value)| value.is_none()) {
        return Vec::new();
    }
    sheets.iter().map(|(&sheet, values)| paint(part, part.sheet(sheet), what, scale, values)).collect()
}

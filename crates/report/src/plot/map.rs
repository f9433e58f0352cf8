//! Maps: a colour for each channel, as an image of one pixel a channel under the plot's axes.

use std::collections::BTreeMap;

use base64::Engine;
use colorous::Color;

use super::draw::MAP_MARGINS;
use super::{Axis, Corner, Plot, Series, Style};
use crate::part::{Channel, Part, Sheet};

/// The colours of a scale. The two that follow them in the palette are for no value, and for no channel.
const SHADES: u8 = 254;
const NO_VALUE: u8 = SHADES;
const NO_CHANNEL: u8 = SHADES + 1;
const GREY: Color = Color { r: 228, g: 231, b: 235 };
/// The fraction of the channels that may be beyond each end of a linear scale, so that a few do not hide all the others.
const OUTLIERS: f64 = 0.02;
/// A scale is logarithmic if it would span more than the first factor, and then starts within the second.
const WIDE: f64 = 30.0;
const WIDEST: f64 = 1000.0;
/// With at most this many channels in colour, each gets a circle.
const FEW: usize = 60;

#[derive(Clone, Copy)]
pub enum Colours<'a> {
    /// From dark to bright.
    Rising(&'a str),
    /// From blue for negative values to red for positive ones.
    Signed(&'a str),
}

/// The pixels of a map, and their scale.
pub(super) struct Image {
    pub scale: Axis,
    signed: bool,
    size: (u16, u16),
    pixels: Vec<u8>,
}

impl Colours<'_> {
    fn scale(self, values: impl Iterator<Item = f64>) -> Axis {
        let mut values: Vec<_> = values.filter(|value| value.is_finite()).collect();
        values.sort_unstable_by(f64::total_cmp);
        let quantile = |values: &[f64], fraction: f64| {
            values.get((values.len() as f64 * fraction) as usize).copied().unwrap_or(0.0)
        };
        let (low, high) = (quantile(&values, OUTLIERS), quantile(&values, 1.0 - OUTLIERS));
        let positive = &values[values.partition_point(|&value| value <= 0.0)..];
        let small = quantile(positive, 0.1).max(high / WIDEST);
        let largest = values.last().copied().unwrap_or(0.0);
        let (mut axis, ends) = match self {
            Self::Signed(label) => (Axis::linear(label), [-high.max(-low), high.max(-low)]),
            Self::Rising(label) if largest > WIDE * small => (Axis::log(label), [small, largest]),
            Self::Rising(label) => (Axis::linear(label), [low.min(0.0), high]),
        };
        axis.fit(ends.into_iter(), 0.0);
        if matches!(self, Self::Signed(_)) {
            axis.low = -axis.high;
        }
        axis
    }
}

impl Image {
    pub fn colour(&self, fraction: f64) -> Color {
        // The ends that are left out are too close to black, or to the grey of a channel without a value.
        match self.signed {
            true => colorous::TURBO.eval_continuous(0.1 + 0.8 * fraction),
            false => colorous::VIRIDIS.eval_continuous(0.95 * fraction),
        }
    }

    /// The image as a `data:` URL.
    pub fn url(&self) -> String {
        let shades = (0..SHADES).map(|shade| self.colour(f64::from(shade) / f64::from(SHADES - 1)));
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

/// Channels that are on one sheet. Those without a value are grey.
type Values = [(Channel, Option<f64>)];

fn paint(sheet: Sheet, what: &str, colours: Colours, scale: Axis, values: &Values) -> Plot {
    let Sheet { name, x: (x, columns), y: (y, rows) } = sheet;
    let (width, height) = (columns.clone().count(), rows.clone().count());
    let mut pixels = vec![NO_CHANNEL; width * height];
    for &(channel, value) in values {
        let shade =
            value.map_or(NO_VALUE, |value| (scale.fraction(value) * f64::from(SHADES - 1)).round() as u8);
        for (x, y) in channel.squares() {
            pixels[(rows.end() - y) as usize * width + (x - columns.start()) as usize] = shade;
        }
    }
    let coloured = values.iter().filter(|(_, value)| value.is_some());
    let places: Vec<_> = coloured.filter_map(|(channel, _)| channel.squares().next()).take(FEW + 1).collect();
    let note = if places.is_empty() { "no entries" } else { "" };
    let few = (places.len() <= FEW).then_some(places).into_iter().flatten();
    let signed = matches!(colours, Colours::Signed(_));
    // Crystals are square, and a whole number of pixels wide.
    let (width_px, height_px) = match (width, height) {
        (360, _) => (720, 2 * height as u32),
        (100, 100) => (300, 300),
        _ => (300, 3 * height as u32),
    };
    Plot {
        title: format!("{name}: {what}"),
        note: note.into(),
        legend: Corner::UpperRight,
        size: (width_px + MAP_MARGINS.0, height_px + MAP_MARGINS.1),
        x: Axis::squares(x, &columns),
        y: Axis::squares(y, &rows),
        series: vec![Series::new("", Style::Rings, few.map(|(x, y)| (x.into(), y.into())))],
        image: Some(Image { scale, signed, size: (width as u16, height as u16), pixels }),
    }
}

pub fn map(sheet: Sheet, what: &str, colours: Colours, values: &Values) -> Plot {
    paint(sheet, what, colours, colours.scale(values.iter().filter_map(|(_, value)| *value)), values)
}

/// The maps of a part that have any value, on one scale. `value` is asked about each dense index.
pub fn maps(part: Part, what: &str, colours: Colours, value: impl Fn(usize) -> Option<f64>) -> Vec<Plot> {
    let mut sheets = BTreeMap::<_, Vec<_>>::new();
    for (index, channel) in part.channels() {
        // Which cells of HCAL exist depends on the era, so one without a value is not drawn.
        let value = value(index);
        if value.is_some() || part.is_ecal() {
            sheets.entry(channel.sheet()).or_default().push((channel, value));
        }
    }
    let values = sheets.values().flatten().filter_map(|(_, value)| *value);
    if values.clone().next().is_none() {
        return Vec::new();
    }
    let scale = colours.scale(values);
    let plot =
        |(&sheet, values): (_, &Vec<_>)| paint(part.sheet(sheet), what, colours, scale.clone(), values);
    sheets.iter().map(plot).collect()
}

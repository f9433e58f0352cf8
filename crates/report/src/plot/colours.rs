//! The colours of a map, and the scale that they get from its values.

use colorous::Color;

use super::Axis;

/// The fraction of the channels that may be beyond each end of a linear scale, so that a few do not hide all the others.
const OUTLIERS: f64 = 0.02;
/// A scale is logarithmic if it would span more than the first factor, and then starts within the second.
const WIDE: f64 = 30.0;
const WIDEST: f64 = 1000.0;
/// A scale of noise reaches this many times the median, so that only a noisy channel is bright.
const NOISE_REACH: f64 = 3.0;

#[derive(Clone, Copy)]
pub enum Colours<'a> {
    /// From dark at 0 to bright. Values that scatter around 0 are [`Signed`](Self::Signed) instead.
    Rising(&'a str),
    /// From dark to bright, over just the range of the values.
    Level(&'a str),
    /// From dark at 0 to bright at a few times the usual value.
    Noise(&'a str),
    /// From blue for negative values to red for positive ones.
    Signed(&'a str),
    /// One for each name. A value is the place of its name.
    Named(&'a [&'a str]),
}

#[derive(Clone, Copy)]
enum Palette {
    Rising,
    Signed,
    Steps(usize),
}

/// The colour of each value.
#[derive(Clone)]
pub struct Scale {
    pub(super) axis: Axis,
    palette: Palette,
}

impl Colours<'_> {
    /// The scale for some values.
    pub fn scale(self, values: impl Iterator<Item = f64>) -> Scale {
        let mut values: Vec<_> = values.filter(|value| value.is_finite()).collect();
        values.sort_unstable_by(f64::total_cmp);
        let quantile = |values: &[f64], fraction: f64| {
            values.get((values.len() as f64 * fraction) as usize).copied().unwrap_or(0.0)
        };
        let low = quantile(&values, OUTLIERS);
        let high = quantile(&values, 1.0 - OUTLIERS);
        let positive = &values[values.partition_point(|&value| value <= 0.0)..];
        let small = quantile(positive, 0.1).max(high / WIDEST);
        let largest = values.last().copied().unwrap_or(0.0);
        let is_around_zero = quantile(&values, 0.1) < 0.0 && -low > high / 5.0;

        let rising = |mut axis: Axis, ends: [f64; 2]| {
            axis.fit(ends.into_iter(), 0.0);
            Scale { axis, palette: Palette::Rising }
        };
        let signed = |label| {
            let reach = Some(high.max(-low)).filter(|&reach| reach > 0.0).unwrap_or(0.5);
            Scale { axis: Axis::around_zero(label, reach), palette: Palette::Signed }
        };
        match self {
            Self::Signed(label) => signed(label),
            Self::Rising(label) if is_around_zero => signed(label),
            Self::Rising(label) if largest > WIDE * small => rising(Axis::log(label), [small, largest]),
            // The brightest colour is hard to see on grey.
            Self::Rising(label) if low == high => rising(Axis::linear(label), [0.0, 2.0 * high]),
            Self::Rising(label) => rising(Axis::linear(label), [low.min(0.0), high]),
            Self::Level(label) => rising(Axis::linear(label), [low, high]),
            Self::Noise(label) => {
                rising(Axis::linear(label), [0.0, high.max(NOISE_REACH * quantile(&values, 0.5))])
            }
            Self::Named(names) => Scale {
                axis: Axis::named("", names.iter().map(|&name| name.into()).collect(), names.len()),
                palette: Palette::Steps(names.len()),
            },
        }
    }

    /// The scale for the `unflagged` values, or if there are none for `all`.
    pub fn scale_without_flagged(
        self,
        unflagged: impl Iterator<Item = f64>,
        all: impl Iterator<Item = f64>,
    ) -> Scale {
        let mut unflagged = unflagged.peekable();
        if unflagged.peek().is_some() { self.scale(unflagged) } else { self.scale(all) }
    }
}

impl Scale {
    /// The colour at a fraction of its length.
    pub(super) fn colour(&self, fraction: f64) -> Color {
        // The ends that are left out are too close to black, or to the grey of a channel without a value.
        let turbo = |fraction: f64| colorous::TURBO.eval_continuous(0.1 + 0.8 * fraction);
        match self.palette {
            Palette::Rising => colorous::VIRIDIS.eval_continuous(0.95 * fraction),
            Palette::Signed => turbo(fraction),
            Palette::Steps(count) => {
                let last = (count - 1) as f64;
                turbo((fraction * count as f64).floor().min(last) / last)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flagged_hit_does_not_set_the_scale() {
        let sound = || (1..=100).map(f64::from);
        let with_spike = || sound().chain([1e5]);
        let top = |scale: Scale| scale.axis.high.round();
        let colours = Colours::Rising("GeV");
        assert_eq!(top(colours.scale(with_spike())), 1e5);
        assert_eq!(top(colours.scale_without_flagged(sound(), with_spike())), 99.0);
        assert_eq!(top(colours.scale_without_flagged([].into_iter(), with_spike())), 1e5);
    }

    #[test]
    fn noise_around_zero_gets_a_signed_scale() {
        let scale = Colours::Rising("GeV").scale((-50..=50).map(|step| 0.01 * f64::from(step)).chain([9.0]));
        assert!(
            matches!(scale.palette, Palette::Signed)
                && scale.axis.low == -scale.axis.high
                && scale.axis.high < 0.6
        );
    }
}

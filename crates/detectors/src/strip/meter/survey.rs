//! From a few events to each strip's reference and window.
//!
//! The reference is the median. A spread is the mean of the smaller three quarters of the deviations, so signals in up to a
//! quarter of the events change neither. Among millions of strips some have more. So a spread counts as over 1.5 times the usual
//! only if the lower values show it too. Few events give a rough spread, so a window is at least that of its peers.

use std::sync::Arc;

use hitforge_kernels::strip::APV_STRIPS;
use hitforge_kernels::strip::apv::{Values, each};
use hitforge_kernels::strip::pedestals::{ABSENT, ApvGuide, MAX_COMMON_MODE, MAX_WINDOW};
use rayon::prelude::*;

use super::SURVEYED_EVENTS;

/// An APV needs so many of the surveyed events.
pub(super) const LEAST_SURVEYED: usize = SURVEYED_EVENTS as usize / 2;
/// The spread of Gaussian noise, in standard deviations.
const GAUSSIAN_SPREAD: f32 = 0.514;
/// A window is so many standard deviations, and [`MARGIN`] more.
const REACH: f32 = 5.0;
/// In ADC counts. It is for the error of the reference, and for a noise that is less than the rounding.
const MARGIN: i16 = 3;
/// Every strip in so many gives the common mode here. That is good enough for a window.
const STEP: usize = 7;

const UNKNOWN: ApvGuide = ApvGuide { common_mode_window: -1, references: [0; _], windows: [0; _] };

/// The guide of each APV, given its values in each event.
pub(super) fn guides(events: &[&[Values]]) -> Arc<[ApvGuide]> {
    let mut shared: Arc<[_]> = std::iter::repeat_n(UNKNOWN, events[0].len()).collect();
    let guides = Arc::make_mut(&mut shared);
    guides.par_iter_mut().enumerate().for_each(|(apv, own)| {
        let frames =
            Vec::from_iter(events.iter().map(|event| &event[apv]).filter(|values| values[0] != ABSENT));
        if frames.len() >= LEAST_SURVEYED {
            *own = guide(&frames);
        }
    });

    let is_known = |window: &i16| *window >= 0;
    let usual = median(&mut Vec::from_iter(guides.iter().map(|own| own.common_mode_window).filter(is_known)));
    for window in guides.iter_mut().map(|own| &mut own.common_mode_window).filter(|window| is_known(window)) {
        *window = usual.max(*window).min(MAX_COMMON_MODE);
    }
    shared
}

fn guide(frames: &[&Values]) -> ApvGuide {
    let mut sorted = Vec::from_iter(frames.iter().map(|&&values| values));
    sort_each_strip(&mut sorted);
    let references = sorted[sorted.len() / 2];
    let is_constant = |strip: usize| sorted[0][strip] == sorted[sorted.len() - 1][strip];

    let mut common_modes = Vec::new();
    let mut residuals = Vec::new();
    for values in frames {
        let shifts = each(|strip| values[strip].wrapping_sub(references[strip]));
        let common_mode =
            median(&mut std::array::from_fn::<_, { APV_STRIPS / STEP }, _>(|i| shifts[STEP * i]));
        common_modes.push(common_mode.abs());
        residuals.push(each(|strip| shifts[strip].wrapping_sub(common_mode)));
    }
    let mut deviations = Vec::from_iter(residuals.iter().map(|own| each(|strip| own[strip].wrapping_abs())));
    common_modes.sort_unstable();
    sort_each_strip(&mut deviations);

    let smaller = 3 * frames.len() / 4;
    let window = |sum: i16| (REACH / GAUSSIAN_SPREAD / smaller as f32 * f32::from(sum)) as i16 + MARGIN;
    let sums = sum(deviations[..smaller].iter().copied());
    let usual = median(&mut { sums });
    let is_noisy = noisy_below(&mut residuals);
    let sums =
        each(
            |strip| {
                if is_noisy[strip] { sums[strip] } else { sums[strip].min(usual.saturating_add(usual / 2)) }
            },
        );
    ApvGuide {
        common_mode_window: window(common_modes[..smaller].iter().sum()),
        references,
        // A strip that is stuck does not follow the common mode, and must be seen to be stuck in every event.
        windows: each(|strip| {
            if is_constant(strip) { MAX_WINDOW } else { window(usual.max(sums[strip])).min(MAX_WINDOW) }
        }),
    }
}

/// The strips whose lower half of residuals is twice as wide as usual. Signals are positive, and do not do that.
fn noisy_below(residuals: &mut [Values]) -> [bool; APV_STRIPS] {
    sort_each_strip(residuals);
    let lower = &residuals[..residuals.len() / 2];
    let highest = lower[lower.len() - 1];
    let widths = sum(lower.iter().map(|own| each(|strip| highest[strip].wrapping_sub(own[strip]))));
    let usual = median(&mut { widths });
    widths.map(|width| width / 2 > usual)
}

fn sum(frames: impl Iterator<Item = Values>) -> Values {
    frames.fold([0; _], |sums, more| each(|strip| sums[strip].wrapping_add(more[strip])))
}

/// An insertion sort without branches, which takes all strips at once.
fn sort_each_strip(frames: &mut [Values]) {
    for end in 1..frames.len() {
        let (sorted, [new, ..]) = frames.split_at_mut(end) else { return };
        for earlier in sorted {
            for (earlier, new) in earlier.iter_mut().zip(new.iter_mut()) {
                (*earlier, *new) = ((*earlier).min(*new), (*earlier).max(*new));
            }
        }
    }
}

/// It is 0 for no values.
fn median(values: &mut [i16]) -> i16 {
    if values.is_empty() { 0 } else { *values.select_nth_unstable(values.len() / 2).1 }
}

//! The host's side of the calorimeters' two passes. [`hitforge_kernels::pedestals`] tells how they work.

use std::sync::Arc;

use hitforge_kernels::pedestals::{Pass, SURVEY_WORDS, Window, stir};
use hitforge_kernels::sums::Series;
use hitforge_raw::EventId;
use hitforge_runtime::{Buffer, HostArray, Queue, Upload};
use rayon::prelude::*;

use super::Share;
use crate::Result;

/// A window reaches so many times as far as the median frame does, and [`MARGIN`] further. For frames of 3 to 10 samples
/// that is 5 to 7 standard deviations and the margin. With less, the error of the median would cut into some channels' noise.
const REACH: i32 = 4;
/// In ADC counts. It is for channels whose noise is less than their rounding.
const MARGIN: i32 = 2;

/// The size of a calorimeter's sums.
#[derive(Clone, Copy)]
pub struct Layout {
    pub channels: usize,
    /// Those of a channel in the second pass.
    pub words: usize,
}

impl Layout {
    pub fn start(self, queue: &Queue, pass: usize) -> Result<Buffer<u32>> {
        Ok(match pass {
            0 => queue.filled(self.channels * SURVEY_WORDS, 0xff)?,
            _ => queue.zeroed(self.channels * self.words)?,
        })
    }
}

fn download(shares: Vec<Share<Buffer<u32>>>) -> Result<Vec<HostArray<u32>>> {
    shares.into_iter().map(|Share { sums, queue }| Ok(queue.download(sums)?.wait()?)).collect()
}

/// Each channel's window, or none before the survey has ended.
#[derive(Default)]
pub struct Windows(Arc<[Window]>);

impl Windows {
    pub(crate) fn of_survey(shares: Vec<Share<Buffer<u32>>>, layout: Layout) -> Result<Self> {
        let shares = download(shares)?;
        let of_channel = |channel: usize| {
            let mut words = [u32::MAX; SURVEY_WORDS];
            for share in &shares {
                let own = &share[channel * SURVEY_WORDS..];
                words.iter_mut().zip(own).for_each(|(word, &other)| *word = other.min(*word));
            }
            window(&Vec::from_iter(words.as_chunks().0.iter().filter_map(|&slot| Window::in_slot(slot))))
        };
        Ok(Self((0..layout.channels).into_par_iter().map(of_channel).collect()))
    }

    /// Gives `launch` the pass that adds to a share. The digis have `offsets` that go through the `events` once or more.
    pub(crate) fn add(
        &self,
        share: &mut Share<Buffer<u32>>,
        events: &[EventId],
        offsets: &[u32],
        launch: impl FnOnce(&Queue, Pass) -> Result<()>,
    ) -> Result<()> {
        let Share { sums, queue } = share;
        let hash = |id: &EventId| {
            [id.run, id.lumi, (id.event >> 32) as u32, id.event as u32].into_iter().fold(0, stir)
        };
        let hashes = Vec::from_iter(events.iter().map(hash).cycle().take(offsets.len()));
        let [offsets, hashes]: [Upload<u32>; 2] = [queue.upload(offsets)?, queue.upload(&hashes)?];
        let windows = if self.0.is_empty() { Default::default() } else { queue.resident(&self.0)? };
        launch(
            queue,
            Pass { offsets: offsets.read(), events: hashes.read(), windows, words: sums.counters() },
        )
    }
}

/// The window of a channel that had these frames.
fn window(frames: &[Window]) -> Window {
    if frames.is_empty() {
        return Window::EMPTY;
    }
    // In halves of a count.
    let median = |of: &dyn Fn(i32, i32) -> i32| {
        let mut values =
            Vec::from_iter(frames.iter().map(|frame| of(frame.lowest.into(), frame.highest.into())));
        *values.select_nth_unstable(frames.len() / 2).1
    };
    let centre = median(&|lowest, highest| lowest + highest);
    let reach =
        REACH * median(&|lowest, highest| (2 * highest - centre).max(centre - 2 * lowest)) + 2 * MARGIN;
    Window { lowest: ((centre - reach + 1) / 2).max(0) as u16, highest: ((centre + reach) / 2) as u16 }
}

/// The sums of the second pass, on the host.
pub struct Totals {
    shares: Vec<HostArray<u32>>,
    layout: Layout,
}

impl Totals {
    pub fn new(shares: Vec<Share<Buffer<u32>>>, layout: Layout) -> Result<Self> {
        Ok(Self { shares: download(shares)?, layout })
    }

    /// A channel's sums of one series, which has `N`.
    pub fn get<const N: usize>(&self, channel: usize, series: Series) -> [i128; N] {
        let first = channel * self.layout.words;
        std::array::from_fn(|which| self.shares.iter().map(|own| series.read(&own[first..], which)).sum())
    }
}

/// The unbiased estimate from so many pairs, the sum of their products, and the product of their two sums. One pair gives 0.
pub fn covariance(pairs: i128, products: i128, product_of_sums: i128) -> f64 {
    (pairs * products - product_of_sums) as f64 / (pairs * (pairs - 1)).max(1) as f64
}

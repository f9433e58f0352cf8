//! The sum of a job's pulses, which tells whether they come when the sample of interest (SOI) says.
//!
//! A frame has a pulse if its samples span many of the QIE's bins. Each pulse is scaled so that its lowest sample is 0 and
//! its highest 1. So the sum needs no constants, and a few huge pulses do not decide it. Pile-up and noise come in all
//! samples alike. A few frames of each event are enough, and its number chooses them, so that all channels get their turn.

use super::DigiView;
use super::channel::sample_of_interest;
use super::frame::flags;
use super::qie::Scale;
use crate::fault::Log;
use crate::kernel::{In, Itemwise, kernel};

/// The most frames of a collection that an event adds.
const FRAMES_PER_EVENT: usize = 64;
/// The least span of a pulse's samples, in units of the narrowest bin. That is about 4 GeV in HB with QIE8.
const LEAST_SPAN: f32 = 20.0;
/// What a pulse's highest sample adds. Sums of whole numbers do not depend on their order.
const FULL_HEIGHT: f32 = 64.0;
/// The samples on each side of the SOI that are added.
const REACH: usize = 9;

/// The pulses of one collection of digis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SummedPulse([u64; SummedPulse::COUNTS]);

/// Where pulses peak that are out of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peak {
    /// The samples from the SOI to it.
    pub delay: isize,
    /// Its index in the frame, on average.
    pub sample: isize,
}

impl SummedPulse {
    /// The collections that have one: the first three [`Group`](super::unpack::Group)s.
    pub const PARTS: usize = 3;
    /// The counts of one: a height for each sample around the SOI, and the two that follow.
    pub const COUNTS: usize = Self::SOI_SUM + 1;
    const PULSES: usize = 2 * REACH + 1;
    const SOI_SUM: usize = Self::PULSES + 1;
    /// The share of the full height by which the peak must pass the SOI's. Pulses in time may lie across two samples.
    const MARGIN: f64 = 0.2;
    /// The standard deviations by which it must pass that. The difference of two heights has one of at most 1.
    const SIGNIFICANCE: f64 = 3.0;

    /// Adds what the kernel counted for its collection.
    pub fn add_counts(&mut self, counts: &[u32]) {
        self.0.iter_mut().zip(counts).for_each(|(sum, &count)| *sum += u64::from(count));
    }

    pub fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }

    /// The peak, if it is clearly neither in the SOI nor in the `later` samples after it.
    pub fn misplaced_peak(&self, later: usize) -> Option<Peak> {
        let pulses = self.0[Self::PULSES];
        let heights = &self.0[..Self::PULSES];
        let peak = (0..heights.len()).max_by_key(|&place| heights[place])?;
        let in_time = heights.iter().skip(REACH).take(1 + later).max()?;
        let lead = (heights[peak] - in_time) as f64 / (f64::from(FULL_HEIGHT) * pulses as f64) - Self::MARGIN;
        let is_clear = lead > 0.0 && lead * lead * pulses as f64 > Self::SIGNIFICANCE * Self::SIGNIFICANCE;
        is_clear.then(|| {
            let delay = peak as isize - REACH as isize;
            let soi = (self.0[Self::SOI_SUM] + pulses / 2) / pulses;
            Peak { delay, sample: (soi as isize + delay).max(0) }
        })
    }
}

kernel! {
    /// Adds pulses to the log. An item is one of the frames that a collection of an event may add.
    pub struct SumHcalPulses<'a> {
        pub hbhe: DigiView<'a>,
        pub ho: DigiView<'a>,
        pub hf: DigiView<'a>,
        /// For each of those, 1 if it is to be summed.
        pub is_summed: [u32; SummedPulse::PARTS],
        /// For each of those, the SOI as [`Channel::soi`](super::channel::Channel::soi) has it.
        pub soi: [u32; SummedPulse::PARTS],
        /// The low bits of each event's number.
        pub events: In<'a, u32>,
        pub log: Log<'a>,
    }
}

impl SumHcalPulses<'_> {
    pub const ITEMS_PER_EVENT: usize = SummedPulse::PARTS * FRAMES_PER_EVENT;

    /// Adds digi `i` to the sum of `part`, if it is sound and has a pulse.
    #[inline(always)]
    fn add(&self, part: usize, digis: DigiView, chosen_soi: u8, i: usize) {
        let frame = digis.frame(i);
        let scale = Scale::of(digis.digis[i].format.encoding());
        let level = |sample: usize| scale.bin(frame.sample(sample).adc).centre;
        let mut lowest = f32::MAX;
        let mut highest = f32::MIN;
        for sample in 0..frame.samples() {
            let own = level(sample);
            lowest = if own < lowest { own } else { lowest };
            highest = if own > highest { own } else { highest };
        }
        let span = highest - lowest;
        if span < LEAST_SPAN || digis.flags(i) & (flags::LINK_ERROR | flags::CAPID_ERROR) != 0 {
            return;
        }
        let Some(soi) = sample_of_interest(chosen_soi, frame.soi(), frame.samples()) else { return };
        let counts = &self.log.counts[Log::FIRST_PULSE_COUNT + part * SummedPulse::COUNTS..];
        counts[SummedPulse::PULSES].add(1);
        counts[SummedPulse::SOI_SUM].add(soi as u32);
        for sample in soi.saturating_sub(REACH)..frame.samples().min(soi + REACH + 1) {
            counts[REACH + sample - soi].add(((level(sample) - lowest) / span * FULL_HEIGHT) as u32);
        }
    }
}

impl Itemwise for SumHcalPulses<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let event = item / Self::ITEMS_PER_EVENT;
        let part = item / FRAMES_PER_EVENT % SummedPulse::PARTS;
        let (digis, is_summed, soi) = match part {
            0 => (self.hbhe, self.is_summed[0], self.soi[0]),
            1 => (self.ho, self.is_summed[1], self.soi[1]),
            _ => (self.hf, self.is_summed[2], self.soi[2]),
        };
        let first = digis.offsets[event];
        let count = digis.offsets[event + 1] - first;
        if is_summed == 0 || count == 0 {
            return;
        }
        let stride = count.div_ceil(FRAMES_PER_EVENT as u32);
        let row = (item % FRAMES_PER_EVENT) as u32 * stride + self.events[event] % stride;
        if row < count {
            self.add(part, digis, soi as u8, (first + row) as usize);
        }
    }
}

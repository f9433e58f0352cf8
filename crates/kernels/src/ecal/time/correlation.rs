//! Cross-correlation: the delay at which the crystal's pulse template best matches its samples.
//!
//! The match of samples `y` with the shifted template `p` is `Σ y p / √(Σ y² Σ p²)`, over all samples but the first and
//! the last. A golden-section search finds its maximum twice: with the multifit's pile-up subtracted, which gives the
//! better time, and without, which decides whether the pulse is out of time, since the multifit takes a late pulse
//! for pile-up. Source: CMSSW's `EcalUncalibRecHitTimingCCAlgo.cc` and `EcalUncalibRecHitWorkerMultiFit.cc` with the
//! slew correction of cms-sw/cmssw #45386 (stefanocolafranceschi/cmssw f2bdcf1feb10).
//!
//! A nominal pedestal is too rough to time a pulse by. A crystal that has one takes the mean of the samples before the
//! pulse instead, which CMSSW has no need for.

use core::ops::Range;

use super::template::{START, Samples, Template};
use super::{CLOCK_NS, Time, Timing, code};
use crate::ecal::SAMPLES;
use crate::ecal::multifit::{CROSSINGS, Digis, FitLanes, IN_TIME, TEMPLATE_PEAK, TEMPLATE_SAMPLES};
use crate::ecal::quality::TIME_AT_EDGE;
use crate::kernel::{Kernel, argument, kernel};
use crate::lanes::{Bits, Float, Lanes, Mask};
use crate::unroll;
use crate::worklist::{Group, Worklist};

/// How far the template can be shifted either way.
pub const MAX_SHIFT_NS: f32 = CLOCK_NS;

const GOLDEN: f32 = 0.618_034;
/// No valid [`Search`] takes this many steps.
const MAX_STEPS: usize = 60;
/// A search that ends this near an end of its range is at the edge. Rounding errors can keep it that far from a maximum.
const EDGE_NS: f32 = 0.1;

argument! {
    /// Where and how closely to search. The template is advanced by the time searched for, so a delay is its negative.
    #[derive(Clone, Copy, Debug)]
    pub struct Search {
        /// The range, in ns, within ±[`MAX_SHIFT_NS`].
        pub range: [f32; 2],
        /// The width in ns at which the search stops, with pile-up subtraction and without.
        pub precision: [f32; 2],
        /// What is added to both delays, in ns.
        pub shift: f32,
        /// Bit 0 for the barrel and bit 1 for the endcaps: leave out the sample before a gain switch.
        pub skips_slew: u32,
    }
}

kernel! {
    pub struct CorrelationTime<'a> {
        pub timing: Timing<'a>,
        pub search: Search,
    }
}

impl Kernel for CorrelationTime<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, mut items: Range<usize>) {
        while let Some(group) = Worklist::default().take_group(l, &mut items) {
            for digi in group.ahead(1) {
                self.timing.channels.prefetch_crystal(l, digi);
            }
            let ([corrected, uncorrected], at_edge) = self.delays(l, &group);
            let quality = at_edge.select(l.splat_u32(TIME_AT_EDGE), l.splat_u32(0));
            for (lane, digi) in group.each(group.lanes) {
                let jitter = corrected.lane(lane);
                let uncorrected = uncorrected.lane(lane);
                let time = Time {
                    jitter,
                    uncorrected,
                    code: code::of_uncorrected(jitter, uncorrected),
                    quality: quality.lane(lane) as u16,
                    ..Time::default()
                };
                self.timing.store(digi, time, uncorrected);
            }
        }
    }
}

impl CorrelationTime<'_> {
    /// The delays in clocks, with pile-up subtraction and without, and where the first is at the edge of the range.
    #[inline(always)]
    fn delays<L: Lanes>(&self, l: L, group: &Group<L>) -> ([L::F; 2], L::M) {
        let digis = Digis::load(l, self.timing.channels, group);
        let crystal = &digis.crystal;
        let fits = FitLanes::load(l, |lane| &self.timing.fits[group.digis[lane]]);
        let keeps_slew = !crystal.part.wrapping_add(l.splat_u32(1)).has(self.search.skips_slew);
        let mut used = [keeps_slew; SAMPLES];
        for i in 0..SAMPLES - 1 {
            used[i] |= !super::switches_after(&digis, i);
        }
        let mut samples = digis.samples(crystal.pedestals[0]);
        let mut cleaned = without_pile_up(samples, &crystal.template, &fits.amplitudes);
        let nominal = crystal.nominal_pedestals.has(1);
        if nominal.any() {
            cleaned = levelled(cleaned, nominal);
            samples = levelled(samples, nominal);
        }
        let (template, [cleaned, samples]) = Template::new(&crystal.template, &used, [cleaned, samples]);

        // The two searches take turns, so that each fills the other's waits.
        let range = in_clocks(l, self.search.range);
        let [fine, coarse] = in_clocks(l, self.search.precision);
        let mut with = Bracket::new(range, &template, &cleaned);
        let mut without = Bracket::new(range, &template, &samples);
        for _ in 0..MAX_STEPS {
            if !(with.narrow(fine, &template, &cleaned) | without.narrow(coarse, &template, &samples)) {
                break;
            }
        }
        ([with.delay(self.search.shift), without.delay(self.search.shift)], with.is_at_edge(range))
    }
}

#[inline(always)]
fn in_clocks<L: Lanes>(l: L, ns: [f32; 2]) -> [L::F; 2] {
    [l.splat(ns[0] / CLOCK_NS), l.splat(ns[1] / CLOCK_NS)]
}

/// The samples, less in some `lanes` the mean of those before an in-time pulse starts.
#[inline(always)]
fn levelled<F: Float>(mut samples: [F; SAMPLES], lanes: F::Mask) -> [F; SAMPLES] {
    let mut sum = samples[0];
    for i in 1..START {
        sum += samples[i];
    }
    let level = lanes.select(sum / START as f32, sum.like(0.0));
    for i in 0..SAMPLES {
        samples[i] -= level;
    }
    samples
}

/// Like CMSSW, this scales the pile-up pulses down by the sum of the template up to its peak.
#[inline(always)]
fn without_pile_up<F: Float>(
    mut samples: [F; SAMPLES],
    template: &[F; TEMPLATE_SAMPLES],
    amplitudes: &[F; CROSSINGS],
) -> [F; SAMPLES] {
    let scale = template[0].like(-1.0) / (template[0] + template[1] + template[TEMPLATE_PEAK]);
    unroll!(J in 0..CROSSINGS => if J != IN_TIME {
        let amplitude = amplitudes[J] * scale;
        for i in (J + START).saturating_sub(IN_TIME)..SAMPLES {
            samples[i] = amplitude.mul_add(template[i + IN_TIME - START - J], samples[i]);
        }
    });
    samples
}

/// The state of a golden-section search: its ends, and two times between them with their matches; all in clocks.
struct Bracket<F> {
    ends: [F; 2],
    times: [F; 2],
    matches: [F; 2],
}

impl<F: Float> Bracket<F> {
    /// CMSSW's first two times are not the golden ones. Where the match has several maxima, they decide between them.
    #[inline(always)]
    fn new([start, stop]: [F; 2], template: &Template<F>, samples: &Samples<F>) -> Self {
        let middle = (start + stop) * 0.5;
        let times = [middle - (stop - start) * (1.0 - GOLDEN), middle];
        let matches = [template.matching(samples, times[0]), template.matching(samples, times[1])];
        Self { ends: [start, stop], times, matches }
    }

    /// Takes a step in the lanes that are wider than `precision`, and tells whether some still are.
    #[inline(always)]
    fn narrow(&mut self, precision: F, template: &Template<F>, samples: &Samples<F>) -> bool {
        let [start, stop] = self.ends;
        let [early, late] = self.times;
        let open = (stop - start).gt(precision);
        let rising = self.matches[1].gt(self.matches[0]);
        self.ends = [(open & rising).select(early, start), (open & !rising).select(late, stop)];
        if !(self.ends[1] - self.ends[0]).gt(precision).any() {
            return false;
        }
        let kept = rising.select(late, early);
        let kept_match = rising.select(self.matches[1], self.matches[0]);
        let share = kept.like(1.0 - GOLDEN);
        let tried = rising.select((stop - late).mul_add(share, late), (start - early).mul_add(share, early));
        let tried_match = template.matching(samples, tried);
        self.times = [rising.select(kept, tried), rising.select(tried, kept)];
        self.matches = [rising.select(kept_match, tried_match), rising.select(tried_match, kept_match)];
        true
    }

    #[inline(always)]
    fn is_at_edge(&self, [start, stop]: [F; 2]) -> F::Mask {
        let margin = EDGE_NS / CLOCK_NS;
        self.ends[0].le(start + margin) | self.ends[1].ge(stop - margin)
    }

    #[inline(always)]
    fn delay(&self, shift: f32) -> F {
        (self.ends[0] + self.ends[1]) * -0.5 + shift / CLOCK_NS
    }
}

//! Cross-correlation: the delay at which the crystal's pulse template best matches its samples.
//!
//! The match of samples `y` with the shifted template `p` is `Σ y p / √(Σ y² Σ p²)`, over all samples but the first and
//! the last. A golden-section search finds its maximum twice: with the multifit's pile-up subtracted, which gives the
//! better time, and without, which decides whether the pulse is out of time, since the multifit takes a late pulse
//! for pile-up. Source: CMSSW's `EcalUncalibRecHitTimingCCAlgo`.

use core::ops::Range;

use super::{CLOCK_NS, Time, Timing, code};
use crate::ecal::multifit::{
    CROSSINGS, Group, IN_TIME, PEAK_SAMPLE, TEMPLATE_PEAK, TEMPLATE_SAMPLES, has_gain, signal,
};
use crate::ecal::{Gain, SAMPLES};
use crate::kernel::Kernel;
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::unroll;

/// How far the template can be shifted either way.
pub const MAX_SHIFT_NS: f32 = CLOCK_NS;

/// The sample in which the template of an in-time pulse starts.
const START: usize = PEAK_SAMPLE - TEMPLATE_PEAK;
const GOLDEN: f32 = 0.618_034;
/// No valid [`Search`] takes this many steps.
const MAX_STEPS: usize = 60;

/// Where and how closely to search. The template is advanced by the time searched for, so a delay is its negative.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Search {
    /// The range, in ns, within ±[`MAX_SHIFT_NS`].
    pub range: [f32; 2],
    /// The width in ns at which the search stops, with pile-up subtraction and without.
    pub precision: [f32; 2],
    /// What is added to both delays, in ns.
    pub shift: f32,
    /// Bit 0 for the barrel and bit 1 for the endcaps: leave out the sample before a gain switch.
    pub skips_slew: u32,
    /// 1 to take the gain-12 pedestal from the fit, where it has one.
    pub fitted_pedestal: u32,
}

/// Times each digi by cross-correlation.
#[repr(C)]
pub struct CorrelationTime<'a> {
    /// The digis, and where their times go.
    pub timing: Timing<'a>,
    /// The settings.
    pub search: Search,
}

impl Kernel for CorrelationTime<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for first in items.clone().step_by(L::WIDTH) {
            let digis = core::array::from_fn(|lane| (first + lane).min(items.end - 1));
            let [corrected, uncorrected] = self.delays(l, &digis);
            for lane in 0..L::WIDTH.min(items.end - first) {
                let (jitter, uncorrected) = (corrected.lane(lane), uncorrected.lane(lane));
                let time = Time {
                    jitter,
                    uncorrected,
                    code: code::of_uncorrected(jitter, uncorrected),
                    ..Time::default()
                };
                self.timing.store(first + lane, time, uncorrected);
            }
        }
    }
}

impl CorrelationTime<'_> {
    /// The delays in clocks, with pile-up subtraction and without.
    #[inline(always)]
    fn delays<L: Lanes>(&self, l: L, digis: &[usize; MAX_WIDTH]) -> [L::F; 2] {
        let group = Group::load(l, self.timing.channels, digis);
        let [amplitudes @ .., _, _, _, fitted_pedestal, _, _]: [L::F; 16] = l.transpose_records(
            #[inline(always)]
            |lane| &self.timing.fits[digis[lane]],
        );
        let mut pedestals = group.pedestals;
        if self.search.fitted_pedestal != 0 {
            let at_gain12 = has_gain(group.words[PEAK_SAMPLE], Gain::X12);
            pedestals[0] = at_gain12.select(fitted_pedestal, pedestals[0]);
        }
        let keeps_slew =
            (group.part.wrapping_add(l.splat_u32(1)) & self.search.skips_slew).equals(l.splat_u32(0));
        let mut template = Template { values: group.template, used: [l.first(L::WIDTH); SAMPLES] };
        let mut samples = [l.splat(0.0); SAMPLES];
        unroll!(I in 0..SAMPLES - 1 => {
            template.used[I] = keeps_slew | !super::switches_after(&group, I);
            samples[I] = signal(group.words[I], pedestals, group.gains);
        });
        let cleaned = without_pile_up(samples, &group.template, &amplitudes);

        // The two searches take turns, so that each fills the other's waits.
        let [fine, coarse] = self.search.precision;
        let mut with = Bracket::new(l, self.search.range, &template, &cleaned);
        let mut without = Bracket::new(l, self.search.range, &template, &samples);
        for _ in 0..MAX_STEPS {
            if !(with.narrow(fine, &template, &cleaned) | without.narrow(coarse, &template, &samples)) {
                break;
            }
        }
        [with.delay(self.search.shift), without.delay(self.search.shift)]
    }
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

struct Template<F: Float> {
    values: [F; TEMPLATE_SAMPLES],
    /// The samples that count.
    used: [F::Mask; SAMPLES],
}

impl<F: Float> Template<F> {
    /// A number that rises with the match between `samples` and the template, advanced by `time` in ns.
    ///
    /// Between two of its values the template is the mean of the two parabolas through them and one more neighbour.
    #[inline(always)]
    fn matching(&self, samples: &[F; SAMPLES], time: F) -> F {
        let zero = time.like(0.0);
        let clocks = time * (1.0 / CLOCK_NS);
        let delayed = clocks.lt(zero);
        let x = delayed.select(clocks + 1.0, clocks);
        let outer = x * x.mul_add(x.like(0.25), x.like(-0.25));
        let (before, after) = (x.like(1.0) - x - outer, x - outer);
        let taps = [
            delayed.select(outer, zero),
            delayed.select(before, outer),
            delayed.select(after, before),
            delayed.select(outer, after),
            delayed.select(zero, outer),
        ];
        let (mut product, mut power) = ([zero; 2], [zero; 2]);
        unroll!(I in 0..SAMPLES - 1 => if I > 0 {
            let last = (I + 2).saturating_sub(START);
            let mut value = taps[4] * self.values[last];
            for back in 1..last.min(4) + 1 {
                value = taps[4 - back].mul_add(self.values[last - back], value);
            }
            let value = self.used[I].select(value.at_least(zero), zero);
            product[I % 2] = value.mul_add(samples[I], product[I % 2]);
            power[I % 2] = value.mul_add(value, power[I % 2]);
        });
        let product = product[0] + product[1];
        product * product.abs() / (power[0] + power[1])
    }
}

/// The state of a golden-section search: its ends, and two times between them with their matches.
struct Bracket<F> {
    ends: [F; 2],
    times: [F; 2],
    matches: [F; 2],
}

impl<F: Float> Bracket<F> {
    /// CMSSW's first two times are not the golden ones. Where the match has several maxima, they decide between them.
    #[inline(always)]
    fn new<L: Lanes<F = F>>(
        l: L,
        [start, stop]: [f32; 2],
        template: &Template<F>,
        samples: &[F; SAMPLES],
    ) -> Self {
        let middle = (start + stop) / 2.0;
        let times = [l.splat(middle - (1.0 - GOLDEN) * (stop - start)), l.splat(middle)];
        let matches = [template.matching(samples, times[0]), template.matching(samples, times[1])];
        Self { ends: [l.splat(start), l.splat(stop)], times, matches }
    }

    /// Takes a step in the lanes that are wider than `precision`, and tells whether some still are.
    #[inline(always)]
    fn narrow(&mut self, precision: f32, template: &Template<F>, samples: &[F; SAMPLES]) -> bool {
        let ([start, stop], [early, late]) = (self.ends, self.times);
        let precision = start.like(precision);
        let (open, rising) = ((stop - start).gt(precision), self.matches[1].gt(self.matches[0]));
        self.ends = [(open & rising).select(early, start), (open & !rising).select(late, stop)];
        if !(self.ends[1] - self.ends[0]).gt(precision).any() {
            return false;
        }
        let (kept, kept_match) =
            (rising.select(late, early), rising.select(self.matches[1], self.matches[0]));
        let tried = (rising.select(stop, start) - kept).mul_add(kept.like(1.0 - GOLDEN), kept);
        let tried_match = template.matching(samples, tried);
        self.times = [rising.select(kept, tried), rising.select(tried, kept)];
        self.matches = [rising.select(kept_match, tried_match), rising.select(tried_match, kept_match)];
        true
    }

    #[inline(always)]
    fn delay(&self, shift: f32) -> F {
        ((self.ends[0] + self.ends[1]) * -0.5 + shift) * (1.0 / CLOCK_NS)
    }
}

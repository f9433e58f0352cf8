//! Tabulates the containment correction, at the same charges as CMSSW's `HcalPulseContainmentCorrection`.
//!
//! Sources: `CalibCalorimetry/HcalAlgos/interface/genlkupmap.h` (cms-sw/cmssw 55ed5498ff47), and in `../src`
//! `HcalPulseContainmentCorrection.cc` (77d14290dabc) and `HcalPulseContainmentAlgo.cc` (209c05db1443).

use hitforge_kernels::hcal::SAMPLE_NS;
use hitforge_kernels::hcal::pulse::Shape;
use hitforge_kernels::hcal::slew::Slew;

/// The change of the factor from one point to the next. Taking the nearest point is then off by half of it.
const SPACING: f64 = 0.004;
/// The summed charge at which the table ends, in fC.
const LARGEST_FC: f64 = 200_000.0;
/// CMSSW counts a shape's time from the middle of its first bin.
const HALF_A_BIN_NS: f64 = 0.5;

/// Which samples are added, relative to the pulse.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gate {
    pub samples: u8,
    /// The phase of `hcal.reco_params`, in ns.
    pub phase_ns: f32,
    /// If so, the phase is the time from the pulse's beginning to that of the first sample. If not, it is how much
    /// later the pulse is than one that fills two samples alike.
    pub phase_as_in_simulation: bool,
}

impl Gate {
    /// Pairs of a summed charge in fC and its factor, unless some pulses miss the samples altogether.
    pub fn containment(self, shape: &Shape) -> Option<Vec<(f64, f64)>> {
        let share = |from: f64, samples: u8| {
            shape.between(
                from + HALF_A_BIN_NS,
                from + HALF_A_BIN_NS + f64::from(SAMPLE_NS) * f64::from(samples),
            )
        };
        let opening = if self.phase_as_in_simulation {
            f64::from(self.phase_ns)
        } else {
            let mut delays = (0..SAMPLE_NS as u8).map(f64::from);
            let balanced = delays.find(|&delay| share(f64::from(SAMPLE_NS) - delay, 1) > share(-delay, 1));
            balanced.unwrap_or(0.0) - f64::from(self.phase_ns)
        };
        let point = |true_fc: f64| {
            let share = share(opening - f64::from(Slew::MEDIUM.delay(true_fc as f32)), self.samples);
            (true_fc * share, 1.0 / share)
        };

        let (first, last) = (point(1.0), point(LARGEST_FC));
        let direction = if last.1 >= first.1 { 1.0 } else { -1.0 };
        let is_far = |from: (f64, f64), to: (f64, f64)| direction * (to.1 - from.1) / to.1 > SPACING;
        let (mut points, mut previous) = (vec![first], first);
        // The factor changes only as long as the slew does.
        for true_fc in (2u16..).take_while(|&true_fc| Slew::MEDIUM.delay(f32::from(true_fc - 1)) > 0.0) {
            let (next, kept) = (point(true_fc.into()), points[points.len() - 1]);
            if is_far(kept, next) {
                points.extend(Some(previous).filter(|previous| previous.1 != kept.1));
                points.extend(Some(next).filter(|&next| is_far(previous, next)));
            }
            previous = next;
        }
        let below_end = (LARGEST_FC * last.1).floor();
        points.extend(Some(point(below_end)).filter(|end| end.1 != points[points.len() - 1].1));
        points.push(point(below_end + 1.0));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points.iter().all(|&(_, factor)| (factor as f32).is_finite()).then_some(points)
    }
}

/// The points as kernels look them up: each with the charge up to which it is the nearest.
pub(super) fn by_reach(points: &[(f64, f64)]) -> impl Iterator<Item = [f32; 2]> {
    let reach = |i: usize| points.get(i + 1).map_or(f32::MAX, |next| (0.5 * (points[i].0 + next.0)) as f32);
    (0..points.len()).map(move |i| [reach(i), points[i].1 as f32])
}

//! From amplitudes to energies, and from delays to times.
//!
//! ```text
//! energy = amplitude × ADC-to-GeV × intercalibration × laser correction
//! time   = jitter × 25 ns + time calibration + time offset
//! ```
//!
//! Source: CMSSW's `EcalRecHitWorkerSimple.cc` (cms-sw/cmssw b9fae22919eb) and `EcalRecHitSimpleAlgo.h` (bfonta/cmssw
//! cbebb0474ac9).

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::laser::{self, LaserTimes, Place, PlaceLanes};
use super::{EcalHits, Hit, Places, extra};
use crate::collection::Write;
use crate::ecal::BARREL_CRYSTALS;
use crate::ecal::fault::EcalKind;
use crate::ecal::flags::{rechit, uncalibrated};
use crate::ecal::multifit::{Fit, FitLanes, IN_TIME, LOOK_AHEAD};
use crate::ecal::quality::{LASER_FALLBACK, VALUE_REPLACED};
use crate::ecal::time::{CLOCK_NS, Time, TimeLanes, code};
use crate::fault::Log;
use crate::kernel::{In, Kernel, group_of, kernel};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask, record};

/// The number of channel status codes, which are the low bits of a status word.
pub const STATUS_CODES: usize = 32;

#[inline(always)]
pub fn status_code(status: u16) -> usize {
    usize::from(status) % STATUS_CODES
}

record! {
    #[in_lanes(CalibrationLanes)]
    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub struct Calibration {
        /// ADC-to-GeV times the intercalibration, or NaN for a crystal that some record lacks.
        pub gev_per_count: f32,
        /// The time calibration plus the offset, in ns.
        pub time_shift: f32,
        /// The laser response that needs no correction.
        pub reference: f32,
        /// The power of the laser response that the scintillation light follows.
        pub alpha: f32,
        /// The laser response at three times.
        pub response: [f32; 3],
        pub id: u32,
        /// The linear correction at three times.
        pub drift: [f32; 3],
        /// Which [`LaserTimes`] it has.
        pub region: u16,
        pub status: u16,
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Rules {
    /// The flag of each channel status code.
    pub status_flags: [u32; STATUS_CODES],
    /// The least and the largest laser correction of a good hit, in the barrel and in the endcaps.
    pub laser_limits: [[f32; 2]; 2],
    /// 1 if the times' codes are errors.
    pub has_time_errors: u32,
}

impl Rules {
    #[inline(always)]
    pub(super) fn status_flags(&self, crystal: &Calibration) -> u32 {
        self.status_flags[status_code(crystal.status)]
    }
}

kernel! {
    /// Writes the hit of each digi that has one. An item is a digi.
    pub struct BuildHits<'a> {
        /// Each digi's dense index.
        pub crystals: In<'a, u32>,
        /// Where each group of digis starts.
        pub offsets: In<'a, u32>,
        /// One for each digi.
        pub fits: In<'a, Fit>,
        /// One for each digi.
        pub times: In<'a, Time>,
        /// By dense index.
        pub calibrations: In<'a, Calibration>,
        /// By region; empty for no laser correction.
        pub laser_times: In<'a, LaserTimes>,
        /// Each event's timestamp.
        pub event_times: In<'a, u64>,
        /// One element.
        pub rules: In<'a, Rules>,
        pub places: Places<'a>,
        pub hits: EcalHits<Write<'a>>,
        pub log: Log<'a>,
    }
}

impl Kernel for BuildHits<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, mut digis: Range<usize>) {
        while !digis.is_empty() {
            let group = group_of(&self.offsets, digis.start);
            let end = digis.end.min(self.offsets[group + 1] as usize);
            let event = group % self.event_times.len().max(1);
            for first in (digis.start..end).step_by(L::WIDTH) {
                for next in first + LOOK_AHEAD..digis.end.min(first + LOOK_AHEAD + L::WIDTH) {
                    l.prefetch_all(&self.calibrations[self.crystals[next] as usize]);
                }
                self.build(l, event, first..end.min(first + L::WIDTH));
            }
            digis.start = end.max(digis.start + 1);
        }
    }
}

impl BuildHits<'_> {
    /// The laser correction of each lane, and where there is none that can be used.
    #[inline(always)]
    fn laser<L: Lanes>(
        &self,
        l: L,
        event: usize,
        crystals: &[&Calibration; MAX_WIDTH],
        constants: &CalibrationLanes<L::F>,
    ) -> (L::F, u32) {
        if self.laser_times.is_empty() {
            return (l.splat(1.0), 0);
        }
        let mut places = [[Place::default(); 2]; MAX_WIDTH];
        for lane in 0..L::WIDTH {
            places[lane] =
                self.laser_times[usize::from(crystals[lane].region)].places(self.event_times[event]);
        }
        let response = PlaceLanes::load(l, |lane| &places[lane][0]).interpolate(constants.response);
        let drift = PlaceLanes::load(l, |lane| &places[lane][1]).interpolate(constants.drift);
        let (factor, usable) = laser::correction(response, drift, constants.reference, constants.alpha);
        (factor, !usable.bits())
    }

    /// Builds the hits of at most a register of digis, which are of one event and one part of the calorimeter.
    #[inline(always)]
    fn build<L: Lanes>(&mut self, l: L, event: usize, digis: Range<usize>) {
        let (calibrations, rules) = (self.calibrations.slice(), &self.rules.slice()[0]);
        let (indices, fits, times) = (
            &self.crystals.slice()[digis.clone()],
            &self.fits.slice()[digis.clone()],
            &self.times.slice()[digis],
        );
        let own = |lane: usize| lane.min(indices.len() - 1);
        let mut crystals = [&calibrations[indices[0] as usize]; MAX_WIDTH];
        for lane in 1..L::WIDTH {
            crystals[lane] = &calibrations[indices[own(lane)] as usize];
        }
        let constants = CalibrationLanes::load(l, |lane| crystals[lane]);
        let FitLanes { amplitudes, chi2, error, .. } = FitLanes::load(l, |lane| &fits[own(lane)]);
        let TimeLanes { jitter, code: time_code, .. } = TimeLanes::load(l, |lane| &times[own(lane)]);

        let (correction, fallbacks) = self.laser(l, event, &crystals, &constants);
        let [least, largest] = rules.laser_limits[usize::from(indices[0] as usize >= BARREL_CRYSTALS)];
        let poorly_calibrated = (correction.lt(l.splat(least)) | correction.gt(l.splat(largest))).bits();
        let scale = constants.gev_per_count * correction;
        let time = jitter.mul_add(l.splat(CLOCK_NS), constants.time_shift);
        let mut values = [amplitudes[IN_TIME] * scale, error * scale, time, chi2];
        let mut replaced = values[1].gt(l.splat(extra::MAX_ERROR));
        for value in &mut values {
            replaced |= !value.is_finite();
            *value = value.is_finite().select(*value, l.splat(0.0));
        }
        let [energy, energy_error, time, chi2] = values;
        let extra = extra::pack(chi2, energy_error, time_code);

        for lane in 0..indices.len().min(L::WIDTH) {
            let crystal = crystals[lane];
            let Some(place) = self.places.measured(event, indices[lane]) else {
                let kind = if crystal.gev_per_count.is_nan() {
                    EcalKind::NoConditions
                } else {
                    EcalKind::ExcludedStatus
                };
                self.log.count(kind, 1);
                continue;
            };
            let when = |lanes: u32, bit: u32| (lanes >> lane & 1) * bit;
            self.log.count(EcalKind::LaserFallback, when(fallbacks, 1));
            let hit = Hit {
                energy: energy.lane(lane),
                energy_error: energy_error.lane(lane),
                time: time.lane(lane),
                time_error: if rules.has_time_errors == 0 {
                    code::error_ns(code::NO_ERROR)
                } else {
                    times[lane].error_ns()
                },
                chi2: chi2.lane(lane),
                flags: flags(fits[lane].flags | u32::from(times[lane].flags))
                    | when(poorly_calibrated, rechit::POOR_CALIB),
                status_flags: rules.status_flags(crystal),
                quality: fits[lane].quality
                    | u32::from(times[lane].quality)
                    | when(fallbacks, LASER_FALLBACK)
                    | when(replaced.bits(), VALUE_REPLACED),
                extra: extra.lane(lane),
            };
            self.hits.crystal.det_id[place] = crystal.id;
            self.hits.set(place, hit);
        }
    }
}

#[inline(always)]
fn flags(from: u32) -> u32 {
    const GAINS: u32 = uncalibrated::GAIN_6 | uncalibrated::GAIN_1;
    const MAP: [(u32, u32); 6] = [
        (uncalibrated::POOR_RECO, rechit::POOR_RECO),
        (uncalibrated::SATURATED, rechit::SATURATED),
        (uncalibrated::OUT_OF_TIME, rechit::OUT_OF_TIME),
        (uncalibrated::LEADING_EDGE_RECOVERED, rechit::LEADING_EDGE_RECOVERED),
        (uncalibrated::GAIN_6, rechit::GAIN_6),
        (uncalibrated::GAIN_1, rechit::GAIN_1),
    ];
    if from == 0 {
        return rechit::GOOD;
    }
    let good = if from & !GAINS == 0 { rechit::GOOD } else { 0 };
    MAP.into_iter().fold(good, |flags, (old, new)| flags | if from & old != 0 { new } else { 0 })
}

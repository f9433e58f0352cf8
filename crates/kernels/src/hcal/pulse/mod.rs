//! Pulse shapes: how the charge of one energy deposit arrives over time.
//!
//! The conditions name a channel's shape by CMSSW's number for it:
//!
//! | Number | Photodetector | Origin |
//! |---|---|---|
//! | 101 to 105, 123 to 125 | Hybrid photodiode (HPD) | Computed |
//! | 201, 202 | SiPM of HO | Tabulated |
//! | 203, 206 | SiPM of HB and HE, as simulated | Computed |
//! | 205, 207, 208 | SiPM of HB and HE: data of 2017, data since 2018, simulation of Run 3 | Tabulated |
//! | 301 | Photomultiplier of HF | Computed |
//!
//! All are those of `CalibCalorimetry/HcalAlgos/src/HcalPulseShapes.cc` (cms-sw/cmssw 964bf0cdebc1).

mod model;
mod tabulated;

use super::SAMPLE_NS;

/// The length of the longest shape, in ns.
const LENGTH: usize = 256;

/// A pulse without delay begins this many ns before its sample does. That follows from `iniTimeShift` in
/// `RecoLocalCalo/HcalRecAlgos/interface/PulseShapeFitOOTPileupCorrection.h` (cms-sw/cmssw 55ed5498ff47).
const HEAD_START_NS: f64 = 7.0;

/// A pulse of unit charge, in bins of 1 ns.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The charge that has arrived after each whole ns.
    arrived: [f64; LENGTH + 1],
}

impl Shape {
    /// The shape with CMSSW's number `id`, if there is one.
    pub fn new(id: u32) -> Option<Self> {
        let hpd = |drift, preamplifier, middle, slow| {
            Self::of(&model::hpd(drift, preamplifier, [(2.0, 8.0), (0.7, middle), slow]))
        };
        Some(match id {
            101 | 102 => hpd(4, 9, 10.0, (1.0, 29.3)),
            103 => hpd(4, 9, 10.0, (1.0, 25.0)),
            104 | 124 => hpd(9, 9, 12.0, (1.0, 31.7)),
            105 => hpd(4, 9, 19.0, (0.32, 29.3)),
            123 => hpd(4, 7, 10.0, (1.0, 29.3)),
            125 => hpd(4, 7, 10.0, (1.0, 22.3)),
            201 | 202 => Self::of(&tabulated::OUTER),
            203 => Self::of(&model::sipm(model::fibre_2001, 0)),
            205 => Self::of(&tabulated::DATA_2017),
            206 => Self::of(&model::sipm(model::fibre_2017, 2)),
            207 => Self::of(&tabulated::DATA_2018),
            208 => Self::of(&tabulated::SIMULATION_RUN_3),
            301 => Self::of(&model::photomultiplier()),
            _ => return None,
        })
    }

    fn of(bins: &[f64]) -> Self {
        let mut arrived = [0.0; LENGTH + 1];
        for ns in 0..LENGTH {
            arrived[ns + 1] = arrived[ns] + bins.get(ns).unwrap_or(&0.0);
        }
        Self { arrived: arrived.map(|charge| charge / arrived[LENGTH]) }
    }

    /// The share of the charge that arrives between two times, in ns from the beginning of the pulse.
    pub fn between(&self, from_ns: f64, to_ns: f64) -> f64 {
        let arrived = |ns: f64| {
            let ns = ns.clamp(0.0, LENGTH as f64);
            let bin = (ns as usize).min(LENGTH - 1);
            self.arrived[bin] + (ns - bin as f64) * (self.arrived[bin + 1] - self.arrived[bin])
        };
        arrived(to_ns) - arrived(from_ns)
    }

    /// The share of the charge that falls `sample` samples after the pulse's own, when it is `delay_ns` late.
    pub fn in_sample(&self, sample: i32, delay_ns: f64) -> f64 {
        let start = f64::from(sample) * f64::from(SAMPLE_NS) + HEAD_START_NS - delay_ns;
        self.between(start, start + f64::from(SAMPLE_NS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_has_unit_charge_and_most_of_it_in_two_samples() {
        let known = (0..1000).filter_map(|id| Some((id, Shape::new(id)?)));
        let checked = known.inspect(|(id, shape)| {
            let shares: [f64; 13] = core::array::from_fn(|k| shape.in_sample(k as i32 - 1, 5.0));
            assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-12, "{id}");
            assert!(shares[1] + shares[2] > 0.6 && shares.iter().all(|&share| share >= 0.0), "{id}");
        });
        assert_eq!(checked.count(), 16);
    }
}

//! MAHI, of JINST 18 (2023) P11017, with the details of `MahiFit.cc` (cms-sw/cmssw 964bf0cdebc1).
//!
//! ```text
//! χ² = (q − Σ aⱼ pⱼ)ᵀ C⁻¹ (q − Σ aⱼ pⱼ)      aⱼ ≥ 0      C = noise + Σ aⱼ² (eⱼ eⱼᵀ + lⱼ lⱼᵀ) / 2
//! ```

use hitforge_detectors::hcal::MahiConfig;
use hitforge_kernels::hcal::pulse::Shape;

use super::{Matrix, Vector, dot, nnls, solve};

const SAMPLES: usize = 8;

/// What is known of one channel. Charges are in fC.
pub struct Channel {
    /// `q`, above the pedestal.
    pub charges: [f64; SAMPLES],
    /// Of each charge, from the electronics, the ADC's step and photon statistics.
    pub variances: [f64; SAMPLES],
    /// The part of each sample's noise that is the pedestal's width.
    pub widths: [f64; SAMPLES],
    /// Of that part, between neighbouring samples.
    pub correlation: f64,
    /// The sample of interest.
    pub soi: usize,
    /// In GeV per fC.
    pub gain: f64,
    pub shape: Shape,
    pub is_sipm: bool,
}

pub struct Solution {
    /// The charge of the pulse that starts in each sample.
    pub amplitudes: [f64; SAMPLES],
    pub chi2: f64,
    pub converged: bool,
    /// Whether the in-time pulse alone was good enough.
    pub is_prefit: bool,
}

/// `pⱼ`, and its changes `eⱼ` and `lⱼ` when the pulse comes early or late.
struct Pulse {
    template: Vector,
    early: Vector,
    late: Vector,
}

/// The delay in ns of a pulse, at the "medium" setting of `HcalTimeSlew_cff.py` (cms-sw/cmssw ab35e01174c1).
pub fn time_slew(charge: f64) -> f64 {
    (11.977461 - 1.5610227 * charge.max(1.0).ln()).clamp(0.0, 10.0)
}

impl Channel {
    fn noise(&self, i: usize, k: usize) -> f64 {
        // Without a correlation, all samples move together by the r.m.s. of the four capacitors' widths.
        let mean_square = dot(&self.widths[..4], &self.widths[..4]) / 4.0;
        let common = if self.correlation == 0.0 { mean_square } else { 0.0 };
        match i.abs_diff(k) {
            0 => common + self.variances[i],
            1 => common + self.correlation * self.widths[i] * self.widths[k],
            _ => common,
        }
    }

    /// The pulse that starts in sample `j`.
    fn pulse(&self, j: usize, config: &MahiConfig) -> Pulse {
        let slew = if config.time_slew { time_slew(self.charges[j]) } else { 0.0 };
        let delay = f64::from(config.mean_time_ns) + slew;
        let sigma =
            f64::from(if self.is_sipm { config.sipm_time_sigma_ns } else { config.hpd_time_sigma_ns });
        let share = |i: usize, shift: f64| {
            // Each template is a moved copy of the in-time one, which ends with the window.
            let is_within = (j..j + SAMPLES).contains(&(i + self.soi));
            if is_within { self.shape.in_sample(i as i32 - j as i32, delay + shift) } else { 0.0 }
        };
        let change = |shift: f64| (0..SAMPLES).map(|i| share(i, shift) - share(i, 0.0)).collect();
        Pulse {
            template: (0..SAMPLES).map(|i| share(i, 0.0)).collect(),
            early: change(-sigma),
            late: change(sigma),
        }
    }

    /// `C`.
    fn covariance(&self, pulses: &[Pulse], amplitudes: &[f64]) -> Matrix {
        let element = |i: usize, k: usize| {
            let jitter = |(pulse, amplitude): (&Pulse, &f64)| {
                amplitude.powi(2) * (pulse.early[i] * pulse.early[k] + pulse.late[i] * pulse.late[k]) / 2.0
            };
            self.noise(i, k) + pulses.iter().zip(amplitudes).map(jitter).sum::<f64>()
        };
        (0..SAMPLES).map(|i| (0..SAMPLES).map(|k| element(i, k)).collect()).collect()
    }

    /// Fits the pulses that start in the given samples.
    fn minimise(&self, starts: &[usize], config: &MahiConfig) -> Solution {
        let pulses = Vec::from_iter(starts.iter().map(|&j| self.pulse(j, config)));
        let mut amplitudes = vec![0.0; pulses.len()];
        let mut chi2 = f64::INFINITY;
        let mut converged = false;
        for _ in 0..config.max_passes {
            // The normal equations: Pᵀ C⁻¹ P a = Pᵀ C⁻¹ q.
            let covariance = self.covariance(&pulses, &amplitudes);
            let weighted: Matrix = pulses.iter().map(|pulse| solve(&covariance, &pulse.template)).collect();
            let products = |vector: &[f64]| Vector::from_iter(weighted.iter().map(|row| dot(row, vector)));
            let gram = pulses.iter().map(|pulse| products(&pulse.template)).collect();
            amplitudes = nnls(&gram, &products(&self.charges));

            let model = |i: usize| {
                pulses.iter().zip(&amplitudes).map(|(pulse, a)| a * pulse.template[i]).sum::<f64>()
            };
            let residuals = Vector::from_iter((0..SAMPLES).map(|i| self.charges[i] - model(i)));
            let earlier = chi2;
            chi2 = dot(&residuals, &solve(&covariance, &residuals));
            converged = (chi2 - earlier).abs() < config.chi2_step.into();
            if converged {
                break;
            }
        }
        let mut solution = Solution { amplitudes: [0.0; SAMPLES], chi2, converged, is_prefit: false };
        for (&j, amplitude) in starts.iter().zip(amplitudes) {
            solution.amplitudes[j] = amplitude;
        }
        solution
    }

    /// The fit, or nothing if there is too little charge for one.
    pub fn fit(&self, config: &MahiConfig) -> Option<Solution> {
        let in_time_gev = self.charges[self.soi] * self.gain;
        if in_time_gev <= config.fit_threshold_gev.into() || self.charges.iter().sum::<f64>() <= 0.0 {
            return None;
        }
        if config.prefit {
            let prefit = self.minimise(&[self.soi], config);
            if prefit.chi2 <= config.prefit_max_chi2.into() {
                return Some(Solution { is_prefit: true, ..prefit });
            }
        }
        let has_collisions =
            |j: usize| (25 * j.abs_diff(self.soi) as u32).is_multiple_of(config.bunch_spacing_ns);
        let starts = Vec::from_iter((0..SAMPLES).filter(|&j| has_collisions(j) && self.charges[j] > 0.0));
        Some(self.minimise(&starts, config))
    }
}

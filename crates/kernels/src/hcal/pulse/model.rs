//! The pulse shapes that follow from a few parameters, which are those of CMSSW's `HcalPulseShapes`. Times are in
//! ns, and the shapes are not normalised. `libm` gives the same bits on every machine.

use core::array::from_fn;
use core::f64::consts::PI;

use libm::{exp, log, sin};

use super::LENGTH;

const SIPM_LENGTH: usize = 250;

/// `curve` at each whole ns before `end`, and zero from there on.
fn sampled(end: usize, curve: impl Fn(f64) -> f64) -> [f64; LENGTH] {
    from_fn(|ns| if ns < end { curve(ns as f64) } else { 0.0 })
}

fn convolve(a: &[f64; LENGTH], b: &[f64; LENGTH]) -> [f64; LENGTH] {
    from_fn(|ns| (0..=ns).map(|k| a[k] * b[ns - k]).sum())
}

/// Scintillator light with three `decays` of (weight, lifetime), the slowest last; then the diode's current, which
/// doubles during the `drift`; then the response of a preamplifier with the given time constant.
pub(super) fn hpd(drift: usize, preamplifier: usize, decays: [(f64, f64); 3]) -> [f64; LENGTH] {
    let light =
        sampled(6 * decays[2].1 as usize, |t| decays.iter().map(|(w, life)| w * exp(-t / life)).sum());
    let current = sampled(drift, |t| 1.0 + t / drift as f64);
    let response = sampled(4 * preamplifier, |t| t * exp(-t * t / (preamplifier * preamplifier) as f64));
    convolve(&convolve(&light, &current), &response)
}

/// A Gaussian that falls more slowly than it rises, and goes over into an exponential tail.
pub(super) fn photomultiplier() -> [f64; LENGTH] {
    const PEAK: f64 = 4.3;
    const RISE: f64 = 1.355;
    const FALL: f64 = RISE * 2.327;
    const TAIL_SIGMAS: f64 = 0.7956;
    sampled(25, |t| {
        let sigmas = (t - PEAK) / if t < PEAK { RISE } else { FALL };
        let core = sigmas.min(TAIL_SIGMAS);
        exp(core * (0.5 * core - sigmas))
    })
}

/// The `light` from a fibre as a SiPM sees it, `advance` ns earlier. One pixel's pulse is two log-normal curves.
pub(super) fn sipm(light: fn(f64) -> f64, advance: usize) -> [f64; SIPM_LENGTH] {
    let log_normal = |t: f64, sigma: f64, median: f64| {
        let sigmas = log(t / median) / sigma;
        if t > 0.0 { exp(-0.5 * sigmas * sigmas) / (t * sigma) } else { 0.0 }
    };
    let pixel = sampled(SIPM_LENGTH, |t| {
        5.204 * log_normal(t + 0.3976, 0.5387, 4.428) + 1.855 * log_normal(t - 7.025, 0.8132, 12.29)
    });
    let pulse = convolve(&pixel, &sampled(LENGTH, light));
    from_fn(|ns| pulse[ns + advance])
}

/// The light of scintillator and wavelength-shifting fibre, as measured in 2001.
pub(super) fn fibre_2001(t: f64) -> f64 {
    exp(2.528 * log(t) - 0.1518 * t)
}

/// The same as measured in 2017: a fast rise, an exponential decay and a long tail.
pub(super) fn fibre_2017(t: f64) -> f64 {
    let t = t - 7.2;
    if t <= 0.0 {
        return 0.0;
    }
    0.89 * 0.104204 * (1.0 - exp(-t / 0.44064)) * exp(-t / 10.0186) + 0.11 * 0.0809882 * landau(t / 20.0)
}

/// Landau's density for x >= 0: the integral of exp(-t ln t - x t) sin(pi t) / pi, taken over the root of t.
fn landau(x: f64) -> f64 {
    const STEPS: usize = 100;
    const STEP: f64 = 3.5 / STEPS as f64;
    let term = |root: f64| {
        let t = root * root;
        2.0 * root * exp(-t * (log(t) + x)) * sin(PI * t)
    };
    (0..STEPS).map(|step| term((step as f64 + 0.5) * STEP)).sum::<f64>() * STEP / PI
}

#[cfg(test)]
mod tests {
    #[test]
    fn landau_has_cernlibs_value_at_zero() {
        assert!((super::landau(0.0) - 0.178_854_160_9).abs() < 1e-7);
    }
}

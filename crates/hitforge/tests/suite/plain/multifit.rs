//! The multifit of arXiv:2006.14359, with its options and the error of its amplitude.

use hitforge_detectors::ecal::multifit::{Config, Fit};

use super::{Matrix, Vector, dot, nnls, solve};
use crate::support::multifit::Rows;

/// One digi's problem. The unknowns are the ten crossings, and an offset.
struct Problem {
    samples: Vector,
    noise: Matrix,
    columns: Matrix,
    shape_covariance: [[f32; 12]; 12],
}

#[derive(Clone)]
struct State {
    x: Vector,
    chi2: f64,
    width: f64,
    converged: bool,
    close_call: bool,
}

/// The template's sample that crossing number `j` puts into sample `i`.
fn template_sample(i: usize, j: usize) -> Option<usize> {
    (i + 2).checked_sub(j)
}

impl Problem {
    /// Fits the `unknowns`, and leaves the others as they are.
    fn minimise(&self, mut state: State, unknowns: &[usize], passes: usize) -> State {
        let less = |x: &[f64], taken: &dyn Fn(usize) -> bool| -> Vector {
            let model =
                |i: usize| (0..11).filter(|&j| taken(j)).map(|j| x[j] * self.columns[j][i]).sum::<f64>();
            (0..10).map(|i| self.samples[i] - model(i)).collect()
        };
        for _ in 0..passes {
            let shape = |i: usize, k: usize, j: usize| {
                let element = self.shape_covariance[template_sample(i, j)?][template_sample(k, j)?];
                Some(state.x[j] * state.x[j] * f64::from(element))
            };
            let element =
                |i: usize, k: usize| self.noise[i][k] + (0..10).filter_map(|j| shape(i, k, j)).sum::<f64>();
            let covariance: Matrix = (0..10).map(|i| (0..10).map(|k| element(i, k)).collect()).collect();

            let weighted: Matrix = unknowns.iter().map(|&j| solve(&covariance, &self.columns[j])).collect();
            let products =
                |vector: &[f64]| weighted.iter().map(|column| dot(column, vector)).collect::<Vector>();
            let gram = unknowns.iter().map(|&j| products(&self.columns[j])).collect();
            let amplitudes = nnls(&gram, &products(&less(&state.x, &|j| !unknowns.contains(&j))));
            unknowns.iter().zip(amplitudes).for_each(|(&j, amplitude)| state.x[j] = amplitude);

            let norm = |vector: &[f64]| dot(vector, &solve(&covariance, vector));
            let chi2 = norm(&less(&state.x, &|_| true));
            let excess = (chi2 - state.chi2).abs() - 1e-3;
            state.converged = excess < 0.0;
            state.close_call |= excess.abs() < 1e-6 * chi2;
            (state.chi2, state.width) = (chi2, norm(&self.columns[5]).sqrt().recip());
            if state.converged {
                break;
            }
        }
        state
    }

    fn error(&self, best: &mut State, unknowns: &[usize]) -> f64 {
        let others: Vec<_> = unknowns.iter().copied().filter(|&j| j != 5).collect();
        let (mut trial, mut close_call) = (best.clone(), false);
        let mut width_at = |amplitude: f64| {
            trial.x[5] = amplitude;
            trial = self.minimise(trial.clone(), &others, 50);
            close_call |= trial.close_call;
            (amplitude - best.x[5]).abs() / (trial.chi2 - best.chi2).sqrt()
        };
        let above = width_at(best.x[5] + best.width);
        let below = if best.x[5] / above > 0.5 { width_at((best.x[5] - best.width).max(0.0)) } else { above };
        best.close_call |= close_call;
        (above + below) / 2.0
    }
}

pub struct Solution {
    /// It has no flags and no quality.
    pub fit: Fit,
    pub converged: bool,
    /// Whether a change of χ² by a millionth would have ended one of its fits at another pass.
    pub close_call: bool,
}

/// The fit of one row, or nothing if the row is not one to fit.
pub fn fit(rows: &Rows, row: usize, config: &Config) -> Option<Solution> {
    let endcap = rows.endcap[row];
    let part = if endcap { &config.endcap } else { &config.barrel };
    let words = rows.frames[row].words().map(usize::from);
    let gains = words.iter().map(|word| (word >> 12).checked_sub(1)).collect::<Option<Vec<_>>>()?;
    let switched = gains.iter().any(|&gain| gain > 0);
    if switched && part.max_sample_on_gain_switch || rows.noise[row][0] == 0.0 {
        return None;
    }
    let dynamic = part.dynamic_pedestals && !switched;
    let bad_sample =
        part.mitigate_bad_samples && switched && (!part.selective_bad_samples || gains[4] != gains[5]);

    let [six, one] = rows.gain_ratios[row].map(f64::from);
    let factors = [1.0, six, six * one];
    let sample = |i: usize| {
        let pedestal = if dynamic { 0.0 } else { rows.pedestals[row][gains[i]].into() };
        ((words[i] % 4096) as f64 - pedestal) * factors[gains[i]]
    };
    let uncertainty = if dynamic { 0.0 } else { part.pedestal_uncertainty.into() };
    let noise = |i: usize, k: usize| {
        let at_gain = |gain: usize, common: f64| {
            let correlation = f64::from(rows.correlations[usize::from(endcap)][gain][i.abs_diff(k)]);
            (f64::from(rows.noise[row][gain]) * factors[gain]).powi(2) * correlation + common * common
        };
        match (config.simplified_noise_model, gains[i] == gains[k]) {
            (true, _) => at_gain(gains[5], uncertainty),
            (false, true) => at_gain(gains[i], uncertainty * factors[gains[i]]),
            (false, false) => 0.0,
        }
    };
    let column = |i: usize, j: usize| match j {
        10 if dynamic => 1.0,
        10 => -f64::from(i == 4),
        _ => template_sample(i, j).map_or(0.0, |k| rows.templates[row][k].into()),
    };
    let problem = Problem {
        samples: (0..10).map(sample).collect(),
        noise: (0..10).map(|i| (0..10).map(|k| noise(i, k)).collect()).collect(),
        columns: (0..11).map(|j| (0..10).map(|i| column(i, j)).collect()).collect(),
        shape_covariance: rows.covariances[rows.covariance_indices[row] as usize],
    };

    let offset = (dynamic || bad_sample).then_some(10);
    let empty = State { x: vec![0.0; 11], chi2: 0.0, width: 0.0, converged: false, close_call: false };
    let mut start = empty.clone();
    start.x[5] = if offset.is_none() { sample(5) } else { 0.0 };
    let mut best = problem.minimise(start, &Vec::from_iter([5].into_iter().chain(offset)), 1);
    let mut error = 0.0;
    if part.prefit && best.chi2 < part.prefit_max_chi2.into() {
        best.converged = true;
    } else {
        let unknowns: Vec<_> = config.crossings.iter().map(|bx| (bx + 5) as usize).chain(offset).collect();
        best = problem.minimise(empty, &unknowns, 50);
        error = if config.amplitude_error { problem.error(&mut best, &unknowns) } else { 0.0 };
    }
    let fit = Fit {
        amplitudes: std::array::from_fn(|j| best.x[j] as f32),
        offset: best.x[10] as f32,
        chi2: best.chi2 as f32,
        error: error as f32,
        pedestal: if dynamic { best.x[10] as f32 } else { rows.pedestals[row][gains[5]] },
        ..Fit::default()
    };
    Some(Solution { fit, converged: best.converged, close_call: best.close_call })
}

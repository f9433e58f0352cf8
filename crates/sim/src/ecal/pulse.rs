//! From signals to a frame: the pulse, the pile-up, the noise and the choice of gain.

use std::array::from_fn;

use hitforge_conditions::ecal::nominal::NOISE_CORRELATIONS;
use hitforge_kernels::ecal::multifit::{PEAK_SAMPLE, TEMPLATE_PEAK};
use hitforge_kernels::ecal::time::CLOCK_NS;
use hitforge_kernels::ecal::{Frame, Gain, SAMPLES, Sample};

use super::constants::Crystal;
use crate::Random;

/// The sample on which a pulse of the triggered crossing starts.
const FIRST_SAMPLE: i32 = (PEAK_SAMPLE - TEMPLATE_PEAK) as i32;
/// The crossings whose pile-up reaches the frame.
const CROSSINGS: std::ops::RangeInclusive<i32> = -12..=6;
/// In the barrel and the endcaps, the chance of pile-up in a crystal in one crossing, and its scale in ADC counts.
const PILE_UP: [(f32, f32); 2] = [(0.12, 6.0), (0.3, 13.0)];
/// The parameters α and β of the pulse `(1 + t / αβ)^α exp(-t / β)`, with `t` in clocks from its peak.
const ALPHA_BETA: [(f32, f32); 2] = [(1.138, 1.652), (1.89, 1.4)];

/// The `template` of a part, moved by a small delay.
pub(super) fn delayed(part: usize, template: &[f32; 12], delay_ns: f32) -> [f32; 12] {
    let (alpha, beta) = ALPHA_BETA[part];
    from_fn(|k| {
        // The formula does not hold at the very foot of the pulse, where the slope is that to the next sample or less.
        let t = k as f32 - TEMPLATE_PEAK as f32;
        let slope =
            if k == 0 { 4.0 * template[0] } else { template[k] * (alpha / (alpha * beta + t) - 1.0 / beta) };
        template[k] - slope * delay_ns / CLOCK_NS
    })
}

pub(super) struct FrontEnd {
    /// Cholesky's factor of the noise correlation of each part and gain, which turns white noise into it.
    colouring: [[[[f32; SAMPLES]; SAMPLES]; 3]; 2],
}

impl FrontEnd {
    pub fn new() -> Self {
        let factor = |correlation: [f32; SAMPLES]| {
            let mut lower = [[0f32; SAMPLES]; SAMPLES];
            for (i, j) in (0..SAMPLES).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let rest = correlation[i - j] - (0..j).map(|k| lower[i][k] * lower[j][k]).sum::<f32>();
                lower[i][j] = if i == j { rest.sqrt() } else { rest / lower[j][j] };
            }
            lower
        };
        Self { colouring: NOISE_CORRELATIONS.map(|gains| gains.map(factor)) }
    }

    /// The frame of a crystal with an `amplitude` in gain-12 ADC counts at `time_ns`, and `pile_up` times the standard
    /// pile-up from the other crossings.
    pub fn frame(
        &self,
        crystal: &Crystal,
        amplitude: f32,
        time_ns: f32,
        pile_up: f32,
        random: &mut Random,
    ) -> Frame {
        let mut signal = [0.0; SAMPLES];
        add_pulse(&mut signal, &delayed(crystal.part(), &crystal.template, time_ns), 0, amplitude);
        let (chance, scale) = PILE_UP[crystal.part()];
        for crossing in CROSSINGS.filter(|&crossing| crossing != 0) {
            if random.chance(chance * pile_up) {
                let amplitude = random.power_law(scale * crystal.exposure, 3.0).min(1000.0);
                add_pulse(&mut signal, &crystal.template, crossing, amplitude);
            }
        }
        digitise(crystal, signal, self.noise(crystal, 0, random), 0)
    }

    /// The frame of a crystal that has no signal, and is forced into its first, second or third gain.
    pub fn noise_frame(&self, crystal: &Crystal, gain: usize, random: &mut Random) -> Frame {
        digitise(crystal, [0.0; SAMPLES], self.noise(crystal, gain, random), gain)
    }

    /// In standard deviations.
    fn noise(&self, crystal: &Crystal, gain: usize, random: &mut Random) -> [f32; SAMPLES] {
        let white: [f32; SAMPLES] = from_fn(|_| random.normal(0.0, 1.0));
        self.colouring[crystal.part()][gain].map(|row| row.iter().zip(white).map(|(c, w)| c * w).sum())
    }
}

/// Past its template a pulse goes on falling as at its end, which the fit does not know.
fn add_pulse(signal: &mut [f32; SAMPLES], template: &[f32; 12], crossing: i32, amplitude: f32) {
    let (mut tail, decay) = (template[11], template[11] / template[10]);
    for (k, sample) in (FIRST_SAMPLE + crossing..SAMPLES as i32).enumerate() {
        let height = template.get(k).copied().unwrap_or_else(|| {
            tail *= decay;
            tail
        });
        if let Ok(sample) = usize::try_from(sample) {
            signal[sample] += amplitude * height;
        }
    }
}

/// Once a gain has overflowed, the next lower one is kept to the end of the frame.
fn digitise(crystal: &Crystal, signal: [f32; SAMPLES], noise: [f32; SAMPLES], first_gain: usize) -> Frame {
    let ratios = crystal.gains.scales();
    let mut range = first_gain;
    Frame(from_fn(|i| {
        while let Some(pedestal) = crystal.pedestals.get(range) {
            let counts = pedestal.mean + signal[i] / ratios[range] + pedestal.rms * noise[i] + 0.5;
            if counts < f32::from(Sample::MAX_ADC) {
                return Sample::new(counts as u16, [Gain::X12, Gain::X6, Gain::X1][range]);
            }
            range += 1;
        }
        Sample::new(Sample::MAX_ADC, Gain::Saturated)
    }))
}

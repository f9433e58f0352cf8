//! From energy to samples: the pulse, the photodetector's statistics and saturation, the noise, and the QIE.

use std::array::from_fn;

use hitforge_kernels::hcal::Format;
use hitforge_kernels::hcal::frame::{Encoding, Sample};
use hitforge_kernels::hcal::pulse::Shape;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_kernels::hcal::slew::Slew;

use super::constants::Cell;
use crate::Random;

/// The TDC code of a sample in which the pulse does not cross the threshold. HB keeps its low two bits.
const NO_EDGE: u8 = 63;
/// The samples, from the one of interest on, whose charge decides how far a SiPM saturates.
const SATURATION_SAMPLES: usize = 3;

/// The mean charge in fC of each sample of a frame whose sample of interest is `SOI`.
pub(super) struct Charges<const N: usize, const SOI: usize>(pub [f32; N]);

impl<const N: usize, const SOI: usize> Charges<N, SOI> {
    pub const PRESAMPLES: u8 = SOI as u8;

    pub fn new() -> Self {
        Self([0.0; N])
    }

    pub fn format(encoding: Encoding) -> Format {
        Format::new(encoding, N, Self::PRESAMPLES, 0)
    }

    /// Adds a pulse of `charge` fC from the bunch crossing `crossing`, which is `time_ns` late before its time slew.
    pub fn add_pulse(&mut self, shape: &Shape, slew: Slew, crossing: i32, charge: f32, time_ns: f32) {
        let delay = time_ns + slew.delay(charge * shape.in_sample(0, 0.0) as f32);
        for (sample, sum) in (-(SOI as i32) - crossing..).zip(&mut self.0) {
            *sum += charge * shape.in_sample(sample, delay.into()) as f32;
        }
    }

    /// What the cell's chip makes of the charges. `first_capid` is the capacitor of the first sample.
    pub fn digitise(&self, cell: &Cell, scale: Scale, first_capid: u8, random: &mut Random) -> [Sample; N] {
        // Noise that shares a term with the sample before has the correlation `own` x `shared` with it.
        let correlation = cell.sipm.noise_correlation;
        let own = (0.5 + (0.25 - correlation * correlation).sqrt()).sqrt();
        let (shared, mut before) = (correlation / own, random.normal(0.0, 1.0));
        let capid = |i: usize| (usize::from(first_capid) + i) % 4;
        let charges: [f32; N] = from_fn(|i| {
            let (mean, now) = (self.0[i], random.normal(0.0, 1.0));
            let noise = cell.widths[capid(i)] * (own * now + shared * std::mem::replace(&mut before, now));
            random.normal(mean, (mean * cell.sipm.fc_by_pe).sqrt()) + cell.dark_charge + noise
        });
        let response = 1.0 / saturation(cell, charges.iter().skip(SOI).take(SATURATION_SAMPLES).sum());
        from_fn(|i| Sample {
            adc: cell.coder.digitise(scale, cell.pedestals[capid(i)] + response * charges[i], capid(i)),
            capid: capid(i) as u8,
            tdc: NO_EDGE,
            marks: Sample::marks(i == SOI, false, false),
            ..Sample::default()
        })
    }
}

/// The factor by which a SiPM's response falls short at `charge` fC. It is a function of the pixels that do fire.
fn saturation(cell: &Cell, charge: f32) -> f32 {
    let [constant, linear, quadratic] = cell.nonlinearity;
    if linear == 0.0 {
        return constant;
    }
    (0..4).fold(constant, |factor, _| {
        let pixels = charge / (factor * cell.sipm.fc_by_pe);
        constant + pixels * (linear + pixels * quadratic)
    })
}

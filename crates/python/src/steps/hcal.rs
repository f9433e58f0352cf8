//! Frames of HB and HE to energies and times.

use hitforge_conditions::hcal::QieType;
use hitforge_detectors::hcal::{Calibration, DigiList, Reconstructor};
use hitforge_kernels::hcal::charge::SAMPLES;
use hitforge_kernels::hcal::frame::{self, Encoding, Qie8Frame, Sample};
use hitforge_kernels::hcal::qie::{Coder, Scale};
use hitforge_kernels::hcal::{ElectronicsId, Format, Subdetector};
use hitforge_runtime::FaultLog;
use pyo3::prelude::*;

use super::Queue;
use crate::arrays::{Given, Lent, Results};
use crate::error::{Result, usage};
use crate::settings::Changes;

/// Method 0 and MAHI, for some channels.
#[pyclass(frozen)]
pub struct Mahi {
    reconstructor: Reconstructor,
    is_qie11: bool,
}

#[pymethods]
impl Mahi {
    #[new]
    fn new(py: Python<'_>, constants: Lent, is_qie11: bool, changes: &Changes) -> Result<Self> {
        let constants = constants.given();
        py.detach(|| {
            let calibrations =
                calibrations(&constants, if is_qie11 { QieType::QIE11 } else { QieType::QIE8 });
            Ok(Self { reconstructor: Reconstructor::new(&changes.config()?.hcal, &calibrations)?, is_qie11 })
        })
    }

    /// The fields of `RecHitHBHE` and the steps that led to them, for frames that come from the channels in turn.
    fn run(&self, py: Python<'_>, queue: &Queue, digis: Lent) -> Result<Results> {
        let digis = digis.given();
        queue.run(py, |queue| {
            // With constants for the usual frames, their loop is unrolled.
            let list = match (self.is_qie11, digis.width("adc")) {
                (true, SAMPLES) => list(&digis, Encoding::Qie11He, SAMPLES),
                (true, length) => list(&digis, Encoding::Qie11He, length),
                (false, length) => list(&digis, Encoding::Qie8Verbose, length),
            };
            let digis = list.upload(queue)?;
            let (made, _) = FaultLog::record(queue, |log| self.reconstructor.hbhe(queue, &digis, log))?;
            let hits = made.hits.to_vec(queue)?.into_iter().collect::<Option<Vec<_>>>();
            let hits = hits.ok_or_else(|| usage("a frame has no sample at soi"))?;
            let (windows, fits) = (queue.download(made.windows)?.wait()?, queue.download(made.fits)?.wait()?);
            Ok(Results::default()
                .column("energy", hits.iter().map(|own| own.hit.energy))
                .column("time", hits.iter().map(|own| own.hit.time))
                .column("flags", hits.iter().map(|own| own.hit.flags))
                .column("quality", hits.iter().map(|own| own.hit.quality))
                .column("chi2", hits.iter().map(|own| own.chi2))
                .column("eraw", hits.iter().map(|own| own.raw_energy))
                .column("traw", hits.iter().map(|own| own.raw_time))
                .matrix("charges", windows.iter().map(|window| window.charges))
                .matrix("amplitudes", fits.iter().map(|fit| fit.amplitudes)))
        })
    }
}

/// The `centre` of each ADC code's bin, in units of the narrowest, and the `range` that it is in.
#[pyfunction]
pub fn qie_bins(is_qie8: bool) -> Results {
    let scale = if is_qie8 { Scale::SevenBit } else { Scale::EightBit };
    let codes = 0..=scale.max_adc();
    Results::default()
        .column("centre", codes.clone().map(|adc| scale.bin(adc).centre))
        .column("range", codes.map(|adc| scale.range(adc) as u8))
}

/// Each channel's constants.
fn calibrations(given: &Given, chip: QieType) -> Vec<Calibration> {
    let [pedestals, widths, gains, effective_pedestals, effective_widths] =
        ["pedestals", "widths", "gains", "effective_pedestals", "effective_widths"]
            .map(|name| given.rows(name));
    let [offsets, slopes] = ["qie_offsets", "qie_slopes"].map(|name| given.rows(name));
    let [fc_by_pe, correlations, phases] =
        ["fc_by_pe", "noise_correlation", "containment_phase"].map(|name| given.rows::<f32>(name));
    let (nonlinearities, shapes, sums) =
        (given.rows("nonlinearity"), given.rows("pulse_shape"), given.rows("samples_to_add"));
    let calibration = |row| {
        let coder = Coder { offsets: offsets.at(row), slopes: slopes.at(row) };
        Calibration {
            widths: widths.at(row),
            effective_pedestals: effective_pedestals.at(row),
            effective_widths: effective_widths.at(row),
            fc_by_pe: fc_by_pe.at(row),
            noise_correlation: correlations.at(row),
            nonlinearity: nonlinearities.at(row),
            pulse_shape: shapes.at(row),
            samples_to_add: sums.at(row),
            containment_phase_ns: Some(phases.at(row)).filter(|phase| !phase.is_nan()),
            ..Calibration::new(Subdetector::Hb, chip, coder, pedestals.at(row), gains.at(row))
        }
    };
    (0..given.row_count()).map(calibration).collect()
}

/// The frames of `length` samples as one event.
#[inline(always)]
fn list(digis: &Given, encoding: Encoding, length: usize) -> DigiList {
    const MOST: usize = Qie8Frame::MAX_SAMPLES;
    let (readout, mut list) = (ElectronicsId::default(), DigiList::new());
    let frames = digis.get::<u8>("adc").chunks_exact(length);
    let (mut samples, mut words) = ([Sample::default(); MOST], [0; 1 + MOST]);
    for ((codes, &first_capid), &soi) in frames.zip(digis.get::<u8>("capid")).zip(digis.get::<u8>("soi")) {
        for ((sample, &adc), at) in samples.iter_mut().zip(codes).zip(0..) {
            let marks = Sample::marks(at == soi, false, false);
            *sample = Sample { adc, capid: (first_capid + at) % 4, marks, ..Sample::default() };
        }
        frame::write(encoding, readout, 0, &samples[..length], &mut words);
        list.push_formatted(0, readout, Format::new(encoding, length, soi, 0), &words);
    }
    list.end_event();
    list
}

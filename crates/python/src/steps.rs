//! Single steps on plain arrays. `hitforge.steps` has checked their shapes and ranges.

use arrow_array::RecordBatch;
use hitforge::columns::Collections;
use hitforge::conditions::ecal::nominal;
use hitforge::conditions::hcal::QieType;
use hitforge::ecal::multifit::{Constants, Fit, Fitter};
use hitforge::ecal::time::{self, Timer};
use hitforge::hcal::{Calibration, DigiList, Reconstructor};
use hitforge::kernels::ecal::{self, Gain, SAMPLES};
use hitforge::kernels::hcal::frame::{Encoding, Sample};
use hitforge::kernels::hcal::hit::quality::NOT_FITTED;
use hitforge::kernels::hcal::qie::Coder;
use hitforge::kernels::hcal::{ElectronicsId, Format, Subdetector};
use hitforge::log::FaultLog;
use hitforge::strip::{DigiArrays, FromDigis};
use hitforge::{Hits, Keep, Summary};
use pyo3::prelude::*;

use crate::arrays::Named;
use crate::conditions::{Sources, When};
use crate::error::{Result, usage};
use crate::settings::{Changes, Device};
use crate::table::Table;

/// The nominal constants of the barrel and the endcaps.
#[pyfunction]
pub fn nominal_ecal() -> Named {
    let bias = |part: usize| {
        let (amplitudes, shifts) = (nominal::TIME_BIAS_AMPLITUDES[part], nominal::TIME_BIAS_SHIFTS[part]);
        Vec::from_iter(amplitudes.iter().zip(shifts).map(|(&amplitude, &shift)| [amplitude, shift]))
    };
    Named::default()
        .matrix("templates", &nominal::PULSE_SHAPES, |row| *row)
        .matrix("covariances", nominal::pulse_covariances().as_flattened(), |row| *row)
        .matrix("correlations", nominal::NOISE_CORRELATIONS.as_flattened(), |row| *row)
        .matrix("barrel_bias", &bias(0), |row| *row)
        .matrix("endcap_bias", &bias(1), |row| *row)
}

fn ecal_frames(arrays: &Named) -> Result<Vec<ecal::Frame>> {
    const GAINS: [Gain; 4] = [Gain::Saturated, Gain::X12, Gain::X6, Gain::X1];
    let counts = arrays.entries::<u16, [u16; SAMPLES]>("adc")?;
    let frame = |(counts, gains): ([u16; SAMPLES], [u8; SAMPLES])| {
        ecal::Frame(std::array::from_fn(|at| {
            ecal::Sample::new(counts[at], GAINS[usize::from(gains[at]) % GAINS.len()])
        }))
    };
    Ok(counts.into_iter().zip(arrays.entries::<u8, _>("gain_id")?).map(frame).collect())
}

/// The multifit and its times, with the fields of `UncalibEB`.
#[pyfunction]
pub fn multifit(py: Python<'_>, arrays: Named, changes: &Changes, device: &Device) -> Result<Named> {
    py.detach(|| {
        let config = changes.config()?.ecal;
        let constants = Constants {
            endcap: &Vec::from_iter(arrays.numbers::<u8>("endcap")?.into_iter().map(|flag| flag != 0)),
            pedestals: &arrays.entries::<f32, _>("pedestals")?,
            noise: &arrays.entries::<f32, _>("noise")?,
            gain_ratios: &arrays.entries::<f32, _>("gain_ratios")?,
            templates: &arrays.entries::<f32, _>("templates")?,
            covariances: &arrays.entries::<f32, _>("covariances")?,
            covariance_indices: Some(&arrays.numbers("covariance_indices")?),
            correlations: arrays.entries::<f32, _>("correlations")?[0],
        };
        let timing = time::Constants {
            shifts: &arrays.numbers("time_shifts")?,
            sample_masks: arrays.entries::<u16, _>("sample_masks")?[0],
            bias: [&arrays.entries::<f32, _>("barrel_bias")?, &arrays.entries::<f32, _>("endcap_bias")?],
        };
        let (fitter, timer) = (Fitter::new(&config.fit, &constants)?, Timer::new(&config.time, &timing)?);
        let (fits, times) = timer.time_frames(&device.0.queue()?, &fitter, &ecal_frames(&arrays)?)?;
        let both = Vec::from_iter(fits.iter().zip(times.iter()));
        Ok(Named::default()
            .column("amplitude", &fits, Fit::amplitude)
            .column("amplitudeError", &fits, |fit| fit.error)
            .matrix("outOfTimeAmplitudes", &fits, Fit::out_of_time_amplitudes)
            .column("pedestal", &fits, |fit| fit.pedestal)
            .column("chi2", &fits, |fit| fit.chi2)
            .column("jitter", &times, |time| time.jitter)
            .column("jitterError", &times, |time| time.error)
            .column("uncorrectedJitter", &times, |time| time.uncorrected)
            .column("aux", &times, |time| time.code)
            .column("flags", &both, |(fit, time)| fit.flags | u32::from(time.flags))
            .column("quality", &both, |(fit, time)| fit.quality | u32::from(time.quality)))
    })
}

/// Each channel's constants, from arrays that all have a row for each.
fn calibrations(arrays: &Named, chip: QieType) -> Result<Vec<Calibration>> {
    let by_capacitor = |name| arrays.entries::<f32, [f32; 4]>(name);
    let (pedestals, widths, gains) =
        (by_capacitor("pedestals")?, by_capacitor("widths")?, by_capacitor("gains")?);
    let effective = [by_capacitor("effective_pedestals")?, by_capacitor("effective_widths")?];
    let (offsets, slopes) =
        (arrays.entries::<f32, _>("qie_offsets")?, arrays.entries::<f32, _>("qie_slopes")?);
    let (fc_by_pe, correlations) = (arrays.numbers("fc_by_pe")?, arrays.numbers("noise_correlation")?);
    let (nonlinearities, shapes) =
        (arrays.entries::<f32, _>("nonlinearity")?, arrays.numbers("pulse_shape")?);
    let (sums, phases) = (arrays.numbers("samples_to_add")?, arrays.numbers::<f32>("containment_phase")?);
    let calibration = |row: usize| {
        let coder = Coder { offsets: offsets[row], slopes: slopes[row] };
        Calibration {
            widths: widths[row],
            effective_pedestals: effective[0][row],
            effective_widths: effective[1][row],
            fc_by_pe: fc_by_pe[row],
            noise_correlation: correlations[row],
            nonlinearity: nonlinearities[row],
            pulse_shape: shapes[row],
            samples_to_add: sums[row],
            containment_phase_ns: Some(phases[row]).filter(|phase| !phase.is_nan()),
            ..Calibration::new(Subdetector::Hb, chip, coder, pedestals[row], gains[row])
        }
    };
    Ok((0..pedestals.len()).map(calibration).collect())
}

/// Frames of `length` samples as one event, and their samples.
fn hcal_digis(arrays: &Named, encoding: Encoding, length: usize) -> Result<(DigiList, Vec<Sample>)> {
    let (adcs, capids, sois) =
        (arrays.numbers::<u8>("adc")?, arrays.numbers::<u8>("capid")?, arrays.numbers::<u8>("soi")?);
    let (mut digis, mut samples) = (DigiList::new(), Vec::with_capacity(adcs.len()));
    for ((frame, first_capid), soi) in adcs.chunks(length).zip(capids).zip(sois) {
        digis.push_formatted(0, ElectronicsId::default(), Format::new(encoding, length, soi, 0), &[]);
        samples.extend((0..).zip(frame).map(|(at, &adc)| Sample {
            adc,
            capid: (first_capid + at) % 4,
            marks: if at == soi { Sample::SOI } else { 0 },
            ..Sample::default()
        }));
    }
    digis.end_event();
    Ok((digis, samples))
}

/// Method 0 and MAHI, with the fields of `RecHitHBHE` and the steps that led to them.
#[pyfunction]
pub fn mahi(
    py: Python<'_>,
    arrays: Named,
    is_qie11: bool,
    changes: &Changes,
    device: &Device,
) -> Result<Named> {
    py.detach(|| {
        let (chip, encoding) = if is_qie11 {
            (QieType::QIE11, Encoding::Qie11He)
        } else {
            (QieType::QIE8, Encoding::Qie8Verbose)
        };
        let reconstructor = Reconstructor::new(&changes.config()?.hcal, &calibrations(&arrays, chip)?)?;
        let (queue, (digis, samples)) =
            (device.0.queue()?, hcal_digis(&arrays, encoding, arrays.0.0["adc"].shape[1])?);
        let digis = digis.upload_samples(&queue, &samples)?;
        let (made, _) = FaultLog::record(&queue, |log| reconstructor.hbhe(&queue, &digis, log))?;
        let hits: Option<Vec<_>> = made.hits.to_vec(&queue)?.into_iter().collect();
        let hits = hits.ok_or_else(|| usage("a frame has no sample at soi"))?;
        let fits = Vec::from_iter(hits.iter().zip(queue.to_vec(&made.fits)?));
        Ok(Named::default()
            .column("energy", &hits, |own| own.hit.energy)
            .column("time", &hits, |own| own.hit.time)
            .column("flags", &hits, |own| own.hit.flags)
            .column("quality", &hits, |own| own.hit.quality)
            .column("chi2", &hits, |own| own.chi2)
            .column("eraw", &hits, |own| own.raw_energy)
            .column("traw", &hits, |own| own.raw_time)
            .matrix("charges", &queue.to_vec(&made.windows)?, |window| window.charges)
            .matrix("amplitudes", &fits, |(own, fit)| {
                if own.hit.quality & NOT_FITTED == 0 { fit.amplitudes } else { Default::default() }
            }))
    })
}

/// The collection `SiStripCluster` of some digis, and what was counted on the way.
#[pyfunction]
pub fn clusterize(
    py: Python<'_>,
    arrays: Named,
    sources: &Sources,
    when: When,
    candidates: bool,
    changes: &Changes,
    device: &Device,
) -> Result<(Table, String)> {
    py.detach(|| {
        let keep = Keep { candidates, ..Keep::default() };
        let steps = FromDigis::new(&changes.config()?.strip, keep, &sources.at(when)?)?;
        let digis = DigiArrays {
            event_offsets: &arrays.numbers("offsets")?,
            det_id: &arrays.numbers("det_id")?,
            strip: &arrays.numbers("strip")?,
            adc: &arrays.numbers("adc")?,
            content: &[],
        };
        let queue = device.0.queue()?;
        let (collections, findings) = FaultLog::record(&queue, |log| {
            let mut out = Collections::default();
            steps.run(&queue, digis, log, &mut out)?;
            out.download(&queue)
        })?;
        let hits = Hits { table: RecordBatch::try_from_iter(collections).map_err(usage)?, findings };
        let mut summary = Summary::default();
        summary.add(&hits);
        Ok((Table(hits.table), crate::job::counts(&summary).to_string()))
    })
}

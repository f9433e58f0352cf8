//! A few digis of one event. Those of ECAL come with their fits: the in-time pulse and the pile-up.
//!
//! An output has no templates, so the pulses are drawn with the nominal one.

use arrow_array::RecordBatch;
use hitforge::{Device, Metadata, Result};
use hitforge_conditions::RecordSet;
use hitforge_conditions::ecal::nominal::PULSE_SHAPES;
use hitforge_detectors::ecal::multifit::{Config, Fit, Fitter};
use hitforge_kernels::ecal::multifit::{CROSSINGS, IN_TIME, PEAK_SAMPLE, TEMPLATE_PEAK};
use hitforge_kernels::ecal::quality::NOT_FITTED;
use hitforge_kernels::ecal::time::CLOCK_NS;
use hitforge_kernels::ecal::{EcalId, Frame, SAMPLES};
use hitforge_kernels::hcal::{ElectronicsId, HcalId};
use hitforge_runtime::Rows;

use super::{frames, rows};
use crate::page::Page;
use crate::part::Part;
use crate::plot::{Axis, Corner, Plot, Series, Style, short};

/// The sample that an in-time pulse starts in.
const FIRST_SAMPLE: usize = PEAK_SAMPLE - TEMPLATE_PEAK;
/// The digis of an event, by the height of their peak, that the examples are chosen from.
const CANDIDATES: usize = 64;

pub fn reads(name: &str) -> bool {
    ["UncalibEB", "UncalibEE"].contains(&name)
}

/// A digi at gain 12 and its fit.
struct Pulse {
    id: EcalId,
    frame: Frame,
    fit: Fit,
}

/// The highest digis that need no gain ratios.
fn candidates(digis: &Rows) -> Result<Vec<Pulse>> {
    let digis = digis.numbers::<u32>("detId")?.iter().zip(digis.arrays("samples")?);
    let pulse = |(&det_id, &words)| {
        Some(Pulse { id: EcalId::from_raw(det_id)?, frame: Frame::from_words(words), fit: Fit::default() })
    };
    let mut pulses: Vec<_> = digis.filter_map(pulse).filter(|pulse| pulse.frame.is_all_gain12()).collect();
    pulses.sort_by_key(|Pulse { frame, .. }| {
        i32::from(frame.0[0].adc()) - i32::from(frame.0[PEAK_SAMPLE].adc())
    });
    pulses.truncate(CANDIDATES);
    Ok(pulses)
}

/// Gives each pulse the fit that the job stored.
fn take_fits(pulses: &mut [Pulse], fits: &Rows) -> Result<()> {
    let (ids, quality) = (fits.numbers::<u32>("detId")?, fits.numbers("quality")?);
    let (in_time, others) =
        (fits.numbers("amplitude")?, fits.arrays::<f32, CROSSINGS>("outOfTimeAmplitudes")?);
    let (pedestal, chi2) = (fits.numbers("pedestal")?, fits.numbers("chi2")?);
    for Pulse { id, fit, .. } in pulses {
        fit.quality = NOT_FITTED;
        if let Ok(row) = ids.binary_search(&id.raw()) {
            (fit.amplitudes, fit.pedestal, fit.chi2, fit.quality) =
                (others[row], pedestal[row], chi2[row], quality[row]);
            fit.amplitudes[IN_TIME] = in_time[row];
        }
    }
    Ok(())
}

/// Fits each pulse with the job's crossings and nominal constants, and a free pedestal.
fn fit_again(pulses: &mut [Pulse], metadata: &Metadata) -> Result<()> {
    let stored = metadata
        .configuration
        .values()
        .find_map(|all| all.get("ecal")?.get("fit")?.get("crossings")?.clone().try_into().ok());
    let mut config = Config::default();
    config.crossings = stored.unwrap_or(config.crossings);
    config.barrel.dynamic_pedestals = true;
    config.endcap.dynamic_pedestals = true;
    let fitter = Fitter::from_conditions(&config, &RecordSet::new("report").snapshot(true)?)?;
    let (frames, crystals): (Vec<_>, Vec<_>) =
        pulses.iter().map(|pulse| (pulse.frame, pulse.id.index() as u32)).unzip();
    let queue = Device::cpu().queue()?;
    let fits = fitter.fit(&queue, &queue.copy(&frames)?, &queue.copy(&crystals)?)?;
    pulses.iter_mut().zip(queue.to_vec(&fits)?).for_each(|(pulse, fit)| pulse.fit = fit);
    Ok(())
}

impl Pulse {
    /// The sum at each sample of the pulses of some crossings.
    fn sum(&self, crossings: impl Fn(usize) -> bool) -> [f64; SAMPLES] {
        let template = PULSE_SHAPES[usize::from(!self.id.is_barrel())];
        std::array::from_fn(|sample| {
            let height = |crossing: usize| {
                let shape = template.get((sample + IN_TIME).checked_sub(FIRST_SAMPLE + crossing)?)?;
                Some(f64::from(shape * self.fit.amplitudes[crossing]))
            };
            (0..CROSSINGS).filter(|&crossing| crossings(crossing)).filter_map(height).sum()
        })
    }

    fn pile_up(&self) -> [f64; SAMPLES] {
        self.sum(|crossing| crossing != IN_TIME)
    }

    fn plot(&self) -> Plot {
        let series = |label, style, heights: [f64; SAMPLES]| {
            Series::new(
                label,
                style,
                (0..).map(|sample| f64::from(sample) * f64::from(CLOCK_NS)).zip(heights),
            )
        };
        let samples = self.frame.0.map(|sample| f64::from(sample.adc()) - f64::from(self.fit.pedestal));
        let series = [
            series("Sum", Style::Line, self.sum(|_| true)),
            series("In time", Style::Line, self.sum(|crossing| crossing == IN_TIME)),
            series("Pile-up", Style::Line, self.pile_up()),
            series("Samples", Style::Dots, samples),
        ];
        let (x, y) = (Axis::linear("Time in the frame (ns)"), Axis::linear("ADC counts above the pedestal"));
        let note = match self.fit.quality & NOT_FITTED {
            0 => format!("χ² = {}", short(self.fit.chi2.into())),
            _ => "By the weights method".to_owned(),
        };
        let mut plot = Plot::new(format!("Pulse of {}", self.id), x, y, series).with_note(note);
        plot.legend = Corner::UpperLeft;
        plot
    }
}

/// The highest pulse, and the two that best show both an in-time pulse and pile-up.
fn examples(mut pulses: Vec<Pulse>) -> Vec<Plot> {
    pulses.retain(|pulse| pulse.fit.quality & NOT_FITTED == 0 || pulse.fit.amplitude() > 0.0);
    let lesser =
        |pulse: &Pulse| pulse.pile_up().into_iter().fold(0.0, f64::max).min(pulse.fit.amplitude().into());
    if let Some((_, others)) = pulses.split_first_mut() {
        others.sort_by(|a, b| lesser(b).total_cmp(&lesser(a)));
    }
    pulses.iter().take(3).map(Pulse::plot).collect()
}

/// The frame of an HCAL part that rises highest.
fn highest_frame(part: Part, digis: &Rows, metadata: &Metadata) -> Option<Plot> {
    let rise = |frame: &frames::Frame| {
        frame.levels().fold(f64::MIN, f64::max) - frame.levels().fold(f64::MAX, f64::min)
    };
    let frame = frames::of(digis).max_by(|a, b| rise(a).total_cmp(&rise(b)))?;
    let name = match (HcalId::from_raw(frame.det_id), frame.electronics_id) {
        (Some(cell), _) => cell.to_string(),
        (None, id) => id.map_or(part.name().into(), |id| ElectronicsId::from_raw(id).to_string()),
    };
    let levels: Vec<_> = frame.levels().collect();
    Some(frame.layout.plot(format!("Frame of {name}"), &levels, part, metadata))
}

pub fn draw(page: &mut Page, event: &RecordBatch, metadata: &Metadata, option_prefix: &str) -> Result<()> {
    page.section("Pulses");
    let mut origin = String::new();
    let mut fitted = Vec::new();
    let mut highest = Vec::new();
    for part in Part::ALL {
        let Some(digis) = rows(event, &part.digis())? else { continue };
        if !part.is_ecal() {
            highest.extend(highest_frame(part, &digis, metadata));
            continue;
        }
        // The file may have only some of the fields.
        let Some(mut pulses) = candidates(&digis).ok().filter(|pulses| !pulses.is_empty()) else { continue };
        let fits = rows(event, &format!("Uncalib{}", part.name()))?;
        if fits.is_some_and(|fits| take_fits(&mut pulses, &fits).is_ok()) {
            origin = "Large ECAL pulses of that event, with the amplitudes that the job fitted and the nominal template."
                .to_owned();
        } else {
            fit_again(&mut pulses, metadata)?;
            origin = format!(
                "Large ECAL pulses of that event, fitted again with nominal constants and a free pedestal. Reconstruct \
                 with {option_prefix}keep digis,uncalibrated to see the job's own fits."
            );
        }
        fitted.extend(examples(pulses));
    }
    if fitted.is_empty() && highest.is_empty() {
        page.text(&format!("Reconstruct with {option_prefix}keep digis to see pulses, pedestals and noise."));
    }
    if !fitted.is_empty() {
        page.text(&origin);
        page.plots(fitted);
    }
    if !highest.is_empty() {
        page.text("The highest frame of that event in each part of HCAL.");
        page.plots(highest);
    }
    Ok(())
}

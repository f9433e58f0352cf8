//! What the amplitude fit knows about each crystal: its baseline, gains, pulse and noise.

use bytemuck::{Pod, Zeroable};
use hitforge_kernels::ecal::multifit::{TEMPLATE_PEAK, TEMPLATE_SAMPLES};
use hitforge_kernels::ecal::{EcalId, SAMPLES, Sample};
use hitforge_kernels::linalg::Ldl;

use super::{Part, gains, nominal};
use crate::error::invalid;
use crate::record::records;
use crate::{Column, Data, Invalid, Record, Table, Text};

/// The baseline of one gain, in its ADC counts.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Pedestal {
    /// The mean of samples with no signal.
    pub mean: f32,
    /// Their scatter: the electronic noise.
    pub rms: f32,
}

records! {
    Pedestals("ecal.pedestals"): Table<EcalId, [Pedestal; 3]> {
        about: "pedestal and noise of gains 12, 6 and 1, in ADC counts",
        columns: &[
            mean("mean_x12|mean12|ped12|ped_x12"),
            Column::of::<f32>("rms_x12|rms12").not_negative(),
            mean("mean_x6|mean6|ped6|ped_x6"),
            Column::of::<f32>("rms_x6|rms6").not_negative(),
            mean("mean_x1|mean1|ped1|ped_x1"),
            Column::of::<f32>("rms_x1|rms1").not_negative(),
        ],
        nominal: |_| Ok(Table::by_part(Part::ALL.map(nominal_pedestals))),
        patch: gains::patch,
        complete: |table| gains::complete(table, |crystal| nominal_pedestals(Part::of(crystal))),
    }

    GainRatios("ecal.gain_ratios"): Table<EcalId, GainRatio> {
        about: "gain 12 over gain 6, and gain 6 over gain 1",
        columns: &[Column::of::<f32>("gain12_over6").positive(), Column::of::<f32>("gain6_over1").positive()],
        nominal: |_| Ok(Table::uniform(GainRatio { gain12_over6: 2.0, gain6_over1: 6.0 }, EcalId::all())),
    }

    /// The pulse at twelve samples. The third is its peak, which falls on sample 5 of an in-time pulse.
    PulseShapes("ecal.pulse_shapes"): Table<EcalId, [f32; TEMPLATE_SAMPLES]> {
        about: "pulse template of 12 samples, 1 at its peak",
        columns: &[Column::of::<f32>("template")
            .shaped(&[TEMPLATE_SAMPLES])
            .such_that(|template| template[TEMPLATE_PEAK] > 0.0, "above 0 at its peak, the third value")],
        nominal: |_| Ok(Table::by_part(nominal::PULSE_SHAPES)),
    }

    PulseCovariances("ecal.pulse_covariances"): Table<EcalId, [[f32; TEMPLATE_SAMPLES]; TEMPLATE_SAMPLES]> {
        about: "12 by 12 covariance of the pulse template",
        columns: &[Column::of::<f32>("covariance")
            .shaped(&[TEMPLATE_SAMPLES; 2])
            .such_that(has_no_negative_variance, "0 or more on its diagonal")],
        nominal: |_| Ok(Table::by_part(nominal::pulse_covariances())),
    }

    SamplesCorrelation("ecal.samples_correlation"): Table<Part, [[f32; SAMPLES]; 3]> {
        about: "correlation of the noise by distance in samples, for each gain",
        columns: &[
            Column::of::<f32>("gain12").shaped(&[SAMPLES]),
            Column::of::<f32>("gain6").shaped(&[SAMPLES]),
            Column::of::<f32>("gain1").shaped(&[SAMPLES]),
        ],
        nominal: |_| Ok(Table::of_parts(nominal::NOISE_CORRELATIONS)),
        from_text: read_correlations,
        check: check_correlations,
        patch: gains::patch,
        complete: |table| gains::complete(table, |part: Part| nominal::NOISE_CORRELATIONS[part as usize]),
    }
}

/// The defaults of `CalibCalorimetry/EcalTrivialCondModules/src/EcalTrivialConditionRetriever.cc` in CMSSW
/// 55ed5498ff47, like the nominal gain ratios, times and sample mask. The nominal energy scale and laser constants
/// are those of that file at 057b80430c53.
fn nominal_pedestals(part: Part) -> [Pedestal; 3] {
    let noise = [[1.1, 0.9, 0.62], [2.5, 2.0, 1.4]];
    noise[part as usize].map(|rms| Pedestal { mean: 200.0, rms })
}

/// CMSSW's own file has six bare rows: the barrel's three gains, then the endcaps'.
fn read_correlations(text: &Text) -> Result<Table<Part, [[f32; SAMPLES]; 3]>, Invalid> {
    if text.rows().next().is_none_or(|row| row.len() > 3 * SAMPLES) {
        return Data::from_text(text, SamplesCorrelation::COLUMNS);
    }
    let rows =
        text.rows().map(|mut row| row.read_array("a correlation").and_then(|all| row.finish().and(Ok(all))));
    match rows.collect::<Result<Vec<_>, _>>()?.as_chunks() {
        (&[barrel, endcap], []) => Ok(Table::of_parts([barrel, endcap])),
        _ => Err(invalid!("there must be six rows: gains 12, 6 and 1 of the barrel, then of the endcaps")),
    }
}

fn check_correlations(data: &Table<Part, [[f32; SAMPLES]; 3]>) -> Result<(), Invalid> {
    data.check_parts()?;
    match data.parts().as_flattened().iter().find(|row| !is_correlation(row)) {
        Some(row) => {
            Err(invalid!("correlations start at 1 and make a positive definite matrix, unlike {row:?}"))
        }
        None => Ok(()),
    }
}

/// A column of mean pedestals.
const fn mean(name: &'static str) -> Column {
    let is_in_range = |mean: &[f32]| (0.0..=Sample::MAX_ADC.into()).contains(&mean[0]);
    Column::of::<f32>(name).such_that(is_in_range, "within the ADC's range, 0 to 4095")
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct GainRatio {
    /// Gain 12 over gain 6, near 2.
    pub gain12_over6: f32,
    /// Gain 6 over gain 1, near 6.
    pub gain6_over1: f32,
}

impl GainRatio {
    /// The gain-12 counts that one count at gain 12, 6 and 1 is worth.
    pub fn scales(self) -> [f32; 3] {
        [1.0, self.gain12_over6, self.gain12_over6 * self.gain6_over1]
    }
}

fn has_no_negative_variance(covariance: &[f32]) -> bool {
    /// A measured variance is a difference of squares of up to 1, and that of the peak is 0.
    const ROUNDING: f32 = 1e-6;
    covariance.iter().step_by(TEMPLATE_SAMPLES + 1).all(|&variance| variance >= -ROUNDING)
}

/// Whether any noise can have these correlations.
pub fn is_correlation(by_distance: &[f32; SAMPLES]) -> bool {
    use std::array::from_fn;
    let matrix: [[f32; SAMPLES]; SAMPLES] = from_fn(|i| from_fn(|j| by_distance[i.abs_diff(j)]));
    let weights = Ldl::new(&matrix, |_, pivot| 1.0 / pivot).weights;
    (by_distance[0] - 1.0).abs() < 1e-3 && weights.iter().all(|&weight| weight.is_finite() && weight > 0.0)
}

//! The constants of one channel as plain values, and the rules that they must keep.

use hitforge_conditions::hcal::QieType;
use hitforge_kernels::hcal::Subdetector;
use hitforge_kernels::hcal::hf::Cuts;
use hitforge_kernels::hcal::qie::Coder;

/// Up to this correlation of neighbouring samples, the noise covariance is positive definite.
const MOST_NOISE_CORRELATION: f32 = 0.5;

/// The constants of one channel. Arrays of four go by capacitor, and charges are in fC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calibration {
    /// Where the channel is. HB and HE are treated alike.
    pub subdetector: Subdetector,
    /// The chip that its frames must come from.
    pub qie_type: QieType,
    /// From ADC counts to fC.
    pub coder: Coder,
    /// The pedestals of the electronics alone.
    pub pedestals: [f32; 4],
    /// Their widths. Only HB and HE use them.
    pub widths: [f32; 4],
    /// The pedestals with the dark current. Only QIE11 uses them.
    pub effective_pedestals: [f32; 4],
    pub effective_widths: [f32; 4],
    /// In GeV per fC, with the response correction. A dead cell has 0.
    pub gains: [f32; 4],
    /// The charge of one photoelectron. Only HB and HE use it.
    pub fc_by_pe: f32,
    /// The correlation of the noise in neighbouring samples. Only HB and HE use it.
    pub noise_correlation: f32,
    /// The correction for saturation: a polynomial in the number of pixels fired, the constant first. Only QIE11 uses it.
    pub nonlinearity: [f32; 3],
    /// CMSSW's number of the [pulse shape](hitforge_kernels::hcal::pulse).
    pub pulse_shape: u32,
    /// In HO, and HF with QIE8: the first sample that is added, if not the sample of interest.
    pub first_sample: Option<u8>,
    /// The number of samples that are added there and in Method 0.
    pub samples_to_add: u8,
    /// The phase of the containment correction of that sum, if it is to have one.
    pub containment_phase_ns: Option<f32>,
    /// In HO, and HF with QIE8: whether the time is corrected for slew.
    pub corrects_time_slew: bool,
    /// There, what is taken off the time.
    pub time_correction_ns: f32,
    /// The windows of an HF anode, if not those of the configuration.
    pub cuts: Option<Cuts>,
    /// Whether the channel is to have no hit.
    pub is_bad: bool,
    /// Whether the other anode of its HF phototube is bad.
    pub has_bad_partner: bool,
}

impl Calibration {
    /// A good channel with these constants and no others: no noise, no corrections, and a sum of one sample.
    pub fn new(
        subdetector: Subdetector,
        qie_type: QieType,
        coder: Coder,
        pedestals: [f32; 4],
        gains: [f32; 4],
    ) -> Self {
        Self {
            subdetector,
            qie_type,
            coder,
            pedestals,
            widths: [0.0; 4],
            effective_pedestals: pedestals,
            effective_widths: [0.0; 4],
            gains,
            fc_by_pe: 0.0,
            noise_correlation: 0.0,
            nonlinearity: [1.0, 0.0, 0.0],
            pulse_shape: 0,
            first_sample: None,
            samples_to_add: 1,
            containment_phase_ns: None,
            corrects_time_slew: false,
            time_correction_ns: 0.0,
            cuts: None,
            is_bad: false,
            has_bad_partner: false,
        }
    }

    /// What is wrong with the constants, if anything.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        // Without an early exit, this compiles to SIMD.
        fn all(lists: &[&[f32]], holds: impl Fn(f32) -> bool) -> bool {
            lists.iter().copied().flatten().fold(true, |all, &value| all & value.is_finite() & holds(value))
        }
        let times = [self.time_correction_ns, self.containment_phase_ns.unwrap_or(0.0)];
        let plain =
            [&self.coder.offsets[..], &self.pedestals, &self.effective_pedestals, &self.nonlinearity, &times];
        let noise = [&self.widths[..], &self.effective_widths, &[self.fc_by_pe]];
        let rules = [
            (all(&plain, |_| true), "a constant is not finite"),
            (all(&[&self.coder.slopes], |value| value > 0.0), "a QIE slope is not positive"),
            (all(&[&self.gains], |value| value >= 0.0), "a gain is negative or not finite"),
            (
                all(&noise, |value| value >= 0.0),
                "a width or the charge of a photoelectron is negative or not finite",
            ),
            (self.qie_type.0 <= QieType::QIE11.0, "the QIE type is not 0, 1 or 2"),
            (self.qie_type != QieType::QIE11 || self.fc_by_pe > 0.0, "a SiPM's photoelectron has no charge"),
            (
                self.noise_correlation.abs() <= MOST_NOISE_CORRELATION,
                "the noise correlation is not from -0.5 to 0.5",
            ),
            (self.qie_type == QieType::QIE10 || self.samples_to_add > 0, "no sample is to be added"),
        ];
        rules.into_iter().find(|&(holds, _)| !holds).map(|(_, flaw)| flaw)
    }
}

//! The settings of the HCAL chain. `presets.toml` has their values.

use hitforge_kernels::fed::{FedId, Subdetector as System};
use hitforge_kernels::hcal::channel::Channel;
use hitforge_kernels::hcal::hb_minus::Damage;
use hitforge_kernels::hcal::hf::Cuts;
use hitforge_kernels::hcal::hf::noise::{RINGS, Ring, marks};
use hitforge_kernels::hcal::mahi::Row;
use hitforge_kernels::hcal::{Format, Subdetector};
use serde::{Deserialize, Serialize};

use super::UnpackConfig;
use crate::Result;
use crate::config::check::{FINITE, NOT_NEGATIVE, each_within, within, wrong};

/// The most passes that a fit may be allowed, which bounds the time that one channel can take.
const MOST_PASSES: u32 = 10_000;
/// The limit on the mean time of a pulse, in ns either way.
const MOST_MEAN_TIME_NS: f32 = 10.0;
/// The lowest threshold of a noise test. The tests take its logarithm.
const LEAST_NOISE_GEV: f32 = 0.001;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The bits of `hcal.channel_quality` that keep a channel from having a hit. With too few, dead and masked channels
    /// give hits of noise; with too many, good energy is lost.
    pub bad_status_bits: Vec<u8>,
    /// Whether channels that zero suppression would have dropped get no hit. If they get one, events that were read
    /// out whole have more noise than others. HF's QIE10 channels have a key of their own.
    pub drop_mark_and_pass: bool,
    /// The FEDs that are unpacked besides HCAL's own, as test stands have them.
    pub extra_feds: Vec<u16>,
    pub unpack: UnpackConfig,
    /// The charges and Method 0 of HB and HE.
    pub hbhe: HbheConfig,
    pub mahi: MahiConfig,
    pub hf: HfConfig,
    pub ho: HoConfig,
}

/// The settings for the charges and Method 0 of HB and HE.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HbheConfig {
    /// The index of the sample of interest in every frame, or -1 for the sample that each frame marks. With a wrong one,
    /// the signal is taken for pile-up.
    pub sample_of_interest: i16,
    /// Whether SiPM channels use the effective pedestals and widths. If not, their dark current is taken for signal.
    pub effective_pedestals: bool,
    /// How many samples after the sample of interest Method 0's sum begins. Any other value than 0 loses signal that
    /// the containment correction does not make up for, unless the pulses are out of time.
    pub method0_shift: i8,
    /// Whether the containment phase of `hcal.reco_params` counts as in simulation, which is so since Run 3. The wrong
    /// choice changes Method 0 by up to 10%.
    pub phase_as_in_simulation: bool,
    /// The iphi, 6 or 32, at which HB- had a defective light filter, whose energies are corrected. Simulation never is.
    pub damaged_photodiodes: Vec<u8>,
    /// Whether real QIE11 frames with stuck ADC codes or wrong capacitor ids get CMSSW's flags for that, and the phase
    /// of their capacitors is checked. Stuck codes and ids that do not rotate get a `quality` bit in any case.
    pub readout_flags: bool,
}

/// How a hit of HB or HE gets its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeMethod {
    /// It is 0.
    None,
    /// From the fit's residuals and the derivative of the pulse.
    Derivative,
    /// From the shift at which the pulse is most like the samples.
    CrossCorrelation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MahiConfig {
    /// 25 or 50. At 50 every second pulse is left out of the fit, which lowers the noise, and biases the energy if
    /// those crossings do have collisions.
    pub bunch_spacing_ns: u32,
    /// The energy that the sample of interest must exceed for a fit. A higher value saves time, and sets small hits to 0.
    pub fit_threshold_gev: f32,
    /// Whether to try the in-time pulse alone first.
    pub prefit: bool,
    /// The χ² up to which that pre-fit stands. Too high a value takes pile-up for signal; too low a value only costs time.
    pub prefit_max_chi2: f32,
    /// The passes after which a fit is given up. Nearly all need fewer than 10; a higher limit costs time on noise bursts.
    pub max_passes: u32,
    /// A fit has converged when a pass changes χ² by less than this. A higher value stops short of the minimum; a lower
    /// one costs passes.
    pub chi2_step: f32,
    /// Whether small pulses are expected later than large ones. If not, the energy of small pulses is biased.
    pub time_slew: bool,
    /// When pulses are expected, as a multiple of 0.5. With a wrong value, part of the signal is taken for pile-up.
    pub mean_time_ns: f32,
    /// The spread in time of a SiPM's pulses, as a multiple of 0.5. Too low a value gives large pulses a high χ²; too
    /// high a value blurs their separation from pile-up.
    pub sipm_time_sigma_ns: f32,
    /// The same for a hybrid photodiode.
    pub hpd_time_sigma_ns: f32,
    /// How a hit gets its time.
    pub time: TimeMethod,
    /// The energy below which cross-correlation gives no time. A lower value costs time, and gives times of noise.
    pub min_energy_for_time_gev: f32,
}

/// The checks of HF. The four keys of the windows are open in the presets. One that is changed replaces that part of every
/// phototube's windows in `hcal.hf_windows`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HfConfig {
    /// The index of the sample of interest in every frame, or -1 for the sample that each frame marks. With a wrong one,
    /// the signal is missed.
    pub sample_of_interest: i16,
    /// Whether a QIE10 anode that `hcal.channel_quality` marks as bad is replaced by its partner. If not, a dead anode
    /// halves its phototube's energy.
    pub channel_quality: bool,
    /// Whether QIE10 frames that zero suppression would have dropped are left out.
    pub drop_mark_and_pass: bool,
    /// Whether the asymmetry is checked also where an anode has failed. That flags hits which the other anode has mended.
    pub asymmetry_of_failed_anodes: bool,
    /// The charge below which an anode passes without a check of its time, and gives none. Too low a value rejects
    /// small pulses, which cross the TDC's threshold late; too high a value lets anomalous signals through.
    pub min_timing_charge_fc: f32,
    /// The earliest and the latest TDC time that pass. Too narrow a window loses hits; too wide a one lets through
    /// particles that hit the phototube, which come early.
    pub time_window_ns: [f32; 2],
    /// The charge of both anodes from which their asymmetry is checked. Too low a value flags mere fluctuations.
    pub min_asymmetry_charge_fc: f32,
    /// The lowest and the highest (second - first) / (second + first) that are not flagged.
    pub asymmetry_window: [f32; 2],
    pub noise: HfNoiseConfig,
}

/// The settings of HF's [noise tests](hitforge_kernels::hcal::hf::noise). Lists go by ring, from 29 to 41. Lower
/// thresholds and higher slopes flag more noise, and more real showers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HfNoiseConfig {
    pub enabled: bool,
    /// The bits of `hcal.channel_quality` that keep a phototube's energy out of the tests of its neighbours.
    pub ignored_status_bits: Vec<u8>,
    /// The highest (own - other) / (own + other) of a tower's two energies that passes PET.
    pub pet_max_ratio: f32,
    /// The energy from which long fibres get PET or S9S1.
    pub long_min_gev: [f32; RINGS],
    /// The energy from which short fibres get PET.
    pub short_min_gev: [f32; RINGS],
    /// The energy from which S8S1 is made.
    pub s8s1_min_gev: [f32; RINGS],
    /// How fast the share that S8S1 asks of the neighbours grows with the logarithm of the energy.
    pub s8s1_slopes: [f32; RINGS],
    /// The same for S9S1.
    pub s9s1_slopes: [f32; RINGS],
    /// The same for S9S1 in phototubes with a QIE8.
    pub s9s1_qie8_slopes: [f32; RINGS],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HoConfig {
    /// The index of the sample of interest in every frame, or -1 for the sample that each frame marks. With a wrong one,
    /// the sum misses part of the signal.
    pub sample_of_interest: i16,
    /// Whether a saturated frame's hit gets CMSSW's flag. It gets a `quality` bit in any case.
    pub saturation_flag: bool,
}

impl Config {
    /// Checks that the values make sense.
    pub fn validate(&self) -> Result<()> {
        macro_rules! check {
            ($($key:ident).+, $holds:expr, $($rule:tt)+) => {
                let value = &self.$($key).+;
                if !$holds(value) {
                    let (key, rule) = ([$(stringify!($key)),+].join("."), format!($($rule)+));
                    return Err(wrong("hcal", &key, value, &format!("it must {rule}")));
                }
            };
        }
        let positive = |value: &f32| value.is_finite() && *value > 0.0;
        let window = |ends: &[f32; 2]| ends.iter().all(|end| end.is_finite()) && ends[0] <= ends[1];
        let in_steps = |low, high| move |ns: &f32| (low..=high).contains(ns) && ns % Row::STEP_NS == 0.0;
        let (step, mean, sigma) = (Row::STEP_NS, MOST_MEAN_TIME_NS, Row::EARLIEST_NS - MOST_MEAN_TIME_NS);

        let status_bits = |bits: &[u8]| bits.iter().all(|&bit| bit < 32);
        check!(bad_status_bits, status_bits, "list bits from 0 to 31");
        let is_free = |&fed: &u16| {
            FedId::new(fed).is_some_and(|id| !matches!(id.subdetector(), System::Ecal | System::Strip))
        };
        check!(
            extra_feds,
            |feds: &[u16]| feds.iter().all(is_free),
            "list ids below {} that are neither ECAL's nor the strips'",
            FedId::COUNT
        );
        let last = Format::MAX_SAMPLES as i16 - 1;
        let is_sample = |sample: &i16| (-1..=last).contains(sample);
        check!(hbhe.sample_of_interest, is_sample, "be from 0 to {last}, or -1 for the marked sample");
        check!(hf.sample_of_interest, is_sample, "be from 0 to {last}, or -1 for the marked sample");
        check!(ho.sample_of_interest, is_sample, "be from 0 to {last}, or -1 for the marked sample");
        check!(hbhe.method0_shift, |shift| (-7..=7).contains(shift), "be from -7 to 7 samples");
        check!(
            hbhe.damaged_photodiodes,
            |list: &[u8]| list.iter().all(|iphi| [6, 32].contains(iphi)),
            "list only 6 and 32"
        );
        check!(mahi.bunch_spacing_ns, |ns| [25, 50].contains(ns), "be 25 or 50");
        within("hcal.mahi", "fit_threshold_gev", self.mahi.fit_threshold_gev, NOT_NEGATIVE)?;
        check!(
            mahi.prefit_max_chi2,
            positive,
            "be finite and positive; `prefit = false` turns the pre-fit off"
        );
        check!(mahi.max_passes, |passes| (1..=MOST_PASSES).contains(passes), "be from 1 to {MOST_PASSES}");
        check!(mahi.chi2_step, positive, "be finite and positive");
        check!(mahi.mean_time_ns, in_steps(-mean, mean), "be a multiple of {step} from -{mean} to {mean}");
        check!(
            mahi.sipm_time_sigma_ns,
            in_steps(step, sigma),
            "be a multiple of {step} from {step} to {sigma}"
        );
        check!(
            mahi.hpd_time_sigma_ns,
            in_steps(step, sigma),
            "be a multiple of {step} from {step} to {sigma}"
        );
        within("hcal.mahi", "min_energy_for_time_gev", self.mahi.min_energy_for_time_gev, NOT_NEGATIVE)?;
        within("hcal.hf", "min_timing_charge_fc", self.hf.min_timing_charge_fc, FINITE)?;
        check!(hf.time_window_ns, window, "be two finite times, the earlier first");
        within("hcal.hf", "min_asymmetry_charge_fc", self.hf.min_asymmetry_charge_fc, FINITE)?;
        check!(hf.asymmetry_window, window, "be two finite values, the lower first");

        let noise = &self.hf.noise;
        check!(hf.noise.ignored_status_bits, status_bits, "list bits from 0 to 31");
        within("hcal.hf.noise", "pet_max_ratio", noise.pet_max_ratio, 0.0..=1.0)?;
        for (key, values, range) in [
            ("long_min_gev", &noise.long_min_gev, LEAST_NOISE_GEV..=f32::MAX),
            ("short_min_gev", &noise.short_min_gev, LEAST_NOISE_GEV..=f32::MAX),
            ("s8s1_min_gev", &noise.s8s1_min_gev, LEAST_NOISE_GEV..=f32::MAX),
            ("s8s1_slopes", &noise.s8s1_slopes, FINITE),
            ("s9s1_slopes", &noise.s9s1_slopes, FINITE),
            ("s9s1_qie8_slopes", &noise.s9s1_qie8_slopes, FINITE),
        ] {
            each_within("hcal.hf.noise", key, values, range)?;
        }
        Ok(())
    }

    /// The sample of interest of a subdetector, as [`Channel::soi`] has it.
    pub(super) fn soi(&self, subdetector: Subdetector) -> u8 {
        let chosen = match subdetector {
            Subdetector::Hb | Subdetector::He => self.hbhe.sample_of_interest,
            Subdetector::Hf => self.hf.sample_of_interest,
            Subdetector::Ho => self.ho.sample_of_interest,
        };
        chosen.try_into().unwrap_or(Channel::FROM_FRAME)
    }

    /// Whether a channel with this status word gets no hit.
    pub(super) fn is_bad(&self, status: u32) -> bool {
        has_any(status, &self.bad_status_bits)
    }

    /// The [`marks`] of a phototube whose first anode has this status word.
    pub(super) fn tube_marks(&self, status: u32) -> u8 {
        let is_ignored = has_any(status, &self.hf.noise.ignored_status_bits);
        (marks::DROPPED * u8::from(self.is_bad(status))) | (marks::IGNORED * u8::from(is_ignored))
    }
}

fn has_any(status: u32, bits: &[u8]) -> bool {
    bits.iter().any(|bit| status >> bit & 1 == 1)
}

impl HbheConfig {
    pub(super) fn damage(&self) -> Damage {
        Damage {
            iphi_6: self.damaged_photodiodes.contains(&6),
            iphi_32: self.damaged_photodiodes.contains(&32),
        }
    }
}

impl HfConfig {
    pub(super) fn cuts(&self) -> Cuts {
        Cuts {
            min_timing_charge: self.min_timing_charge_fc,
            time_window: self.time_window_ns,
            min_asymmetry_charge: self.min_asymmetry_charge_fc,
            asymmetry_window: self.asymmetry_window,
        }
    }
}

impl HfNoiseConfig {
    pub(super) fn rings(&self) -> [Ring; RINGS] {
        std::array::from_fn(|ring| Ring {
            long_threshold: self.long_min_gev[ring],
            short_threshold: self.short_min_gev[ring],
            s8s1_threshold: self.s8s1_min_gev[ring],
            s8s1_slope: self.s8s1_slopes[ring],
            s9s1_slope: self.s9s1_slopes[ring],
            s9s1_qie8_slope: self.s9s1_qie8_slopes[ring],
        })
    }

    pub(super) fn least_threshold(&self) -> f32 {
        [self.long_min_gev, self.short_min_gev, self.s8s1_min_gev]
            .into_iter()
            .flatten()
            .fold(f32::MAX, f32::min)
    }
}

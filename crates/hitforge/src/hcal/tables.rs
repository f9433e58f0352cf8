//! From each channel's plain constants to the tables that the kernels read.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::Arc;

use bytemuck::Zeroable;
use hitforge_conditions::hcal::QieType;
use hitforge_kernels::hcal::Subdetector;
use hitforge_kernels::hcal::channel::{Capacitor, Channel, Constants, Entry};
use hitforge_kernels::hcal::containment::Curve;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::hf::Cuts;
use hitforge_kernels::hcal::mahi::{Profile, Row};
use hitforge_kernels::hcal::pulse::Shape;
use hitforge_kernels::hcal::qie::Coder;

use super::Config;
use super::containment::{Gate, by_reach};
use crate::Result;
use crate::device::Queue;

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
    /// Their widths.
    pub effective_widths: [f32; 4],
    /// In GeV per fC, with the response correction.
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
    /// The checks of an HF anode, if not those of the configuration.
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
            (
                all(&[&self.coder.slopes, &self.gains], |value| value > 0.0),
                "a QIE slope or a gain is not positive",
            ),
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

/// The constants of all channels, as the kernels read them.
pub(super) struct Tables {
    entries: Arc<[Entry]>,
    channels: Arc<[Channel]>,
    containment: Arc<[[f32; 2]]>,
    by_cell: bool,
    pub rows: Arc<[Row]>,
    pub profiles: Arc<[Profile]>,
}

impl Tables {
    pub fn constants(&self, queue: &Queue) -> Result<Constants<'_>> {
        Ok(Constants {
            entries: queue.resident(&self.entries)?,
            channels: queue.resident(&self.channels)?,
            containment: queue.resident(&self.containment)?,
            by_cell: self.by_cell,
        })
    }

    /// The number of entries, if the digis take them in turn.
    pub fn period(&self) -> Option<usize> {
        (!self.by_cell).then_some(self.entries.len())
    }
}

/// Builds [`Tables`] entry by entry. What depends on a pulse shape is computed once for all channels that share it.
pub(super) struct Builder<'a> {
    config: &'a Config,
    entries: Vec<Entry>,
    channels: Vec<Channel>,
    shapes: HashMap<u32, Shape>,
    curves: Vec<((u32, Gate), Curve)>,
    containment: Vec<[f32; 2]>,
    /// The shape of each kind of pulse, and whether it is a SiPM's.
    pulses: Vec<(u32, bool)>,
    rows: Vec<Row>,
    profiles: Vec<Profile>,
}

impl<'a> Builder<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self {
            config,
            entries: Vec::new(),
            channels: Vec::new(),
            shapes: HashMap::new(),
            curves: Vec::new(),
            containment: Vec::new(),
            pulses: Vec::new(),
            rows: vec![Row::zeroed()],
            profiles: Vec::new(),
        }
    }

    /// Adds the entry of a channel that gets no hit.
    pub fn refuse(&mut self, reason: HcalKind) {
        self.entries.push(Entry::refused(reason));
    }

    /// Adds the entry of a channel whose constants have no [flaw](Calibration::flaw), or says why that cannot be done.
    pub fn add(&mut self, own: &Calibration) -> Result<(), String> {
        let is_hbhe = matches!(own.subdetector, Subdetector::Hb | Subdetector::He);
        let is_sipm = own.qie_type == QieType::QIE11;
        let is_effective = is_sipm && self.config.hbhe.effective_pedestals;
        let capacitor = |id: usize| Capacitor {
            offsets: own.coder.offsets.as_chunks().0[id],
            slopes: own.coder.slopes.as_chunks().0[id],
            pedestal: own.pedestals[id],
            dark_charge: if is_effective { own.effective_pedestals[id] - own.pedestals[id] } else { 0.0 },
            width: if is_effective { own.effective_widths[id] } else { own.widths[id] },
            gain: own.gains[id],
        };
        let ([constant, linear, quadratic], pixel) = (own.nonlinearity, own.fc_by_pe);
        let gate = own.containment_phase_ns.filter(|_| own.qie_type != QieType::QIE10).map(|phase_ns| Gate {
            samples: own.samples_to_add,
            phase_ns,
            phase_as_in_simulation: is_hbhe && self.config.hbhe.phase_as_in_simulation,
        });
        let channel = Channel {
            capacitors: std::array::from_fn(capacitor),
            nonlinearity: if is_sipm {
                [quadratic / pixel / pixel, linear / pixel, constant]
            } else {
                [0.0, 0.0, 1.0]
            },
            photoelectron: own.fc_by_pe,
            noise_correlation: own.noise_correlation,
            time_correction: own.time_correction_ns,
            containment: gate.map_or(Ok(Curve::default()), |gate| self.curve(own.pulse_shape, gate))?,
            cuts: own.cuts.unwrap_or(self.config.hf.cuts()),
            pulse: if is_hbhe { self.pulse(own.pulse_shape, is_sipm)? } else { 0 },
            qie_type: own.qie_type.0 as u8,
            first_sample: own.first_sample.unwrap_or(Channel::FROM_FRAME),
            summed_samples: own.samples_to_add,
            corrects_slew: own.corrects_time_slew.into(),
            has_bad_partner: own.has_bad_partner.into(),
            spare: 0,
        };
        self.entries.push(Entry::at(self.channels.len()));
        self.channels.push(channel);
        Ok(())
    }

    fn curve(&mut self, shape_id: u32, gate: Gate) -> Result<Curve, String> {
        if let Some(&(_, curve)) = self.curves.iter().find(|(key, _)| *key == (shape_id, gate)) {
            return Ok(curve);
        }
        let points = gate.containment(shape(&mut self.shapes, shape_id)?).ok_or_else(|| {
            format!(
                "at a phase of {} ns, pulses of shape {shape_id} miss the samples that are added",
                gate.phase_ns
            )
        })?;
        let start = self.containment.len() as u32;
        self.containment.extend(by_reach(&points));
        let curve = Curve { start, end: self.containment.len() as u32 };
        self.curves.push(((shape_id, gate), curve));
        Ok(curve)
    }

    fn pulse(&mut self, shape_id: u32, is_sipm: bool) -> Result<u16, String> {
        if let Some(index) = self.pulses.iter().position(|&key| key == (shape_id, is_sipm)) {
            return Ok(index as u16);
        }
        let (shape, mahi) = (shape(&mut self.shapes, shape_id)?, &self.config.mahi);
        let sigma_ns = if is_sipm { mahi.sipm_time_sigma_ns } else { mahi.hpd_time_sigma_ns };
        self.rows.extend(Row::tabulate(shape, mahi.mean_time_ns, sigma_ns));
        self.profiles.push(Profile::new(shape, mahi.mean_time_ns, sigma_ns));
        self.pulses.push((shape_id, is_sipm));
        Ok(self.pulses.len() as u16 - 1)
    }

    /// The tables, whose entries go by dense index if `by_cell`, and otherwise to the digis in turn.
    pub fn finish(self, by_cell: bool) -> Tables {
        Tables {
            entries: self.entries.into(),
            channels: self.channels.into(),
            containment: self.containment.into(),
            by_cell,
            rows: self.rows.into(),
            profiles: self.profiles.into(),
        }
    }
}

fn shape(known: &mut HashMap<u32, Shape>, id: u32) -> Result<&Shape, String> {
    Ok(match known.entry(id) {
        Occupied(entry) => entry.into_mut(),
        Vacant(entry) => entry.insert(Shape::new(id).ok_or_else(|| format!("there is no pulse shape {id}"))?),
    })
}

//! From each channel's plain constants to the tables that the kernels read.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::Arc;

use bytemuck::Zeroable;
use hitforge_conditions::hcal::{Edge, QieType};
use hitforge_kernels::hcal::channel::{Capacitor, Channel, Constants, Entry};
use hitforge_kernels::hcal::containment::Curve;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::hf::noise::{Ring, TUBES, tube_index};
use hitforge_kernels::hcal::hf_window::{Edges, Function, Window};
use hitforge_kernels::hcal::mahi::{Profile, Row};
use hitforge_kernels::hcal::pulse::Shape;
use hitforge_kernels::hcal::{HcalId, Subdetector};
use hitforge_runtime::Queue;

use super::containment::{Gate, by_reach};
use super::windows::EdgeTable;
use super::{Calibration, Config};
use crate::Result;

/// The constants of all channels, as the kernels read them.
pub(super) struct Tables {
    entries: Arc<[Entry]>,
    channels: Arc<[Channel]>,
    containment: Arc<[[f32; 2]]>,
    functions: Arc<[Function]>,
    numbers: Arc<[f64]>,
    by_cell: bool,
    pub rings: Arc<[Ring]>,
    pub tube_marks: Arc<[u8]>,
    pub rows: Arc<[Row]>,
    pub profiles: Arc<[Profile]>,
}

impl Tables {
    pub fn constants(&self, queue: &Queue) -> Result<Constants<'_>> {
        Ok(Constants {
            entries: queue.resident(&self.entries)?,
            channels: queue.resident(&self.channels)?,
            containment: queue.resident(&self.containment)?,
            edges: Edges {
                functions: queue.resident(&self.functions)?,
                numbers: queue.resident(&self.numbers)?,
            },
            by_cell: self.by_cell,
        })
    }

    pub fn is_calibrated(&self, entry: usize) -> bool {
        self.entries[entry].is_calibrated()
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
    edges: EdgeTable,
    tube_marks: Vec<u8>,
}

impl<'a> Builder<'a> {
    /// `edges` are those that the windows given to [`add`](Self::add) point to.
    pub fn new(config: &'a Config, edges: &[Edge]) -> Self {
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
            edges: EdgeTable::new(edges),
            tube_marks: vec![0; TUBES],
        }
    }

    /// Notes a cell's status word, which HF's noise tests go by.
    pub fn note_status(&mut self, cell: HcalId, status: u32) {
        if let Some(tube) = tube_index(cell) {
            self.tube_marks[tube] = self.config.tube_marks(status);
        }
    }

    /// Adds the entry of a channel that gets no hit.
    pub fn refuse(&mut self, reason: HcalKind) {
        self.entries.push(Entry::refused(reason));
    }

    /// Adds the entry of a channel whose constants have no [flaw](Calibration::flaw), or says why that cannot be done.
    /// An HF anode may have `windows` from the conditions.
    pub fn add(&mut self, own: &Calibration, windows: Option<[Window; 2]>) -> Result<(), String> {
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
        let [time_window, asymmetry_window] = match own.qie_type {
            QieType::QIE10 => self.edges.windows(own.cuts.unwrap_or(self.config.hf.cuts()), windows),
            _ => Zeroable::zeroed(),
        };
        let soi = self.config.soi(own.subdetector);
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
            time_window,
            asymmetry_window,
            pulse: if is_hbhe { self.pulse(own.pulse_shape, is_sipm)? } else { 0 },
            qie_type: own.qie_type.0 as u8,
            first_sample: own
                .first_sample
                .filter(|_| soi == Channel::FROM_FRAME)
                .unwrap_or(Channel::FROM_FRAME),
            summed_samples: own.samples_to_add,
            corrects_slew: own.corrects_time_slew.into(),
            has_bad_partner: own.has_bad_partner.into(),
            soi,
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
            functions: self.edges.functions.into(),
            numbers: self.edges.numbers.into(),
            by_cell,
            rings: self.config.hf.noise.rings().into(),
            tube_marks: self.tube_marks.into(),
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

//! The simulated HCAL of Run 3.
//!
//! Each cell has its own chance of a deposit in each bunch crossing, from a falling spectrum. HF and the trigger towers
//! are read out whole. Elsewhere a cell is read if its deposit is well above the noise, and otherwise by a chance that
//! stands for noise and pile-up passing the zero suppression.

mod constants;
mod front_end;
mod map;
mod pack;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use constants::Cell;
use front_end::Charges;
use hitforge_conditions::hcal::Target;
use hitforge_conditions::{RecordSet, Snapshot};
use hitforge_kernels::hcal::frame::{Encoding, Sample};
use hitforge_kernels::hcal::pulse::Shape;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_kernels::hcal::readout::CAPID_PHASE;
use hitforge_kernels::hcal::slew::Slew;
use hitforge_kernels::hcal::{ElectronicsId, Format, HcalId, Subdetector, TriggerTowerId};
pub use map::electronics_map;
pub use pack::Crates;

use crate::{Deposit, Detector, Event, Occupancy, Random};

type HbheCharges = Charges<8, 3>;
type HoCharges = Charges<10, 4>;
type HfCharges = Charges<3, 1>;

/// The crossings whose pulses reach a frame of HB or HE.
const CROSSINGS: RangeInclusive<i32> = -5..=4;
/// A deposit above this is always read out.
const THRESHOLD_GEV: f32 = 0.3;
const TIME_SPREAD_NS: f32 = 2.0;
/// When a pulse crosses the TDC's threshold, from the start of its sample, and the least charge that does.
const EDGE_NS: f32 = 8.0;
const EDGE_PHOTOELECTRONS: f32 = 25.0;
const HF_EDGE_FC: f32 = 30.0;
const TDC_STEP_NS: f32 = 0.5;
const TRIGGER_SAMPLES: usize = 4;
const TRIGGER_SOI: usize = 2;
const TRIGGER_STEP_GEV: f32 = 0.5;

/// The energy that one crossing leaves in a cell.
#[derive(Clone, Copy)]
struct Spectrum {
    chance: f32,
    scale_gev: f32,
    power: f32,
    /// Short of where the ADC saturates.
    most_gev: f32,
}

impl Spectrum {
    /// The triggered crossing, the others, and the chance that a cell below the threshold is read out.
    fn of(part: Subdetector) -> (Self, Self, f32) {
        let new = |chance, scale_gev, power, most_gev| Self { chance, scale_gev, power, most_gev };
        let none = new(0.0, 0.0, 1.0, 0.0);
        match part {
            Subdetector::Hb => (new(0.3, 0.6, 1.15, 400.0), new(0.15, 0.25, 1.8, 400.0), 0.435),
            Subdetector::He => (new(0.58, 1.3, 1.42, 400.0), new(0.55, 1.5, 2.0, 400.0), 0.75),
            Subdetector::Ho => (new(0.06, 1.5, 2.0, 50.0), none, 0.198),
            Subdetector::Hf => (new(0.8, 12.0, 2.0, 3000.0), new(0.8, 10.0, 2.5, 3000.0), 1.0),
        }
    }

    fn draw(self, random: &mut Random) -> f32 {
        if random.chance(self.chance) {
            random.power_law(self.scale_gev, self.power).min(self.most_gev)
        } else {
            0.0
        }
    }
}

pub(crate) struct Hcal {
    occupancy: Occupancy,
    nominal: Snapshot,
    cells: Vec<Cell>,
    towers: Vec<(ElectronicsId, TriggerTowerId)>,
    /// By CMSSW's number.
    shapes: BTreeMap<u32, Shape>,
    /// Every board, with no frames.
    idle: Crates,
}

impl Hcal {
    pub fn new(occupancy: Occupancy, random: &mut Random) -> Self {
        let (map, mut idle, mut shapes) = (electronics_map(), Crates::default(), BTreeMap::new());
        map.iter().for_each(|(readout, _)| idle.push_words(readout, &[]));
        let tower =
            |(readout, target)| if let Target::Tower(tower) = target { Some((readout, tower)) } else { None };
        let towers = map.iter().filter_map(tower).collect();
        let nominal = constants::nominal(map);
        let cells = Cell::draw_all(&nominal, random);
        for id in cells
            .iter()
            .filter(|cell| cell.id.subdetector() != Subdetector::Hf)
            .map(|cell| cell.settings.pulse_shape())
        {
            shapes.entry(id).or_insert_with(|| Shape::new(id).expect("the nominal shapes are known"));
        }
        Self { occupancy, nominal, cells, towers, shapes, idle }
    }

    /// The triggered crossing's deposit in each phototube of HF and in each other cell, by dense index.
    fn deposits(&self, random: &mut Random) -> Vec<Deposit> {
        let mut deposits = vec![Deposit { det_id: 0, energy: 0.0, time: 0.0 }; HcalId::COUNT];
        for cell in self.cells.iter().filter(|cell| !cell.id.is_second_anode()) {
            let (mut spectrum, ..) = Spectrum::of(cell.id.subdetector());
            if self.occupancy == Occupancy::HeavyIon {
                (spectrum.chance, spectrum.scale_gev) =
                    ((3.0 * spectrum.chance).min(1.0), 4.0 * spectrum.scale_gev);
            } else if self.occupancy.is_pedestal_run() {
                spectrum.chance = 0.0;
            }
            // HF's time is that of the TDC, which counts from the start of the sample.
            let origin = if cell.id.subdetector() == Subdetector::Hf { EDGE_NS } else { 0.0 };
            let (energy, time) = (spectrum.draw(random), random.normal(origin, TIME_SPREAD_NS));
            deposits[index(cell.id)] = Deposit { det_id: cell.id.raw(), energy, time };
        }
        deposits
    }

    /// Adds the frame of `cell` to its board.
    fn read_out(
        &self,
        cell: &Cell,
        deposit: Deposit,
        first_capid: u8,
        crates: &mut Crates,
        random: &mut Random,
    ) {
        let (part, charge) = (cell.id.subdetector(), deposit.energy / cell.gev_per_fc());
        let (_, pile_up, _) = Spectrum::of(part);
        let draw_pile_up = |random: &mut Random| match self.occupancy {
            Occupancy::HeavyIon | Occupancy::Pedestal | Occupancy::GainScan => 0.0,
            _ => pile_up.draw(random) / cell.gev_per_fc(),
        };
        let tdc = |ns: f32| (ns / TDC_STEP_NS).round().clamp(0.0, 49.0) as u8;
        let shape = || &self.shapes[&cell.settings.pulse_shape()];
        match part {
            Subdetector::Hb | Subdetector::He => {
                let mut charges = HbheCharges::new();
                for crossing in CROSSINGS {
                    let charge = if crossing == 0 { charge } else { draw_pile_up(random) };
                    if charge > 0.0 {
                        let time =
                            if crossing == 0 { deposit.time } else { random.normal(0.0, TIME_SPREAD_NS) };
                        charges.add_pulse(shape(), Slew::MEDIUM, crossing, charge, time);
                    }
                }
                // As in real data, the sample of interest has its own phase against the bunch crossing.
                let first_capid = (first_capid + 4 + CAPID_PHASE as u8 - HbheCharges::PRESAMPLES) % 4;
                let mut samples = charges.digitise(cell, Scale::EightBit, first_capid, random);
                let is_hb = part == Subdetector::Hb;
                if charge > EDGE_PHOTOELECTRONS * cell.sipm.fc_by_pe {
                    // HB's TDC tells only whether the pulse is prompt.
                    samples[usize::from(HbheCharges::PRESAMPLES)].tdc =
                        if is_hb { 0 } else { tdc(EDGE_NS + deposit.time) };
                }
                let encoding = if is_hb { Encoding::Qie11Hb } else { Encoding::Qie11He };
                crates.push(cell.readout, HbheCharges::format(encoding), &samples);
            }
            Subdetector::Ho => {
                let mut charges = HoCharges::new();
                charges.add_pulse(shape(), Slew::SLOW, 0, charge, deposit.time);
                let samples = charges.digitise(cell, Scale::SevenBit, first_capid, random);
                crates.push(cell.readout, HoCharges::format(Encoding::Qie8Packed), &samples);
            }
            Subdetector::Hf => {
                // A pulse fits into its sample, and each anode sees half of the light.
                let charges: HfCharges =
                    Charges([draw_pile_up(random), charge, draw_pile_up(random)].map(|tube| 0.5 * tube));
                let mut samples = charges.digitise(cell, Scale::EightBit, first_capid, random);
                if 0.5 * charge > HF_EDGE_FC {
                    samples[usize::from(HfCharges::PRESAMPLES)].tdc = tdc(deposit.time);
                }
                crates.push(cell.readout, HfCharges::format(Encoding::Qie10), &samples);
            }
        }
    }

    /// Adds each tower's transverse energy in the triggered crossing, on a linear scale.
    fn add_primitives(&self, deposits: &[Deposit], crates: &mut Crates) {
        let mut sums = BTreeMap::new();
        for deposit in deposits.iter().filter(|deposit| deposit.energy > 0.0) {
            if let Some(tower) = HcalId::from_raw(deposit.det_id).and_then(map::tower) {
                *sums.entry(tower).or_insert(0.0) += deposit.energy;
            }
        }
        for (readout, tower) in &self.towers {
            // The rings are 0.087 wide up to the 20th, and about 0.15 beyond.
            let ring = tower.ieta().abs() as f32 - 0.5;
            let eta = 0.087 * ring.min(20.0) + 0.15 * (ring - 20.0).max(0.0);
            let code =
                sums.get(tower).map_or(0, |energy| (energy / (libm::coshf(eta) * TRIGGER_STEP_GEV)) as u8);
            let mut samples = [Sample::default(); TRIGGER_SAMPLES];
            samples[TRIGGER_SOI] = Sample { adc: code, marks: Sample::SOI, ..Sample::default() };
            crates.push(*readout, Format::new(Encoding::TriggerUhtr, TRIGGER_SAMPLES, 0, 0), &samples);
        }
    }
}

fn index(cell: HcalId) -> usize {
    cell.dense_index().expect("a map holds only cells of the detector")
}

impl Detector for Hcal {
    fn add_conditions(&self, records: &mut RecordSet) {
        constants::add_records(&self.cells, &self.nominal, records);
        if self.occupancy.is_pedestal_run() {
            constants::add_digitised_noise(&self.cells, records);
        }
    }

    fn add_event(&self, random: &mut Random, event: &mut Event) {
        let mut crates = self.idle.clone();
        if self.occupancy != Occupancy::Empty {
            let (deposits, first_capid) = (self.deposits(random), (event.id.bunch_crossing % 4) as u8);
            for cell in self.cells.iter().filter(|cell| !cell.is_dead()) {
                let (deposit, (.., by_chance)) =
                    (deposits[index(cell.id.first_anode())], Spectrum::of(cell.id.subdetector()));
                if self.occupancy == Occupancy::Full
                    || self.occupancy.is_pedestal_run()
                    || deposit.energy > THRESHOLD_GEV
                    || random.chance(by_chance)
                {
                    self.read_out(cell, deposit, first_capid, &mut crates, random);
                    if deposit.energy > 0.0 && cell.is_good() && !cell.id.is_second_anode() {
                        event.truth.hcal.push(deposit);
                    }
                }
            }
            self.add_primitives(&deposits, &mut crates);
        }
        event.truth.hcal.sort_unstable_by_key(|deposit| deposit.det_id);
        event.fragments.extend(crates.pack(event.id));
    }
}

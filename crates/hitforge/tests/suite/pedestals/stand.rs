//! A test stand whose every sample a test can change: one FED of ECAL, and an HCAL board for each chip.

use std::array::from_fn;
use std::sync::LazyLock;

use hitforge::{DetectorId, Device};
use hitforge_conditions::hcal::Target;
use hitforge_conditions::{RecordSet, Snapshot, ecal, hcal};
use hitforge_detectors::wiring::Group;
use hitforge_kernels::ecal::{self as crystals, Dcc, EcalId, Frame, Gain};
use hitforge_kernels::hcal::frame::{Encoding, Sample};
use hitforge_kernels::hcal::{ElectronicsId, Format, HcalId, Subdetector};
use hitforge_raw::EventId;
use hitforge_sim::ecal::DccEvent;
use hitforge_sim::hcal::Crates;
use hitforge_sim::{Event, Occupancy, Options, Random, Simulation};
use tempfile::TempPath;

use crate::support::jobs::{Setup, frd};
use crate::support::pedestals::Measured;

pub const EVENTS: usize = 48;
const DCC: u32 = 10;

/// Every record of the simulated calorimeters.
pub static CONDITIONS: LazyLock<RecordSet> = LazyLock::new(|| {
    Simulation::new(Options { strip: false, ..Options::new(Occupancy::Pedestal) }).conditions()
});
pub static TRUTH: LazyLock<Snapshot> = LazyLock::new(|| CONDITIONS.clone().snapshot(false).unwrap());

/// The maps alone.
pub fn maps() -> RecordSet {
    let mut maps = RecordSet::new("maps");
    maps.insert::<ecal::ElectronicsMap>(TRUTH.get::<ecal::ElectronicsMap>().unwrap());
    maps.insert::<hcal::ElectronicsMap>(TRUTH.get::<hcal::ElectronicsMap>().unwrap());
    maps
}

/// A job with those, and the QIE constants.
pub fn setup() -> Setup {
    let mut records = maps();
    records.insert::<hcal::QieData>(TRUTH.get::<hcal::QieData>().unwrap());
    Setup::new(&[DetectorId::Ecal, DetectorId::Hcal], [records.into()])
}

/// A channel's ADC counts in each event. An event without any has no frame.
pub type Counts = Vec<Vec<u16>>;

#[derive(Clone)]
pub struct Crystal {
    pub id: EcalId,
    readout: crystals::ElectronicsId,
    pub counts: Counts,
    /// By event.
    pub gains: Vec<Gain>,
}

#[derive(Clone)]
pub struct Cell {
    pub id: HcalId,
    readout: ElectronicsId,
    pub counts: Counts,
}

#[derive(Clone)]
pub struct Stand {
    /// In the order of the readout, so each 25 are a tower.
    pub crystals: Vec<Crystal>,
    pub cells: Vec<Cell>,
}

/// The capacitor of a sample of an event.
pub fn capacitor(event: usize, sample: usize) -> usize {
    (event + sample) % 4
}

/// Uniform noise, which has no tail that could pass for a signal. All samples of a frame share a part of it.
pub fn noise(random: &mut Random, samples: usize, lowest: u16, range: u32) -> Counts {
    let frame = |_| {
        let shared = lowest + random.below(2) as u16;
        (0..samples).map(|_| shared + random.below(range) as u16).collect()
    };
    (0..EVENTS).map(frame).collect()
}

impl Stand {
    /// HCAL's pedestals lie where the QIE's bins widen.
    pub fn new() -> Self {
        let random = &mut Random::new(1, "stand", 0);
        let readouts =
            EcalId::all().filter_map(|id| Some((id, crystals::ElectronicsId::of_barrel_crystal(id)?)));
        let mut readouts = Vec::from_iter(readouts.filter(|(_, readout)| readout.dcc().number() == DCC));
        readouts.sort_by_key(|(_, readout)| readout.index());
        let crystal = |(id, readout)| {
            let lowest = 180 + random.below(40) as u16;
            Crystal { id, readout, counts: noise(random, 10, lowest, 5), gains: vec![Gain::X12; EVENTS] }
        };
        let crystals = readouts.into_iter().map(crystal).collect();

        let map = TRUTH.get::<hcal::ElectronicsMap>().unwrap();
        let links = || {
            map.iter().filter_map(
                |(readout, target)| if let Target::Cell(id) = target { Some((id, readout)) } else { None },
            )
        };
        let boards = [Subdetector::Hb, Subdetector::Hf, Subdetector::Ho]
            .map(|part| Group::board(links().find(|(id, _)| id.subdetector() == part).unwrap().1));
        let cell = |(id, readout): (HcalId, _)| {
            let lowest = 12 + random.below(3) as u16;
            Cell { id, readout, counts: noise(random, format(id).samples(), lowest, 4) }
        };
        let cells =
            links().filter(|(_, readout)| boards.contains(&Group::board(*readout))).map(cell).collect();
        Self { crystals, cells }
    }

    /// The counts of every channel.
    pub fn counts(&mut self) -> impl Iterator<Item = &mut Counts> {
        self.crystals
            .iter_mut()
            .map(|own| &mut own.counts)
            .chain(self.cells.iter_mut().map(|own| &mut own.counts))
    }

    pub fn events(&self) -> Vec<Event> {
        (0..EVENTS).map(|event| self.event(event)).collect()
    }

    fn event(&self, event: usize) -> Event {
        let id = EventId::new(1, 1, event as u64 + 1);
        let mut sent = DccEvent::default();
        for own in self.crystals.iter().filter(|own| !own.counts[event].is_empty()) {
            let samples =
                from_fn(|sample| crystals::Sample::new(own.counts[event][sample], own.gains[event]));
            sent.channels.push((own.readout, Frame(samples)));
        }
        let mut crates = Crates::default();
        for own in self.cells.iter().filter(|own| !own.counts[event].is_empty()) {
            let sample = |(place, &adc): (usize, &u16)| Sample {
                adc: adc as u8,
                capid: capacitor(event, place) as u8,
                marks: Sample::marks(place == 1, false, false),
                ..Sample::default()
            };
            crates.push(
                own.readout,
                format(own.id),
                &Vec::from_iter(own.counts[event].iter().enumerate().map(sample)),
            );
        }
        let fragments = [vec![sent.pack(Dcc::new(DCC).unwrap(), id)], crates.pack(id)].concat();
        Event { id, fragments, truth: Default::default() }
    }

    pub fn file(&self) -> TempPath {
        frd(&self.events())
    }

    pub fn measure(&self, device: &Device, setup: &Setup) -> hitforge::Result<Measured> {
        Measured::by(&setup.job(device, &[&self.file()])?)
    }
}

fn format(cell: HcalId) -> Format {
    let (encoding, samples) = match cell.subdetector() {
        Subdetector::Hb => (Encoding::Qie11Hb, 8),
        Subdetector::He => (Encoding::Qie11He, 8),
        Subdetector::Hf => (Encoding::Qie10, 3),
        Subdetector::Ho => (Encoding::Qie8Packed, 10),
    };
    Format::new(encoding, samples, 1, 0)
}

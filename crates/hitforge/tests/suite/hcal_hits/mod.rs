//! HCAL's reconstruction, on a test stand of a few cells with nominal constants.

pub mod cases;
pub mod conditions;
pub mod forward;
pub mod mahi;
pub mod physics;

use hitforge::{DetectorId, Device, Hits, Reconstruction, Settings};
use hitforge_conditions::hcal::{
    Cells, ElectronicsMap, Gains, Map, Pedestals, QieData, QieType, QieTypes, Target,
};
use hitforge_conditions::{Moment, Record, RecordSet, Snapshot, Sources};
use hitforge_kernels::hcal::frame::{self, Encoding, Sample};
use hitforge_kernels::hcal::pulse::Shape;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_kernels::hcal::slew::Slew;
use hitforge_kernels::hcal::{ElectronicsId, Format, HcalId, Subdetector};
use hitforge_raw::{Batch, EventId};
use hitforge_sim::hcal::Crates;

use crate::support::table::Table;

/// A run of 2024.
const RUN: u32 = 380_000;
/// The TDC code of a sample in which the pulse does not cross the threshold.
const NO_EDGE: u8 = 63;

fn cell(part: Subdetector, ieta: i32, iphi: i32, depth: i32) -> HcalId {
    HcalId::new(part, ieta, iphi, depth).unwrap()
}

/// A cell with a SiPM and QIE11, for `n` below 4.
fn sipm(n: i32) -> HcalId {
    cell(Subdetector::He, 20 + n, 1, 4)
}

/// A cell with QIE8, on one of the damaged photodiodes.
fn hpd() -> HcalId {
    cell(Subdetector::Hb, -2, 32, 1)
}

fn outer() -> HcalId {
    cell(Subdetector::Ho, 1, 1, 4)
}

/// One of the two QIE10 anodes of a phototube, for `tube` below 3.
fn anode(tube: i32, side: i32) -> HcalId {
    cell(Subdetector::Hf, 30 + tube, 1, 1 + 2 * side)
}

/// A phototube with QIE8.
fn old_tube() -> HcalId {
    cell(Subdetector::Hf, 35, 1, 2)
}

/// Each cell has a FED to itself, so that frames of any length can be mixed.
fn cabling() -> Vec<(ElectronicsId, HcalId, QieType)> {
    let sipms = (0..4).map(|n| (sipm(n), QieType::QIE11));
    let anodes = (0..6).map(|n| (anode(n / 2, n % 2), QieType::QIE10));
    let cells = sipms.chain(anodes).chain([hpd(), outer(), old_tube()].map(|cell| (cell, QieType::QIE8)));
    (20..)
        .zip(cells)
        .map(|(crate_id, (cell, chip))| (ElectronicsId::utca(crate_id, 1, 0, 0), cell, chip))
        .collect()
}

/// The frame of one cell.
#[derive(Clone)]
struct Frame {
    cell: HcalId,
    encoding: Encoding,
    soi: usize,
    flags: u16,
    samples: Vec<Sample>,
}

struct Stand {
    records: RecordSet,
    /// The constants that frames are made with. Changes to `records` do not reach them.
    nominal: Snapshot,
    settings: Settings,
    run: u32,
    bunch_crossing: u16,
}

impl Stand {
    fn new() -> Self {
        let mut records = RecordSet::new("stand");
        let links = cabling().into_iter().map(|(readout, cell, _)| (readout, Target::Cell(cell)));
        records.insert::<ElectronicsMap>(links.collect::<Map>());
        records.insert::<QieTypes>(
            cabling().into_iter().map(|(_, cell, chip)| (cell, chip)).collect::<Cells<_>>(),
        );
        let settings = Settings { detectors: vec![DetectorId::Hcal], ..Settings::default() };
        Self {
            nominal: Sources::open([records.clone().into()], true).unwrap().at(Moment::run(RUN)),
            records,
            settings,
            run: RUN,
            bunch_crossing: 0,
        }
    }

    fn set(mut self, assignment: &str) -> Self {
        self.settings.changes.set(assignment).unwrap();
        self
    }

    fn constant<R: Record<Data = Cells<V>>, V: Copy>(&self, cell: HcalId) -> V {
        *self.nominal.get::<R>().unwrap().get(cell).unwrap()
    }

    /// Gives a record whose rows are `change` of the nominal ones. `None` leaves a row out.
    fn with<R: Record<Data = Cells<V>>, V: Copy>(mut self, change: impl Fn(HcalId, V) -> Option<V>) -> Self {
        let table = self.nominal.get::<R>().unwrap();
        let rows = table.iter().filter_map(|(cell, &value)| Some((cell, change(cell, value)?)));
        self.records.insert::<R>(rows.collect::<Cells<V>>());
        self
    }

    /// The frame with `signal(k)` fC above the plain pedestal in sample `k`.
    fn frame(&self, cell: HcalId, length: usize, soi: usize, signal: impl Fn(usize) -> f32) -> Frame {
        let (encoding, scale) = match self.constant::<QieTypes, _>(cell) {
            QieType::QIE11 => (Encoding::Qie11He, Scale::EightBit),
            QieType::QIE10 => (Encoding::Qie10, Scale::EightBit),
            _ => (Encoding::Qie8Packed, Scale::SevenBit),
        };
        let (coder, pedestals) =
            (self.constant::<QieData, _>(cell), self.constant::<Pedestals, _>(cell).values);
        let sample = |k: usize| Sample {
            adc: coder.digitise(scale, pedestals[k % 4] + signal(k), k),
            capid: k as u8 % 4,
            tdc: NO_EDGE,
            marks: Sample::marks(k == soi, false, false),
            ..Sample::default()
        };
        Frame { cell, encoding, soi, flags: 0, samples: (0..length).map(sample).collect() }
    }

    /// The frame of pulses that each have a crossing, an energy in GeV and a delay in ns.
    fn pulses(&self, cell: HcalId, length: usize, soi: usize, pulses: &[(i32, f32, f32)]) -> Frame {
        let (shape, slew) = match (cell.subdetector(), self.constant::<QieTypes, _>(cell)) {
            (Subdetector::Hf, _) => (301, Slew::NONE),
            (Subdetector::Ho, _) => (201, Slew::SLOW),
            (_, QieType::QIE8) => (105, Slew::MEDIUM),
            _ => (208, Slew::MEDIUM),
        };
        let (shape, gain) = (Shape::new(shape).unwrap(), self.constant::<Gains, _>(cell)[0]);
        self.frame(cell, length, soi, |k| {
            let charge = |&(crossing, gev, late): &(i32, f32, f32)| {
                let delay = f64::from(late + slew.delay(gev / gain));
                gev / gain * shape.in_sample(k as i32 - soi as i32 - crossing, delay) as f32
            };
            pulses.iter().map(charge).sum()
        })
    }

    /// An ordinary frame of `cell`, with an in-time pulse.
    fn hit(&self, cell: HcalId, gev: f32) -> Frame {
        match cell.subdetector() {
            Subdetector::Hf => self.pulses(cell, 4, 1, &[(0, gev, 7.0)]),
            Subdetector::Ho => self.pulses(cell, 10, 4, &[(0, gev, 7.0)]),
            _ => self.pulses(cell, 8, 3, &[(0, gev, 0.0)]),
        }
    }

    /// An ordinary frame of every cell.
    fn everything(&self, gev: f32) -> Vec<Frame> {
        cabling().into_iter().map(|(_, cell, _)| self.hit(cell, gev)).collect()
    }

    fn batch(&self, events: &[Vec<Frame>]) -> Batch {
        let (mut batch, cabling) = (Batch::new(), cabling());
        for (number, frames) in (1..).zip(events) {
            let mut crates = Crates::default();
            let id = EventId { bunch_crossing: self.bunch_crossing, ..EventId::new(self.run, 1, number) };
            for frame in frames {
                let readout = cabling.iter().find(|link| link.1 == frame.cell).unwrap().0;
                crates.push(
                    readout,
                    Format::new(frame.encoding, frame.samples.len(), frame.soi as u8, frame.flags),
                    &frame.samples,
                );
            }
            let fragments = crates.pack(id);
            let fed = |words: &[u64]| hitforge_kernels::fed::Header(words[0]).source_id();
            batch.push_event(id, fragments.iter().map(|words| (fed(words), words)));
        }
        batch
    }

    fn reconstruction(&self) -> Reconstruction {
        Reconstruction::new(
            self.settings.clone(),
            Sources::open([self.records.clone().into()], true).unwrap(),
        )
        .unwrap()
    }

    fn run(&self, device: &Device, events: &[Vec<Frame>]) -> Hits {
        self.reconstruction().run(&device.queue().unwrap(), &mut self.batch(events)).unwrap().remove(0)
    }

    /// The hits of HB and HE, for an event of each frame.
    fn fit(&self, device: &Device, frames: impl IntoIterator<Item = Frame>) -> Vec<Table> {
        let events: Vec<_> = frames.into_iter().map(|frame| vec![frame]).collect();
        let table = Table(self.run(device, &events).table);
        (0..events.len()).map(|event| table.collection("RecHitHBHE", event)).collect()
    }
}

/// The cells that have a hit in an event, in the order of the three collections.
fn cells_with_hits(hits: &Hits, event: usize) -> Vec<HcalId> {
    let ids = |name| Table(hits.table.clone()).collection(name, event).column::<u32>("detId");
    ["RecHitHBHE", "RecHitHO", "RecHitHF"]
        .into_iter()
        .flat_map(ids)
        .map(|id| HcalId::from_raw(id).unwrap())
        .collect()
}

#[track_caller]
fn assert_near(value: f32, expected: f32, tolerance: f32) {
    assert!((value - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

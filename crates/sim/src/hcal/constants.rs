//! Each cell's constants: the nominal ones, spread about as widely as those of Run 3 are.

use std::array::from_fn;

use hitforge_conditions::hcal::{
    Cells, ChannelQuality, EffectivePedestalWidths, EffectivePedestals, ElectronicsMap, Gains, Map, Pedestal,
    PedestalWidths, Pedestals, QieData, QieTypes, RecoParam, RecoParams, ResponseCorrections,
    SipmCharacteristics, SipmParameter, SipmParameters, Target, TimeCorrections,
};
use hitforge_conditions::{Record, RecordSet, Snapshot};
use hitforge_kernels::hcal::qie::{Coder, Scale};
use hitforge_kernels::hcal::{ElectronicsId, HcalId, SAMPLE_NS, Subdetector};

use crate::Random;

/// The status of a cell that sends nothing.
const DEAD: u32 = 1 << 5;
/// The status of a cell that is read out, and is to be ignored.
const MASKED: u32 = 1 << 1;
/// The share of the cells of HB and HE that is dead, and also the share that is masked.
const BAD_SHARE: f32 = 5e-4;

/// Where in its sample the reconstruction finds an HO pulse that is on time. The time correction takes that off.
const HO_TIME_NS: f32 = 17.3;

const HAS_NOMINAL: &str = "every cell of a map has nominal constants";

/// One cell. Charges are in fC.
pub(super) struct Cell {
    pub id: HcalId,
    pub readout: ElectronicsId,
    pub coder: Coder,
    pub pedestals: [f32; 4],
    plain_widths: [f32; 4],
    /// The mean charge of the dark current in a sample.
    pub dark_charge: f32,
    /// The noise, with that of the dark current.
    pub widths: [f32; 4],
    gain: f32,
    response: f32,
    pub sipm: SipmParameter,
    pub nonlinearity: [f32; 3],
    pub settings: RecoParam,
    status: u32,
}

pub(super) fn nominal(map: Map) -> Snapshot {
    let mut records = RecordSet::new("simulation");
    records.insert::<ElectronicsMap>(map);
    records.snapshot(true).expect(HAS_NOMINAL)
}

fn table<R: Record>(nominal: &Snapshot) -> std::sync::Arc<R::Data> {
    nominal.get::<R>().expect(HAS_NOMINAL)
}

impl Cell {
    /// Every cell of the map, in the order in which its board sends it.
    pub fn draw_all(nominal: &Snapshot, random: &mut Random) -> Vec<Self> {
        let (coders, gains) = (table::<QieData>(nominal), table::<Gains>(nominal));
        let (pedestals, widths) = (table::<Pedestals>(nominal), table::<PedestalWidths>(nominal));
        let (sipms, types) = (table::<SipmParameters>(nominal), table::<SipmCharacteristics>(nominal));
        let settings = table::<RecoParams>(nominal);
        let draw = |(readout, target)| {
            let Target::Cell(id) = target else { return None };
            let (mut coder, mut sipm) = (*coders.get(id)?, *sipms.get(id)?);
            let has_sipm = matches!(id.subdetector(), Subdetector::Hb | Subdetector::He);
            let (pedestal, width, dark_charge, dark_width) = match id.subdetector() {
                Subdetector::Hb => {
                    (93.0, 15.0, random.normal(54.0, 12.0).max(10.0), random.normal(30.0, 4.0))
                }
                Subdetector::He => (98.0, 15.0, random.normal(14.0, 1.5), random.normal(15.5, 1.5)),
                _ => (pedestals.get(id)?.values[0], widths.get(id)?.values[0], 0.0, 0.0),
            };
            let (pedestal, chip) = (pedestal * random.normal(1.0, 0.05), random.normal(1.0, 0.02));
            coder.slopes = coder.slopes.map(|slope| slope * chip * random.normal(1.0, 0.003));
            sipm.fc_by_pe *= random.normal(1.05, 0.05);
            sipm.dark_current = dark_charge / SAMPLE_NS;
            let plain_widths: [f32; 4] = from_fn(|_| width * random.normal(1.0, 0.03));
            let status = if has_sipm && random.chance(2.0 * BAD_SHARE) {
                [DEAD, MASKED][random.below(2) as usize]
            } else {
                0
            };
            Some(Self {
                id,
                readout,
                coder,
                pedestals: from_fn(|_| pedestal * random.normal(1.0, 0.02)),
                plain_widths,
                dark_charge,
                widths: plain_widths.map(|width| libm::hypotf(width, dark_width)),
                gain: gains.get(id)?[0] * libm::expf(random.normal(0.1, 0.15)),
                response: random.normal(1.0, 0.05),
                sipm,
                nonlinearity: types.get(sipm.sipm_type).map_or([1.0, 0.0, 0.0], |sipm| sipm.nonlinearity),
                settings: *settings.get(id)?,
                status,
            })
        };
        table::<ElectronicsMap>(nominal).iter().filter_map(draw).collect()
    }

    /// In GeV/fC, with the response correction.
    pub fn gev_per_fc(&self) -> f32 {
        self.gain * self.response
    }

    pub fn is_dead(&self) -> bool {
        self.status == DEAD
    }

    pub fn is_good(&self) -> bool {
        self.status == 0
    }
}

fn of<V>(cells: &[Cell], value: fn(&Cell) -> V) -> Cells<V> {
    cells.iter().map(|cell| (cell.id, value(cell))).collect()
}

/// Puts the means and the scatter of the digitised samples in the place of those of the charge before the QIE.
pub(super) fn add_digitised_noise(cells: &[Cell], records: &mut RecordSet) {
    /// A SiPM's response to its dark current.
    fn response(cell: &Cell) -> f32 {
        1.0 / cell.nonlinearity[0]
    }
    fn rounded(cell: &Cell, widths: [f32; 4]) -> Pedestal {
        // The pedestals lie among the narrowest bins, which are the same on both scales.
        let rounding = |capacitor| cell.coder.step(Scale::EightBit, 0, capacitor) / 12f32.sqrt();
        Pedestal::new(from_fn(|i| libm::hypotf(response(cell) * widths[i], rounding(i))), false)
    }
    records.insert::<EffectivePedestals>(of(cells, |cell| {
        Pedestal::new(cell.pedestals.map(|plain| plain + response(cell) * cell.dark_charge), false)
    }));
    records.insert::<PedestalWidths>(of(cells, |cell| rounded(cell, cell.plain_widths)));
    records.insert::<EffectivePedestalWidths>(of(cells, |cell| rounded(cell, cell.widths)));
}

pub(super) fn add_records(cells: &[Cell], nominal: &Snapshot, records: &mut RecordSet) {
    records.insert::<ElectronicsMap>(table::<ElectronicsMap>(nominal));
    records.insert::<QieTypes>(table::<QieTypes>(nominal));
    records.insert::<RecoParams>(table::<RecoParams>(nominal));
    records.insert::<SipmCharacteristics>(table::<SipmCharacteristics>(nominal));
    records.insert::<QieData>(of(cells, |cell| cell.coder));
    records.insert::<Pedestals>(of(cells, |cell| Pedestal::new(cell.pedestals, false)));
    records.insert::<EffectivePedestals>(of(cells, |cell| {
        Pedestal::new(cell.pedestals.map(|plain| plain + cell.dark_charge), false)
    }));
    records.insert::<PedestalWidths>(of(cells, |cell| Pedestal::new(cell.plain_widths, false)));
    records.insert::<EffectivePedestalWidths>(of(cells, |cell| Pedestal::new(cell.widths, false)));
    records.insert::<Gains>(of(cells, |cell| [cell.gain; 4]));
    records.insert::<ResponseCorrections>(of(cells, |cell| cell.response));
    records.insert::<TimeCorrections>(of(cells, |cell| {
        if cell.id.subdetector() == Subdetector::Ho { HO_TIME_NS } else { 0.0 }
    }));
    records.insert::<ChannelQuality>(of(cells, |cell| cell.status));
    records.insert::<SipmParameters>(of(cells, |cell| cell.sipm));
}

//! The real HCAL tables load, with the rows and values that they are known to have.

use std::collections::BTreeMap;
use std::sync::Arc;

use hitforge_conditions::hcal::*;
use hitforge_conditions::{Kind, Mode, Moment, Record, Snapshot, Source, Sources};
use hitforge_detectors::hcal::Cabling;
use hitforge_kernels::hcal::{HcalId, Subdetector};

use crate::support::data;
use crate::support::hcal_raw::reference_map;

crate::tests! {
    host: [
        maps_have_their_rows,
        maps_hold_those_of_the_reference,
        maps_tell_the_chips_of_their_era,
        qie_constants,
        pedestals_in_either_unit,
        widths_in_each_layout,
        gains_corrections_and_status,
        tables_of_the_zdc_have_no_cells,
    ],
}

const RUN_1: [usize; 4] = [2592, 2592, 2160, 1728];
const RUN_3: [usize; 4] = [9072, 6768, 2160, 3456];
const ERA_M: &[&str] =
    &["Emap_ngHB_M_20191029", "Emap_ngHE_M_20191029", "Emap_ngHF_M_20191029", "Emap_HO_M_20191029"];
const ERA_K: &str = "2018HCALEMap_All_K_20180228";
const ERA_G: &str = "version_G_emap_all_ngHF2016";

/// The conditions with the files `names` joined as the record `R`. A name without a folder is one of the real tables.
fn open<R: Record>(names: &[&str]) -> Snapshot {
    let source = |(index, name): (usize, &&str)| {
        let path = if name.contains('/') {
            data(name)
        } else {
            data(&format!("real/conditions/hcal/{name}.txt.zst"))
        };
        Source::record(Kind::of::<R>(), path).with_mode(if index == 0 { Mode::Replace } else { Mode::Patch })
    };
    Sources::open(names.iter().enumerate().map(source), true).unwrap().at(Moment::run(1))
}

fn load<R: Record>(name: &str) -> Arc<R::Data> {
    let snapshot = open::<R>(&[name]);
    let table = snapshot.get::<R>().unwrap();
    assert_eq!(snapshot.sources().warnings(), [""; 0], "{name}");
    table
}

fn by_subdetector(cells: impl IntoIterator<Item = HcalId>) -> [usize; 4] {
    let mut counts = [0; 4];
    cells.into_iter().for_each(|cell| counts[cell.subdetector() as usize - 1] += 1);
    counts
}

fn rows<V>(table: &Cells<V>) -> [usize; 4] {
    by_subdetector(table.iter().map(|(cell, _)| cell))
}

fn cell(subdetector: Subdetector, ieta: i32, iphi: i32, depth: i32) -> HcalId {
    HcalId::new(subdetector, ieta, iphi, depth).unwrap()
}

fn first_hb() -> HcalId {
    cell(Subdetector::Hb, -1, 1, 1)
}

fn maps_have_their_rows() {
    let maps: [(&[&str], usize, [usize; 4], usize); 6] = [
        (&["official_emap_v7.00_081109"], 13907, RUN_1, 4176),
        (&["version_E_emap"], 13907, RUN_1, 4176),
        (&[ERA_G], 23923, [2592, 2592, 2160, 1752], 9000),
        (&[ERA_K], 20501, [2592, 6768, 2160, 3456], 4824),
        (ERA_M, 2376 + 9216 + 6912 + 3456, RUN_3, 0),
        (&["conddb/hcal_text/emap_2025_full.txt.zst"], 27243, RUN_3, 4844),
    ];
    for (names, channels, cells, triggers) in maps {
        let map = open::<ElectronicsMap>(names).get::<ElectronicsMap>().unwrap();
        let towers = map.iter().filter(|(_, target)| matches!(target, Target::Tower(_))).count();
        assert_eq!(
            (map.iter().len(), by_subdetector(map.cells()), towers),
            (channels, cells, triggers),
            "{names:?}"
        );
        let cabling = Cabling::new(&map).unwrap();
        assert!(map.iter().all(|(readout, target)| cabling.id(readout) == target.raw().unwrap_or(0)));
    }
}

fn maps_hold_those_of_the_reference() {
    let run3 = [&[ERA_K], ERA_M].concat();
    for (name, files) in [("run1", &["version_E_emap"][..]), ("2016_hf", &[ERA_G]), ("run3", &run3)] {
        let (map, reference) =
            (open::<ElectronicsMap>(files).get::<ElectronicsMap>().unwrap(), reference_map(name));
        let ours: BTreeMap<_, _> = map.iter().collect();
        assert_ne!(reference.iter().len(), 0);
        for (readout, target) in reference.iter() {
            assert_eq!(
                (ours.get(&readout), map.get(readout)),
                (Some(&target), Some(target)),
                "{name}: {readout}"
            );
        }
    }
}

fn maps_tell_the_chips_of_their_era() {
    let eras: [(&[&str], [usize; 4]); 4] = [
        (&["version_E_emap"], [0; 4]),
        (&[ERA_G], [0, 0, 0, 24]),
        (&[ERA_K], [0, 6768, 0, 3456]),
        (ERA_M, [9072, 6768, 0, 3456]),
    ];
    for (names, upgraded) in eras {
        let snapshot = open::<ElectronicsMap>(names);
        let chips = snapshot.get::<QieTypes>().unwrap();
        let new = chips.iter().filter(|(_, chip)| **chip != QieType::QIE8);
        assert_eq!(by_subdetector(new.map(|(cell, _)| cell)), upgraded, "{names:?}");
        assert_eq!(snapshot.get::<EffectivePedestalWidths>().unwrap().len(), chips.len());
    }
}

fn qie_constants() {
    use Subdetector::*;
    let tables = [
        ("qie_normalmode_v6_cand2", RUN_1, cell(Ho, -15, 1, 4), [0.2293, 0.68, 5.6198, 69.882], 0.9488),
        ("DumpQIEData_v7.02_offline_Run220500", RUN_1, first_hb(), [0.1008, 4.4015, 8.3933, -1.2375], 0.9421),
        (
            "2018HCALQIE_All_K_20180215_Shunt6",
            [2592, 188, 2160, 3456],
            cell(Hb, 16, 71, 2),
            [-0.9611, 0.888, 6.5222, 74.6501],
            0.9059,
        ),
        (
            "qiedata_HB_pt5_RM_shunt6",
            [9072, 0, 0, 0],
            cell(Hb, -16, 2, 1),
            [-0.5, 4.01937, 38.68527, 245.50975],
            0.05428,
        ),
    ];
    for (name, cells, first, offsets, slope) in tables {
        let table = load::<QieData>(name);
        let coder = table.get(first).unwrap();
        assert_eq!(
            (rows(&table), &coder.offsets[..4], coder.slopes[0]),
            (cells, &offsets[..], slope),
            "{name}"
        );
    }
    let hf = load::<QieData>("dbQIE10_ngHF_3456chs_2017May26");
    assert_eq!((rows(&hf), hf.get(cell(Hf, 34, 1, 2)).unwrap().offsets[3]), ([0, 0, 0, 3456], -357.696));
}

fn pedestals_in_either_unit() {
    let ho = cell(Subdetector::Ho, -15, 1, 4);
    let tables = [
        ("hcal_pedestals_ADC_v2", RUN_1, first_hb(), [3.36323, 2.79465, 3.28763, 3.17085], true),
        ("hcal_pedestals_fC_v5", RUN_1, first_hb(), [2.79503, 2.34877, 2.52458, 2.99754], false),
        (
            "pedestals_run3_fC",
            [9064, 6768, 2145, 3456],
            first_hb(),
            [148.282, 154.573, 155.506, 148.853],
            false,
        ),
        ("pedestals_run3_ref_table", RUN_3, ho, [7.98505, 7.98021, 7.71897, 8.27284], true),
    ];
    for (name, cells, first, values, in_adc) in tables {
        let table = load::<EffectivePedestals>(name);
        assert_eq!((rows(&table), table.get(first)), (cells, Some(&Pedestal::new(values, in_adc))), "{name}");
        assert_eq!(table, load::<Pedestals>(name));
    }
}

fn widths_in_each_layout() {
    let triangle = load::<PedestalWidths>("hcal_widths_fC_v5");
    let diagonal = Pedestal::new([0.65711, 0.70836, 0.67685, 0.69002].map(f32::sqrt), false);
    assert_eq!((rows(&triangle), triangle.get(first_hb())), (RUN_1, Some(&diagonal)));
    let beside_means = load::<EffectivePedestalWidths>("pedestals_run3_fC");
    assert_eq!(beside_means.get(first_hb()), Some(&Pedestal::new([34.390, 34.902, 35.637, 35.010], false)));
    assert_eq!(rows(&load::<EffectivePedestalWidths>("pedestals_run3_ref_table")), RUN_3);
}

fn gains_corrections_and_status() {
    let gains = load::<Gains>("hcal_gains_v2_physics_50");
    assert_eq!((rows(&gains), gains.get(first_hb())), (RUN_1, Some(&[0.17471; 4])));
    let response = load::<ResponseCorrections>("hcal_respCorr_trivial_HF0.7");
    assert_eq!(rows(&response), RUN_1);
    assert!(
        response
            .iter()
            .all(|(cell, &factor)| factor == if cell.subdetector() == Subdetector::Hf { 0.7 } else { 1.0 })
    );
    let status = load::<ChannelQuality>("hcal_channelStatus_default");
    assert_eq!(rows(&status), RUN_1);
    assert!(status.iter().all(|(_, &status)| status == 0));
}

fn tables_of_the_zdc_have_no_cells() {
    let path = |name: &str| format!("conddb/hcal_text/{name}_ZDC.txt");
    assert!(load::<ChannelQuality>(&path("ChannelQuality")).is_empty());
    assert!(load::<Gains>(&path("Gains")).is_empty());
    assert!(load::<PedestalWidths>(&path("PedestalWidths")).is_empty());
    assert!(load::<QieTypes>(&path("QIETypes")).is_empty());
    assert!(load::<TimeCorrections>(&path("TimeCorrs")).is_empty());
}

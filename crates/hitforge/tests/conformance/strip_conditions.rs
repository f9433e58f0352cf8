//! The real strip conditions files, and the real event with them.

use std::collections::BTreeSet;

use hitforge::Device;
use hitforge_conditions::strip::{self as records, Apv, TickHeights};
use hitforge_conditions::{Moment, Snapshot, Sources};
use hitforge_detectors::Keep;
use hitforge_detectors::strip::Cabling;
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::{ElectronicsId, ModuleId, UNIT_CHANNELS};

use crate::support::data;
use crate::support::strip::{batch, clusters, json, preset, reconstruct, table};

crate::tests! {
    device: [the_real_event_clusters_with_nominal_constants],
    host: [cablings_and_module_sizes, the_snd_setup, tick_heights_and_defects],
}

const MODULES: (&str, &str) = ("modules", "SiStripDetInfo.dat.zst");
const CABLING_2017: (&str, &str) = ("cabling", "fed_cabling_2017.csv.zst");

fn open(files: &[(&str, &str)]) -> Snapshot {
    let source = |(record, file): &(&str, &str)| {
        format!("strip.{record}={}", data(&format!("real/conditions/strip/{file}")).display())
            .parse()
            .unwrap()
    };
    Sources::open(files.iter().map(source), true).unwrap().at(Moment::run(1))
}

fn module(raw: u32) -> ModuleId {
    ModuleId::from_raw(raw).unwrap()
}

fn cablings_and_module_sizes() {
    for (file, connections, modules) in
        [(CABLING_2017.1, 35_319, 14_722), ("fed_cabling_2022.csv.zst", 35_215, 14_676)]
    {
        let snapshot = open(&[MODULES, ("cabling", file)]);
        let cabling = snapshot.get::<records::Cabling>().unwrap();
        let ids: BTreeSet<_> = cabling.iter().map(|(_, connection)| connection.det_id).collect();
        let feds: BTreeSet<_> = cabling.iter().map(|(channel, _)| channel.fed()).collect();
        assert_eq!((cabling.len(), ids.len(), feds.len()), (connections, modules, 437));
        Cabling::new(&snapshot).unwrap();
    }

    let snapshot = open(&[MODULES, CABLING_2017]);
    let (sizes, cabling) =
        (snapshot.get::<records::Modules>().unwrap(), snapshot.get::<records::Cabling>().unwrap());
    assert_eq!([4, 6].map(|size| sizes.iter().filter(|(_, apvs)| **apvs == size).count()), [9052, 6096]);
    let reference = table("real_event", "cabling");
    for row in 0..reference.len() {
        let ours = cabling
            .get(ElectronicsId::new(reference.get("fed_id", row), reference.get("fed_ch", row)).unwrap())
            .unwrap();
        let pair = ours.pair(usize::from(*sizes.get(module(ours.det_id)).unwrap()) / 2);
        assert_eq!((ours.det_id, pair), (reference.get("det_id", row), reference.get("apv_pair", row)));
    }
}

/// One file holds both its cabling and its module sizes.
fn the_snd_setup() {
    let snapshot = open(&[("cabling", "snd_detector_info.csv"), ("modules", "snd_detector_info.csv")]);
    let (cabling, modules) =
        (snapshot.get::<records::Cabling>().unwrap(), snapshot.get::<records::Modules>().unwrap());
    let second = cabling.get(ElectronicsId::new(116, 11).unwrap()).unwrap();
    assert_eq!((cabling.len(), modules.len(), second.det_id, second.pair(2)), (12, 6, 436_232_232, 1));
    Cabling::new(&snapshot).unwrap();
}

fn tick_heights_and_defects() {
    let snapshot = open(&[
        MODULES,
        ("tick_heights", "tickheight.txt.zst"),
        ("bad_strips", "DefectsFromConstructionDB.dat.zst"),
    ]);
    let gains = records::gains(&snapshot).unwrap();
    assert_eq!(
        gains.get(Apv::new(module(369_120_277), 2).unwrap()),
        Some(&(702.665 / TickHeights::UNIT_GAIN))
    );
    assert_eq!(gains.get(Apv::new(module(369_120_549), 0).unwrap()), None, "its height is negative");
    let warnings = snapshot.sources().warnings();
    assert!(matches!(&warnings[..], [warning] if warning.contains("unusable")), "{warnings:?}");

    // The file counts strips from 1.
    let bad = snapshot.get::<records::BadStrips>().unwrap();
    let first: Vec<_> =
        bad.iter().filter(|(id, _)| id.raw() == 470_345_285).map(|(_, strips)| strips).collect();
    assert_eq!(first, [3..4, 636..637, 719..720]);
}

/// The reference has a noise that differs from strip to strip, about the same on average.
fn the_real_event_clusters_with_nominal_constants(device: &Device) {
    let (queue, snapshot) = (device.queue().unwrap(), open(&[MODULES, CABLING_2017]));
    let (events, findings) =
        reconstruct(&queue, &batch("real_event", 1), &snapshot, &preset("run3"), Keep::default());
    let expected = json("real_event", "summary")["clusters"]["offline"]["count"].as_f64().unwrap();
    let found = clusters(&events).concat().len() as f64;
    assert!((found / expected - 1.0).abs() < 0.1, "{found} clusters");
    assert!(100 * findings.count(StripKind::Uncabled) < findings.count(StripKind::Channels));

    // Each cabled channel that CMSSW finds not good is accounted for, by itself or with its front-end unit.
    let (digis, cabling) = (table("real_event", "digis"), snapshot.get::<records::Cabling>().unwrap());
    let channel = |row| ElectronicsId::new(digis.get("fed_id", row), digis.get("fed_ch", row)).unwrap();
    let not_good =
        (0..digis.len()).filter(|&row| digis.get::<String>("status", row) == "NOT_GOOD").map(channel);
    let mut lost: BTreeSet<_> =
        not_good.filter(|&id| cabling.get(id).is_some()).map(ElectronicsId::raw).collect();
    for fault in &findings.faults {
        let channels = if fault.kind == StripKind::UnitMissing.into() { UNIT_CHANNELS as u32 } else { 1 };
        assert!(
            lost.extract_if(fault.electronics_id..fault.electronics_id + channels, |_| true).count() > 0,
            "{fault:?}"
        );
    }
    assert_eq!(lost.len() as u64, findings.count(StripKind::Disabled));
}

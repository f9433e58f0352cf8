//! What real files tell of their events, and how real maps fit them.

use std::path::{Path, PathBuf};

use hitforge::{DetectorId, Device};
use hitforge_conditions::hcal::Pedestals;
use hitforge_conditions::{Kind, Moment, Source, Sources};
use hitforge_kernels::hcal::Subdetector;
use hitforge_raw::{Batch, Era, EventId, Input, Options, Reader};

use crate::support::jobs::Setup;
use crate::support::{data, global_tag, median, simulated};

crate::tests! {
    device: [cmssws_own_simulation_gives_no_fault],
    host: [
        a_simulation_tells_its_era_and_bunch_spacing,
        real_events_are_told_as_such_in_every_format,
        a_real_event_lies_near_the_start_of_its_luminosity_block,
        the_name_of_a_global_tag_tells_a_simulations_preset,
        no_fed_of_a_real_file_is_out_of_sync,
        real_maps_fit_their_own_year_alone,
        nominal_sipm_pedestals_are_those_of_a_real_run,
        wmcore_4383_two_files_with_the_same_events_give_each_once,
    ],
}

const STEP2: &str = "releases/cmssw74_mc/step2.root";
const EVENT_2011: &str = "real/raw/rawData_old_format_CMSSW_4_2_8.root";
const HF_2016: &str = "real/raw/run284928.root";
const LOCAL_2013: &str = "real/raw/USC_214780.root";
const TEST_STAND: &str = "real/raw/B904_Integration_000055.root";
const SCOUTING: &str = "real/containers/run392642_ls0174_streamDQMOnlineScouting_pid1152594.dat";
const MAP_2011: &str = "real/conditions/hcal/version_E_emap.txt.zst";
const MAP_2016: &str = "real/conditions/hcal/version_G_emap_all_ngHF2016.txt.zst";

fn read(name: &str) -> Batch {
    let mut batch = Batch::new();
    let reader = Reader::new(Input::resolve([data(name)]).unwrap(), Options::default()).unwrap();
    reader.for_each(|handle| handle.unwrap().load(&mut batch).unwrap());
    batch
}

fn nominal(detectors: &[DetectorId], maps: &[(&str, &str)]) -> Setup {
    let sources = maps.iter().map(|(record, file)| Source::record(Kind::named(record).unwrap(), data(file)));
    Setup { fill_nominal: true, ..Setup::new(detectors, sources) }
}

fn hcal(map: &str) -> Setup {
    nominal(&[DetectorId::Hcal], &[("hcal.electronics_map", map)])
}

fn cmssws_own_simulation_gives_no_fault(device: &Device) {
    let maps = [
        ("ecal.electronics_map", "real/conditions/ecal/EEMap.txt.zst"),
        ("hcal.electronics_map", MAP_2011),
        ("strip.cabling", "releases/cmssw74_mc/strip_cabling_inferred.txt.zst"),
        ("strip.modules", "real/conditions/strip/SiStripDetInfo.dat.zst"),
    ];
    // The cabling was inferred from these events, and has only some of the tracker.
    let setup = Setup { strict: true, allow_unmatched: true, ..nominal(&DetectorId::ALL, &maps) };
    let done = setup.try_on(device, &[&data(STEP2)]).unwrap();
    assert_eq!([done.faults(0), done.faults(1)].concat(), []);
    assert_eq!((done.presets(), done.attention()), (vec!["run2"], vec![]));
    let crossings = &done.outcome.metadata.configuration["run2"]["ecal"]["fit"]["crossings"];
    assert_eq!(crossings.to_string(), "[-4, -2, 0, 2, 4]");
}

fn a_simulation_tells_its_era_and_bunch_spacing() {
    let batch = read(STEP2);
    assert_eq!(batch.len(), 2);
    for id in batch.events() {
        assert_eq!((id.is_real, id.simulated_era, id.bunch_spacing_ns), (false, Some(Era::Run2), Some(450)));
    }
}

fn real_events_are_told_as_such_in_every_format() {
    for name in [EVENT_2011, HF_2016, LOCAL_2013, TEST_STAND, SCOUTING, "real/raw/run284928_hcal_utca.frd"] {
        let is_real_physics = |id: &EventId| id.is_real && id.trigger_type == 1 && id.simulated_era.is_none();
        let batch = read(name);
        assert!(batch.events().iter().all(is_real_physics), "{name}: {:?}", batch.events()[0]);
    }
}

/// A block lasts 23 s, but in these files the stamps of its events lie up to a minute before or after that of its start.
fn a_real_event_lies_near_the_start_of_its_luminosity_block() {
    for name in [EVENT_2011, HF_2016] {
        for id in read(name).events() {
            let [began, time] = [id.lumi_time, id.time].map(|time| (time.unwrap() >> 32) as i64);
            assert!((-60..=60).contains(&(time - began)), "{name}: {id:?}");
        }
    }
}

fn the_name_of_a_global_tag_tells_a_simulations_preset() {
    let events = simulated::folder().join(hitforge_sim::EVENTS_FILE);
    let with = |options: &[&str]| {
        Setup::new(&[DetectorId::Hcal], [Source::path(global_tag::of_simulation(options))])
    };
    assert_eq!(with(&["--name", "106X_upgrade2018_realistic_v6"]).run(&events).presets(), ["run2"]);
    assert!(with(&[]).refusal(&[&events]).contains("[Preset]"));
}

fn no_fed_of_a_real_file_is_out_of_sync() {
    for name in [EVENT_2011, HF_2016, LOCAL_2013, TEST_STAND, "real/raw/run_1000779_raw.root", STEP2] {
        let mut batch = read(name);
        batch.check_sync(&DetectorId::ALL.map(DetectorId::feds));
        assert_eq!(batch.fragments().iter().find(|fragment| fragment.is_out_of_sync()), None, "{name}");
    }
}

fn real_maps_fit_their_own_year_alone() {
    for (name, map) in
        [(EVENT_2011, MAP_2011), (LOCAL_2013, MAP_2011), (TEST_STAND, MAP_2011), (HF_2016, MAP_2016)]
    {
        assert_eq!(hcal(map).run(&data(name)).outcome.alerts, [""; 0], "{name}");
    }
    let mismatch = |map, names: &[&str]| {
        let files: Vec<PathBuf> = names.iter().map(|name| data(name)).collect();
        hcal(map).mismatch(&files.iter().map(PathBuf::as_path).collect::<Vec<&Path>>())
    };
    assert!(mismatch(MAP_2016, &[EVENT_2011]).contains("in HF"));
    assert!(mismatch(MAP_2011, &[EVENT_2011, HF_2016]).contains("in run 284928"));
}

fn nominal_sipm_pedestals_are_those_of_a_real_run() {
    let table =
        Source::record(Kind::of::<Pedestals>(), data("real/conditions/hcal/pedestals_run3_fC.txt.zst"));
    let maps = hcal("conddb/hcal_text/emap_2025_full.txt.zst").sources;
    let [real, nominal] = [vec![table], maps].map(|sources| {
        Sources::open(sources, true).unwrap().at(Moment::run(380_000)).get::<Pedestals>().unwrap()
    });
    for part in [Subdetector::Hb, Subdetector::He] {
        let [real, nominal] = [&real, &nominal].map(|table| {
            median(
                table
                    .iter()
                    .filter(|(cell, _)| cell.subdetector() == part)
                    .map(|(_, own)| own.values[0])
                    .collect(),
            )
        });
        assert!((real - nominal).abs() < 1.0, "{part:?}: {real} and {nominal} fC");
    }
}

fn wmcore_4383_two_files_with_the_same_events_give_each_once() {
    let files = [data(HF_2016), data("real/raw/run284928_hcal_utca.frd")];
    let both = hcal(MAP_2016).try_on(&Device::cpu(), &[&files[0], &files[1]]).unwrap();
    assert_eq!(both.events.0, hcal(MAP_2016).run(&files[0]).events.0);
    assert!(
        both.outcome.warnings.iter().any(|warning| warning.starts_with("64 of the real events came again"))
    );
}

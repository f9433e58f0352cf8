//! Conditions that do not fit the data stop the job, and those that do raise no alarm.

use std::sync::LazyLock;

use hitforge::{DetectorId, Device};
use hitforge_conditions::hcal::{self, Map, Target};
use hitforge_conditions::{Channel, Kind, Record, RecordSet, Snapshot, Source, Table, Validity, ecal, strip};
use hitforge_kernels::ecal::{EcalId, ElectronicsId};
use hitforge_kernels::fed::{Header, Subdetector as Feds};
use hitforge_kernels::hcal::{self as cells, Subdetector};
use hitforge_kernels::strip::{ModuleId, Partition};
use hitforge_sim::Event;
use tempfile::TempPath;

use crate::events::{SIMULATION, event_with};
use crate::support::jobs::{Setup, change_header, explanation, frd};

crate::tests! {
    host: [
        an_hcal_map_must_have_each_subdetector_that_has_data,
        a_map_may_leave_out_a_whole_fed_but_not_most_of_one,
        vme_and_utca_may_read_the_same_cells,
        a_strip_cabling_must_have_each_part_of_the_tracker,
        constants_must_cover_each_subdetector_and_fed,
        constants_may_lack_a_few_channels_or_a_part_without_data,
        each_run_is_judged_by_itself,
        a_stream_fails_before_it_gives_a_table,
        a_record_that_is_never_read_fails_the_job_unless_its_detector_is_absent,
        unpowered_modules_are_counted,
    ],
}

static CONDITIONS: LazyLock<Snapshot> = LazyLock::new(|| SIMULATION.conditions().snapshot(false).unwrap());

fn event_of(detector: DetectorId) -> Event {
    event_with(|fed| Feds::of(fed) == detector.feds())
}

fn file_of(detector: DetectorId) -> TempPath {
    frd([&event_of(detector)])
}

/// The simulation's conditions, with one record replaced.
fn with<R: Record>(detector: DetectorId, data: R::Data) -> Setup {
    let mut records = SIMULATION.conditions();
    records.insert::<R>(data);
    Setup::new(&[detector], [records.into()])
}

/// The simulation's conditions, with the rows of one table that are `kept`.
fn with_rows<R, K: Channel, V: Copy>(detector: DetectorId, kept: impl Fn(K, &V) -> bool) -> Setup
where
    R: Record<Data = Table<K, V>>,
{
    let table = CONDITIONS.get::<R>().unwrap();
    with::<R>(
        detector,
        table.iter().filter(|&(key, value)| kept(key, value)).map(|(key, &value)| (key, value)).collect(),
    )
}

fn hcal_map(kept: impl Fn(cells::ElectronicsId, cells::HcalId) -> bool) -> Map {
    let map = CONDITIONS.get::<hcal::ElectronicsMap>().unwrap();
    map.iter()
        .filter(|&(channel, target)| !matches!(target, Target::Cell(cell) if !kept(channel, cell)))
        .collect()
}

fn with_hcal_map(kept: impl Fn(cells::ElectronicsId, cells::HcalId) -> bool) -> Setup {
    with::<hcal::ElectronicsMap>(DetectorId::Hcal, hcal_map(kept))
}

#[track_caller]
fn assert_names(message: &str, part: &str) {
    assert!(message.contains(part) && message.contains("[AllowUnmatched]"), "{message}");
}

fn an_hcal_map_must_have_each_subdetector_that_has_data() {
    let file = file_of(DetectorId::Hcal);
    for part in [Subdetector::Hb, Subdetector::He, Subdetector::Ho, Subdetector::Hf] {
        assert_names(&with_hcal_map(|_, cell| cell.subdetector() != part).mismatch(&[&file]), part.name());
    }
    let without_ho = frd([&event_with(|fed| fed >= 1100)]);
    let done = with_hcal_map(|_, cell| cell.subdetector() != Subdetector::Ho).run(&without_ho);
    assert_eq!((done.attention(), done.outcome.warnings), (vec![], vec![]));
}

fn a_map_may_leave_out_a_whole_fed_but_not_most_of_one() {
    let file = file_of(DetectorId::Hcal);
    let is_in_fed_1120 = |channel: cells::ElectronicsId| channel.is_utca() && channel.crate_id() == 20;
    let done = with_hcal_map(|channel, _| !is_in_fed_1120(channel)).run(&file);
    assert_eq!(done.attention(), [""; 0]);
    assert_eq!(done.outcome.warnings, ["the maps leave out these FEDs, which give no hits: 1120"]);
    let setup = with_hcal_map(|channel, _| !is_in_fed_1120(channel) || channel.slot() == 1);
    assert_names(&setup.mismatch(&[&file]), "FED 1120");
}

fn vme_and_utca_may_read_the_same_cells() {
    let is_vme = |words: &[u64]| Header(words[0]).source_id() < 1100;
    // HO's cards stand in for those that read HF in VME, which the map of uTCA does not have.
    let mut event = event_with(|fed| matches!(fed, 724..=729 | 1122));
    for words in event.fragments.iter_mut().filter(|words| is_vme(words)) {
        change_header(words, |own| own.with_source_id(own.source_id() - 6));
    }
    let setup = with_hcal_map(|_, _| true);
    let done = setup.run(&frd([&event]));
    assert_eq!(done.attention(), [""; 0]);
    assert!(done.outcome.warnings[0].ends_with("718 719 720 721 722 723"));
    event.fragments.retain(|words| is_vme(words));
    assert_names(&setup.mismatch(&[&frd([&event])]), "HF");
}

fn a_strip_cabling_must_have_each_part_of_the_tracker() {
    let file = file_of(DetectorId::Strip);
    let setup = with_rows::<strip::Cabling, _, _>(DetectorId::Strip, |_, connection| {
        ModuleId::from_raw(connection.det_id).unwrap().partition() != Partition::Tid
    });
    assert_names(&setup.mismatch(&[&file]), "TID");
    let done =
        with_rows::<strip::Cabling, _, _>(DetectorId::Strip, |channel, _| channel.fed() != 60).run(&file);
    assert_eq!(done.attention(), [""; 0]);
}

fn fed_of(crystal: EcalId) -> Option<u32> {
    ElectronicsId::of_barrel_crystal(crystal).map(|channel| channel.dcc().fed())
}

fn intercalibration(kept: impl Fn(EcalId) -> bool) -> Setup {
    with_rows::<ecal::Intercalibration, _, _>(DetectorId::Ecal, |crystal, _| kept(crystal))
}

fn constants_must_cover_each_subdetector_and_fed() {
    let raw = file_of(DetectorId::Ecal);
    let digis = intercalibration(|_| true).keeping("digis").run(&raw).file;
    for file in [&raw, &digis] {
        assert_names(&intercalibration(EcalId::is_barrel).mismatch(&[file]), "most of EE");
        assert_names(
            &intercalibration(|crystal| fed_of(crystal) != Some(622)).mismatch(&[file]),
            "most of FED 622",
        );
    }
    let setup =
        with_rows::<hcal::Gains, _, _>(DetectorId::Hcal, |cell, _| cell.subdetector() != Subdetector::Ho);
    assert_names(&setup.mismatch(&[&file_of(DetectorId::Hcal)]), "most of HO");
    let setup = with_rows::<strip::Gain, _, _>(DetectorId::Strip, |apv, _| {
        apv.module().partition() != Partition::Tid
    });
    assert_names(&setup.mismatch(&[&file_of(DetectorId::Strip)]), "most of TID");
}

fn constants_may_lack_a_few_channels_or_a_part_without_data() {
    let scattered = intercalibration(|crystal| crystal.index() % 50 != 0).run(&file_of(DetectorId::Ecal));
    let barrel = intercalibration(EcalId::is_barrel).run(&frd([&event_with(|fed| matches!(fed, 610..=645))]));
    assert_eq!([scattered.attention(), barrel.attention()].concat(), [""; 0]);
}

/// Many events of run 1, which the map fits, and one of run 2, which it does not.
fn two_runs() -> (Setup, TempPath) {
    let mut maps = RecordSet::new("maps");
    maps.insert_during::<hcal::ElectronicsMap>(Validity::runs(1..=1), hcal_map(|_, _| true));
    maps.insert_during::<hcal::ElectronicsMap>(
        Validity::runs(2..=2),
        hcal_map(|channel, _| !channel.is_utca()),
    );
    let mut events = vec![event_with(|fed| fed == 1122); 12];
    events[7].id.run = 2;
    (Setup::new(&[DetectorId::Hcal], [SIMULATION.conditions().into(), maps.into()]), frd(&events))
}

fn each_run_is_judged_by_itself() {
    let (setup, file) = two_runs();
    assert_names(&setup.mismatch(&[&file]), "in run 2");
}

fn a_stream_fails_before_it_gives_a_table() {
    let file = frd(&vec![event_of(DetectorId::Hcal); 3]);
    let job =
        with_hcal_map(|_, cell| cell.subdetector() != Subdetector::Hf).job(&Device::cpu(), &[&file]).unwrap();
    assert_names(&explanation(job.stream().err().unwrap()), "HF");
}

fn a_record_that_is_never_read_fails_the_job_unless_its_detector_is_absent() {
    let folder = crate::support::simulated::folder().join(hitforge_sim::CONDITIONS_FOLDER);
    let named = |record| Source::record(Kind::named(record).unwrap(), &folder);
    let setup = Setup::new(&[DetectorId::Ecal], [Source::path(&folder)]);
    let ecal = frd([&event_with(|fed| fed == 610)]);
    let both = frd([&event_with(|fed| matches!(fed, 610 | 1122))]);
    assert!(
        setup.and(named("ecal.time_calibration_cc")).refusal(&[&ecal]).contains("ecal.time_calibration_cc")
    );
    assert!(setup.and(named("hcal.gains")).refusal(&[&both]).contains("hcal.gains"));
    assert_eq!(setup.and(named("hcal.gains")).run(&ecal).attention(), [""; 0]);

    let long = frd(&vec![event_with(|fed| fed == 601); 1500]);
    let job = setup.and(named("ecal.time_calibration_cc")).job(&Device::cpu(), &[&long]).unwrap();
    let events: usize = job.stream().unwrap().map_while(Result::ok).map(|table| table.num_rows()).sum();
    assert!(events < 1000, "a long job is stopped early");
}

fn unpowered_modules_are_counted() {
    let modules = CONDITIONS.get::<strip::Modules>().unwrap();
    let ids: String = modules.iter().take(12).map(|(module, _)| format!("{}\n", module.raw())).collect();
    let table = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&table, ids).unwrap();
    let unpowered = Source::record(Kind::of::<strip::UnpoweredModules>(), table.path());
    let done = Setup::new(&[DetectorId::Strip], [SIMULATION.conditions().into(), unpowered])
        .run(&file_of(DetectorId::Strip));
    assert!(done.outcome.to_string().contains("unpowered, and so gave no clusters: up to 12\n"));
}

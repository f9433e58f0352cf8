//! Which events a job takes, and which settings and conditions each of them gets.

use std::sync::LazyLock;

use hitforge::{DetectorId, Device, IN_DOUBT, Preset};
use hitforge_conditions::ecal::AdcToGev;
use hitforge_conditions::{RecordSet, Source, Validity};
use hitforge_detectors::Config;
use hitforge_detectors::config::Changes;
use hitforge_kernels::fed::{Header, Subdetector, Trailer};
use hitforge_raw::{Batch, Era, EventId};
use hitforge_sim::{Event, Options, Simulation};

use crate::support::jobs::{Done, Setup, change_header, fragment, frd};
use crate::support::table::Table;

crate::tests! {
    device: [a_fed_in_doubt_marks_its_own_hits_and_no_others],
    host: [
        cmssw_10518_the_multifit_has_odd_crossings_in_runs_at_25_ns_alone,
        crossings_that_the_user_set_are_kept,
        each_era_takes_its_preset_and_another_is_pointed_out,
        a_simulation_is_told_by_its_flag_whatever_its_run,
        cmssw_15638_calibration_triggers_are_told_apart,
        intervals_of_time_go_by_the_start_of_the_luminosity_block,
        stored_digis_keep_what_their_raw_file_told,
        a_file_that_is_named_twice_is_read_once,
        wmcore_4383_a_real_event_is_written_once,
        a_detector_without_data_needs_no_conditions_and_is_pointed_out,
        a_detector_may_come_and_go,
        a_wrong_crc_fails_a_strict_job_in_real_data_alone,
        a_whole_detector_may_count_crossings_from_another_origin,
        strips_that_the_trigger_packed_again_are_in_sync,
        the_crcs_of_cmssws_packers_are_no_fault_in_simulation,
        strips_of_a_fed_in_doubt_are_dropped,
    ],
}

pub static SIMULATION: LazyLock<Simulation> = LazyLock::new(|| Simulation::new(Options::default()));
pub const RUN_OF_2024: u32 = 382_000;

/// A job with the simulator's conditions, whose maps may meet real events.
fn setup(detectors: &[DetectorId]) -> Setup {
    static CONDITIONS: LazyLock<RecordSet> = LazyLock::new(|| SIMULATION.conditions());
    Setup { allow_unmatched: true, ..Setup::new(detectors, [CONDITIONS.clone().into()]) }
}

/// The first simulated event, with the FEDs that are `wanted`.
pub fn event_with(wanted: impl Fn(u16) -> bool) -> Event {
    static FIRST: LazyLock<Event> = LazyLock::new(|| SIMULATION.event(0));
    let mut event = FIRST.clone();
    event.fragments.retain(|words| wanted(Header(words[0]).source_id()));
    event
}

/// Two supermodules, as a real event of `run`.
fn real(run: u32) -> Event {
    in_run(event_with(|fed| matches!(fed, 610 | 611)), run)
}

pub fn in_run(event: Event, run: u32) -> Event {
    Event { id: EventId { run, is_real: true, ..event.id }, ..event }
}

/// The bunch spacing that each event was fitted with.
fn fitted_spacings(events: &Table) -> Vec<u8> {
    let spacing = |event| {
        let amplitudes = events.collection("UncalibEB", event).column::<[f32; 10]>("outOfTimeAmplitudes");
        let has_odd =
            amplitudes.iter().any(|from_minus_5| from_minus_5.iter().step_by(2).any(|&own| own > 0.0));
        if has_odd { 25 } else { 50 }
    };
    (0..events.len()).map(spacing).collect()
}

fn cmssw_10518_the_multifit_has_odd_crossings_in_runs_at_25_ns_alone() {
    let runs =
        [178_002, 178_003, 178_004, 200_000, 209_089, 209_151, 251_721, 252_126, 252_127, 254_833, 256_677];
    let file = frd(&runs.map(real));
    let setup = setup(&[DetectorId::Ecal]).keeping("uncalibrated");
    let done = setup.run(&file);
    assert_eq!(fitted_spacings(&done.events), [50, 25, 25, 50, 25, 25, 50, 50, 25, 50, 25]);
    let crossings =
        |name: &str| done.outcome.metadata.configuration[name]["ecal"]["fit"]["crossings"].to_string();
    assert_eq!(crossings("run2 (real, 50 ns)"), "[-4, -2, 0, 2, 4]");
    assert_eq!(crossings("run1 (real, 25 ns)"), "[-5, -4, -3, -2, -1, 0, 1, 2, 3, 4]");
    assert_eq!(fitted_spacings(&setup.set("preset=run2-hlt").run(&file).events), [25; 11]);
}

fn crossings_that_the_user_set_are_kept() {
    let file = frd([&real(251_721)]);
    let mut setup = setup(&[DetectorId::Ecal]).keeping("uncalibrated");
    let own = setup.set("ecal.fit.crossings=[-5, -4, -3, -2, -1, 0, 1, 2, 3, 4]");
    assert_eq!(fitted_spacings(&own.run(&file).events), [25]);

    let printed = format!("preset = 'run2'\n{}", Config::of(Preset::Run2).to_toml());
    setup.settings.changes = Changes::default();
    setup.settings.changes.extend(printed.parse().unwrap()).unwrap();
    assert_eq!(fitted_spacings(&setup.run(&file).events), [50]);
}

fn each_era_takes_its_preset_and_another_is_pointed_out() {
    let setup = setup(&[DetectorId::Ecal]);
    for (run, preset, time) in [
        (211_831, "run1", "ratio"),
        (246_908, "run2", "ratio"),
        (327_564, "run2", "ratio"),
        (355_100, "run3", "ratio"),
        (388_784, "run3", "ratio"),
        (391_658, "run3-2025", "cross-correlation"),
    ] {
        let done = setup.run(&frd([&real(run)]));
        assert_eq!((done.presets(), done.attention()), (vec![preset], vec![]), "{run}");
        assert_eq!(
            done.outcome.metadata.configuration[preset]["ecal"]["time"]["method"].as_str(),
            Some(time)
        );
    }
    let file = frd([&real(391_658)]);
    assert_eq!(setup.set("preset=run3-hlt").run(&file).attention(), [""; 0]);
    assert_eq!(
        setup.set("preset=run2").run(&file).attention(),
        ["ATTENTION: the preset run2 was used on real data of Run 3 from 2025, whose own is run3-2025"]
    );
}

fn a_simulation_is_told_by_its_flag_whatever_its_run() {
    let hcal = in_run(event_with(|fed| Subdetector::of(fed) == Subdetector::Hcal), 320_000);
    let flagged = Event { id: EventId { is_real: false, ..hcal.id }, ..hcal.clone() };
    let in_run_1 = in_run(hcal.clone(), 1);
    let done =
        setup(&[DetectorId::Hcal]).set("preset=run2").run(&frd([&hcal, &flagged, &flagged, &in_run_1]));
    assert_eq!(done.events.column::<bool>("isRealData"), [true, false, false, false]);
    let energies = |event| done.events.collection("RecHitHBHE", event).column::<f32>("energy");
    assert!(energies(0) != energies(1), "real data get the correction of HB");
    assert!(energies(1) == energies(3));

    let done = setup(&[DetectorId::Hcal]).run(&frd([&flagged]));
    assert_eq!((done.presets(), done.attention()), (vec!["run3"], vec![]), "the conditions name its preset");
}

fn cmssw_15638_calibration_triggers_are_told_apart() {
    let events = [1, 2, 3].map(|trigger_type| {
        let event = event_with(|fed| fed == 610);
        Event { id: EventId { trigger_type, ..event.id }, ..event }
    });
    assert_eq!(setup(&[DetectorId::Ecal]).run(&frd(&events)).events.column::<u8>("triggerType"), [1, 2, 3]);
}

/// Reconstructs events that are in memory, since an FRD file cannot tell all that an EDM file does.
fn from_memory(setup: &Setup, events: &[Event]) -> Vec<hitforge::Hits> {
    let mut batch = Batch::new();
    events.iter().for_each(|event| event.push_to(&mut batch));
    let job = setup.job(&Device::cpu(), &[]).unwrap();
    job.reconstruction.run(&Device::cpu().queue().unwrap(), &mut batch).unwrap()
}

/// An energy scale that doubles at `time`.
fn doubling_at(time: u64) -> Source {
    let scale = SIMULATION.conditions().snapshot(false).unwrap().get::<AdcToGev>().unwrap();
    let mut records = RecordSet::new("doubling");
    records.insert_during::<AdcToGev>(Validity::times(0..=time - 1), scale.clone());
    let doubled =
        scale.iter().map(|(part, gev)| (part, 2.0 * gev)).collect::<hitforge_conditions::Table<_, _>>();
    records.insert_during::<AdcToGev>(Validity::times(time..=u64::MAX), doubled);
    records.into()
}

fn barrel_energies(pieces: &[hitforge::Hits]) -> Vec<Vec<f32>> {
    let tables = pieces.iter().map(|hits| Table(hits.table.clone()));
    let events =
        tables.flat_map(|table| (0..table.len()).map(move |event| table.collection("RecHitEB", event)));
    events.map(|hits| hits.column("energy")).collect()
}

fn intervals_of_time_go_by_the_start_of_the_luminosity_block() {
    let event = real(RUN_OF_2024);
    let change = event.id.time.unwrap() - (5 << 32);
    let began = |lumi_time| Event { id: EventId { lumi_time, ..event.id }, ..event.clone() };
    let events = [Some(change - 1), Some(change), None].map(began);
    let energies =
        barrel_energies(&from_memory(&setup(&[DetectorId::Ecal]).and(doubling_at(change)), &events));
    assert!(energies[0].iter().any(|&energy| energy > 1.0));
    assert_eq!(energies[1], energies[0].iter().map(|energy| 2.0 * energy).collect::<Vec<_>>());
    assert_eq!(energies[2], energies[1], "without that start, the event's own time serves");
}

fn stored_digis_keep_what_their_raw_file_told() {
    let mut event = event_with(|fed| fed == 610);
    event.id.lumi_time = Some(7 << 32);
    event.id.bunch_spacing_ns = Some(450);
    event.id.simulated_era = Some(Era::Run2);
    let id = event.id;
    let hits = from_memory(&setup(&[DetectorId::Ecal]).keeping("digis"), &[event]).remove(0);
    assert_eq!(hitforge::table::read_ids(&hits.table).unwrap(), [id]);
}

fn a_file_that_is_named_twice_is_read_once() {
    let event = event_with(|fed| fed == 610);
    let [first, copy] = [(); 2].map(|()| frd([&event]));
    let folder = tempfile::tempdir().unwrap();
    let list = folder.path().join("list.txt");
    std::os::unix::fs::symlink(&first, folder.path().join("link.raw")).unwrap();
    std::fs::write(&list, "link.raw\n").unwrap();
    let done = setup(&[DetectorId::Ecal]).try_on(&Device::cpu(), &[&first, &copy, &list, &first]).unwrap();
    assert_eq!(done.events.len(), 2, "a simulation may repeat its ids in another file");
    assert_eq!(done.outcome.warnings, [format!("{} was named 3 times, and read once", first.display())]);
}

fn wmcore_4383_a_real_event_is_written_once() {
    let numbered = |number| {
        let mut event = real(RUN_OF_2024);
        event.id.event = number;
        event
            .fragments
            .iter_mut()
            .for_each(|words| change_header(words, |header| header.with_l1_id(number as u32)));
        event
    };
    let raw = [frd(&[1, 2, 3].map(numbered)), frd(&[3, 4, 1].map(numbered))];
    let setup = setup(&[DetectorId::Ecal]);
    let digis = raw.each_ref().map(|file| setup.keeping("digis").run(file).file);
    for [first, second] in [&raw, &digis] {
        let done = setup.try_on(&Device::cpu(), &[first, second]).unwrap();
        assert_eq!(done.events.column::<u64>("event"), [1, 2, 3, 4]);
        assert_eq!(
            done.outcome.warnings,
            ["2 of the real events came again, and were passed over; the first is 382000:1:3"]
        );
    }
}

fn a_detector_without_data_needs_no_conditions_and_is_pointed_out() {
    let whole = setup(&DetectorId::ALL).keeping("digis").run(&frd([&event_with(|_| true)]));
    for (detector, collection) in DetectorId::ALL.into_iter().zip(["RecHitEB", "RecHitHF", "SiStripCluster"])
    {
        let [ecal, hcal, strip] = DetectorId::ALL.map(|own| own == detector);
        let alone = Simulation::new(Options { ecal, hcal, strip, ..Options::default() });
        let file = frd([&alone.event(0)]);
        let setup = Setup::new(&DetectorId::ALL, [alone.conditions().into()]).keeping("digis");
        let done = setup.run(&file);
        assert_eq!(done.events.0.schema().fields(), whole.events.0.schema().fields());
        assert_eq!(done.events.collection(collection, 0).0, whole.events.collection(collection, 0).0);
        assert!(done.outcome.metadata.conditions.iter().all(|used| used.record.starts_with(detector.name())));

        let absent: Vec<_> = DetectorId::ALL.into_iter().filter(|&own| own != detector).collect();
        assert_eq!(done.attention().len(), 2);
        assert!(
            done.attention().iter().zip(&absent).all(|(line, own)| line.contains(&format!("data of {own}")))
        );
        assert_eq!(setup.run(&done.file).attention(), done.attention());
        assert!(
            Setup { strict: true, ..setup }.refusal(&[&file]).contains(&format!("data of {}", absent[0]))
        );
    }
}

fn a_detector_may_come_and_go() {
    let events = [610, 1122, 610].map(|only| event_with(|fed| fed == only));
    let done = Setup { strict: true, ..setup(&[DetectorId::Ecal, DetectorId::Hcal]) }.run(&frd(&events));
    let has = |name| (0..3).map(|event| done.events.collection(name, event).len() > 0).collect::<Vec<_>>();
    assert_eq!((has("RecHitEB"), has("RecHitHF")), (vec![true, false, true], vec![false, true, false]));
    assert_eq!(done.attention(), [""; 0]);
}

const CALORIMETER_HITS: [&str; 5] = ["RecHitEB", "RecHitEE", "RecHitHBHE", "RecHitHF", "RecHitHO"];

/// The ids of the first event's calorimeter hits whose `quality` is `wanted`.
fn hits_with(done: &Done, wanted: impl Fn(u32) -> bool) -> Vec<u32> {
    let hits = CALORIMETER_HITS.map(|name| done.events.collection(name, 0));
    let rows = hits.iter().flat_map(|hits| hits.column("detId").into_iter().zip(hits.column("quality")));
    rows.filter_map(|(det_id, quality)| wanted(quality).then_some(det_id)).collect()
}

fn spoil_crc(words: &mut [u64]) {
    let trailer = words.last_mut().unwrap();
    *trailer = Trailer(*trailer).with_crc(!Trailer(*trailer).crc()).0;
}

fn a_fed_in_doubt_marks_its_own_hits_and_no_others(device: &Device) {
    let setup = setup(&[DetectorId::Ecal, DetectorId::Hcal]).keeping("digis");
    let run = |event: &Event| setup.try_on(device, &[&frd([event])]).unwrap();
    let feds = [601, 622, 724, 725, 1120, 1121, 1122, 1129];
    let sound = in_run(event_with(|fed| feds.contains(&fed)), RUN_OF_2024);
    assert_eq!(hits_with(&run(&sound), |quality| quality & IN_DOUBT != 0), [0u32; 0]);

    let other_trigger: fn(&mut [u64]) =
        |words| change_header(words, |own| own.with_l1_id(own.l1_id() + 4096));
    let other_crossing: fn(&mut [u64]) =
        |words| change_header(words, |own| own.with_bunch_crossing(own.bunch_crossing() ^ 1));
    for (fed, spoil, kind) in [
        (622, other_trigger, "OutOfSync"),
        (601, spoil_crc, "Crc"),
        (724, other_crossing, "OutOfSync"),
        (1121, other_trigger, "OutOfSync"),
        (1122, spoil_crc, "Crc"),
    ] {
        let mut event = sound.clone();
        spoil(fragment(&mut event, fed));
        let done = run(&event);
        let own = hits_with(&run(&in_run(event_with(|own| own == fed), RUN_OF_2024)), |_| true);
        assert!(!own.is_empty());
        assert_eq!(hits_with(&done, |quality| quality & IN_DOUBT != 0), own, "FED {fed}");
        assert!(done.faults(0).contains(&(kind.to_owned(), fed)), "{:?}", done.faults(0));
        assert!(done.faults(0).iter().all(|&(_, blamed)| blamed == fed));
        assert_eq!(setup.try_on(device, &[&done.file]).unwrap().events.0, done.events.0, "from its digis");
        let refusal = Setup { strict: true, ..setup.clone() }.refusal(&[&frd([&event])]);
        assert!(refusal.contains(&format!("FED {fed}")), "{refusal}");
    }
}

fn a_wrong_crc_fails_a_strict_job_in_real_data_alone() {
    let mut event = event_with(|fed| fed == 610);
    spoil_crc(fragment(&mut event, 610));
    let strict = Setup { strict: true, ..setup(&[DetectorId::Ecal]) };
    assert_eq!(strict.run(&frd([&event])).faults(0), [("Crc".to_owned(), 610)]);
    assert!(strict.refusal(&[&frd([&in_run(event, RUN_OF_2024)])]).contains("Crc in FED 610"));
}

fn a_whole_detector_may_count_crossings_from_another_origin() {
    let mut event = in_run(event_with(|fed| matches!(fed, 50..=52 | 610)), RUN_OF_2024);
    for (fed, shift) in [(50, 1), (51, 1), (52, 2)] {
        change_header(fragment(&mut event, fed), |own| own.with_bunch_crossing(own.bunch_crossing() + shift));
    }
    let done = setup(&[DetectorId::Ecal, DetectorId::Strip]).run(&frd([&event]));
    assert_eq!(done.faults(0), [("OutOfSync".to_owned(), 52)]);
}

fn strips_that_the_trigger_packed_again_are_in_sync() {
    let mut event = in_run(event_with(|fed| matches!(fed, 50..=55 | 610..=612)), 262_640);
    event.id.event = 121_269_290;
    for fed in 50..=55 {
        change_header(fragment(&mut event, fed), |own| own.with_l1_id(121_269_290).with_bunch_crossing(0));
    }
    // Without a trigger FED, the strips would outnumber the ECAL.
    let hits = from_memory(&setup(&[DetectorId::Ecal, DetectorId::Strip]), &[event]).remove(0);
    assert_eq!(hits.findings.faults, []);
    assert!(Table(hits.table).collection("SiStripCluster", 0).len() > 100);
}

fn the_crcs_of_cmssws_packers_are_no_fault_in_simulation() {
    let mut event = event_with(|fed| matches!(fed, 610 | 724 | 1122));
    for words in &mut event.fragments {
        let length = words.len();
        words[length - 1] = Trailer::new(length as u32).0;
    }
    let setup = setup(&[DetectorId::Ecal, DetectorId::Hcal]);
    assert_eq!(setup.run(&frd([&event])).faults(0), []);
    let faults = setup.run(&frd([&in_run(event, RUN_OF_2024)])).faults(0);
    assert_eq!(faults.iter().filter(|(kind, _)| kind == "Crc").count(), 3);
}

fn strips_of_a_fed_in_doubt_are_dropped() {
    let with = |feds: &[u16]| in_run(event_with(|fed| feds.contains(&fed)), RUN_OF_2024);
    let mut event = with(&[50, 51, 52]);
    spoil_crc(fragment(&mut event, 50));
    change_header(fragment(&mut event, 51), |own| own.with_l1_id(77));
    for preset in ["preset=run3", "preset=run3-hlt"] {
        let done = setup(&[DetectorId::Strip])
            .set(preset)
            .run(&frd([&event, &Event { id: EventId { lumi: 2, ..event.id }, ..with(&[52]) }]));
        assert_eq!(done.faults(0), [("CrcRejected".to_owned(), 50), ("OutOfSync".to_owned(), 51)]);
        assert_eq!(
            done.events.collection("SiStripCluster", 0).0,
            done.events.collection("SiStripCluster", 1).0
        );
    }
}

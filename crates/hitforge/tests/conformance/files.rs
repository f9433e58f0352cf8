//! The real event files, against the facts in their README and against each other.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use hitforge_kernels::fed::{Subdetector, check_framing};
use hitforge_raw::{Batch, Cause, EventId, Input, Options, Reader, has_valid_crc};
use hitforge_tools::inspect::{Inspection, Report};

use crate::support::{data, text};

crate::tests! {
    host: [
        every_file_holds_the_events_feds_and_bytes_stated,
        a_root_file_and_its_frd_twin_hold_the_same_fragments,
        a_run_1_event_has_its_time_and_crossing_in_both_forms,
        real_fragments_are_framed_and_pass_their_crc,
        fragments_equal_the_dump_that_cmssw_wrote,
        dummy_fragments_keep_their_slots,
        a_streamer_file_without_feds_says_what_it_holds,
        inspect_finds_the_one_bad_crc_of_the_whole_detector_event,
        inspect_finds_only_the_silent_strip_units_that_have_fibres,
        inspect_tells_a_local_runs_trigger_from_the_pixels,
        sound_real_files_have_no_missing_fed_and_no_bad_throttling,
    ],
}

const FULL: [&str; 2] = ["raw/rawData_old_format_CMSSW_4_2_8.root", "raw/run180250_full_detector.frd"];
const UTCA: [&str; 2] = ["raw/run284928.root", "raw/run284928_hcal_utca.frd"];
const LOCAL: [&str; 2] = ["raw/USC_214780.root", "raw/run214780_hcal_vme_local.frd"];
const SND: [&str; 2] = ["raw/run_1000779_raw.root", "raw/snd_run1000779_strip.frd"];
const SCOUTING: &str = "containers/run392642_ls0174_streamDQMOnlineScouting_pid1152594.dat";
const BEAMSPOT: &str = "containers/run346373_ls0029_streamDQMOnlineBeamspot_sm-c2a11-43-01.dat";

fn reader(name: &str) -> Reader {
    Reader::new(Input::resolve([data(&format!("real/{name}"))]).unwrap(), Options::default()).unwrap()
}

fn read(name: &str) -> Batch {
    let mut batch = Batch::new();
    reader(name).for_each(|handle| handle.unwrap().load(&mut batch).unwrap());
    assert_eq!(batch.damage(), [], "{name}");
    batch
}

fn inspect(name: &str) -> Report {
    let inspection = Inspection::new(Input::resolve([data(&format!("real/{name}"))]).unwrap());
    inspection.run(|_| ControlFlow::Continue(())).unwrap()
}

fn fragments(batch: &Batch, event: usize) -> Vec<(u16, &[u64])> {
    batch
        .event_fragments(event)
        .iter()
        .map(|fragment| (fragment.fed, fragment.words(batch.words())))
        .collect()
}

fn every_file_holds_the_events_feds_and_bytes_stated() {
    // The events, distinct FEDs and FED bytes, and the first and last event where the README gives them.
    let cases: [(&[&str], _, Option<[&str; 2]>); 9] = [
        (&FULL, (1, 628, 363_112), Some(["180250:1:76189"; 2])),
        (&UTCA, (64, 6, 749_656), Some(["284928:4:3468734", "284928:28:11800667"])),
        (&LOCAL[..1], (100, 34, 9_643_272), None),
        (&LOCAL[1..], (20, 34, 2_077_832), Some(["214780:1:1", "214780:1:20"])),
        (&["raw/B904_Integration_000055.root"], (300, 4, 880_096), None),
        (&["raw/strip_data_zs.frd"], (1, 437, 402_256), Some(["1:1:1"; 2])),
        (&["raw/strip_mc_zs.frd"], (1, 381, 1_126_056), Some(["1:1:1"; 2])),
        (&SND, (250, 1, 147_528), None),
        (&[SCOUTING], (35, 1, 35 * 8600), Some(["392642:174:228800262", "392642:174:228506726"])),
    ];
    for (names, expected, ends) in cases {
        for name in names {
            let batch = read(name);
            let feds: BTreeSet<_> = batch.fragments().iter().map(|fragment| fragment.fed).collect();
            let bytes: u32 = batch.fragments().iter().map(|fragment| 8 * fragment.len).sum();
            assert_eq!((batch.len(), feds.len(), bytes), expected, "{name}");
            let found = [0, batch.len() - 1].map(|event| batch.events()[event].to_string());
            assert!(ends.is_none_or(|ends| ends == found), "{name}: {found:?}");
            let input = &Input::resolve([data(&format!("real/{name}"))]).unwrap()[0];
            assert_eq!(
                hitforge::job::index(input, None, std::num::NonZeroU64::MAX).unwrap().events,
                batch.len() as u64,
                "{name}"
            );
        }
    }
}

fn a_root_file_and_its_frd_twin_hold_the_same_fragments() {
    for names in [FULL, UTCA, LOCAL, SND] {
        let [root, frd] = names.map(read);
        for (event, &id) in frd.events().iter().enumerate() {
            assert_eq!(EventId { time: id.time, lumi_time: None, ..root.events()[event] }, id, "{names:?}");
            assert_eq!(fragments(&root, event), fragments(&frd, event), "{names:?}, event {id}");
        }
    }
}

/// The ROOT file has them in `EventAuxiliary`, and its twin only in the global trigger's FED.
fn a_run_1_event_has_its_time_and_crossing_in_both_forms() {
    let stored = reader(FULL[0]).next().unwrap().unwrap().id();
    assert!(stored.time.is_some() && stored.bunch_crossing == 2762);
    assert_eq!(read(FULL[1]).events(), [EventId { lumi_time: None, ..stored }]);
}

fn real_fragments_are_framed_and_pass_their_crc() {
    let cases: [(_, &[u16]); 6] = [
        (FULL[1], &[1023]),
        (UTCA[1], &[]),
        (LOCAL[1], &[1, 11]),
        (SND[1], &[]),
        ("raw/strip_data_zs.frd", &[]),
        ("raw/strip_mc_zs.frd", &[]),
    ];
    for (name, expected) in cases {
        let batch = read(name);
        let all = || batch.fragments().iter().map(|fragment| (fragment.fed, fragment.words(batch.words())));
        assert!(all().all(|(fed, words)| check_framing(fed, words).is_ok()), "{name}");
        let wrong: BTreeSet<_> =
            all().filter(|(_, words)| !has_valid_crc(words)).map(|(fed, _)| fed).collect();
        assert_eq!(Vec::from_iter(wrong), expected, "{name}");
    }
    let full = read(FULL[0]);
    let bytes = |subdetector| full.fragments_of(subdetector).map(|fragment| 8 * fragment.len).sum::<u32>();
    assert_eq!(
        [Subdetector::Ecal, Subdetector::Hcal, Subdetector::Strip].map(bytes),
        [103_824, 54_800, 97_728]
    );
}

fn fragments_equal_the_dump_that_cmssw_wrote() {
    let dump = text("real/raw/run_1000779_raw_dump_from_cmssw.csv.zst");
    let batch = read(SND[0]);
    let ours = batch.fragments().iter().flat_map(|fragment| {
        let words = fragment.words(batch.words()).iter().enumerate();
        words.map(|(index, word)| format!("{},{},{index:04x},{word:016x}", fragment.event + 1, fragment.fed))
    });
    let rows: Vec<_> = dump.lines().collect();
    assert!(!rows.is_empty());
    assert_eq!(ours.take(rows.len()).collect::<Vec<_>>(), rows);
}

fn dummy_fragments_keep_their_slots() {
    let word = |first: u8| [u64::from_le_bytes(std::array::from_fn(|i| first + i as u8))];
    for release in ["13_0_0", "13_1_0_pre3"] {
        let batch = read(&format!("containers/testFEDRawDataCollection_CMSSW_{release}.root"));
        assert_eq!(batch.events().iter().map(EventId::to_string).collect::<Vec<_>>(), ["1:1:1"]);
        assert_eq!(fragments(&batch, 0), [(0, &word(0)[..]), (3, &word(100)[..])]);
    }
}

fn a_streamer_file_without_feds_says_what_it_holds() {
    let error = reader(BEAMSPOT).next().unwrap().unwrap_err();
    assert!(matches!(error.cause, Cause::NoRaw(_)));
    assert!(error.to_string().contains("edmTriggerResults, recoTracks, recoVertexs"), "{error}");
}

fn inspect_finds_the_one_bad_crc_of_the_whole_detector_event() {
    for name in FULL {
        let report = inspect(name);
        assert_eq!((report.events, report.feds.len(), report.fed_bytes), (1, 628, 363_112));
        let wrong_crcs = report.faults.iter().filter(|fault| fault.kind.ends_with("Crc"));
        assert_eq!(wrong_crcs.map(|fault| fault.fed).collect::<Vec<_>>(), [Some(1023)]);
    }
}

fn inspect_finds_only_the_silent_strip_units_that_have_fibres() {
    let silent = |name| {
        inspect(name).fault_kinds.into_iter().find(|kind| kind.kind == "UnitMissing").map(|kind| kind.feds)
    };
    assert_eq!((silent(FULL[0]), silent("raw/strip_data_zs.frd")), (None, Some([(137, 2)].into())));
}

fn inspect_tells_a_local_runs_trigger_from_the_pixels() {
    let feds = |name, subdetector| {
        inspect(name).subdetectors.into_iter().find(|own| own.name == subdetector).map(|own| own.feds)
    };
    for (name, own) in
        [(LOCAL[0], [1, 11]), (LOCAL[1], [1, 11]), ("raw/B904_Integration_000055.root", [1, 3])]
    {
        assert_eq!((feds(name, "trigger"), feds(name, "pixel")), (Some(own.to_vec()), None), "{name}");
    }
    assert_eq!(feds(FULL[0], "pixel"), Some(Vec::from_iter(0..40)));
}

fn sound_real_files_have_no_missing_fed_and_no_bad_throttling() {
    for name in [FULL, UTCA, LOCAL, SND, [SCOUTING, "../releases/cmssw74_mc/step2.root"]].concat() {
        let kinds: Vec<_> = inspect(name).fault_kinds.iter().map(|kind| kind.kind).collect();
        assert!(
            !kinds.iter().any(|kind| kind.starts_with("Tts") || *kind == "FedMissing"),
            "{name}: {kinds:?}"
        );
    }
}

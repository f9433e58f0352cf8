//! How sources stack, and when what is derived from them is built.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hitforge_conditions::ecal::{
    AdcToGev, ElectronicsMap, Intercalibration, Pedestals, TimeOffset, trigger_scale,
};
use hitforge_conditions::strip::Gain;
use hitforge_conditions::{
    Array, Arrays, Kind, Moment, RecordSet, Snapshot, Source, Sources, Table, Validity,
};
use hitforge_kernels::ecal::{CRYSTALS, EcalId, TOWERS};

use crate::{Files, assert_says, show};

const IC: &str = "ecal.intercalibration";

fn tables() -> Files {
    Files::new().with("a", "1 1 0 2\n1 2 0 2").with("b", "1 2 0 3\n1 3 0 3").with("broken", "1 1 0 x")
}

#[test]
fn a_later_source_replaces_the_whole_record_and_a_patch_some_channels() {
    let files =
        tables().with("conditions.toml", format!("format = 1\n[[record]]\nname = '{IC}'\nfile = 'broken'"));
    let rows = |sources: &[&str]| files.show(sources, IC, Moment::run(1));
    assert_eq!(rows(&["@", "ECAL.Intercalibration=@b"]), "1 2 0 3; 1 3 0 3");
    let patched = "1 1 0 2 # @a; 1 2 0 3 # @b; 1 3 0 3 # @b";
    assert_eq!(rows(&["ecal.intercalibration=@a", "ecal.intercalibration+=@b"]), patched);
    assert_eq!(rows(&["ecal.intercalibration+=@a", "ecal.intercalibration+=@b"]), patched);
}

#[test]
fn nominal_constants_fill_missing_records_and_never_the_gaps_of_a_given_one() {
    let count = |source: &[&str]| {
        let files = tables();
        let snapshot = files.open(source, true).unwrap().at(Moment::run(1));
        (
            snapshot.get::<Intercalibration>().unwrap().len(),
            snapshot.is_nominal::<Intercalibration>().unwrap(),
        )
    };
    assert_eq!(count(&[]), (CRYSTALS, true));
    assert_eq!(count(&["ecal.intercalibration+=@a"]), (CRYSTALS, true));
    assert_eq!(count(&["ecal.intercalibration=@a"]), (2, false));
}

#[test]
fn every_nominal_ecal_record_passes_its_own_checks() {
    let sources = Sources::open([], true).unwrap();
    let snapshot = sources.at(Moment::run(1));
    for kind in sources.select(&["ecal".to_owned()]).unwrap() {
        assert!(snapshot.provenance(kind).unwrap().is_nominal());
    }
    assert_eq!(sources.warnings(), [""; 0]);
    let scale = trigger_scale(&snapshot).unwrap();
    assert!(scale.len() == TOWERS && scale.iter().all(|(_, gev)| gev[1] == 0.5 && gev[255] == 127.5));
}

#[test]
fn missing_records_are_named_and_so_are_those_without_nominal_constants() {
    let kinds = [Kind::of::<Pedestals>(), Kind::of::<ElectronicsMap>()];
    let missing = |fill| match Sources::open([], fill).unwrap().at(Moment::run(1)).require(&kinds) {
        Err(hitforge_conditions::Error::Missing { records, without_nominal }) => [records, without_nominal],
        other => panic!("{other:?}"),
    };
    assert_eq!(
        missing(false),
        [vec!["ecal.pedestals", "ecal.electronics_map"], vec!["ecal.electronics_map"]]
    );
    assert_eq!(missing(true), [["ecal.electronics_map"]; 2]);
}

#[test]
fn a_wrong_source_gets_advice() {
    for (source, advice) in [
        ("ecal.intercalib=@a", "did you mean ecal.intercalibration?"),
        ("@a", "say which record it holds, as in RECORD=@a"),
        ("@", "it has no conditions.toml"),
        ("ecal.pedestals=@nothing", "@nothing: No such file"),
        ("ecal.pedestals=@a#tag", "only a CondDB file has tags"),
        ("frontier://FrontierProd/CMS_CONDITIONS", "give the name of a global tag"),
        ("auto:run3_data", "give the global tag that it stands for"),
    ] {
        assert_says(tables().show(&[source], IC, Moment::run(1)), advice);
    }
}

#[test]
fn a_named_record_that_a_later_source_replaces_is_refused() {
    let files = tables();
    for first in ["ecal.intercalibration=@b", "ecal.intercalibration+=@b"] {
        let given = [first, "ecal.intercalibration=@a"];
        let message = files.show(&given, IC, Moment::run(1));
        assert_says(
            message,
            &format!("{first} has no effect: the later source ecal.intercalibration=@a replaces"),
        );
        let allowed = files.open(&given, false).unwrap().allow_unmatched(true);
        assert_eq!(show(&allowed, IC, Moment::run(1), &[]).unwrap(), "1 1 0 2; 1 2 0 2");
    }
}

#[test]
fn a_script_may_replace_a_record_that_it_has_read() {
    let files = tables();
    let kind = Kind::of::<Intercalibration>();
    let arrays =
        files.open(&["ecal.intercalibration=@b"], false).unwrap().at(Moment::run(1)).arrays(kind).unwrap();
    let given = [Source::record(kind, files.path("a")), Source::arrays(kind, &arrays).unwrap()];
    assert_eq!(
        show(&Sources::open(given, false).unwrap(), IC, Moment::run(1), &[]).unwrap(),
        "1 2 0 3; 1 3 0 3"
    );
    let misspelt = Source::arrays(kind, &arrays.with("ic", Array::of(&[1.0, 1.0])));
    assert_says(misspelt.unwrap_err(), "it has no array called ic; its arrays are detId, intercalibration");
}

#[test]
fn a_named_record_must_be_read_if_only_for_nominal_constants() {
    let files = tables().with("modules", "369120278 6");
    let sources = files.open(&["ecal.intercalibration=@a", "strip.modules=@modules"], true).unwrap();
    sources.at(Moment::run(1)).get::<Gain>().unwrap();
    assert_eq!(sources.unread(), [Kind::of::<Intercalibration>()]);
    assert_says(sources.check_effect(|_| false).unwrap_err(), "nothing reads ecal.intercalibration");
    sources.check_effect(|kind| kind.detector() == "ecal").unwrap();
    sources.allow_unmatched(true).check_effect(|_| false).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn the_name_of_a_file_need_not_be_utf8() {
    use std::ffi::{OsStr, OsString};
    use std::os::unix::ffi::OsStrExt;

    let files = Files::new();
    let path = files.path("").join(OsStr::from_bytes(b"\xe9talon"));
    std::fs::write(&path, "1 1 0 2").unwrap();
    let source =
        Source::parse(&OsString::from_iter(["ecal.intercalibration+=".as_ref(), path.as_os_str()])).unwrap();
    assert_eq!(source.file(), Some(&*path));
    assert_eq!(show(&Sources::open([source], false).unwrap(), IC, Moment::run(1), &[]).unwrap(), "1 1 0 2");
    let tag = Source::parse(OsStr::from_bytes(b"\xe9.db#tag")).unwrap();
    assert_eq!(tag.file().unwrap().as_os_str().as_bytes(), b"\xe9.db");
}

#[test]
fn a_patched_channel_is_not_nominal_even_with_nominal_values_or_after_an_export() {
    let files = Files::new().with("patch", "1 1 0 200 1.1 200 0.9 200 0.62");
    let sources = files.open(&["ecal.pedestals+=@patch"], true).unwrap();
    sources.export(&[Kind::of::<Pedestals>()], Validity::ALWAYS, None, &files.path("out")).unwrap();
    let crystals = [1, 2].map(|iphi| EcalId::barrel(1, iphi).unwrap());
    let nominal = |given: &[&str], fill| {
        let channels =
            files.open(given, fill).unwrap().at(Moment::run(1)).nominal_channels::<Pedestals>().unwrap();
        crystals.map(|crystal| channels.contains(crystal))
    };
    assert_eq!(nominal(&[], true), [true, true]);
    assert_eq!(nominal(&["ecal.pedestals+=@patch"], true), [false, true]);
    assert_eq!(nominal(&["@out"], false), [false, true]);
    assert_eq!(nominal(&["ecal.pedestals=@patch"], true), [false, false]);
    assert_eq!(
        ["@out", "ecal.pedestals=@patch"].map(|given| files.open(&[given], false).unwrap().has_nominal()),
        [true, false]
    );
}

#[test]
fn a_snapshot_holds_only_as_far_as_its_answers() {
    let sources = drifting(2);
    for (run, answer, runs) in [(4, false, 0..=4), (5, true, 5..=7), (8, false, 8..=u32::MAX)] {
        let snapshot = sources.at(Moment::run(run));
        assert_eq!((snapshot.is_in_runs(5..=7), snapshot.validity()), (answer, Validity::runs(runs)));
    }
    let snapshot = sources.at(at(20));
    assert!(snapshot.get::<TimeOffset>().is_err());
    assert!(snapshot.validity().contains(at(20)) && !snapshot.validity().contains(at(19)));
}

#[test]
fn only_the_records_asked_for_are_read() {
    let files = tables();
    let sources = files.open(&["ecal.pedestals=@broken", "ecal.intercalibration=@a"], false).unwrap();
    sources.at(Moment::run(1)).get::<Intercalibration>().unwrap();
    let [used] = &sources.provenance()[..] else { panic!("one record was read") };
    assert_eq!(
        (used.record.as_str(), used.origins[0].sha1.as_str()),
        (IC, "0e1aec364d1ed7d66d7d409511482d13f07ae357")
    );
}

#[test]
fn arrays_of_any_number_type_replace_a_record() {
    let kind = Kind::of::<Intercalibration>();
    let load = |ids: &[i64], values: &[f64]| {
        let arrays =
            Arrays::default().with("detId", Array::of(ids)).with("intercalibration", Array::of(values));
        let mut set = RecordSet::new("script");
        set.insert_arrays(kind, Validity::ALWAYS, &arrays)?;
        show(set.snapshot(false)?.sources(), IC, Moment::run(1), &[])
    };
    assert_eq!(load(&[838_926_850, 838_926_849], &[0.1, 2.0]).unwrap(), "1 1 0 2; 1 2 0 0.1");
    assert_says(load(&[838_926_849], &[1.0, 2.0]).unwrap_err(), "has the shape [2], not [1]");
    assert_says(load(&[838_926_849; 2], &[1.0, 2.0]).unwrap_err(), "names a channel more than once");
    assert_says(load(&[-1], &[1.0]).unwrap_err(), "array detId holds a number that is no U32");
    assert_says(load(&[838_926_849], &[f64::NAN]).unwrap_err(), "intercalibration is NaN");
}

/// A constant scale, and an offset that changes every ten time stamps.
fn drifting(intervals: u64) -> Sources {
    let mut set = RecordSet::new("drifting");
    set.insert::<AdcToGev>(Table::of_parts([0.125, 0.25]));
    for step in 0..intervals {
        set.insert_during::<TimeOffset>(
            Validity::times(10 * step..=10 * step + 9),
            Table::of_parts([(step % 10) as f32; 2]),
        );
    }
    Sources::open([set.into()], false).unwrap()
}

fn at(time: u64) -> Moment {
    Moment { time: Some(time), ..Moment::run(1) }
}

#[test]
fn a_derived_table_is_built_again_only_when_what_it_read_changes() {
    let (sources, builds) = (drifting(2), [0, 0].map(AtomicUsize::new));
    let derive = |snapshot: &Snapshot| {
        let outer = snapshot.derive("outer", |snapshot| {
            builds[0].fetch_add(1, Ordering::Relaxed);
            let scale = snapshot.derive("inner", |snapshot| {
                builds[1].fetch_add(1, Ordering::Relaxed);
                Ok(snapshot.get::<AdcToGev>()?.parts()[1])
            })?;
            Ok(*scale + snapshot.get::<TimeOffset>()?.parts()[0])
        });
        (*outer.unwrap(), snapshot.validity())
    };
    std::thread::scope(|scope| {
        for time in [3, 12, 9, 10, 0, 19] {
            let (sources, derive, step) = (&sources, &derive, time / 10);
            scope.spawn(move || {
                assert_eq!(
                    derive(&sources.at(at(time))),
                    (0.25 + step as f32, Validity::times(10 * step..=10 * step + 9))
                );
            });
        }
    });
    assert_eq!(builds.map(AtomicUsize::into_inner), [2, 1]);
}

#[test]
fn few_of_thousands_of_intervals_stay_in_memory() {
    let sources = drifting(2000);
    let loaded: Vec<_> = (0..2000)
        .map(|step| Arc::downgrade(&sources.at(at(10 * step)).get::<TimeOffset>().unwrap()))
        .collect();
    assert_eq!(loaded.iter().filter(|table| table.strong_count() > 0).count(), 3);
}

#[test]
fn an_event_needs_a_time_inside_the_intervals() {
    let message = |moment| drifting(2).at(moment).get::<TimeOffset>().unwrap_err();
    assert_says(
        message(Moment::run(1)),
        "ecal.time_offset from drifting changes with time, but no time is known",
    );
    assert_says(message(at(20)), "has no interval of validity for run 1, lumi 1, time 0.000020");
    assert!(drifting(2).at(Moment::run(1)).get::<AdcToGev>().is_ok());
}

//! Global tags as `conddb copy` leaves them: lost intervals, and events that they cannot know of.

use hitforge_conditions::ecal::TimeOffset;
use hitforge_conditions::{Moment, Result, Sources, Validity};

use crate::assert_says;
use crate::conddb::{Cond, OFFSET, pair};

/// 1 July 2024, in seconds since 1970.
const JULY: i64 = 1_719_792_000;
const GLOBAL_COPY: &str = "/cms/bin/conddb --yes copy --destdb new.db --from 380000 --to 380100 Global_v1";

/// The global tag `Global_v1`, with time offsets from a tag that `command` made.
fn global_tag(time_type: &str, starts: &[i64], snapshot: &str, command: &str) -> Cond {
    let intervals: Vec<_> = (1..).zip(starts).map(|(n, &start)| (start, "2020", pair(n as f32))).collect();
    Cond::new().tag("Offsets", time_type, OFFSET, &intervals).sql(&format!(
        "INSERT INTO GLOBAL_TAG VALUES ('Global_v1', '{snapshot}');
         INSERT INTO GLOBAL_TAG_MAP VALUES ('Global_v1', 'EcalTimeOffsetConstantRcd', '-', 'Offsets');
         CREATE TABLE TAG_LOG (TAG_NAME, EVENT_TIME, COMMAND);
         INSERT INTO TAG_LOG VALUES ('Offsets', '2020', '{command}');"
    ))
}

fn event(run: u32, lumi: u32, seconds: i64) -> Moment {
    Moment { run, lumi, time: Some((seconds as u64) << 32) }
}

/// The events that need no new check after this real one.
fn real_event(sources: &Sources, moment: Moment) -> Result<Validity> {
    let snapshot = sources.at(moment);
    snapshot.derive((), |snapshot| snapshot.get::<TimeOffset>())?;
    snapshot.check_real_event().map(|()| snapshot.validity())
}

/// The file, and the folder that is exported from it.
fn both_forms(file: &Cond) -> [Sources; 2] {
    let sources = file.files.open(&["@cond.db"], false).unwrap();
    sources.export(&sources.select(&[]).unwrap(), Validity::ALWAYS, None, &file.files.path("out")).unwrap();
    [sources, file.files.open(&["@out"], false).unwrap()]
}

#[test]
fn a_tag_that_has_lost_its_times_is_refused_by_name_with_the_remedy() {
    let only_to = "conddb copy -d new.db -t 380100 Global_v1";
    for (starts, command) in [(&[JULY][..], "-"), (&[], "-"), (&[1], only_to)] {
        let file = global_tag("Time", starts, "9999-12-31 23:59:59", command);
        for source in ["@cond.db", "@cond.db#Offsets"] {
            let message = file.offset(source, event(380_000, 1, JULY));
            assert_says(&message, "the tag Offsets counts by time and has lost its intervals");
            assert_says(&message, "first copy each of the tags Offsets alone into a new file");
        }
    }
}

#[test]
fn a_sound_tag_by_time_may_start_anywhere() {
    for (starts, command, expected) in [
        (&[1][..], "-", "EB 1"),
        (&[1], "conddb copy --from 1 --to 1 Global_v1", "EB 1"),
        (&[JULY << 32], "-", "EB 1"),
        (&[1, JULY << 32], "-", "EB 2"),
        (&[JULY, JULY << 32], "conddb copy --from 380000 Global_v1", "EB 2"),
    ] {
        let file = global_tag("Time", starts, "9999-12-31 23:59:59", command);
        assert_eq!(file.offset("@cond.db", event(380_000, 1, JULY)), expected);
    }
}

#[test]
fn cmssw_38942_a_real_event_after_the_snapshot_is_refused() {
    let file = global_tag("Run", &[1], "2024-07-01 00:00:00.000000", "-");
    for sources in both_forms(&file) {
        assert_eq!(sources.global_tag(), Some("Global_v1"));
        let late = event(380_000, 1, JULY + 1);
        for sound in [event(380_000, 1, JULY), Moment::run(380_000)] {
            let validity = real_event(&sources, sound).unwrap();
            assert!(validity.contains(sound) && !validity.contains(late));
        }
        assert_says(real_event(&sources, late).unwrap_err(), "knows nothing after 2024-07-01 00:00:00 UTC");
        assert_eq!(real_event(&sources.allow_unmatched(true), late).unwrap(), Validity::ALWAYS);
    }
}

#[test]
fn a_global_tag_from_which_nothing_is_read_limits_nothing() {
    let file = global_tag("Run", &[1], "2017-01-01 00:00:00", "-");
    let files = file.files.with("new", "EB 0\nEE 0");
    let sources = files.open(&["@cond.db", "ecal.time_offset=@new"], false).unwrap();
    assert_eq!(real_event(&sources, event(380_000, 1, JULY)).unwrap(), Validity::ALWAYS);
}

#[test]
fn a_real_event_after_the_end_of_the_copy_is_refused() {
    let own_copy = format!("conddb copy --from=1 --to={} Offsets", JULY << 32);
    for (time_type, command, last, stale, cause) in [
        ("Run", GLOBAL_COPY, event(380_100, 9, JULY), event(380_101, 1, JULY), "only up to run 380100, so"),
        (
            "Lumi",
            GLOBAL_COPY,
            event(380_100, 1, JULY),
            event(380_100, 2, JULY),
            "only up to run 380100, lumi 1",
        ),
        (
            "Time",
            &own_copy,
            event(380_100, 1, JULY),
            event(380_100, 1, JULY + 1),
            "knows nothing after 2024-07-01",
        ),
    ] {
        let file = global_tag(time_type, &[1], "9999-12-31 23:59:59", command);
        for sources in both_forms(&file) {
            assert!(!real_event(&sources, last).unwrap().contains(stale));
            assert_says(real_event(&sources, stale).unwrap_err(), cause);
        }
    }
}

#[test]
fn a_record_that_begins_after_the_run_stops_only_what_needs_it() {
    let file = global_tag("Run", &[1], "9999-12-31 23:59:59", "-")
        .tag("Later", "Run", OFFSET, &[(380_000, "2020", pair(5.0))])
        .sql("INSERT INTO GLOBAL_TAG_MAP VALUES ('Global_v1', 'EcalTimeOffsetConstantRcd', 'CC', 'Later')");
    let sources = file.files.open(&["@cond.db"], false).unwrap();
    let runs = Validity::runs(320_000..=320_100);
    sources.export(&sources.select(&[]).unwrap(), runs, None, &file.files.path("out")).unwrap();
    for source in ["@cond.db", "@out"] {
        assert_eq!(file.offset(source, Moment::run(320_000)), "EB 1");
        assert_says(
            file.files.show(&[source], "ecal.time_offset_cc", Moment::run(320_000)),
            "has no interval of validity",
        );
    }
}

#[test]
fn a_lone_tag_has_no_effect_unless_it_is_read() {
    let file = Cond::new().tag("mine", "Run", OFFSET, &[(1, "2020", pair(1.0))]);
    let sources = file.files.open(&["@cond.db"], true).unwrap();
    assert_says(sources.check_effect(|_| false).unwrap_err(), "nothing reads ecal.time_offset");
    sources.at(Moment::run(1)).get::<TimeOffset>().unwrap();
    sources.check_effect(|_| false).unwrap();
}

#[test]
fn a_suggested_option_is_one_word_for_the_shell() {
    let file = Cond::new().tag("my tag's", "Run", "EcalCondObjectContainer<float>", &[]);
    let snapshot = file.files.open(&["@cond.db"], false).unwrap().at(Moment::run(1));
    let record = hitforge_conditions::Kind::named("ecal.intercalibration").unwrap();
    let Err(hitforge_conditions::Error::Undecided { example, .. }) = snapshot.provenance(record) else {
        panic!("the tag was taken");
    };
    let source = format!("{}#my tag's", file.files.path("cond.db").display());
    assert_eq!(shlex::split(&hitforge_conditions::quoted(&example)).unwrap(), [source]);
}

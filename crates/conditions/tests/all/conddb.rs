//! CondDB files: tags, intervals, global tags, and the payload of every record.

use hitforge_conditions::conddb::Binding;
use hitforge_conditions::{Kind, Moment, Source, Sources, Validity, inventory};
use rusqlite::{Connection, params};
use sha1::{Digest, Sha1};

use crate::{Files, assert_says, fixture, show};

pub const OFFSET: &str = "EcalTimeOffsetConstant";

/// A CondDB file, `@cond.db`.
pub struct Cond {
    pub files: Files,
    connection: Connection,
}

impl Cond {
    pub fn new() -> Self {
        let files = Files::new();
        Self { connection: Connection::open(files.path("cond.db")).unwrap(), files }.sql(
            "PRAGMA synchronous = OFF;
             CREATE TABLE TAG (NAME, TIME_TYPE, OBJECT_TYPE, END_OF_VALIDITY);
             CREATE TABLE IOV (TAG_NAME, SINCE, INSERTION_TIME, PAYLOAD_HASH);
             CREATE TABLE PAYLOAD (HASH, OBJECT_TYPE, DATA);
             CREATE TABLE GLOBAL_TAG (NAME, SNAPSHOT_TIME);
             CREATE TABLE GLOBAL_TAG_MAP (GLOBAL_TAG_NAME, RECORD, LABEL, TAG_NAME);",
        )
    }

    pub fn sql(self, statements: &str) -> Self {
        self.connection.execute_batch(statements).unwrap();
        self
    }

    /// Adds a tag. Each interval has its start, its time of insertion and its payload.
    pub fn tag(
        self,
        name: &str,
        time_type: &str,
        object_type: &str,
        intervals: &[(i64, &str, Vec<u8>)],
    ) -> Self {
        self.connection
            .execute("INSERT INTO TAG VALUES (?, ?, ?, -1)", [name, time_type, object_type])
            .unwrap();
        for (since, inserted, data) in intervals {
            let digest = Sha1::new().chain_update(object_type).chain_update(data).finalize();
            let hash: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
            self.connection
                .execute("INSERT INTO IOV VALUES (?, ?, ?, ?)", params![name, since, inserted, hash])
                .unwrap();
            self.connection
                .execute("INSERT INTO PAYLOAD VALUES (?, ?, ?)", params![hash, object_type, data])
                .unwrap();
        }
        self
    }

    pub fn offset(&self, source: &str, moment: Moment) -> String {
        self.files.show(&[source], "ecal.time_offset", moment).replace("; EE 1", "")
    }
}

/// A payload with one float for the barrel, and 1 for the endcaps.
pub fn pair(barrel: f32) -> Vec<u8> {
    [&b"\x7f\x01\x12\0\0\x04"[..], &barrel.to_le_bytes(), b"\x04\0\0\x80\x3f"].concat()
}

#[test]
fn intervals_count_runs_lumis_or_time() {
    let intervals = |second| [(1, "2020", pair(1.0)), (second, "2020", pair(2.0))];
    let file = Cond::new()
        .tag("runs", "Run", OFFSET, &intervals(7))
        .tag("lumis", "Lumi", OFFSET, &intervals(7 << 32 | 5))
        .tag("times", "Time", OFFSET, &intervals(i64::MIN))
        .tag("constant", "Time", OFFSET, &[(1, "2020", pair(3.0)), (9 << 32, "2020", pair(3.0))])
        .sql("UPDATE TAG SET END_OF_VALIDITY = 8 WHERE NAME = 'runs'");
    let at = |tag: &str, run, lumi, time| {
        file.offset(&format!("sqlite_file:@cond.db#{tag}"), Moment { run, lumi, time })
    };
    assert_eq!(
        [at("runs", 6, u32::MAX, None), at("runs", 7, 0, None), at("runs", 8, 9, None)],
        ["EB 1", "EB 2", "EB 2"]
    );
    assert_says(
        at("runs", 9, 1, None),
        "ecal.time_offset from @cond.db#runs has no interval of validity for run 9",
    );
    assert_eq!([at("lumis", 7, 4, None), at("lumis", 7, 5, None)], ["EB 1", "EB 2"]);
    assert_eq!([at("times", 1, 1, Some((1 << 63) - 1)), at("times", 1, 1, Some(1 << 63))], ["EB 1", "EB 2"]);
    assert_says(at("times", 1, 1, None), "changes with time");
    assert_eq!(at("constant", 1, 1, None), "EB 3");
    assert_says(at("lumi", 1, 1, None), "no tag or global tag called lumi; did you mean lumis?");
    assert_says(
        file.offset("@cond.db", Moment::run(1)),
        "it cannot be told which record, if any, is in constant and lumis",
    );
}

#[test]
fn a_global_tag_goes_by_label_and_snapshot() {
    let history = [
        (1, "2021-01-01 00:00:00", pair(2.0)),
        (1, "2023-01-01 00:00:00", pair(3.0)),
        (1, "2020-01-01 00:00:00", pair(1.0)),
    ];
    let file = Cond::new().tag("a", "Run", OFFSET, &history).tag("b", "Run", OFFSET, &[(1, "2024", pair(9.0))]).sql(
        "INSERT INTO GLOBAL_TAG VALUES ('frozen', '2021-01-01 00:00:00'), ('live', '9999-12-31 23:59:59');
         INSERT INTO GLOBAL_TAG_MAP VALUES ('frozen', 'EcalTimeOffsetConstantRcd', 'CC', 'b'),
             ('frozen', 'EcalTimeOffsetConstantRcd', '-', 'a'), ('live', 'EcalTimeOffsetConstantRcd', '-', 'a'),
             ('live', 'EcalPedestalsRcd', '-', 'lost');",
    );
    let sources = ["@cond.db#frozen", "@cond.db#live", "ecal.time_offset=@cond.db#b"];
    assert_eq!(sources.map(|source| file.offset(source, Moment::run(1))), ["EB 2", "EB 3", "EB 9"]);
    let show = |source, record| file.files.show(&[source], record, Moment::run(1));
    assert_eq!(show("@cond.db#frozen", "ecal.time_offset_cc"), "EB 9; EE 1");
    assert_says(show("@cond.db#live", "ecal.time_offset_cc"), "missing conditions: ecal.time_offset_cc");
    assert_says(show("@cond.db#live", "ecal.pedestals"), "the global tag names lost, which the file lacks");
    assert_says(show("@cond.db", "ecal.time_offset"), "it has the global tags frozen, live; choose one");
}

#[test]
fn a_time_of_insertion_may_be_in_nanoseconds() {
    let history = [(1, "2015-01-01", pair(1.0)), (1, "", pair(2.0))];
    let in_june_2015 = "UPDATE IOV SET INSERTION_TIME = 1434000000000000000 WHERE INSERTION_TIME = ''";
    assert_eq!(
        Cond::new().tag("a", "Run", OFFSET, &history).sql(in_june_2015).offset("@cond.db", Moment::run(1)),
        "EB 2"
    );
}

#[test]
fn a_tag_whose_type_serves_several_records_is_never_guessed() {
    let floats = "EcalCondObjectContainer<float>";
    let file = Cond::new().tag("mine", "Run", floats, &[]).tag("EcalLaserAlphas_v2", "Run", floats, &[]);
    let show = |source, record| file.files.show(&[source], record, Moment::run(1));
    assert_says(show("@cond.db", "ecal.intercalibration"), "name each record and its tag");
    assert_says(
        show("@cond.db", "ecal.laser_alpha"),
        "ecal.laser_alpha from @cond.db#EcalLaserAlphas_v2 has no interval",
    );
    assert_says(
        show("ecal.intercalibration=@cond.db#mine", "ecal.intercalibration"),
        "from @cond.db#mine has no interval",
    );
    assert_says(
        show("ecal.pedestals=@cond.db#mine", "ecal.pedestals"),
        "it does not have ecal.pedestals, but mine (Ecal",
    );
}

#[test]
fn a_damaged_or_senseless_payload_is_refused() {
    let message = |barrel, damage| {
        Cond::new()
            .tag("a", "Run", OFFSET, &[(1, "2020", pair(barrel))])
            .sql(damage)
            .offset("@cond.db", Moment::run(1))
    };
    assert_says(message(1.0, "UPDATE PAYLOAD SET DATA = x'7f'"), "is damaged: its SHA-1 is");
    assert_says(message(1.0, "DELETE FROM PAYLOAD"), "the file lacks the payload");
    assert_says(
        message(1.0, "DROP TABLE IOV; CREATE VIEW IOV AS SELECT 1"),
        "it is SQLite, but not CondDB: it has no table IOV",
    );
    assert_says(message(200.0, ""), "the median offset in ns of EB is 200, not -25 to 25");
}

#[test]
fn the_inventory_says_what_each_source_has_and_which_wins() {
    let file = Cond::new().tag("a", "Run", OFFSET, &[(5, "2020", pair(1.0)), (9, "2020", pair(2.0))]).tag(
        "b",
        "Run",
        "RunInfo",
        &[],
    );
    let files = file.files.with("new", "");
    let sources = [
        Source::path(files.path("cond.db")),
        Source::record(Kind::named("ecal.time_offset").unwrap(), files.path("new")),
    ];
    let lines = inventory(&sources).unwrap().join("\n").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_says(
        &lines,
        "cond.db ecal.time_offset a: 2 intervals, runs from 5; replaced by ecal.time_offset=",
    );
    assert_says(&lines, "new not used b (RunInfo)");
}

/// A record, one of its channels, and how that row of the fixture ends.
const ROWS: &[(&str, &str, &str)] = &[
    ("ecal.electronics_map", "41,1,-1", "-1 1 1 1 1 1 1"),
    ("ecal.electronics_map", "42,1,-1", "-1 1 1 1 2 1 1"),
    ("ecal.pedestals", "-85,2,0", "0 200.125 1.25 201 0.75 202 0.5"),
    ("ecal.pedestals", "41,1,-1", "-1 200.75 1.25 201 0.75 202 0.5"),
    ("ecal.gain_ratios", "-85,5,0", "0 1.9921875 5.5"),
    ("ecal.pulse_shapes", "-85,5,0", "0 0.0078125 0.75 1 0.875 0.625 0.5 0.25 0.125 0.0625 0 0 -0.03125"),
    ("ecal.pulse_covariances", "1,1,0", "0 -0.5 0 0 0 0 0 0 0 0 0 0 0"),
    ("ecal.samples_correlation", "EE", "0.08203125 0.072916664"),
    ("ecal.sample_mask", "EE", "EE 511"),
    ("ecal.time_bias", "EB", "EB 10 -1.5; EB 100 0.25"),
    ("ecal.time_calibration", "-85,5,0", "0 -0.96875"),
    ("ecal.time_calibration_cc", "-85,5,0", "0 -1.96875"),
    ("ecal.time_offset", "EB", "EB -0.5"),
    ("ecal.time_offset_cc", "EB", "EB 1"),
    ("ecal.adc_to_gev", "EE", "EE 0.07"),
    ("ecal.intercalibration", "-84,1,0", "0 1.0234375"),
    ("ecal.channel_status", "-85,4,0", "0 2049"),
    ("ecal.laser_ratios", "-85,5,0", "0 0.53125 0.625 0.75"),
    ("ecal.laser_ratios", "R,2", "R 2 1152921504606846976 1729382256910270465 18446744073709551615"),
    ("ecal.laser_reference", "-85,1,0", "0 0.75"),
    ("ecal.laser_alpha", "-85,1,0", "0 1.5"),
    ("ecal.laser_alpha", "-85,7,0", "0 -0.25"),
    ("ecal.linear_corrections", "-85,1,0", "0 1 1.125 1.25"),
    ("ecal.trigger_saturation", "EE", "EE 64"),
    ("ecal.trigger_lut_groups", "-18,1", "-18 1 1"),
    ("ecal.trigger_luts", "1", "510 511 511 511 511"),
    ("hcal.electronics_map", "0x4340280E", "20 1 u 0 0 2 3 HB -10 14 4"),
    ("hcal.electronics_map", "0x4A00050E", "20 1 u 0 0 0 1 HT -10 14 0"),
    ("hcal.qie_types", "19,71,2", "HE 2"),
    ("hcal.qie_data", "-10,14,4", "0.9296875 0.93359375"),
    ("hcal.pedestals", "-2,1,4", "HO 3.015625 3.25 3.5 3.75 1"),
    ("hcal.effective_pedestals", "-10,14,4", "HB 4 4.25 4.5 4.75 0"),
    ("hcal.pedestal_widths", "34,1,2", "HF 0.5 0.75 1 1.25 1"),
    ("hcal.effective_pedestal_widths", "34,1,2", "HF 1 2 3 4 0"),
    ("hcal.gains", "-10,14,4", "HB 0.125 0.25 0.375 0.5"),
    ("hcal.response_corrections", "19,71,2", "HE 1.015625"),
    ("hcal.time_corrections", "19,71,2", "HE -1.5"),
    ("hcal.channel_quality", "34,1,2", "HF 32768"),
    ("hcal.sipm_parameters", "34,1,2", "HF 7 47 0.5 303 0.25"),
    ("hcal.sipm_characteristics", "3", "3 27370 1 0.000027 0.00000000013 0.17"),
    ("hcal.reco_params", "34,1,2", "HF 27562497 134217760"),
    ("hcal.hf_windows", "41,3,1", "HF 60.0 5.25 10.75 60.0 5.25 10.75 150.0 -0.1 0.15"),
    ("strip.cabling", "50", "50 0 369120278 2; 50 1 436232232 3"),
    ("strip.cabling", "51,95", "51 95 436232232 1"),
    ("strip.modules", "436232232", "436232232 4"),
    ("strip.noise", "369120278,5", "58 59 60 61 62 63 64 65 66 67"),
    ("strip.pedestals", "369120278,5", "189 196 203 210 217 224 231 238 245 252"),
    ("strip.pedestals", "436232232,0", "829 836 843 850 857 864 871 878 885 892"),
    ("strip.gain", "436232232,3", "3 1.1875"),
    ("strip.particle_gain", "369120278,4", "4 1"),
    ("strip.bad_strips", "369120278", "700 3"),
    ("strip.bad_apvs", "369120278", "701 3"),
    ("strip.bad_modules", "369120278", "702 3"),
    ("strip.offline_bad_strips", "369120278", "703 3"),
    ("strip.unpowered_modules", "436232232", "0 768"),
];

#[test]
fn every_payload_that_boost_wrote_gives_its_constants() {
    let sources = Sources::open([Source::path(fixture("global_tag.db.zst"))], false).unwrap();
    for (record, channel, end) in ROWS {
        let row = show(&sources, record, Moment::run(1), &[channel]).unwrap();
        assert!(row.ends_with(end), "{record}: {row}");
    }
    assert!(Binding::all().all(|binding| ROWS.iter().any(|(record, ..)| *record == binding.kind.name)));
    assert_eq!(sources.warnings(), [""; 0]);
}

#[test]
fn every_record_reads_back_from_its_listing_and_from_a_folder() {
    let (sources, mut files) =
        (Sources::open([Source::path(fixture("global_tag.db.zst"))], false).unwrap(), Files::new());
    let mut kinds = sources.select(&[]).unwrap();
    // Its eleven million numbers go the same way as the pulse shapes.
    kinds.retain(|kind| kind.name != "ecal.pulse_covariances");
    sources.export(&kinds, Validity::ALWAYS, None, &files.path("folder")).unwrap();
    for kind in kinds {
        let (snapshot, mut text) = (sources.at(Moment::run(1)), String::new());
        snapshot.show(kind, &[], &mut |line| text += &format!("{line}\n")).unwrap();
        files = files.with("listing", text);
        for source in ["@folder", &format!("{}=@listing", kind.name)] {
            let again = files.open(&[source], false).unwrap().at(Moment::run(1)).arrays(kind);
            assert!(again.unwrap() == snapshot.arrays(kind).unwrap(), "{source}: {kind:?}");
        }
    }
}

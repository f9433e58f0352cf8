//! Writes tags as a CondDB file.
//!
//! The tables are those of a file that CMSSW 14_2_1 wrote (`JESCorrections/test/PFCalibration.db` in
//! theochatzis/JMETriggerAnalysis cc2a05822490). The names of the axes are those of `CondCore/CondDB/src/Time.cc`, and the
//! streamer's keys those of `CondCore/CondDB/interface/Serialization.h`, in CMSSW 55ed5498ff47.

use std::path::Path;

use hitforge_kernels::clock::{join, split};
use rusqlite::{Connection, MAIN_DB, params};

use super::archive::BOOST_VERSION;
use super::{Binding, Database};
use crate::error::invalid;
use crate::validity::Span;
use crate::{Error, Invalid, Result, Validity, file};

/// The file is made in memory, and then copied.
const MAX_PAYLOAD_BYTES: usize = 1 << 30;
/// What the name of each tag ends in.
const TAG_SUFFIX: &str = "_hitforge";
const NOW: &str = "strftime('%Y-%m-%d %H:%M:%f000', 'now')";

const SCHEMA: &str = r#"
CREATE TABLE "TAG" ("NAME" TEXT, "TIME_TYPE" TEXT NOT NULL, "OBJECT_TYPE" TEXT NOT NULL, "SYNCHRONIZATION" TEXT NOT NULL,
    "END_OF_VALIDITY" ULONGLONG NOT NULL, "DESCRIPTION" TEXT NOT NULL, "LAST_VALIDATED_TIME" ULONGLONG NOT NULL,
    "INSERTION_TIME" TIMESTAMP NOT NULL, "MODIFICATION_TIME" TIMESTAMP NOT NULL, "PROTECTION_CODE" INT NOT NULL,
    PRIMARY KEY("NAME"));
CREATE TABLE coral_sqlite_fk(id TEXT NOT NULL, name TEXT, tablename TEXT NOT NULL);
CREATE TABLE "PAYLOAD" ("HASH" TEXT, "OBJECT_TYPE" TEXT NOT NULL, "DATA" BLOB NOT NULL, "STREAMER_INFO" BLOB NOT NULL,
    "VERSION" TEXT NOT NULL, "INSERTION_TIME" TIMESTAMP NOT NULL, PRIMARY KEY("HASH"));
CREATE TABLE "IOV" ("TAG_NAME" TEXT NOT NULL, "SINCE" ULONGLONG NOT NULL, "PAYLOAD_HASH" TEXT NOT NULL,
    "INSERTION_TIME" TIMESTAMP NOT NULL, PRIMARY KEY("TAG_NAME", "SINCE", "INSERTION_TIME"),
    FOREIGN KEY("TAG_NAME") REFERENCES TAG("NAME"), FOREIGN KEY("PAYLOAD_HASH") REFERENCES PAYLOAD("HASH"));
CREATE TABLE "TAG_LOG" ("TAG_NAME" TEXT NOT NULL, "EVENT_TIME" TIMESTAMP NOT NULL, "USER_NAME" TEXT NOT NULL,
    "HOST_NAME" TEXT NOT NULL, "COMMAND" TEXT NOT NULL, "ACTION" TEXT NOT NULL, "USER_TEXT" TEXT NOT NULL,
    PRIMARY KEY("TAG_NAME", "EVENT_TIME", "ACTION"), FOREIGN KEY("TAG_NAME") REFERENCES TAG("NAME"));
CREATE TABLE "TAG_AUTHORIZATION" ("TAG_NAME" TEXT NOT NULL, "ACCESS_TYPE" INT NOT NULL, "CREDENTIAL" TEXT NOT NULL,
    "CREDENTIAL_TYPE" INT NOT NULL, PRIMARY KEY("TAG_NAME", "CREDENTIAL", "CREDENTIAL_TYPE"),
    FOREIGN KEY("TAG_NAME") REFERENCES TAG("NAME"));
CREATE TABLE "GLOBAL_TAG" ("NAME" TEXT, "VALIDITY" ULONGLONG NOT NULL, "DESCRIPTION" TEXT NOT NULL, "RELEASE" TEXT NOT NULL,
    "SNAPSHOT_TIME" TIMESTAMP NOT NULL, "INSERTION_TIME" TIMESTAMP NOT NULL, PRIMARY KEY("NAME"));
CREATE TABLE "GLOBAL_TAG_MAP" ("GLOBAL_TAG_NAME" TEXT NOT NULL, "RECORD" TEXT NOT NULL, "LABEL" TEXT NOT NULL,
    "TAG_NAME" TEXT NOT NULL, PRIMARY KEY("GLOBAL_TAG_NAME", "RECORD", "LABEL"));
"#;

/// Whether a file has tags, and none but those that are written here.
pub(crate) fn is_written_here(path: &Path) -> bool {
    let tags = Database::open(path).and_then(|database| database.tags()).unwrap_or_default();
    !tags.is_empty() && tags.iter().all(|tag| tag.name.ends_with(TAG_SUFFIX))
}

/// A CondDB file in the making.
pub(crate) struct Writer {
    connection: Connection,
    payload_bytes: usize,
}

impl Writer {
    pub fn new() -> Result<Self> {
        let connection = Connection::open_in_memory().map_err(failure)?;
        connection.execute_batch(SCHEMA).map_err(failure)?;
        Ok(Self { connection, payload_bytes: 0 })
    }

    /// Stores a payload, unless the file has it, and gives its hash.
    pub fn add_payload(&mut self, binding: &Binding, payload: &[u8]) -> Result<String> {
        let hash = file::sha1(&[binding.object_type.as_bytes(), payload]);
        let streamer = format!(
            " {{\n\"CMSSW_version\": \"hitforge_{}\",\n\"architecture\": \"any\",\n\"technology\": \
             \"boost/serialization\",\n\"tech_version\": \"{BOOST_VERSION}\"\n }}\n",
            env!("CARGO_PKG_VERSION")
        );
        let sql = format!("INSERT OR IGNORE INTO PAYLOAD VALUES (?, ?, ?, ?, 'dummy', {NOW})");
        let row = params![hash, binding.object_type, payload, streamer.as_bytes()];
        self.payload_bytes += self.connection.execute(&sql, row).map_err(failure)? * payload.len();
        if self.payload_bytes > MAX_PAYLOAD_BYTES {
            let limit = MAX_PAYLOAD_BYTES >> 20;
            return Err(failure(format!(
                "its payloads pass the limit of {limit} MiB; choose a shorter range"
            )));
        }
        Ok(hash)
    }

    /// Adds the tag of a record, and gives its name.
    pub fn add_tag(
        &mut self,
        binding: &Binding,
        history: &TagIntervals,
        description: &str,
    ) -> Result<String> {
        let stem = binding.record.trim_end_matches("Rcd");
        let name = match binding.label {
            "" => format!("{stem}{TAG_SUFFIX}"),
            label => format!("{stem}_{label}{TAG_SUFFIX}"),
        };
        // SQLite's integers are signed, so an open end is -1.
        let row = params![name, history.time_type, binding.object_type, history.end as i64, description];
        let sql = format!("INSERT INTO TAG VALUES (?, ?, ?, 'any', ?, ?, 0, {NOW}, {NOW}, 0)");
        self.connection.execute(&sql, row).map_err(failure)?;
        let sql = format!("INSERT INTO IOV VALUES (?, ?, ?, {NOW})");
        for (since, hash) in &history.starts {
            self.connection.execute(&sql, params![name, *since as i64, hash]).map_err(failure)?;
        }
        Ok(name)
    }

    /// The bytes of the file.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        Ok(self.connection.serialize(MAIN_DB).map_err(failure)?.to_vec())
    }
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::Inconsistent(format!("the CondDB file cannot be made: {cause}"))
}

/// Intervals as a tag has them: on one axis, and each lasting until the next begins.
pub(crate) struct TagIntervals {
    time_type: &'static str,
    /// The start of each, with the hash of its payload.
    pub starts: Vec<(u64, String)>,
    end: u64,
}

impl TagIntervals {
    /// `intervals` must not be empty. The first begins no earlier than `range`, if that is on its axis.
    pub fn new(mut intervals: Vec<(Validity, String)>, range: Validity) -> Result<Self, Invalid> {
        intervals.sort();
        let is_by_time = intervals.iter().any(|(validity, _)| validity.times != Span::ALL);
        let is_by_run = intervals.iter().all(|(validity, _)| validity.whole_runs().is_some());
        if is_by_time && intervals.iter().any(|(validity, _)| validity.lumis != intervals[0].0.lumis) {
            return Err(invalid!(
                "it changes both with the run and with time, and a tag cannot; choose one run"
            ));
        }
        let run = |lumi: u64| if lumi == u64::MAX { lumi } else { split(lumi)[0].into() };
        let (time_type, beginning) = match (is_by_time, is_by_run) {
            (true, _) => ("Time", 1),
            (false, true) => ("Run", 1),
            (false, false) => ("Lumi", join([1, 1])),
        };
        let span = |validity: Validity| match (is_by_time, is_by_run) {
            (true, _) => validity.times,
            (false, true) => Span { first: run(validity.lumis.first), last: run(validity.lumis.last) },
            (false, false) => validity.lumis,
        };

        let beginning = span(range).first.max(beginning);
        let mut history = Self { time_type, starts: Vec::new(), end: 0 };
        for (validity, hash) in intervals.into_iter().filter(|(own, _)| span(*own).last >= beginning) {
            let Span { first, last } = span(validity);
            match history.starts.last() {
                Some(_) if first.checked_sub(1) != Some(history.end) => {
                    return Err(invalid!(
                        "it has a gap before {validity}, and a tag cannot; choose a range on one side of that"
                    ));
                }
                Some((_, earlier)) if *earlier == hash => {}
                _ => history.starts.push((first.max(beginning), hash)),
            }
            history.end = last;
        }
        if history.starts.is_empty() { Err(invalid!("it ends before run 1")) } else { Ok(history) }
    }
}

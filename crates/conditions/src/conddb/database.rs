//! The SQLite file: tags, their intervals of validity, global tags and payloads.

use std::path::Path;
use std::sync::Mutex;

use hitforge_kernels::clock::join;
use rusqlite::{Connection, MAIN_DB, OpenFlags, OptionalExtension, Params, Row};

use super::copy::{CopyEnd, has_lost_times};
use crate::error::invalid;
use crate::file::{self, MAX_BYTES};
use crate::memo::lock;
use crate::validity::Span;
use crate::{Error, Invalid, Result, Validity};

pub(crate) const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// A CondDB file, opened for reading.
pub struct Database {
    name: String,
    connection: Mutex<Connection>,
    tables: Vec<String>,
}

/// The history of one kind of payload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub name: String,
    /// The C++ type of its payloads.
    pub object_type: String,
    /// What its intervals count: `Run`, `Lumi` or `Time`.
    pub time_type: String,
    end: u64,
}

/// A set of tags that belong together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalTag {
    pub name: String,
    /// The time at which it was frozen, as `2024-03-29 19:17:30`.
    pub snapshot: Option<String>,
    /// The same as a time stamp, unless it is too far in the future for one.
    frozen: Option<u64>,
}

/// What the intervals of a tag count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    Run,
    Lumi,
    Time,
}

impl Axis {
    pub fn validity(self, first: u64, last: u64) -> Validity {
        let run = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        match self {
            Self::Run => Validity::runs(run(first)..=run(last)),
            Self::Lumi => Validity { lumis: Span { first, last }, ..Validity::ALWAYS },
            Self::Time => Validity::times(first..=last),
        }
    }
}

/// What a global tag says of one record of CMSSW.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// The record, such as `EcalPedestalsRcd`.
    pub record: String,
    /// What tells several uses of one record apart. It is usually empty.
    pub label: String,
    pub tag: String,
}

impl Database {
    /// Opens a file, which may be compressed with gzip or zstd.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let connection = if file::is_compressed(path)? {
            let bytes = file::read(path)?;
            Connection::open_in_memory().and_then(|mut memory| {
                memory.deserialize_read_exact(MAIN_DB, &bytes[..], bytes.len(), true).map(|()| memory)
            })
        } else {
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
        };
        let connection = Mutex::new(connection.map_err(|error| Error::bad_source(&name, error))?);
        let mut database = Self { name, connection, tables: Vec::new() };
        // A view could run for ever, so only what is a real table is ever asked.
        database.tables =
            database
                .query("SELECT upper(name) FROM sqlite_master WHERE type = 'table'", [], |row| row.get(0))?;
        if database.has("ORA_DB") {
            return Err(database.refuse(
                "it is in the ORA format, which CMS gave up in 2015; its tags are in the production database, \
                 from which `conddb --yes copy --destdb new.db TAG` takes them",
            ));
        }
        match ["TAG", "IOV", "PAYLOAD"].into_iter().find(|table| !database.has(table)) {
            Some(table) => {
                Err(database.refuse(format!("it is SQLite, but not CondDB: it has no table {table}")))
            }
            None => Ok(database),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn tags(&self) -> Result<Vec<Tag>> {
        self.query("SELECT NAME, OBJECT_TYPE, TIME_TYPE, END_OF_VALIDITY FROM TAG ORDER BY NAME", [], |row| {
            // SQLite's integers are signed, so an open end reads as -1, or as a float if Python wrote it.
            let end = row.get_ref(3)?.as_i64().unwrap_or(-1) as u64;
            Ok(Tag { name: row.get(0)?, object_type: row.get(1)?, time_type: row.get(2)?, end })
        })
    }

    pub fn global_tags(&self) -> Result<Vec<GlobalTag>> {
        if !self.has("GLOBAL_TAG") || !self.has("GLOBAL_TAG_MAP") {
            return Ok(Vec::new());
        }
        let snapshot = time_as_text("SNAPSHOT_TIME");
        let sql = format!("SELECT NAME, {snapshot}, unixepoch({snapshot}) FROM GLOBAL_TAG ORDER BY NAME");
        self.query(&sql, [], |row| {
            let seconds = row.get::<_, Option<i64>>(2)?.and_then(|seconds| seconds.try_into().ok());
            let frozen = seconds.map(|seconds| join([seconds, u32::MAX]));
            Ok(GlobalTag { name: row.get(0)?, snapshot: row.get(1)?, frozen })
        })
    }

    pub fn mappings(&self, global_tag: &GlobalTag) -> Result<Vec<Mapping>> {
        let sql = "SELECT RECORD, LABEL, TAG_NAME FROM GLOBAL_TAG_MAP WHERE GLOBAL_TAG_NAME = ?";
        self.query(sql, [&global_tag.name], |row| {
            // Oracle takes an empty string for NULL, so CondDB writes a dash.
            let label = row.get::<_, Option<String>>(1)?.filter(|label| label != "-").unwrap_or_default();
            Ok(Mapping { record: row.get(0)?, label, tag: row.get(2)? })
        })
    }

    /// The intervals of a tag in order, each with the hash of its payload. Neighbours with the same
    /// payload are joined.
    ///
    /// Of several that start together, the one inserted last counts. Those inserted after `snapshot` do
    /// not, unless all were: `conddb copy` selects by the snapshot, and then dates each row anew.
    pub fn intervals(&self, tag: &Tag, snapshot: Option<&str>) -> Result<Vec<(Validity, String)>> {
        let axis = self.axis(tag)?;
        let mut starts = self.starts(tag, snapshot)?;
        starts.dedup_by(|(_, later), (_, earlier)| later == earlier);
        let beginning = if axis == Axis::Lumi { join([1, 1]) } else { 1 };
        let ends: Vec<_> =
            starts.iter().skip(1).map(|(next, _)| tag.end.min(next - 1)).chain([tag.end]).collect();
        let mut intervals = Vec::new();
        for ((since, hash), last) in starts.into_iter().zip(ends) {
            let first = if intervals.is_empty() && since <= beginning { 0 } else { since };
            intervals.push((axis.validity(first, last), hash));
        }
        intervals.retain(|(validity, _)| !validity.is_empty());
        Ok(intervals)
    }

    /// The start of each interval that counts, in order, with the hash of its payload.
    fn starts(&self, tag: &Tag, snapshot: Option<&str>) -> Result<Vec<(u64, String)>> {
        // `conddb copy` can write a start as a float.
        let inserted = time_as_text("INSERTION_TIME");
        let sql =
            format!("SELECT CAST(SINCE AS INTEGER), {inserted}, PAYLOAD_HASH FROM IOV WHERE TAG_NAME = ?");
        let mut rows: Vec<(u64, String, String)> = self
            .query(&sql, [&tag.name], |row| Ok((row.get::<_, i64>(0)? as u64, row.get(1)?, row.get(2)?)))?;
        let is_frozen = |(_, inserted, _): &(u64, String, String)| {
            snapshot.is_none_or(|snapshot| inserted.get(..snapshot.len()).unwrap_or(inserted) <= snapshot)
        };
        if rows.iter().any(is_frozen) {
            rows.retain(is_frozen);
        }
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| b.1.cmp(&a.1)));
        rows.dedup_by_key(|(since, ..)| *since);
        Ok(rows.into_iter().map(|(since, _, hash)| (since, hash)).collect())
    }

    fn axis(&self, tag: &Tag) -> Result<Axis> {
        match tag.time_type.to_ascii_lowercase().as_str() {
            "run" => Ok(Axis::Run),
            "lumi" => Ok(Axis::Lumi),
            "time" => Ok(Axis::Time),
            other => {
                Err(self.refuse(format!("tag {} counts by {other}, not by run, lumi or time", tag.name)))
            }
        }
    }

    /// Whether a tag counts by time, and `conddb copy` has lost its intervals.
    pub(super) fn has_lost_times(&self, tag: &Tag, snapshot: Option<&str>) -> Result<bool> {
        if self.axis(tag)? != Axis::Time {
            return Ok(false);
        }
        let last_start = self.starts(tag, snapshot)?.pop().map(|(since, _)| since);
        Ok(has_lost_times(last_start, self.copy_end(tag)?))
    }

    /// The events that a tag of a global tag can know of: those up to the snapshot, and to the end of the copy.
    pub(super) fn known(&self, tag: &Tag, global_tag: &GlobalTag) -> Result<Validity> {
        let axis = self.axis(tag)?;
        let copied = self.copy_end(tag)?.map_or(Validity::ALWAYS, |end| end.known(axis));
        Ok(copied.within(Validity::times(0..=global_tag.frozen.unwrap_or(u64::MAX))))
    }

    fn copy_end(&self, tag: &Tag) -> Result<Option<CopyEnd>> {
        if !self.has("TAG_LOG") {
            return Ok(None);
        }
        let sql = "SELECT COMMAND FROM TAG_LOG WHERE TAG_NAME = ? ORDER BY EVENT_TIME DESC LIMIT 1";
        let command: Option<String> = self.query(sql, [&tag.name], |row| row.get(0))?.pop().flatten();
        Ok(command.and_then(|command| CopyEnd::of(&command, tag)))
    }

    /// The C++ type and the bytes of a payload, checked against its hash.
    pub fn payload(&self, hash: &str) -> Result<(String, Vec<u8>), Invalid> {
        let (object_type, data) = self.stored_payload(hash)?;
        match file::sha1(&[object_type.as_bytes(), &data]) {
            found if found == hash => Ok((object_type, data)),
            found => Err(invalid!("payload {hash} is damaged: its SHA-1 is {found}")),
        }
    }

    /// A query for the bytes would hold them twice, in SQLite's memory and in ours.
    fn stored_payload(&self, hash: &str) -> Result<(String, Vec<u8>), Invalid> {
        let connection = lock(&self.connection);
        let sql = "SELECT rowid, OBJECT_TYPE FROM PAYLOAD WHERE HASH = ?";
        let found =
            connection.query_row(sql, [hash], |row| row.try_into()).optional().map_err(Invalid::new)?;
        let (row, object_type): (i64, String) =
            found.ok_or_else(|| invalid!("the file lacks the payload {hash}"))?;
        let blob = connection.blob_open(MAIN_DB, c"PAYLOAD", c"DATA", row, true).map_err(Invalid::new)?;
        let (size, limit) = (blob.len(), MAX_BYTES >> 20);
        if size as u64 > MAX_BYTES {
            return Err(invalid!("payload {hash} has {size} bytes, over the limit of {limit} MiB"));
        }
        let mut data = vec![0; size];
        blob.read_at_exact(&mut data, 0).map_err(Invalid::new)?;
        Ok((object_type, data))
    }

    fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }

    pub(super) fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::bad_source(&self.name, cause)
    }

    fn query<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let connection = lock(&self.connection);
        let rows = connection.prepare(sql).and_then(|mut query| query.query_map(parameters, read)?.collect());
        rows.map_err(|error| self.refuse(error))
    }
}

/// SQL for a column of times, as text. The files of 2015 have nanoseconds since 1970 instead.
fn time_as_text(column: &str) -> String {
    format!(
        "iif(typeof({column}) = 'integer', strftime('%Y-%m-%d %H:%M:%f', {column} / 1e9, 'unixepoch'), {column})"
    )
}

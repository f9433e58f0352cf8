//! The SQLite file: tags, their intervals of validity, global tags and payloads.

use std::path::Path;
use std::sync::Mutex;

use hitforge_pool::lock;
use rusqlite::{Connection, MAIN_DB, OpenFlags, OptionalExtension, Params, Row};

use super::copy::CopyEnd;
use super::groups::Groups;
use super::store::{GlobalTag, Mapping, Start, Store, Tag, check_hash};
use crate::error::invalid;
use crate::file::{self, MAX_BYTES};
use crate::{Error, Invalid, Result, Validity};

pub(crate) const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// A CondDB file, opened for reading.
pub struct Database {
    name: String,
    connection: Mutex<Connection>,
    tables: Vec<String>,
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

    pub fn tags(&self) -> Result<Vec<Tag>> {
        self.query(&format!("{TAGS} ORDER BY NAME"), [], read_tag)
    }

    pub fn global_tags(&self) -> Result<Vec<GlobalTag>> {
        if !self.has("GLOBAL_TAG") || !self.has("GLOBAL_TAG_MAP") {
            return Ok(Vec::new());
        }
        let snapshot = time_as_text("SNAPSHOT_TIME");
        let sql = format!("SELECT NAME, {snapshot}, unixepoch({snapshot}) FROM GLOBAL_TAG ORDER BY NAME");
        self.query(&sql, [], |row| Ok(GlobalTag::new(row.get(0)?, row.get(1)?, row.get(2)?)))
    }

    /// The intervals of a tag in order, each with the hash of its payload.
    pub fn intervals(&self, tag: &Tag, snapshot: Option<&str>) -> Result<Vec<(Validity, String)>> {
        let groups = Groups::fetch(self, tag.clone(), snapshot)?;
        Ok(if groups.starts.is_empty() { Vec::new() } else { groups.intervals(0, groups.rows(self, 0)?) })
    }

    /// The C++ type and the bytes of a payload, checked against its hash.
    pub fn payload(&self, hash: &str) -> Result<(String, Vec<u8>), Invalid> {
        let (object_type, data) = self.stored_payload(hash)?;
        check_hash(hash, &object_type, &data)?;
        Ok((object_type, data))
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

impl Store for Database {
    fn name(&self) -> &str {
        &self.name
    }

    fn source_of(&self, tag: &str) -> String {
        format!("{}#{tag}", self.name)
    }

    fn tag(&self, name: &str) -> Result<Option<Tag>> {
        Ok(self.query(&format!("{TAGS} WHERE NAME = ?"), [name], read_tag)?.pop())
    }

    fn mappings(&self, global_tag: &GlobalTag) -> Result<Vec<Mapping>> {
        let sql = "SELECT RECORD, LABEL, TAG_NAME FROM GLOBAL_TAG_MAP WHERE GLOBAL_TAG_NAME = ?";
        self.query(sql, [&global_tag.name], |row| Ok(Mapping::new(row.get(0)?, row.get(1)?, row.get(2)?)))
    }

    /// All intervals are one group.
    fn groups(&self, tag: &Tag, snapshot: Option<&str>) -> Result<Vec<u64>> {
        Ok(self.starts(tag, snapshot, 0, None)?.first().map(|(since, _)| *since).into_iter().collect())
    }

    fn starts(&self, tag: &Tag, snapshot: Option<&str>, first: u64, next: Option<u64>) -> Result<Vec<Start>> {
        // `conddb copy` can write a start as a float.
        let inserted = time_as_text("INSERTION_TIME");
        let sql =
            format!("SELECT CAST(SINCE AS INTEGER), {inserted}, PAYLOAD_HASH FROM IOV WHERE TAG_NAME = ?");
        let mut rows: Vec<(u64, String, String)> = self
            .query(&sql, [&tag.name], |row| Ok((row.get::<_, i64>(0)? as u64, row.get(1)?, row.get(2)?)))?;
        rows.retain(|(since, inserted, _)| {
            let is_frozen = |snapshot: &str| inserted.get(..snapshot.len()).unwrap_or(inserted) <= snapshot;
            *since >= first && next.is_none_or(|next| *since < next) && snapshot.is_none_or(is_frozen)
        });
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| b.1.cmp(&a.1)));
        Ok(rows.into_iter().map(|(since, _, hash)| (since, hash)).collect())
    }

    fn payload(&self, hash: &str) -> Result<(String, Vec<u8>), Invalid> {
        self.payload(hash)
    }

    fn copy_end(&self, tag: &Tag) -> Result<Option<CopyEnd>> {
        if !self.has("TAG_LOG") {
            return Ok(None);
        }
        let sql = "SELECT COMMAND FROM TAG_LOG WHERE TAG_NAME = ? ORDER BY EVENT_TIME DESC LIMIT 1";
        let command: Option<String> = self.query(sql, [&tag.name], |row| row.get(0))?.pop().flatten();
        Ok(command.and_then(|command| CopyEnd::of(&command, tag)))
    }
}

const TAGS: &str = "SELECT NAME, OBJECT_TYPE, TIME_TYPE, END_OF_VALIDITY FROM TAG";

fn read_tag(row: &Row) -> rusqlite::Result<Tag> {
    // SQLite's integers are signed, so an open end reads as -1, or as a float if Python wrote it.
    let end = row.get_ref(3)?.as_i64().unwrap_or(-1) as u64;
    Ok(Tag { name: row.get(0)?, object_type: row.get(1)?, time_type: row.get(2)?, end })
}

/// SQL for a column of times, as text. The files of 2015 have nanoseconds since 1970 instead.
fn time_as_text(column: &str) -> String {
    format!(
        "iif(typeof({column}) = 'integer', strftime('%Y-%m-%d %H:%M:%f', {column} / 1e9, 'unixepoch'), {column})"
    )
}

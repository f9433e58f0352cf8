//! CMSSW's own queries, to the byte. Caches go by the URL, so every space counts.
//!
//! The text is what CORAL (cms-externals/coral a879b41c994f) makes of `IOVSchema.cc` and `GTSchema.cc` in
//! `CondCore/CondDB/src`, and the lifetimes are those of `ConnectionPool.cc` (CMSSW 55ed5498ff47). The encoding is that of
//! `frontier-cpp.cc` and `fn-zlib.c` (fermitools/frontier 25267cc18197).

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::name::{checked, is_hash};
use crate::Invalid;
use crate::conddb::Axis;
use crate::error::invalid;
use crate::file::MAX_BYTES;

/// The largest reply that holds no payload, before and after inflating.
const MOST_LIST_BYTES: u64 = 16 << 20;

/// One `SELECT`.
pub(super) struct Query {
    sql: String,
    lifetime: &'static str,
    pub columns: usize,
    pub most_bytes: u64,
}

impl Query {
    pub fn global_tag(name: &str) -> Result<Self, Invalid> {
        let condition = equals("GLOBAL_TAG", "NAME", name)?;
        Ok(Self::select("GLOBAL_TAG", &["VALIDITY", "SNAPSHOT_TIME"], &condition, ""))
    }

    pub fn mappings(global_tag: &str) -> Result<Self, Invalid> {
        const TABLE: &str = "GLOBAL_TAG_MAP";
        let condition = equals(TABLE, "GLOBAL_TAG_NAME", global_tag)?;
        let rest = format!(r#"{condition} ORDER BY "{TABLE}"."RECORD", "{TABLE}"."LABEL""#);
        Ok(Self::select(TABLE, &["RECORD", "LABEL", "TAG_NAME"], &rest, ""))
    }

    pub fn tag(name: &str) -> Result<Self, Invalid> {
        let columns =
            ["TIME_TYPE", "OBJECT_TYPE", "SYNCHRONIZATION", "END_OF_VALIDITY", "LAST_VALIDATED_TIME"];
        Ok(Self::select("TAG", &columns, &equals("TAG", "NAME", name)?, "&ttl=short"))
    }

    pub fn groups(tag: &str, axis: Axis, snapshot: Option<&str>) -> Result<Self, Invalid> {
        // 1000 runs or 10 hours (`CondCore/CondDB/interface/Time.h`, in a revision of 2021 or later).
        let size: u64 = if axis == Axis::Time { 36_000 << 32 } else { 1000 };
        let conditions = equals("IOV", "TAG_NAME", tag)? + &inserted_by(snapshot)?;
        let sql = format!(
            r#"SELECT DISTINCT MIN({SINCE}) FROM "CMS_CONDITIONS"."IOV" "IOV" WHERE {conditions} GROUP BY CAST({SINCE}/{size} AS INT )*{size} ORDER BY MIN({SINCE})"#
        );
        Ok(Self { sql, lifetime: "&ttl=short", columns: 1, most_bytes: MOST_LIST_BYTES })
    }

    pub fn starts(tag: &str, snapshot: Option<&str>, first: u64, next: Option<u64>) -> Result<Self, Invalid> {
        let mut rest = equals("IOV", "TAG_NAME", tag)?;
        rest.extend((first > 0).then(|| format!(" AND {SINCE} >= {first} ")));
        rest.extend(next.map(|next| format!(" AND {SINCE} < {next} ")));
        rest += &inserted_by(snapshot)?;
        rest += &format!(" ORDER BY {SINCE}, {INSERTED} DESC");
        Ok(Self::select("IOV", &["SINCE", "PAYLOAD_HASH"], &rest, "&ttl=short"))
    }

    pub fn payload(hash: &str) -> Result<Self, Invalid> {
        if !is_hash(hash) {
            return Err(invalid!("{hash:?} is no hash of a payload"));
        }
        let condition = equals("PAYLOAD", "HASH", hash)?;
        let query =
            Self::select("PAYLOAD", &["DATA", "STREAMER_INFO", "OBJECT_TYPE"], &condition, "&ttl=forever");
        Ok(Self { most_bytes: MAX_BYTES, ..query })
    }

    fn select(table: &str, columns: &[&str], rest: &str, lifetime: &'static str) -> Self {
        let names: Vec<_> = columns.iter().map(|column| format!(r#""{table}"."{column}""#)).collect();
        let sql =
            format!(r#"SELECT {} FROM "CMS_CONDITIONS"."{table}" "{table}" WHERE {rest}"#, names.join(", "));
        Self { sql, lifetime, columns: columns.len(), most_bytes: MOST_LIST_BYTES }
    }

    /// What follows the server's URL.
    pub fn path(&self) -> String {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
        let deflated = encoder.write_all(self.sql.as_bytes()).and_then(|()| encoder.finish());
        let text = BASE64_STANDARD.encode(deflated.expect("a vector takes all"));
        let text = text.replace('+', ".").replace('/', "-").replace('=', "_");
        format!("/Frontier/type=frontier_request:1:DEFAULT&encoding=BLOBzip5&p1={text}{}", self.lifetime)
    }
}

const SINCE: &str = r#""IOV"."SINCE""#;
const INSERTED: &str = r#""IOV"."INSERTION_TIME""#;

fn equals(table: &str, column: &str, name: &str) -> Result<String, Invalid> {
    Ok(format!(r#""{table}"."{column}" = '{}' "#, checked(name)?))
}

fn inserted_by(snapshot: Option<&str>) -> Result<String, Invalid> {
    let Some(time) = snapshot else { return Ok(String::new()) };
    if !time.bytes().all(|byte| byte.is_ascii_digit() || b"-: .".contains(&byte)) {
        return Err(invalid!("{time:?} is no time"));
    }
    Ok(format!(" AND {INSERTED} <= TO_TIMESTAMP('{time}','YYYY-MM-DD HH24:MI:SS.FF') "))
}

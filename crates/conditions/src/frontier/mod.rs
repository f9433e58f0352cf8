//! Frontier, the service through which CMS's jobs read CondDB: SQL in the URL of an HTTP request, so that caches can
//! keep the reply.
//!
//! It is a [`Store`] like an SQLite file, and all that follows from the rows is in [`conddb`].

mod cache;
mod client;
mod name;
mod payloads;
mod query;
mod reply;
mod settings;

use std::sync::Arc;

use chrono::{NaiveDateTime, SubsecRound, Timelike};

pub use self::cache::Cache;
use self::client::Client;
pub(crate) use self::name::Name;
use self::payloads::Payloads;
use self::query::Query;
pub use self::reply::{Reply, Table};
pub use self::settings::Settings;
use crate::conddb::{self, GlobalTag, Mapping, Start, Store, Tag};
use crate::error::invalid;
use crate::source::Offer;
use crate::{Error, Invalid, Kind, Result};

/// The snapshot of a global tag that is not frozen (`CondCore/ESSources/plugins/CondDBESSource.cc`, CMSSW 55ed5498ff47).
const NEVER: &str = "9999-12-31 23:59:59";

/// CMS's conditions database, through some Frontier servers.
pub struct Frontier {
    source: String,
    client: Client,
    payloads: Payloads,
    /// Whether the only proxies near by are those that a script would find.
    lacks_proxy: bool,
}

/// What a global tag or tag offers. `only` is the one record wanted.
pub(crate) fn open(name: &Name, only: Option<Kind>) -> Result<Offer> {
    let frontier = Frontier::new(name.to_string(), &Settings::of_environment()?, Cache::of_environment()?)?;
    let frontier = Arc::new(frontier);
    let as_tag = || -> Result<_> {
        let tag = if name.is_bare { None } else { frontier.tag(&name.text)? };
        Ok(tag.map(|tag| conddb::of_tags(frontier.clone(), &[tag], only)))
    };
    let as_global_tag = || {
        let global_tag = frontier.global_tag(&name.text)?;
        global_tag.map(|global_tag| conddb::of_global_tag(frontier.clone(), global_tag, only)).transpose()
    };
    let offer = match as_tag()? {
        Some(offer) => offer,
        None => as_global_tag()?.ok_or_else(|| {
            let (file, tag) =
                if name.is_bare { ("there is no such file, and ", "") } else { ("", "tag or ") };
            let server = frontier.client.used();
            Error::bad_source(
                &name.text,
                format!("{file}Frontier at {server} has no {tag}global tag of that name"),
            )
        })?,
    };
    Ok(Offer { service: Some(frontier), ..offer })
}

impl Frontier {
    /// Nothing is sent yet. `source` is what messages call it.
    pub fn new(source: String, settings: &Settings, cache: Option<Cache>) -> Result<Self> {
        let client = Client::new(settings).map_err(|cause| Error::bad_source(&source, cause))?;
        let lacks_proxy = settings.has_script && settings.proxies.is_empty();
        Ok(Self { source, client, payloads: Payloads::new(cache), lacks_proxy })
    }

    pub fn global_tag(&self, name: &str) -> Result<Option<GlobalTag>> {
        let read = |row: &[&[u8]]| {
            let time = (!row[1].is_empty()).then(|| time(row[1])).transpose()?;
            let snapshot = time.map(as_in_a_query).filter(|text| !text.starts_with(NEVER));
            Ok(GlobalTag::new(name.to_owned(), snapshot, time.map(|time| time.and_utc().timestamp())))
        };
        Ok(self.rows(Query::global_tag(name), read)?.pop())
    }

    /// Which server answered, and how many payloads it sent.
    pub(crate) fn report(&self) -> String {
        let advice = if self.lacks_proxy {
            "; proxyconfigurl is not run, so name your proxy in FRONTIER_PROXY"
        } else {
            ""
        };
        format!("{} from {}; {}{advice}", self.source, self.client.used(), self.payloads.report())
    }

    fn rows<T>(
        &self,
        query: Result<Query, Invalid>,
        read: impl Fn(&[&[u8]]) -> Result<T, Invalid>,
    ) -> Result<Vec<T>> {
        let read_all = |table: Table| table.rows().map(|row| read(&row)).collect();
        let rows = query.and_then(|query| self.client.ask(&query, read_all));
        rows.map_err(|cause| Error::bad_source(&self.source, cause))
    }

    fn out_of_order(&self, tag: &Tag) -> Error {
        Error::bad_source(&self.source, format!("the server gave the intervals of {} out of order", tag.name))
    }
}

impl Store for Frontier {
    fn name(&self) -> &str {
        &self.source
    }

    fn source_of(&self, tag: &str) -> String {
        format!("{}{tag}", name::PREFIX)
    }

    fn tag(&self, name: &str) -> Result<Option<Tag>> {
        let read = |row: &[&[u8]]| {
            Ok(Tag {
                name: name.to_owned(),
                time_type: text(row[0])?,
                object_type: text(row[1])?,
                end: number(row[3])?,
            })
        };
        Ok(self.rows(Query::tag(name), read)?.pop())
    }

    fn mappings(&self, global_tag: &GlobalTag) -> Result<Vec<Mapping>> {
        let read = |row: &[&[u8]]| Ok(Mapping::new(text(row[0])?, Some(text(row[1])?), text(row[2])?));
        self.rows(Query::mappings(&global_tag.name), read)
    }

    fn groups(&self, tag: &Tag, snapshot: Option<&str>) -> Result<Vec<u64>> {
        let groups = self.rows(Query::groups(&tag.name, tag.axis(self)?, snapshot), |row| number(row[0]))?;
        if groups.is_sorted_by(|a, b| a < b) { Ok(groups) } else { Err(self.out_of_order(tag)) }
    }

    fn starts(&self, tag: &Tag, snapshot: Option<&str>, first: u64, next: Option<u64>) -> Result<Vec<Start>> {
        let read = |row: &[&[u8]]| Ok((number(row[0])?, text(row[1])?));
        let starts = self.rows(Query::starts(&tag.name, snapshot, first, next), read)?;
        let is_inside = |(since, _): &Start| *since >= first && next.is_none_or(|next| *since < next);
        let is_sound = starts.iter().all(is_inside) && starts.is_sorted_by_key(|(since, _)| *since);
        if is_sound { Ok(starts) } else { Err(self.out_of_order(tag)) }
    }

    fn payload(&self, hash: &str) -> Result<(String, Vec<u8>), Invalid> {
        self.payloads.get(&self.client, hash)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn prefetch(&self, hash: &str) -> Result<(), Invalid> {
        self.payloads.prefetch(&self.client, hash)
    }
}

/// A name, a type, a number or a time.
fn text(value: &[u8]) -> Result<String, Invalid> {
    const LONGEST: usize = 4000;
    let text =
        str::from_utf8(value).ok().filter(|text| text.len() <= LONGEST && !text.contains(char::is_control));
    text.map(str::to_owned).ok_or_else(|| invalid!("the reply has a value that is no line of text"))
}

/// A time stamp does not fit a float. The largest number may come as -1.
fn number(value: &[u8]) -> Result<u64, Invalid> {
    match text(value)?.as_str() {
        "-1" => Ok(u64::MAX),
        digits => digits.parse().map_err(|_| invalid!("the reply has {digits:?} for a number")),
    }
}

fn time(value: &[u8]) -> Result<NaiveDateTime, Invalid> {
    let text = text(value)?;
    NaiveDateTime::parse_from_str(&text, "%Y-%m-%d %H:%M:%S%.f")
        .map_err(|_| invalid!("the reply has {text:?} for a time"))
}

/// CORAL writes six decimals or none (`FrontierAccess/src/Statement.cpp`, cms-externals/coral a879b41c994f).
fn as_in_a_query(time: NaiveDateTime) -> String {
    let decimals =
        Some(time.nanosecond() / 1000).filter(|&micros| micros > 0).map(|micros| format!(".{micros:06}"));
    format!("{}{}", time.trunc_subsecs(0), decimals.unwrap_or_default())
}

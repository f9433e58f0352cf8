//! What a conditions database has, wherever it is: tags, global tags and payloads.

use hitforge_kernels::clock::join;

use super::copy::CopyEnd;
use crate::error::invalid;
use crate::validity::Span;
use crate::{Error, Invalid, Result, Validity, file};

/// The fetching of rows, which is all that differs between a file and a server.
pub trait Store: Send + Sync {
    /// What messages call it.
    fn name(&self) -> &str;

    /// The source that stands for one of its tags.
    fn source_of(&self, tag: &str) -> String;

    fn tag(&self, name: &str) -> Result<Option<Tag>>;

    fn mappings(&self, global_tag: &GlobalTag) -> Result<Vec<Mapping>>;

    /// The first start in each group of a tag's intervals, rising. A group is fetched at once.
    ///
    /// Here and in [`starts`](Self::starts), what was inserted after `snapshot` does not count.
    fn groups(&self, tag: &Tag, snapshot: Option<&str>) -> Result<Vec<u64>>;

    /// The starts from `first` up to the one before `next`, each with the hash of its payload. They rise, and of equal
    /// ones the latest insertion comes first.
    fn starts(&self, tag: &Tag, snapshot: Option<&str>, first: u64, next: Option<u64>) -> Result<Vec<Start>>;

    /// The C++ type and the bytes of a payload, checked against its hash.
    fn payload(&self, hash: &str) -> Result<(String, Vec<u8>), Invalid>;

    /// Whether each query takes a way over the network.
    fn is_remote(&self) -> bool {
        false
    }

    /// Brings a payload near, so that [`payload`](Self::payload) does not wait for it.
    fn prefetch(&self, _hash: &str) -> Result<(), Invalid> {
        Ok(())
    }

    /// Where the tag ends, if it is a copy of a part of its original.
    fn copy_end(&self, _: &Tag) -> Result<Option<CopyEnd>> {
        Ok(None)
    }
}

/// Where an interval begins, and the hash of its payload.
pub type Start = (u64, String);

/// The history of one kind of payload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub name: String,
    /// The C++ type of its payloads.
    pub object_type: String,
    /// What its intervals count: `Run`, `Lumi` or `Time`.
    pub time_type: String,
    pub(crate) end: u64,
}

impl Tag {
    pub(crate) fn axis(&self, store: &dyn Store) -> Result<Axis> {
        match self.time_type.to_ascii_lowercase().as_str() {
            "run" => Ok(Axis::Run),
            "lumi" => Ok(Axis::Lumi),
            "time" => Ok(Axis::Time),
            other => {
                let cause = format!("tag {} counts by {other}, not by run, lumi or time", self.name);
                Err(Error::bad_source(store.name(), cause))
            }
        }
    }
}

/// A set of tags that belong together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalTag {
    pub name: String,
    /// The time at which it was frozen, as `2024-03-29 19:17:30`.
    pub snapshot: Option<String>,
    /// The times up to then.
    pub(crate) known: Validity,
}

impl GlobalTag {
    /// `seconds` are those of the snapshot since 1970.
    pub(crate) fn new(name: String, snapshot: Option<String>, seconds: Option<i64>) -> Self {
        let seconds = seconds.and_then(|seconds| seconds.try_into().ok()).unwrap_or(u32::MAX);
        Self { name, snapshot, known: Validity::times(0..=join([seconds, u32::MAX])) }
    }
}

/// What the intervals of a tag count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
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

impl Mapping {
    pub(crate) fn new(record: String, label: Option<String>, tag: String) -> Self {
        // Oracle takes an empty string for NULL, so CondDB writes a dash.
        Self { record, label: label.filter(|label| label != "-").unwrap_or_default(), tag }
    }
}

/// A payload's hash is the SHA-1 of its type and its data (`CondCore/CondDB/src/IOVSchema.cc`, CMSSW 014d0c6cdbd9).
pub(crate) fn check_hash(hash: &str, object_type: &str, data: &[u8]) -> Result<(), Invalid> {
    match file::sha1(&[object_type.as_bytes(), data]) {
        found if found == hash => Ok(()),
        found => Err(invalid!("payload {hash} is damaged: its SHA-1 is {found}")),
    }
}

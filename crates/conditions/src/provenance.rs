//! Where the constants of a job came from.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// The file, with the tag if it is a database; or `nominal`, or the name of a set in memory.
    pub source: String,
    /// The SHA-1 of the uncompressed file, of CondDB's payload, or of the stored form of the constants.
    pub sha1: String,
    pub nominal: bool,
}

/// Where one record came from, for one interval of validity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Provenance {
    pub record: String,
    /// The interval, in words.
    pub validity: String,
    /// The source of the whole record, then those of its patches.
    pub origins: Vec<Origin>,
    /// What the user should be told about its constants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Provenance {
    /// Whether the constants are nominal ones, but for any patches.
    pub fn is_nominal(&self) -> bool {
        self.origins.first().is_some_and(|origin| origin.nominal)
    }

    /// All its sources, in order.
    pub fn sources(&self) -> String {
        self.origins.iter().map(|origin| origin.source.as_str()).collect::<Vec<_>>().join(" + ")
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.record, self.sources())
    }
}

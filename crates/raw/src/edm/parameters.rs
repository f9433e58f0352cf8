//! The global tags in the configurations that an EDM file keeps of its jobs, in its tree `ParameterSets`.
//!
//! An entry is a parameter set's id and its text. The keys below are those found in files of CMSSW 4_2 and 7_4.

use std::collections::HashMap;

use super::history::each_entry;
use crate::error::Result;
use crate::root::RootFile;
use crate::root::object::{object, string_bytes};

/// What stands before a global tag's name, which follows in hexadecimal.
const GLOBAL_TAG_KEY: &str = "globaltag=+S(";
/// A job's own set names each of its sources of conditions as `PoolDBESSource@LABEL=+Q(ID)`.
const SOURCE_KEY: &str = "PoolDBESSource@";
const BEFORE_ID: &str = "=+Q(";

/// What the sets tell of global tags, by their ids.
#[derive(Default)]
pub(super) struct GlobalTags {
    of_sources: HashMap<Vec<u8>, String>,
    sources_of_jobs: HashMap<Vec<u8>, Vec<Vec<u8>>>,
}

impl GlobalTags {
    pub fn read(file: &RootFile) -> Result<Self> {
        let mut found = Self::default();
        each_entry(file, "ParameterSets", "IdToParameterSetsBlobs", |cursor| {
            let id = string_bytes(&mut object(&mut object(cursor)?.members)?.members)?.to_vec();
            let text = String::from_utf8_lossy(cursor.bytes(cursor.remaining())?);
            let name = text.split_once(GLOBAL_TAG_KEY).map(|(_, rest)| from_hexadecimal(rest));
            if let Some(name) = name.filter(|name| !name.is_empty()) {
                found.of_sources.insert(id.clone(), String::from_utf8_lossy(&name).into());
            }
            let sources = text.split(SOURCE_KEY).skip(1).filter_map(|rest| rest.split_once(BEFORE_ID));
            for (_label, rest) in sources {
                found.sources_of_jobs.entry(id.clone()).or_default().push(from_hexadecimal(rest));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Those of all jobs, in no order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.of_sources.values().map(String::as_str)
    }

    pub fn of_job(&self, parameters: &[u8]) -> Option<String> {
        self.sources_of_jobs.get(parameters)?.iter().find_map(|source| self.of_sources.get(source)).cloned()
    }
}

/// The bytes with which a text begins.
fn from_hexadecimal(text: &str) -> Vec<u8> {
    let byte = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    text.as_bytes().chunks_exact(2).map_while(byte).collect()
}

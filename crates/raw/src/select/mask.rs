//! CMS's certification files, which list the good luminosity blocks of each run: `{"315257": [[1, 88], [91, 92]]}`.

use std::fmt;
use std::path::Path;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use crate::error::{Cause, Problem};
use crate::{Error, text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LumiMask {
    /// The first and last (run, lumi) of each range, in order and without overlaps.
    ranges: Vec<[(u32, u32); 2]>,
}

impl LumiMask {
    /// Reads a certification JSON file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let parse = |text: String| {
            serde_json::from_str(&text).map_err(|error| {
                let example = r#"{"315257": [[1, 88], [91, 92]]}"#;
                Problem::from(Cause::Syntax(format!("{error}. A luminosity mask is JSON such as {example}")))
            })
        };
        text::read(path).and_then(parse).map_err(|problem| problem.in_file(path))
    }

    pub fn contains(&self, run: u32, lumi: u32) -> bool {
        let range = self.ranges.get(self.ranges.partition_point(|&[_, last]| last < (run, lumi)));
        range.is_some_and(|&[first, _]| first <= (run, lumi))
    }
}

impl<'de> Deserialize<'de> for LumiMask {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Runs)
    }
}

/// Keeps every range of a run that occurs twice, as in masks that were pasted together. A map would keep the last.
struct Runs;

impl<'de> Visitor<'de> for Runs {
    type Value = LumiMask;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a list of ranges for each run")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut runs: A) -> Result<LumiMask, A::Error> {
        let mut ranges = Vec::new();
        while let Some((run, blocks)) = runs.next_entry::<u32, Vec<[u32; 2]>>()? {
            if let Some([first, last]) = blocks.iter().find(|[first, last]| first > last) {
                return Err(de::Error::custom(format!(
                    "the range [{first}, {last}] of run {run} goes backwards"
                )));
            }
            ranges.extend(blocks.into_iter().map(|range| range.map(|lumi| (run, lumi))));
        }
        ranges.sort_unstable();
        ranges.dedup_by(|[first, last], [_, end]| {
            let overlaps = first <= end;
            if overlaps {
                *end = *last.max(end);
            }
            overlaps
        });
        Ok(LumiMask { ranges })
    }
}

//! What a file of sums says about the events behind them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use hitforge_kernels::fault::Kind;
use serde::{Deserialize, Serialize};

use super::Misuse;
use crate::{Error, FaultGroup, Summary};

/// No count in a file is so large, unless the file was tampered with.
pub const MOST: u64 = 1 << 46;

/// Which events share their sums, from the coarsest grouping to the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    /// All.
    Job,
    /// Those of a run.
    Run,
    /// Those of a luminosity block.
    Lumi,
}

impl By {
    const NAMES: [(Self, &str); 3] = [(Self::Job, "job"), (Self::Run, "run"), (Self::Lumi, "lumi")];

    /// The group that a finer one is in.
    pub(super) fn group_of(self, key: Key) -> Key {
        Key { run: key.run.filter(|_| self >= Self::Run), lumi: key.lumi.filter(|_| self == Self::Lumi) }
    }
}

impl FromStr for By {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::NAMES.into_iter().find(|(_, own)| own.eq_ignore_ascii_case(name));
        Ok(found.ok_or_else(|| Misuse::Grouping(name.to_owned()))?.0)
    }
}

impl fmt::Display for By {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize].1)
    }
}

/// What the events of a group have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// Their run, unless the sums are of the whole job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u32>,
    /// Their luminosity block, if the sums go by that.
    #[serde(rename = "luminosityBlock", skip_serializing_if = "Option::is_none")]
    pub lumi: Option<u32>,
}

/// Events that share their sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    /// Which they are.
    #[serde(flatten)]
    pub key: Key,
    /// How many they are, with those that had no hit.
    pub events: u64,
}

/// The faults of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FaultCount {
    /// As in the collection `Faults`.
    pub detector: String,
    /// As in the collection `Faults`.
    pub kind: String,
    /// How many there were.
    pub times: u64,
    /// The events that had any.
    pub events: u64,
}

/// What a file of sums says about the events behind them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    /// How they are grouped.
    pub by: By,
    /// The groups, in order.
    pub groups: Vec<Group>,
    /// What was wrong with their data.
    pub faults: Vec<FaultCount>,
}

impl About {
    pub(crate) fn new(by: By, events: BTreeMap<Key, u64>, summary: &Summary) -> Self {
        let count = |(kind, group): (&Kind, &FaultGroup)| FaultCount {
            detector: kind.origin().name().into(),
            kind: kind.describe().name.into(),
            times: summary.counts[kind],
            events: group.events,
        };
        Self {
            by,
            groups: events.into_iter().map(|(key, events)| Group { key, events }).collect(),
            faults: summary.faults.iter().map(count).collect(),
        }
    }

    /// The events of all groups.
    pub fn events(&self) -> u64 {
        self.groups.iter().fold(0, |events, group| events.saturating_add(group.events))
    }

    /// Whether its groups are in order and have the keys that it names, and its numbers could be true.
    pub(crate) fn is_sound(&self) -> bool {
        let has_keys = |Group { key, .. }: &Group| {
            key.run.is_some() == (self.by >= By::Run) && key.lumi.is_some() == (self.by == By::Lumi)
        };
        self.groups.iter().all(has_keys)
            && self.groups.is_sorted_by(|a, b| a.key < b.key)
            && self.events() < MOST
            && self.faults.iter().all(|fault| fault.times.max(fault.events) < MOST)
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.groups.binary_search_by_key(&key, |group| group.key).is_ok()
    }

    /// Its events and its faults.
    pub(super) fn summary(&self) -> crate::Result<Summary> {
        let mut summary = Summary { events: self.events(), ..Summary::default() };
        for FaultCount { detector, kind, times, events } in &self.faults {
            let kind = crate::table::fault_kind(detector, kind)?;
            summary.counts.insert(kind, *times);
            summary.faults.insert(kind, FaultGroup { events: *events, ..FaultGroup::default() });
        }
        Ok(summary)
    }
}

//! The result of a comparison, and its text.

use std::collections::BTreeMap;
use std::fmt;

use hitforge_raw::EventId;
use serde::Serialize;

use super::{Collection, Digest, Setting};
use crate::plot::short;

const EVENTS_NAMED: usize = 5;
const SIDES: [&str; 2] = ["A", "B"];

#[derive(Clone, Debug, Serialize)]
pub struct Unmatched {
    pub count: usize,
    /// The first few, as `run:lumi:event`.
    pub first: Vec<String>,
}

impl Unmatched {
    pub(super) fn of(events: &[EventId]) -> Self {
        Self {
            count: events.len(),
            first: events.iter().take(EVENTS_NAMED).map(EventId::to_string).collect(),
        }
    }
}

/// How two files differ. Each pair is for A and then for B. Its `Display` is what `hitforge compare` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Differences {
    /// Whether they have the same events, columns and rows, and every field is within its tolerance. The configuration
    /// and the conditions do not count. Against CMSSW: whether what both have agrees.
    pub same: bool,
    pub(super) files: [String; 2],
    pub(super) events: u64,
    pub(super) only_events: [Unmatched; 2],
    /// The collections and fields that only one has.
    pub(super) only_columns: [Vec<String>; 2],
    /// The collections that both have. `Event` is there if a bunch crossing or a time differs.
    pub(super) collections: BTreeMap<String, Collection>,
    pub(super) configuration: Vec<Setting>,
    pub(super) conditions: Vec<Setting>,
    /// If CMSSW made one of the files, the table for a bug report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cmssw: Option<Digest>,
}

impl Differences {
    pub(super) fn verdict(&self) -> &'static str {
        match (self.same, self.collections.values().all(|own| own.fields.is_empty())) {
            (true, _) if self.cmssw.is_some() => "They agree.",
            (true, true) => "The same, bit for bit.",
            (true, false) => "The same, within the tolerances.",
            (false, _) => "They differ.",
        }
    }

    /// What is shared and what is not, a line each.
    pub(super) fn coverage(&self) -> Vec<String> {
        let mut lines = vec![format!("Events in both: {}", self.events)];
        for (side, Unmatched { count, first }) in SIDES.iter().zip(&self.only_events) {
            let more = if *count > first.len() { ", …" } else { "" };
            lines.extend(
                (*count > 0).then(|| format!("Events only in {side}: {count} ({}{more})", first.join(", "))),
            );
        }
        for (side, columns) in SIDES.iter().zip(&self.only_columns).filter(|(_, columns)| !columns.is_empty())
        {
            lines.push(format!("Columns only in {side}: {}", columns.join(", ")));
        }
        lines
    }

    pub(super) const HEAD: [&'static str; 5] = ["Collection", "Matched", "Differ", "Only in A", "Only in B"];

    /// The rows under [`Self::HEAD`].
    pub(super) fn counts(&self) -> impl Iterator<Item = [String; 5]> {
        self.collections.iter().map(|(name, own)| {
            let [matched, differing, a, b] =
                [own.matched, own.differing, own.only[0], own.only[1]].map(|n| n.to_string());
            [name.clone(), matched, differing, a, b]
        })
    }

    /// Those of CMSSW's job are not known.
    pub(super) fn settings(&self) -> impl Iterator<Item = (&'static str, &[Setting])> {
        let both = [("Configuration", &self.configuration[..]), ("Conditions", &self.conditions)];
        both.into_iter().filter(|_| self.cmssw.is_none())
    }
}

impl Collection {
    /// Its first unmatched rows and its fields that differ, a line each.
    pub(super) fn details(&self) -> Vec<String> {
        let only = SIDES.iter().zip(self.first_only);
        let only = only.filter_map(|(side, first)| Some(format!("first only in {side}: {}", first?)));
        let fields = self.fields.iter().filter_map(|(name, field)| {
            let largest = field.largest.as_ref()?;
            let ([a, b], place) = (&largest.values, largest.place);
            let tolerated =
                (field.tolerated > 0).then(|| format!(", {} within the tolerance", field.tolerated));
            let size = if largest.size.is_finite() {
                format!("largest {}:", short(largest.size))
            } else {
                "such as".into()
            };
            Some(format!(
                "{name}: {} differ{}; {size} {a} → {b} in {place}",
                field.differing,
                tolerated.unwrap_or_default()
            ))
        });
        only.chain(fields).collect()
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        SIDES.iter().zip(&self.files).try_for_each(|(side, file)| writeln!(f, "{side}: {file}"))?;
        writeln!(f, "{}", self.coverage().join("\n"))?;
        if self.cmssw.is_none() {
            writeln!(f)?;
            for [name, matched, differing, a, b] in
                [Self::HEAD.map(str::to_owned)].into_iter().chain(self.counts())
            {
                writeln!(f, "{name:<16}{matched:>13}{differing:>13}{a:>13}{b:>13}")?;
            }
        }
        for (name, details) in self.collections.iter().map(|(name, own)| (name, own.details())) {
            if !details.is_empty() {
                writeln!(f, "\n{name}\n  {}", details.join("\n  "))?;
            }
        }
        writeln!(f)?;
        if let Some(digest) = &self.cmssw {
            return write!(f, "{} Events in both: {}\n\n{digest}", self.verdict(), self.events);
        }
        for (heading, settings) in self.settings() {
            writeln!(f, "{heading}:{}", if settings.is_empty() { " the same" } else { "" })?;
            settings
                .iter()
                .try_for_each(|Setting { name, values: [a, b] }| writeln!(f, "  {name}: {a} → {b}"))?;
        }
        write!(f, "\n{}", self.verdict())
    }
}

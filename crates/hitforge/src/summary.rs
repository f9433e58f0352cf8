//! What a job did: its counts, and its faults grouped so that they can be read.

use std::collections::BTreeMap;
use std::fmt;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use hitforge_kernels::fault::{Description, Fault, Kind, Origin, Severity};
use hitforge_kernels::hcal::summed_pulse::{Peak, SummedPulse};
use hitforge_runtime::Settled;

use crate::Hits;
use crate::table::FAULTS;

/// With fewer events than this, "most events" says nothing.
const FEW_EVENTS: u64 = 3;
const FEDS_NAMED: usize = 5;
/// For each summed pulse: its part, that part's table of keys, and the samples after the one of interest in which it may
/// peak. HO's pulses are long, and four samples of them are added.
const PULSES: [(&str, &str, usize); SummedPulse::PARTS] =
    [("HB and HE", "hbhe", 0), ("HO", "ho", 1), ("HF", "hf", 0)];

/// The faults of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FaultGroup {
    /// The events that have any.
    pub events: u64,
    /// How many there are in each FED.
    pub feds: BTreeMap<u16, u64>,
}

/// The totals of a job. Its `Display` is the closing summary, with anything alarming first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The number of events.
    pub events: u64,
    /// The number of rows in each collection, in the output's order.
    pub collections: Vec<(String, u64)>,
    /// How often each kind was reported or counted.
    pub counts: BTreeMap<Kind, u64>,
    /// The errors and warnings.
    pub faults: BTreeMap<Kind, FaultGroup>,
    /// The pulses of HB and HE, of HO, and of HF.
    pub pulses: [SummedPulse; SummedPulse::PARTS],
}

impl Summary {
    /// Counts some more events.
    pub fn add(&mut self, hits: &Hits) {
        let columns = hits.table.schema_ref().fields().iter().zip(hits.table.columns());
        let collections =
            columns.filter(|(field, _)| field.name() != FAULTS).filter_map(|(field, column)| {
                Some((field.name().clone(), column.as_list_opt::<i32>()?.values().len() as u64))
            });
        let mut more = Self {
            events: hits.table.num_rows() as u64,
            collections: collections.collect(),
            pulses: hits.findings.pulses,
            ..Self::default()
        };
        let counts = Kind::all().map(|kind| (kind.kind, hits.findings.count(kind.kind)));
        more.counts.extend(counts.filter(|&(_, count)| count > 0));
        let mut last_event = BTreeMap::new();
        for fault in &hits.findings.faults {
            let group = more.faults.entry(fault.kind).or_default();
            group.events += u64::from(last_event.insert(fault.kind, fault.event) != Some(fault.event));
            *group.feds.entry(fault.fed).or_default() += 1;
            *more.counts.entry(fault.kind).or_default() += 1;
        }
        self.merge(more);
    }

    /// Counts the rows of collections that are in no table.
    pub(crate) fn add_rows(&mut self, collections: &Settled) {
        let collections = collections.collections().map(|own| (own.name().to_owned(), own.count() as u64));
        self.merge(Self { collections: collections.collect(), ..Self::default() });
    }

    /// Adds the totals of other events of the same job.
    pub(crate) fn merge(&mut self, other: Self) {
        self.events += other.events;
        self.pulses.iter_mut().zip(other.pulses).for_each(|(sum, more)| sum.merge(more));
        self.collections.resize(self.collections.len().max(other.collections.len()), Default::default());
        for (own, (name, rows)) in self.collections.iter_mut().zip(other.collections) {
            *own = (name, own.1 + rows);
        }
        other.counts.into_iter().for_each(|(kind, count)| *self.counts.entry(kind).or_default() += count);
        for (kind, group) in other.faults {
            let own = self.faults.entry(kind).or_default();
            own.events += group.events;
            group.feds.into_iter().for_each(|(fed, count)| *own.feds.entry(fed).or_default() += count);
        }
    }

    fn counted(&self) -> impl Iterator<Item = (&'static Description, u64)> {
        self.counts.iter().map(|(kind, &count)| (kind.describe(), count))
    }

    fn total(&self, origin: Origin, severity: Severity) -> u64 {
        let own =
            self.counted().filter(|(kind, _)| kind.kind.origin() == origin && kind.severity == severity);
        own.map(|(_, count)| count).sum()
    }

    /// What happened in most events or to most channels, and so points to the set-up rather than to chance.
    pub fn alerts(&self) -> Vec<String> {
        let alert = |(kind, count): (&Description, u64)| {
            let seen = self.total(kind.kind.origin(), Severity::Seen);
            let events = self.faults.get(&kind.kind).map_or(0, |group| group.events);
            let extent = if kind.severity <= Severity::Unusual && seen > 0 && 2 * count > seen {
                format!("{count} of {seen} channels")
            } else if self.events >= FEW_EVENTS && 2 * events > self.events {
                format!("{events} of {} events", self.events)
            } else {
                return None;
            };
            Some(format!("{} {} in {extent}: {}", kind.kind.origin().name(), kind.name, kind.meaning))
        };
        let counted = self.counted().filter(|(kind, _)| kind.severity != Severity::Unmatched);
        counted.filter_map(alert).chain(self.misplaced_pulses()).collect()
    }

    fn misplaced_pulses(&self) -> impl Iterator<Item = String> {
        self.pulses.iter().zip(PULSES).filter_map(|(pulse, (part, table, later))| {
            let Peak { delay, sample } = pulse.misplaced_peak(later)?;
            let plural = if delay.abs() == 1 { "" } else { "s" };
            let side = if delay < 0 { "before" } else { "after" };
            Some(format!(
                "the summed pulse of {part} peaks {} sample{plural} {side} the sample of interest, so the energies \
                 miss much of it. To take the peak for that sample, set hcal.{table}.sample_of_interest={sample}",
                delay.abs()
            ))
        })
    }
}

impl fmt::Display for FaultGroup {
    /// Names the FEDs with the most faults.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in {} event{}", self.events, if self.events == 1 { "" } else { "s" })?;
        let mut feds: Vec<_> = self.feds.iter().filter(|(fed, _)| **fed != Fault::NO_FED).collect();
        feds.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        for (place, (fed, count)) in feds.iter().take(FEDS_NAMED).enumerate() {
            write!(f, "{} {fed} ({count})", if place == 0 { "; FED" } else { "," })?;
        }
        if feds.len() > FEDS_NAMED {
            write!(f, " and {} more", feds.len() - FEDS_NAMED)?;
        }
        Ok(())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for alert in self.alerts() {
            writeln!(f, "ATTENTION: {alert}")?;
        }
        writeln!(f, "{:<16}{:>12}", "Events", self.events)?;
        for (name, rows) in &self.collections {
            writeln!(f, "{name:<16}{rows:>12}")?;
        }
        let (mut faults, normal): (Vec<_>, Vec<_>) =
            self.counted().partition(|(kind, _)| self.faults.contains_key(&kind.kind));
        writeln!(f, "{FAULTS:<16}{:>12}", faults.iter().map(|(_, count)| count).sum::<u64>())?;
        faults.sort_by_key(|(kind, _)| kind.severity);
        for (kind, count) in faults {
            let origin = kind.kind.origin().name();
            let group = &self.faults[&kind.kind];
            writeln!(f, "  {}: {origin} {}, {count} {group}", kind.severity.name(), kind.name)?;
            writeln!(f, "    {}", kind.meaning)?;
        }
        for own in normal.chunk_by(|(a, _), (b, _)| a.kind.origin() == b.kind.origin()) {
            let counts: Vec<_> = own.iter().map(|(kind, count)| format!("{} {count}", kind.name)).collect();
            writeln!(f, "Counted in {}: {}", own[0].0.kind.origin().name(), counts.join(", "))?;
        }
        Ok(())
    }
}

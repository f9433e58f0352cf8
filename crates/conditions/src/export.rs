//! Writes what the sources amount to as one conditions folder.

use std::collections::BTreeSet;
use std::path::Path;

use hitforge_kernels::clock::split;

use crate::folder::Writer;
use crate::validity::Span;
use crate::{Error, Kind, Moment, Result, Sources, Validity};

impl Sources {
    /// The records that `names` stand for. A detector's name stands for those of its records that a source
    /// has or that are filled with nominal constants, and no names stand for those of all detectors.
    pub fn select(&self, names: &[String]) -> Result<Vec<Kind>> {
        let is_in = |kind: Kind, name: &str| kind.name.split('.').next() == Some(&name.to_lowercase());
        let records = names.iter().filter(|name| !Kind::all().any(|kind| is_in(kind, name)));
        let records = records.map(|name| Kind::named(name)).collect::<Result<Vec<_>>>()?;
        let is_chosen = |&kind: &Kind| {
            let in_detectors = names.is_empty() || names.iter().any(|name| is_in(kind, name));
            records.iter().any(|own| own.name == kind.name)
                || in_detectors && (self.supplies(kind) || self.fills(kind))
        };
        Ok(Kind::all().filter(is_chosen).collect())
    }

    /// Writes every interval of `kinds` that reaches into `range` to a conditions folder, with patches
    /// applied, and returns how many there were. A job gives the same hits from the folder as from the sources.
    ///
    /// A nominal record is left out if it depends on a map that no source has.
    pub fn export(
        &self,
        kinds: &[Kind],
        range: Validity,
        preset: Option<&str>,
        folder: &Path,
    ) -> Result<usize> {
        if kinds.is_empty() || range.is_empty() {
            let cause = if kinds.is_empty() {
                "no source has such records"
            } else {
                "the range ends before it begins"
            };
            return Err(Error::Inconsistent(format!("there is nothing to export: {cause}")));
        }
        let mut writer = Writer::create(folder, preset.map(str::to_owned))?;
        let mut count = 0;
        for &kind in kinds {
            let mut written: Vec<Validity> = Vec::new();
            for moment in self.changes(kind, range) {
                if written.iter().rev().any(|validity| validity.contains(moment)) {
                    continue;
                }
                let snapshot = self.at(moment);
                let loaded = match snapshot.loaded(kind) {
                    Err(Error::OutsideIntervals { .. }) => continue,
                    Err(Error::Missing { .. }) if self.fills(kind) && !self.supplies(kind) => continue,
                    loaded => loaded?,
                };
                let (origin, nominal) = (loaded.provenance.sources(), loaded.provenance.is_nominal());
                writer.add(kind, snapshot.validity(), &*loaded.data, origin, nominal)?;
                written.push(snapshot.validity());
            }
            if written.is_empty() && self.supplies(kind) {
                return Err(Error::Inconsistent(format!(
                    "{} has no interval of validity in {range}",
                    kind.name
                )));
            }
            count += written.len();
        }
        writer.finish().map(|()| count)
    }

    /// The moments in `range` at which a record may change: the start of each interval behind it.
    fn changes(&self, kind: Kind, range: Validity) -> impl Iterator<Item = Moment> {
        let intervals =
            |kind| self.layers(kind).iter().flat_map(|layer| &layer.intervals).map(|(own, _)| *own);
        let mut all: Vec<_> = intervals(kind).collect();
        if self.fills(kind) {
            // Nominal constants may be made from a map, which never changes with time.
            all.extend(Kind::all().flat_map(intervals).filter(|own| own.times == Span::ALL));
        }
        let starts = |axis: fn(&Validity) -> Span| -> BTreeSet<u64> {
            let inside = all.iter().map(|own| own.within(range)).filter(|own| !own.is_empty());
            inside.chain([range]).map(|own| axis(&own).first).collect()
        };
        let (lumis, times) = (starts(|own| own.lumis), starts(|own| own.times));
        lumis.into_iter().map(split).flat_map(move |[run, lumi]| {
            times.clone().into_iter().map(move |time| Moment { run, lumi, time: Some(time) })
        })
    }
}

//! Writes what the sources amount to as one conditions folder.

use std::collections::BTreeSet;
use std::path::Path;

use crate::folder::{Stored, Writer};
use crate::snapshot::Loaded;
use crate::{Error, Kind, Result, Snapshot, Sources, Validity};

impl Sources {
    /// The records that `names` stand for. A detector's name stands for those of its records that a source
    /// has or that are filled with nominal constants, and no names stand for those of all detectors.
    pub fn select(&self, names: &[String]) -> Result<Vec<Kind>> {
        let is_in = |kind: Kind, name: &str| kind.detector().eq_ignore_ascii_case(name);
        let records = names.iter().filter(|name| !Kind::all().any(|kind| is_in(kind, name)));
        let records = records.map(|name| Kind::named(name)).collect::<Result<Vec<_>>>()?;
        let is_chosen = |&kind: &Kind| {
            let in_detectors = names.is_empty() || names.iter().any(|name| is_in(kind, name));
            records.contains(&kind) || in_detectors && (self.supplies(kind) || self.fills(kind))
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
        check_not_empty(kinds, range)?;
        let mut writer = Writer::create(folder, self.files(), preset, self.global_tag())?;
        self.prefetch_range(kinds, range)?;
        let mut outside = Vec::new();
        for &kind in kinds {
            if self.write_intervals(kind, range, usize::MAX, &mut writer)? == 0 && self.supplies(kind) {
                outside.push(kind);
            }
        }
        // A global tag has records that begin after the runs which need them not. One interval of such a record makes
        // the folder refuse what its source refuses. A tag with no interval is missed in the same way, unless optional.
        let reaches_range = outside.len() < kinds.iter().filter(|&&kind| self.supplies(kind)).count();
        for kind in outside {
            if !reaches_range
                || self.write_intervals(kind, Validity::ALWAYS, 1, &mut writer)? == 0 && !kind.has_nominal()
            {
                return Err(Error::Inconsistent(format!(
                    "{} has no interval of validity in {range}",
                    kind.name
                )));
            }
        }
        writer.finish()
    }

    /// Writes the first intervals of a record in `range`, and returns their number.
    fn write_intervals(
        &self,
        kind: Kind,
        range: Validity,
        most: usize,
        writer: &mut Writer,
    ) -> Result<usize> {
        self.walk(kind, range, most, |snapshot, loaded| {
            let stored = Stored {
                data: &*loaded.data,
                origin: loaded.provenance.sources(),
                is_nominal: loaded.provenance.is_nominal(),
                nominal: loaded.nominal.clone(),
                known: loaded.known,
            };
            writer.add(kind, snapshot.validity(), &stored)
        })
    }

    /// Calls `write` for the first intervals of a record in `range`, and returns their number.
    pub(crate) fn walk(
        &self,
        kind: Kind,
        range: Validity,
        most: usize,
        mut write: impl FnMut(&Snapshot, &Loaded) -> Result<()>,
    ) -> Result<usize> {
        let mut written = BTreeSet::new();
        let mut regions = vec![range];
        while written.len() < most
            && let Some(region) = regions.pop()
        {
            let snapshot = self.at(region.start());
            match snapshot.loaded(kind) {
                Ok(loaded) => {
                    if written.insert(snapshot.validity()) {
                        write(&snapshot, &loaded)?;
                    }
                    regions.extend(region.beyond(snapshot.validity()));
                }
                // The gap is the record's own, or that of a record from which its nominal constants are made.
                Err(Error::OutsideIntervals { record, .. }) => {
                    regions.extend(self.covered(Kind::named(record)?, region)?.into_iter().rev());
                }
                Err(Error::Missing { .. }) if self.fills(kind) && !self.supplies(kind) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(written.len())
    }

    /// The pieces of `region` for which each source of a record has an interval.
    fn covered(&self, kind: Kind, region: Validity) -> Result<Vec<Validity>> {
        self.layers(kind).iter().try_fold(vec![region], |pieces, layer| {
            let mut parts = Vec::new();
            for piece in pieces {
                parts.extend(layer.overlapping(piece, usize::MAX)?.iter().map(|(own, _)| own.within(piece)));
            }
            Ok(parts)
        })
    }
}

pub(crate) fn check_not_empty(kinds: &[Kind], range: Validity) -> Result<()> {
    let cause = if kinds.is_empty() {
        "no source has such records"
    } else if range.is_empty() {
        "the range ends before it begins"
    } else {
        return Ok(());
    };
    Err(Error::Inconsistent(format!("there is nothing to export: {cause}")))
}

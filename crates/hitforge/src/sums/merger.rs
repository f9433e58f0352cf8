//! Merges files of sums, if they belong together.

use std::collections::BTreeMap;

use hitforge_conditions::Provenance;
use hitforge_raw::Input;

use super::table::{View, by_key};
use super::{About, By, Key, Misuse, Store};
use crate::choice::catalogue;
use crate::output::HitsFile;
use crate::{Error, Metadata, Result, Summary};

pub(crate) struct Merger {
    by: By,
    allows_unmatched: bool,
    metadata: Metadata,
    summary: Summary,
    events: BTreeMap<Key, u64>,
    /// The hits of each collection, by its place in the catalogue.
    hits: BTreeMap<usize, u64>,
}

impl Merger {
    /// One for files like the `first`, which is not added yet.
    pub fn new(first: &HitsFile, by: Option<By>, allows_unmatched: bool) -> Self {
        let metadata = first.metadata().clone();
        Self {
            by: by.or(metadata.sums.as_ref().map(|about| about.by)).unwrap_or(By::Job),
            allows_unmatched,
            metadata: Metadata { lost: Vec::new(), ..metadata },
            summary: Summary::default(),
            events: BTreeMap::new(),
            hits: BTreeMap::new(),
        }
    }

    pub fn events(&self) -> u64 {
        self.summary.events
    }

    pub fn add(&mut self, input: &Input, store: &mut Store) -> Result<()> {
        let path = || input.path.clone();
        let file = input.format.is_table().then(|| HitsFile::open(&input.path)).transpose()?;
        let file = file.ok_or_else(|| Misuse::Mixed(path()))?;
        let about = file.metadata().sums.as_ref().ok_or_else(|| Misuse::Mixed(path()))?;
        if about.by < self.by {
            return Err(Misuse::Coarser { path: path(), own: about.by, by: self.by }.into());
        }
        if let Some(what) = self.difference(file.metadata()) {
            return Err(Misuse::Unlike { path: path(), what }.into());
        }
        self.add_metadata(file.metadata(), about)?;

        for table in file.tables(|_| true) {
            let table = table?;
            let view = View::of(&table)?;
            for (&collection, &count) in view.collections.iter().zip(view.counts) {
                let hits = self.hits.entry(collection).or_default();
                *hits = hits.saturating_add(count);
            }
            for (key, own) in by_key(&table, about.by)? {
                if !about.has(key) {
                    return Err(Error::Hits {
                        path: path(),
                        cause: "its metadata lacks some of its runs or blocks".into(),
                    });
                }
                store.extend([(self.by.group_of(key), own)])?;
            }
        }
        Ok(())
    }

    /// What a file was made with that the others were not.
    fn difference(&self, other: &Metadata) -> Option<String> {
        let own = &self.metadata;
        let choices = [
            ("columns", own.columns != other.columns),
            ("cuts", own.cuts != other.cuts),
            ("kept collections", own.keep != other.keep),
            ("runs for the conditions", own.run != other.run),
        ];
        if let Some((what, _)) = choices.into_iter().find(|&(_, differs)| differs) {
            return Some(what.into());
        }
        let mut presets = other.configuration.iter();
        if let Some((preset, _)) =
            presets.find(|&(name, keys)| own.configuration.get(name).is_some_and(|own| own != keys))
        {
            return Some(format!("keys of the preset {preset}"));
        }
        let hashes = |own: &Provenance| Vec::from_iter(own.origins.iter().map(|origin| origin.sha1.clone()));
        let known: BTreeMap<_, _> =
            own.conditions.iter().map(|own| ((&own.record, &own.validity), own)).collect();
        let differs = |new: &&Provenance| {
            known.get(&(&new.record, &new.validity)).is_some_and(|own| hashes(own) != hashes(new))
        };
        let record = other.conditions.iter().find(differs).filter(|_| !self.allows_unmatched);
        record.map(|record| format!("constants of {}", record.record))
    }

    fn add_metadata(&mut self, other: &Metadata, about: &About) -> Result<()> {
        self.metadata.configuration.extend(other.configuration.clone());
        self.metadata.conditions.extend(other.conditions.iter().cloned());
        self.metadata.conditions.sort();
        self.metadata.conditions.dedup();
        self.metadata.lost.extend(other.lost.iter().cloned());
        self.summary.merge(about.summary()?);
        for group in &about.groups {
            *self.events.entry(self.by.group_of(group.key)).or_default() += group.events;
        }
        Ok(())
    }

    pub fn finish(mut self) -> (Summary, Metadata) {
        let named = |(place, hits): (usize, u64)| (catalogue()[place].name.to_owned(), hits);
        self.summary.collections = self.hits.into_iter().map(named).collect();
        self.metadata.sums = Some(About::new(self.by, self.events, &self.summary));
        (self.summary, self.metadata)
    }
}

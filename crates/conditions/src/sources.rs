//! The sources of a job, stacked so that later ones win.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::layer::Layer;
use crate::memo::{Memo, lock};
use crate::source::some_of;
use crate::{Error, Kind, Mode, Moment, Provenance, Result, Snapshot, Source};

/// All the conditions of a job. Clones share what has been loaded, also between threads.
#[derive(Clone)]
pub struct Sources(Arc<Shared>);

#[derive(Default)]
struct Shared {
    stacks: BTreeMap<&'static str, Stack>,
    fill_nominal: bool,
    preset: Option<String>,
    files: Vec<PathBuf>,
    memo: Memo,
    used: Mutex<BTreeSet<Provenance>>,
}

/// The layers that count for one record.
#[derive(Default)]
struct Stack {
    /// Whether the first layer is the whole record, rather than a patch like the others.
    has_base: bool,
    layers: Vec<Layer>,
}

impl Sources {
    /// Finds out what each source offers. No constants are read until a [`Snapshot`] is asked for them.
    ///
    /// With `fill_nominal`, nominal constants stand in for a record that no source supplies whole.
    pub fn open(sources: impl IntoIterator<Item = Source>, fill_nominal: bool) -> Result<Self> {
        let mut shared = Shared { fill_nominal, ..Shared::default() };
        for source in sources {
            let offer = source.open()?;
            shared.files.extend(source.file().map(Path::to_owned));
            if offer.layers.is_empty() && !offer.unused.is_empty() {
                let cause = format!("it has none of hitforge's records, but {}", some_of(&offer.unused));
                return Err(Error::bad_source(source, cause));
            }
            shared.preset = offer.preset.or(shared.preset);
            for layer in offer.layers {
                let stack = shared.stacks.entry(layer.kind.name).or_default();
                if source.mode() == Mode::Replace {
                    *stack = Stack { has_base: true, layers: Vec::new() };
                }
                stack.layers.push(layer);
            }
        }
        Ok(Self(Arc::new(shared)))
    }

    /// The conditions of one event.
    pub fn at(&self, moment: Moment) -> Snapshot {
        Snapshot::new(self.clone(), moment)
    }

    /// The preset named by the last source that names one.
    pub fn preset(&self) -> Option<&str> {
        self.0.preset.as_deref()
    }

    /// The files and folders that were named.
    pub fn files(&self) -> &[PathBuf] {
        &self.0.files
    }

    /// Whether nominal constants stand in for missing records.
    pub fn fill_nominal(&self) -> bool {
        self.0.fill_nominal
    }

    /// Whether any source has the record, or a patch for it.
    pub fn supplies(&self, kind: Kind) -> bool {
        !self.layers(kind).is_empty()
    }

    /// Where each record that has been loaded came from, once for each interval, in a fixed order.
    pub fn provenance(&self) -> Vec<Provenance> {
        lock(&self.0.used).iter().cloned().collect()
    }

    /// What the user should be told about the records that have been loaded: one message for each.
    pub fn warnings(&self) -> Vec<String> {
        let mut used = self.provenance();
        used.retain(|provenance| provenance.warning.is_some());
        used.dedup_by(|a, b| a.record == b.record);
        used.iter().filter_map(|used| Some(format!("{used}: {}", used.warning.as_ref()?))).collect()
    }

    /// Whether the record starts from nominal constants.
    pub(crate) fn fills(&self, kind: Kind) -> bool {
        self.0.fill_nominal && kind.has_nominal() && !self.0.stacks.get(kind.name).is_some_and(|s| s.has_base)
    }

    pub(crate) fn layers(&self, kind: Kind) -> &[Layer] {
        self.0.stacks.get(kind.name).map_or(&[], |stack| &stack.layers)
    }

    pub(crate) fn memo(&self) -> &Memo {
        &self.0.memo
    }

    pub(crate) fn note(&self, provenance: Provenance) {
        lock(&self.0.used).insert(provenance);
    }
}

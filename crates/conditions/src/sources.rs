//! The sources of a job, stacked so that later ones win.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hitforge_pool::lock;

use crate::frontier::Frontier;
use crate::layer::Layer;
use crate::memo::Memo;
use crate::source::some_of;
use crate::{Error, Kind, Mode, Moment, Provenance, Result, Snapshot, Source};

/// All the conditions of a job. Clones share what has been loaded, also between threads.
#[derive(Clone)]
pub struct Sources {
    given: Arc<Given>,
    read: Arc<Read>,
    allow_unmatched: bool,
}

#[derive(Default)]
struct Given {
    stacks: BTreeMap<&'static str, Stack>,
    fill_nominal: bool,
    preset: Option<String>,
    global_tag: Option<String>,
    files: Vec<PathBuf>,
    services: Vec<Arc<Frontier>>,
}

#[derive(Default)]
struct Read {
    memo: Memo,
    used: Mutex<BTreeSet<Provenance>>,
}

/// The layers that count for one record.
#[derive(Default)]
struct Stack {
    /// Whether the first layer is the whole record, rather than a patch like the others.
    has_base: bool,
    layers: Vec<Layer>,
    /// The last source that names this record, as in `RECORD=FILE`, even a hidden one.
    named: Option<Source>,
    /// The last source among the layers that is there to change this record: one that names it, or a patch.
    change: Option<Source>,
    /// Such a source, and a later one that replaces it.
    hidden: Option<[Source; 2]>,
}

impl Stack {
    fn push(&mut self, source: &Source, mode: Mode, layer: Layer, is_named: bool) {
        if mode == Mode::Replace {
            // A script that replaces a record from memory means to do just that.
            let hidden = self.change.take().filter(|_| !source.is_in_memory());
            let hidden = hidden.map(|earlier| [earlier, source.clone()]).or(self.hidden.take());
            let named = self.named.take().filter(|_| hidden.is_some());
            *self = Self { has_base: true, named, hidden, ..Self::default() };
        }
        self.layers.push(layer);
        if is_named {
            self.named = Some(source.clone());
        }
        if is_named || mode == Mode::Patch {
            self.change = Some(source.clone());
        }
    }
}

impl Sources {
    /// Finds out what each source offers. No constants are read until a [`Snapshot`] is asked for them.
    ///
    /// With `fill_nominal`, nominal constants stand in for a record that no source supplies whole.
    pub fn open(sources: impl IntoIterator<Item = Source>, fill_nominal: bool) -> Result<Self> {
        let mut given = Given { fill_nominal, ..Given::default() };
        for source in sources {
            let offer = source.open()?;
            if offer.layers.is_empty() && !offer.unused.is_empty() {
                let cause = format!("it has none of hitforge's records, but {}", some_of(&offer.unused));
                return Err(Error::bad_source(source, cause));
            }
            given.files.extend(source.file().filter(|path| path.is_dir()).map(Path::to_owned));
            given.files.extend(source.files_of(&offer));
            given.services.extend(offer.service.clone());
            let is_named = source.is_for_one_record(&offer);
            let mode = source.mode_of(&offer);
            given.preset = offer.preset.or(given.preset);
            given.global_tag = offer.global_tag.or(given.global_tag);
            for layer in offer.layers {
                given.stacks.entry(layer.kind.name).or_default().push(&source, mode, layer, is_named);
            }
        }
        Ok(Self { given: Arc::new(given), read: Arc::default(), allow_unmatched: false })
    }

    /// The same sources, with or without the one override for conditions that do not fit: implausible values, the
    /// simulator's maps or an older global tag on real events, and a source with no effect.
    #[must_use]
    pub fn allow_unmatched(self, allow_unmatched: bool) -> Self {
        let read = if allow_unmatched == self.allow_unmatched { self.read } else { Arc::default() };
        Self { read, allow_unmatched, ..self }
    }

    /// Whether conditions that do not fit are used all the same.
    pub fn allows_unmatched(&self) -> bool {
        self.allow_unmatched
    }

    /// The conditions of one event.
    pub fn at(&self, moment: Moment) -> Snapshot {
        Snapshot::new(self.clone(), moment)
    }

    /// The preset named by the last source that names one.
    pub fn preset(&self) -> Option<&str> {
        self.given.preset.as_deref()
    }

    /// The name of the last global tag among the sources. A folder has that of the tag that it was exported from.
    pub fn global_tag(&self) -> Option<&str> {
        self.given.global_tag.as_deref()
    }

    /// The files and folders that were named, each folder followed by its [files](Source::files).
    pub fn files(&self) -> &[PathBuf] {
        &self.given.files
    }

    /// Whether nominal constants stand in for missing records, or did when a folder among the sources was exported.
    pub fn has_nominal(&self) -> bool {
        let mut layers = self.given.stacks.values().flat_map(|stack| &stack.layers);
        self.given.fill_nominal || layers.any(Layer::is_nominal)
    }

    /// Whether there is no source at all, and no nominal constants stand in.
    pub fn is_empty(&self) -> bool {
        self.given.stacks.is_empty() && !self.given.fill_nominal
    }

    /// Whether any source is on a server.
    pub fn is_remote(&self) -> bool {
        !self.given.services.is_empty()
    }

    /// Whether it has no clone.
    pub(crate) fn is_last(&self) -> bool {
        Arc::strong_count(&self.given) == 1
    }

    /// For each source on a server, which server answered and how much it sent.
    pub fn services(&self) -> Vec<String> {
        self.given.services.iter().map(|service| service.report()).collect()
    }

    /// Whether any source has the record, or a patch for it.
    pub fn supplies(&self, kind: Kind) -> bool {
        !self.layers(kind).is_empty()
    }

    /// Where each record that has been loaded came from, once for each interval, in a fixed order.
    pub fn provenance(&self) -> Vec<Provenance> {
        lock(&self.read.used).iter().cloned().collect()
    }

    /// What the user should be told about the records that have been loaded: one message for each.
    pub fn warnings(&self) -> Vec<String> {
        let mut used = self.provenance();
        used.retain(|provenance| provenance.warning.is_some());
        used.dedup_by(|a, b| a.record == b.record);
        used.iter().filter_map(|used| Some(format!("{used}: {}", used.warning.as_ref()?))).collect()
    }

    /// The records that a source names, as in `RECORD=FILE`, and that have not been read.
    pub fn unread(&self) -> Vec<Kind> {
        let read = self.read_so_far();
        Kind::all().filter(|&kind| self.named(kind).is_some() && !read.contains(&kind)).collect()
    }

    pub(crate) fn read_so_far(&self) -> Vec<Kind> {
        let used = lock(&self.read.used);
        Kind::all().filter(|kind| used.iter().any(|provenance| provenance.record == kind.name)).collect()
    }

    /// Refuses an [unread](Self::unread) record, unless it `is_excused`.
    pub fn check_effect(&self, is_excused: impl Fn(Kind) -> bool) -> Result<()> {
        let unread = self.unread().into_iter().find(|&kind| !is_excused(kind) && !self.allow_unmatched);
        match unread.and_then(|kind| Some((kind, self.named(kind)?))) {
            Some((kind, source)) => Err(Error::NoEffect {
                given: source.to_string(),
                cause: format!(
                    "with these detectors, settings and data, nothing reads {}. Leave it out",
                    kind.name
                ),
            }),
            None => Ok(()),
        }
    }

    pub(crate) fn check_none_hidden(&self, kind: Kind) -> Result<()> {
        match self.stack(kind).and_then(|stack| stack.hidden.as_ref()) {
            Some([earlier, later]) if !self.allow_unmatched => Err(Error::NoEffect {
                given: earlier.to_string(),
                cause: format!(
                    "the later source {later} replaces all of {}. Put it after that one",
                    kind.name
                ),
            }),
            _ => Ok(()),
        }
    }

    fn named(&self, kind: Kind) -> Option<&Source> {
        self.stack(kind)?.named.as_ref()
    }

    fn stack(&self, kind: Kind) -> Option<&Stack> {
        self.given.stacks.get(kind.name)
    }

    /// Whether the record starts from nominal constants.
    pub(crate) fn fills(&self, kind: Kind) -> bool {
        self.given.fill_nominal && kind.has_nominal() && !self.stack(kind).is_some_and(|stack| stack.has_base)
    }

    pub(crate) fn layers(&self, kind: Kind) -> &[Layer] {
        self.stack(kind).map_or(&[], |stack| &stack.layers)
    }

    pub(crate) fn memo(&self) -> &Memo {
        &self.read.memo
    }

    pub(crate) fn note(&self, provenance: Provenance) {
        lock(&self.read.used).insert(provenance);
    }
}

//! One open file of any format, as a sequence of events.

use std::sync::Arc;

use hitforge_kernels::fed::Subdetector;

use crate::error::{Cause, Problem, Result, contain_panic, list_some, malformed};
use crate::frd::Frd;
use crate::handle::Handle;
use crate::opened::{Events, Opened};
use crate::records::Records;
use crate::root::RootFile;
use crate::storage::Storage;
use crate::{Batch, Error, EventId, Format, Input, Loss, Options, edm, hcal_local, streamer};

/// A place from which a file can be read without a walk through all that comes before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    /// The first event there, counted from the file's start.
    pub entry: u64,
    pub place: u64,
}

pub(crate) struct EventFile {
    storage: Arc<Storage>,
    opened: Opened,
    /// The position of the next event, and the event before it.
    entry: u64,
    previous: Option<EventId>,
}

impl EventFile {
    pub fn open(input: &Input, options: &Options) -> Result<Self> {
        Self::with(input, |storage| match input.format {
            _ if storage.len() == 0 => Err(malformed!("it is empty")),
            Format::Frd => {
                Ok(Opened { events: Box::new(Records::new(storage, Frd::default())), products: Vec::new() })
            }
            Format::Root => open_root(storage, options),
            Format::Streamer => streamer::open(storage, options.raw_label.as_deref()),
            Format::Parquet | Format::Arrow => Err(table_refusal()),
        })
    }

    /// Opens what is left of an EDM file that is too damaged for [`open`](Self::open).
    pub fn rebuild(input: &Input, options: &Options) -> Result<Self> {
        Self::with(input, |storage| {
            let (file, tree) = RootFile::rebuild(storage, edm::TREE, edm::AUXILIARY)?;
            edm::open(&file, &tree, options)
        })
    }

    fn with(input: &Input, open: impl FnOnce(Arc<Storage>) -> Result<Opened>) -> Result<Self> {
        let storage = Arc::new(input.open()?);
        let opened = contain_panic(|| open(storage.clone()))?;
        Ok(Self { storage, opened, entry: 0, previous: None })
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    pub fn entry(&self) -> u64 {
        self.entry
    }

    pub fn events(&self) -> &dyn Events {
        &*self.opened.events
    }

    pub fn next(&mut self) -> Result<Option<Handle>> {
        let Some(located) = contain_panic(|| self.opened.events.next())? else { return Ok(None) };
        let entry = self.entry;
        let previous = self.previous.replace(located.id);
        self.entry += 1;
        Ok(Some(Handle {
            storage: self.storage.clone(),
            located,
            entry,
            previous,
            salvage: false,
            claim: Default::default(),
        }))
    }

    /// Moves on to a bookmark of this file, unless it is past that.
    pub fn resume(&mut self, bookmark: Bookmark) {
        if self.entry < bookmark.entry && self.opened.events.resume_at(bookmark.place) {
            self.entry = bookmark.entry;
        }
    }

    /// Moves on to `entry`, or to the end of the file.
    pub fn advance_to(&mut self, entry: u64) -> Result<()> {
        if self.entry == 0 {
            self.entry = self.opened.events.jump_towards(entry);
        }
        while self.entry < entry && self.next()?.is_some() {}
        Ok(())
    }

    /// Moves past the damage on which [`next`](Self::next) has just failed.
    pub fn recover(&mut self) -> Result<Loss> {
        let loss = contain_panic(|| self.opened.events.recover())?;
        self.entry += loss.events.unwrap_or(0);
        Ok(loss)
    }

    /// Places a problem at the next event.
    pub fn error(&self, problem: Problem) -> Error {
        let mut error = problem.in_file(self.storage.path());
        (error.place.entry, error.place.last_good) = (Some(self.entry), self.previous);
        error
    }

    /// Fails if the file has approximate clusters, and its first event no strip FED. That is read from a second copy.
    pub fn require_strip_feds(&self, open_again: impl Fn() -> Result<Self>) -> Result<()> {
        let Some(clusters) = self.opened.products.iter().find(|product| product.is_approximate_clusters())
        else {
            return Ok(());
        };
        let mut batch = Batch::new();
        let first = open_again()?.next().ok().flatten();
        if first.is_none_or(|event| event.load(&mut batch).is_err())
            || batch.fragments_of(Subdetector::Strip).next().is_some()
        {
            return Ok(());
        }
        Err(Cause::ApproximateClusters(clusters.tag()).into())
    }
}

pub(crate) fn table_refusal() -> Problem {
    Cause::NoRaw("this is a table, such as hitforge writes, and holds no RAW data".into()).into()
}

fn open_root(storage: Arc<Storage>, options: &Options) -> Result<Opened> {
    let file = RootFile::open(storage)?;
    if let Some(tree) = file.tree(edm::TREE)? {
        edm::open(&file, &tree, options)
    } else if let Some(tree) = file.tree(hcal_local::TREE)? {
        hcal_local::open(&file, &tree)
    } else {
        let objects: Vec<_> = file.contents().map(|(name, class)| format!("{name} ({class})")).collect();
        let events = edm::TREE;
        let local = hcal_local::TREE;
        let objects = list_some(objects.iter().map(String::as_str));
        Err(Cause::NoRaw(format!("there is no RAW data (no TTree {events} or {local}). It holds {objects}"))
            .into())
    }
}

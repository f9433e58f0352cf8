//! CMSSW's own ROOT files (the event data model, EDM): a tree `Events` with a branch for each product.
//!
//! `EventAuxiliary` is read to find the events, with a simulation's bunch spacing, and the `FEDRawDataCollection` to
//! load them.

mod history;
pub(crate) mod objects;

use std::collections::HashMap;

use crate::batch::PendingEvent;
use crate::error::{Cause, Result, list_some, malformed, unsupported};
use crate::handle::{Located, Payload};
use crate::opened::Opened;
use crate::product::{Product, choose_raw};
use crate::root::{Column, Entries, Entry, Layout, RootFile, Tree};
use crate::storage::Storage;
use crate::{Era, EventId, Options};

pub(crate) const TREE: &str = "Events";
pub(crate) const AUXILIARY: &str = "EventAuxiliary";

/// How far ROOT split the product into branches, and so what an entry of the innermost one holds.
#[derive(Clone, Copy)]
enum Split {
    Wrapper,
    Collection,
    ByteVectors,
}

struct Edm {
    auxiliary: Column,
    raw: Column,
    split: Split,
    event_size: u64,
    bunch_spacing: Option<Column>,
    lumi_starts: HashMap<[u32; 2], u64>,
    simulated_era: Option<Era>,
}

pub(crate) fn open(file: &RootFile, tree: &Tree, options: &Options) -> Result<Opened> {
    let Some(auxiliary) = tree.branches.iter().find(|branch| branch.name == AUXILIARY) else {
        let names = list_some(tree.branches.iter().map(|branch| branch.name.as_str()));
        let message =
            format!("there is no RAW data. Its Events tree is an ntuple such as NanoAOD, with {names}");
        return Err(Cause::NoRaw(message).into());
    };
    if auxiliary.entries != tree.entries {
        return Err(malformed!("its tree and that tree's branches disagree on the number of events"));
    }
    let products: Vec<_> =
        tree.branches.iter().filter_map(|branch| Product::from_branch(&branch.name)).collect();
    let product = choose_raw(&products, options.raw_label.as_deref())?;
    let wrapper =
        tree.branches.iter().find(|branch| Product::from_branch(&branch.name).as_ref() == Some(product));
    let wrapper = wrapper.expect("the product was named after a branch");

    let (raw, split) = match wrapper.member("obj") {
        None => (wrapper, Split::Wrapper),
        Some(collection) if collection.branches.is_empty() => (collection, Split::Collection),
        Some(collection) => {
            let vectors = collection.member("data_").and_then(|feds| feds.member("data_"));
            let unknown = || unsupported!("the branch {} is split in an unknown way", wrapper.name);
            (vectors.ok_or_else(unknown)?, Split::ByteVectors)
        }
    };
    let is_spacing = |name| Product::from_branch(name).is_some_and(|product| product.is_bunch_spacing());
    let spacing = tree.branches.iter().find(|branch| is_spacing(&branch.name));
    let spacing = spacing.map(|wrapper| wrapper.member("obj").unwrap_or(wrapper));
    let mut layout = Edm {
        auxiliary: Column::new(auxiliary),
        raw: Column::new(raw),
        split,
        event_size: raw.entry_size,
        bunch_spacing: spacing.filter(|branch| branch.entries >= tree.entries).map(Column::new),
        lumi_starts: history::lumi_starts(file)?,
        simulated_era: None,
    };
    // The history can be megabytes, and a real event has its run to tell its era.
    if !options.skips_history && layout.locate(&file.storage, 0).is_ok_and(|first| !first.id.is_real) {
        layout.simulated_era = history::simulated_era(file)?;
    }
    let description = format!("EDM, {}, collection {}", file.release(), product.tag());
    let events = Entries { layout, storage: file.storage.clone(), description, count: tree.entries, next: 0 };
    Ok(Opened { events: Box::new(events), products })
}

impl Layout for Edm {
    fn locate(&mut self, storage: &Storage, entry: u64) -> Result<Located> {
        let mut id = self.auxiliary.entry(entry)?.decode(storage, objects::event_id)?;
        id.lumi_time = self.lumi_starts.get(&[id.run, id.lumi]).copied();
        id.simulated_era = self.simulated_era;
        if let Some(column) = self.bunch_spacing.as_mut().filter(|_| !id.is_real) {
            id.bunch_spacing_ns = column.entry(entry)?.decode(storage, objects::bunch_spacing)?;
        }
        let entry = self.raw.entry(entry)?;
        let (size, bytes) = (self.event_size, entry.basket_bytes());
        Ok(Located { id, size, bytes, payload: Box::new(Raw { entry, split: self.split }) })
    }

    fn resume_after(&self, entry: u64) -> Option<u64> {
        self.auxiliary.basket_end(entry)
    }
}

struct Raw {
    entry: Entry,
    split: Split,
}

impl Payload for Raw {
    fn load(&self, storage: &Storage, event: &mut PendingEvent<'_>, _: &mut EventId) -> Result<()> {
        self.entry.decode(storage, |cursor| match self.split {
            Split::Wrapper => objects::wrapper(cursor, event),
            Split::Collection => objects::collection(cursor, event),
            Split::ByteVectors => objects::column(cursor, event).map(drop),
        })
    }
}

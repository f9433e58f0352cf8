//! CMSSW's own ROOT files (the event data model, EDM): a tree `Events` with a branch for each product.
//!
//! `EventAuxiliary` is read to find the events, with a simulation's bunch spacing, and the `FEDRawDataCollection` to
//! load them.

mod history;
pub(crate) mod identity;
pub(crate) mod objects;
mod parameters;
pub(crate) mod processes;

pub(crate) use self::identity::Identities;
use crate::EventId;
use crate::Options;
use crate::batch::PendingEvent;
use crate::error::{Result, unsupported};
use crate::handle::{Located, Payload};
use crate::opened::Opened;
use crate::product::{Product, choose_raw};
use crate::root::{Column, Entries, Entry, Layout, RootFile, Tree};
use crate::storage::Storage;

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
    ids: Identities,
    raw: Column,
    split: Split,
    event_size: u64,
}

pub(crate) fn open(file: &RootFile, tree: &Tree, options: &Options) -> Result<Opened> {
    identity::auxiliary(tree)?;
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
    let ids = Identities::new(file, tree)?;
    let ids = if options.skips_history { ids } else { ids.with_era(file)? };
    let layout = Edm { ids, raw: Column::new(raw), split, event_size: raw.entry_size };
    let description = format!("EDM, {}, collection {}", file.release(), product.tag());
    let events = Entries { layout, storage: file.storage.clone(), description, count: tree.entries, next: 0 };
    Ok(Opened { events: Box::new(events), products })
}

impl Layout for Edm {
    fn locate(&mut self, storage: &Storage, entry: u64) -> Result<Located> {
        let id = self.ids.read(storage, entry)?;
        let entry = self.raw.entry(entry)?;
        let (size, bytes) = (self.event_size, entry.basket_bytes());
        Ok(Located { id, size, bytes, payload: Box::new(Raw { entry, split: self.split }) })
    }

    fn resume_after(&self, entry: u64) -> Option<u64> {
        self.ids.auxiliary.basket_end(entry)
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

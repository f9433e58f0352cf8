//! The hits, clusters and digis that CMSSW has stored in an EDM file.
//!
//! A [`ProductFile`] chooses a product for each of hitforge's collections. Its events come in blocks, which threads can
//! read side by side. The members of each class are found by their names, in the file's own streamer information.

mod block;
mod choice;
mod objects;
mod standard;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hitforge_pool::lock;
use serde::{Deserialize, Serialize};

pub use self::block::Block;
pub use self::objects::{
    Cluster, EcalDigi, HcalDigi, Hit, Member, Object, Objects, SrFlag, StripDigi, TriggerPrimitive,
};
use self::standard::{KINDS, Kind, Role};
use crate::edm::{self, Identities, identity, processes};
use crate::error::{Cause, Problem, Result, contain_panic, unsupported};
use crate::root::{Plan, RootFile, Tree};
use crate::storage::Storage;
use crate::{Error, EventId, Format, Input};

/// Which products to read.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Those to take in place of the standard ones, each as `[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]`.
    pub tags: Vec<String>,
    /// Whether to leave out hits and clusters, and refuse a file without digis.
    pub only_digis: bool,
}

/// A product that is read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chosen {
    /// The collection of hitforge that it gives. Two products can give one.
    pub collection: String,
    /// Its `label:instance:process`.
    pub tag: String,
    /// The release of CMSSW that made it, if the file tells.
    pub release: Option<String>,
    /// Whether it is known to keep only some channels, as those of AOD do.
    pub is_subset: bool,
}

impl Chosen {
    /// Whether hits or clusters can be made of it.
    pub fn has_digis(&self) -> bool {
        KINDS.iter().any(|kind| kind.collection == self.collection && kind.role == Role::Digis)
    }
}

struct Source {
    kind: &'static Kind,
    chosen: Chosen,
    plan: Arc<Plan>,
}

/// An EDM file, with its products chosen.
pub struct ProductFile {
    storage: Arc<Storage>,
    /// All blocks share them, since a file may have the ids of all its events in one basket.
    ids: Mutex<Identities>,
    sources: Vec<Source>,
    others: Vec<String>,
    blocks: Vec<Range<u64>>,
}

/// Does `work` on the events of an EDM file.
pub(crate) fn with_events<T>(
    input: &Input,
    work: impl FnOnce(&RootFile, &Tree) -> Result<T>,
) -> Result<T, Error> {
    let not_edm = || unsupported!("this is no EDM file, so it has no hits or digis of CMSSW");
    let opened = contain_panic(|| {
        if input.format != Format::Root {
            return Err(not_edm());
        }
        let file = RootFile::open(Arc::new(input.open()?))?;
        let tree = file.tree(edm::TREE)?.ok_or_else(not_edm)?;
        identity::auxiliary(&tree).map_err(|own| if own.cause.is_damage() { own } else { not_edm() })?;
        work(&file, &tree)
    });
    opened.map_err(|problem| problem.in_file(&input.path))
}

/// Whether an EDM file has standard digis. It reads only the list of the branches.
pub fn has_digis(input: &Input) -> Result<bool, Error> {
    with_events(input, |_, tree| Ok(choice::has_digis(tree)))
}

/// The number of events in an EDM file that has digis under any label, or nothing if it has none.
pub fn count_events_with_digis(input: &Input) -> Result<Option<u64>, Error> {
    with_events(input, |_, tree| Ok(choice::has_any_digis(tree).then_some(tree.entries)))
}

impl ProductFile {
    pub fn open(input: &Input, request: &Request) -> Result<Self, Error> {
        with_events(input, |file, tree| {
            let (choices, others, plans) = file.with_classes(|classes| {
                // The history only names releases, and settles a choice that is refused without it.
                let processes = processes::read(file, classes).unwrap_or_default();
                let (choices, others) = choice::choose(tree, request, &processes)?;
                let plan = |own: &choice::Choice| {
                    Plan::new(own.branch, classes).map_err(|problem| about(&own.chosen, problem))
                };
                let plans = choices.iter().map(plan).collect::<Result<Vec<_>>>()?;
                Ok((choices, others, plans))
            })?;
            let source = |(own, plan): (choice::Choice, Plan)| Source {
                kind: own.kind,
                chosen: own.chosen,
                plan: plan.into(),
            };
            let sources: Vec<_> = choices.into_iter().zip(plans).map(source).collect();

            let mut ids = Identities::new(file, tree)?;
            if sources.iter().any(|source| source.kind.role == Role::Digis) {
                ids = ids.with_era(file)?;
            }
            let blocks = block::cut(&sources, tree.entries)?;
            Ok(Self { storage: file.storage.clone(), ids: ids.into(), sources, others, blocks })
        })
    }

    /// The products that are read, in the order of hitforge's collections.
    pub fn chosen(&self) -> impl Iterator<Item = &Chosen> {
        self.sources.iter().map(|source| &source.chosen)
    }

    /// The tags of the products that could have been chosen instead.
    pub fn others(&self) -> &[String] {
        &self.others
    }

    /// Whether the hits of a collection have a member that only some releases store.
    pub fn has(&self, collection: &str, member: Member) -> bool {
        let mut sources = self.sources.iter().filter(|source| source.chosen.collection == collection);
        sources.any(|source| member.is_in(source.kind, |path| source.plan.has(path)))
    }

    /// The entries of each block.
    pub fn blocks(&self) -> &[Range<u64>] {
        &self.blocks
    }

    fn ids(&self, entries: Range<u64>) -> Result<Vec<EventId>, Error> {
        entries.map(|entry| self.id(entry).map_err(|problem| self.error(problem, entry))).collect()
    }

    fn id(&self, entry: u64) -> Result<EventId> {
        let mut ids = lock(&self.ids);
        contain_panic(|| ids.read(&self.storage, entry))
    }

    fn error(&self, problem: Problem, entry: u64) -> Error {
        let mut error = problem.in_file(self.storage.path());
        error.place.entry = Some(entry);
        error.place.last_good = entry.checked_sub(1).and_then(|before| self.id(before).ok());
        error
    }
}

/// Names the product in a problem with it.
fn about(product: &Chosen, mut problem: Problem) -> Problem {
    if let Cause::Malformed(text) | Cause::Unsupported(text) = &mut problem.cause {
        *text = format!("{} cannot be read as {}: {text}", product.tag, product.collection);
    }
    problem
}

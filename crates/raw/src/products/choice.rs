//! Chooses the product for each collection: the one that was asked for, or else the standard one.

use std::collections::BTreeSet;

use super::standard::{KINDS, Kind, Role, SUBSETS};
use super::{Chosen, Request};
use crate::Process;
use crate::error::{Cause, Result, list_some};
use crate::product::Product;
use crate::root::{Branch, Tree};

pub(super) struct Choice<'a> {
    pub kind: &'static Kind,
    pub branch: &'a Branch,
    pub chosen: Chosen,
}

type Stored<'a> = (Product, &'a Branch);

/// A tag, with the collection that it is for if that was named.
#[derive(Clone, Copy)]
struct Wish<'a> {
    collection: Option<&'a str>,
    tag: &'a str,
}

impl<'a> Wish<'a> {
    fn parse(text: &'a str) -> Self {
        let (collection, tag) = text.split_once('=').map_or((None, text), |(name, tag)| (Some(name), tag));
        Self { collection, tag }
    }

    /// The products of a kind that it names. A label alone stands for any instance, if none is without one.
    fn finds<'b, 'c>(self, kind: &Kind, all: &'b [Stored<'c>]) -> Vec<&'b Stored<'c>> {
        let is_for_kind = |product: &Product| match self.collection {
            Some(name) => name == kind.collection && product.class == kind.class,
            None => suits(kind, product),
        };
        let of_kind = all.iter().filter(|(product, _)| is_for_kind(product));
        let exact: Vec<_> = of_kind.clone().filter(|(product, _)| product.matches(self.tag)).collect();
        if exact.is_empty() {
            of_kind.filter(|(product, _)| product.label == self.tag).collect()
        } else {
            exact
        }
    }
}

fn suits(kind: &Kind, product: &Product) -> bool {
    let is_named = |word: &&str| product.label.contains(word) || product.instance.contains(word);
    product.class == kind.class && (kind.words.is_empty() || kind.words.iter().any(is_named))
}

fn standard<'b, 'c>(kind: &Kind, all: &'b [Stored<'c>]) -> Option<Vec<&'b Stored<'c>>> {
    kind.tags.iter().map(|tag| Wish::parse(tag).finds(kind, all)).find(|found| !found.is_empty())
}

fn stored(tree: &Tree) -> Vec<Stored<'_>> {
    tree.branches.iter().filter_map(|branch| Some((Product::from_branch(&branch.name)?, branch))).collect()
}

pub(super) fn has_digis(tree: &Tree) -> bool {
    let all = stored(tree);
    KINDS.iter().any(|kind| kind.role == Role::Digis && standard(kind, &all).is_some())
}

pub(super) fn has_any_digis(tree: &Tree) -> bool {
    let all = stored(tree);
    KINDS.iter().any(|kind| kind.role == Role::Digis && all.iter().any(|(product, _)| suits(kind, product)))
}

/// Gives the choices, and the tags of the products that were passed over.
pub(super) fn choose<'a>(
    tree: &'a Tree,
    request: &Request,
    processes: &[Process],
) -> Result<(Vec<Choice<'a>>, Vec<String>)> {
    let all = stored(tree);
    let kinds: Vec<_> = KINDS.iter().filter(|kind| !request.only_digis || kind.role != Role::Hits).collect();
    let usable = all.iter().filter(|(product, _)| kinds.iter().any(|kind| suits(kind, product)));
    let usable: BTreeSet<_> = usable.map(|(product, _)| product.tag()).collect();
    let what = if request.only_digis { "digis" } else { "hits, clusters or digis" };
    let has = || list_some(usable.iter().map(String::as_str));

    let wishes: Vec<_> = request.tags.iter().map(|text| Wish::parse(text)).collect();
    for (wish, text) in wishes.iter().zip(&request.tags) {
        if kinds.iter().all(|kind| wish.finds(kind, &all).is_empty()) {
            return Err(
                Cause::NoProduct(format!("no {what} are called {text}. The file has {}", has())).into()
            );
        }
    }
    let mut choices = Vec::new();
    for kind in kinds {
        let wished = wishes.iter().rev().map(|wish| wish.finds(kind, &all)).find(|found| !found.is_empty());
        if let Some(found) = wished.or_else(|| standard(kind, &all)) {
            let (product, branch) = latest(kind, &found, processes)?;
            choices.push(Choice { kind, branch, chosen: describe(kind, product, processes) });
        }
    }
    let is_enough = |choice: &Choice| !request.only_digis || choice.kind.role == Role::Digis;
    if !choices.iter().any(is_enough) {
        let cause = if usable.is_empty() {
            let classes: BTreeSet<_> = all.iter().map(|(product, _)| product.class.as_str()).collect();
            Cause::Unsupported(format!("there are no {what}. The events hold {}", list_some(classes)))
        } else {
            Cause::NoProduct(format!("there are no standard {what}. The file has {}", has()))
        };
        return Err(cause.into());
    }
    let others = usable.into_iter().filter(|tag| choices.iter().all(|choice| choice.chosen.tag != *tag));
    let others = others.collect();
    Ok((choices, others))
}

/// Of the products that differ only in their process, CMSSW takes that of the last one.
fn latest<'b, 'c>(kind: &Kind, found: &[&'b Stored<'c>], processes: &[Process]) -> Result<&'b Stored<'c>> {
    let is_one_instance = found.iter().all(|(product, _)| product.instance == found[0].0.instance);
    let of_process = |process: &Process| found.iter().find(|(product, _)| product.process == process.name);
    let latest = processes.iter().rev().find_map(of_process).filter(|_| is_one_instance);
    match (found, latest) {
        (&[only], _) | (_, Some(&only)) => Ok(only),
        _ => {
            let tags: Vec<_> = found.iter().map(|(product, _)| product.tag()).collect();
            let tags = list_some(tags.iter().map(String::as_str));
            Err(Cause::NoProduct(format!("several products could give {}: {tags}", kind.collection)).into())
        }
    }
}

fn describe(kind: &Kind, product: &Product, processes: &[Process]) -> Chosen {
    let process = processes.iter().find(|process| process.name == product.process);
    Chosen {
        collection: kind.collection.to_owned(),
        tag: product.tag(),
        release: process.map(|process| process.release.clone()),
        is_subset: SUBSETS.iter().any(|start| product.label.starts_with(start)),
    }
}

//! Finds the tag that serves each of our records.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::history::{Family, History};
use super::{Binding, Database, GlobalTag, Store, Tag};
use crate::layer::Layer;
use crate::source::Offer;
use crate::{Kind, Result};

/// What a file offers. `choice` names one of its global tags or tags, and `only` the one record wanted.
pub(crate) fn open(path: &Path, choice: Option<&str>, only: Option<Kind>) -> Result<Offer> {
    let database = Arc::new(Database::open(path)?);
    let (mut tags, mut global_tags) = (database.tags()?, database.global_tags()?);
    if let Some(choice) = choice {
        let names: Vec<_> =
            global_tags.iter().map(|own| &own.name).chain(tags.iter().map(|own| &own.name)).collect();
        if !names.iter().any(|name| *name == choice) {
            let nearest = names.iter().min_by_key(|name| strsim::levenshtein(name, choice));
            let hint = nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            return Err(database.refuse(format!("it has no tag or global tag called {choice}{hint}")));
        }
        global_tags.retain(|own| own.name == choice);
        if global_tags.is_empty() {
            tags.retain(|own| own.name == choice);
        }
    }
    match &global_tags[..] {
        [] => Ok(of_tags(database, &tags, only)),
        [global_tag] => {
            let mut offer = of_global_tag(database, global_tag.clone(), only)?;
            offer.unused = unused(&tags, &offer.layers);
            Ok(offer)
        }
        several => {
            let names: Vec<_> = several.iter().map(|own| own.name.as_str()).collect();
            let cause = format!("it has the global tags {}; choose one with FILE#NAME", names.join(", "));
            Err(database.refuse(cause))
        }
    }
}

/// What a global tag offers. It tells the tag of each record, so no tag is looked at yet.
pub(crate) fn of_global_tag(
    store: Arc<dyn Store>,
    global_tag: GlobalTag,
    only: Option<Kind>,
) -> Result<Offer> {
    let mappings = store.mappings(&global_tag)?;
    let tag_of = |binding: &Binding| {
        let mapping = mappings.iter().find(|own| own.record == binding.record && own.label == binding.label);
        mapping.map(|mapping| &mapping.tag)
    };
    let tags: BTreeSet<_> = Binding::all().filter_map(tag_of).cloned().collect();
    let family = Arc::new(Family { global_tag, tags: tags.into_iter().collect() });
    let layer = |binding| Some(layer(&store, binding, tag_of(binding)?, Some(Arc::clone(&family))));
    let layers: Vec<_> = wanted(only).filter_map(layer).collect();
    let unused = mappings.iter().filter(|own| !is_used(&own.tag, &layers));
    Ok(Offer {
        unused: unused.map(|own| format!("{} ({})", own.tag, own.record)).collect(),
        layers,
        global_tag: Some(family.global_tag.name.clone()),
        ..Offer::default()
    })
}

/// What some tags offer without a global tag.
pub(crate) fn of_tags(store: Arc<dyn Store>, tags: &[Tag], only: Option<Kind>) -> Offer {
    let layer = |binding| among_tags(&store, binding, tags, only.is_some());
    let layers: Vec<_> = wanted(only).filter_map(layer).collect();
    Offer { unused: unused(tags, &layers), layers, ..Offer::default() }
}

fn wanted(only: Option<Kind>) -> impl Iterator<Item = &'static Binding> {
    Binding::all().filter(move |binding| only.is_none_or(|kind| kind == binding.kind))
}

fn is_used(tag: &String, layers: &[Layer]) -> bool {
    layers.iter().any(|layer| layer.tags.contains(tag))
}

fn unused(tags: &[Tag], layers: &[Layer]) -> Vec<String> {
    let unused = tags.iter().filter(|tag| !is_used(&tag.name, layers));
    unused.map(|tag| format!("{} ({})", tag.name, tag.object_type)).collect()
}

/// A tag is known by its type. Where several records have that type, the tag's name must say which it is, unless the
/// record `is_named` by the user.
fn among_tags(
    store: &Arc<dyn Store>,
    binding: &'static Binding,
    tags: &[Tag],
    is_named: bool,
) -> Option<Layer> {
    let of_type: Vec<_> = tags.iter().filter(|tag| binding.reads(&tag.object_type)).collect();
    let named = |tag: &Tag| Binding::of_tag(tag).map(|found| (found.record, found.label));
    let with = |wanted| of_type.iter().copied().filter(|tag| named(tag) == wanted).collect::<Vec<_>>();
    let (certain, unknown) = (with(Some((binding.record, binding.label))), with(None));
    let doubtful = match (&certain[..], &of_type[..]) {
        ([tag], _) => return Some(layer(store, binding, &tag.name, None)),
        (_, [tag]) if is_named => return Some(layer(store, binding, &tag.name, None)),
        ([], _) if is_named => &of_type,
        ([], _) => &unknown,
        _ => &certain,
    };
    let example = store.source_of(&doubtful.first()?.name);
    let names = doubtful.iter().map(|tag| tag.name.clone()).collect();
    // A record in doubt stops only the jobs that need it.
    Some(Layer::undecided(binding.kind, store.name(), names, example))
}

fn layer(store: &Arc<dyn Store>, binding: &'static Binding, tag: &str, family: Option<Arc<Family>>) -> Layer {
    let history = History::new(Arc::clone(store), binding, tag, family);
    Layer::of_tag(binding.kind, store.source_of(tag), tag, history)
}

//! Finds the tag that serves each of our records.

use std::path::Path;
use std::sync::Arc;

use super::{Binding, Database, Mapping, Tag};
use crate::layer::{Layer, Supply};
use crate::source::Offer;
use crate::{Kind, Result, Validity};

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
    let finder = Finder { database: &database, tags: &tags, only };
    let global_tag = match &global_tags[..] {
        [] => None,
        [global_tag] => Some((database.mappings(global_tag)?, global_tag.snapshot.as_deref())),
        several => {
            let names: Vec<_> = several.iter().map(|own| own.name.as_str()).collect();
            let cause = format!("it has the global tags {}; choose one with FILE#NAME", names.join(", "));
            return Err(database.refuse(cause));
        }
    };
    let mut found = Vec::new();
    for binding in Binding::all().filter(|binding| only.is_none_or(|kind| kind.name == binding.kind.name)) {
        found.extend(match &global_tag {
            Some((mappings, snapshot)) => finder.in_global_tag(binding, mappings, *snapshot)?,
            None => finder.among_tags(binding)?,
        });
    }
    let is_used = |tag: &&Tag| found.iter().any(|(used, _)| used.contains(&tag.name));
    let unused =
        tags.iter().filter(|tag| !is_used(tag)).map(|tag| format!("{} ({})", tag.name, tag.object_type));
    Ok(Offer {
        unused: unused.collect(),
        layers: found.into_iter().map(|(_, layer)| layer).collect(),
        preset: None,
    })
}

struct Finder<'a> {
    database: &'a Arc<Database>,
    tags: &'a [Tag],
    only: Option<Kind>,
}

/// A layer, with the names of the tags behind it.
type Found = Option<(Vec<String>, Layer)>;

impl Finder<'_> {
    fn in_global_tag(
        &self,
        binding: &'static Binding,
        mappings: &[Mapping],
        snapshot: Option<&str>,
    ) -> Result<Found> {
        let Some(mapping) =
            mappings.iter().find(|own| own.record == binding.record && own.label == binding.label)
        else {
            return Ok(None);
        };
        match self.tags.iter().find(|tag| tag.name == mapping.tag) {
            Some(tag) => self.layer(binding, tag, snapshot),
            None => Ok(self.refusal(
                binding,
                &[],
                format!("the global tag names {}, which the file lacks", mapping.tag),
            )),
        }
    }

    /// Without a global tag, a tag is known by its type. Where several records have that type, the user
    /// or the tag's name must say which it is.
    fn among_tags(&self, binding: &'static Binding) -> Result<Found> {
        let of_type: Vec<_> = self.tags.iter().filter(|tag| binding.reads(&tag.object_type)).collect();
        let named = |tag: &Tag| Binding::of_tag(tag).map(|found| (found.record, found.label));
        let with = |wanted| of_type.iter().copied().filter(|tag| named(tag) == wanted).collect::<Vec<_>>();
        let (certain, unknown) = (with(Some((binding.record, binding.label))), with(None));
        let doubtful = match (&certain[..], &of_type[..]) {
            ([tag], _) => return self.layer(binding, tag, None),
            (_, [tag]) if self.only.is_some() => return self.layer(binding, tag, None),
            ([], _) if self.only.is_some() => &of_type,
            ([], _) => &unknown,
            _ => &certain,
        };
        let Some(example) = doubtful.first() else { return Ok(None) };
        let names: Vec<_> = doubtful.iter().map(|tag| tag.name.as_str()).collect();
        let cause = format!(
            "it cannot be told which record, if any, is in {}; in place of the file, name each record and \
             its tag, as in -c RECORD={}#{}",
            names.join(" and "),
            self.database.name(),
            example.name
        );
        Ok(self.refusal(binding, doubtful, cause))
    }

    fn layer(&self, binding: &'static Binding, tag: &Tag, snapshot: Option<&str>) -> Result<Found> {
        let intervals = self.database.intervals(tag, snapshot)?.into_iter().map(|(validity, hash)| {
            (validity, Supply::Payload { database: Arc::clone(self.database), binding, hash })
        });
        let source = format!("{}#{}", self.database.name(), tag.name);
        Ok(Some((
            vec![tag.name.clone()],
            Layer { kind: binding.kind, source, intervals: intervals.collect() },
        )))
    }

    /// A record in doubt stops only the jobs that need it.
    fn refusal(&self, binding: &Binding, tags: &[&Tag], cause: String) -> Found {
        let (source, intervals) =
            (self.database.name().to_owned(), vec![(Validity::ALWAYS, Supply::Refusal(cause))]);
        Some((
            tags.iter().map(|tag| tag.name.clone()).collect(),
            Layer { kind: binding.kind, source, intervals },
        ))
    }
}

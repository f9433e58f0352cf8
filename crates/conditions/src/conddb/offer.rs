//! Finds the tag that serves each of our records.

use std::path::Path;
use std::sync::Arc;

use super::{Binding, Database, GlobalTag, Mapping, Tag, recipe};
use crate::intervals::Intervals;
use crate::layer::{Layer, Supply};
use crate::source::{Offer, quoted};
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
    let global_tag = match &global_tags[..] {
        [] => None,
        [global_tag] => Some(global_tag),
        several => {
            let names: Vec<_> = several.iter().map(|own| own.name.as_str()).collect();
            let cause = format!("it has the global tags {}; choose one with FILE#NAME", names.join(", "));
            return Err(database.refuse(cause));
        }
    };
    let mappings = global_tag.map(|own| database.mappings(own)).transpose()?.unwrap_or_default();
    let finder = Finder { database: &database, tags: &tags, global_tag, mappings: &mappings, only };
    let mut found = Vec::new();
    for binding in Binding::all().filter(|binding| only.is_none_or(|kind| kind == binding.kind)) {
        found.extend(match global_tag {
            Some(_) => finder.in_global_tag(binding)?,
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
        global_tag: global_tag.map(|own| own.name.clone()),
    })
}

struct Finder<'a> {
    database: &'a Arc<Database>,
    tags: &'a [Tag],
    global_tag: Option<&'a GlobalTag>,
    mappings: &'a [Mapping],
    only: Option<Kind>,
}

/// A layer, with the names of the tags behind it.
type Found = Option<(Vec<String>, Layer)>;

impl Finder<'_> {
    fn in_global_tag(&self, binding: &'static Binding) -> Result<Found> {
        let Some(mapping) = self.mapping(binding) else { return Ok(None) };
        match self.tags.iter().find(|tag| tag.name == mapping.tag) {
            Some(tag) => self.layer(binding, tag),
            None => Ok(self.refusal(
                binding,
                &[],
                format!("the global tag names {}, which the file lacks", mapping.tag),
            )),
        }
    }

    fn mapping(&self, binding: &Binding) -> Option<&Mapping> {
        self.mappings.iter().find(|own| own.record == binding.record && own.label == binding.label)
    }

    /// Without a global tag, a tag is known by its type. Where several records have that type, the user
    /// or the tag's name must say which it is.
    fn among_tags(&self, binding: &'static Binding) -> Result<Found> {
        let of_type: Vec<_> = self.tags.iter().filter(|tag| binding.reads(&tag.object_type)).collect();
        let named = |tag: &Tag| Binding::of_tag(tag).map(|found| (found.record, found.label));
        let with = |wanted| of_type.iter().copied().filter(|tag| named(tag) == wanted).collect::<Vec<_>>();
        let (certain, unknown) = (with(Some((binding.record, binding.label))), with(None));
        let doubtful = match (&certain[..], &of_type[..]) {
            ([tag], _) => return self.layer(binding, tag),
            (_, [tag]) if self.only.is_some() => return self.layer(binding, tag),
            ([], _) if self.only.is_some() => &of_type,
            ([], _) => &unknown,
            _ => &certain,
        };
        let Some(example) = doubtful.first() else { return Ok(None) };
        let names: Vec<_> = doubtful.iter().map(|tag| tag.name.as_str()).collect();
        let cause = format!(
            "it cannot be told which record, if any, is in {}; in place of the file, name each record and \
             its tag, as in RECORD={}",
            names.join(" and "),
            quoted(&format!("{}#{}", self.database.name(), example.name))
        );
        Ok(self.refusal(binding, doubtful, cause))
    }

    fn layer(&self, binding: &'static Binding, tag: &Tag) -> Result<Found> {
        let database = self.database;
        let snapshot = self.global_tag.and_then(|own| own.snapshot.as_deref());
        if database.has_lost_times(tag, snapshot)? {
            return Ok(self.refusal(binding, &[tag], self.lost_times(tag)));
        }
        let known = self.global_tag.map_or(Ok(Validity::ALWAYS), |own| database.known(tag, own))?;
        let intervals = database.intervals(tag, snapshot)?.into_iter().map(|(validity, hash)| {
            (validity, Supply::Payload { database: Arc::clone(database), binding, hash, known })
        });
        let source = format!("{}#{}", database.name(), tag.name);
        Ok(Some((vec![tag.name.clone()], Layer::new(binding.kind, &source, intervals.collect())?)))
    }

    /// Why a tag is refused, and how to copy it and the others of its kind.
    fn lost_times(&self, tag: &Tag) -> String {
        let serves = |own: &Tag| {
            Binding::all().filter_map(|binding| self.mapping(binding)).any(|used| used.tag == own.name)
        };
        let by_time =
            self.tags.iter().filter(|own| *own == tag || own.time_type == tag.time_type && serves(own));
        let names: Vec<_> = by_time.map(|own| quoted(&own.name)).collect();
        let global_tag = quoted(self.global_tag.map_or("GLOBAL_TAG", |own| &own.name));
        format!(
            "the tag {} counts by time and has lost its intervals, as happens when `conddb copy` is given runs as --from \
             and --to. {}",
            tag.name,
            recipe(&global_tag, &format!("each of the tags {}", names.join(", ")))
        )
    }

    /// A record in doubt stops only the jobs that need it.
    fn refusal(&self, binding: &Binding, tags: &[&Tag], cause: String) -> Found {
        let source = self.database.name().to_owned();
        let intervals = Intervals::always(Supply::Refusal(cause));
        Some((
            tags.iter().map(|tag| tag.name.clone()).collect(),
            Layer { kind: binding.kind, source, intervals },
        ))
    }
}

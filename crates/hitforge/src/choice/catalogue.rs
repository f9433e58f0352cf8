//! The collections and the fields that a user can name.

use std::sync::LazyLock;

use hitforge_detectors::Description;
use hitforge_kernels::collection::{Collection, Field, Schema};
use hitforge_kernels::ecal::columns::Uncalibrated;
use hitforge_kernels::hcal::digi_charges::{self, HcalCharges};
use hitforge_kernels::position::Positions;

use super::Mistake;
use crate::{DetectorId, Keep};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Hits,
    Uncalibrated,
    Digis,
    /// Given only if the columns name it.
    Extra,
}

impl Class {
    pub fn is_kept(self, keep: Keep) -> bool {
        match self {
            Self::Hits | Self::Extra => true,
            Self::Uncalibrated => keep.uncalibrated,
            Self::Digis => keep.digis,
        }
    }
}

/// A collection.
pub(crate) struct Entry {
    pub name: &'static str,
    pub detector: DetectorId,
    pub class: Class,
    /// Each with its name here.
    fields: Vec<(&'static str, &'static Field)>,
    /// The fields that it has only if they are named.
    on_request: &'static [Field],
}

/// All collections, with the hits in the order of the output.
pub(crate) fn catalogue() -> &'static [Entry] {
    static ALL: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let mut all = Vec::new();
        for detector in DetectorId::ALL {
            let Description { hits, digis, extras, .. } = Description::get(detector);
            for schema in *hits {
                let is_fit = schema.names == <Uncalibrated>::SCHEMA.names;
                all.extend(entries(detector, schema, if is_fit { Class::Uncalibrated } else { Class::Hits }));
            }
            all.extend(digis.iter().flat_map(|schema| entries(detector, schema, Class::Digis)));
            all.extend(extras.iter().flat_map(|schema| entries(detector, schema, Class::Extra)));
        }
        all
    });
    &ALL
}

fn entries(detector: DetectorId, schema: &Schema, class: Class) -> impl Iterator<Item = Entry> {
    schema.names.iter().enumerate().map(move |(place, name)| Entry {
        name,
        detector,
        class,
        fields: schema.fields().filter_map(|field| Some((field.name(place)?, field))).collect(),
        on_request: match class {
            Class::Digis if digi_charges::COLLECTIONS.contains(name) => <HcalCharges>::SCHEMA.own,
            Class::Hits | Class::Uncalibrated if Description::get(detector).has_positions => {
                <Positions>::SCHEMA.own
            }
            _ => &[],
        },
    })
}

impl Entry {
    fn all_fields(&self) -> impl Iterator<Item = (&'static str, &'static Field)> {
        self.fields.iter().copied().chain(self.on_request.iter().map(|field| (field.names[0], field)))
    }

    pub fn field(&self, name: &str) -> Option<(&'static str, &'static Field)> {
        self.all_fields().find(|(own, _)| *own == name)
    }

    pub(super) fn has_candidates(&self) -> bool {
        self.fields.iter().any(|(_, field)| field.is_optional)
    }

    pub(super) fn default_fields(&self, keep: Keep) -> Vec<&'static str> {
        let kept = self.fields.iter().filter(|(_, field)| keep.candidates || !field.is_optional);
        kept.map(|&(name, _)| name).collect()
    }

    pub(super) fn check_kept(&self, name: &'static str, keep: Keep) -> Result<(), Mistake> {
        let is_optional = self.field(name).is_some_and(|(_, field)| field.is_optional);
        if is_optional && !keep.candidates { Err(Mistake::NotKept(self.name, name)) } else { Ok(()) }
    }
}

/// A collection, or one of its fields.
pub(super) struct Name {
    pub entry: &'static Entry,
    pub field: Option<&'static str>,
}

fn names() -> impl Iterator<Item = (String, Name)> {
    catalogue().iter().flat_map(|entry| {
        let own = move |(field, _)| (format!("{}.{field}", entry.name), Name { entry, field: Some(field) });
        std::iter::once((entry.name.to_owned(), Name { entry, field: None }))
            .chain(entry.all_fields().map(own))
    })
}

pub(super) fn look_up(given: &str) -> Result<Name, Mistake> {
    if let Some((_, found)) = names().find(|(name, _)| name == given) {
        return Ok(found);
    }
    let distance = |name: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &given.to_lowercase());
    // A field may have been named without its collection.
    let nearest =
        names().min_by_key(|(name, own)| distance(name).min(own.field.map_or(usize::MAX, distance)));
    Err(Mistake::Unknown { name: given.to_owned(), nearest: nearest.expect("there are collections").0 })
}

//! What may differ between two files that count as the same.

use std::str::FromStr;

use super::Layout;

/// A tolerance for some fields, written `[NAME=]VALUE`.
///
/// The name is a field (`energy`), a collection (`RecHitEB`), or both (`RecHitEB.energy`). Integers get a tolerance only
/// from a name that has their field in it, so that flags and ids stay exact.
#[derive(Clone, Debug)]
pub struct Limit {
    name: Option<String>,
    value: f64,
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').map_or((None, text), |(name, value)| (Some(name), value));
        let value = value.trim().parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
        let value = value.ok_or("write a number that is not negative, as in 1e-5 or energy=1e-5")?;
        Ok(Self { name: name.map(|name| name.trim().to_owned()), value })
    }
}

/// Two values agree if they differ by at most `absolute + relative × the larger magnitude`. Of several limits for a
/// field, the last holds. With none, its bits must be equal.
#[derive(Clone, Debug, Default)]
pub struct Tolerances {
    /// In each field's unit.
    pub absolute: Vec<Limit>,
    /// As fractions.
    pub relative: Vec<Limit>,
    /// The fields and collections to leave out, named as in a [`Limit`].
    pub ignored: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    absolute: f64,
    relative: f64,
}

impl Tolerance {
    /// Whether two values whose bits differ agree.
    pub fn allows(self, a: f64, b: f64) -> bool {
        let distance = (a - b).abs();
        self.absolute + self.relative > 0.0
            && distance.is_finite()
            && distance <= self.absolute + self.relative * a.abs().max(b.abs())
    }
}

fn names_field(name: &str, collection: &str, field: &str) -> bool {
    name == field || name.split_once('.') == Some((collection, field))
}

fn covers(name: &str, collection: &str, field: &str) -> bool {
    name == collection || names_field(name, collection, field)
}

impl Tolerances {
    pub(super) fn of(&self, collection: &str, field: &str, is_float: bool) -> Tolerance {
        let applies = |limit: &&Limit| match &limit.name {
            Some(name) => names_field(name, collection, field) || is_float && name == collection,
            None => is_float,
        };
        let last = |limits: &[Limit]| limits.iter().rfind(applies).map_or(0.0, |limit| limit.value);
        Tolerance { absolute: last(&self.absolute), relative: last(&self.relative) }
    }

    /// Whether a field is left out. With no field's name, whether all of the collection is.
    pub(super) fn ignores(&self, collection: &str, field: &str) -> bool {
        self.ignored.iter().any(|name| covers(name, collection, field))
    }

    /// A name that covers nothing in either file, and so is probably misspelt.
    pub(super) fn unknown_name(&self, layouts: &[Layout; 2]) -> Option<&String> {
        let limits = self.absolute.iter().chain(&self.relative).filter_map(|limit| limit.name.as_ref());
        limits.chain(&self.ignored).find(|name| {
            let mut collections = layouts.iter().flatten();
            !collections
                .any(|(collection, fields)| fields.iter().any(|field| covers(name, collection, field)))
        })
    }
}

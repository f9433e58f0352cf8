//! What may differ between two files that count as the same.

use std::fmt;
use std::str::FromStr;

use super::Layout;
use super::agreement::Agreement;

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
/// field, the last holds. With none, its bits must be equal, or against CMSSW it must agree as the manual says.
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
    pub absolute: f64,
    pub relative: f64,
    pub bound: Bound,
}

/// How far the few rows may differ whose fit ended one pass sooner or later than CMSSW's.
#[derive(Clone, Copy)]
pub(super) enum Bound {
    None,
    Size {
        absolute: f64,
        relative: f64,
    },
    /// Only in these bits.
    Bits(u32),
}

fn is_within(absolute: f64, relative: f64, a: f64, b: f64) -> bool {
    let distance = (a - b).abs();
    absolute + relative > 0.0
        && distance.is_finite()
        && distance <= absolute + relative * a.abs().max(b.abs())
}

impl Tolerance {
    pub const EXACT: Self = Self { absolute: 0.0, relative: 0.0, bound: Bound::None };
    /// For a word whose parts are judged on their own.
    pub const ANY: Self = Self { absolute: f64::INFINITY, ..Self::EXACT };

    /// Whether two values whose bits differ agree.
    pub fn allows(self, a: f64, b: f64) -> bool {
        is_within(self.absolute, self.relative, a, b)
    }

    /// Whether two values that do not agree are within its bound.
    pub fn bounds(self, a: f64, b: f64) -> bool {
        match self.bound {
            Bound::None => false,
            Bound::Size { absolute, relative } => is_within(absolute, relative, a, b),
            Bound::Bits(bits) => (a as u32 ^ b as u32) & !bits == 0,
        }
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = (100.0 * self.relative) as f32;
        match (self.absolute, self.relative) {
            (f64::INFINITY, _) => write!(f, "by its parts"),
            (0.0, 0.0) => write!(f, "exact"),
            (absolute, 0.0) => write!(f, "{absolute}"),
            (0.0, _) => write!(f, "{percent}%"),
            (absolute, _) => write!(f, "{absolute} + {percent}%"),
        }
    }
}

/// The user's tolerances, and behind them those of a comparison with CMSSW.
pub(super) struct Rules<'a> {
    pub tolerances: &'a Tolerances,
    pub agreement: Option<Agreement<'a>>,
}

impl Rules<'_> {
    /// A field that the user has given a limit has none of the defaults.
    pub fn of(&self, collection: &str, field: &str, is_float: bool) -> Tolerance {
        let default = || Some(self.agreement.as_ref()?.tolerance(collection, field));
        self.tolerances.of(collection, field, is_float).or_else(default).unwrap_or(Tolerance::EXACT)
    }
}

fn names_field(name: &str, collection: &str, field: &str) -> bool {
    name == field || name.split_once('.') == Some((collection, field))
}

fn covers(name: &str, collection: &str, field: &str) -> bool {
    name == collection || names_field(name, collection, field)
}

impl Tolerances {
    fn of(&self, collection: &str, field: &str, is_float: bool) -> Option<Tolerance> {
        let applies = |limit: &&Limit| match &limit.name {
            Some(name) => names_field(name, collection, field) || is_float && name == collection,
            None => is_float,
        };
        let last = |limits: &[Limit]| limits.iter().rfind(applies).map(|limit| limit.value);
        let [absolute, relative] = [last(&self.absolute), last(&self.relative)];
        absolute.or(relative)?;
        Some(Tolerance {
            absolute: absolute.unwrap_or(0.0),
            relative: relative.unwrap_or(0.0),
            ..Tolerance::EXACT
        })
    }

    /// Whether a field is left out, or the word that it is a part of. With no field's name, whether all of the collection is.
    pub(super) fn ignores(&self, collection: &str, field: &str) -> bool {
        let whole = field.split('.').next().unwrap_or(field);
        self.ignored.iter().any(|name| covers(name, collection, field) || covers(name, collection, whole))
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

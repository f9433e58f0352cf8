//! The payload classes of our records, and where a global tag has each.
//!
//! A payload does not name its members, so a wrong order could decode without a fault. Each is
//! therefore also checked for physical sense.

mod ecal;
mod hcal;
mod strip;

use std::ops::RangeInclusive;

use super::Tag;
use super::archive::{Load, from_binary, from_xml};
use crate::median::median;
use crate::record::Erased;
use crate::{Arrays, Channel, Invalid, Kind, Record, Table};

/// A payload in either of its forms.
#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Binary(&'a [u8]),
    Xml(&'a str),
}

/// A record that CondDB has.
trait Stored: Record {
    /// The payload's class.
    type Class: Load;

    fn convert(payload: Self::Class) -> Result<Self::Data, Invalid>;
}

/// Implements [`Stored`] for records: `Record, Record: Class => |payload| conversion;`.
macro_rules! stored {
    ($($($record:ty),+: $class:ty => $convert:expr;)*) => {$($(
        impl super::Stored for $record {
            type Class = $class;

            fn convert(payload: $class) -> Result<Self::Data, crate::Invalid> {
                let convert: fn($class) -> Result<Self::Data, crate::Invalid> = $convert;
                convert(payload)
            }
        }
    )+)*};
}
use stored;

/// Where CondDB has one of our records.
pub struct Binding {
    /// Our record.
    pub kind: Kind,
    /// CMSSW's record.
    pub record: &'static str,
    /// Its label in a global tag.
    pub label: &'static str,
    /// The C++ type of the payload.
    pub object_type: &'static str,
    /// What the name of a tag must all contain, in lower case and with `_` at its end, to be taken for
    /// this record when there is no global tag. Of the bindings of a type, the first that fits counts.
    words: &'static [&'static str],
    pub(crate) decode: fn(Payload) -> Result<Box<Erased>, Invalid>,
}

impl Binding {
    const fn of<R: Stored>(record: &'static str, object_type: &'static str) -> Self {
        Self {
            kind: Kind::of::<R>(),
            record,
            label: "",
            object_type,
            words: &[],
            decode: |payload| {
                Ok(Box::new(R::convert(match payload {
                    Payload::Binary(bytes) => from_binary(bytes)?,
                    Payload::Xml(text) => from_xml(text)?,
                })?))
            },
        }
    }

    const fn labelled(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    const fn named(self, words: &'static [&'static str]) -> Self {
        Self { words, ..self }
    }

    /// Every record that CondDB has.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [ecal::BINDINGS, hcal::BINDINGS, strip::BINDINGS].into_iter().flatten()
    }

    /// Where CondDB has a record, if it does.
    pub fn of_kind(kind: Kind) -> Option<&'static Self> {
        Self::all().find(|binding| binding.kind.name == kind.name)
    }

    /// The constants in a binary payload, such as [`Database::payload`](super::Database::payload) gives.
    pub fn read(&self, payload: &[u8]) -> Result<Arrays<'static>, Invalid> {
        let mut data = (self.decode)(Payload::Binary(payload))?;
        (self.kind.check)(&mut *data)?;
        Ok((self.kind.to_arrays)(&*data).into_owned())
    }

    /// The record that a tag is for, if its type and name tell.
    pub(super) fn of_tag(tag: &Tag) -> Option<&'static Self> {
        let name = tag.name.to_lowercase() + "_";
        Self::all()
            .find(|own| own.reads(&tag.object_type) && own.words.iter().all(|word| name.contains(word)))
    }

    pub(crate) fn reads(&self, object_type: &str) -> bool {
        object_type.replace(' ', "") == self.object_type
    }
}

/// The table, if the median of one of its quantities makes physical sense.
fn checked<K: Channel, V>(
    table: Table<K, V>,
    what: &str,
    usual: RangeInclusive<f32>,
    pick: impl Fn(&V) -> f32,
) -> Result<Table<K, V>, Invalid> {
    expect_median(what, usual, table.iter().map(|(_, value)| pick(value))).and(Ok(table))
}

/// Refuses values whose median makes no physical sense. Channels with 0 are often just unused.
fn expect_median(
    what: &str,
    usual: RangeInclusive<f32>,
    values: impl IntoIterator<Item = f32>,
) -> Result<(), Invalid> {
    let median = median(values.into_iter().filter(|&value| value != 0.0)).unwrap_or(0.0);
    if usual.contains(&median) {
        return Ok(());
    }
    let (low, high) = usual.into_inner();
    Err(Invalid::new(format!(
        "the median {what} is {median}, not {low} to {high}; the payload is of another record, or its class has changed"
    )))
}
